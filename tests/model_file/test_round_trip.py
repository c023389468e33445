"""A reloaded model is the model that was saved."""

import copy
import datetime as dt
import os
import pickle
import stat

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy import sparse as sp
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.metrics import make_scorer, r2_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from kernel_mix import (
    ConvexKernelCombiner,
    KernelMixClassifier,
    KernelMixGaussianProcessRegressor,
    KernelMixRegressor,
    Views,
    load_model,
    save_model,
)
from kernel_mix import kernels as k
from kernel_mix.weights import EasyMKL
from tests.model_file import cases
from tests.model_file.cases import (
    GENES,
    IDS,
    NEW,
    SIGNAL,
    THREE,
    TRAIN,
    TWO,
    Case,
    N,
    assert_same,
    genes,
    numbers,
    outputs,
    split,
)
from tests.model_file.layout import array, unpack


def round_trip(case, path):
    model = case.fit()
    save_model(model, path, overwrite=True)
    loaded = load_model(path)
    assert type(loaded) is type(model)
    for X in case.new:
        assert_same(outputs(loaded, X), outputs(model, X))
    return model, loaded


def quick(kernels="rbf", **settings):
    return KernelMixRegressor(kernels, None, cv=2, **settings)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.kmx"


@pytest.fixture(scope="module")
def fitted():
    return split(quick(), {"rna": genes(0)}, SIGNAL).fit()


@pytest.mark.parametrize("build", cases.FIXTURES)
def test_a_reloaded_model_has_the_same_predictions_and_attributes(build, path):
    model, loaded = round_trip(case := build(), path)
    pd.testing.assert_frame_equal(*(m.novelty(case.new[0]) for m in (loaded, model)), atol=1e-6)
    public = {name for name in vars(model) if name[0] != "_"}
    assert public - set(vars(loaded)) <= {"cv_results_"}
    assert repr(loaded) == repr(model)
    assert repr(loaded.choices_.plans) == repr(model.choices_.plans)
    np.testing.assert_equal(*({**vars(m.choices_), "plans": None} for m in (loaded, model)))
    pd.testing.assert_series_equal(loaded.view_weights_, model.view_weights_)
    pd.testing.assert_frame_equal(loaded.summary(), model.summary(), atol=1e-9)
    assert list(loaded.bank_.X.ids) == list(model.bank_.X.ids)


@pytest.mark.parametrize("build", [cases.precomputed_svm, cases.low_rank_classifier])
def test_a_reloaded_model_can_be_saved_copied_and_refitted(build, path, tmp_path):
    case = build()
    model, loaded = round_trip(case, path)
    save_model(loaded, tmp_path / "again.kmx")
    again = load_model(tmp_path / "again.kmx")
    refitted = clone(loaded).fit(case.X, case.y)
    for other in (again, pickle.loads(pickle.dumps(loaded)), copy.deepcopy(loaded), refitted):
        for X in case.new:
            assert_same(outputs(other, X), outputs(model, X))


def test_the_documented_layout_and_formulas_give_the_predictions(path):
    train, new = numbers(0)[TRAIN], numbers(0)[NEW]
    model = quick(k.RBF(), preprocess="standardize").fit(train, SIGNAL[TRAIN])
    save_model(model, path)
    document, data = unpack(path)
    stored = document["model"]
    view, solution = stored["views"][0], stored["solution"]
    rows = array(view["values"], data)[array(view["rows"], data)]

    def squares(A):
        return (((A[:, None] - rows) / rows.std(axis=0)) ** 2).sum(axis=2)

    width = np.median(squares(rows)[np.triu_indices(len(rows), 1)])
    K = np.exp(-squares(new) / width) / (1 - np.exp(-squares(rows) / width).mean())
    expected = K @ array(solution["coef"], data) + array(solution["intercept"], data)
    np.testing.assert_allclose(load_model(path).predict(new), expected[:, 0], atol=1e-9)
    assert stored["kernels"][0]["kernel"]["parameters"] == {"sigma": "median"}
    assert stored["kernels"][0]["steps"][0]["parameters"] == {"center": True}


