"""Distances by name: what each needs of its input, and the fastest way to compute it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse as sp
from scipy.spatial.distance import cdist

from kernel_mix.kernels._inputs import both, check_same_width
from kernel_mix.kernels._pairs import fill_by_row, for_strips, mirror_upper
from kernel_mix.kernels.discrete import count_differences, tanimoto_similarities
from kernel_mix.kernels.euclidean import large_offset, squared_distances, squared_norms
from kernel_mix.kernels.manhattan import l1_distances
from kernel_mix.runtime.threads import row_chunks
from kernel_mix.runtime.types import Data, FloatArray

# Rescaled rows that should be equal differ by rounding: up to this much in each feature.
_ROUNDING = 1e-11
# Entropies that differ by less are equal.
_ENTROPY_ROUNDING = 1e-13


@dataclass(frozen=True)
class Metric:
    """How to compute a distance, and what holds for ``exp(−λd)`` of it."""

    #: ``distances(A, B)``, or ``distances(A, B, learned)`` if there is a `learn`.
    distances: Callable[..., FloatArray]
    #: What `distances` takes from the training rows; it may return ``None`` for nothing.
    learn: Callable[[Data], Any] | None = None
    psd: bool = False
    raw: bool = False
    sparse: bool = False
    shift_invariant: bool = False


def _euclidean(A: Data, B: Data, offset: FloatArray | None) -> FloatArray:
    D = squared_distances(A, B, offset)
    return np.sqrt(D, out=D)


def _squared_after(rescale: Callable[[Data], Data], A: Data, B: Data) -> FloatArray:
    """Return squared distances between rescaled rows, whose cells are of a size near 1."""
    A, B = both(rescale, A, B)
    D = squared_distances(A, B)
    D[_ROUNDING**2 * A.shape[1] > D] = 0
    return D


def _refuse_rows(bad: Any, metric: str, what: str, way_out: str) -> None:
    if len(rows := np.flatnonzero(bad)):
        raise ValueError(
            f"The {metric} distance is not defined for {what}, as in {len(rows)} of {len(bad)} "
            f"rows (the first is row {rows[0]}). {way_out}"
        )


def _counts(A: Data, metric: str) -> Data:
    way_out = 'Pass counts or proportions, not logarithms or z-scores, or use metric="euclidean".'
    _refuse_rows((A < 0).sum(axis=1), metric, "negative values", way_out)
    return A


def _bray_curtis(A: Data, B: Data) -> FloatArray:
    totals_a, totals_b = both(lambda M: _counts(M, "Bray–Curtis").sum(axis=1), A, B)
    D = l1_distances(A, B)
    for rows in row_chunks(D.shape):
        np.divide(D[rows], totals_a[rows, None] + totals_b, out=D[rows], where=D[rows] > 0)
    return D


def _aitchison(A: Data, B: Data, pseudocount: float = 0.0) -> FloatArray:
    def log_ratios(M: FloatArray) -> FloatArray:
        logs: FloatArray = _counts(M, "Aitchison") + pseudocount
        way_out = "Give ExponentialDistance a pseudocount, such as pseudocount=1 for counts."
        _refuse_rows(logs.min(axis=1) == 0, "Aitchison", "zeros", way_out)
        np.log(logs, out=logs)
        logs -= logs.mean(axis=1, keepdims=True)
        return logs

    D = _squared_after(log_ratios, A, B)
    return np.sqrt(D, out=D)


def _jensen_shannon(A: Data, B: Data) -> FloatArray:
    """Return the root of the entropy of the mean of two rows, less their mean entropy."""

    def halves(M: FloatArray) -> FloatArray:
        totals = _counts(M, "Jensen–Shannon").sum(axis=1)
        _refuse_rows(totals == 0, "Jensen–Shannon", "a row of zeros", "Mark its view as absent.")
        return np.asarray(np.maximum(M / (2 * totals[:, None]), 1e-150))  # 0·log 0 is 0

    def entropies(rows: FloatArray, added: FloatArray | None = None) -> FloatArray:
        chunks = (rows[chunk] for chunk in row_chunks(rows.shape, 1 << 15))
        shares = (part + (part if added is None else added) for part in chunks)
        return -np.concatenate([np.vecdot(part, np.log(part)) for part in shares])

    A, B = both(halves, A, B)
    own_a, own_b = both(entropies, A, B)

    def compare(row: int, first: int, out: FloatArray) -> None:
        gain = entropies(B[first:], A[row]) - (own_a[row] + own_b[first:]) / 2
        np.sqrt(gain, out=out, where=gain > _ENTROPY_ROUNDING)

    return fill_by_row(compare, (len(A), len(B)), B is A, steps=4 * A.shape[1])


def _angular(A: Data, B: Data, *, centre: bool) -> FloatArray:
    """Return 1 − cosine as half a squared distance, which is exact for similar rows."""
    metric, what = ("correlation", "a constant row") if centre else ("cosine", "a row of zeros")

    def unit_rows(M: Data) -> Data:
        rounding = 1e-26 * squared_norms(M) if centre else 0
        M = M - M.mean(axis=1, keepdims=True) if centre else M
        norms = squared_norms(M)
        way_out = 'Mark its view as absent, or use metric="euclidean".'
        _refuse_rows(norms <= rounding, metric, what, way_out)
        return sp.diags_array(norms**-0.5) @ M

    D = _squared_after(unit_rows, A, B)
    D /= 2
    return D


def _jaccard(A: Data, B: Data) -> FloatArray:
    K = tanimoto_similarities(*both(lambda M: (M != 0).astype(np.float64), A, B))
    return np.subtract(1, K, out=K)


def _hamming(A: Data, B: Data) -> FloatArray:
    D = count_differences(A, B)
    D /= A.shape[1]
    return D


def _of_presence(A: Data, B: Data, metric: str, **options: Any) -> FloatArray:
    A, B = both(lambda M: M != 0, A, B)
    D = scipy_distances(A, B, metric, **options)
    if metric != "russellrao":  # 0/0 in some formulas
        D[np.ix_(~A.any(axis=1), ~B.any(axis=1))] = 0
    return D


def _learn_scales(A: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return each feature's mean and 1/deviation, which is 0 for a constant feature."""
    mean, deviation = A.mean(axis=0), A.std(axis=0, ddof=min(1, len(A) - 1))
    varies = deviation > 1e-13 * np.abs(mean)
    return mean, np.divide(1, deviation, out=np.zeros_like(mean), where=varies)


