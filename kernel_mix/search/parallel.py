"""Running one task a fold through joblib: in threads, in processes or on a Dask cluster."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, TypeVar

import joblib
import sklearn
from joblib.parallel import get_active_backend
from tqdm import tqdm

from kernel_mix.runtime.memory import memory_limit
from kernel_mix.runtime.threads import share_blas, thread_count

Shared = TypeVar("Shared")
Fold = TypeVar("Fold")
Result = TypeVar("Result")

_BROADCASTS = 3


@dataclass(eq=False)
class _Job:
    """Everything that the tasks read, as one object that Dask sends without looking inside."""

    work: Callable[[Any, Any], Any]
    shared: Any
    folds: list[Any]
    config: dict[str, Any]


def map_folds(
    work: Callable[[Shared, Fold], Result],
    folds: Iterable[Fold],
    shared: Shared,
    *,
    n_jobs: int | None = None,
    verbose: int = 0,
    releases_gil: bool = True,
    bytes_per_fold: float = 0,
    pre_dispatch: int | str = "2*n_jobs",
) -> list[Result]:
    """Return ``work(shared, fold)`` for each fold, in order.

    Under ``joblib.parallel_config(backend="dask")``, `shared` and `folds` go to each worker once,
    and a lost worker costs only the tasks that it was running. A call made inside `work` runs
    serially, since the outer call has the cores.

    Parameters
    ----------
    work : callable
        It must not change `shared`.
    folds : iterable
        What differs from task to task, such as pairs of row indices.
    shared : object
        What all tasks read.
    n_jobs : int, optional
        As in joblib. Without it, or a ``joblib.parallel_config`` that sets it, work that releases
        the GIL gets a thread a core, as BLAS would, and other work runs serially.
    verbose : int, default=0
        Above 0, show a progress bar.
    releases_gil : bool, default=True
        Whether threads are preferred to processes.
    bytes_per_fold : float, default=0
        A task's memory. The default number of threads keeps their total within half of the RAM.
    pre_dispatch : int or str, default="2*n_jobs"
        As in joblib.

    Returns
    -------
    list
    """
    job = _Job(work, shared, list(folds), sklearn.get_config())
    prefer = "threads" if releases_gil else None
    backend, _ = get_active_backend(prefer=prefer)
    in_threads = getattr(backend, "uses_threads", False)
    if n_jobs is None:
        n_jobs = get_active_backend()[1]
    if n_jobs is None and releases_gil and in_threads:
        n_jobs = max(1, min(thread_count(), int(memory_limit() / 2 / max(bytes_per_fold, 1))))
    n_jobs = backend.default_n_jobs if n_jobs is None else n_jobs
    n_threads = min(backend.effective_n_jobs(n_jobs), len(job.folds)) if in_threads else 1
    results: dict[int, Result] = {}

    def collect(parcel: Any) -> None:
        parallel = joblib.Parallel(
            n_jobs,
            prefer=prefer,
            batch_size=1,
            pre_dispatch=pre_dispatch,
            return_as="generator" if backend.supports_return_generator else "list",
        )
        left = [index for index in range(len(job.folds)) if index not in results]
        for index, result in parallel(joblib.delayed(_run)(parcel, index) for index in left):
            results[index] = result
            if progress is not None:
                progress.update()

    with ExitStack() as stack:
        # Even a disabled bar makes a multiprocessing lock, which an interrupted worker leaks.
        progress = stack.enter_context(tqdm(total=len(job.folds), unit="task")) if verbose else None
        if hasattr(backend, "client"):
            # Dask's memory manager would drop the copies that a broadcast makes.
            if backend.client.amm.running():
                backend.client.amm.stop()
                stack.callback(backend.client.amm.start)
            _broadcast(job, backend.client, collect)
        else:
            with share_blas(n_threads):
                collect(job)
    return [results[index] for index in range(len(job.folds))]


def _run(parcel: Any, index: int) -> tuple[int, Any]:
    # While a cluster has a single core, joblib runs tasks here, where the handle is still one.
    job = parcel if isinstance(parcel, _Job) else parcel.result()
    with sklearn.config_context(**job.config), joblib.parallel_config("sequential"):
        return index, job.work(job.shared, job.folds[index])


def _broadcast(job: _Job, client: Any, collect: Callable[[Any], None]) -> None:
    """Call `collect` with a handle on `job`, which every Dask worker holds."""
    for attempts_left in reversed(range(_BROADCASTS)):
        (parcel,) = client.scatter([job], broadcast=True, hash=False)
        try:
            return collect(parcel)
        except Exception:
            # The only copy can die with its worker.
            if parcel.status == "finished" or not attempts_left:
                raise
            client.wait_for_workers(1, timeout=60)
