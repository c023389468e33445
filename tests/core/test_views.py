import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from kernel_mix import ConvexKernelCombiner, Views


def frame(ids, width=2, start=0):
    values = np.arange(start, start + len(ids) * width, dtype=float).reshape(len(ids), width)
    return pd.DataFrame(values, index=ids, columns=[f"g{j}" for j in range(width)])


def test_blocks_are_matched_by_id_in_the_first_blocks_order():
    rna, protein = frame(["b", "a", "c"]), frame(["c", "b", "a"], start=10)
    X = Views({"rna": rna, "protein": protein})
    assert (list(X.ids), X.names, X.shape, len(X)) == (
        ["b", "a", "c"],
        ["rna", "protein"],
        (3, 2),
        3,
    )
    pd.testing.assert_frame_equal(X["protein"], protein.loc[["b", "a", "c"]])


@pytest.mark.parametrize("order", [["p4", "p2"], ["p2", "p4"]])
def test_joins(order):
    blocks = {"rna": frame(["p1", "p2", "p3"]), "protein": frame(["p4", "p2"]).loc[order]}
    outer = Views(blocks, join="outer")
    assert list(outer.ids) == ["p1", "p2", "p3", "p4"]
    assert_array_equal(outer.present, [[1, 0], [1, 1], [1, 0], [0, 1]])
    assert_array_equal(outer["protein"], [[np.nan] * 2, [2, 3], [np.nan] * 2, [0, 1]])
    assert list(Views(blocks, join="inner").ids) == ["p2"]
    with pytest.raises(ValueError, match=r"2 only in view 'rna' \('p1', 'p3'\).*inner.*outer"):
        Views(blocks)


def test_a_default_index_counts_beside_a_shuffled_sibling():
    table = frame(range(20))
    X = Views({"a": table, "b": table.sample(frac=1, random_state=0)})
    assert_array_equal(X["a"], X["b"])


def test_a_default_index_is_taken_in_order_beside_text_ids():
    X = Views({"a": frame(range(2)), "b": frame(["y", "x"])})
    assert list(X.ids) == ["y", "x"]
    assert_array_equal(X["a"], frame(range(2)))


def test_ids_match_as_text_and_name_unnamed_blocks():
    X = Views([np.eye(3, 2), frame(["3", "1", "2"]), frame([2.0, 3.0, 1.0])], ids=[1, 2, 3])
    assert X.names == ["view0", "view1", "view2"]
    assert_array_equal(X["view1"]["g0"], [2, 4, 0])
    assert_array_equal(X["view2"]["g0"], [4, 0, 2])


IDS = [f"p{i}" for i in range(12)]


@pytest.mark.parametrize(
    ("blocks", "message"),
    [
        ({"a": frame(["x", "x"])}, "View 'a' has 1 repeated patient ids: 'x'"),
        ({"a": frame(["x", None])}, "without a patient id"),
        (
            {"a": frame(["x", "y"]), "b": frame(["y", "x"]), "c": np.eye(2)},
            "'c' has no patient ids",
        ),
        ({"a": np.ones((3, 2)), "b": np.ones((2, 3))}, "'b' has 2 rows, but view 'a' has 3"),
        ({"a": frame(range(12)).assign(id=IDS)}, "column 'id'.*set_index"),
        ({"a": frame(range(12)).assign(id=pd.Categorical(IDS))}, "column 'id'.*set_index"),
        ({"a": frame(IDS).assign(age=[*map(str, range(11)), "n.d."])}, "'p11' has 'n.d.'"),
        ({"a": np.array([[1, 2], [np.nan, np.nan]])}, "1 patients have no view at all"),
        ({"a__b": np.eye(2)}, "without '__' or '/'"),
        ({"a/b": np.eye(2)}, "without '__' or '/'"),
        ({"a": np.ones(3)}, "reshape"),
        ({"a": np.eye(2) * 1j}, "Complex"),
        ({"a": None}, "at least one block"),
    ],
)
def test_bad_blocks(blocks, message):
    with pytest.raises(ValueError, match=message):
        Views(blocks)


def test_taking_rows_shares_the_blocks():
    X = Views({"a": frame(IDS)})
    mask = np.arange(12) < 2
    for key, rows in [
        (slice(1, 3), [1, 2]),
        (mask, [0, 1]),
        (pd.Series(mask, IDS)[::-1], [0, 1]),
        ([3, 3, -1], [3, 3, 11]),
        ((np.array([5]), ...), [5]),
    ]:
        assert_array_equal(X[key]["a"], frame(IDS).iloc[rows])
        assert X[key].source("a")[0] is X.source("a")[0]
    with pytest.raises(TypeError, match="isin"):
        X[["p1"]]
    with pytest.raises(TypeError, match="views="):
        np.asarray(X)


