"""Chunks of rows, and threads to work through them."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

import joblib
from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Result = TypeVar("Result")

_count_cores = cache(joblib.cpu_count)
_blas_lock = threading.Lock()
_thread_pools = cache(ThreadpoolController)  # finding the libraries takes milliseconds


def thread_count() -> int:
    """Threads to use: the cores, or ``OMP_NUM_THREADS``, which joblib and Dask set in workers."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    cores: int = _count_cores()
    return max(1, min(cores, int(limit))) if limit.isdigit() else cores


def run_in_threads(work: Callable[[Task], Result], tasks: Iterable[Task]) -> list[Result]:
    """Return ``work(task)`` for each task, in order. `work` must release the GIL to gain."""
    tasks = list(tasks)
    n_threads = min(len(tasks), thread_count())
    if n_threads <= 1:
        return [work(task) for task in tasks]
    with ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(work, tasks))


@contextmanager
def share_blas(n_threads: int) -> Iterator[None]:
    """Divide BLAS's threads among ours. The setting is global, so only one caller changes it."""
    with ExitStack() as stack:
        if n_threads > 1 and _blas_lock.acquire(blocking=False):
            stack.callback(_blas_lock.release)
            blas = _thread_pools().select(user_api="blas")
            now = min((pool["num_threads"] for pool in blas.info()), default=1)
            stack.enter_context(blas.limit(limits=max(1, min(now, thread_count() // n_threads))))
        yield


def row_chunks(shape: tuple[int, ...], cells: int = 1 << 18) -> list[slice]:
    """Cut a matrix's rows into slices of about `cells` entries, so that temporaries stay small."""
    n_rows, n_columns = shape
    step = max(1, cells // max(1, n_columns))
    return [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]


def run_on_rows(work: Callable[[slice], Result], shape: tuple[int, ...]) -> list[Result]:
    """Return ``work(rows)`` for chunks of a matrix's rows, where it does little for each entry.

    A small matrix gets no threads: they would compete with those of BLAS, which spin for a while
    after the product that made it.
    """
    chunks = row_chunks(shape, 1 << 17)
    return run_in_threads(work, chunks) if len(chunks) > 16 else [work(rows) for rows in chunks]
