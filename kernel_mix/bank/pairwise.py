"""A kernel's costly step, computed once a fold, or once a cohort where folds do not matter."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np

from kernel_mix.bank.base_kernel import Stage
from kernel_mix.bank.cache import CACHE, cache_budget
from kernel_mix.bank.features import kernel_input, read_features
from kernel_mix.bank.plan import KernelPlan
from kernel_mix.bank.reader import Reader
from kernel_mix.kernels import Precomputed
from kernel_mix.kernels.staged import StagedKernel
from kernel_mix.runtime.types import Array, Data, FloatArray
from kernel_mix.views import Block, Views
from kernel_mix.views.blocks import submatrix

# Below this share of the cohort, the training patients are a subsample rather than a fold.
_SHARE_OF_A_FOLD = 0.4


@dataclass
class Pairwise:
    """Gives `Kernel.pairwise` among the patients who have a view, as a matrix free to overwrite."""

    reader: Reader
    plan: KernelPlan
    stage: Stage
    cache: bool
    #: Gives the fingerprint of the steps and of what the costly step takes from the kernel.
    settings: Callable[[], Hashable]

    @property
    def _block(self) -> Block:
        return self.reader.block(self.plan.view)

    def training(self, A: Data = None) -> FloatArray:
        """Return the training matrix; `A` is the kernel's training input, if at hand."""
        if (P := self._from_cohort(self.reader.X, build=True)) is not None:
            return P
        key = (self.stage.token, "training")
        if (P := self._recall(key)) is not None:
            return P
        A = self.reader.input(self.plan, self.stage, self.reader.X) if A is None else A
        return self._keep(key, self._measure(A, None, self.reader.X))

    def new(self, X: Views) -> FloatArray:
        """Return the matrix between the patients of `X` and the training patients."""
        block, rows = X.source(self.plan.view)
        key = (self.stage.token, rows.tobytes()) if block is self._block else None
        if key is not None:
            for P in (self._from_cohort(X, build=False), self._recall(key)):
                if P is not None:
                    return P
        A = self.reader.input(self.plan, self.stage, X)
        if self.plan.kernel.input_kind == "precomputed":
            # Only the number of training patients matters here, so their square is not gathered.
            return self._measure(A, np.broadcast_to(0.0, (A.shape[1],) * 2), X)
        P = self._measure(A, self.reader.input(self.plan, self.stage, self.reader.X), X)
        return P if key is None else self._keep(key, P)

    def _measure(self, A: Data, B: Data, X: Views) -> FloatArray:
        kernel, shared = self.stage.kernel, self.reader.products
        P = kernel.pairwise(A, B) if shared is None else shared.pairwise(kernel, A, B)
        shape = tuple(len(self._rows(patients)) for patients in (X, self.reader.X))
        if P.shape != shape:
            raise ValueError(
                f"{type(kernel).__name__} must return a {shape[0]} × {shape[1]} matrix, with a row "
                f"for each patient of A and a column for each of B, but gave shape {P.shape}."
            )
        # A user's kernel may hand out an array that it still holds.
        return P if isinstance(kernel, StagedKernel | Precomputed) else np.array(P, order="C")

    def _rows(self, X: Views) -> Array:
        rows = X.source(self.plan.view)[1]
        return rows[rows >= 0]

    @property
    def _worth_keeping(self) -> bool:
        return self.cache and self.plan.kernel.input_kind != "precomputed"

    def _recall(self, key: Hashable) -> FloatArray | None:
        P: FloatArray | None = CACHE.get(key) if self._worth_keeping else None
        return None if P is None else P.copy()

    def _keep(self, key: Hashable, P: FloatArray) -> FloatArray:
        return P.copy() if self._worth_keeping and CACHE.put(key, P, P.nbytes, self._block) else P

    def _from_cohort(self, X: Views, build: bool) -> FloatArray | None:
        """Cut the matrix from the whole cohort's, where an entry depends on its pair alone."""
        block, training = self._block, self._rows(self.reader.X)
        if not (
            self._worth_keeping
            and block.holder != "call"
            and self.stage.kernel.fold_free
            and not any(getattr(step, "learns", True) for step in self.plan.steps)
            and len(training) >= _SHARE_OF_A_FOLD * block.present.sum()
            and 8 * len(block) ** 2 <= cache_budget() / 8
        ):
            return None
        key = (block.digest, self.settings())
        whole = CACHE.get(key)
        if whole is None and build:
            whole = self._measure_cohort()
            CACHE.put(key, whole, whole.nbytes, block)
        if whole is None or not whole.size:
            return None
        places = np.cumsum(block.present) - 1
        return submatrix(whole, places[self._rows(X)], places[training])

    def _measure_cohort(self) -> FloatArray:
        block = self._block
        rows = np.flatnonzero(block.present)
        try:
            features = read_features(block, rows, rows, None, block.columns)
            for step in self.stage.steps:
                features = step.apply(features)
            kernel = self.stage.kernel
            with np.errstate(all="ignore"):
                return kernel.pairwise(kernel_input(features, kernel, self.plan.view))
        except ValueError:  # a held-out patient's fault must not fail this fit
            return np.empty((0, 0))
