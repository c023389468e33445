"""What a model file may ask of the machine, checked before any of it is spent."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from kernel_mix import kernels
from kernel_mix.bank import KernelPlan
from kernel_mix.bank.fingerprint import fingerprint
from kernel_mix.runtime.memory import TooLargeError, require_memory
from kernel_mix.views import Views

MAX_DEPTH = 100
MAX_INTEGER_BITS = 128
MAX_STEPS = 32
MAX_SPARSE_WIDTH = 50_000_000
#: Rebuilding the kernels may take `FREE_OPERATIONS`, and `OPERATIONS_A_BYTE` more for each byte
#: of training data. An honest model of n patients and k kernels a view takes about n·k/8 a byte.
FREE_OPERATIONS = 2e12
OPERATIONS_A_BYTE = 1e6
#: An entry's exponential and passes through memory, and a step's work on a cell, in operations.
_FOR_AN_ENTRY = 100
_FOR_A_CELL = 200
#: What any kernel or step costs in Python, however small its view.
_FOR_A_CALL = 1e7
#: Diffusion decomposes a graph up to this size, or sums a series of at most this many terms.
_DECOMPOSED_FEATURES, _SERIES_TERMS = 4000, 9000


def check_width(width: int) -> None:
    """Refuse a sparse matrix whose columns, which cost its file nothing, are too many."""
    if width > MAX_SPARSE_WIDTH:
        raise TooLargeError(
            f"A sparse matrix has {width:,} columns, past the limit of {MAX_SPARSE_WIDTH:,}. Drop "
            "the columns that are zero for everyone."
        )
    require_memory(64 * width, f"A sparse matrix of {width:,} columns", "Use a larger machine.")


class _Size(NamedTuple):
    """A view's columns, those in use a patient, its points if read as sets, and their width."""

    n_patients: int
    width: float = 0
    filled: float = 0
    n_points: float = 0
    point_width: float = 1
    n_bytes: float = 0


def check_work(X: Views, plans: Sequence[KernelPlan]) -> None:
    """Refuse a model whose kernels would cost out of all proportion to its data."""
    way_out = "Use a larger machine, or fit with n_components."
    require_memory(3 * 8 * len(X) ** 2, f"The kernels of {len(X):,} training patients", way_out)
    sizes = {view: _measure(X, view) for view in X.names}
    operations, learned = 0.0, {}
    for plan in plans:
        if len(plan.steps) > MAX_STEPS:
            raise TooLargeError(f"Kernel {plan.name!r} has more than {MAX_STEPS} steps.")
        size = sizes[plan.view]
        if not all(step.keeps_sparse for step in plan.steps[:-1]):
            size = size._replace(filled=size.width)
        operations += _operations(plan.kernel, size)
        for count, step in enumerate(plan.steps, 1):
            operations += size.width * _FOR_A_CELL + _FOR_A_CALL
            n_vectors = min(abs(getattr(step, "n_quantiles", 2)), len(X))
            learned[plan.view, fingerprint(plan.steps[:count])] = 8 * n_vectors * size.width
    require_memory(sum(learned.values()), "Its preprocessing", "Use a larger machine.")
    n_bytes = sum(size.n_bytes for size in sizes.values())
    if not operations <= (limit := FREE_OPERATIONS + OPERATIONS_A_BYTE * n_bytes):
        raise TooLargeError(
            f"Its kernels would take {operations:.0e} operations to build, past the limit of "
            f"{limit:.0e} for {n_bytes:,.0f} bytes of training data. Fit with fewer kernels, or "
            "with n_components."
        )


def _measure(X: Views, view: str) -> _Size:
    block, rows = X.source(view)
    if block is None:
        return _Size(len(X))
    if block.kind != "objects":
        filled = block.values.nnz / len(block) if block.kind == "sparse" else block.width
        return _Size(len(X), block.width, filled, len(X) * block.width, 1, block.nbytes)
    shapes = [_shape(item) for item in block.values]
    cells = [math.prod(shape) for shape in shapes]
    n_points = sum(shapes[row][0] for row in rows if row >= 0)
    point_width = max(math.prod(shape[1:]) for shape in shapes)
    n_values = sum(
        getattr(item, "nnz", count) for item, count in zip(block.values, cells, strict=True)
    )
    return _Size(len(X), max(cells), max(cells), n_points, point_width, 8 * n_values)


def _shape(item: Any) -> tuple[int, ...]:
    if isinstance(item, str):
        return (len(item),)
    if isinstance(item, list | tuple) and item:
        is_points = isinstance(item[0], list | tuple | np.ndarray)
        return (len(item), *_shape(item[0])) if is_points else (len(item),)
    return getattr(item, "shape", None) or (1,)


def _operations(kernel: Any, size: _Size) -> float:
    """Return roughly what a kernel's training matrix costs."""
    if isinstance(kernel, kernels.Sum | kernels.Product):
        return _operations(kernel.k1, size) + _operations(kernel.k2, size)
    entry = size.filled if kernel.accepts_sparse else size.width
    extra = size.width * _FOR_A_CELL + _FOR_A_CALL
    if kernel.input_kind == "precomputed":
        entry = 0
    elif isinstance(kernel, kernels.HighOrderKendall):
        entry *= 10 * abs(kernel.order)
    elif isinstance(kernel, kernels.Diffusion):
        extra += 2 * min(size.width, _DECOMPOSED_FEATURES) ** 3
        extra += _SERIES_TERMS * size.width * size.n_patients
    elif isinstance(kernel, kernels.PersistenceScaleSpace | kernels.MeanEmbedding):
        base = kernels.as_kernel(getattr(kernel, "base", "rbf"))
        if not isinstance(base, kernels.Linear):
            extra += _repeats(base) * (size.n_points**2 * (10 + size.point_width) + _FOR_A_CALL)
    return float(size.n_patients**2 * (_FOR_AN_ENTRY + entry) + extra)


def _repeats(base: Any) -> float:
    """Return how many plain kernels on points this one costs."""
    if isinstance(base, kernels.Sum | kernels.Product):
        return _repeats(base.k1) + _repeats(base.k2)
    if isinstance(base, kernels.MeanEmbedding):  # sets of sets: a Python loop at every level
        return 1000 * _repeats(kernels.as_kernel(base.base))
    return 1
