import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist, pdist
from sklearn.base import clone
from sklearn.compose import make_column_selector
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from kernel_mix import (
    AdditiveKernelCombiner,
    ConvexKernelCombiner,
    KernelScaleWarning,
    NotPSDError,
    ProductKernelCombiner,
    TooLargeError,
    Views,
)
from kernel_mix.kernels import RBF, Clinical, Linear, Precomputed

RNG = np.random.default_rng(0)
IDS = [f"p{i}" for i in range(20)]
RNA = pd.DataFrame(RNG.normal(size=(20, 4)), IDS, ["g1", "g2", "g3", "g4"])
MIRNA = pd.DataFrame(RNG.normal(size=(20, 3)), IDS, ["m1", "m2", "m3"])
BLOCKS = {"rna": RNA, "mirna": MIRNA}


def pair(entry, diagonal=1.0):
    return np.array([[diagonal, entry], [entry, diagonal]])


def gram(A, B=None):
    return np.asarray(A) @ np.asarray(A if B is None else B).T


def median_rbf(new, train):
    distances = pdist(train, "sqeuclidean")
    return np.exp(-cdist(new, train, "sqeuclidean") / np.median(distances[distances > 0]))


@parametrize_with_checks(
    [
        ConvexKernelCombiner(),
        ConvexKernelCombiner("linear", preprocess="standardize", normalize="variance"),
        AdditiveKernelCombiner(normalize="cosine"),
        ProductKernelCombiner(),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_fusion_check_values():
    K = ConvexKernelCombiner(weights=[0.25, 0.75]).fit_transform([pair(0.2), pair(0.8)])
    assert_allclose(K, pair(0.65))
    assert_allclose(np.linalg.eigvalsh(K), [0.35, 1.65])
    K = ConvexKernelCombiner(weights=[0.25, 0.75]).fit_transform([pair(0.1), pair(0.9)])
    assert K[0, 1] == pytest.approx(0.7)

    three = [pair(0.2), pair(0.6), pair(0.9)]
    with pytest.warns(KernelScaleWarning, match="'view0' has 20 times the variance of 'view1'"):
        ConvexKernelCombiner().fit([pair(0), pair(0.95)])
    mix = ConvexKernelCombiner(weights=[0.2, 0.3, 0.5])
    assert mix.fit_transform(three)[0, 1] == pytest.approx(0.67)
    assert_allclose(mix.contributions(three)[:, 0, 1], [0.04, 0.18, 0.45])
    assert_allclose(mix.fit_transform([7 * K for K in three]), 7 * pair(0.67))


def test_scales_are_warned_of_and_summarised():
    blocks, mix = [pair(0.4), pair(40, 100)], ConvexKernelCombiner()
    with pytest.warns(KernelScaleWarning, match="normalize"):
        assert mix.fit_transform(blocks)[0, 1] == pytest.approx(20.2)
    assert_allclose(mix.contributions(blocks)[:, 0, 1], [0.2, 20])
    expected = pd.DataFrame(
        {
            "weight": [0.5, 0.5, 1],
            "min": [0.4, 40, 20.2],
            "max": [1, 100, 50.5],
            "mean_diagonal": [1, 100, 50.5],
            "trace": [2, 200, 101.0],
            "min_eigenvalue": [0.6, 60, 30.3],
            "variance": [0.3, 30, 15.15],
            "variance_share": [1 / 101, 100 / 101, 1],
            "n_absent": 0,
        },
        pd.Index(["view0", "view1", "fused"], name="kernel"),
    )
    pd.testing.assert_frame_equal(mix.summary(), expected)
    assert mix.fit_transform([pair(0.4), 0.1 * pair(40, 100)])[0, 1] == pytest.approx(2.2)
    ConvexKernelCombiner(normalize="variance").fit(blocks)
    ConvexKernelCombiner(weights=[0, 1]).fit(blocks)


def test_siblings():
    a, b = gram(RNA), gram(MIRNA)
    assert_allclose(AdditiveKernelCombiner("linear").fit_transform(BLOCKS), a + b)
    assert_allclose(AdditiveKernelCombiner("linear", [2, 3]).fit_transform(BLOCKS), 2 * a + 3 * b)
    product = ProductKernelCombiner("linear").fit(Views(BLOCKS)[:15])
    assert_allclose(product.transform(Views(BLOCKS)[15:]), (a * b)[15:, :15])
    assert product.summary().loc["fused", "trace"] == pytest.approx((a * b)[:15, :15].trace())
    with pytest.raises(ValueError, match="non-negative"):
        AdditiveKernelCombiner(weights=[1, -1]).fit(BLOCKS)


@pytest.mark.parametrize("normalize", ["trace", "variance", "cosine"])
@pytest.mark.parametrize("precomputed", [False, True])
def test_normalisation_uses_training_constants(normalize, precomputed):
    values = RNA.to_numpy() + 1
    values[[2, 17]] = 0
    K = gram(values)
    train, roots = K[:15, :15], np.sqrt(K.diagonal())
    roots[[2, 17]] = np.inf
    expected = {
        "trace": K / train.diagonal().mean(),
        "variance": K / (train.diagonal().mean() - train.mean()),
        "cosine": K / np.outer(roots, roots),
    }[normalize]
    X, mix = (
        Views([K if precomputed else values]),
        ConvexKernelCombiner("linear", normalize=normalize),
    )
    assert_allclose(mix.fit_transform(X[:15]), expected[:15, :15])
    assert_allclose(mix.transform(X[15:]), expected[15:, :15])
    assert_allclose(mix.bank_.diagonal("view0", X[15:]), expected.diagonal()[15:])


@pytest.mark.parametrize("normalize", [None, "trace", "variance", "cosine"])
@pytest.mark.parametrize("value", [0, 0.1])
def test_a_constant_view_stays_finite(normalize, value):
    K = ConvexKernelCombiner("linear", normalize=normalize).fit_transform([np.full((9, 7), value)])
    assert np.ptp(K) < 1e-12
    assert 0 <= K.max() < 1 + 1e-12


def test_absent_patients_stand_at_the_mean_in_feature_space():
    absent = ["p1", "p4", "p17"]
    X = Views({"rna": RNA, "mirna": MIRNA.drop(absent)}, join="outer")
    seen = MIRNA[:15].drop(absent[:2])
    filled = MIRNA.drop(absent).reindex(IDS).fillna(seen.mean())
    expected = gram(filled, filled[:15]) / seen.var(ddof=0).sum()
    mix = ConvexKernelCombiner("linear", {"mirna": 1}, normalize="variance")
    K = mix.fit_transform(X[:15])
    assert_allclose(K, expected[:15])
    assert_array_equal(K, K.T)
    assert_allclose(mix.transform(X[15:]), expected[15:])
    assert_allclose(mix.transform({"rna": RNA[:2], "mirna": None}), expected[[17, 17]])
    assert list(mix.summary()["n_absent"]) == [0, 2, 2]
    sigma = ConvexKernelCombiner().fit(X[:15]).kernels_["mirna"].sigma_
    assert sigma**2 == pytest.approx(np.median(pdist(seen, "sqeuclidean")))


def test_a_view_that_no_training_patient_has():
    X = Views({"rna": RNA, "mirna": MIRNA[15:]}, join="outer")
    with pytest.warns(UserWarning, match="No training patient has view 'mirna'"):
        mix = ConvexKernelCombiner("linear").fit(X[:15])
    assert_allclose(mix.transform(X[15:]), gram(RNA[15:], RNA[:15]) / 2)


def test_settings_go_by_name():
    mix = ConvexKernelCombiner({"mirna": "linear"}, {"mirna": 0.2, "rna": 0.8}, normalize="trace")
    K = mix.fit_transform(BLOCKS)
    assert_allclose(
        K, 0.8 * median_rbf(RNA, RNA) + 0.2 * gram(MIRNA) / gram(MIRNA).diagonal().mean()
    )
    assert (mix.kernel_names_, list(mix.weights_)) == (["rna", "mirna"], [0.8, 0.2])
    by_series = ConvexKernelCombiner(weights=pd.Series({"mirna": 0.2, "rna": 0.8})).fit(BLOCKS)
    assert list(by_series.weights_) == [0.8, 0.2]
    for setting, value in [("weights", 1), ("kernels", "rbf"), ("preprocess", "log1p")]:
        with pytest.raises(ValueError, match=f"{setting} names 'rnaa'.*'rna', 'mirna'"):
            ConvexKernelCombiner(**{setting: {"rnaa": value}}).fit(BLOCKS)


def test_several_kernels_on_a_view_with_their_own_preprocessing():
    mix = ConvexKernelCombiner(
        {"rna": ["linear", RBF(1), RBF(2)], "mirna": {"plain": "linear"}},
        preprocess={"rna/linear": "standardize"},
        normalize="trace",
    ).fit(BLOCKS)
    assert mix.kernel_names_ == ["rna/linear", "rna/rbf_1", "rna/rbf_2", "mirna/plain"]
    parts = 4 * mix.contributions(BLOCKS)
    assert_allclose(parts[0], gram(StandardScaler().fit_transform(RNA)) / 4)
    assert_allclose(parts[2], np.exp(-cdist(RNA, RNA, "sqeuclidean") / 4))


def test_a_kernel_of_weight_zero_is_not_built():
    def explode(A, B):
        raise AssertionError

    mix = ConvexKernelCombiner(["linear", explode], [1, 0]).fit(BLOCKS)
    assert list(mix.kernels_) == ["rna"]
    assert not mix.contributions(BLOCKS)[1].any()


def test_auto():
    table = pd.DataFrame({"age": range(20), "sex": ["f", "m"] * 10}, IDS)
    square = pd.DataFrame(RNG.normal(size=(20, 20)), IDS).add_prefix("g")
    blocks = [RNA, table, gram(RNA), square, sparse.csr_matrix(RNA), sparse.eye(20)]
    mix = ConvexKernelCombiner(preprocess="standardize", normalize="variance").fit(blocks)
    kinds = [type(kernel) for kernel in mix.kernels_.values()]
    assert kinds == [RBF, Clinical, Precomputed, RBF, RBF, Precomputed]
    with pytest.raises(ValueError, match=r"'view0' is square.*'rbf'.*'precomputed'"):
        mix.fit([square.to_numpy()])
    assert isinstance(mix.fit(gram(RNA)).kernels_["view0"], RBF)


@pytest.mark.parametrize("kernels", ["auto", "rbf", RBF(), ["rbf", "rbf"], {"rna": RBF()}, {}])
def test_nested_parameters_never_alter_the_users_objects(kernels):
    before = repr(kernels)
    mix = ConvexKernelCombiner(kernels).set_params(kernels__rna__sigma=3, kernels__sigma=2)
    assert mix.get_params()["kernels__rna__sigma"] == 3
    fitted = clone(mix).fit(BLOCKS).kernels_
    assert (fitted["rna"].sigma_, fitted["mirna"].sigma_) == (3, 2)
    swapped = clone(mix).set_params(kernels__mirna="linear").fit(BLOCKS).kernels_
    assert isinstance(swapped["mirna"], Linear)
    assert repr(kernels) == before
    with pytest.raises(ValueError, match="sigmaa"):
        mix.set_params(kernels__sigmaa=1).fit(BLOCKS)


def test_supervised_preprocessing_gets_training_targets_and_nested_parameters():
    y, selector = (RNA["g3"] > 0).to_numpy(), SelectKBest(k=3)
    X = Views({"rna": RNA.drop("p0"), "mirna": MIRNA}, join="outer", ids=IDS)
    mix = ConvexKernelCombiner("linear", [1, 0], preprocess=[SimpleImputer(), selector])
    K = mix.set_params(preprocess__k=1).fit(X[:15], y[:15]).transform(X[15:])
    assert_allclose(K[:, 1:], gram(RNA[["g3"]][15:], RNA[["g3"]][1:15]))
    assert selector.k == 3
    assert not hasattr(selector, "scores_")


def test_features_and_views_are_matched_by_name_at_prediction():
    mix = ConvexKernelCombiner(preprocess="standardize").fit(BLOCKS)
    shuffled = {"extra": RNA, "mirna": MIRNA, "rna": RNA[["g3", "g1", "g4", "g2"]].assign(z="text")}
    assert_allclose(mix.transform(shuffled), mix.transform(BLOCKS))
    assert_allclose(mix.transform([RNA.to_numpy(), MIRNA.to_numpy()]), mix.transform(BLOCKS))
    for new, message in [
        ({"rna": RNA.drop(columns="g2"), "mirna": MIRNA}, "View 'rna' lacks 1 .*'g2'"),
        ({"rna": RNA, "mirnaa": MIRNA}, "lacks the views 'mirna'.*None"),
        ({"rna": RNA.to_numpy()[:, :2], "mirna": MIRNA}, "'rna' has 2 features, but had 4"),
        ({"rna": None, "mirna": None, "extra": RNA}, "no view at all"),
        (RNA, "got one table"),
    ]:
        with pytest.raises(ValueError, match=message):
            mix.transform(new)


@pytest.mark.parametrize(
    "views",
    [
        {"rna": list(RNA), "mirna": list(MIRNA)},
        {"rna": slice("g1", "g4"), "mirna": make_column_selector("^m")},
        {"rna": slice(0, 4), "mirna": [-3, -2, -1]},
        {"rna": np.arange(7) < 4, "mirna": range(4, 7)},
    ],
)
def test_a_plain_table_with_selectors(views):
    table = RNA.join(MIRNA)
    expected = ConvexKernelCombiner().fit(Views(BLOCKS)[:15]).transform(Views(BLOCKS)[15:])
    mix = ConvexKernelCombiner(views=views).fit(table[:15])
    for new in (table[15:], table.iloc[15:, ::-1], table.to_numpy()[15:], Views(BLOCKS)[15:]):
        assert_allclose(mix.transform(new), expected)
    with pytest.raises(ValueError, match=r"View 'mirna' lacks 1 .*'m2'"):
        mix.transform(table.drop(columns="m2"))


@pytest.mark.parametrize("preprocess", [None, "standardize", ["log1p", "standardize"]])
def test_sparse_equals_dense(preprocess):
    counts = np.random.default_rng(0).poisson(0.3, (20, 30))
    mix = ConvexKernelCombiner({"v": ["rbf", "linear"]}, preprocess=preprocess, normalize="trace")
    dense, thin = Views({"v": counts}), Views({"v": sparse.coo_matrix(counts)})
    assert_allclose(mix.fit(thin[:15]).transform(thin), mix.fit(dense[:15]).transform(dense))


@pytest.mark.parametrize(
    "as_block", [lambda frame: frame, lambda f: f.astype(pd.SparseDtype(float, 0))]
)
@pytest.mark.parametrize(
    ("value", "preprocess"), [(np.inf, None), (-np.inf, "standardize"), (np.nan, None)]
)
def test_a_bad_cell_is_located(value, preprocess, as_block):
    spoilt = RNA.copy()
    spoilt.loc["p7", "g2"] = value
    blocks, mix = (
        {"rna": as_block(spoilt), "mirna": MIRNA},
        ConvexKernelCombiner(preprocess=preprocess),
    )
    with pytest.raises(ValueError, match=r"View 'rna'.*patient 'p7', feature 'g2'"):
        mix.fit(blocks)
    with pytest.raises(NotFittedError):
        mix.transform(BLOCKS)
    with pytest.raises(ValueError, match=r"View 'rna'.*patient 'p7', feature 'g2'"):
        mix.fit(BLOCKS).transform(blocks)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kernels": "gauss"}, "Unknown kernel 'gauss'.*rbf"),
        ({"kernels": ["rbf"]}, "1 kernels for 2 views"),
        ({"kernels": RBF(-1)}, "View 'rna': RBF's sigma"),
        ({"kernels": lambda A, B: A}, r"View 'rna'.*\(20, 20\)"),
        ({"kernels": lambda A, B: -A @ B.T}, "Kernel 'rna' is not positive"),
        ({"kernels": lambda A, B: np.nan * A @ B.T}, "View 'rna'.*NaN"),
        ({"preprocess": "zscore"}, "Unknown preprocessing step 'zscore'.*standardize"),
        ({"preprocess": "log1p"}, "View 'rna': Negative values"),
        ({"normalize": True}, "normalize must be"),
        ({"on_indefinite": "ignore"}, "'raise' or 'clip'"),
        ({"weights": [0.6, 0.6]}, "sum to 1"),
        ({"views": {"a": [0]}}, "already has the views"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        ConvexKernelCombiner(**settings).fit(BLOCKS)


def test_text_given_to_a_numeric_kernel_points_to_the_clinical_one():
    with pytest.raises(ValueError, match=r"View 'c': RBF needs numbers.*'sex'.*clinical"):
        ConvexKernelCombiner("rbf").fit({"c": RNA.assign(sex="f")})


def test_indefinite_kernels():
    bad = np.array([[1, 2, 0], [2, 1, 0], [0, 0, 1.0]])
    with pytest.raises(NotPSDError, match=r"'net'.*eigenvalue is -1,"):
        ConvexKernelCombiner().fit({"net": bad})
    mix = ConvexKernelCombiner("precomputed", on_indefinite="clip")
    clipped = np.array([[1.5, 1.5, 0], [1.5, 1.5, 0], [0, 0, 1]])
    assert_allclose(mix.fit_transform([bad]), clipped, atol=1e-12)
    assert_allclose(mix.transform([[[1, 0, 3]]]), [[0.5, 0.5, 3]])
    mix.set_params(normalize="cosine")
    assert_allclose(mix.fit_transform([bad])[:2], mix.transform(Views([bad])[:2]), atol=1e-12)
    for matrix, message in [(np.triu(bad), "not symmetric"), (1 - np.eye(3), "distances")]:
        with pytest.raises(NotPSDError, match=message):
            mix.fit([matrix])


@pytest.mark.parametrize("offset", [0, 1e8])
@pytest.mark.parametrize("preprocess", [None, "standardize"])
def test_held_out_patients_do_not_touch_the_training_kernel(preprocess, offset):
    def training_kernel(change):
        values = RNA.to_numpy() + offset
        K = gram(MIRNA)
        values[15:] *= change
        K[15:] *= change
        K[:, 15:] *= change
        mix = ConvexKernelCombiner(
            {"view0": ["rbf", "linear"]}, preprocess=preprocess, normalize="variance"
        )
        return mix.fit_transform(Views([values, K])[:15])

    assert_array_equal(training_kernel(1), training_kernel(-1000))


def test_a_held_out_patients_empty_cell_does_not_fail_the_fit():
    values = RNA.to_numpy().copy()
    values[19, 0] = np.nan
    K = ConvexKernelCombiner().fit_transform(Views([values])[:15])
    assert_allclose(K, median_rbf(values[:15], values[:15]))


def test_a_pickled_combiner_holds_training_patients_only():
    values, K = RNA.to_numpy(), gram(MIRNA)
    X = Views({"rna": values, "net": K, "named": pd.DataFrame(K, IDS, IDS)})
    mix = ConvexKernelCombiner(weights=[0.5, 0.5, 0], normalize="trace").fit(X[:15])
    saved = pickle.dumps(mix)
    assert values[3].tobytes() in saved
    assert not any(x in saved for x in (values[17].tobytes(), K[3, 17].tobytes(), b"p17"))
    for again in (pickle.loads(saved), copy.deepcopy(pickle.loads(saved))):
        assert_allclose(again.transform(X[15:]), mix.transform(X[15:]))
        pd.testing.assert_frame_equal(again.summary(), mix.summary())


def test_nothing_that_the_caller_passes_or_receives_is_shared():
    def spoil(A, B):
        K = A @ B.T
        A *= 0
        return K

    values, weights = RNA.to_numpy().copy(), np.array([0.5, 0.5])
    mix = ConvexKernelCombiner(
        {"view0": [spoil, "linear"]}, weights, preprocess=StandardScaler(copy=False)
    )
    X = Views([values])
    mix.fit_transform(X)[:] = 0
    mix.weights_[:] = 1
    assert_allclose(clone(mix).fit_transform(X), gram(StandardScaler().fit_transform(RNA)))
    assert_array_equal(values, RNA)


def test_threads_change_nothing():
    X = Views([RNA, MIRNA, RNA + 1])
    threaded = ConvexKernelCombiner(n_jobs=2, preprocess="standardize").fit(X[:15]).transform(X)
    assert_array_equal(
        threaded, ConvexKernelCombiner(preprocess="standardize").fit(X[:15]).transform(X)
    )


def test_repeated_predictions_of_one_patient_agree_with_the_batch():
    mix = ConvexKernelCombiner(preprocess="standardize").fit({v: b[:12] for v, b in BLOCKS.items()})
    rows = [mix.transform({v: b[i : i + 1] for v, b in BLOCKS.items()}) for i in range(20)]
    assert_allclose(np.vstack(rows), mix.transform(BLOCKS))


def test_too_many_patients_are_refused_before_allocating():
    with pytest.raises(TooLargeError, match=r"8,000\.0 GB each.*KernelMixFeatures"):
        ConvexKernelCombiner().fit(np.zeros((10**6, 1)))


def test_clinical_tables_with_arrow_text_and_interval_levels():
    table = pd.DataFrame({"sex": list("fmf"), "age": pd.cut([30, 50, 70], [20, 40, 60, 80])})
    table["sex"] = table["sex"].astype("string[pyarrow]")
    expected = [[1, 0.25, 0.5], [0.25, 1, 0.25], [0.5, 0.25, 1]]
    assert_allclose(ConvexKernelCombiner().fit_transform([table]), expected)


def test_a_dok_matrix_is_a_table_although_it_is_a_dict():
    assert_allclose(ConvexKernelCombiner("linear").fit_transform(sparse.dok_array(RNA)), gram(RNA))