def test_later_changes_to_sources_and_exports_do_not_reach_the_views():
    array, table, matrix = np.eye(3, 2), frame(range(3)), sparse.csr_matrix(np.eye(3, 2))
    text, sets = pd.DataFrame({"sex": list("fmf")}), [np.zeros((n, 2)) for n in (1, 2, 0)]
    X = Views([array, table, matrix, text, sets])
    array += 5
    table.iloc[0, 0] = matrix.data[0] = sets[0][0, 0] = 9
    text.iloc[0, 0] = "x"
    X["view0"][0, 0] = 7
    assert (X["view0"][0, 0], X["view1"].iloc[0, 0], X["view2"][0, 0]) == (1, 0, 1)
    assert (X["view3"].iloc[0, 0], X["view4"][0][0, 0]) == ("f", 0)
    assert X.present.all()  # an empty set is an observation
    assert sys.getsizeof(X) > array.nbytes + table.to_numpy().nbytes


def test_nullable_and_object_columns_of_numbers_are_numbers():
    table = pd.DataFrame({"a": pd.array([1, None], "Int64"), "b": pd.array([None, 2.5], object)})
    assert_array_equal(Views({"v": table})["v"].to_numpy(), [[1, np.nan], [np.nan, 2.5]])
    assert table["b"][0] is None


@pytest.mark.filterwarnings("ignore:::mudata.*")
def test_anndata_and_mudata():
    anndata, mudata = pytest.importorskip("anndata"), pytest.importorskip("mudata")
    rna = anndata.AnnData(frame(["a", "b", "c"]))
    atac = anndata.AnnData(frame(["c", "a"]).add_prefix("peak"))
    atac.X = sparse.csr_matrix(atac.X)
    X = Views(mudata.MuData({"rna": rna, "atac": atac}), join="outer")
    assert_array_equal(X["atac"].toarray(), [[2, 3], [0, 0], [0, 1]])
    assert_array_equal(X.present[:, 1], [True, False, True])
    assert list(X["rna"].columns) == ["g0", "g1"]


def test_align():
    X = Views({"a": frame(["x", "y"])})
    assert list(X.align(pd.Series([1, 2, 3], index=["z", "y", "x"]))) == [3, 2]
    assert list(X.align(pd.Series([5, 6])).index) == ["x", "y"]
    assert list(X.align(pd.DataFrame({"t": [1, 2], "u": [None, 1]}, ["y", "x"]))["t"]) == [2, 1]
    for y in (pd.Series([1], index=["x"]), pd.Series([1, None], index=["x", "y"])):
        with pytest.raises(ValueError, match=r"1 of 2 patients have no value.*'y'"):
            X.align(y)
    with pytest.raises(ValueError, match="no patient ids to align by"):
        Views([np.eye(2)]).align(pd.Series([1, 2], index=[1, 0]))


def test_fit_refuses_a_misaligned_or_incomplete_target():
    X, mix = Views({"a": frame(["x", "y", "z"])}), ConvexKernelCombiner()
    with pytest.raises(ValueError, match=r"row 0 is 'x' in X and 'z' in y.*X\.align"):
        mix.fit(X, pd.Series([0, 1, 1], index=["z", "y", "x"]))
    for y in ([0, np.nan, np.nan], ["a", None, np.nan], ["a", np.nan, np.nan]):
        with pytest.raises(ValueError, match="2 of 3 patients have no value"):
            mix.fit(X, y)
    with pytest.raises(ValueError, match="X has 3 patients, but y has 2"):
        mix.fit(X, [0, 1])
    mix.fit(X, pd.Series([0, 1, 1], index=[7, 3, 5]))


def test_split():
    X = Views({"first": frame(IDS), "rna": frame(IDS, 6), "last": frame(IDS)})
    sets = {"up/down": ["g3", "g1", "other"], "tiny": ["g0"], "B": {"g4", "g5"}}
    with pytest.warns(UserWarning, match="1 of 3 sets match fewer than 2.*'tiny'"):
        parts = X[2:].split("rna", sets, min_size=2)
    assert parts.names == ["first", "up_down", "B", "last"]
    pd.testing.assert_frame_equal(parts["up_down"], frame(IDS, 6)[["g1", "g3"]][2:])
    with pytest.raises(ValueError, match="named like 'g0'"):
        X.split("rna", {"set": ["TP53"]})
    with pytest.raises(ValueError, match="Two views would be named 'last'"):
        X.split("rna", {"last": ["g0"]}, min_size=1)


def test_pickling_keeps_everything():
    X = Views({"a": frame(["x", "y"]), "b": frame(["y"])}, join="outer")[[1, 0, 1]]
    again = pickle.loads(pickle.dumps(X))
    pd.testing.assert_frame_equal(again["b"], X["b"])
    assert repr(again) == "Views(3 patients; a: 2 columns; b: 2 columns, 1 absent)"


def test_in_asks_for_a_views_name():
    X = Views({"rna": np.ones((3, 2)), "protein": None})
    assert [name in X for name in ("rna", "protein", "mirna")] == [True, True, False]


def test_the_advice_for_a_table_of_labels_keeps_patients_with_gaps():
    X = Views({"rna": pd.DataFrame({"g": [1.0, 2, 3]}, ["a", "b", "c"])})
    y = pd.DataFrame({"time": [1, 2], "note": np.nan}, ["c", "a"])
    with pytest.raises(ValueError, match="have no value in y") as caught:
        X.align(y)
    advice = str(caught.value).rpartition(": ")[2].rstrip(".")
    assert list(eval(advice, {"X": X, "y": y}).align(y)["time"]) == [2, 1]
