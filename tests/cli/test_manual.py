"""The shell blocks of the manual's page, the demo among them."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from kernel_mix.cli.parser import make_parser
from tests.cli.lab import read

PAGE = (Path(__file__).parents[2] / "docs" / "command.md").read_text(encoding="utf-8")


@pytest.mark.skipif(not shutil.which("sh"), reason="needs a POSIX shell")
def test_the_shell_blocks_run(tmp_path):
    blocks = re.findall(r"^```sh\n(.*?)^```", PAGE, re.S | re.M)
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    done = subprocess.run(
        ["sh", "-ec", "".join(blocks)],
        cwd=tmp_path,
        env={**os.environ, "PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    scores, weights = read(tmp_path / "demo/scores.csv"), read(tmp_path / "demo/weights.csv")
    # The description that scikit-learn bundles calls the classes linearly separable.
    assert scores.loc["fused model", "score"] > 0.95
    for view in ("means", "errors", "worst"):
        weight, score = weights.loc[view, "weight"], scores.loc[f"{view} alone", "score"]
        assert re.search(rf"^{view} alone +{weight:.3f} +{score:.3f} ", done.stdout, re.M)
    assert "data:image/svg+xml" in (tmp_path / "demo/report.html").read_text(encoding="utf-8")
    validation = read(tmp_path / "new-scores.csv").loc["balanced accuracy"]
    assert validation["n_patients"] == 469
    assert validation["score"] > 0.85


def test_the_page_names_every_option_and_no_other(capsys):
    for command in ("demo", "check", "fit", "predict"):
        with pytest.raises(SystemExit):
            make_parser().parse_args([command, "--help"])
    option = re.compile(r"--[a-z][a-z-]+")
    assert set(option.findall(PAGE)) == set(option.findall(capsys.readouterr().out))
