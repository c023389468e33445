"""The convex, additive and product combiners."""

from collections.abc import Iterable
from contextlib import nullcontext
from copy import copy
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, effective_n_jobs
from sklearn.utils.validation import check_is_fitted

from kernel_mix.bank import KernelBank
from kernel_mix.combiner.fusion import (
    entrywise_product,
    in_kernel_order,
    is_learner,
    learn_weights,
    warn_of_scales,
)
from kernel_mix.combiner.transformer import ViewsTransformer
from kernel_mix.kernels import Kernel
from kernel_mix.kernels.staged import Unstaged
from kernel_mix.runtime.types import Array, Data, FloatArray
from kernel_mix.simplex import check_non_negative, check_weights
from kernel_mix.solvers.fusion import weighted_sum
from kernel_mix.views import Views
from kernel_mix.views.ids import as_text


class KernelCombiner(ViewsTransformer):
    """What the three combiners share: a bank of base kernels, fused one at a time."""

    def make_bank(self, X: Views, y: Array | None = None, *, cache: bool = True) -> KernelBank:
        """Return the unbuilt base kernels that these settings give the training patients `X`."""
        return KernelBank(
            X,
            y,
            kernels=self.kernels,
            preprocess=self.preprocess,
            normalize=self.normalize,
            on_indefinite=self.on_indefinite,
            psd_tol=self.psd_tol,
            cache=cache,
        )

    def choose_weights(self, bank: KernelBank, y: Array | None = None) -> FloatArray:
        """Return the checked weight of each kernel of `bank`."""
        raise NotImplementedError

    def _fuse(self, matrices: Iterable[FloatArray], weights: FloatArray) -> FloatArray:
        return weighted_sum(matrices, weights[weights > 0])

    def _matrices(
        self, bank: KernelBank, weights: FloatArray, X: Views | None
    ) -> Iterable[FloatArray]:
        """Yield the matrices of the kernels that have a weight, for `X` or else for training."""
        names = [name for name, weight in zip(bank.names, weights, strict=True) if weight]
        build = bank.train_matrix if X is None else partial(bank.matrix, X=X)
        n_threads = 1 if self.n_jobs is None else min(len(names), effective_n_jobs(self.n_jobs))
        bank.require_memory(3 * (n_threads - 1), None if X is None else len(X))
        if n_threads == 1:
            yield from map(build, names)
            return
        with Parallel(n_threads, require="sharedmem") as parallel:
            for start in range(0, len(names), n_threads):  # in rounds, so that few matrices wait
                yield from parallel(map(delayed(build), names[start : start + n_threads]))

    def _fit_transform(self, X: Views, y: Array | None) -> FloatArray:
        bank = self.make_bank(X, y)
        with bank.holding() if is_learner(getattr(self, "weights", None)) else nullcontext():
            weights = self.choose_weights(bank, y)
            fused = self._fuse(self._matrices(bank, weights, None), weights)
        self._check_scales(bank, weights)
        self.bank_, self.kernel_names_, self.weights_ = bank, bank.names, weights
        return fused

    def _check_scales(self, bank: KernelBank, weights: FloatArray) -> None:
        warn_of_scales(bank, weights)

    def _transform(self, X: Views) -> FloatArray:
        return self._fuse(self._matrices(self.bank_, self.weights_, X), self.weights_)

    @property
    def kernels_(self) -> dict[str, Kernel]:
        """Copies of the fitted kernels by name. A kernel of weight 0 is not built."""
        weights = zip(self.kernel_names_, self.weights_, strict=True)
        fitted = {name: self.bank_[name].kernel for name, weight in weights if weight}
        return {
            name: copy(kernel.parts[0] if isinstance(kernel, Unstaged) else kernel)
            for name, kernel in fitted.items()
        }

    def summary(self) -> pd.DataFrame:
        """Return each training kernel's weight and scale, and a last row for the fusion.

        ``variance_share`` is ``weight · variance`` over their sum: how much of the fused kernel's
        spread comes from each. Neither it nor the weight measures signal.
        """
        check_is_fitted(self)
        return self.bank_.summary(self.weights_)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return a name for each training patient's column: their ids, if they are distinct."""
        check_is_fitted(self)
        self.schema_.check_input_features(input_features)
        X = self.bank_.X
        if X.has_ids and X.ids.is_unique:
            return np.asarray(as_text(X.ids), dtype=object)
        return np.array([f"train{position}" for position in range(len(X))], dtype=object)


