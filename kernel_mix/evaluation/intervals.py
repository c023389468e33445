"""Confidence intervals for scores and for paired differences between them."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd
from scipy import stats

from kernel_mix.evaluation.folds import Folds
from kernel_mix.inspection.metrics import Metric, needs_model
from kernel_mix.inspection.outcomes import Outputs, Target
from kernel_mix.runtime.types import Array, FloatArray

Interval = tuple[float, float, float]

_RESAMPLES = 1000
# A scikit-learn scorer takes one resample at a time; a standard error needs fewer.
_SLOW_RESAMPLES = 200


def check_confidence(confidence: float) -> None:
    """Refuse a level outside (0, 1)."""
    if not (isinstance(confidence, Real) and 0 < confidence < 1):
        raise ValueError(f"confidence must lie between 0 and 1, such as 0.95; got {confidence!r}.")


def resample_counts(n_patients: int, groups: Array | None, rng: np.random.RandomState) -> Array:
    """Return how often each patient is in each bootstrap resample; a group is drawn whole."""
    units = np.arange(n_patients) if groups is None else pd.factorize(groups)[0]
    size = units.max() + 1
    draws = (np.bincount(rng.randint(size, size=size), minlength=size) for _ in range(_RESAMPLES))
    return np.array([draw[units] for draw in draws], dtype=np.int16)


def corrected_margin(per_fold: FloatArray, overlap: float, confidence: float) -> FloatArray:
    """Return the half-width of Nadeau and Bengio's (2003) interval for a mean over folds (axis 0).

    Folds share training patients, so the variance is ``(1/J + n_test/n_train) s²``, not ``s²/J``.
    """
    if (n_folds := len(per_fold)) < 2:
        return np.full(per_fold.shape[1:], np.nan)
    error = np.sqrt((1 / n_folds + overlap) * per_fold.var(axis=0, ddof=1))
    return np.asarray(stats.t.ppf((1 + confidence) / 2, n_folds - 1) * error)


def bounded(
    interval: Interval, metric: Metric, target: Target, groups: Array | None, confidence: float
) -> Interval:
    """Keep an interval within the metric's range, and for a share at least as wide as Wilson's.

    Twenty patients of twenty called right show no spread, but do not prove a perfect model.
    """
    score, low, high = interval
    if not metric.is_share:
        return score, low, min(high, metric.highest)
    n = float(len(target))
    if target.task == "survival":
        n = float(target.events_and_times[0].sum())
    elif metric.name != "accuracy":
        sizes = np.unique(target.values, return_counts=True)[1]
        n = len(sizes) ** 2 / (1 / sizes).sum()
    n = max(1, n if groups is None else min(n, len(pd.unique(groups))))
    z2 = stats.norm.ppf((1 + confidence) / 2) ** 2
    centre = (n * score + z2 / 2) / (n + z2)
    margin = np.sqrt(z2 * (n * score * (1 - score) + z2 / 4)) / (n + z2)
    low, high = np.clip([np.fmin(low, centre - margin), np.fmax(high, centre + margin)], 0, 1)
    return score, float(low), float(high)


@dataclass(frozen=True)
class Scores:
    """One score in each fold, over the pooled out-of-fold predictions, and in resamples of them."""

    per_fold: FloatArray
    pooled: float
    resampled: FloatArray

    @classmethod
    def measure(
        cls,
        metric: Metric,
        target: Target,
        runs: list[Outputs],
        folds: Folds,
        covered: Array,
        counts: Array,
    ) -> "Scores":
        """Score the `covered` patients; `runs` holds each repeat's out-of-fold outputs."""
        counts = counts[:_SLOW_RESAMPLES] if needs_model(metric) else counts
        per_fold, whole = [], []
        for repeat, outputs in enumerate(runs):
            tests = [folds.splits[fold][1] for fold in np.flatnonzero(folds.repeats == repeat)]
            in_fold = np.array([np.isin(np.arange(len(target)), test) for test in tests])
            rows = np.flatnonzero(in_fold.any(axis=0) & covered)
            weights = np.vstack([in_fold[:, rows], np.ones(len(rows)), counts[:, rows]])
            scores = np.full(len(weights), np.nan)
            if len(rows) and (target.classes is None or np.ptp(target.values[rows])):
                scores = metric(target[rows], outputs.map(lambda a, rows=rows: a[rows]), weights)
            per_fold.append(scores[: len(tests)])
            whole.append(scores[len(tests) :])
        means = pd.DataFrame(whole).mean().to_numpy()  # over the repeats in which it is defined
        return cls(np.concatenate(per_fold), float(means[0]), means[1:])

    def __sub__(self, other: "Scores") -> "Scores":
        return Scores(
            self.per_fold - other.per_fold,
            self.pooled - other.pooled,
            self.resampled - other.resampled,
        )

    @property
    def by_fold(self) -> bool:
        """Whether every fold has a score; a fold of one patient, or without a class, may not."""
        return bool(np.isfinite(self.per_fold).all())

    def interval(self, overlap: float, confidence: float) -> Interval:
        """Return the estimate with its bounds.

        A few folds can agree by luck, so the interval is never narrower than the sampling error
        of the patients alone.
        """
        sampling = stats.norm.ppf((1 + confidence) / 2) * pd.Series(self.resampled).std()
        if self.by_fold:
            score = self.per_fold.mean()
            margin = np.fmax(corrected_margin(self.per_fold, overlap, confidence), sampling)
        else:  # the factor by which the correction widens one round of k folds
            score, margin = self.pooled, sampling * np.sqrt(2 + overlap)
        return float(score), float(score - margin), float(score + margin)
