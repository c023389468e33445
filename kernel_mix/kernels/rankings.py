"""Kernels that read each row as a ranking of its features; rank 1 is the largest value."""

import math
from numbers import Real
from typing import Any

import numpy as np

from kernel_mix.kernels import _ranks
from kernel_mix.kernels._inputs import both, check_whole
from kernel_mix.kernels.dot_product import cosine_normalize
from kernel_mix.kernels.staged import DistanceKernel, StagedKernel, decay
from kernel_mix.runtime.threads import row_chunks
from kernel_mix.runtime.types import Array, Data, FloatArray

_WEIGHTINGS = ("multiplicative", "additive", "top")


class _RankingKernel(StagedKernel):
    input_kind = "numbers"
    reads_raw = True
    always_psd = True
    fold_free = True

    def prepare(self, A: Data) -> Array:
        """Return, for each cell, the number of larger cells in its row."""
        A = super().prepare(A)
        if A.shape[1] < 2:
            raise ValueError(
                f"{type(self).__name__} ranks each patient's features, so it needs at least 2, "
                "but got 1. For a single feature, use RBF or Linear."
            )
        return _ranks.find_places(A)


class Kendall(_RankingKernel):
    """Kendall's tau-b between two patients' rankings, and 0 for a constant row.

    It is the cosine of the vectors ``s_ij(x) = sign(x_i − x_j)``, so no increasing change of one
    patient's values alters it (Jiao and Vert 2015).

    Examples
    --------
    >>> Kendall()([[1, 2, 3, 4], [1, 1, 2, 3]], [[2, 1, 4, 3]]).round(6)
    array([[0.333333],
           [0.547723]])
    """

    def measure(self, A: Data, B: Data) -> FloatArray:
        """Return tau-b."""
        K = _ranks.sign_distances(A, B)
        norms_a, norms_b = both(_ranks.untied_pairs, A, B)
        for rows in row_chunks(K.shape):
            K[rows] = (norms_a[rows, None] + norms_b - K[rows]) / 2
        return cosine_normalize(K, norms_a, norms_b)

    def diag(self, A: Data) -> FloatArray:
        """Return 1, or 0 for a constant row."""
        return np.asarray(np.ptp(StagedKernel.prepare(self, A), axis=1) > 0, dtype=np.float64)


class Mallows(_RankingKernel, DistanceKernel):
    """``exp(−λ·d)``, where ``d = ‖s(x) − s(y)‖² / 4`` and ``s_ij(x) = sign(x_i − x_j)``.

    A pair of features in opposite order adds 1 to ``d``, and a pair tied in only one row adds 1/4.

    Parameters
    ----------
    lam : float or "median", default="median"
        The rate ``λ``. ``"median"`` sets ``1/λ`` to the median non-zero distance between training
        patients; the fitted value is ``lam_``.

    Examples
    --------
    >>> Mallows(lam=0.5)([[1, 2, 3, 4]], [[2, 1, 4, 3]]).round(6)
    array([[0.367879]])
    """

    def __init__(self, lam: float | str = "median") -> None:
        self.lam = lam

    def measure(self, A: Data, B: Data) -> FloatArray:
        """Return the distances ``d``."""
        D = _ranks.sign_distances(A, B)
        D /= 4
        return D


