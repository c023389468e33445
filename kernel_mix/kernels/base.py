"""The `Kernel` base class, with sums, products and plain functions."""

import re
from collections.abc import Callable
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, clone

from kernel_mix.kernels._inputs import (
    as_numbers,
    check_same_width,
    column_names,
    count_rows,
    match_columns,
    take_rows,
)
from kernel_mix.runtime.memory import require_memory
from kernel_mix.runtime.promises import withdraw_promises
from kernel_mix.runtime.threads import row_chunks
from kernel_mix.runtime.types import Data, FloatArray, is_list_of_rows

InputKind = Literal["numbers", "frame", "objects", "precomputed", "any"]

_DIAGONAL_CHUNK = 64


class Kernel(BaseEstimator):  # type: ignore[misc]
    """A similarity between patients. A new kernel overrides `compute`.

    It also overrides `fit` if it learns from the training patients, and may set the attributes
    below, whose defaults are the cautious choice. A subclass of a built-in kernel returns to those
    defaults for what it overrides.

    Attributes
    ----------
    input_kind : str
        What `prepare` receives from a combiner. ``"numbers"``: a float matrix. ``"frame"``: a
        data frame, text allowed (an array if the view has no column names). ``"objects"``: a list
        with one object per patient. ``"precomputed"``: a matrix over pairs of patients.
        ``"any"``: an array for numbers, a frame for a table with text, or else a list.
    accepts_sparse, accepts_missing : bool
        Whether `compute` takes CSR matrices (else they are made dense), and empty cells.
    reads_raw : bool
        Whether a blanket ``preprocess`` must leave this kernel's input alone.
    always_psd : bool
        Whether the kernel is positive semidefinite by construction, and so needs no check.
    fold_free : bool
        Whether an entry of `pairwise` depends on its two patients alone, so that one matrix
        serves every fold. It is read after `fit_rows`.
    uses_target : bool
        Whether `fit` may read ``y``.
    shift_invariant : bool
        Whether adding a constant to a feature changes nothing, so that sparse input can be
        standardised without centring.

    Examples
    --------
    >>> class Overlap(Kernel):
    ...     def compute(self, A, B):
    ...         return np.minimum(A[:, None], B[None]).sum(axis=2)
    >>> Overlap()([[1, 2], [3, 0]])
    array([[3., 1.],
           [1., 3.]])
    """

    input_kind: InputKind = "any"
    accepts_sparse: bool = False
    accepts_missing: bool = False
    reads_raw: bool = False
    always_psd: bool = False
    fold_free: bool = False
    uses_target: bool = True
    shift_invariant: bool = False
    #: Parameters that `pairwise` ignores: changing one recomputes no distance.
    finish_parameters: tuple[str, ...] = ()

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        formula = ("compute", "__call__", "prepare", "measure", "finish")
        withdraw_promises(cls, formula, always_psd=False, shift_invariant=False)
        withdraw_promises(cls, ("fit", "fit_rows"), fold_free=False, uses_target=True)

    @property
    def name(self) -> str:
        """The class name in snake case."""
        return re.sub(
            r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", type(self).__name__
        ).lower()

    def compute(self, A: Data, B: Data) -> FloatArray:
        """Return a new ``(len(A), len(B))`` matrix from prepared input.

        ``B is A`` when the symmetric matrix is wanted.
        """
        raise NotImplementedError(f"{type(self).__name__} must define compute(self, A, B).")

    def fit(self, A: Data, y: Any = None) -> Self:
        """Learn what is data-driven from the training patients `A`."""
        return self

    def __call__(self, A: Data, B: Data = None) -> FloatArray:
        """Return the ``(len(A), len(B))`` kernel matrix; `B` defaults to `A`."""
        shape = count_rows(A), count_rows(A if B is None else B)
        require_memory(
            8 * shape[0] * shape[1],
            f"A kernel matrix of {shape[0]:,} × {shape[1]:,} patients",
            "KernelMixFeatures gives a low-rank form of it.",
        )
        matrix = np.asarray(self.compute(*self.prepare_pair(A, B)))
        if np.iscomplexobj(matrix):
            raise ValueError(f"The kernel {self.name} returned complex values; a kernel is real.")
        if matrix.shape != shape:
            raise ValueError(
                f"The kernel {self.name} must return a matrix of shape {shape}, with an entry for "
                f"each pair of patients, but returned {matrix.shape}. It is given whole blocks."
            )
        return matrix.astype(np.float64, copy=False)

    def diag(self, A: Data) -> FloatArray:
        """Return ``k(a, a)`` for each patient of `A`."""
        chunks = row_chunks((count_rows(A), 1), _DIAGONAL_CHUNK)
        return np.concatenate([self(take_rows(A, rows)).diagonal() for rows in chunks])

    def prepare(self, A: Data) -> Data:
        """Check `A` and put it in the form that `compute` takes, without modifying it."""
        if self.input_kind == "numbers":
            return as_numbers(A, type(self).__name__, sparse=self.accepts_sparse)
        return np.asarray(A) if self.input_kind == "any" and is_list_of_rows(A) else A

    def prepare_pair(self, A: Data, B: Data = None) -> tuple[Data, Data]:
        """Prepare both sides; they are one object when `B` is ``None`` or `A` itself."""
        if B is None or B is A:
            A = self.prepare(A)
            return A, A
        A, B = self.prepare(match_columns(A, column_names(B))), self.prepare(B)
        if self.input_kind == "numbers":
            check_same_width(A, B, type(self).__name__)
        return A, B

    # The kernel bank drives every kernel through the four steps below, so that it can keep the
    # costly step. Only a `StagedKernel` has anything to do in the last two.

    def fit_rows(self, A: Data, y: Any = None) -> None:
        """Learn what `pairwise` needs from the training patients."""
        self.fit(A, y)

    def pairwise(self, A: Data, B: Data = None) -> FloatArray:
        """Return the costly part of the matrix, such as distances."""
        return self(A) if B is None else self(A, B)

    def fit_pairwise(self, P: FloatArray) -> None:
        """Learn what `finish` needs, such as a bandwidth, from the training `pairwise` matrix."""

    def finish(self, P: FloatArray) -> FloatArray:
        """Turn `pairwise` values into kernel values, entry by entry. May overwrite `P`."""
        return P

    def __add__(self, other: Any) -> "Kernel":
        return Sum(self, wrap_function(other))

    def __radd__(self, other: Any) -> "Kernel":
        return Sum(wrap_function(other), self)

    def __mul__(self, other: Any) -> "Kernel":
        return Product(self, wrap_function(other))

    def __rmul__(self, other: Any) -> "Kernel":
        return Product(wrap_function(other), self)