class _WeightedCombiner(KernelCombiner):
    def contributions(self, X: Data) -> FloatArray:
        """Return ``w_m K_m`` for each kernel, shaped ``(n_kernels, n_new, n_train)``."""
        views = self.read(X)
        self.bank_.require_memory(len(self.weights_), len(views))
        parts = np.zeros((len(self.weights_), len(views), len(self.bank_.X)))
        matrices = self._matrices(self.bank_, self.weights_, views)
        for position, K in zip(np.flatnonzero(self.weights_), matrices, strict=True):
            np.multiply(K, self.weights_[position], out=parts[position])
        return parts


class ConvexKernelCombiner(_WeightedCombiner):
    """Fuse one or more kernels a view as ``K = Σ w_m K_m``, with ``w ≥ 0`` summing to 1.

    ``fit_transform`` gives the ``(n_train, n_train)`` matrix and ``transform`` the
    ``(n_new, n_train)`` one, for any learner with ``kernel="precomputed"``. Nothing is scaled,
    imputed or repaired unless asked for, and all that is learned comes from training patients.

    Parameters
    ----------
    kernels : str, Kernel, function, list or dict, default="auto"
        One for all views, a list with one a view, or a dict by view whose values may be lists.
        ``"auto"`` takes a symmetric square block, or a frame whose ids are among its columns, as
        precomputed; it gives a table with text `Clinical`, and anything else `RBF`. A single value
        leaves precomputed blocks as they are.
    weights : sequence, dict, str or WeightLearner, optional
        In kernel order, by kernel name (those left out get 0), or a weight learner. Equal by
        default. A kernel of weight 0 is not built.
    views : dict, optional
        For a plain table: each view's columns, picked as in ``ColumnTransformer``.
    preprocess : str, transformer, list or dict, optional
        ``"standardize"``, ``"log1p"``, ``"logcpm"``, ``"clr"``, ``"quantile"``, a scikit-learn
        transformer, a list of these, or a dict by view or kernel name. A single value skips the
        kernels that read raw values.
    normalize : {"trace", "cosine", "variance"}, optional
        How to put the kernels on one scale.
    on_indefinite : {"raise", "clip"}, default="raise"
        Whether a kernel with negative eigenvalues is refused, or loses its negative part.
    psd_tol : float, default=1e-5
        The tolerance of `check_psd`.
    weight_tol : float, default=1e-6
        How far the weights' sum may be from 1.
    n_jobs : int, optional
        How many kernels to build at once, in threads. Each one already uses every core.

    Attributes
    ----------
    weights_ : ndarray of shape (n_kernels,)
        The weights. They are coefficients, not shares of signal: see `summary`.
    kernel_names_ : list of str
        The view's name, or ``view/kernel`` where it has several.
    weight_learner_ : WeightLearner or None
        The fitted learner, if `weights` named one.

    Examples
    --------
    >>> blocks = {"a": [[1.0], [2.0]], "b": [[0.0], [1.0]]}
    >>> mix = ConvexKernelCombiner("linear")
    >>> mix.fit_transform(blocks)
    array([[0.5, 1. ],
           [1. , 2.5]])
    >>> mix.transform({"a": [[3.0]], "b": [[2.0]]})
    array([[1.5, 4. ]])
    """

    def __init__(
        self,
        kernels: Any = "auto",
        weights: Any = None,
        *,
        views: Any = None,
        preprocess: Any = None,
        normalize: str | None = None,
        on_indefinite: str = "raise",
        psd_tol: float = 1e-5,
        weight_tol: float = 1e-6,
        n_jobs: int | None = None,
    ) -> None:
        self.kernels = kernels
        self.weights = weights
        self.views = views
        self.preprocess = preprocess
        self.normalize = normalize
        self.on_indefinite = on_indefinite
        self.psd_tol = psd_tol
        self.weight_tol = weight_tol
        self.n_jobs = n_jobs

    def choose_weights(self, bank: KernelBank, y: Array | None = None) -> FloatArray:
        """Return the checked weight of each kernel of `bank`, learning them if asked to."""
        n_kernels = len(bank.names)
        self.weight_learner_ = (
            learn_weights(self.weights, bank, y) if is_learner(self.weights) else None
        )
        if self.weight_learner_ is not None:
            return check_weights(self.weight_learner_.weights_, n_kernels)
        if self.weights is None:
            return np.full(n_kernels, 1 / n_kernels)
        return check_weights(in_kernel_order(self.weights, bank.names), n_kernels, self.weight_tol)


