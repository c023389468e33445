import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kernel_mix import ConvexKernelCombiner, Views

FEATURES = np.random.default_rng(0).normal(size=(12, 5))
K = FEATURES @ FEATURES.T
IDS = np.array([f"p{i}" for i in range(12)])
TRAIN, TEST = np.array([7, 2, 9, 0, 4, 11, 5, 3]), np.array([10, 1, 8])
EXPECTED = K[np.ix_(TEST, TRAIN)]


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame(K, IDS, IDS),
        pd.DataFrame(K, IDS, IDS).iloc[:, ::-1],
        pd.DataFrame(K, range(100, 112), [str(i) for i in range(100, 112)]),
        pd.DataFrame(K, columns=[str(i) for i in range(12)]),
        pd.DataFrame(K),
    ],
)
@pytest.mark.parametrize("kernels", ["auto", "rbf"])
def test_some_rows_of_a_kernel_frame_are_a_kernel(table, kernels):
    mix = ConvexKernelCombiner(kernels, preprocess="standardize")
    assert_array_equal(mix.fit_transform([table.iloc[TRAIN]]), K[np.ix_(TRAIN, TRAIN)])
    assert_array_equal(mix.transform([table.iloc[TEST]]), EXPECTED)


def test_features_with_numbered_rows_and_columns_are_not_a_kernel():
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 30)))
    for block in (wide.iloc[TRAIN], wide.rename(columns=str)):
        assert ConvexKernelCombiner().fit([block]).kernels_["view0"].name == "rbf"


def test_a_kernel_frame_that_lacks_a_column_is_not_read_as_features():
    with pytest.raises(ValueError, match="no column for 'p3'"):
        ConvexKernelCombiner().fit([pd.DataFrame(K, IDS, IDS).drop(columns="p3")])


def test_columns_by_id():
    mix = ConvexKernelCombiner().fit(Views([K], ids=IDS)[TRAIN])
    new = pd.DataFrame(EXPECTED, columns=IDS[TRAIN]).sort_index(axis=1)
    assert_array_equal(mix.transform([new]), EXPECTED)
    with pytest.raises(ValueError, match="no column for 1 training patients: 'p2'"):
        mix.transform([new.rename(columns={"p2": "other"})])


def test_the_same_matrix_is_recognised_after_pickling_and_rebuilding():
    mix = pickle.loads(pickle.dumps(ConvexKernelCombiner().fit(Views([K])[TRAIN])))
    assert_array_equal(mix.transform(Views([K.copy()])[TEST]), EXPECTED)


def test_columns_in_training_order():
    for X in (Views([K])[TRAIN], [K[np.ix_(TRAIN, TRAIN)]]):
        mix = ConvexKernelCombiner().fit(X)
        assert_array_equal(mix.transform([EXPECTED]), EXPECTED)
        with pytest.raises(ValueError, match=r"expected 3 × 8 .* got 3 × 12"):
            mix.transform([K[TEST]])


@pytest.mark.parametrize("rows", [np.arange(12)[::-1], np.arange(12) // 2])
def test_a_copy_is_ambiguous_after_reordering_or_resampling(rows):
    mix = ConvexKernelCombiner().fit(Views([K])[rows])
    assert_array_equal(mix.transform([K]), K[:, rows])
    with pytest.raises(ValueError, match="training order or in the original order"):
        mix.transform([K.astype(np.float32)])


def test_features_declared_precomputed():
    with pytest.raises(ValueError, match=r"'view1'.*4 × 4, but got 4 × 6.*'linear'"):
        ConvexKernelCombiner("precomputed").fit([np.eye(4), np.ones((4, 6))])


def test_cosine_needs_the_new_patients_own_entries():
    table = pd.DataFrame(K, IDS, IDS)
    mix = ConvexKernelCombiner(normalize="cosine").fit([table.iloc[TRAIN, TRAIN]])
    roots = np.sqrt(K.diagonal())
    assert_allclose(
        mix.transform([table.iloc[TEST]]), EXPECTED / np.outer(roots[TEST], roots[TRAIN])
    )
    with pytest.raises(ValueError, match=r"K\(x, x\).*a column for each new patient"):
        mix.transform([EXPECTED])


@pytest.mark.parametrize("padded", [False, True])
def test_absent_patients(padded):
    table = pd.DataFrame(K, IDS, IDS).drop(index=["p2", "p1"], columns=["p2", "p1"])
    block = table.reindex(index=IDS, columns=IDS).to_numpy() if padded else table
    X = Views({"rna": pd.DataFrame(FEATURES, IDS), "net": block}, join="outer")
    filled = FEATURES.copy()
    filled[[1, 2]] = FEATURES[TRAIN[TRAIN != 2]].mean(axis=0)
    mix = ConvexKernelCombiner(weights={"net": 1}).fit(X[TRAIN])
    assert_allclose(mix.transform(X[TEST]), filled[TEST] @ filled[TRAIN].T)


@pytest.mark.parametrize(
    ("train", "columns"),
    [
        (TRAIN, np.arange(12)),
        (np.arange(12)[::-1], np.arange(12)),
        (np.arange(8), np.arange(8)[::-1]),
        (np.arange(8), np.arange(12)[::-1]),
    ],
)
def test_the_numbers_that_pandas_makes_up_are_ids_when_either_frame_is_shuffled(train, columns):
    table = pd.DataFrame(K)
    mix = ConvexKernelCombiner().fit([table.iloc[train, train]])
    assert_array_equal(mix.transform([table.iloc[TEST, columns]]), K[np.ix_(TEST, train)])


@pytest.mark.parametrize("shuffled_in_fit", [False, True])
def test_numbered_features_are_matched_by_their_numbers(shuffled_in_fit):
    tables = [pd.DataFrame(FEATURES, IDS), pd.DataFrame(FEATURES, IDS)[[3, 0, 4, 1, 2]]]
    fitted, new = tables[::-1] if shuffled_in_fit else tables
    mix = ConvexKernelCombiner("linear").fit([fitted.iloc[TRAIN]])
    assert_allclose(mix.transform([new.iloc[TEST]]), EXPECTED)
    with pytest.raises(ValueError, match=r"'view0' lacks 1 .*'2'"):
        mix.transform([new.drop(columns=2)])