class Function(Kernel):
    """A plain function ``f(A, B)``, which returns the ``(len(A), len(B))`` matrix, as a kernel."""

    uses_target = False

    def __init__(self, function: Callable[[Data, Data], Any]) -> None:
        self.function = function

    @property
    def name(self) -> str:
        """The function's name."""
        return re.sub(r"[\W_]+", "_", getattr(self.function, "__name__", "function")).strip("_")

    def compute(self, A: Data, B: Data) -> FloatArray:
        """Call the function."""
        return np.array(self.function(A, B))  # a copy: the function may keep what it returned


def wrap_function(kernel: Any) -> Kernel:
    """Return a `Kernel` as it is, and a plain function as a `Function`."""
    if isinstance(kernel, Kernel):
        return kernel
    if isinstance(kernel, type) and issubclass(kernel, Kernel):
        raise TypeError(f"Got the class {kernel.__name__}; pass an object: {kernel.__name__}().")
    if callable(kernel):
        return Function(kernel)
    raise TypeError(f"Expected a Kernel or a function f(A, B), got {kernel!r}.")


def is_fixed(kernel: Kernel) -> bool:
    """Tell whether a fitted kernel's values, not only its `pairwise`, are free of the fold."""
    return kernel.fold_free and not getattr(kernel, "learns_from_pairs", False)


def of_parts(attribute: str, combine: Callable[[Any], Any]) -> Any:
    """Return a property that combines an attribute of a kernel's ``parts``."""
    return property(lambda self: combine(getattr(part, attribute) for part in self.parts))


class _Pair(Kernel):
    """Two kernels on the same view, combined entry by entry."""

    operation: np.ufunc

    accepts_sparse = of_parts("accepts_sparse", all)
    accepts_missing = of_parts("accepts_missing", all)
    reads_raw = of_parts("reads_raw", any)
    always_psd = of_parts("always_psd", all)
    uses_target = of_parts("uses_target", any)
    shift_invariant = of_parts("shift_invariant", all)

    def __init__(self, k1: Kernel, k2: Kernel) -> None:
        self.k1 = k1
        self.k2 = k2

    @property
    def parts(self) -> tuple[Kernel, Kernel]:
        """The two kernels, fitted if this one is."""
        return getattr(self, "parts_", (self.k1, self.k2))

    @property
    def input_kind(self) -> InputKind:  # type: ignore[override]
        kinds = {part.input_kind for part in self.parts}
        if "precomputed" in kinds:
            raise ValueError(
                "A precomputed block cannot be part of a sum or product of kernels. Give it as a "
                "view to AdditiveKernelCombiner or ProductKernelCombiner."
            )
        order: tuple[InputKind, ...] = ("objects", "frame", "numbers", "any")
        return next(kind for kind in order if kind in kinds)

    @property
    def fold_free(self) -> bool:  # type: ignore[override]
        return all(is_fixed(part) for part in self.parts)

    def prepare(self, A: Data) -> Data:
        return A  # each part prepares its own

    def prepare_pair(self, A: Data, B: Data = None) -> tuple[Data, Data]:
        return A, A if B is None else B

    def fit(self, A: Data, y: Any = None) -> Self:
        self.parts_ = (clone(self.k1).fit(A, y), clone(self.k2).fit(A, y))
        return self

    def compute(self, A: Data, B: Data) -> FloatArray:
        return np.asarray(self.operation(*(part(A, B) for part in self.parts)))

    def diag(self, A: Data) -> FloatArray:
        return np.asarray(self.operation(*(part.diag(A) for part in self.parts)))


class Sum(_Pair):
    """``k1 + k2``."""

    operation = np.add


class Product(_Pair):
    """``k1 * k2``, entry by entry."""

    operation = np.multiply
