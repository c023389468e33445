"""`KernelMixFeatures`: an explicit feature map of the fused kernel."""

from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from kernel_mix.approximation.chunks import lazy_rows, map_rows
from kernel_mix.approximation.columns import weighted_kernels
from kernel_mix.approximation.fourier import FourierMap, check_fourier
from kernel_mix.approximation.nystroem import NystroemMap
from kernel_mix.approximation.sampling import (
    KERNEL_PATIENTS,
    Sample,
    check_n_components,
    learner_size,
    rows_of,
    sample_size,
)
from kernel_mix.bank import KernelBank, plan_kernels
from kernel_mix.combiner import ConvexKernelCombiner
from kernel_mix.combiner.fusion import is_learner, warn_of_scales
from kernel_mix.combiner.transformer import ViewsTransformer
from kernel_mix.kernels import Kernel
from kernel_mix.runtime.memory import require_memory
from kernel_mix.runtime.types import Array, Data
from kernel_mix.views import Views

_BANK_SETTINGS = ("kernels", "preprocess", "normalize", "on_indefinite", "psd_tol")
_MOST_CLASSES = 100
_MATRICES_TO_FIT = 4


class KernelMixFeatures(ViewsTransformer):
    """Map patients to features ``Φ`` with ``Φ Φᵀ ≈ K``, the kernel of `ConvexKernelCombiner`.

    A linear model on ``Φ`` is then a kernel model whose time and memory grow with the number of
    patients, not with its square. Blocks may be Dask arrays, and ``Φ`` is then one too.

    Fitting looks at random training patients: up to 10,000 for preprocessing, and up to 2,000 (or
    the landmarks, if they are more) for bandwidths, normalisation, weights and the test of
    positive semidefiniteness.

    Parameters
    ----------
    kernels : str, Kernel, function, list or dict, default="auto"
        As in `ConvexKernelCombiner`.
    weights : sequence, dict, str or WeightLearner, optional
        As in `ConvexKernelCombiner`.
    n_components : int, default=1000
        The most columns of ``Φ``. There are fewer if the kernel's rank is lower.
    method : {"nystroem", "fourier"}, default="nystroem"
        ``"nystroem"`` projects on `n_components` random training patients, the landmarks. It
        works for every kernel, and is exact when every patient is a landmark. ``"fourier"`` draws
        random Fourier features, for `RBF` and `Laplacian` kernels; it is quicker for a column,
        but usually needs many more of them.
    views : dict, optional
        For a plain table: each view's columns, picked as in ``ColumnTransformer``.
    preprocess : str, transformer, list or dict, optional
        As in `ConvexKernelCombiner`.
    normalize : {"trace", "cosine", "variance"}, optional
        How to put the kernels on one scale.
    on_indefinite : {"raise", "clip"}, default="raise"
        Whether a kernel with negative eigenvalues is refused, or loses its negative part.
    psd_tol : float, default=1e-5
        The tolerance of `check_psd`.
    weight_tol : float, default=1e-6
        How far the weights' sum may be from 1.
    random_state : int, RandomState or None, default=0
        The seed of the samples, landmarks and frequencies.

    Attributes
    ----------
    weights_ : ndarray of shape (n_kernels,)
        The weights. They are coefficients, not shares of signal.
    kernel_names_ : list of str
        The view's name, or ``view/kernel`` where it has several.
    weight_learner_ : WeightLearner or None
        The fitted learner, if `weights` named one.
    n_components_ : int
        The number of columns of ``Φ``.

    Examples
    --------
    >>> blocks = {"a": [[1.0], [2.0]], "b": [[0.0], [1.0]]}
    >>> features = KernelMixFeatures("linear").fit_transform(blocks)
    >>> features @ features.T
    array([[0.5, 1. ],
           [1. , 2.5]])
    """

    takes_lazy_blocks = True

    def __init__(
        self,
        kernels: Any = "auto",
        weights: Any = None,
        *,
        n_components: int = 1000,
        method: str = "nystroem",
        views: Any = None,
        preprocess: Any = None,
        normalize: str | None = None,
        on_indefinite: str = "raise",
        psd_tol: float = 1e-5,
        weight_tol: float = 1e-6,
        random_state: Any = 0,
    ) -> None:
        self.kernels = kernels
        self.weights = weights
        self.n_components = n_components
        self.method = method
        self.views = views
        self.preprocess = preprocess
        self.normalize = normalize
        self.on_indefinite = on_indefinite
        self.psd_tol = psd_tol
        self.weight_tol = weight_tol
        self.random_state = random_state

    def _fit(self, X: Views, y: Array | None) -> None:
        n_components = check_n_components(self.n_components)
        if not (isinstance(self.method, str) and self.method in ("nystroem", "fourier")):
            raise ValueError(f"method must be 'nystroem' or 'fourier', got {self.method!r}.")
        n_landmarks = min(len(X), n_components if self.method == "nystroem" else KERNEL_PATIENTS)
        require_memory(
            _MATRICES_TO_FIT * 8 * n_landmarks**2,
            f"Fitting {n_landmarks:,} landmarks",
            "Lower n_components.",
        )
        rng = check_random_state(self.random_state)
        learns = is_learner(self.weights)
        cohort = Sample(X, np.arange(len(X)), _as_classes(y) if learns else None)
        # Each use gets as many patients as it can afford, from among those of the use before it.
        wide = cohort.read(sample_size(X, n_landmarks), rng)
        chosen = wide.choose(max(KERNEL_PATIENTS, n_landmarks), rng)
        settings = {name: getattr(self, name) for name in _BANK_SETTINGS}
        plan_kernels(X, self.kernels, self.preprocess, self.psd_tol)  # a faulty kernel shows whole
        bank = KernelBank(wide.X, rows_of(y, wide.rows), cache=False, **settings)
        sample = wide[chosen]
        bank = bank if len(sample) == len(wide) else bank.part(chosen)

        chooser = ConvexKernelCombiner(weights=self.weights, weight_tol=self.weight_tol)
        chosen = sample.choose(learner_size(len(bank.names)) if learns else len(sample), rng)
        weights = chooser.choose_weights(
            bank if len(chosen) == len(sample) else bank.part(chosen),
            rows_of(y, sample.rows[chosen]),
        )
        if self.method == "fourier":
            check_fourier(bank, weights, n_components)
        warn_of_scales(bank, weights)

        chosen = sample.choose(n_landmarks, rng)
        bank = bank.at_landmarks(chosen, list(weighted_kernels(bank, weights)))
        bank.expect_columns(X, sample.rows[chosen])
        self.bank_ = copy(bank)  # which lets go of all other patients
        self.map_ = (
            NystroemMap(self.bank_, weights, n_landmarks == len(X))
            if self.method == "nystroem"
            else FourierMap(self.bank_, weights, n_components, rng)
        )
        self.n_components_, self.weight_learner_ = self.map_.n_columns, chooser.weight_learner_
        self.kernel_names_, self.weights_ = bank.names, weights

    def _fit_transform(self, X: Views, y: Array | None) -> Data:
        self._fit(X, y)
        return self._transform(X)

    def _transform(self, X: Views) -> Data:
        return (lazy_rows if X.is_lazy else map_rows)(self.map_, X, self.n_components_)

    @property
    def kernels_(self) -> dict[str, Kernel]:
        """Copies of the fitted kernels by name. A kernel of weight 0 is not built."""
        weights = zip(self.kernel_names_, self.weights_, strict=True)
        return {name: copy(self.bank_[name].kernel) for name, weight in weights if weight}

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return a name for each column of ``Φ``."""
        check_is_fitted(self)
        self.schema_.check_input_features(input_features)
        return np.array([f"kernelmixfeatures{j}" for j in range(self.n_components_)], dtype=object)


def _as_classes(y: Array | None) -> Array | None:
    """Return a code for each value of `y`, if they are few enough to be classes."""
    if y is None or y.ndim != 1 or y.dtype.names:
        return None
    codes, labels = pd.factorize(y)
    return np.asarray(codes) if len(labels) <= _MOST_CLASSES else None
