"""The kernel ``exp(−λd)`` for any distance."""

from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError

from kernel_mix.kernels._inputs import column_names, count_rows, match_columns, take_rows
from kernel_mix.kernels._pairs import mirror_upper
from kernel_mix.kernels.base import InputKind
from kernel_mix.kernels.euclidean import large_offset
from kernel_mix.kernels.metrics import METRICS, Metric, metric_with_options
from kernel_mix.kernels.precomputed import precomputed_distances
from kernel_mix.kernels.staged import DistanceKernel
from kernel_mix.runtime.types import Data, FloatArray


def _function_distances(function: Callable[..., float], A: Data, B: Data) -> FloatArray:
    """Call ``function(u, v)`` once for each pair, and both ways for neighbours as a check."""
    left, right = (list(M.to_numpy() if isinstance(M, pd.DataFrame) else M) for M in (A, B))
    D = np.zeros((len(left), len(right)))
    for row, u in enumerate(left):
        first = max(0, row - 1) if B is A else 0
        D[row, first:] = [function(u, v) for v in right[first:]]
    if B is not A:
        return D
    if not np.allclose(D.diagonal(1), D.diagonal(-1), atol=1e-9 * np.abs(D).max(), equal_nan=True):
        raise ValueError(
            "The metric function is not symmetric: d(u, v) differs from d(v, u). "
            "Return the mean of the two."
        )
    return mirror_upper(D)


def _of_metric(attribute: str) -> Any:
    return property(lambda self: getattr(self._resolve(), attribute))


class ExponentialDistance(DistanceKernel):
    """``exp(−λ·d(x, y))`` for a named distance, a function, or distances that you bring.

    Not every distance gives a positive semidefinite kernel; a combiner tests those not known to.

    Parameters
    ----------
    metric : str or callable, default="euclidean"
        The full name of a SciPy metric, ``"aitchison"``, a function ``d(u, v)`` of two patients,
        or ``"precomputed"`` if the block holds distances. ``"seuclidean"`` and ``"mahalanobis"``
        learn from the training patients. Metrics of presence, such as ``"jaccard"``, read every
        value but 0 as present.
    lam : float or "median", default="median"
        The rate ``λ``. ``"median"`` sets ``1/λ`` to the median non-zero distance between training
        patients; the fitted value is ``lam_``.
    pseudocount : float, default=0.0
        Added to every cell before ``"aitchison"`` takes logarithms. Without it a zero is an error.
    metric_params : dict, optional
        Keyword arguments for the SciPy metric or the function, such as ``{"p": 1.5}``.

    Examples
    --------
    >>> ExponentialDistance("euclidean", lam=0.2)([[0, 0]], [[3, 4]]).round(6)
    array([[0.367879]])
    """

    accepts_sparse = _of_metric("sparse")
    reads_raw = _of_metric("raw")
    always_psd = _of_metric("psd")
    shift_invariant = _of_metric("shift_invariant")

    def __init__(
        self,
        metric: str | Callable[..., float] = "euclidean",
        lam: float | str = "median",
        *,
        pseudocount: float = 0.0,
        metric_params: dict[str, Any] | None = None,
    ) -> None:
        self.metric = metric
        self.lam = lam
        self.pseudocount = pseudocount
        self.metric_params = metric_params

    def _resolve(self) -> Metric:
        options = self.metric_params or {}
        if callable(self.metric):
            return Metric(partial(_function_distances, partial(self.metric, **options)))
        if not isinstance(self.metric, str) or self.metric not in (*METRICS, "precomputed"):
            raise ValueError(
                f"Unknown metric {self.metric!r}. Give a function d(u, v), 'precomputed', or one "
                f"of: {', '.join(sorted(METRICS))}."
            )
        if self.metric == "precomputed":
            return Metric(precomputed_distances, raw=True)
        return metric_with_options(self.metric, options) if options else METRICS[self.metric]

    @property
    def input_kind(self) -> InputKind:  # type: ignore[override]
        """Numbers for a named metric, and anything for a function."""
        if callable(self.metric):
            return "any"
        return "precomputed" if self.metric == "precomputed" else "numbers"

    @property
    def fold_free(self) -> bool:  # type: ignore[override]
        """False if the distance has learned from the training patients, or is precomputed."""
        return self.input_kind != "precomputed" and getattr(self, "learned_", None) is None

    def fit_rows(self, A: Data, y: Any = None) -> None:
        """Learn the variances, covariance or large offset that the metric needs."""
        learn = self._resolve().learn
        self.features_ = column_names(A) if learn else None
        self.learned_ = learn(self.prepare(A)) if learn else None

    def prepare(self, A: Data) -> Data:
        """Check `A`, with a frame's columns in the order in which they were learned."""
        return super().prepare(match_columns(A, getattr(self, "features_", None)))

    def _extra_arguments(self, metric: Metric, B: Data) -> tuple[Any, ...]:
        if self.metric == "aitchison":
            if not (isinstance(self.pseudocount, Real) and 0 <= self.pseudocount < np.inf):
                raise ValueError(f"pseudocount must be 0 or more, got {self.pseudocount!r}.")
            return (self.pseudocount,)
        if metric.learn is None:
            return ()
        if hasattr(self, "learned_"):
            return (self.learned_,)
        if metric.learn is large_offset:  # it alters only the rounding
            return (large_offset(B),)
        raise NotFittedError(f"The {self.metric} distance learns from training patients: call fit.")

    def measure(self, A: Data, B: Data) -> FloatArray:
        """Return the distances."""
        metric = self._resolve()
        D = metric.distances(A, B, *self._extra_arguments(metric, B))
        if not (np.isfinite(largest := D.max()) and (least := D.min()) >= -1e-9 * max(largest, 1)):
            raise ValueError(
                f"The metric {getattr(self.metric, '__name__', self.metric)!r} gave negative, "
                "infinite or NaN distances. Check that it is defined for every row, or use another."
            )
        return np.maximum(D, 0, out=D) if least < 0 else D

    def diag(self, A: Data) -> FloatArray:
        """Return ``k(a, a)``, which is 1 unless the metric sets a patient apart from itself."""
        if not (callable(self.metric) or self.metric == "russellrao"):
            return super().diag(A)
        return np.array([self(take_rows(A, slice(i, i + 1)))[0, 0] for i in range(count_rows(A))])
