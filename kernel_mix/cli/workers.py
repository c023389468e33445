"""Where the work runs: ``--jobs`` and ``--scheduler``."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import joblib
from threadpoolctl import threadpool_limits

from kernel_mix.cli.console import Console
from kernel_mix.runtime.extras import import_extra
from kernel_mix.views import Views

_LARGE_BYTES = 1 << 26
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


def folds_at_once(X: Views, jobs: int | None, address: str | None) -> int | None:
    """Return a model's ``n_jobs``, such that a large cohort's memory does not grow with the cores.

    One of its folds keeps them busy, and each further fold would hold its own copies of a view.
    """
    is_large = sys.getsizeof(X) > _LARGE_BYTES
    return 1 if is_large and jobs is None and address is None else jobs


@contextmanager
def processes(jobs: int | None) -> Iterator[None]:
    """Give each of the `jobs` a process with one thread."""
    if jobs is None or jobs == 1:
        yield
        return
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        # Ctrl-C reaches the workers too, and each would print a traceback. So they start while it
        # is ignored, which they inherit; joblib reuses them, and ends them when we are stopped.
        earlier = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            started = joblib.Parallel(jobs, return_as="generator")([joblib.delayed(int)()])
        finally:
            signal.signal(signal.SIGINT, earlier)
        list(started)
        yield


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
