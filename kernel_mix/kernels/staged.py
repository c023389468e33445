"""Kernels made in two steps: a costly matrix, then a cheap function of each entry."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from kernel_mix.kernels._inputs import check_positive, count_rows
from kernel_mix.kernels.base import Kernel, of_parts
from kernel_mix.runtime.promises import withdraw_promises
from kernel_mix.runtime.threads import run_on_rows
from kernel_mix.runtime.types import Data, FloatArray


class StagedKernel(Kernel):
    """A kernel ``finish(measure(A, B))``, whose `finish_parameters` are cheap to search."""

    uses_target = False
    #: False once a subclass overrides a method that the two steps would bypass.
    follows_stages = True

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        withdraw_promises(cls, ("compute", "__call__", "fit"), follows_stages=False)

    def measure(self, A: Data, B: Data) -> FloatArray:
        """Return the costly matrix, newly allocated, from prepared input (``B is A`` if square)."""
        raise NotImplementedError

    @property
    def learns_from_pairs(self) -> bool:
        """Whether `fit_pairwise` reads the training matrix."""
        return False

    def fit_rows(self, A: Data, y: Any = None) -> None:
        """Learn what `measure` needs from the training patients."""

    def fit(self, A: Data, y: Any = None) -> Self:
        """Learn what is data-driven from the training patients `A`."""
        self.fit_rows(A, y)
        self.fit_pairwise(self.pairwise(A) if self.learns_from_pairs else np.empty((0, 0)))
        return self

    def pairwise(self, A: Data, B: Data = None) -> FloatArray:
        """Return the costly part of the matrix, such as distances."""
        return self.measure(*self.prepare_pair(A, B))

    def compute(self, A: Data, B: Data) -> FloatArray:
        """Return the kernel matrix of prepared input."""
        return self.finish(self.measure(A, B))


class Unstaged(Kernel):
    """Runs a `StagedKernel` through its own `fit` and `compute`, in one step."""

    input_kind = of_parts("input_kind", next)
    accepts_sparse = of_parts("accepts_sparse", all)
    accepts_missing = of_parts("accepts_missing", all)
    reads_raw = of_parts("reads_raw", any)
    name = of_parts("name", next)

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel

    @property
    def parts(self) -> tuple[Kernel]:
        """The kernel, fitted if this one is."""
        return (self.kernel_ if hasattr(self, "kernel_") else self.kernel,)

    def fit(self, A: Data, y: Any = None) -> Self:
        """Fit a clone of the kernel."""
        self.kernel_: Kernel = clone(self.kernel)
        self.kernel_.fit(A, y)
        return self

    def __call__(self, A: Data, B: Data = None) -> FloatArray:
        """Return the kernel's matrix."""
        return self.parts[0](A, B)


class DistanceKernel(StagedKernel):
    """``exp(−λ·d)`` of the distances that `measure` gives; ``lam`` is a number or ``"median"``.

    `measure` must give exactly 0 for identical patients, or rounding noise becomes the median.
    """

    lam: float | str
    finish_parameters: tuple[str, ...] = ("lam",)
    #: The parameter that holds the bandwidth. Its fitted value has a trailing underscore.
    bandwidth_parameter = "lam"

    @property
    def learns_from_pairs(self) -> bool:
        """Whether the bandwidth is the median's."""
        value = getattr(self, self.bandwidth_parameter)
        return isinstance(value, str) and value == "median"

    def bandwidth_from_median(self, median: float) -> float:
        """Return the bandwidth parameter that suits the median training distance."""
        return 1 / median

    def rate(self) -> float:
        """Return ``λ``."""
        return self.bandwidth()

    def bandwidth(self) -> float:
        """Return the bandwidth parameter as a number."""
        parameter, kernel = self.bandwidth_parameter, type(self).__name__
        if not self.learns_from_pairs:
            return check_positive(getattr(self, parameter), parameter, kernel, ' or "median"')
        if not hasattr(self, f"{parameter}_"):
            raise NotFittedError(
                f'{kernel}({parameter}="median") learns its bandwidth from training patients. '
                f"Call fit first, or give {parameter} as a number."
            )
        return float(getattr(self, f"{parameter}_"))

    def fit_pairwise(self, P: FloatArray) -> None:
        """Learn the bandwidth from the training distances."""
        learns = self.learns_from_pairs
        value = self.bandwidth_from_median(median_distance(P)) if learns else self.bandwidth()
        setattr(self, f"{self.bandwidth_parameter}_", value)

    def finish(self, P: FloatArray) -> FloatArray:
        """Overwrite distances with kernel values."""
        return decay(P, self.rate())

    def diag(self, A: Data) -> FloatArray:
        """Return ones: a patient is at distance 0 from itself."""
        return np.ones(count_rows(A))


def decay(D: FloatArray, rate: float) -> FloatArray:
    """Overwrite `D` with ``exp(−rate · D)``."""

    def apply(rows: slice) -> None:
        part = D[rows]
        np.exp(np.multiply(part, -rate, out=part), out=part)

    run_on_rows(apply, D.shape)
    return D


def median_distance(D: FloatArray) -> float:
    """Return the median of the non-zero entries above the diagonal, or 1 if there are none."""
    if len(D) < 2:
        return 1.0
    upper = np.concatenate([row[i + 1 :] for i, row in enumerate(D)])
    n_positive = int(np.count_nonzero(upper))
    if n_positive == 0:
        return 1.0
    middle = len(upper) - n_positive + n_positive // 2
    upper.partition(middle)  # one pivot is vectorised; NumPy's median takes two, and copies
    return float(upper[middle] if n_positive % 2 else (upper[:middle].max() + upper[middle]) / 2)
