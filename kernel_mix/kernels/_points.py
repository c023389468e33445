"""Patients who each have a set of points, and sums over all pairs of their points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from kernel_mix.runtime.threads import row_chunks, run_in_threads, share_blas, thread_count
from kernel_mix.runtime.types import Array, FloatArray

#: Returns the matrix of a symmetric function between two blocks of points.
PointKernel = Callable[[FloatArray, FloatArray], FloatArray]

# A square block of this many points, and its temporaries, stay in the second-level cache.
_BLOCK = 256
#: A bandwidth is learned from at most this many training points.
MAX_SAMPLE = 1000


@dataclass(frozen=True)
class PointSets:
    """All patients' points in one matrix; patient ``i`` has rows ``starts[i]:starts[i + 1]``."""

    points: FloatArray
    starts: Array

    @classmethod
    def pool(cls, sets: Sequence[FloatArray]) -> Self:
        """Stack the sets; an empty one may have any width."""
        filled = [points for points in sets if len(points)] or list(sets[:1])
        return cls(np.concatenate(filled), np.cumsum([0, *map(len, sets)]))

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def sizes(self) -> Array:
        """Each patient's number of points."""
        return np.diff(self.starts)

    def sample(self) -> FloatArray:
        """Return all points, or a fixed random choice of `MAX_SAMPLE`."""
        if len(self.points) <= MAX_SAMPLE:
            return self.points
        # RandomState's stream is frozen, so a refit under another NumPy learns the same bandwidth.
        return self.points[np.random.RandomState(0).permutation(len(self.points))[:MAX_SAMPLE]]

    def blocks(self) -> list[tuple[FloatArray, Array, Array]]:
        """Cut the points into blocks, each with its patients and where each of them starts."""
        owners = np.repeat(np.arange(len(self)), self.sizes)
        return [
            (self.points[rows], *np.unique(owners[rows], return_index=True))
            for rows in row_chunks((len(owners), 1), _BLOCK)
        ]


def _run_with_blas(work: Callable[[Any], Any], tasks: Sequence[Any]) -> list[Any]:
    with share_blas(min(len(tasks), thread_count())):
        return run_in_threads(work, tasks)


def sum_over_points(kernel: PointKernel, A: PointSets, B: PointSets) -> FloatArray:
    """Return, for each pair of patients, the sum of `kernel` over all pairs of their points."""
    blocks_a = A.blocks()
    blocks_b = blocks_a if B is A else B.blocks()

    def sum_strip(index: int) -> FloatArray:
        left, patients, starts = blocks_a[index]
        strip = np.zeros((len(patients), len(B)))
        for right, others, other_starts in blocks_b[index if B is A else 0 :]:
            sums = np.add.reduceat(kernel(left, right), other_starts, axis=1)
            sums = np.add.reduceat(sums, starts, axis=0)
            strip[:, others] += sums / 2 if B is A and right is left else sums
        return strip

    K = np.zeros((len(A), len(B)))
    strips = _run_with_blas(sum_strip, range(len(blocks_a)))
    for (_, patients, _), strip in zip(blocks_a, strips, strict=True):
        K[patients] += strip
    del strips
    return K + K.T if B is A else K


def sum_within_sets(kernel: PointKernel, A: PointSets) -> FloatArray:
    """Return the diagonal of `sum_over_points`."""

    def total(points: FloatArray) -> float:
        blocks = [points[rows] for rows in row_chunks((len(points), 1), _BLOCK)]
        return sum(
            (1 if right is left else 2) * float(kernel(left, right).sum())
            for index, left in enumerate(blocks)
            for right in blocks[index:]
        )

    return np.array(_run_with_blas(total, np.split(A.points, A.starts[1:-1])), dtype=np.float64)
