"""Outputs appear whole or not at all, and nothing is replaced unasked."""

import errno
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from kernel_mix.io.atomic import atomic_file, atomic_folder, check_file, check_folder

NAMES = ["report.html", "figures/roc.svg", "figures/residuals.svg", "tables/scores.csv"]
EARLIER = {"report.html": "old", "figures/roc.svg": "old", "figures/mine.svg": "mine", "a": "mine"}
NEW = {"report.html": "new", "figures/residuals.svg": "new", "tables/scores.csv": "new"}
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def tree(folder):
    """Return all that a folder holds, hidden entries and empty folders included."""
    return {
        path.relative_to(folder).as_posix(): path.read_text()
        if path.is_file()
        else "an empty folder"
        for path in folder.rglob("*")
        if path.is_file() or not any(path.iterdir())
    }


def write_file(path, then=lambda: None, **options):
    with atomic_file(path, **options) as file:
        file.write(b"new")
        then()


def write_folder(path, then=lambda: None, **options):
    with atomic_folder(path, NAMES, **options) as folder:
        fill(folder, NEW)
        then()


def interrupt():
    raise KeyboardInterrupt


def test_a_file_appears_only_at_the_end(tmp_path):
    path, seen = tmp_path / ("n" * 250), []
    write_file(path, lambda: seen.append(path.exists()))
    assert (seen, tree(tmp_path)) == ([False], {path.name: "new"})


def test_a_file_is_replaced_only_if_asked_and_only_by_a_whole_one(tmp_path):
    fill(tmp_path, {"a": "old"})
    with pytest.raises(FileExistsError, match=r"a already exists.*--force"):
        write_file(tmp_path / "a")
    with pytest.raises(KeyboardInterrupt):
        write_file(tmp_path / "a", interrupt, overwrite=True)
    assert tree(tmp_path) == {"a": "old"}
    write_file(tmp_path / "a", overwrite=True)
    assert tree(tmp_path) == {"a": "new"}


@pytest.mark.parametrize("has_links", [True, False])
def test_a_file_that_arrives_meanwhile_is_kept(has_links, tmp_path, monkeypatch):
    def no_link(*_):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    if not has_links:
        monkeypatch.setattr(os, "link", no_link)
    with pytest.raises(FileExistsError):
        write_file(tmp_path / "a", lambda: fill(tmp_path, {"a": "theirs"}))
    write_file(tmp_path / "b")
    assert tree(tmp_path) == {"a": "theirs", "b": "new"}


@posix_only
def test_permissions(tmp_path):
    def modes():
        return {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()}

    path, during = tmp_path / "a", []
    write_file(path, lambda: during.append(modes()), private=True)
    write_file(path, overwrite=True)
    assert during == [modes()] == [{0o600}]
    path.unlink()
    write_folder(path)
    (tmp_path / "plain").mkdir()
    assert len(modes()) == 1


@posix_only
def test_links_are_followed_and_pipes_left_alone(tmp_path):
    fill(tmp_path, {"real": "old"})
    (tmp_path / "link").symlink_to("real")
    write_file(tmp_path / "link", overwrite=True)
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").read_text() == "new"
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="a device or a pipe"):
        write_file(tmp_path / "pipe", overwrite=True)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("", "path is empty"),
        ("figures", "is a folder"),
        ("fresh/", "names a folder"),
        ("missing/b", "does not exist"),
        ("a/b", "Cannot write a/b"),
        ("n" * 300, "Cannot write nnn"),
    ],
)
def test_a_bad_file_path_fails_early(name, message, tmp_path, monkeypatch):
    fill(tmp_path, EARLIER)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(OSError, match=message):
        check_file(name, overwrite=True)
    assert tree(tmp_path) == EARLIER


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a", "is a file"),
        ("a/b", "Cannot write a/b"),
        (".", "already holds 'report.html', 'figures/roc.svg'"),
        ("n" * 300, "Cannot write nnn"),
    ],
)
def test_a_bad_folder_path_fails_early(name, message, tmp_path, monkeypatch):
    fill(tmp_path, EARLIER)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(OSError, match=message):
        check_folder(name, NAMES)
    assert tree(tmp_path) == EARLIER


def test_a_new_folder_appears_with_its_parents_or_not_at_all(tmp_path):
    out = tmp_path / "runs" / "first"
    check_folder(out, NAMES)
    with pytest.raises(KeyboardInterrupt):
        write_folder(out, interrupt)
    assert tree(tmp_path) == {}
    write_folder(out)
    assert tree(tmp_path) == {f"runs/first/{name}": "new" for name in NEW}


def test_overwriting_removes_stale_results_and_keeps_other_files(tmp_path):
    fill(tmp_path, EARLIER)
    write_folder(tmp_path, overwrite=True)
    assert tree(tmp_path) == {**NEW, "figures/mine.svg": "mine", "a": "mine"}


def test_results_that_arrive_meanwhile_are_kept(tmp_path):
    with pytest.raises(FileExistsError):
        write_folder(tmp_path / "out", lambda: fill(tmp_path, {"out/report.html": "theirs"}))
    assert tree(tmp_path) == {"out/report.html": "theirs"}


@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize("number", range(1, 6))
def test_an_interrupt_at_any_move_restores_the_earlier_run(number, after, tmp_path, monkeypatch):
    fill(tmp_path, EARLIER)
    rename, moves = Path.rename, []

    def interrupted(self, target):
        moves.append(self)
        if after or len(moves) != number:
            rename(self, target)
        if len(moves) == number:
            interrupt()

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write_folder(tmp_path, overwrite=True)
    assert tree(tmp_path) == EARLIER


@pytest.mark.parametrize(("write", "name"), [(write_file, "a"), (write_folder, ".")])
def test_a_disk_that_is_full_at_the_flush(write, name, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    fill(tmp_path, EARLIER)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"Cannot write .*: No space left") as caught:
        write(tmp_path / name, overwrite=True)
    assert caught.value.errno == errno.ENOSPC
    assert tree(tmp_path) == EARLIER


@posix_only
def test_a_write_that_the_system_cuts_short(tmp_path):
    script = (
        "import resource, sys\n"
        "from kernel_mix.io.atomic import atomic_file\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))\n"
        "with atomic_file(sys.argv[1], overwrite=True) as file: file.write(bytes(2000))"
    )
    fill(tmp_path, {"a": "old"})
    command = [sys.executable, "-c", script, tmp_path / "a"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert f"Cannot write {tmp_path / 'a'}: File too large" in result.stderr
    assert tree(tmp_path) == {"a": "old"}


def test_an_error_in_a_folder_names_it_and_not_its_draft(tmp_path):
    def full():
        raise OSError(errno.ENOSPC, "No space left on device")

    with (
        pytest.raises(OSError, match="No space") as caught,
        atomic_folder(tmp_path / "out", NAMES) as folder,
    ):
        write_file(folder / "report.html", full)
    assert str(caught.value) == f"Cannot write {tmp_path / 'out'}: No space left on device."
