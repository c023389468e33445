"""What a model file may ask of the machine, checked before any of it is spent."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse as sp

from kernel_mix.bank import KernelPlan
from kernel_mix.kernels import HighOrderKendall, MeanEmbedding, Product, Sum, as_kernel
from kernel_mix.runtime.memory import TooLargeError, require_memory
from kernel_mix.views import Block, Views

MAX_DEPTH = 100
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


def check_width(width: int) -> None:
    """Refuse a sparse matrix whose columns, which cost its file nothing, are too many."""
    if width > MAX_SPARSE_WIDTH:
        raise TooLargeError(
            f"A sparse matrix has {width:,} columns, past the limit of {MAX_SPARSE_WIDTH:,}. Drop "
            "the columns that are zero for everyone."
        )
    require_memory(64 * width, f"A sparse matrix of {width:,} columns", "Use a larger machine.")


def check_work(X: Views, plans: Iterable[KernelPlan]) -> None:
    """Refuse a model whose kernels would take out of all proportion to its data to build."""
    n_patients, operations = len(X), 0.0
    require_memory(
        3 * 8 * n_patients**2,
        f"The kernels of {n_patients:,} training patients",
        "Use a larger machine, or fit with n_components.",
    )
    blocks = {view: block for view in X.names if (block := X.source(view)[0]) is not None}
    sizes = {view: _sizes(block) for view, block in blocks.items()}
    for plan in plans:
        if len(plan.steps) > MAX_STEPS:
            raise TooLargeError(f"Kernel {plan.name!r} has more than {MAX_STEPS} steps.")
        n_rows, width, filled = sizes.get(plan.view, (0, 0, 0))
        stays_sparse = plan.kernel.accepts_sparse and all(s.keeps_sparse for s in plan.steps[:-1])
        n_rows = max(n_rows, n_patients)  # a patient may be repeated
        entry = _FOR_AN_ENTRY + (filled if stays_sparse else width)
        if plan.kernel.input_kind == "precomputed":
            entry = _FOR_AN_ENTRY
        operations += _repeats(plan.kernel) * (n_rows**2 * entry + _FOR_A_CALL)
        operations += (1 + len(plan.steps)) * (width * _FOR_A_CELL + _FOR_A_CALL)
    n_bytes = sum(block.nbytes for block in blocks.values())
    if operations > (limit := FREE_OPERATIONS + OPERATIONS_A_BYTE * n_bytes):
        raise TooLargeError(
            f"Its kernels would take {operations:.0e} operations to build, past the limit of "
            f"{limit:.0e} for {n_bytes:,} bytes of training data. Fit with fewer kernels, or with "
            "n_components."
        )


def _sizes(block: Block) -> tuple[float, float, float]:
    """Return the rows that a kernel compares, their width, and their mean number of values."""
    if block.kind != "objects":
        filled = block.values.nnz / len(block) if sp.issparse(block.values) else block.width
        return len(block), block.width, filled
    shapes = [_shape(item) for item in block.values]
    width = max(float(np.prod(shape[1:], dtype=np.float64)) for shape in shapes)
    return sum(shape[0] for shape in shapes), width, width


def _shape(item: Any) -> tuple[int, ...]:
    if isinstance(item, str):
        return 1, len(item)
    if isinstance(item, list | tuple) and item:
        is_points = isinstance(item[0], list | tuple | np.ndarray)
        return (len(item), *_shape(item[0])) if is_points else (len(item),)
    return getattr(item, "shape", None) or (1,)


def _repeats(kernel: Any) -> float:
    """Return how many plain kernels this one costs."""
    if isinstance(kernel, Sum | Product):
        return _repeats(kernel.k1) + _repeats(kernel.k2)
    if isinstance(kernel, MeanEmbedding):
        base = _repeats(as_kernel(kernel.base))
        # Each level of sets of sets calls the next one several times for each block of points.
        return 2 * base if as_kernel(kernel.base).input_kind != "objects" else 1000 * base
    if isinstance(kernel, HighOrderKendall):
        return 10 * float(min(abs(kernel.order), 1e9))
    return 1
