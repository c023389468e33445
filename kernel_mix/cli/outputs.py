"""The results folder: never over an input, and never at the cost of a file of the user's."""

import hashlib
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from kernel_mix.io.atomic import atomic_folder, check_folder

MODEL, CHECKSUMS = "model.kmx", "checksums.sha256"


def protect_inputs(outputs: Iterable[str | Path], inputs: Collection[str | Path]) -> None:
    """Refuse to write where an input is, which not even ``--force`` allows."""
    for output in filter(os.path.exists, outputs):
        if any(os.path.exists(path) and os.path.samefile(output, path) for path in inputs):
            raise FileExistsError(f"{output} is one of the input files. Choose another output.")


def check_results(out: str, names: Collection[str], inputs: Collection[str], force: bool) -> None:
    """Fail before the long work if the files `names` cannot go to the folder `out`."""
    names = [*names, CHECKSUMS]
    protect_inputs((Path(out, name) for name in names), inputs)
    check_folder(out, names, overwrite=force)


@contextmanager
def results_folder(out: str, names: Collection[str], force: bool) -> Iterator[Path]:
    """Yield a draft folder whose files go to `out` together; `names` are those that it may get.

    With `force`, an earlier file that this run has no successor for, such as a ROC curve before a
    regression, is removed only if its checksum shows that it is still as the command wrote it.
    """
    record = Path(out, CHECKSUMS)
    lines = record.read_bytes().splitlines(keepends=True) if record.is_file() else []
    ours = [name for name in names if Path(out, name).is_file() and _line(Path(out), name) in lines]
    with atomic_folder(out, ours, overwrite=force) as draft:
        yield draft
        written = (name for name in sorted(names) if (draft / name).exists())
        (draft / CHECKSUMS).write_bytes(b"".join(_line(draft, name) for name in written))


def _line(folder: Path, name: str) -> bytes:
    with (folder / name).open("rb") as file:
        return f"{hashlib.file_digest(file, 'sha256').hexdigest()}  {name}\n".encode()
