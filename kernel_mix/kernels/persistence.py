"""Kernels for persistence diagrams: one array of (birth, death) rows for each patient."""

from numbers import Real
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.exceptions import NotFittedError

from kernel_mix.kernels._inputs import both, check_patients, check_positive
from kernel_mix.kernels._pairs import fill_by_row
from kernel_mix.kernels._points import PointSets, sum_over_points, sum_within_sets
from kernel_mix.kernels.euclidean import RBF
from kernel_mix.kernels.staged import DistanceKernel, StagedKernel
from kernel_mix.runtime.types import Data, FloatArray

_LARGEST_EXPONENT = np.log(np.finfo(np.float64).max)


def _read_diagram(diagram: Data, max_death: float | None, where: str) -> FloatArray:
    """Return the checked intervals that have a length, cut off at `max_death`."""
    expected = f"{where} must be an array of (birth, death) rows"
    try:
        points = np.array(diagram, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{expected} ({error}). Pass one homology dimension a view.") from error
    if points.size == 0:
        return np.empty((0, 2))
    if points.ndim != 2 or points.shape[1] != 2:
        raise ValueError(f"{expected}, got shape {points.shape}. For one diagram, pass [diagram].")
    births, deaths = points.T
    if not np.isfinite(births).all() or np.isnan(deaths).any():
        raise ValueError(f"{where} has an empty (NaN) cell or an infinite birth. Remove the point.")
    if (early := deaths < births).any():
        raise ValueError(
            f"{where} has a death before its birth: {points[early][0].tolist()}. The columns are "
            "(birth, death): swap them, or negate both for a superlevel filtration."
        )
    if max_death is not None:
        np.minimum(deaths, max_death, out=deaths)
    elif np.isinf(deaths).any():
        raise ValueError(f"{where} has an infinite death. Set max_death, or remove the point.")
    return np.asarray(points[deaths > births])


class _DiagramKernel(StagedKernel):
    max_death: float | None

    input_kind = "objects"
    reads_raw = True
    always_psd = True

    def prepare(self, A: Data) -> PointSets:
        """Check and pool the diagrams."""
        kernel, cap = type(self).__name__, self.max_death
        check_patients(A, kernel, "a diagram")
        if not (cap is None or (isinstance(cap, Real) and np.isfinite(cap))):
            raise ValueError(f"{kernel}'s max_death must be a finite number or None, got {cap!r}.")
        return PointSets.pool(
            [_read_diagram(D, cap, f"{kernel}: diagram {row}") for row, D in enumerate(A)]
        )


def _heat_block(u: FloatArray, v: FloatArray) -> FloatArray:
    """Return ``exp(−‖u − v̄‖²) − exp(−‖u − v‖²)``, which is the kernel's term negated.

    As ``‖u − v̄‖² = ‖u − v‖² + 2·life(u)·life(v)``, it is a product, which keeps its precision
    for short lives, where the two exponentials cancel.
    """
    near: FloatArray = cdist(u, v, "sqeuclidean")
    np.exp(np.negative(near, out=near), out=near)
    mirrored = np.multiply.outer(2 * (u[:, 0] - u[:, 1]), v[:, 1] - v[:, 0])
    near *= np.expm1(mirrored, out=mirrored)
    return near


class PersistenceScaleSpace(_DiagramKernel):
    """``1/(8πσ) Σ_u Σ_v [exp(−‖u − v‖²/8σ) − exp(−‖u − v̄‖²/8σ)]`` (Reininghaus et al. 2015).

    ``v̄`` is ``v`` mirrored in the diagonal, so short-lived points count little. The value against
    an empty diagram is 0. Time grows with the square of the total number of points.

    Parameters
    ----------
    sigma : float or "median", default="median"
        The scale. ``"median"`` sets ``8σ`` to the median non-zero squared distance between the
        training diagrams' points (1,000 of them if there are more); the fitted value is ``sigma_``.
    universal : bool, default=False
        Whether to take ``exp`` of the value (Kwitt et al. 2015).
    max_death : float, optional
        Every later death is moved to this time. Without it an infinite death is an error.

    Examples
    --------
    >>> PersistenceScaleSpace(sigma=0.5)([[(0, 1), (0.5, 2)]], [[(0, 1.5)]]).round(7)
    array([[0.0868714]])
    """

    finish_parameters = ("universal",)

    def __init__(
        self,
        sigma: float | str = "median",
        universal: bool = False,
        max_death: float | None = None,
    ) -> None:
        self.sigma = sigma
        self.universal = universal
        self.max_death = max_death

    @property
    def fold_free(self) -> bool:  # type: ignore[override]
        """True if `sigma` is a number."""
        return not (isinstance(self.sigma, str) and self.sigma == "median")

    def _sigma(self) -> float:
        if self.fold_free:
            return check_positive(self.sigma, "sigma", type(self).__name__, ' or "median"')
        if not hasattr(self, "sigma_"):
            raise NotFittedError(
                'PersistenceScaleSpace(sigma="median") learns its scale from training patients. '
                "Call fit first, or give sigma as a number."
            )
        return self.sigma_

    def _in_units(self, A: PointSets) -> PointSets:
        return PointSets(A.points / np.sqrt(8 * self._sigma()), A.starts)

    def _from_sums(self, sums: FloatArray) -> FloatArray:
        sums /= 8 * np.pi * self._sigma()
        return np.abs(sums, out=sums)

    def fit_rows(self, A: Data, y: Any = None) -> None:
        """Learn the scale from the training diagrams."""
        if self.fold_free:
            self.sigma_: float = self._sigma()
        else:
            points = self.prepare(A).sample()
            self.sigma_ = (RBF().fit(points).bandwidth() ** 2 if len(points) else 1) / 8

    def measure(self, A: Data, B: Data) -> FloatArray:
        """Return the scale-space sums."""
        return self._from_sums(sum_over_points(_heat_block, *both(self._in_units, A, B)))

    def finish(self, P: FloatArray) -> FloatArray:
        """Take ``exp`` if the kernel is `universal`."""
        if self.universal and P.max() > _LARGEST_EXPONENT:
            raise ValueError(
                f"PersistenceScaleSpace(universal=True) would overflow, taking exp({P.max():.3g}). "
                "Raise sigma, or set universal=False."
            )
        return np.exp(P, out=P) if self.universal else P

    def diag(self, A: Data) -> FloatArray:
        """Return ``k(a, a)`` for each patient."""
        sums = sum_within_sets(_heat_block, self._in_units(self.prepare(A)))
        return self.finish(self._from_sums(sums))


def _betti_curves(A: PointSets) -> PointSets:
    """Return each diagram's rows (time, change in the count) in order, and one at infinity."""
    curves = []
    for points in np.split(A.points, A.starts[1:-1]):
        times = np.append(points, np.inf)
        order = np.argsort(times)
        curves.append(np.column_stack([times[order], 1.0 - 2 * (order % 2)]))
    return PointSets.pool(curves)


class PersistenceIndicator(_DiagramKernel, DistanceKernel):
    """``exp(−λ ∫ |1_D − 1_E|)``, where ``1_D(t)`` counts the intervals alive at ``t``.

    ``1_D`` is the Betti curve (Rieck et al. 2017). The integral is exact, with no grid.

    Parameters
    ----------
    lam : float or "median", default="median"
        The rate ``λ``. ``"median"`` sets ``1/λ`` to the median non-zero integral between training
        patients; the fitted value is ``lam_``.
    max_death : float, optional
        Every later death is moved to this time. Without it an infinite death is an error.

    Examples
    --------
    >>> PersistenceIndicator(lam=1)([[(0, 1), (0.5, 2)]], [[(0, 1.5)]]).round(6)
    array([[0.367879]])
    """

    fold_free = True

    def __init__(self, lam: float | str = "median", max_death: float | None = None) -> None:
        self.lam = lam
        self.max_death = max_death

    def measure(self, A: Data, B: Data) -> FloatArray:
        """Return the integrals."""
        from kernel_mix.kernels._persistence_loops import integrate_gaps

        left, right = both(_betti_curves, A, B)

        def compare(row: int, first: int, out: FloatArray) -> None:
            own = left.points[left.starts[row] : left.starts[row + 1]]
            integrate_gaps(own, right.points, right.starts[first:], out)

        steps = 10 * (len(left.points) / len(A) + len(right.points) / len(B))
        return fill_by_row(compare, (len(A), len(B)), B is A, steps)
