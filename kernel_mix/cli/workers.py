"""Where the work runs: ``--jobs`` and ``--scheduler``."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import joblib
from threadpoolctl import threadpool_limits

from kernel_mix.cli.console import Console
from kernel_mix.runtime.extras import import_extra

_SECONDS_TO_WAIT_FOR_A_WORKER = 600


@contextmanager
def limited_to(jobs: int | None) -> Iterator[None]:
    """Keep BLAS, and the library's own threads, to this many cores."""
    if jobs is None or jobs < 0:
        yield
        return
    earlier = os.environ.get("OMP_NUM_THREADS")
    os.environ["OMP_NUM_THREADS"] = str(jobs)
    try:
        with threadpool_limits(min(jobs, joblib.cpu_count())):
            yield
    finally:
        del os.environ["OMP_NUM_THREADS"]
        os.environ.update({} if earlier is None else {"OMP_NUM_THREADS": earlier})


def processes(jobs: int | None) -> AbstractContextManager[Any]:
    """Give each of the `jobs` a process with one thread."""
    if jobs in (None, 1):
        return nullcontext()
    config: AbstractContextManager[Any] = joblib.parallel_config("loky", inner_max_num_threads=1)
    return config


@contextmanager
def on_cluster(address: str | None, console: Console) -> Iterator[None]:
    """Send joblib's tasks to the Dask cluster at `address`, if there is one."""
    if address is None:
        yield
        return
    distributed = import_extra("distributed", "dask")
    console.log(f"Joining the cluster at {address}")
    try:
        client = distributed.Client(address)
    except (OSError, ValueError) as error:
        raise OSError(
            f"Cannot reach a Dask scheduler at {address!r}: {error}. Give the address that "
            "'dask scheduler' printed, as in tcp://HOST:PORT."
        ) from error
    with client:
        if not client.nthreads():
            console.log("Waiting for its first worker")
            client.wait_for_workers(1, timeout=_SECONDS_TO_WAIT_FOR_A_WORKER)
        with joblib.parallel_config(backend="dask"):
            yield
