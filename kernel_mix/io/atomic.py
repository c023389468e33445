"""Outputs that appear whole or not at all, and replace nothing unasked.

Everything is written under a hidden name on the same file system, flushed to disk, then renamed.
"""

import os
import shutil
import stat
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias
from uuid import uuid4

from kernel_mix.runtime.messages import show_some

Place: TypeAlias = str | os.PathLike[str]

_HIDDEN = ".kernel-mix-draft-"
_WAY_OUT = "Choose another path, or pass overwrite=True (--force)."


def check_file(path: Place, *, overwrite: bool = False) -> None:
    """Raise now the `OSError` that `atomic_file` would raise for this path."""
    with _naming(path):
        target = _resolve(path)
        if os.fspath(path).endswith(("/", os.sep)):
            raise IsADirectoryError(f"{os.fspath(path)} names a folder. Add a file name.")
        if _holds_file(Path(path)) and not overwrite:
            raise _already_exists(path)
        if not target.parent.exists():
            raise FileNotFoundError(
                f"Cannot write {os.fspath(path)}: the folder {target.parent} does not exist. "
                "Create it first."
            )
        _probe(target.parent)


def check_folder(path: Place, names: Collection[str], *, overwrite: bool = False) -> None:
    """Raise now the `OSError` that `atomic_folder` would raise for this path."""
    with _naming(path):
        target = _resolve(path)
        if target.exists() and not target.is_dir():
            raise NotADirectoryError(f"{os.fspath(path)} is a file. Name a folder.")
        earlier = [name for name in names if _holds_file(Path(path, name))]
        if earlier and not overwrite:
            raise FileExistsError(
                f"{os.fspath(path)} already holds {show_some(earlier)}. {_WAY_OUT}"
            )
        for folder in {target, *((target / name).parent for name in names)}:
            _probe(_nearest_existing(folder))


@contextmanager
def atomic_file(
    path: Place, *, overwrite: bool = False, private: bool = False
) -> Iterator[BinaryIO]:
    """Yield a binary file that becomes `path` if the block ends without an exception.

    A `private` file is readable by its owner only, from its creation on. Any other takes the
    permissions of the file that it replaces. A symbolic link is followed.
    """
    check_file(path, overwrite=overwrite)
    target = _resolve(path)
    draft = _hidden_in(target.parent)
    mode = 0o600 if private else _permissions(target)
    try:
        with _naming(path):
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                yield file
            _flush(draft)
            if overwrite:
                draft.replace(target)
            elif not _claim(draft, target):
                raise _already_exists(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def atomic_folder(
    path: Place, names: Collection[str], *, overwrite: bool = False
) -> Iterator[Path]:
    """Yield an empty folder whose files go to `path` if the block ends without an exception.

    `names` lists every file that a run may write, relative to the folder. Earlier files of those
    names are all replaced or removed, so two runs never mix; other files are left alone. A new
    folder appears in one rename. In an existing one, a failure puts the earlier files back.
    """
    check_folder(path, names, overwrite=overwrite)
    target = _resolve(path)
    base = _nearest_existing(target)
    work = _hidden_in(base)
    draft = work / target.relative_to(base)
    try:
        with _naming(path):
            work.mkdir(0o700)
            draft.mkdir(parents=True, exist_ok=True)
            yield draft
            written = [str(file.relative_to(draft)) for file in draft.rglob("*") if file.is_file()]
            for name in written:
                _flush(draft / name)
            names = sorted({*map(os.path.normpath, names), *written})
            check_folder(path, names, overwrite=overwrite)  # the work may have taken hours
            if target.exists():
                _swap(draft, target, names)
            else:
                top = next(p for p in (target, *target.parents) if p.parent.exists())
                (work / top.relative_to(base)).rename(top)
    finally:
        shutil.rmtree(work, ignore_errors=True)


def _swap(draft: Path, target: Path, names: list[str]) -> None:
    """Move the earlier files aside and the new ones in; undo that if anything intervenes."""
    aside = _hidden_in(target)
    earlier = {aside / str(number): target / name for number, name in enumerate(names)}
    new = {draft / name: target / name for name in names if (draft / name).exists()}
    parents = {parent for place in new.values() for parent in place.parents}
    folders = [aside, *sorted(parent for parent in parents if not parent.exists())]
    try:
        for folder in folders:
            folder.mkdir(0o700 if folder is aside else 0o777)
        for spare, place in earlier.items():
            if os.path.lexists(place):
                place.rename(spare)
        for file, place in new.items():
            file.rename(place)
    except BaseException:
        for file, place in new.items():
            if not file.exists():
                place.unlink()
        for spare, place in earlier.items():
            if os.path.lexists(spare):
                spare.rename(place)
        for folder in reversed(folders):
            with suppress(OSError):
                folder.rmdir()
        raise
    shutil.rmtree(aside, ignore_errors=True)


def _claim(draft: Path, target: Path) -> bool:
    """Give `draft` the name `target`, unless that is taken. A link, unlike a rename, checks."""
    try:
        os.link(draft, target)
    except OSError:  # also where there are no hard links, as on FAT and some network drives
        if os.path.lexists(target):
            return False
        draft.rename(target)
    return True


@contextmanager
def _naming(path: Place) -> Iterator[None]:
    """Name the output, not its hidden draft, in the system's errors."""
    try:
        yield
    except OSError as error:
        if error.errno is None or not (error.strerror or _HIDDEN in str(error)):
            raise
        named = type(error)(f"Cannot write {os.fspath(path)}: {os.strerror(error.errno)}.")
        named.errno = error.errno
        raise named from error


def _resolve(path: Place) -> Path:
    if not os.fspath(path):
        raise FileNotFoundError("The output path is empty. Give a name.")
    return Path(os.path.realpath(path))


def _holds_file(path: Path) -> bool:
    try:
        mode = path.stat().st_mode
    except FileNotFoundError:
        return False
    if stat.S_ISDIR(mode):
        raise IsADirectoryError(f"{path} is a folder, where a file should go. Choose another path.")
    if not stat.S_ISREG(mode):
        raise OSError(f"{path} is a device or a pipe, which cannot be replaced. Name a file.")
    return True


def _already_exists(path: Place) -> FileExistsError:
    return FileExistsError(f"{os.fspath(path)} already exists. {_WAY_OUT}")


def _permissions(target: Path) -> int:
    return target.stat().st_mode & 0o777 | 0o600 if target.exists() else 0o666


def _nearest_existing(path: Path) -> Path:
    return next(place for place in (path, *path.parents) if place.exists())


def _hidden_in(folder: Path) -> Path:
    return folder / f"{_HIDDEN}{uuid4().hex[:12]}"


def _probe(folder: Path) -> None:
    """Only a write shows that a folder is writable, and that its disk is not already full."""
    probe = _hidden_in(folder)
    try:
        probe.write_bytes(b"\0")
    finally:
        with suppress(OSError):
            probe.unlink()


def _flush(file: Path) -> None:
    """Some file systems report a full disk only now."""
    with file.open("r+b") as handle:
        os.fsync(handle.fileno())
