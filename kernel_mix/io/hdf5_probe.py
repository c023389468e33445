"""A trial reading of an HDF5 file in a process of its own.

The HDF5 library crashes or loops on some damaged files, where it reads attributes and text.
This file is run as a script, so that the trial imports nothing but h5py.
"""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from typing import Any

#: The trial may take this long, and a second more for each 10 MB.
SECONDS = 30.0
#: Except on Windows the trial counts processor time, which a pause or a slow disk does not use.
_TIMER = hasattr(signal, "setitimer")
_MOST_TEXTS = 10_000_000


def survives_reading(path: str | os.PathLike[str]) -> bool:
    """Tell whether the library gets through the file, with or without an ordinary error."""
    seconds = SECONDS + os.path.getsize(path) / 1e7
    command = [sys.executable, "-P", __file__, os.fspath(path), str(seconds)]
    try:
        trial = subprocess.run(command, capture_output=True, timeout=None if _TIMER else seconds)
    except subprocess.TimeoutExpired:
        return False
    return trial.returncode in (0, 1)


def _read_texts(element: Any, seen: set[Any]) -> None:
    # Ordinary errors are passed over: the real reading reports those that matter.
    seen.add(element.id)
    for name in element.attrs:
        with suppress(Exception):
            element.attrs[name]
    if hasattr(element, "keys"):
        for name in element:
            with suppress(Exception):
                if (member := element[name]).id not in seen:
                    _read_texts(member, seen)
    elif element.dtype.hasobject and element.size <= _MOST_TEXTS:
        element[()]


if __name__ == "__main__":
    import h5py

    if _TIMER:
        signal.setitimer(signal.ITIMER_PROF, float(sys.argv[2]))  # ends the process
    with h5py.File(sys.argv[1], "r", locking=False) as store:
        _read_texts(store, set())
