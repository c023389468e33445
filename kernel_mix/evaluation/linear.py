"""The linear baseline: ridge-penalised logistic, least-squares or Cox regression on joined views.

It is fitted on the principal components of the training patients. That is the same model as on
the features themselves, at a cost that hardly grows with their number.
"""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import linalg, optimize, special
from sklearn.base import BaseEstimator

from kernel_mix.bank import KernelBank, KernelPlan
from kernel_mix.inspection.outcomes import Outputs, Target
from kernel_mix.kernels import Linear
from kernel_mix.models.calibration import class_scores
from kernel_mix.preprocessing import Standardize
from kernel_mix.psd import kernel_variance
from kernel_mix.runtime.types import Array, FloatArray
from kernel_mix.views import Views

#: Maps decision values to the mean loss and its gradient.
Loss = Callable[[FloatArray], tuple[float, FloatArray]]

# For a mean loss, and components whose variances add up to 1.
_PENALTIES = np.logspace(0, -6, 10)
_INNER_FOLDS = 5
_MATRICES = 6


def linear_bytes(n_patients: int) -> int:
    """Return the memory that the baseline needs, which is that of an exact kernel model."""
    return 8 * _MATRICES * n_patients**2


class _Indicators(BaseEstimator):  # type: ignore[misc]
    """Turns a table's text columns into one column of 0 and 1 for each training level."""

    uses_target = False

    def fit(self, table: Any, y: Any = None) -> Self:
        """Note the levels."""
        self.levels_ = [
            None if column.dtype.kind in "biufmM" else pd.Index(column.dropna().unique(), object)
            for _, column in pd.DataFrame(table).items()
        ]
        return self

    def transform(self, table: Any) -> FloatArray:
        """Return numbers, with NaN for empty cells."""
        parts = []
        for levels, (_, column) in zip(self.levels_, pd.DataFrame(table).items(), strict=True):
            if levels is None:
                cells = pd.to_numeric(column).to_numpy(np.float64, na_value=np.nan)[:, None]
            else:
                cells = levels.get_indexer(column.astype(object))[:, None] == np.arange(len(levels))
            parts.append(np.where(column.isna().to_numpy()[:, None], np.nan, cells))
        return np.hstack(parts)


def joined_kernels(
    plans: list[KernelPlan], train: Views, test: Views, y: Array
) -> tuple[FloatArray, FloatArray]:
    """Return inner products of the joined z-scores: among `train`, and of `test` with them.

    An absent view or an empty cell takes the training mean. A view without features keeps the
    model's own kernel, and counts as much as an average other view.
    """
    sums = np.zeros((2, len(train) + len(test), len(train)))
    n_of_features = 0
    for view, plan in {plan.view: plan for plan in reversed(plans)}.items():
        block, rows = train.source(view)
        if block is None or (rows < 0).all():
            continue
        has_features = block.kind != "objects" and plan.kernel.input_kind != "precomputed"
        # The kernel is centred later, so sparse features can stay sparse.
        steps = [_Indicators()] * (block.kind == "table") + [Standardize(block.kind != "sparse")]
        settings: dict[str, Any] = {"kernels": [plan.kernel], "normalize": "variance"}
        if has_features:
            settings = {"kernels": [Linear()], "preprocess": steps}
        bank = KernelBank(train.select(view), y, on_indefinite="clip", cache=False, **settings)
        sums[int(has_features), : len(train)] += bank.train_matrix(view)
        sums[int(has_features), len(train) :] += bank.matrix(view, test.select(view))
        n_of_features += has_features
    average = kernel_variance(sums[1, : len(train)]) / max(n_of_features, 1)
    joined = sums[1] + (average or 1) * sums[0]
    return joined[: len(train)], joined[len(train) :]


