"""Compilation of numerical loops.

Importing this module imports numba, so loops live in ``_*_loops.py`` modules that are imported
inside the function that needs them. A loop and its callees share one file, because numba's disk
cache misses edits to a callee elsewhere.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Loop = TypeVar("Loop", bound=Callable[..., Any])


def jit(**options: Any) -> Callable[[Loop], Loop]:
    """Compile a serial loop that releases the GIL; `options` go to ``numba.njit``.

    Threads come from `run_in_threads`: numba's ``parallel=True`` aborts after a fork.
    """

    def compile_loop(loop: Loop) -> Loop:
        try:
            return cast(Loop, numba.njit(nogil=True, cache=True, **options)(loop))
        except RuntimeError:  # no writable folder for the disk cache
            return cast(Loop, numba.njit(nogil=True, **options)(loop))

    return compile_loop
