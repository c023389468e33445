"""Help, ``check``, and what wrong options and bad files are told."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kernel_mix.cli import main
from kernel_mix.cli.files import make_sources
from kernel_mix.cli.parser import make_parser
from tests.cli.lab import FIT, LABELS, VIEWS


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "kernel_mix", "fit", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "examples:" in done.stdout
    assert "kernel_mix.cli.parser" in done.stderr
    assert not re.search(r"\b(numpy|pandas|sklearn|matplotlib|jinja2)\b", done.stderr)


@pytest.mark.parametrize("command", ["", "demo", "check", "fit", "predict"])
def test_the_examples_in_the_help_parse(run, command):
    text = run(*command.split(), "--help").out.partition("examples:")[2].replace("\\\n", "")
    examples = re.findall(r"^  kernel-mix (.*)", text, re.M)
    assert len(examples) >= 2
    for example in examples:
        args = make_parser().parse_args(shlex.split(example))
        assert args.command == "demo" or make_sources(args)


def test_file_options_reach_their_files():
    options = ["--patients", "columns", "--patients", "rna=rows", "--encoding", "cp1252"]
    options += ["--exclude", 'rna=a,"b,c"', "--exclude", "rna=d", "--keep-ids", "P(?=1)"]
    sources = make_sources(make_parser().parse_args([*FIT, *options, "--header-line", "labels=3"]))
    assert [source.patients for source in sources.values()] == ["rows", "columns", None]
    assert [source.keep_ids for source in sources.values()] == ["P(?=1)", "P(?=1)", None]
    assert [source.header_line for source in sources.values()] == [None, None, 3]
    assert {source.encoding for source in sources.values()} == {"cp1252"}
    assert sources["rna"].exclude == ("a", "b,c", "d")


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        ("--view rna.csv", 2, "NAME=FILE"),
        ("--view rna=other.csv", 2, "Two views"),
        ("--view labels=rna.csv", 2, "cannot be named"),
        ("--patients rnaa=rows", 2, "'rna', 'protein', 'labels'"),
        ("--header-line rna=x", 2, "line number"),
        ("--kernel rna=gauss", 2, "kendall"),
        ("--kernel rna=rbf:width=1", 2, "'sigma'"),
        ("--preprocess rna=zscore", 2, "standardize"),
        ("--distances gut", 2, "'gut'"),
        ("--weights rna=0.5,protein=0.6", 2, "1.1"),
        ("--weights rna=0.5,mirna=0.5", 2, "'mirna'"),
        ("--weights rna=0.5,rna=0.5", 2, "twice"),
        ("--weights 1", 2, "--weights"),
        ("--weights best", 2, "alignf"),
        ("--split rna", 2, "--gmt"),
        ("--clinical sex", 2, "'sex'"),
        ("--folds 1", 2, "from 2"),
        ("--seed -1", 2, "from 0"),
        ("--jobs 0", 2, "from 1"),
        ("--jobs 2 --scheduler x", 2, "not allowed"),
        ("--view cnv=nothing.csv", 1, "nothing.csv"),
        ("--gmt nothing.gmt", 1, "nothing.gmt"),
        ("--target outcome", 1, "'status'"),
        ("--task regression", 1, "needs numbers"),
        ("--target size --task classification", 1, "40 classes"),
        ("--group status", 1, "two groups"),
        ("--group family --folds 11", 1, "--folds 10"),
        ("--folds 21", 1, "--folds 20"),
        ("--view clinical=labels.csv", 1, "--columns clinical="),
        ("--view clinical=labels.csv --columns clinical=sex,status", 1, "cannot be a feature"),
        ("--kernel rna=rbf:sigma=-1", 1, "sigma"),
    ],
)
def test_mistakes_get_one_message_and_no_output(run, options, code, message):
    done = run(*FIT, "--quiet", *options.split(), code=code)
    assert done.out == ""
    (line,) = done.err.splitlines()
    assert line.startswith("kernel-mix: error: ")
    assert message in line
    assert not Path("out").exists()


def test_no_command_shows_the_help(run):
    assert "examples:" in run(code=2).err


def test_a_fault_has_a_traceback_only_on_request(run, monkeypatch, capsys):
    monkeypatch.setattr("kernel_mix.cli.fit.analyse", lambda *_: 1 / 0)
    assert "unexpected ZeroDivisionError" in run(*FIT, code=70).err
    assert main([*FIT, "--debug"]) == 70
    assert "Traceback" in capsys.readouterr().err


def test_a_missing_extra_is_named_before_the_work(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    error = run(*FIT, code=1).err
    assert "[cli]" in error
    assert "Reading" not in error


def test_check_describes_the_files(run, lab):
    rna = lab.rna.assign(flat=1.0)
    rna.iloc[3, 2] = np.nan
    rna.to_csv("rna.csv")
    (0 * lab.rna).to_csv("zero.csv")
    done = run("check", *VIEWS, "--view", "zero=zero.csv", *LABELS, "--group", "family")
    row = next(line.split() for line in done.out.splitlines() if line.startswith("rna "))
    assert row[1:6] == ["numbers", "40", "7", "1", "1"]
    expected = [statistic(rna) for statistic in (np.nanmin, np.nanmean, np.nanmax)]
    assert list(map(float, row[6:])) == pytest.approx(expected, rel=1e-5)
    assert "family has 10 groups" in done.out
    assert "'zero' is constant" in done.err


def test_check_refuses_an_indefinite_kernel(run):
    pd.DataFrame([[1, 2, 0], [2, 1, 0], [0, 0, 1]], list("abc"), list("abc")).to_csv("k.csv")
    error = run("check", "--view", "net=k.csv", code=1).err
    assert all(part in error for part in ("net", "eigenvalue is -1", "--on-indefinite clip"))
    run("check", "--view", "net=k.csv", "--on-indefinite", "clip")


def test_names_cannot_steer_the_terminal(run, lab):
    lab.labels.replace("ill", "ill\x1b[2J").to_csv("labels.csv")
    assert "ill?[2J (20)" in run("check", *VIEWS, *LABELS).out