class AdditiveKernelCombiner(_WeightedCombiner):
    """Fuse kernels as ``K = Σ w_m K_m`` with any non-negative `weights`, all 1 by default.

    The other parameters and the attributes are those of `ConvexKernelCombiner`.
    """

    def __init__(
        self,
        kernels: Any = "auto",
        weights: Any = None,
        *,
        views: Any = None,
        preprocess: Any = None,
        normalize: str | None = None,
        on_indefinite: str = "raise",
        psd_tol: float = 1e-5,
        n_jobs: int | None = None,
    ) -> None:
        self.kernels = kernels
        self.weights = weights
        self.views = views
        self.preprocess = preprocess
        self.normalize = normalize
        self.on_indefinite = on_indefinite
        self.psd_tol = psd_tol
        self.n_jobs = n_jobs

    def choose_weights(self, bank: KernelBank, y: Array | None = None) -> FloatArray:
        """Return the checked weight of each kernel of `bank`."""
        if is_learner(self.weights):
            raise ValueError(
                f"AdditiveKernelCombiner takes fixed weights, got {self.weights!r}. Learners "
                "give points of the simplex: use ConvexKernelCombiner."
            )
        if self.weights is None:
            return np.ones(len(bank.names))
        return check_non_negative(in_kernel_order(self.weights, bank.names), len(bank.names))


class ProductKernelCombiner(KernelCombiner):
    """Fuse kernels as their entry-wise product: alike patients are alike in every view.

    The parameters and attributes are those of `ConvexKernelCombiner`; ``weights_`` are all 1.
    """

    def __init__(
        self,
        kernels: Any = "auto",
        *,
        views: Any = None,
        preprocess: Any = None,
        normalize: str | None = None,
        on_indefinite: str = "raise",
        psd_tol: float = 1e-5,
        n_jobs: int | None = None,
    ) -> None:
        self.kernels = kernels
        self.views = views
        self.preprocess = preprocess
        self.normalize = normalize
        self.on_indefinite = on_indefinite
        self.psd_tol = psd_tol
        self.n_jobs = n_jobs

    def choose_weights(self, bank: KernelBank, y: Array | None = None) -> FloatArray:
        """Return 1 for each kernel of `bank`, or 0 for a view that no training patient has."""
        return np.array([bank.has_seen(bank.view_of(name)) for name in bank.names], np.float64)

    def _fuse(self, matrices: Iterable[FloatArray], weights: FloatArray) -> FloatArray:
        return entrywise_product(matrices)

    def _check_scales(self, bank: KernelBank, weights: FloatArray) -> None:
        """A factor on one kernel only scales the whole product."""

    def summary(self) -> pd.DataFrame:
        """Return each training kernel's scale, and a last row for their product."""
        check_is_fitted(self)
        return self.bank_.summary(None)
