"""A view may not hold the target under another name."""

import numpy as np
import pandas as pd
import pytest

from kernel_mix.io import FileError, Source, read_cohort

N = 40
RNG = np.random.default_rng(0)
CLASSES = pd.Series(RNG.permutation(np.resize(["a", "b", "c"], N)))
DAYS = pd.Series(RNG.uniform(1, 900, N).round(2))


@pytest.fixture
def read(write):
    def read_with(target, columns, **options):
        def file(table, name):
            frame = pd.DataFrame(table).rename(index="p{}".format).rename_axis("sample_id")
            return write(frame.to_csv(), name)

        view = Source(file(columns, "view.csv"), **options)
        return read_cohort({"view": view}, file({"y": target}, "labels.csv"), target="y")

    return read_with


@pytest.mark.parametrize(
    ("target", "copy"),
    [
        (CLASSES, CLASSES),
        (CLASSES, CLASSES.str.upper().where(CLASSES.index % 4 > 0)),
        (CLASSES, CLASSES.map({"a": 2, "b": 0, "c": 1})),
        (CLASSES.map({"a": 2, "b": 0, "c": 1}), CLASSES),
        (CLASSES == "a", (CLASSES != "a").astype(int)),
        (DAYS, DAYS),
        (DAYS.where(DAYS.index > 3), -np.log(DAYS)),
    ],
)
def test_a_renamed_or_recoded_target_is_refused_until_it_is_left_out(read, target, copy):
    columns = {"age": np.arange(N), "call": copy}
    with pytest.raises(FileError, match=r"'call' gives away the target 'y'.*exclude"):
        read(target, columns)
    assert list(read(target, columns, exclude=["call"]).X["view"].columns) == ["age"]


@pytest.mark.parametrize(
    ("target", "marker"),
    [
        (CLASSES, CLASSES.where(CLASSES.index != CLASSES.eq("b").idxmax(), "a")),
        (CLASSES, CLASSES.map({"a": 0, "b": 10, "c": 20}) + DAYS / 1000),
        (CLASSES, CLASSES.where(CLASSES == "a")),
        (DAYS, DAYS + np.resize([50, -50], N)),
        (CLASSES[:6], CLASSES[:6]),  # at least 1 in 90 shuffles of six patients match
    ],
)
def test_a_strong_marker_or_a_lucky_match_is_kept(read, target, marker):
    cohort = read(target, {"age": np.arange(len(target)), "marker": marker})
    assert list(cohort.X["view"].columns) == ["age", "marker"]
