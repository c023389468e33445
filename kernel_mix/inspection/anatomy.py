"""Finding the fusion inside a one-line model, a pipeline or a search."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from kernel_mix.bank import KernelBank
from kernel_mix.combiner.parameters import NestedParameters
from kernel_mix.inspection.outcomes import Outputs, Target, from_pairs, log_odds, require_predictor
from kernel_mix.runtime.types import Array, Data, FloatArray
from kernel_mix.views import Views, check_target


def is_search(model: Any) -> bool:
    """Whether `model` tunes the estimator that it wraps."""
    return hasattr(model, "estimator") and hasattr(model, "refit")


def steps_of(model: Any) -> list[tuple[str, Any]]:
    """Return the working steps of a pipeline, nested ones too, with their parameter prefixes."""
    if not isinstance(model, Pipeline):
        return [] if model is None or isinstance(model, str) else [("", model)]
    return [
        (f"{name}__{prefix}", step) for name, part in model.steps for prefix, step in steps_of(part)
    ]


def find_mixer(model: Any) -> int:
    """Return the position among `steps_of` of the estimator that holds the kernels."""
    for position, (_, step) in enumerate(steps_of(model)):
        if isinstance(step, NestedParameters):
            return position
    raise TypeError(
        "Expected a kernel_mix model, a pipeline with a kernel_mix combiner, or a search over "
        f"such a pipeline, but got a {type(model).__name__} without one."
    )


def _chain(steps: list[Any]) -> Any:
    if len(steps) <= 1:
        return steps[0] if steps else None
    return Pipeline([(f"step{position}", step) for position, step in enumerate(steps)])


@dataclass(frozen=True)
class Anatomy:
    """A fitted model as the steps `before` the fusion, the `mixer` and the steps `after` it."""

    before: list[Any]
    mixer: Any
    after: list[Any]

    @classmethod
    def of(cls, model: Any) -> "Anatomy":
        """Take apart a fitted model, pipeline or search."""
        while is_search(model):
            check_is_fitted(model)
            if not hasattr(model, "best_estimator_"):
                raise ValueError("The search kept no fitted model. Run it with refit=True.")
            model = model.best_estimator_
        steps, position = [step for _, step in steps_of(model)], find_mixer(model)
        check_is_fitted(steps[position])
        return cls(steps[:position], steps[position], steps[position + 1 :])

    @property
    def bank(self) -> KernelBank:
        """The fitted base kernels."""
        bank: KernelBank = self.mixer.bank_
        return bank

    @property
    def last(self) -> Any:
        """The step that predicts."""
        return self.after[-1] if self.after else self.mixer

    @property
    def classes(self) -> Array | None:
        """A classifier's classes."""
        return np.asarray(self.last.classes_) if is_classifier(self.last) else None

    @property
    def weights(self) -> pd.Series:
        """The weights by kernel name."""
        return pd.Series(self.mixer.weights_, pd.Index(self.bank.names, name="kernel"))

    @property
    def variance_shares(self) -> pd.Series:
        """The ``variance_share`` of ``summary()``, without building any matrix again."""
        spread = self.weights.copy()
        for name in spread.index[spread > 0]:
            # Absent patients stand at the mean, so they add no spread.
            spread[name] *= self.bank[name].variance * self.bank[name].present.mean()
        return spread / (spread.sum() or 1)

    def by_view(self, values: pd.Series) -> pd.Series:
        """Add up a value for each kernel over the kernels of each view."""
        views = pd.Index(map(self.bank.view_of, values.index), name="view")
        return values.groupby(views, sort=False).sum()

    def read(self, X: Data) -> Views:
        """Return new patients as the mixer sees them."""
        for step in self.before:
            X = step.transform(X)
        views: Views = self.mixer.read(X)
        return views.load()

    def for_training(self, y: Any) -> Any:
        """Return `y` for the patients of `bank`, who in a low-rank model are a sample."""
        X = self.bank.X
        return X.align(y) if isinstance(y, pd.Series) and X.has_ids and len(y) > len(X) else y

    def read_target(self, X: Views, y: Any) -> Target:
        """Return the checked outcomes of the patients `X`."""
        require_predictor(self.last)
        return Target.read(check_target(X, y), self.classes)

    def predict(self, X: Views, warn: bool = False) -> Outputs:
        """Return the outputs for the patients `X`; `warn` lets a model warn of unusual ones."""
        if self.after:
            return self.predict_from_fused(self.mixer.transform(X))
        if warn or not self.has_machines:
            return self._outputs(self.mixer, X)
        values = self.mixer.decision_values(partial(self.bank.matrix, X=X), X.present)
        if self.classes is None:
            return Outputs(values)
        return Outputs(values, Outputs(values).predicted, self.mixer.proba_from(values))

    @property
    def has_machines(self) -> bool:
        """Whether the mixer is a one-line model that is a sum over exact kernels."""
        return hasattr(self.mixer, "machines")

    def predict_from_fused(self, K: Data) -> Outputs:
        """Return the outputs for what the mixer's ``transform`` gives."""
        return self._outputs(_chain(self.after), self._named(K))

    def linear_values(self, K: FloatArray, last: Any) -> FloatArray:
        """Return the decision values or predictions of a fused kernel, with `last` as learner."""
        rest = _chain([*self.after[:-1], last])
        method = rest.decision_function if self.classes is not None else rest.predict
        return np.asarray(method(self._named(K)), dtype=np.float64).reshape(len(K), -1)

    @property
    def risk_sign(self) -> float:
        """−1 for a survival SVM that predicts times rather than risks."""
        return -1.0 if getattr(self.last, "rank_ratio", 1) < 1 else 1.0

    def _named(self, K: Data) -> Data:
        names = getattr(self.after[0], "feature_names_in_", None)
        return pd.DataFrame(K, columns=names) if names is not None else K

    def _outputs(self, model: Any, X: Data) -> Outputs:
        predicted, classes = np.asarray(model.predict(X)), self.classes
        if classes is None:
            return Outputs(self.risk_sign * predicted.astype(np.float64).reshape(len(X), -1))
        codes = Target.read(predicted, classes).values
        probabilities = model.predict_proba(X) if hasattr(model, "predict_proba") else None
        if not hasattr(model, "decision_function"):
            certain = np.eye(len(classes))[codes]
            values = log_odds(certain if probabilities is None else probabilities)
        else:
            values = np.asarray(model.decision_function(X), np.float64).reshape(len(codes), -1)
            if getattr(self.last, "decision_function_shape", "") == "ovo" and len(classes) > 2:
                values = from_pairs(values, len(classes), False).values
        return Outputs(values, codes, probabilities)


def fit_clone(model: Any, X: Data, y: Array | None, groups: Array | None) -> Any:
    """Fit a clone of `model`, keeping each group within one of its inner folds."""
    model = clone(model)
    if groups is None:
        return model.fit(X, y)
    if is_search(model):
        if model.cv is None or isinstance(model.cv, int):  # these would ignore the groups
            splitter = StratifiedGroupKFold if is_classifier(model) else GroupKFold
            model.set_params(cv=splitter(min(model.cv or 5, len(pd.unique(groups)))))
        return model.fit(X, y, groups=groups)
    takers = [prefix for prefix, step in steps_of(model) if has_fit_parameter(step, "groups")]
    return model.fit(X, y, **{f"{prefix}groups": groups for prefix in takers})
