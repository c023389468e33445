"""Nothing is lost: not to a second run, a bad path, a full disk or an interruption."""

import errno
import hashlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from kernel_mix.report import write_report
from tests.cli.lab import FIT, LABELS, QUICK, VIEWS, snapshot

ONE_VIEW = ["fit", *VIEWS[:2], *LABELS, *QUICK, "--out", "out"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


@pytest.mark.parametrize(
    ("out", "message"),
    [
        ("rna.csv", "is a file"),
        ("rna.csv/results", "Not a directory"),
        ("", "empty"),
        ("x" * 300, "too long"),
        ("earlier", "pass --force"),
    ],
)
def test_a_bad_path_fails_before_any_reading(run, tmp_path, out, message):
    Path("earlier").mkdir()
    Path("earlier/scores.csv").write_text("precious")
    before = snapshot(tmp_path)
    error = run(*FIT, "--out", out, code=1).err
    assert message in error
    assert "Reading" not in error
    assert snapshot(tmp_path) == before


def test_force_never_replaces_an_input(run):
    Path("labels.csv").rename("scores.csv")
    error = run(*FIT, "--labels", "scores.csv", "--out", ".", "--force", code=1).err
    assert "one of the input files" in error


def test_force_removes_only_what_the_command_wrote(run, lab):
    lab.labels[:-1].to_csv("labels.csv")
    run(*ONE_VIEW, "--importance", "features")
    for line in Path("out/checksums.sha256").read_text().splitlines():
        digest, name = line.split()
        assert hashlib.sha256(Path("out", name).read_bytes()).hexdigest() == digest
    assert Path("out/features.csv").exists()
    Path("out/figures").mkdir(exist_ok=True)
    # The last three have names that a run may write, though the next one will not.
    own = ["notes.txt", "figures/mine.svg", "figures/roc.svg", "gene_sets.csv", "left_out.csv"]
    for name in own:
        Path("out", name).write_text("mine")
    lab.labels.to_csv("labels.csv")
    run(*ONE_VIEW, "--target", "size", "--force")
    assert [Path("out", name).read_text() for name in own] == ["mine"] * len(own)
    assert not Path("out/features.csv").exists()
    assert ",r2," in Path("out/scores.csv").read_text()


def test_a_full_disk_keeps_the_earlier_results(run, tmp_path, monkeypatch):
    run(*ONE_VIEW)
    before = snapshot(tmp_path)

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    predict = ["predict", "out", *VIEWS[:2], "--out", "out/predictions.csv", "--force"]
    for words in ([*ONE_VIEW, "--target", "size", "--force"], predict):
        assert "No space left" in run(*words, code=1).err
        assert snapshot(tmp_path) == before


def test_a_write_that_fails_half_way_leaves_nothing(run, tmp_path):
    resource = pytest.importorskip("resource")
    before, limits = snapshot(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)

    def write_under_a_limit(analysis, folder):
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
        try:
            write_report(analysis, folder)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("kernel_mix.report.write_report", write_under_a_limit)
        assert "Cannot write out: File too large" in run(*ONE_VIEW, code=1).err
    assert snapshot(tmp_path) == before


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_while_writing_leaves_nothing(run, tmp_path, monkeypatch, name):
    number = getattr(signal, name)
    monkeypatch.setattr(
        "kernel_mix.report.folder.render_page", lambda *_: signal.raise_signal(number)
    )
    earlier = signal.signal(number, signal.default_int_handler)  # a background job ignores Ctrl-C
    try:
        before = snapshot(tmp_path)
        assert run(*ONE_VIEW, code=128 + number).err.endswith("interrupted.\n")
        assert snapshot(tmp_path) == before
        assert signal.getsignal(number) is signal.default_int_handler
    finally:
        signal.signal(number, earlier)


@posix
def test_ctrl_c_stops_the_process_during_the_folds(lab, tmp_path):
    before = snapshot(tmp_path)
    with subprocess.Popen(
        [sys.executable, "-m", "kernel_mix", *FIT, "--repeats", "500"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert any(line.startswith("Cross-validating") for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert process.stderr.read() == "kernel-mix: error: interrupted.\n"
    assert process.returncode == 130
    assert snapshot(tmp_path) == before


def test_each_demo_takes_a_new_folder(run, monkeypatch):
    chosen = []

    def stop(out, *_):
        chosen.append(out)
        raise OSError("far enough")

    monkeypatch.setattr("kernel_mix.cli.outputs.check_results", stop)
    for _ in range(3):
        run("demo", code=1)
        Path(chosen[-1]).mkdir()
    assert chosen == ["kernel-mix-demo", "kernel-mix-demo-2", "kernel-mix-demo-3"]
