"""How decision values change when features are permuted, without building a kernel again.

Inner products, squared Euclidean distances and L1 distances are sums over features, so permuting
some features among the patients permutes the rows of their part of that sum.
"""

from collections.abc import Sequence
from functools import cached_property
from math import factorial

import numpy as np
from scipy import sparse as sp
from sklearn import preprocessing as stock
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer

from kernel_mix.bank import BaseKernel
from kernel_mix.inspection.dual import DualForm, HeldOutKernels
from kernel_mix.kernels import RBF, Laplacian, Linear
from kernel_mix.preprocessing import (
    ClippedScores,
    FeatureWeights,
    Log1p,
    NormalScores,
    Quantile,
    Standardize,
)
from kernel_mix.runtime.threads import row_chunks, run_in_threads, share_blas, thread_count
from kernel_mix.runtime.types import Array, Data, FloatArray
from kernel_mix.views.blocks import to_dense

_SUMS_OVER_FEATURES = (Linear, RBF, Laplacian)
_COLUMNWISE = (
    *(Standardize, Log1p, Quantile, NormalScores, ClippedScores, FeatureWeights),
    *(stock.StandardScaler, stock.MinMaxScaler, stock.MaxAbsScaler, stock.RobustScaler),
    *(stock.QuantileTransformer, stock.PowerTransformer, stock.Binarizer),
)
# Up to this exponent the series below loses under two digits to cancellation.
_LARGEST_EXPONENT = 2.0
_SERIES_ERROR = 1e-10


def input_columns(fitted: BaseKernel, width: int) -> Array | None:
    """Return where each of a view's features stands in the kernel's input (−1 if dropped).

    ``None`` means that the kernel or a step mixes features, so that nothing can be updated.
    """
    if type(fitted.kernel) not in _SUMS_OVER_FEATURES:
        return None
    kept = np.arange(width)
    for step in (step.transformer for step in fitted.stage.steps):
        if isinstance(step, SelectorMixin):
            kept = kept[step.get_support()]
        elif type(step) is SimpleImputer and not step.add_indicator:
            if len(step.get_feature_names_out()) != len(kept):
                return None
        elif type(step) not in _COLUMNWISE:
            return None
    places = np.full(width, -1)
    places[kept] = np.arange(len(kept))
    return places