RING = np.roll(np.eye(5), 1, axis=0) + np.roll(np.eye(5), -1, axis=0)
GRAPHS = {
    "array": RING,
    "lists": RING.tolist(),
    "sparse": sp.coo_matrix(RING),
    "frame": pd.DataFrame(RING, GENES, GENES).iloc[::-1],
    "edge table": pd.DataFrame({"a": GENES[:3], "b": GENES[2:], "weight": [1, 2, 3.5]}),
    "edge array": np.array([GENES[:4], GENES[1:]]).T,
    "edge dict": {"a": pd.Series(GENES[:3]), "b": GENES[2:]},
}


@pytest.mark.parametrize("form", GRAPHS)
def test_every_form_of_graph(form, path):
    round_trip(split(quick(k.Diffusion(GRAPHS[form])), {"rna": genes(0)}, SIGNAL), path)


WORDS = np.array(["A", "C", "G"])[np.abs(numbers(0)).astype(int) % 3]
BLOCKS = {
    "float16": ("rbf", numbers(0).astype(np.float16)),
    "long double": ("rbf", numbers(0).astype(np.longdouble)),
    "big-endian": ("rbf", numbers(0).astype(">f8")),
    "booleans": ("tanimoto", numbers(0) > 0),
    "sparse float32": ("auto", sp.csc_matrix(cases.counts(0).astype(np.float32))),
    "sparse frame": ("linear", genes(0).clip(0).astype(pd.SparseDtype(float, 0))),
    "repeated names": ("rbf", genes(0).set_axis(list("aabbc"), axis=1)),
    "two-level names": ("rbf", pd.concat({"a": genes(0), "b": genes(1)}, axis=1)),
    "numbered names": ("rbf", genes(0).set_axis([7157, 672, 1, 2, 3], axis=1)),
    "unnamed text": ("hamming", WORDS),
    "sequences": ("hamming", ["".join(row) for row in WORDS]),
    "arrow": ("clinical", cases.clinical().iloc[:, [0, 1, 2, 7, 9, 10, 11]]),
    "ordered bands": ("clinical", pd.DataFrame({"band": pd.cut(SIGNAL, 4)}, IDS)),
    "cell frames": (
        "mean_embedding",
        [pd.DataFrame(c, columns=["a", "b"]) for c in cases.clouds(0)],
    ),
    "cell lists": ("mean_embedding", [cloud.tolist() for cloud in cases.clouds(0)]),
    "sets": ("mean_embedding", [set(cloud[:, 0]) for cloud in cases.clouds(0)]),
    "a stack": ("mean_embedding", np.stack([cloud[:2] for cloud in cases.clouds(0)])),
    "absent objects": ("mean_embedding", [None, *cases.clouds(0)[1:]]),
    "sparse kernel": ("precomputed", sp.csr_array(cases.gram(0))),
    "float32 kernel": ("precomputed", cases.gram(0).astype(np.float32)),
}


@pytest.mark.parametrize("form", BLOCKS)
def test_every_form_of_view(form, path):
    kernel, block = BLOCKS[form]
    if form == "arrow":
        pytest.importorskip("pyarrow")
        block = block.convert_dtypes(dtype_backend="pyarrow")
    model = quick({"view": kernel, "other": "linear"})
    round_trip(split(model, {"view": block, "other": genes(1)}, SIGNAL), path)


@pytest.mark.parametrize(
    "labels",
    [
        TWO,
        TWO.astype(object),
        TWO.astype("S"),
        THREE.astype(np.uint8),
        THREE.astype(float),
        THREE.astype(object),
        THREE.astype(str),
        SIGNAL > 0,
        (SIGNAL > 0).astype(object),
        np.array(["ü\n", "", "\ud800"], dtype=object)[THREE],
        np.array([dt.date(2020, 1, day) for day in (1, 2, 3)])[THREE],
    ],
    ids=lambda labels: f"{labels.dtype}-{type(labels[0]).__name__}",
)
def test_labels_keep_their_type(labels, path):
    case = split(KernelMixClassifier("rbf", cv=2), {"rna": genes(0)}, labels)
    model, loaded = round_trip(case, path)
    assert loaded.classes_.dtype.kind == model.classes_.dtype.kind
    assert repr(loaded.classes_.tolist()) == repr(model.classes_.tolist())


