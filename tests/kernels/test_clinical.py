"""The clinical kernel against its formula and scikit-survival."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from kernel_mix.kernels import Clinical


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    stages = ["I", "II", "III"]
    return pd.DataFrame(
        {
            "age": rng.normal(60, 9, 30),
            "stage": pd.Categorical(rng.choice(stages, 30), stages, ordered=True),
            "site": pd.Categorical(rng.choice(["a", "b", "c"], 30)),
        }
    )


def test_equals_scikit_survival(table):
    clinical_kernel = pytest.importorskip("sksurv.kernels").clinical_kernel
    assert_allclose(Clinical().fit(table)(table), clinical_kernel(table))


@pytest.mark.parametrize("column", ["age", "stage", "site"])
def test_an_empty_cell_stands_at_the_mean_of_the_training_cells(table, column):
    table.loc[29, "age"], table.loc[28, "age"] = 500, table.age[:20].min() - 3
    if column == "site":
        full = (table.site.to_numpy()[:, None] == table.site.to_numpy()).astype(float)
    else:
        numbers = (table.age if column == "age" else table.stage.cat.codes).to_numpy(float)
        full = np.maximum(0, 1 - np.abs(numbers[:, None] - numbers) / np.ptp(numbers[2:20]))
    mixing = np.eye(30)
    mixing[[0, 1, 25]] = np.isin(range(30), range(2, 20)) / 18
    table.loc[[0, 1, 25], column] = np.nan
    kernel = Clinical().fit(table[[column]][:20])
    expected = mixing @ full @ mixing.T
    assert_allclose(kernel(table), expected, atol=1e-12)
    assert_allclose(kernel.diag(table), expected.diagonal())


@pytest.mark.parametrize(
    "cells",
    [
        pd.Series([40, 50, 60, None], dtype=object),
        pd.Series([40, 50, 60, pd.NA], dtype="Int64"),
        pd.Series([40, 50, 60, np.nan]) + 1e12,
        pd.Series(pd.to_datetime(["2020-01-01", "2020-01-11", "2020-01-21", None])),
    ],
)
def test_numbers_of_any_type_are_read_as_numbers(cells):
    table = cells.to_frame("x")
    assert_allclose(Clinical().fit(table)(table)[0], [1, 0.5, 0, 0.5])


@pytest.mark.parametrize("value", [0.0, 0.1])
def test_a_constant_column_matches_only_its_value(value):
    train, new = pd.DataFrame({"x": [value, value, np.nan]}), pd.DataFrame({"x": [value, 7]})
    assert_allclose(Clinical().fit(train)(new, train), [[1, 1, 1], [0, 0, 0]], atol=1e-12)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(stage="IV"), "'stage' has levels with no place.*'IV'"),
        (lambda t: t.assign(age="old"), "'age' held numbers"),
        (lambda t: t.assign(age=np.inf), "'age' has an infinite"),
        (lambda t: t.drop(columns="site"), "fitted on 3 columns"),
    ],
)
def test_errors(table, change, message):
    with pytest.raises(ValueError, match=message):
        Clinical().fit(table)(change(table))