def _learn_whitening(A: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the mean, and the map to unit covariance over the directions that vary."""
    if len(A) <= A.shape[1]:
        raise ValueError(
            f"The Mahalanobis distance needs more training patients than features, but got "
            f'{len(A)} and {A.shape[1]}. Use metric="seuclidean", or reduce the features first.'
        )
    mean, scales = _learn_scales(A)
    _, spreads, directions = np.linalg.svd((A - mean) * scales, full_matrices=False)
    gains = np.divide(1, spreads, out=np.zeros_like(spreads), where=spreads > 1e-7 * spreads[0])
    return mean, scales[:, None] * directions.T * (gains * np.sqrt(len(A) - 1))


def _whitened(A: Data, B: Data, learned: tuple[FloatArray, FloatArray]) -> FloatArray:
    mean, factor = learned
    check_same_width(A, mean[None], "A distance that is fitted on the training patients")
    apply = np.multiply if factor.ndim == 1 else np.matmul
    D = _squared_after(lambda M: apply(M - mean, factor), A, B)
    return np.sqrt(D, out=D)


def scipy_distances(A: Data, B: Data, metric: str, **options: Any) -> FloatArray:
    """Return SciPy's `cdist`, in threads, computing half of a symmetric matrix."""
    D = np.zeros((len(A), len(B)))

    def fill(rows: slice, first: int) -> None:
        D[rows, first:] = cdist(A[rows], B[first:], metric, **options)

    for_strips(fill, D.shape, B is A, steps=2 * A.shape[1], min_rows=8)
    return mirror_upper(D) if B is A else D


def _geometric(distances: Callable[..., FloatArray], learn: Any, sparse: bool) -> Metric:
    return Metric(distances, learn, psd=True, sparse=sparse, shift_invariant=True)


#: Metrics of presence, for which every value but 0 counts as present.
_PRESENCE = ("dice", "rogerstanimoto", "russellrao", "sokalsneath", "yule")

# Names are listed, not passed on to SciPy: under an alias such as "mahal" it would learn the
# covariance from whichever patients it is given.
METRICS: dict[str, Metric] = {
    "aitchison": Metric(_aitchison, psd=True, raw=True),
    "braycurtis": Metric(_bray_curtis, psd=True, raw=True, sparse=True),
    "canberra": Metric(partial(scipy_distances, metric="canberra"), raw=True),
    "chebyshev": Metric(partial(scipy_distances, metric="chebyshev"), shift_invariant=True),
    "cityblock": _geometric(l1_distances, None, sparse=True),
    "correlation": Metric(partial(_angular, centre=True), psd=True),
    "cosine": Metric(partial(_angular, centre=False), psd=True, sparse=True),
    "euclidean": _geometric(_euclidean, large_offset, sparse=True),
    "hamming": Metric(_hamming, psd=True, raw=True, sparse=True),
    "jaccard": Metric(_jaccard, psd=True, raw=True, sparse=True),
    "jensenshannon": Metric(_jensen_shannon, psd=True, raw=True),
    "mahalanobis": _geometric(_whitened, _learn_whitening, sparse=False),
    "seuclidean": _geometric(_whitened, _learn_scales, sparse=False),
    "sqeuclidean": _geometric(squared_distances, large_offset, sparse=True),
    **{name: Metric(partial(_of_presence, metric=name), raw=True) for name in _PRESENCE},
}
METRICS |= {
    "manhattan": METRICS["cityblock"],
    "matching": METRICS["hamming"],
    "minkowski": METRICS["euclidean"],  # SciPy's default is p=2
}


def metric_with_options(name: str, options: dict[str, Any]) -> Metric:
    """Return the metric `name` as SciPy computes it with `options`, such as ``p`` or ``w``."""
    plain = METRICS[name]
    needed = {"seuclidean": "V", "mahalanobis": "VI"}.get(name)
    if name in ("aitchison", "jensenshannon") or (needed and options.get(needed) is None):
        takes = f"only {needed}" if needed else "none"
        raise ValueError(f"Of metric_params, {name!r} takes {takes}; got {sorted(options)}.")

    def distances(A: Data, B: Data) -> FloatArray:
        if name == "braycurtis":
            both(lambda M: _counts(M, "Bray–Curtis"), A, B)
        compute = _of_presence if name in (*_PRESENCE, "jaccard") else scipy_distances
        return compute(A, B, "cityblock" if name == "manhattan" else name, **options)

    return Metric(distances, raw=plain.raw, shift_invariant=plain.shift_invariant)