@pytest.mark.parametrize(
    "ids",
    [
        pd.Index(np.arange(N)[::-1] * 7),
        pd.Index(np.arange(N) + 1.0),
        pd.Index([f"{number:03}" for number in range(N)], dtype="string"),
        pd.Index([*range(5, 20), *IDS[15:]]),
        pd.MultiIndex.from_product([list("abc"), range(10)]),
        pd.date_range("2020", periods=N),
        pd.CategoricalIndex(IDS),
    ],
    ids=lambda ids: ids.inferred_type,
)
def test_columns_are_found_by_any_kind_of_id(ids, path):
    kernel = pd.DataFrame(cases.gram(0), ids, ids)
    X = Views({"network": kernel})
    new = [X[NEW], {"network": kernel.iloc[NEW, ::-1]}]
    _, loaded = round_trip(Case(quick("precomputed"), X[TRAIN], SIGNAL[TRAIN], new), path)
    assert list(loaded.bank_.X.ids) == list(ids[TRAIN])


def test_a_view_that_no_training_patient_has(path):
    blocks = {"rna": genes(0), "late": genes(1).iloc[NEW]}
    round_trip(split(quick(), blocks, SIGNAL), path)


@settings(max_examples=10, derandomize=True, deadline=None, database=None, phases=[Phase.generate])
@given(data=st.data())
def test_any_mix_of_settings_and_patients(data, tmp_path_factory):
    def one_of(*options):
        return data.draw(st.sampled_from(options))

    name = data.draw(st.text(st.characters(exclude_characters="/_"), min_size=1, max_size=4))
    absent = data.draw(st.lists(st.integers(0, N - 1), max_size=8))
    kernel, block = one_of(
        ("auto", genes(2).astype(np.float32)),
        (k.Polynomial(2) * k.Cosine(), genes(2)),
        ("clinical", cases.clinical()),
        ("precomputed", pd.DataFrame(cases.gram(2), IDS, IDS)),
    )
    X = Views({"first": genes(1), name: block.drop(IDS[absent])}, join="outer")
    rows = one_of(TRAIN, np.sort(TRAIN), np.append(TRAIN, TRAIN[:5]))
    options = {
        "kernels": {name: kernel},
        "weights": one_of("auto", None, "alignf", {"first": 1.0}),
        "normalize": one_of("variance", "trace", "cosine"),
        "on_indefinite": one_of("raise", "clip"),
    }
    tuned = {"learner": one_of("ridge", "svm"), "cv": 2, "n_components": one_of(None, 10)}
    model, y = one_of(
        (KernelMixClassifier, THREE),
        (KernelMixRegressor, SIGNAL),
        (KernelMixGaussianProcessRegressor, SIGNAL),
    )
    model = model(**options, **({} if model is KernelMixGaussianProcessRegressor else tuned))
    case = Case(model, X[rows], y[rows], [X])
    round_trip(case, tmp_path_factory.mktemp("model") / "model.kmx")


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array, pd.DataFrame])
@pytest.mark.parametrize("views", [None, {"a": [0, -1], "b": np.arange(5) % 4 > 0}])
def test_plain_tables(form, views, path):
    table = numbers(0)
    case = Case(quick(views=views), form(table[TRAIN]), SIGNAL[TRAIN], [form(table[NEW])])
    _, loaded = round_trip(case, path)
    with pytest.raises(ValueError, match="expecting 5 features"):
        loaded.predict(table[:, :4])


def test_sample_weights_serve_patients_who_lack_a_view(path):
    case = split(quick(), {"a": genes(0), "b": genes(1)}, SIGNAL)
    model = case.model.fit(case.X, case.y, sample_weight=np.arange(len(TRAIN)))
    save_model(model, path)
    new = {"a": genes(0).iloc[NEW], "b": None}
    assert_same(outputs(load_model(path), new), outputs(model, new))
    assert IDS[TRAIN[0]].encode() not in path.read_bytes()  # of weight 0


def test_nested_settings_come_back(path):
    model = KernelMixClassifier(weights=EasyMKL(lam=0.3), cv=2).set_params(kernels__a__sigma=2.5)
    model, loaded = round_trip(split(model, {"a": genes(0), "b": genes(1)}, TWO), path)
    assert loaded.get_params()["weights__lam"] == 0.3
    assert loaded.get_params()["kernels__a__sigma"] == 2.5