def _components(K: FloatArray, K_new: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return principal components of training and new patients, with a total variance of 1."""
    means = K.mean(axis=0)
    K, K_new = (M - means - (M.mean(axis=1) - means.mean())[:, None] for M in (K, K_new))
    values, vectors = linalg.eigh(K, driver="evd", check_finite=False)
    kept = values > 1e-10 * max(values[-1], np.abs(means).max())
    axes = vectors[:, kept] / np.sqrt(values[kept] * values[kept].sum() / len(K))
    return K @ axes, K_new @ axes


def make_loss(target: Target) -> Loss:
    """Return the class-balanced logistic loss, half the squared error, or Cox's (after Breslow)."""
    y, n = target.values, len(target)
    if target.classes is not None:
        members = np.eye(len(target.classes))[y]
        sizes = members.sum(axis=0)
        weights = (1 / sizes[y] / np.count_nonzero(sizes))[:, None]

        def logistic(f: FloatArray) -> tuple[float, FloatArray]:
            logs = special.log_softmax(class_scores(f), axis=1)
            gradient = weights * (np.exp(logs) - members)
            return -float(np.vdot(weights * members, logs)), gradient[:, -f.shape[1] :]

        return logistic
    if target.task == "regression":
        return lambda f: (float(np.mean((f[:, 0] - y) ** 2)) / 2, (f - y[:, None]) / n)
    event, time = target.events_and_times
    order = np.argsort(time)
    first, last = (np.searchsorted(time[order], time, side) for side in ("left", "right"))

    def cox(f: FloatArray) -> tuple[float, FloatArray]:
        at_risk = np.logaddexp.accumulate(f[order[::-1], 0])[::-1][first]
        hazard = np.logaddexp.accumulate(np.where(event, -at_risk, -np.inf)[order])[last - 1]
        return float((at_risk - f[:, 0]) @ event / n), (np.exp(f[:, 0] + hazard) - event)[
            :, None
        ] / n

    return cox


def _with_ones(Z: FloatArray) -> FloatArray:
    return np.column_stack([Z, np.ones(len(Z))])


def _solve(Z: FloatArray, loss: Loss, penalty: float, start: FloatArray) -> FloatArray:
    """Minimise ``loss(Z w) + penalty/2 · ‖w‖²``; the last row of ``w`` is a free intercept."""
    penalties = np.append(np.full(Z.shape[1] - 1, penalty), 0)[:, None]
    # The components are nearly orthogonal, so this scaling makes the problem nearly round.
    scales = (0.1 * np.mean(Z**2, axis=0)[:, None] + penalties) ** -0.5

    def objective(flat: FloatArray) -> tuple[float, FloatArray]:
        w = flat.reshape(start.shape) * scales
        value, gradient = loss(Z @ w)
        pull = penalties * w
        return value + np.vdot(pull, w) / 2, ((Z.T @ gradient + pull) * scales).ravel()

    found = optimize.minimize(objective, (start / scales).ravel(), jac=True, method="L-BFGS-B")
    return np.asarray(found.x.reshape(start.shape) * scales)


def choose_penalty(Z: FloatArray, target: Target, groups: Array | None, start: FloatArray) -> float:
    """Return the penalty of least cross-validated loss, going from strong to weak."""
    units = np.arange(len(Z)) if groups is None else pd.factorize(groups)[0]
    strata = np.zeros(units.max() + 1)
    strata[units] = target.events_and_times[0] if target.task == "survival" else target.values
    # Dealing the sorted units out in turn stratifies classes and numbers, however rare a class is.
    fold_of = (np.argsort(np.argsort(strata, kind="stable")) % _INNER_FOLDS)[units]
    tests = [fold_of == fold for fold in np.unique(fold_of)]
    solutions, losses = [start] * len(tests), []
    for penalty in _PENALTIES if len(tests) > 1 else []:
        held_out = np.empty((len(Z), start.shape[1]))
        for fold, test in enumerate(tests):
            solutions[fold] = _solve(Z[~test], make_loss(target[~test]), penalty, solutions[fold])
            held_out[test] = Z[test] @ solutions[fold]
        losses.append(make_loss(target)(held_out)[0])
        if len(losses) - np.argmin(losses) > 2:  # two steps past the best
            break
    return float(_PENALTIES[np.argmin(losses) if losses else 0])


def linear_outputs(
    plans: list[KernelPlan], train: Views, test: Views, target: Target, groups: Array | None
) -> Outputs:
    """Tune and fit the baseline on `train`, and return its outputs for `test`."""
    Z, Z_new = map(_with_ones, _components(*joined_kernels(plans, train, test, target.labels)))
    centre, spread = 0.0, 1.0
    if target.task == "regression":
        centre, spread = target.values.mean(), target.values.std() or 1.0
        target = Target("regression", (target.values - centre) / spread)
    n_classes = 0 if target.classes is None else len(target.classes)
    start = np.zeros((Z.shape[1], n_classes if n_classes > 2 else 1))
    solution = _solve(Z, make_loss(target), choose_penalty(Z, target, groups, start), start)
    values = centre + spread * (Z_new @ solution)
    if not n_classes:
        return Outputs(values)
    return Outputs(values, Outputs(values).predicted, special.softmax(class_scores(values), 1))
