"""One pass over a cohort for the low-rank ridge: in threads, through joblib, or as Dask tasks."""

from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import joblib
import numpy as np

from kernel_mix.approximation.chunks import compute, dask_tasks, own_rows, storage_groups
from kernel_mix.approximation.columns import FusedColumns
from kernel_mix.approximation.ridge import chunk_moments
from kernel_mix.runtime.extras import import_extra
from kernel_mix.runtime.threads import row_chunks, thread_count
from kernel_mix.runtime.types import Array, FloatArray
from kernel_mix.search.parallel import map_folds
from kernel_mix.views import Views

#: Single precision sums no more patients than this before they are added up in double.
_MOST_ROWS = 8192
_MOST_CELLS = 1 << 24
_SUMMED_AT_ONCE = 4


class Sums(NamedTuple):
    """The moments of some patients, and their decision values for trial coefficients."""

    moments: FloatArray
    values: FloatArray


@dataclass(frozen=True, eq=False)
class Accumulator:
    """Sums `chunk_moments` of the columns less `shift`, and multiplies those by `trial`."""

    columns: FusedColumns
    shift: FloatArray
    trial: FloatArray

    def chunks(self, n_patients: int) -> list[slice]:
        """Return the patients whose columns are held together."""
        width = len(self.shift)
        return row_chunks((n_patients, width), min(_MOST_CELLS, _MOST_ROWS * width))

    def __call__(self, X: Views, targets: FloatArray, weights: FloatArray) -> Sums:
        """Return the sums for patients in memory."""
        n_columns, dtype, chunks = len(self.shift), self.columns.dtype, self.chunks(len(X))
        table = np.empty((chunks[0].stop, n_columns + 1 + targets.shape[1]), dtype)
        moments, values = np.zeros((table.shape[1],) * 2), np.empty((len(X), self.trial.shape[1]))
        for rows in chunks:
            part = table[: rows.stop - rows.start]
            C = self.columns(X[rows], out=part[:, :n_columns])
            C -= self.shift.astype(dtype)
            values[rows] = C @ self.trial.astype(dtype)
            moments += chunk_moments(part, targets[rows], weights[rows])
        return Sums(moments, values)


@dataclass(eq=False)
class _Pass:
    accumulator: Accumulator
    X: Views
    targets: FloatArray
    weights: FloatArray

    def __getstate__(self) -> dict[str, Any]:
        # A fit's two passes cover different patients, so a worker gets each patient once.
        return {**vars(self), "X": own_rows(self.X)}

    def run(self, rows: slice) -> Sums:
        return self.accumulator(self.X[rows], self.targets[rows], self.weights[rows])


def accumulate(
    accumulator: Accumulator,
    X: Views,
    targets: FloatArray,
    weights: FloatArray,
    n_jobs: int | None,
    verbose: int,
) -> Sums:
    """Return the sums for all of `X`."""
    if X.is_lazy:
        groups = storage_groups(X)
        (sums,) = compute(
            [_tree(dask_tasks(accumulator, X, groups, targets, weights))], len(groups)
        )
        return Sums(sums.moments, sums.values[np.argsort(np.concatenate(groups))])
    # Each task returns a matrix, so they are few: runs of whole chunks, two for each core.
    chunks = accumulator.chunks(len(X))
    n_tasks = min(len(chunks), 2 * max(thread_count(), joblib.effective_n_jobs(n_jobs)))
    runs = np.array_split(np.arange(len(chunks)), n_tasks)
    parts = map_folds(
        _Pass.run,
        [slice(chunks[run[0]].start, chunks[run[-1]].stop) for run in runs],
        _Pass(accumulator, X, targets, weights),
        n_jobs=n_jobs,
        verbose=verbose,
        bytes_per_fold=8 * (_MOST_CELLS + 3 * len(accumulator.shift) ** 2),
    )
    return _add(*parts)


def _add(*parts: Sums) -> Sums:
    moments: Array = reduce(np.add, (part.moments for part in parts))
    return Sums(moments, np.concatenate([part.values for part in parts]))


def _tree(tasks: list[Any]) -> Any:
    """Add delayed sums a few at a time, so that no worker has to hold them all."""
    add = import_extra("dask", "dask").delayed(_add, pure=False)
    while len(tasks) > 1:
        starts = range(0, len(tasks), _SUMMED_AT_ONCE)
        tasks = [add(*tasks[start : start + _SUMMED_AT_ONCE]) for start in starts]
    return tasks[0]
