"""`KernelGridSearchCV`."""

import warnings
from collections.abc import Mapping
from inspect import isfunction, signature
from numbers import Integral, Real
from time import perf_counter
from typing import Any, Self

import numpy as np
import sklearn
from sklearn.base import clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import ParameterGrid, check_cv
from sklearn.utils import indexable
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import check_is_fitted

from kernel_mix.runtime.types import Array, Data
from kernel_mix.search.ordinary import configured
from kernel_mix.search.refitted import RefittedSearch, best_has
from kernel_mix.search.results import report_failed_fits, tabulate
from kernel_mix.search.run import run_candidates
from kernel_mix.search.task import SINGLE_METRIC, Search
from kernel_mix.views import InputSchema, Views, check_target
from kernel_mix.views.schema import holds_blocks


class KernelGridSearchCV(RefittedSearch):
    """``GridSearchCV`` for a pipeline that starts with a combiner, doing each piece of work once.

    For a combiner followed by ``SVC`` or ``KernelRidge`` and scored by named metrics, a fold's
    kernels are built once, each SVM starts from its neighbour's solution, and ridge penalties share
    a factorisation. Decision values then agree with ``SVC``'s within its tolerance. Anything else
    gets real fitted pipelines, and so does the refit.

    Parameters
    ----------
    estimator : estimator
        The pipeline.
    param_grid : dict or list of dict
        Parameter names with the values to try.
    scoring : str, callable, list, tuple or dict, optional
        One metric or several; by default the pipeline's ``score``.
    n_jobs : int, optional
        Folds to run at once. By default the fast path takes a thread a core, as memory allows, and
        real pipelines run one at a time. ``joblib.parallel_config`` is honoured, Dask included.
    refit : bool, str or callable, default=True
        Whether to fit the best candidate on all patients; with several metrics, the one to judge
        by; or a function from `cv_results_` to the best index.
    cv : int, splitter or iterable, optional
        Five folds by default, stratified for a classifier.
    verbose : int, default=0
        Above 0, show a progress bar.
    pre_dispatch : int or str, default="2*n_jobs"
        As in joblib.
    error_score : "raise" or float, default=nan
        The score of a candidate that fails.
    return_train_score : bool, default=False
        Whether to score the training patients too.

    Attributes
    ----------
    cv_results_ : dict
        With the keys of ``GridSearchCV``. Candidates that share work share its time equally.
    best_estimator_ : estimator
        The refitted pipeline.
    best_params_ : dict
        The best candidate.
    best_score_ : float
        Its mean held-out score.
    best_index_ : int
        Its position in `cv_results_`.
    scorer_ : callable or dict
        The scorer, or the scorers by name.
    multimetric_ : bool
        Whether there are several metrics.
    n_splits_ : int
        The number of folds.
    refit_time_ : float
        Seconds spent on the refit.

    Examples
    --------
    >>> from sklearn.pipeline import Pipeline
    >>> from sklearn.svm import SVC
    >>> from kernel_mix import ConvexKernelCombiner, simplex_grid
    >>> y = np.arange(20) % 2
    >>> noise = np.random.default_rng(0).normal(size=(2, 20, 3))
    >>> X = {"noise": noise[0], "signal": noise[1] + 5 * y[:, None]}
    >>> pipe = Pipeline([("mix", ConvexKernelCombiner()), ("svc", SVC(kernel="precomputed"))])
    >>> grid = {"mix__weights": simplex_grid(2, steps=1), "svc__C": [1, 10]}
    >>> KernelGridSearchCV(pipe, grid).fit(X, y).best_params_
    {'mix__weights': (0.0, 1.0), 'svc__C': 1}
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: Any = np.nan,
        return_train_score: bool = False,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.scoring = scoring
        self.n_jobs = n_jobs
        self.refit = refit
        self.cv = cv
        self.verbose = verbose
        self.pre_dispatch = pre_dispatch
        self.error_score = error_score
        self.return_train_score = return_train_score

    def fit(self, X: Data, y: Any = None, **params: Any) -> Self:
        """Score every candidate on every fold, then refit the best.

        Parameters
        ----------
        X : Views, dict or list of blocks, or 2-D table
            The patients.
        y : array-like, optional
            Their targets.
        **params : dict
            ``groups`` for the splitter, and the pipeline's own, such as ``svc__sample_weight``.

        Returns
        -------
        KernelGridSearchCV
            This search, fitted.
        """
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        scorer, metrics = self._scorer(), self._metrics()
        if several := _is_several(self.scoring):
            self._check_refit(list(metrics))
        search = self._prepare(X, y, scorer, params)
        outcomes = run_candidates(
            search,
            metrics,
            n_jobs=self.n_jobs,
            verbose=self.verbose,
            pre_dispatch=self.pre_dispatch,
        )
        report_failed_fits(outcomes, self.error_score)
        names = list(metrics)
        if callable(self.scoring):  # it may have returned a dict
            names = list({name: 0 for row in outcomes for one in row for name in one.test}) or names
            if several := names != [SINGLE_METRIC]:
                self._check_refit(names)
        results = tabulate(search, outcomes, names)
        if self.refit or not several:
            self._choose_best(results, self.refit if several else SINGLE_METRIC)
        if self.refit:
            best, start = configured(self.estimator, self.best_params_), perf_counter()
            best.fit(*([X] if y is None else [X, y]), **search.fit_params)
            self.best_estimator_, self.refit_time_ = best, perf_counter() - start
        if _is_several(self.scoring):
            scorer = {name: check_scoring(self.estimator, one) for name, one in metrics.items()}
        self.scorer_, self.multimetric_ = scorer, several
        self.n_splits_, self.cv_results_ = len(search.splits), results
        return self

    def _scorer(self) -> Any:
        raises = isinstance(self.error_score, str) and self.error_score == "raise"
        if not (raises or isinstance(self.error_score, Real)):
            raise ValueError(f"error_score must be 'raise' or a number, got {self.error_score!r}.")
        return check_scoring(self.estimator, self.scoring, raise_exc=raises)

    def _metrics(self) -> dict[str, Any]:
        if isinstance(self.scoring, Mapping):
            return dict(self.scoring)
        if _is_several(self.scoring):
            return {name: name for name in self.scoring}
        return {SINGLE_METRIC: self.scoring}

    def _check_refit(self, metrics: list[str]) -> None:
        if not (self.refit is False or callable(self.refit) or self.refit in metrics):
            raise ValueError(
                f"For multi-metric scoring, the parameter refit must be one of {metrics}, a "
                f"function that picks the best index, or False; got {self.refit!r}."
            )

    def _prepare(self, X: Data, y: Any, scorer: Any, params: dict[str, Any]) -> Search:
        if sklearn.get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", **params)
            params, for_splitter = routed.estimator.fit, routed.splitter.split
            for_scorer = routed.scorer.score
        else:
            for_splitter = {"groups": params.pop("groups", None)}
            for_scorer = self._weights_for_scorer(params.get("sample_weight"))
        X = self._by_patient(X)
        if isinstance(X, Views):
            check_target(X, y)
            for name, values in (*for_splitter.items(), *params.items()):
                if name == "groups" or (name.endswith("sample_weight") and np.ndim(values)):
                    check_target(X, values, name)
        X, y = indexable(X, y)
        splitter = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        splits = [(_rows(a), _rows(b)) for a, b in splitter.split(X, y, **for_splitter)]
        candidates = list(ParameterGrid(self.param_grid))
        if not (splits and candidates):
            raise ValueError(
                f"No fits were performed: cv gave {len(splits)} folds, and param_grid "
                f"{len(candidates)} candidates."
            )
        return Search(
            clone(self.estimator),
            candidates,
            X,
            y,
            splits,
            scorer,
            scorer_reports_failures=_is_several(self.scoring),
            fit_params=params,
            score_params=for_scorer,
            error_score=self.error_score,
            return_train_score=self.return_train_score,
        )

    def _weights_for_scorer(self, weights: Any) -> dict[str, Any]:
        if weights is None:
            return {}
        functions = [metric for metric in self._metrics().values() if isfunction(metric)]
        if any("sample_weight" not in signature(metric).parameters for metric in functions):
            warnings.warn(
                "A scoring function has no sample_weight parameter, so the fits are weighted but "
                "the scores are not.",
                stacklevel=4,
            )
            return {}
        return {"sample_weight": weights}

    def _by_patient(self, X: Data) -> Data:
        """Wrap a dict or list of blocks, which scikit-learn would split by view."""
        if isinstance(X, Views) or not holds_blocks(X):
            return X
        if not any(name.rpartition("__")[2] == "views" for name in self.estimator.get_params()):
            return X
        return InputSchema.learn(X)[1].held_by("user")

    def _choose_best(self, results: dict[str, Any], metric: Any) -> None:
        if callable(self.refit):
            index = self.refit(results)
            if not isinstance(index, Integral):
                raise TypeError(f"best_index_ returned is not an integer: refit gave {index!r}.")
            if not 0 <= int(index) < len(results["params"]):
                raise IndexError(f"best_index_ index out of range: refit gave {index}.")
        else:
            index = results[f"rank_test_{metric}"].argmin()
            self.best_score_ = results[f"mean_test_{metric}"][index]
        self.best_index_, self.best_params_ = index, results["params"][index]

    def score(self, X: Data, y: Any = None, **params: Any) -> Any:
        """Score the refitted best pipeline with the search's own metric."""
        best_has("fit")(self)
        check_is_fitted(self)
        if sklearn.get_config()["enable_metadata_routing"]:
            params = process_routing(self, "score", **params).scorer.score
        if isinstance(X := self._by_patient(X), Views):
            check_target(X, y)
        if isinstance(self.scorer_, dict):
            return self.scorer_[self.refit](self.best_estimator_, X, y, **params)
        score = self.scorer_(self.best_estimator_, X, y, **params)
        return score[self.refit] if self.multimetric_ else score

    def get_metadata_routing(self) -> Any:
        """Return how metadata reaches the pipeline, the scorer and the splitter."""
        to_scorer = _from_fit("score").add(caller="score", callee="score")
        return (
            MetadataRouter(owner=type(self).__name__)
            .add(estimator=self.estimator, method_mapping=_from_fit("fit"))
            .add(splitter=self.cv, method_mapping=_from_fit("split"))
            .add(scorer=self._scorer(), method_mapping=to_scorer)
        )


def _rows(selection: Any) -> Array:
    rows = np.asarray(selection)
    return np.flatnonzero(rows) if rows.dtype == bool else rows


def _is_several(scoring: Any) -> bool:
    return isinstance(scoring, list | tuple | set | Mapping)


def _from_fit(callee: str) -> Any:
    return MethodMapping().add(caller="fit", callee=callee)