class Cayley(_RankingKernel, DistanceKernel):
    """``exp(−λ·d)``, where ``d`` is the fewest swaps that turn one ranking into the other.

    Ties are an error. Unrelated rankings are nearly ``p`` swaps apart, so this suits few features.

    Parameters
    ----------
    lam : float, default=ln 2
        For ``p`` features, ``e^λ`` must be one of ``1, ..., p − 1`` or above ``p − 1``: no other
        value gives a positive semidefinite kernel.

    Examples
    --------
    >>> Cayley()([[1, 2, 3, 4]], [[2, 1, 4, 3]])
    array([[0.25]])
    """

    lam: float

    def __init__(self, lam: float = math.log(2)) -> None:
        self.lam = lam

    @property
    def learns_from_pairs(self) -> bool:
        """False: a median would not be one of the valid rates."""
        return False

    def prepare(self, A: Data) -> Array:
        """Return each row's ranks from 0, if it has no ties."""
        places = super().prepare(A)
        if len(tied := np.flatnonzero(_ranks.has_ties(places))):
            raise ValueError(
                f"Cayley needs rankings without ties, but {len(tied)} of {len(places)} rows have "
                f"equal values (the first is row {tied[0]}). Use Kendall or Mallows, which allow "
                "ties, or break them."
            )
        return places

    def fit_rows(self, A: Data, y: Any = None) -> None:
        """Note the number of features, on which the valid rates depend."""
        self.n_features_in_ = StagedKernel.prepare(self, A).shape[1]

    def measure(self, A: Data, B: Data) -> FloatArray:
        """Return the numbers of swaps."""
        return _ranks.swap_distances(A, B)

    def compute(self, A: Data, B: Data) -> FloatArray:
        """Return the kernel matrix of prepared input, which needs no fit."""
        rate = self._valid_rate(A.shape[1])
        return decay(self.measure(A, B), rate)

    def bandwidth(self) -> float:
        """Return ``λ``, if it is valid for the training features."""
        return self._valid_rate(self.n_features_in_)

    def _valid_rate(self, p: int) -> float:
        if isinstance(self.lam, Real) and 0 <= self.lam < np.inf:
            if self.lam > math.log(max(1, p - 1)):
                return float(self.lam)
            nearest = math.log(round(math.exp(self.lam)))
            if abs(self.lam - nearest) < 1e-6:  # a logarithm written with six decimals
                return nearest
        raise ValueError(
            f"Cayley's lam={self.lam!r} gives no positive semidefinite kernel on {p} features: "
            f"exp(lam) must be a whole number from 1 to {p - 1}, or above {p - 1}. "
            "Use lam=np.log(2), np.log(3), ..."
        )


class WeightedKendall(_RankingKernel):
    """A Kendall kernel in which the top of each ranking counts most (Jiao and Vert 2018).

    It sums ``U(ranks in x) · U(ranks in y)`` over the pairs of features that are ordered alike,
    and is then cosine-normalised. Tied features share their mean rank; a tied pair counts nothing.

    Parameters
    ----------
    weighting : {"multiplicative", "additive", "top"}, default="multiplicative"
        ``U(a, b)`` is ``1/(ab)``, ``1/a + 1/b``, or ``[a ≤ k][b ≤ k]``.
    k : int, default=10
        The number of leading ranks that ``"top"`` reads, at least 2.

    Examples
    --------
    >>> WeightedKendall()([[1, 2, 3, 4]], [[2, 1, 4, 3]]).round(6)
    array([[0.351648]])
    """

    def __init__(self, weighting: str = "multiplicative", k: int = 10) -> None:
        self.weighting = weighting
        self.k = k

    def _weigh(self, places: Array) -> tuple[Array, FloatArray]:
        if self.weighting not in _WEIGHTINGS:
            raise ValueError(
                f"WeightedKendall's weighting must be one of {_WEIGHTINGS}, got {self.weighting!r}."
            )
        ranks = _ranks.mean_ranks(places)
        if self.weighting == "top":
            k = check_whole(self.k, "k", "WeightedKendall", least=2)
            return places, np.less_equal(ranks, k, out=ranks)
        return places, np.reciprocal(ranks, out=ranks)

    def _norms(self, weighed: tuple[Array, FloatArray]) -> FloatArray:
        return _ranks.weighted_self_concordance(*weighed, self.weighting == "additive")

    def measure(self, A: Data, B: Data) -> FloatArray:
        """Return the normalised sums."""
        sides = both(self._weigh, A, B)
        K = _ranks.weighted_concordance(*sides, self.weighting == "additive")
        return cosine_normalize(K, *both(self._norms, *sides))

    def diag(self, A: Data) -> FloatArray:
        """Return 1, or 0 for a row in which no pair counts."""
        return (self._norms(self._weigh(self.prepare(A))) > 0).astype(np.float64)


class HighOrderKendall(_RankingKernel):
    """The share of the tuples of `order` features that are strictly ordered alike in both rows.

    Parameters
    ----------
    order : int, default=3
        The size of a tuple, from 2 to the number of features. Time grows in step with it.

    Examples
    --------
    >>> HighOrderKendall(order=3)([[1, 2, 3, 4]], [[1, 2, 4, 3]])
    array([[0.5]])
    """

    def __init__(self, order: int = 3) -> None:
        self.order = order

    def measure(self, A: Data, B: Data) -> FloatArray:
        """Return the shares."""
        order = check_whole(self.order, "order", "HighOrderKendall", least=2)
        if order > A.shape[1]:
            raise ValueError(
                f"HighOrderKendall's order is {order}, but there are only {A.shape[1]} features. "
                "Lower it."
            )
        return _ranks.concordant_shares(A, B, order)

    def diag(self, A: Data) -> FloatArray:
        """Return each row's share of tuples without a tie."""
        return np.array([self.measure(row, row)[0, 0] for row in self.prepare(A)[:, None]])
