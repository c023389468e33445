"""How far new patients are from the training patients, in each kernel's own geometry."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse as sp

from kernel_mix.bank import BaseKernel, KernelBank
from kernel_mix.bank.features import feature_positions, read_features
from kernel_mix.kernels.staged import DistanceKernel
from kernel_mix.preprocessing import Quantile
from kernel_mix.runtime.messages import show_some
from kernel_mix.runtime.threads import row_chunks
from kernel_mix.runtime.types import Array, FloatArray
from kernel_mix.views import Views

#: Novelty above this makes a prediction warn.
NOVELTY_LIMIT = 1.5
#: A view with less weight than this cannot move a prediction enough to warn about.
_LEAST_WEIGHT = 0.01


class NoveltyWarning(UserWarning):
    """Some patients are far from every training patient, so their predictions are unreliable."""


@dataclass(frozen=True, eq=False)
class Yardstick:
    """What counts as near for one kernel.

    `unit` is the larger of two squared distances among training patients: the mean over pairs, and
    the largest to a nearest neighbour.
    """

    diagonal: FloatArray
    unit: float

    @classmethod
    def learn(cls, fitted: BaseKernel, K: FloatArray) -> "Yardstick":
        """Measure the training matrix `K`."""
        members = np.flatnonzero(fitted.present)
        diagonal, total, loneliest = K.diagonal()[members], 0.0, 0.0
        if not fitted.variance:
            return cls(diagonal, np.nan)
        for chunk in row_chunks((len(members),) * 2):
            rows = _present_columns(fitted, K[members[chunk]])
            D = _squared_distances(fitted, rows, diagonal[chunk, None], diagonal)
            total += D.sum()
            np.fill_diagonal(D[:, chunk], np.inf)
            loneliest = max(loneliest, D.min(axis=1).max())
        return cls(diagonal, max(total / (len(members) * (len(members) - 1)), loneliest) or np.nan)

    def own_diagonal(self, bank: KernelBank, name: str, X: Views) -> FloatArray | None:
        """Return ``k(x, x)`` for the patients of `X` who have the view, if it can be known."""
        kernel = bank[name].kernel
        if not isinstance(kernel, DistanceKernel):
            try:
                return bank.diagonal(name, X)
            except ValueError:
                if kernel.input_kind != "precomputed":
                    raise
                # A rectangular block lacks it, but a diagonal that never varied will not start to.
                if np.ptp(self.diagonal) > 1e-6 * self.diagonal.max():
                    return None
        return np.full(len(X), self.diagonal[0])

    def novelty(self, bank: KernelBank, name: str, X: Views, K: FloatArray) -> FloatArray:
        """Return each patient's distance to the nearest training patient, in units, or NaN."""
        fitted, present = bank[name], X.source(bank.view_of(name))[1] >= 0
        novelty = np.full(len(X), np.nan)
        if np.isnan(self.unit) or not present.any():
            return novelty
        if (own := self.own_diagonal(bank, name, X)) is None:
            return novelty
        K = _present_columns(fitted, K)
        # Subtracting a level diagonal would only round a far patient's tiny entries away.
        halves = (self.diagonal - self.diagonal[0]) / 2
        nearest = np.concatenate(
            [(K[rows] - halves).argmax(axis=1) for rows in row_chunks(K.shape, 1 << 15)]
        )
        D = _squared_distances(fitted, K[np.arange(len(K)), nearest], own, self.diagonal[nearest])
        return np.where(present, np.sqrt(D / self.unit), novelty)


def _present_columns(fitted: BaseKernel, K: FloatArray) -> FloatArray:
    return K if fitted.present.all() else K[:, fitted.present]


def _squared_distances(
    fitted: BaseKernel, K: FloatArray, own: FloatArray, diagonal: FloatArray
) -> FloatArray:
    if isinstance(fitted.kernel, DistanceKernel):
        # In feature space all far patients are equally far, so undo the exponential.
        return np.asarray(-np.log(np.clip(K / own, np.finfo(np.float64).tiny, 1)))
    return np.asarray(np.maximum(own + diagonal - 2 * K, 0))


def range_bound_kernels(bank: KernelBank, weights: FloatArray) -> set[str]:
    """Return a kernel of each view whose weighted kernels all stop at the training range."""
    weighted = [plan for plan, weight in zip(bank.plans.values(), weights, strict=True) if weight]
    free = {p.view for p in weighted if not (p.steps and isinstance(p.steps[0], Quantile))}
    return set({plan.view: plan.name for plan in weighted if plan.view not in free}.values())


def beyond_range(bank: KernelBank, name: str, X: Views) -> FloatArray:
    """Return how far each patient's median feature lies outside the training range, or NaN.

    Quantiles hide that from kernel `name`. The unit is the typical gap between two training
    patients; the median keeps one skewed count from marking a patient.
    """
    view, beyond = bank.view_of(name), np.full(len(X), np.nan)
    (block, rows), training = X.source(view), bank.X.source(view)[0]
    if block is None or training is None or (rows < 0).all() or not bank[name].variance:
        return beyond
    present, positions = rows >= 0, feature_positions(training, block, view)
    values = read_features(block, rows[present], X.ids[present], positions, None).values
    knots = bank[name].stage.steps[0].transformer.quantiles_
    varies = knots[:, -1] > knots[:, 0]
    values, knots = (values.toarray() if sp.issparse(values) else values)[:, varies], knots[varies]
    excess = np.abs(values - np.clip(values, knots[:, 0], knots[:, -1]))
    beyond[present] = pd.DataFrame(excess / np.sqrt(2 * knots.var(axis=1))).median(axis=1)
    return beyond


def are_far(novelty: FloatArray, view_weights: FloatArray) -> Array:
    """Return where novelty is past the limit and matters; all are shaped (patients, views)."""
    return (novelty > NOVELTY_LIMIT) & (view_weights >= min(_LEAST_WEIGHT, 0.5 / novelty.shape[1]))


def warn_of_novelty(far: Array, X: Views) -> None:
    """Warn of the patients and views that `far` marks."""
    if far.any():
        views = np.array(X.names)[far.any(axis=0)]
        patients = X.ids[far.any(axis=1)]
        warnings.warn(
            f"{len(patients)} of {len(X)} patients ({show_some(patients)}) are far from every "
            f"training patient in view {show_some(views)}, so their predictions are unreliable; "
            "see novelty(X). Check units and normalisation. If they come from another platform or "
            "batch, refit with a ranking kernel ('kendall' or 'mallows'), which compares only the "
            "order of each patient's values.",
            NoveltyWarning,
            stacklevel=4,
        )