class KernelUpdate:
    """One kernel's share of the change, for the held-out `patients` who have its view.

    Each row of `orders` is a permutation of those patients, and `features` holds the kernel's
    input for them and for the training patients.
    """

    def __init__(
        self,
        name: str,
        dual: DualForm,
        kernels: HeldOutKernels,
        features: tuple[Data, Data],
        patients: Array,
        orders: Array,
    ) -> None:
        self.name, self.dual, self.patients, self.orders = name, dual, patients, orders
        self.fitted, self.K = kernels.bank[name], kernels[name][patients]
        self.new, self.training = features

    def add_changes(self, sets: Sequence[Array], changes: FloatArray) -> None:
        """Add to `changes`, shaped (sets, orders, patients, outputs), for sets of input columns."""
        sizes = np.array([len(columns) for columns in sets])
        left = sizes > 0
        if (singles := np.flatnonzero(sizes == 1)).size and self._has_series:
            columns = np.concatenate([sets[position] for position in singles.tolist()])
            pulls = self._pulls()

            def add_chunk(chunk: slice) -> None:
                done, change = self._series(columns[chunk], pulls)
                changes[singles[chunk][done]] += change
                left[singles[chunk][done]] = False

            cells = changes[0].size
            chunks = row_chunks((len(singles), cells), max(1 << 16, 48 * cells))
            with share_blas(min(len(chunks), thread_count())):
                run_in_threads(add_chunk, chunks)
        for position in np.flatnonzero(left).tolist():
            changes[position] += self._by_rows(sets[position])

    @property
    def _has_series(self) -> bool:
        kernel = self.fitted.kernel
        return type(kernel) is RBF or (type(kernel) is Linear and self.fitted.diagonal is None)

    def _pulls(self) -> FloatArray:
        """Return ``∂f/∂K`` (linear) or ``K ∂f/∂K`` (RBF), shaped (patients, outputs, n_train)."""
        present, scaled = self.fitted.present, self.dual.scaled_coefficients(self.name)
        # A training patient who lacks the view is the mean of those who have it.
        scaled = scaled[:, present] + scaled[:, ~present].sum(axis=1, keepdims=True) / present.sum()
        pulls = np.ascontiguousarray(scaled.mT[self.dual.machine_of[self.patients]])
        pulls *= (
            self.K[:, None, present] if type(self.fitted.kernel) is RBF else 1 / self.fitted.scale
        )
        return pulls

    def _series(self, columns: Array, pulls: FloatArray) -> tuple[Array, FloatArray]:
        """Return which of these single features have a quick formula, and their changes.

        When a feature moves from ``x`` to ``x'``, an RBF entry against the training value ``z``
        is multiplied by ``exp(−λ(x'² − x²)) · exp(2λ(x' − x) z)``. In the power series of the
        second factor, the sums over training patients are matrix products that all permutations
        share. The exponent shrinks as the view widens, so three or four terms are usually exact.
        """
        x, z = (_feature_rows(side, columns) for side in (self.new, self.training))
        flat = pulls.reshape(-1, pulls.shape[2]).T

        def moment(powers: FloatArray) -> FloatArray:
            return np.asarray(powers @ flat).reshape(len(powers), 1, *pulls.shape[:2])

        kernel = self.fitted.kernel
        if not isinstance(kernel, RBF):
            return np.ones(len(x), bool), (x[:, self.orders] - x[:, None])[..., None] * moment(z)
        rate, middle = kernel.rate(), (z.max(axis=1) + z.min(axis=1))[:, None] / 2
        x, z = x - middle, z - middle
        exponents = 2 * rate * np.ptp(x, axis=1) * z.max(axis=1)
        done = np.maximum(exponents, rate * (x**2).max(axis=1)) <= _LARGEST_EXPONENT
        x, z, largest = x[done], z[done], exponents[done].max(initial=0)
        moments, powers = [moment(z)], z
        while largest ** len(moments) / factorial(len(moments) + 1) > _SERIES_ERROR:
            powers = powers * z
            moments.append(moment(powers) / factorial(len(moments) + 1))
        moved = x.take(self.orders, axis=1)
        step = (2 * rate * (moved - x[:, None]))[..., None]
        change = moments.pop() * step
        while moments:
            change += moments.pop()
            change *= step
        shrinkage = np.expm1(step * (-(moved + x[:, None]) / 2)[..., None])
        change += shrinkage * (change + pulls.sum(axis=2))
        return done, change

    @cached_property
    def _whole(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        kernel = self.fitted.kernel
        term = self.dual.term(self.name, self.K, self.patients)
        return kernel.pairwise(self.new, self.training), kernel.diag(self.new), term

    def _by_rows(self, columns: Array) -> FloatArray:
        """Return the change for one set, by permuting the rows of its part of the distances."""
        whole, diagonal, term = self._whole
        kernel, new = type(self.fitted.kernel)(), self.new[:, columns]
        part, own = kernel.pairwise(new, self.training[:, columns]), kernel.diag(new)
        everyone, terms = np.ones(len(part), bool), []
        for order in self.orders:
            moved = part[order]
            moved -= part
            moved += whole
            K = self.fitted.new_matrix(moved, everyone, diagonal + (own[order] - own))
            terms.append(self.dual.term(self.name, K, self.patients))
        return np.array(terms) - term


def _feature_rows(matrix: Data, columns: Array) -> FloatArray:
    picked = to_dense(matrix[:, columns]) if sp.issparse(matrix) else matrix.take(columns, axis=1)
    return np.ascontiguousarray(picked.T)
