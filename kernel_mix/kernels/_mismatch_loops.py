"""Compiled sums of differences between rows."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from kernel_mix.runtime.jit import jit
from kernel_mix.runtime.types import Array, FloatArray

# Four rows of this many cells stay in the first-level cache.
_SPAN = 512


def _emit_gap(typing_context: Any, a: Any, b: Any) -> Any:
    """``|a − b|`` for floats, ``a ≠ b`` for signed codes, differing bits for unsigned words."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if a == types.float64:
            fabs = builder.module.declare_intrinsic("llvm.fabs", [values[0].type])
            return builder.call(fabs, [builder.fsub(*values)])
        if a.signed:
            return builder.zext(builder.icmp_signed("!=", *values), values[0].type)
        return builder.ctpop(builder.xor(*values))

    return a(a, b), emit


_gap: Any = intrinsic(_emit_gap)


@jit(fastmath={"reassoc", "nsz"})
def add_gaps(A: Array, B: Array, first: int, weight: float, out: FloatArray) -> None:
    """Add ``weight · Σ gap(A[i], B[j])`` to ``out[i, j]`` for ``j ≥ first``.

    Two rows meet four at a time, to share loads. Edges repeat the last row, so that every entry is
    summed in the same order wherever it stands.
    """
    last_a, last_b = len(A) - 1, len(B) - 1
    for start in range(0, A.shape[1], _SPAN):
        span = slice(start, start + _SPAN)
        for j in range(first, len(B), 4):
            b0, b1 = B[j, span], B[min(j + 1, last_b), span]
            b2, b3 = B[min(j + 2, last_b), span], B[min(j + 3, last_b), span]
            for i in range(0, len(A), 2):
                a0, a1 = A[i, span], A[min(i + 1, last_a), span]
                s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = _gap(a0[0], a0[0])
                for k in range(len(a0)):
                    s0 += _gap(a0[k], b0[k])
                    s1 += _gap(a0[k], b1[k])
                    s2 += _gap(a0[k], b2[k])
                    s3 += _gap(a0[k], b3[k])
                    t0 += _gap(a1[k], b0[k])
                    t1 += _gap(a1[k], b1[k])
                    t2 += _gap(a1[k], b2[k])
                    t3 += _gap(a1[k], b3[k])
                upper, lower = (s0, s1, s2, s3), (t0, t1, t2, t3)
                for k in range(min(4, len(B) - j)):
                    out[i, j + k] += weight * upper[k]
                    if i < last_a:
                        out[i + 1, j + k] += weight * lower[k]


@jit()
def sparse_sizes(starts: Array, values: FloatArray, count: bool) -> FloatArray:
    """Return each CSR row's L1 norm, or its number of non-zero cells."""
    sizes = np.zeros(len(starts) - 1)
    for row in range(len(sizes)):
        for cell in range(starts[row], starts[row + 1]):
            sizes[row] += values[cell] != 0 if count else abs(values[cell])
    return sizes


@jit()
def add_sparse_overlaps(
    A: tuple[Array, Array, FloatArray], B: tuple[Array, Array, FloatArray], count: bool, out: Array
) -> None:
    """Add what CSR rows `A` share with CSC rows `B`: the distance is ``sizes − 2 · overlap``.

    Cells are summed in the order of `sparse_sizes`, so that duplicates cancel exactly.
    """
    row_starts, columns, values_a = A
    column_starts, rows, values_b = B
    for i in range(len(out)):
        shared = out[i]
        for cell in range(row_starts[i], row_starts[i + 1]):
            a, column = values_a[cell], columns[cell]
            if a == 0:
                continue
            sign = 1.0 if a > 0 else -1.0
            for other in range(column_starts[column], column_starts[column + 1]):
                b = values_b[np.uintp(other)]
                part = 0.5 * ((b != 0) + (a == b)) if count else max(0.0, min(sign * a, sign * b))
                shared[np.uintp(rows[np.uintp(other)])] += part
