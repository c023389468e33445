"""The real cohorts that lie beside the checkout, for the tests that need them."""

from pathlib import Path

import pandas as pd
import pytest

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def shared_path(*parts):
    path = DATA.joinpath(*parts)
    if not path.exists():
        pytest.skip(f"the public data set {'/'.join(parts)} is not in ../shared/data")
    return path


def read_cohort(name):
    """Return a cohort's frames by view, and its label table."""
    folder = shared_path(name)
    files = sorted(folder.glob("*.csv.gz"))
    blocks = {path.name.split(".")[0]: pd.read_csv(path, index_col=0) for path in files}
    return blocks, pd.read_csv(folder / "labels.csv", index_col=0)
