"""Working through a cohort a chunk of patients at a time: in memory, or as Dask tasks."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from kernel_mix.runtime.extras import import_extra
from kernel_mix.runtime.memory import require_memory
from kernel_mix.runtime.threads import row_chunks, share_blas, thread_count
from kernel_mix.runtime.types import Array, Data
from kernel_mix.views import Views
from kernel_mix.views.blocks import distinct_rows
from kernel_mix.views.lazy import Unread

_CELLS_A_CHUNK = 1 << 21
# With fewer rows, going through the other side's features costs more than the product.
_LEAST_ROWS = 512
_CELLS_A_TASK = 1 << 24
# A stored chunk is cut, and so may be read twice, only when it is this many tasks large.
_OVERSIZE = 4


def count_features(X: Views) -> int:
    """Return the number of columns in all the views together."""
    blocks = (X.source(name)[0] for name in X.names)
    return sum(block.width for block in blocks if block is not None)


def patient_chunks(n_patients: int, width: int) -> list[slice]:
    """Cut patients into slices for which a matrix of `width` columns is small."""
    return row_chunks((n_patients, width), max(_CELLS_A_CHUNK, _LEAST_ROWS * width))


def map_rows(work: Callable[[Views], Array], X: Views, width: int) -> Array:
    """Return ``work(X)``, computed in chunks; `work` gives a row for each patient on its own.

    `width` is the number of columns of the largest matrix that `work` makes.
    """
    if X.is_lazy:
        groups = storage_groups(X)
        parts = compute(dask_tasks(partial(map_rows, work, width=width), X, groups), len(groups))
        return np.asarray(np.concatenate(parts)[np.argsort(np.concatenate(groups))])
    first, *others = patient_chunks(len(X), max(width, count_features(X))) or [slice(0)]
    if not others:
        return work(X)
    head = work(X[first])
    require_memory(
        len(X) * head[0].nbytes,
        f"A result of {len(X):,} patients × {head[0].size:,} columns",
        "Pass fewer patients at a time, or give the blocks as Dask arrays.",
    )
    result = np.empty((len(X), *head.shape[1:]), head.dtype)
    result[first] = head
    for rows in others:
        result[rows] = work(X[rows])
    return result


def lazy_rows(work: Callable[[Views], Array], X: Views, width: int) -> Data:
    """Return what `map_rows` would, a matrix of `width` columns, as a Dask array."""
    da = import_extra("dask.array", "dask")
    groups = storage_groups(X, width)
    tasks = dask_tasks(partial(map_rows, work, width=width), X, groups)
    result = da.concatenate(
        [
            da.from_delayed(task, (len(group), width), np.float64)
            for task, group in zip(tasks, groups, strict=True)
        ]
    )
    order = np.concatenate(groups)
    return result if (np.diff(order) > 0).all() else result[np.argsort(order)]


def storage_groups(X: Views, n_columns: int = 0) -> list[Array]:
    """Return the patients' positions for each Dask task, so that a stored chunk is read once.

    `n_columns` is the width of a task's result, if that has a row for each patient.
    """
    sources = (X.source(name) for name in X.names)
    lazy = [(block, rows) for block, rows in sources if block is not None and block.is_lazy]
    block, rows = max(lazy, key=lambda source: (source[1] >= 0).sum() * source[0].width)
    order = np.argsort(rows, kind="stable")
    size = max(1, _CELLS_A_TASK // max(count_features(X), n_columns))
    cuts = [0]
    for end in np.searchsorted(rows[order], np.cumsum(block.values.chunks[0])):
        if end - cuts[-1] > _OVERSIZE * size:
            cuts.extend(range(cuts[-1] + size, end, size))
        if end - cuts[-1] >= size / 2:
            cuts.append(end)
    return [group for group in np.split(order, cuts) if len(group)]


def dask_tasks(
    work: Callable[..., Any], X: Views, groups: list[Array], *by_patient: Array
) -> list[Any]:
    """Return a delayed ``work(X[group], *(array[group] for array in by_patient))`` a group.

    `work` is one node of the graph, so a worker receives it once and Dask can restore it.
    """
    delayed = partial(import_extra("dask", "dask").delayed, pure=False, traverse=False)
    shared = delayed(_Sealed(work))
    tasks = []
    for group in groups:
        resident, unread, arrays = X[group].plan_reading()
        own = _Sealed(own_rows(resident), unread, [array[group] for array in by_patient])
        tasks.append(delayed(_run)(shared, own, *map(_as_task, arrays)))
    return tasks


def _as_task(array: Data) -> Any:
    """Return a Dask array as one delayed value, whose reads keep their names.

    A scheduler holds reads back only while it sees them as one large group. Optimising each slice
    on its own renames them, and then the whole cohort is read at once.
    """
    return array.rechunk(-1, method="tasks").to_delayed(optimize_graph=False).item()


def compute(tasks: list[Any], n_tasks: int) -> tuple[Any, ...]:
    """Run `n_tasks` chunks' work on the current Dask scheduler: a cluster if there is a client."""
    dask = import_extra("dask", "dask")
    # The graph carries the landmarks on purpose: scattered data would be lost with its worker.
    quiet = dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"})
    with quiet, share_blas(min(n_tasks, thread_count())):
        return tuple(dask.compute(*tasks))


class _Sealed:
    """Objects that Dask passes on without searching them for its own collections."""

    def __init__(self, *content: Any) -> None:
        self.content = content


def own_rows(X: Views) -> Views:
    """Cut blocks in memory down to these patients, so that the others are not held or sent."""
    sources = {name: X.source(name) for name in X.names}
    for name, (block, rows) in sources.items():
        # What may be a precomputed kernel is recognised by its whole content.
        if block is None or block.is_lazy or block.is_square or block.own_columns is not None:
            continue
        kept, places = distinct_rows(rows)
        part = block.subset(kept)
        part.is_features = True
        sources[name] = part if len(kept) else None, places
    return X.with_sources(sources)


def _run(shared: _Sealed, own: _Sealed, *values: Data) -> Any:
    resident: Views
    unread: dict[str, Unread]
    (work,), (resident, unread, by_patient) = shared.content, own.content
    X = resident.with_read(unread, values)
    X.require_a_view()
    return work(X, *by_patient)
