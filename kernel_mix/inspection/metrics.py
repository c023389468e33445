"""Scores of many variants of a cohort, or of many resamples of it, at once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, get_scorer, r2_score
from sklearn.utils.metaestimators import available_if

from kernel_mix.inspection.outcomes import Outputs, Target, Task
from kernel_mix.runtime.threads import row_chunks
from kernel_mix.runtime.types import Array, FloatArray


@dataclass(frozen=True)
class Metric:
    """A score in which higher is better.

    ``compute(target, outputs, counts)`` counts each patient `counts` times. Either `outputs` or
    `counts` may have leading axes. The score is NaN where it is undefined, as without one class.
    """

    name: str
    label: str
    compute: Callable[[Target, Outputs, FloatArray], FloatArray]
    #: Whether it is a share of patients or of pairs, and so lies between 0 and 1.
    is_share: bool = False
    highest: float = np.inf

    @property
    def worsening(self) -> str:
        """What a fall of this score is called."""
        loss = self.label.removeprefix("negated ")
        return f"drop in {loss}" if loss == self.label else f"rise in {loss}"

    def __call__(self, target: Target, outputs: Outputs, counts: Array | None = None) -> FloatArray:
        if (
            counts is not None
            and counts.ndim == 2
            and len(chunks := row_chunks(counts.shape, 1 << 22)) > 1
        ):
            return np.concatenate([self(target, outputs, counts[chunk]) for chunk in chunks])
        counts = np.ones(len(target)) if counts is None else counts.astype(np.float64, copy=False)
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.asarray(self.compute(target, outputs, counts))


def _mean(values: Array, counts: FloatArray) -> FloatArray:
    return np.asarray(np.vecdot(values, counts) / counts.sum(axis=-1))


def _mean_of_classes(values: Array, target: Target, counts: FloatArray) -> FloatArray:
    members = target.values == np.unique(target.values)[:, None]
    return _mean(values, counts * ((1 / (counts @ members.T)) @ members))


def _accuracy(target: Target, outputs: Outputs, counts: FloatArray) -> FloatArray:
    return _mean(outputs.predicted == target.values, counts)


def _balanced_accuracy(target: Target, outputs: Outputs, counts: FloatArray) -> FloatArray:
    return _mean_of_classes(outputs.predicted == target.values, target, counts)


def _logistic(target: Target, outputs: Outputs, counts: FloatArray) -> FloatArray:
    values = outputs.values
    if values.shape[-1] == 1:
        errors = values[..., 0] * (1 - 2.0 * target.values)
        losses = np.log1p(np.exp(-np.abs(errors))) + np.maximum(errors, 0)
    else:
        columns = np.moveaxis(values, -1, 0).copy()  # sums over a short last axis are slow
        largest = columns.max(axis=0)
        losses = np.log(np.exp(columns - largest).sum(axis=0)) + largest
        losses -= values[..., np.arange(len(target)), target.values]
    return -_mean_of_classes(losses, target, counts)


def _squared_error(target: Target, outputs: Outputs, counts: FloatArray) -> FloatArray:
    return -_mean((outputs.values[..., 0] - target.values) ** 2, counts)


def _absolute_error(target: Target, outputs: Outputs, counts: FloatArray) -> FloatArray:
    return -_mean(np.abs(outputs.values[..., 0] - target.values), counts)


def _r2(target: Target, outputs: Outputs, counts: FloatArray) -> FloatArray:
    centred = target.values - target.values.mean()
    squares = _mean(centred**2, counts)
    variance = squares - _mean(centred, counts) ** 2
    variance = np.where(variance > 1e-12 * squares, variance, np.nan)
    return np.asarray(1 + _squared_error(target, outputs, counts) / variance)


def _share_in_order(
    risk: FloatArray, counts: FloatArray, high: Array, low: Array, comparable: Any = None
) -> FloatArray:
    """Return the share of comparable pairs in which the patient of `high` has the higher risk."""
    if comparable is None and risk.ndim == 1:  # one sort serves every resample
        low = low[np.argsort(risk[low])]
        below = np.cumsum(np.insert(counts[..., low], 0, 0, axis=-1), axis=-1)
        ends = (np.searchsorted(risk[low], risk[high], side) for side in ("left", "right"))
        return _mean(
            sum(below[..., end] for end in ends) / (2 * below[..., -1:]), counts[..., high]
        )
    agreeing = pairs = np.zeros(np.broadcast_shapes(risk.shape[:-1], counts.shape[:-1]))
    low_risk, low_counts = risk[..., None, low], counts[..., low]
    for chunk in row_chunks((len(high), low_risk.size), 1 << 20):
        rows = high[chunk]
        counted = np.ones((len(rows), len(low))) if comparable is None else comparable(rows)
        agreement = (np.sign(risk[..., rows, None] - low_risk) + 1) / 2 * counted
        agreeing = agreeing + np.vecdot(low_counts @ agreement.mT, counts[..., rows])
        pairs = pairs + np.vecdot(low_counts @ counted.T, counts[..., rows])
    return np.asarray(agreeing / pairs)


def _roc_auc(target: Target, outputs: Outputs, counts: FloatArray) -> FloatArray:
    scores = outputs.rankings if outputs.values.shape[-1] > 1 else outputs.values
    areas = []
    for code in np.unique(target.values) if scores.shape[-1] > 1 else [1]:
        inside = target.values == code
        risk = scores[..., min(code, scores.shape[-1] - 1)]
        areas.append(_share_in_order(risk, counts, np.flatnonzero(inside), np.flatnonzero(~inside)))
    return np.asarray(np.mean(areas, axis=0))


def _concordance(target: Target, outputs: Outputs, counts: FloatArray) -> FloatArray:
    event, time = target.events_and_times

    def outlived(rows: Array) -> FloatArray:
        own = time[rows, None]
        return np.asarray((time > own) | ((time == own) & ~event), dtype=np.float64)

    high, everyone = np.flatnonzero(event), np.arange(len(time))
    return _share_in_order(outputs.values[..., 0], counts, high, everyone, outlived)


#: The metrics that are reported for each task; the first is the default.
REPORTED: dict[Task, tuple[Metric, ...]] = {
    "classification": (
        Metric("balanced_accuracy", "balanced accuracy", _balanced_accuracy, True, 1),
        Metric("accuracy", "accuracy", _accuracy, True, 1),
        Metric("roc_auc", "ROC AUC", _roc_auc, True, 1),
    ),
    "regression": (
        Metric("r2", "R²", _r2, highest=1),
        Metric("neg_mean_absolute_error", "negated mean absolute error", _absolute_error, False, 0),
    ),
    "survival": (Metric("concordance", "concordance", _concordance, True, 1),),
}
#: The defaults for importance. One feature among thousands seldom flips a class, so a loss must
#: register small moves.
SENSITIVE: dict[Task, Metric] = {
    "classification": Metric("neg_logistic_loss", "negated logistic loss", _logistic, highest=0),
    "regression": Metric(
        "neg_mean_squared_error", "negated mean squared error", _squared_error, highest=0
    ),
    "survival": REPORTED["survival"][0],
}


def as_metric(scoring: Any, task: Task, default: Metric) -> Metric:
    """Return the metric for ``None``, one of our names, or any scikit-learn scorer or its name."""
    if scoring is None:
        return default
    if not (isinstance(scoring, str) or callable(scoring)):
        raise ValueError(f"scoring must be one scorer or its name, got {scoring!r}.")
    for metric in (*REPORTED[task], SENSITIVE[task]):
        if scoring == metric.name:
            return metric
    name = scoring if isinstance(scoring, str) else getattr(scoring, "__name__", "score")
    label = name.replace("neg_", "negated_").replace("_", " ")
    return Metric(name, label, partial(_by_scorer, get_scorer(scoring)))


def needs_model(metric: Metric) -> bool:
    """Whether `metric` is a scikit-learn scorer, which may ask for probabilities."""
    return isinstance(metric.compute, partial)


class _Replay(BaseEstimator):  # type: ignore[misc]
    """Hands a scorer outputs that are already known; its `X` is row numbers."""

    def __init__(self, outputs: Outputs, classes_: Array | None) -> None:
        self.outputs = outputs
        self.classes_ = classes_

    def predict(self, rows: Array) -> Array:
        if self.classes_ is None:
            return np.asarray(self.outputs.values[rows, 0])
        return np.asarray(self.classes_[self.outputs.predicted[rows]])

    def decision_function(self, rows: Array) -> FloatArray:
        values = self.outputs.values[rows]
        return np.asarray(values[:, 0] if values.shape[1] == 1 else values)

    @available_if(lambda self: self.outputs.probabilities is not None)  # type: ignore[untyped-decorator]
    def predict_proba(self, rows: Array) -> FloatArray:
        return np.asarray(self.outputs.rankings[rows])

    def score(self, rows: Array, y: Array, sample_weight: Any = None) -> float:
        if y.dtype.names:
            raise ValueError("For survival, leave scoring=None, which gives the concordance.")
        measure = r2_score if self.classes_ is None else accuracy_score
        return float(measure(y, self.predict(rows), sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor" if self.classes_ is None else "classifier"
        return tags


def _by_scorer(scorer: Any, target: Target, outputs: Outputs, counts: FloatArray) -> FloatArray:
    variants, resamples = outputs.values.shape[:-2], counts.shape[:-1]
    scores, labels = np.full(variants or resamples, np.nan), target.labels
    least_distinct = 1 if target.classes is None else len(np.unique(target.values))
    for place in np.ndindex(scores.shape):
        rows = np.repeat(
            np.arange(len(target)), (counts[place] if resamples else counts).astype(int)
        )
        if len(rows) > 1 and len(np.unique(target.values[rows])) >= least_distinct:
            variant = outputs.map(lambda part, place=place: part[place]) if variants else outputs
            scores[place] = scorer(_Replay(variant, target.classes), rows, labels[rows])
    return scores
