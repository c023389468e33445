"""The fit of the classifier and the regressor: check, tune, then fit with what was chosen."""

from collections.abc import Iterable
from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.metrics import check_scoring
from sklearn.utils import check_array, check_random_state

from kernel_mix.combiner.fusion import warn_of_scales
from kernel_mix.models.base import KernelMixModel
from kernel_mix.models.calibration import PENALTIES
from kernel_mix.models.choices import Choices
from kernel_mix.models.folds import deal_folds, read_groups, user_folds
from kernel_mix.models.low_rank import choose_rank, fit_low_rank
from kernel_mix.models.low_rank_machines import low_rank_machines
from kernel_mix.models.machines import Machine, solve_machines
from kernel_mix.models.problem import Problem
from kernel_mix.models.recipe import plan_recipe
from kernel_mix.models.tuning import Score, Tuning, tune
from kernel_mix.models.weight_setting import names_a_learner, read_weights
from kernel_mix.runtime.types import Array, Data, FloatArray
from kernel_mix.views import Views, check_target


class TunedModel(KernelMixModel):
    """A ridge or an SVM on a fused kernel, with everything chosen by cross-validation."""

    kernels: Any
    weights: Any
    normalize: str | None
    on_indefinite: str
    psd_tol: float
    weight_tol: float
    learner: str
    cv: Any
    scoring: Any
    n_components: int | None
    n_jobs: int | None
    random_state: Any
    verbose: int

    takes_lazy_blocks = True
    #: In the copy that a scorer gets: the held-out patients, and their out-of-fold values.
    _held_out: tuple[Views, FloatArray] | None = None

    def fit(self, X: Data, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Tune and fit on the training patients.

        Parameters
        ----------
        X : Views, dict or list of blocks, or 2-D table
            The training patients.
        y : array-like of shape (n_train,)
            The targets.
        groups : array-like of shape (n_train,), optional
            Rows of one group, such as a patient's samples, stay in one inner fold. Repeats of
            one row of a `Views` always do. A `cv` that parts them is an error.
        sample_weight : array-like of shape (n_train,), optional
            Relative weights in the loss. A patient of weight 0 is left out altogether.

        Returns
        -------
        self
            The fitted model.
        """
        schema, views, y = self._learn_input(X, y)
        self._check_parameters()
        weights = _check_sample_weight(views, sample_weight)
        groups = read_groups(views, groups)
        kept = (weights > 0) & self._counts(y)
        folds = user_folds(self.cv, views, y, groups, kept)
        if not kept.all():
            views, y, weights = views[kept], y[kept], weights[kept]
        rank = choose_rank(self.n_components, len(views))
        if rank is None:
            views = views.load()
            views.require_a_view()
        owners = views.ids if groups is None else np.ravel(groups)[kept]
        problem = self._pose(self._encode(y), weights, pd.factorize(owners)[0])
        if groups is not None and not problem.groups.any():
            raise ValueError("groups holds one group, so none can be held out. Leave groups=None.")

        plans, priors = plan_recipe(
            views,
            self.kernels,
            self.preprocess,
            self.psd_tol,
            target=problem.target_kind,
            held_out=not names_a_learner(self.weights),
        )
        setting = read_weights(self.weights, plans, self.weight_tol, problem.target_kind)
        choices = Choices(plans, self.normalize, self.on_indefinite, self.psd_tol, self.learner)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        if folds is None:
            folds = deal_folds(problem, self.cv or 5, np.random.default_rng(seed))
        tuning = Tuning(views, problem, choices, priors, setting, seed + 1)
        score = self._score_function(views, y, problem)
        if rank is None:
            choices, self.cv_results_ = tune(tuning, folds, score, self.n_jobs, self.verbose)
            self.fit_chosen(schema, views, y, choices, weights)
        else:
            choices, self.cv_results_, rows, weights, bank = fit_low_rank(
                tuning, folds, score, rank, self.n_jobs, self.verbose
            )
            self.fit_chosen(schema, bank.X, y[rows], choices, weights, bank=bank)
        if setting.by_kernel is not None or setting.by_view is not None:
            warn_of_scales(self.bank_, self.weights_)
        return self

    def _check_parameters(self) -> None:
        if not isinstance(self.learner, str) or self.learner not in PENALTIES:
            raise ValueError(f"learner must be 'ridge' or 'svm', got {self.learner!r}.")

    @property
    def n_components_(self) -> int | None:
        """The number of landmarks, or ``None`` if the model is exact."""
        return self.choices_.n_components

    def _counts(self, y: Array) -> Array:
        """Return which patients have a say in the loss, as far as their targets tell."""
        return np.ones(len(y), dtype=bool)

    def _pose(self, y: Array, sample_weight: FloatArray, groups: Array) -> Problem:
        """Return the problem that tuning works on; `y` is encoded."""
        return Problem(y, 0, sample_weight, groups)

    def _final_problem(self) -> Problem:
        return Problem(self._encode(self.y_), 0, self.sample_weight_, np.arange(len(self.y_)))

    def _solve(self, usable: Array) -> Iterable[Machine]:
        solve = solve_machines if self.choices_.coef is None else low_rank_machines
        return solve(self.choices_, self.bank_, self._train_matrix, self._final_problem(), usable)

    def _score_function(self, X: Views, y: Array, problem: Problem) -> Score | None:
        if self.scoring is None:
            return None
        if not (isinstance(self.scoring, str) or callable(self.scoring)):
            raise ValueError(f"scoring must be one scorer or its name, got {self.scoring!r}.")
        scorer = check_scoring(self, self.scoring)
        is_weighted = np.ptp(problem.sample_weight) > 0

        def score(rows: Array, values: FloatArray, temperature: float) -> float:
            stand_in = copy(self)
            stand_in._held_out = (held_out := X[rows]), values
            stand_in.choices_ = Choices((), None, "raise", 0, self.learner, temperature=temperature)
            options = {"sample_weight": problem.sample_weight[rows]} if is_weighted else {}
            return float(scorer(stand_in, held_out, y[rows], **options))

        return score

    def _check_scored(self, X: Data, y: Any, sample_weight: Any) -> Data:
        return super()._check_scored(X, y, sample_weight) if self._held_out is None else X

    def _decide(self, X: Data) -> FloatArray:
        return super()._decide(X) if self._held_out is None else _look_up(X, *self._held_out)


def _look_up(X: Data, held_out: Views, values: FloatArray) -> FloatArray:
    """Return the out-of-fold `values` of `X`, which a scorer took from `held_out`."""
    if X is held_out:
        return values
    is_part = isinstance(X, Views) and X.names == held_out.names
    is_part = is_part and all(X.source(v)[0] is held_out.source(v)[0] for v in X.names)
    if not (is_part and X.ids.isin(held_out.ids).all()):
        raise ValueError(
            "scoring is given out-of-fold predictions, so it can only predict the X that it "
            "receives, or rows of it."
        )
    return np.asarray(pd.DataFrame(values, held_out.ids).groupby(level=0).mean().loc[X.ids])


def _check_sample_weight(X: Views, sample_weight: Any) -> FloatArray:
    if sample_weight is None:
        return np.ones(len(X))
    if np.isscalar(sample_weight):
        sample_weight = np.full(len(X), sample_weight)
    weights: FloatArray = check_array(
        check_target(X, sample_weight, "sample_weight"),
        ensure_2d=False,
        dtype=np.float64,
        input_name="sample_weight",
    )
    if weights.ndim != 1 or weights.min() < 0:
        raise ValueError("sample_weight must be one non-negative number for each patient.")
    if not weights.any():
        raise ValueError("Every sample weight is zero. At least one must be positive.")
    return weights
