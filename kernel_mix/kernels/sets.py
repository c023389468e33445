"""The kernel for patients who each have a set of points, such as cells."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse as sp
from sklearn.base import clone

from kernel_mix.kernels._inputs import as_numbers, both, check_patients, match_columns
from kernel_mix.kernels._points import PointKernel, PointSets, sum_over_points, sum_within_sets
from kernel_mix.kernels.base import Kernel, is_fixed
from kernel_mix.kernels.dot_product import Linear
from kernel_mix.kernels.euclidean import RBF, SquaredDistanceKernel, inner_products, squared_norms
from kernel_mix.runtime.threads import row_chunks
from kernel_mix.runtime.types import Data, FloatArray

# Squared distances between embeddings below this share of their squared norms are rounding.
_ROUNDING = 1e-12
# Up to this many squared bandwidths from the centre, one matrix product gives exponents to 1e-12.
_NEAR_CENTRE = 1e3


def _read_sets(A: Data, like: Data) -> PointSets:
    """Pool the sets of `A`; frames take the column order of the first frame in `like`."""
    check_patients(A, "MeanEmbedding", "a set of points")
    frames = [cells for cells in like if isinstance(cells, pd.DataFrame) and len(cells)]
    _check_widths(frames)
    markers = frames[0].columns if frames else None
    sets = []
    for row, cells in enumerate(A):
        cells = list(cells) if isinstance(cells, set | frozenset) else cells
        if np.shape(cells)[:1] == (0,):
            sets.append(np.empty((0, 1)))
            continue
        cells = np.reshape(cells, (-1, 1)) if np.ndim(cells) == 1 else cells
        sets.append(as_numbers(match_columns(cells, markers), f"MeanEmbedding (set {row})"))
    _check_widths(sets)
    return PointSets.pool(sets)


def _check_widths(sets: list[Data]) -> None:
    if len(widths := {points.shape[1] for points in sets if len(points)}) > 1:
        raise ValueError(
            f"MeanEmbedding needs the same features for every point, but got sets with "
            f"{sorted(widths)} columns. Give each set as points × features."
        )


def _gaussian_block(a: FloatArray, b: FloatArray) -> FloatArray:
    """Return ``exp(−‖a − b‖²)`` for rows laid out as ``[√2·x, −‖x‖², 1]``."""
    exponents = a @ np.concatenate([b[:, :-2], b[:, :-3:-1]], axis=1).T
    return np.exp(exponents, out=exponents)


def _for_blocks(
    base: Kernel, A: PointSets, B: PointSets
) -> tuple[PointKernel, PointSets, PointSets]:
    """Return the function to sum and the points to give it, with a short cut for `RBF`."""
    if type(base) is not RBF or not (len(A.points) and len(B.points)):
        return base, A, B
    centre, scale = B.points.mean(axis=0), np.sqrt(2 * base.rate())

    def lay_out(sets: PointSets) -> PointSets:
        rows = np.ones((len(sets.points), len(centre) + 2))
        np.subtract(sets.points, centre, out=rows[:, :-2])
        rows[:, :-2] *= scale
        rows[:, -2] = squared_norms(rows[:, :-2]) / -2
        return PointSets(rows, sets.starts)

    sides = both(lay_out, A, B)
    near = all(-side.points[:, -2].min() < _NEAR_CENTRE for side in sides)
    return (_gaussian_block, *sides) if near else (base, A, B)


def _mean_points(A: PointSets) -> FloatArray:
    shares = np.repeat(1 / np.maximum(A.sizes, 1), A.sizes)
    return np.asarray(sp.csr_array((shares, np.arange(len(shares)), A.starts)) @ A.points)


def embedding_products(base: Kernel, A: PointSets, B: PointSets) -> FloatArray:
    """Return the mean of `base` over all pairs of points of two patients, 0 for an empty set."""
    if type(base) is Linear and len(A.points) and len(B.points):
        return inner_products(*both(_mean_points, A, B))
    K = sum_over_points(*_for_blocks(base, A, B))
    K /= np.outer(np.maximum(A.sizes, 1), np.maximum(B.sizes, 1))
    return K


def embedding_norms(base: Kernel, A: PointSets) -> FloatArray:
    """Return the diagonal of `embedding_products`."""
    if type(base) is Linear and len(A.points):
        return squared_norms(_mean_points(A))
    sums = sum_within_sets(*_for_blocks(base, A, A)[:2])
    return np.asarray(sums / np.maximum(A.sizes, 1) ** 2)


class MeanEmbedding(SquaredDistanceKernel):
    """The mean of ``base(a, b)`` over all points ``a`` of one patient and ``b`` of the other.

    Each patient has an array or frame of points × features; a flat list is points on a line. An
    empty set has the embedding 0. Time grows with the square of the total number of points.

    Parameters
    ----------
    base : str, Kernel or callable, default="rbf"
        The kernel between points. It is fitted, as ``base_``, on the training patients' points
        (1,000 of them if there are more). Its parameters are reached as in ``base__sigma``.
    outer : {None, "rbf"}, default=None
        ``"rbf"`` gives ``exp(−d² / σ²)`` for the distance ``d`` between the two embeddings.
    sigma : float or "median", default="median"
        The bandwidth of `outer`; the fitted value is ``sigma_``.

    Examples
    --------
    >>> MeanEmbedding(RBF(sigma=1))([[0, 1]], [[0, 2]]).round(6)
    array([[0.438519]])
    """

    input_kind = "objects"
    reads_raw = True

    def __init__(
        self,
        base: str | Kernel | Callable[[Data, Data], Any] = "rbf",
        outer: str | None = None,
        sigma: float | str = "median",
    ) -> None:
        self.base = base
        self.outer = outer
        self.sigma = sigma

    def _given_base(self) -> Kernel:
        from kernel_mix.kernels import as_kernel  # the list of names holds this class

        return as_kernel(self.base)

    def _base(self) -> Kernel:
        return self.base_ if hasattr(self, "base_") else self._given_base()

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters, with those of a `base` that is given by name."""
        params: dict[str, Any] = super().get_params(deep)
        if deep and isinstance(self.base, str):
            params |= {f"base__{k}": v for k, v in self._given_base().get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters. Those of `base` go to a copy of it, so that a name works too."""
        if any(key.startswith("base__") for key in params):
            self.base = params.pop("base", self.base)
            self.base = clone(self._given_base())
        super().set_params(**params)
        return self

    @property
    def always_psd(self) -> bool:  # type: ignore[override]
        """As for the base kernel."""
        return self._base().always_psd

    @property
    def fold_free(self) -> bool:  # type: ignore[override]
        """True if the base kernel learns nothing."""
        return is_fixed(self._base())

    @property
    def _has_outer(self) -> bool:
        if self.outer not in (None, "rbf"):
            raise ValueError(f'MeanEmbedding\'s outer must be None or "rbf", got {self.outer!r}.')
        return self.outer is not None

    @property
    def learns_from_pairs(self) -> bool:
        """Whether there is an outer bandwidth to learn."""
        return self._has_outer and super().learns_from_pairs

    def prepare(self, A: Data) -> PointSets:
        """Pool the patients' points."""
        return _read_sets(A, like=A)

    def prepare_pair(self, A: Data, B: Data = None) -> tuple[PointSets, PointSets]:
        """Pool both sides, with the columns of frames matched by name."""
        right = self.prepare(A if B is None else B)
        left = right if B is None or B is A else _read_sets(A, like=B)
        _check_widths([left.points, right.points])
        return left, right

    def fit_rows(self, A: Data, y: Any = None) -> None:
        """Fit the base kernel on the training patients' points."""
        points = self.prepare(A).sample()
        self.base_: Kernel = clone(self._given_base()).fit(points if len(points) else [[0.0]])

    def fit_pairwise(self, P: FloatArray) -> None:
        """Learn the outer bandwidth, if there is one."""
        if self._has_outer:
            super().fit_pairwise(P)

    def measure(self, A: Data, B: Data) -> FloatArray:
        """Return the embeddings' inner products, or with `outer` their squared distances."""
        base, has_outer = self._base(), self._has_outer
        P = embedding_products(base, A, B)
        if has_outer:
            norms_a = P.diagonal().copy() if B is A else embedding_norms(base, A)
            norms_b = norms_a if B is A else embedding_norms(base, B)
            for rows in row_chunks(P.shape):
                total = norms_a[rows, None] + norms_b
                squares = total - 2 * P[rows]
                P[rows] = np.where(np.abs(squares) > _ROUNDING * np.abs(total), squares, 0)
        return P

    def finish(self, P: FloatArray) -> FloatArray:
        """Apply the outer kernel, if there is one."""
        return super().finish(P) if self._has_outer else P

    def diag(self, A: Data) -> FloatArray:
        """Return ``k(a, a)`` for each patient."""
        return (
            super().diag(A) if self._has_outer else embedding_norms(self._base(), self.prepare(A))
        )