@pytest.mark.parametrize(
    "setting",
    [
        {"cv": KFold(2)},
        {"scoring": make_scorer(r2_score)},
        {"random_state": np.random.RandomState(0)},
        {"views": {"a": lambda table: [0, 1]}},
    ],
    ids=lambda setting: next(iter(setting)),
)
def test_code_that_only_tuning_used_is_left_out_and_stops_a_refit(setting, path):
    case = Case(quick().set_params(**setting), numbers(0), SIGNAL, [numbers(1)])
    _, loaded = round_trip(case, path)
    with pytest.raises(ValueError, match="<not stored: "):
        clone(loaded).fit(case.X, case.y)


def test_no_other_patient_is_in_the_file(path):
    table = pd.DataFrame({"age": SIGNAL, "site": ["a", "b"] * 15}, IDS)
    table.iloc[NEW, 1] = "only-held-out"
    kernel = pd.DataFrame(numbers(1) @ numbers(1).T, IDS, IDS)
    blocks = {"rna": genes(3), "table": table.astype({"site": "category"}), "kernel": kernel}
    save_model(split(quick("auto"), blocks, SIGNAL).fit(), path)
    raw = path.read_bytes()

    def traces(row):
        cells = numbers(3)[row, 0], SIGNAL[row], kernel.iloc[TRAIN[0], row]
        return [IDS[row].encode() in raw, *(cell.tobytes() in raw for cell in cells)]

    assert np.all([traces(row) for row in TRAIN])
    assert not np.any([traces(row) for row in NEW])
    assert b"only-held-out" not in raw


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_only_the_owner_can_read_it_even_in_place_of_a_public_file(fitted, path):
    path.write_text("earlier")
    path.chmod(0o666)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        save_model(fitted, path)
    assert path.read_text() == "earlier"
    save_model(fitted, path, overwrite=True)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_metadata(fitted, path):
    save_model(fitted, path, metadata={"type": "array", "n": np.int64(3), "ü": ({"a": None},)})
    assert load_model(path).metadata_ == {"type": "array", "n": 3, "ü": [{"a": None}]}
    save_model(fitted, path, overwrite=True)
    assert load_model(path).metadata_ == {}


@pytest.mark.parametrize("metadata", [[1], {1: 2}, {"a": {1: 2}}, {"a": np.nan}, {"a": object()}])
def test_metadata_that_would_not_come_back_is_refused(metadata, fitted, path):
    with pytest.raises(ValueError, match="metadata must be a dict with text keys"):
        save_model(fitted, path, metadata=metadata)


def overlap(A, B):
    return A @ B.T


class MyRBF(k.RBF):
    pass


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kernels": overlap}, "'rna' uses the function 'overlap'.*precomputed view"),
        ({"kernels": k.RBF() + overlap}, "the function 'overlap'"),
        ({"kernels": MyRBF()}, "type MyRBF"),
        ({"kernels": k.ExponentialDistance(lambda u, v: abs(u - v).sum())}, "'<lambda>'"),
        ({"preprocess": SimpleImputer()}, "type SimpleImputer.*before fit"),
    ],
)
def test_code_is_refused_with_the_way_out(settings, message, path):
    model = split(quick(**settings), {"rna": genes(0)}, SIGNAL).fit()
    with pytest.raises(ValueError, match=message):
        save_model(model, path)
    assert not list(path.parent.iterdir())


def test_other_things_are_refused_with_the_way_out(path):
    with pytest.raises(ValueError, match=r"cannot hold a Pipeline.*joblib"):
        save_model(make_pipeline(ConvexKernelCombiner(), SVC()), path)
    with pytest.raises(ValueError, match="Save its best_estimator_"):
        save_model(
            GridSearchCV(quick(), {}, cv=2, scoring=lambda *_: 0).fit(numbers(0), SIGNAL), path
        )
    with pytest.raises(NotFittedError):
        save_model(quick(), path)
    table = pd.DataFrame({"odd": [object(), object()] * 15})
    with pytest.raises(ValueError, match="training data hold an object of type object"):
        save_model(quick("clinical").fit(table, SIGNAL), path)
    assert not list(path.parent.iterdir())


def test_a_model_that_its_file_would_not_reproduce_is_not_saved(path):
    model = split(quick(), {"rna": genes(0)}, SIGNAL).fit()
    model.choices_.plans[0].kernel.set_params(sigma=0.5)
    with pytest.raises(ValueError, match="'rna' cannot be rebuilt"):
        save_model(model, path)
    assert not path.exists()
