from typing import NamedTuple

import pytest

from kernel_mix.cli import main
from tests.cli.lab import make_lab, write_lab


class Done(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_lab(make_lab(), tmp_path)


@pytest.fixture
def run(lab, capsys, monkeypatch):
    """Run the command in the lab's folder. Figures are slow, and tests/report draws them."""
    monkeypatch.setattr("kernel_mix.report.folder.draw_figures", lambda analysis: {})

    def run(*words, code=0):
        done = Done(main(words), *capsys.readouterr())
        assert done.code == code, done.err
        assert "Traceback" not in done.err
        return done

    return run
