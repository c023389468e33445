"""Refusal of work that cannot fit in memory, before anything is allocated."""

import os
import sys
from functools import cache
from pathlib import Path

_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class TooLargeError(MemoryError, ValueError):
    """The input is past a stated limit, or needs more memory than this process may use."""


@cache
def _machine_memory() -> int:
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for path in map(Path, _CGROUP_LIMITS):
        if path.exists() and (text := path.read_text().strip()).isdigit():
            limits.append(int(text))
    return min(limits)


def memory_limit() -> int:
    """Bytes that this process may use: the least of RAM, a container's cap and ``ulimit -v``."""
    if sys.platform == "win32":  # no overcommit there: NumPy's own MemoryError comes at once
        return sys.maxsize
    import resource

    cap = resource.getrlimit(resource.RLIMIT_AS)[0]
    return _machine_memory() if cap == resource.RLIM_INFINITY else min(cap, _machine_memory())


def require_memory(n_bytes: float, what: str, way_out: str) -> None:
    """Raise `TooLargeError` if `what` needs more than `memory_limit`."""
    if n_bytes > (limit := memory_limit()):
        raise TooLargeError(
            f"{what} would need {n_bytes / 1e9:,.1f} GB of memory, but this process may use "
            f"{limit / 1e9:,.1f} GB. {way_out}"
        )
