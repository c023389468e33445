"""Every kernel through the combiner and stock scikit-learn searches."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse as sp
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from kernel_mix import ConvexKernelCombiner, NotPSDError, Views
from kernel_mix import kernels as k
from tests.kernels.cases import CASES, RING, take
from tests.shared_data import read_cohort

N = 24
TRAIN, NEW = list(range(16)), list(range(16, N))
Y = np.random.default_rng(1).normal(size=N)
FOLDS = KFold(3)


def case(name):
    kernel, make = CASES[name]
    return kernel, make(np.random.default_rng(0), N)


def search(kernel, X, grid, **settings):
    mix = ConvexKernelCombiner(kernel, **settings)
    pipeline = Pipeline([("mix", mix), ("ridge", KernelRidge(kernel="precomputed"))])
    grid = {f"mix__kernels__{parameter}": values for parameter, values in grid.items()}
    scoring = "neg_mean_squared_error"
    return GridSearchCV(pipeline, grid, scoring=scoring, cv=FOLDS, error_score="raise").fit(X, Y)


@pytest.mark.parametrize("name", CASES)
def test_training_and_new_patients(name):
    kernel, data = case(name)
    train = take(data, TRAIN)
    expected = clone(kernel).fit(train)(data, train)
    by_name = name in k.KERNELS and name != "diffusion"
    mix, X = ConvexKernelCombiner(name if by_name else kernel), Views({"v": data})
    assert_allclose(mix.fit_transform(X[TRAIN]), expected[TRAIN], atol=1e-10)
    assert_allclose(mix.transform(X[NEW]), expected[NEW], atol=1e-10)
    assert_allclose(mix.transform({"v": take(data, NEW[:1])}), expected[NEW[:1]], atol=1e-10)


@pytest.mark.parametrize("name", [name for name in k.KERNELS if name in CASES])
def test_absent_patients_stand_at_the_training_mean(name):
    kernel, data = case(name)
    absent = [4, 20]
    present = [row for row in TRAIN if row not in absent]
    K = clone(kernel).fit(take(data, present))(data)
    mixing = np.eye(N)
    mixing[absent] = np.isin(range(N), present) / len(present)
    if isinstance(data, list):
        data = [None if row in absent else item for row, item in enumerate(data)]
    else:
        data = pd.DataFrame(data).mask(pd.Series(np.isin(range(N), absent)), axis=0)
    X = Views({"v": data, "other": Y[:, None]})
    mix = ConvexKernelCombiner({"v": kernel}, weights=[1, 0])
    expected = (mixing @ K @ mixing.T)[:, TRAIN]
    assert_allclose(mix.fit_transform(X[TRAIN]), expected[TRAIN], atol=1e-10)
    assert_allclose(mix.transform(X[NEW]), expected[NEW], atol=1e-10)


@pytest.mark.parametrize(
    ("name", "grid"),
    [
        ("polynomial", {"degree": [1, 2], "coef0": [0, 1]}),
        ("rbf", {"sigma": [2, "median"]}),
        ("laplacian", {"lam": [0.3, "median"]}),
        ("exponential_distance", {"metric": ["seuclidean", "braycurtis"], "lam": [1, "median"]}),
        ("hamming", {"lam": [0.3, "median"]}),
        ("diffusion", {"graph": [RING, RING[:3]], "beta": [0.1, 1]}),
        ("mallows", {"lam": [0.3, "median"]}),
        ("cayley", {"lam": np.log([2, 3, 9.5])}),
        ("weighted_kendall", {"weighting": ["additive", "top"], "k": [3, 5]}),
        ("high_order_kendall", {"order": [2, 3]}),
        ("mean_embedding", {"base__sigma": [1, "median"], "outer": [None, "rbf"]}),
        ("mean_embedding", {"base": ["linear"], "outer": ["rbf"], "sigma": [1, "median"]}),
        ("persistence_scale_space", {"sigma": [0.2, "median"], "universal": [False, True]}),
        ("persistence_indicator", {"lam": [0.3, "median"], "max_death": [None, 2]}),
    ],
)
def test_a_grid_search_by_name_equals_a_hand_loop(name, grid):
    _, data = case(name)
    results = search(name, Views({"v": data}), grid).cv_results_
    for params, score in zip(results["params"], results["mean_test_score"], strict=True):
        own = {key.removeprefix("mix__kernels__"): value for key, value in params.items()}
        errors = []
        for train, test in FOLDS.split(Y):
            K = k.as_kernel(name).set_params(**own).fit(take(data, train))(data, take(data, train))
            predicted = K[test] @ np.linalg.solve(K[train] + np.eye(len(train)), Y[train])
            errors.append(np.mean((predicted - Y[test]) ** 2))
        assert -score == pytest.approx(np.mean(errors))


@pytest.mark.parametrize(
    ("name", "grid", "preprocess", "n_cohort_matrices"),
    [
        ("kendall", {}, "standardize", 1),
        ("tanimoto", {}, None, 1),
        ("mallows", {"lam": [0.1, 1, "median"]}, "standardize", 1),
        ("cayley", {"lam": np.log([2, 3])}, None, 1),
        ("hamming", {"lam": [0.1, "median"]}, None, 1),
        ("laplacian", {"lam": [0.1, "median"]}, "log1p", 1),
        ("rbf", {"sigma": [1, 2, "median"]}, None, 1),
        ("exponential_distance", {"metric": ["braycurtis"], "lam": [1, "median"]}, None, 1),
        ("diffusion", {"graph": [RING], "beta": [1, 2]}, None, 2),
        ("mean_embedding", {"base__sigma": [1], "outer": ["rbf"], "sigma": [1, 2]}, None, 1),
        ("persistence_scale_space", {"sigma": [1], "universal": [False, True]}, None, 1),
        ("persistence_indicator", {"lam": [1, "median"]}, None, 1),
    ],
)
def test_what_is_free_of_the_fold_is_computed_once(
    name, grid, preprocess, n_cohort_matrices, monkeypatch
):
    sizes = count_measures(k.KERNELS[name], monkeypatch)
    data = CASES[name][1](np.random.default_rng(7), N)  # no other test has cached these
    search(name, Views({"v": data}), grid, preprocess=preprocess)
    assert sizes == [(N, N)] * n_cohort_matrices


def test_a_new_bandwidth_recomputes_no_distance_after_a_fitted_step(monkeypatch):
    sizes = count_measures(k.Laplacian, monkeypatch)
    X = Views({"v": np.random.default_rng(8).normal(size=(N, 5))})
    search("laplacian", X, {"lam": [0.1, 1, "median"]}, preprocess="standardize")
    assert sorted(sizes) == [(8, 16)] * 3 + [(16, 16)] * 3 + [(N, N)]


def count_measures(kernel_class, monkeypatch):
    sizes, measure = [], kernel_class.measure

    def counted(self, A, B):
        matrix = measure(self, A, B)
        sizes.append(matrix.shape)
        return matrix

    monkeypatch.setattr(kernel_class, "measure", counted)
    return sizes


@pytest.mark.parametrize("name", [name for name, (kernel, _) in CASES.items() if kernel.reads_raw])
def test_a_blanket_preprocess_leaves_raw_kernels_alone(name):
    kernel, data = case(name)
    K = ConvexKernelCombiner(kernel, preprocess="standardize").fit_transform({"v": data})
    assert_allclose(K, clone(kernel).fit(data)(data), atol=1e-10)


def test_rankings_counts_categories_and_sets_read_raw_values():
    rescaled = {"linear", "cosine", "polynomial", "rbf", "laplacian", "diffusion"}
    raw = {name for name in k.KERNELS if k.as_kernel(name).reads_raw}
    assert raw == set(k.KERNELS) - rescaled - {"exponential_distance"}
    for metric in ("braycurtis", "aitchison", "jaccard", "jensenshannon", "precomputed"):
        assert k.ExponentialDistance(metric).reads_raw


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_held_out_patients_do_not_shape_a_learned_metric(metric):
    data = np.random.default_rng(0).normal(size=(N, 3))
    changed = np.vstack([data[TRAIN], 100 * data[NEW]])
    mix = ConvexKernelCombiner(k.ExponentialDistance(metric))
    assert_allclose(*(mix.fit_transform(Views({"v": X})[TRAIN]) for X in (data, changed)))


def test_precomputed_distances_equal_the_metric_on_features():
    data = np.random.default_rng(0).normal(size=(N, 3))
    grid = {"lam": [0.5, "median"]}
    given = search(k.ExponentialDistance("precomputed"), Views({"v": cdist(data, data)}), grid)
    computed = search(k.ExponentialDistance(), Views({"v": data}), grid)
    assert_allclose(*(each.cv_results_["mean_test_score"] for each in (given, computed)))


def test_a_metric_not_known_to_be_psd_is_tested():
    data = np.random.default_rng(0).normal(size=(60, 4))
    with pytest.raises(NotPSDError):
        ConvexKernelCombiner(k.ExponentialDistance("chebyshev", 0.05)).fit_transform({"v": data})


@pytest.mark.parametrize("sparse", [False, True])
def test_diffusion_gets_the_feature_names(sparse):
    values = np.random.default_rng(0).poisson(1.0, size=(N, 3)).astype(float)
    block = pd.DataFrame(values, columns=["a", "b", "c"])
    if sparse:
        block = block.astype(pd.SparseDtype(float, 0))
    expected = k.Diffusion(sp.csr_array([[0, 0, 1], [0, 0, 0], [1, 0, 0]]))(values)
    mix = ConvexKernelCombiner(k.Diffusion([("c", "a")])).fit({"v": block})
    assert_allclose(mix.transform({"v": block[["c", "b", "a"]]}), expected, atol=1e-12)


def test_an_invalid_cayley_rate_is_refused_after_a_valid_one():
    X = Views({"v": case("cayley")[1]})
    with pytest.raises(ValueError, match="no positive semidefinite kernel on 7 features"):
        search("cayley", X, {"lam": np.log([2, 2.5])})


def test_kendall_carries_over_to_another_batch_of_prostate_samples():
    blocks, labels = read_cohort("kendall_prostate1")
    X = Views(blocks)
    labels = X.align(labels)
    y, train = labels["label"].to_numpy(), (labels["split"] == "train").to_numpy()

    def n_right(kernel, preprocess):
        mix = ConvexKernelCombiner(kernel, preprocess=preprocess)
        model = Pipeline([("mix", mix), ("svc", SVC(kernel="precomputed", C=100))])
        return (model.fit(X[train], y[train]).predict(X[~train]) == y[~train]).sum()

    assert (~train).sum() == 34
    assert n_right("kendall", None) >= 33
    assert n_right("kendall", "standardize") >= 33
    assert n_right("rbf", "standardize") == 9


def test_new_sets_need_not_have_the_size_that_all_training_sets_share():
    mix = ConvexKernelCombiner(k.MeanEmbedding("linear")).fit({"cells": [[0, 2], [1, 5]]})
    assert_allclose(mix.transform({"cells": [[1, 2, 3]]}), [[2 * 1, 2 * 3]])
