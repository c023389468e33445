import gc
from collections import Counter
from functools import partial
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

from kernel_mix import ConvexKernelCombiner, Views, clear_cache, simplex_grid
from kernel_mix.bank.cache import CACHE
from kernel_mix.kernels import RBF, Kernel
from kernel_mix.preprocessing import Step

Y = np.arange(100) % 2
WEIGHTS = {"mix__weights": simplex_grid(3, 3), "svc__C": [1, 10]}


def blocks(seed=0):
    return list(np.random.default_rng(seed).normal(size=(3, 100, 4)))


@pytest.fixture
def builds(monkeypatch):
    """The number of rows of each square distance matrix that gets computed."""
    clear_cache()
    sizes, measure = [], RBF.measure

    def counting(self, A, B):
        sizes.extend([len(A)] * (A is B))
        return measure(self, A, B)

    monkeypatch.setattr(RBF, "measure", counting)
    return sizes


def search(X, grid=WEIGHTS, kernels="auto", preprocess="standardize"):
    mix = ConvexKernelCombiner(kernels, preprocess=preprocess, normalize="variance")
    pipe = Pipeline([("mix", mix), ("svc", SVC(kernel="precomputed"))])
    return GridSearchCV(pipe, grid, refit=False).fit(X, Y).cv_results_["mean_test_score"]


def test_each_kernel_is_built_once_a_fold_for_all_weights_and_bandwidths(builds):
    search(Views(blocks()), {**WEIGHTS, "mix__kernels__sigma": [1, "median"]})
    assert builds == [80] * 15


def test_untouched_distances_are_computed_once_a_search(builds):
    search(Views(blocks()), preprocess=None)
    assert builds == [100] * 3


def test_a_plain_function_is_called_once_a_fold():
    calls = []

    def linear(A, B):
        calls.append(len(A))
        return A @ B.T

    search(Views(blocks()), kernels=linear)
    assert sorted(calls) == [20] * 15 + [80] * 15


@pytest.mark.parametrize("grid", [WEIGHTS, {"mix__weights": ["alignf"], "svc__C": range(1, 13)}])
def test_a_cache_just_too_small_keeps_what_fits(builds, monkeypatch, grid):
    X = Views(blocks())
    monkeypatch.setenv("KERNEL_MIX_CACHE_MB", "0")
    expected, uncached = search(X, grid), len(builds)
    builds.clear()
    monkeypatch.setenv("KERNEL_MIX_CACHE_MB", "1")  # the 15 kernels and their test rows need more
    assert_allclose(search(X, grid), expected)
    assert len(builds) < uncached / 3  # evicting the least recently used would save none
    assert CACHE.size <= 1e6


def test_a_finished_search_makes_way(builds, monkeypatch):
    monkeypatch.setenv("KERNEL_MIX_CACHE_MB", "2.2")  # room for one search
    first, second = Views(blocks(0)), Views(blocks(1))
    search(first)
    builds.clear()
    search(second)
    assert len(builds) <= 30


def test_entries_go_with_their_views_and_single_fits_leave_none(builds):
    X = Views(blocks())
    search(X)
    assert CACHE.size > 0
    del X
    gc.collect()
    ConvexKernelCombiner().fit(blocks()).transform(blocks(1))
    assert CACHE.size == 0


def test_the_key_covers_targets_captured_settings_and_frozen_steps():
    values = blocks()[0]
    X = Views([values])
    for column in (0, 1):
        mix = ConvexKernelCombiner("linear", preprocess=SelectKBest(k=1))
        K = mix.fit_transform(X, values[:, column] > 0)
        assert_allclose(K, np.outer(values[:, column], values[:, column]))

    settings = {}

    def scaled(A, B):
        return factor * settings["factor"] * A @ B.T

    for factor, settings["factor"] in [(1, 1), (2, 1), (2, 3)]:
        K = ConvexKernelCombiner(scaled).fit_transform(X)
        assert_allclose(K, factor * settings["factor"] * values @ values.T)

    for reference in blocks(2):
        scaler = StandardScaler().fit(reference)
        K = ConvexKernelCombiner("linear", preprocess=FrozenEstimator(scaler)).fit_transform(X)
        assert_allclose(K, scaler.transform(values) @ scaler.transform(values).T)


def in_a_dict_beside_a_loop():
    settings = {}

    def kernel(A, B):
        K = np.empty((len(A), len(B)))
        for row, a in enumerate(A):
            K[row] = settings["factor"] * B @ a
        return K

    return kernel, partial(settings.__setitem__, "factor")


def in_an_attribute(owner):
    return lambda A, B: owner.factor * A @ B.T, partial(setattr, owner, "factor")


def in_a_submodule():
    package, settings = ModuleType("lab"), ModuleType("lab.settings")
    package.settings = settings
    return lambda A, B: package.settings.factor * A @ B.T, partial(setattr, settings, "factor")


def in_the_kernels_class():
    class Scaled(Kernel):
        def compute(self, A, B):
            return self.factor * A @ B.T

    return Scaled(), partial(setattr, Scaled, "factor")


def in_an_object_that_cannot_be_pickled():
    class Scaled:
        def __call__(self, A, B):
            return self.factor * A @ B.T

    kernel = Scaled()
    return kernel, partial(setattr, kernel, "factor")


def in_a_refitted_model():
    model = StandardScaler()
    return lambda A, B: model.mean_[0] * A @ B.T, lambda factor: model.fit([[factor]])


def behind_many_helpers():
    kernel, change = in_an_attribute(SimpleNamespace())
    for _ in range(8):
        kernel = (lambda inner: lambda A, B: inner(A, B))(kernel)
    return kernel, change


@pytest.mark.parametrize(
    "make",
    [
        in_a_dict_beside_a_loop,
        lambda: in_an_attribute(ModuleType("settings")),
        lambda: in_an_attribute(type("Settings", (), {})),
        lambda: in_an_attribute(lambda: None),
        in_a_submodule,
        in_the_kernels_class,
        in_an_object_that_cannot_be_pickled,
        in_a_refitted_model,
        behind_many_helpers,
    ],
)
def test_a_changed_setting_is_seen_wherever_the_kernel_reads_it(make):
    kernel, change = make()
    values = blocks()[0]
    X = Views([values])
    for factor in (2, 3):
        change(factor)
        K = ConvexKernelCombiner(kernel).fit_transform(X)
        assert_allclose(K, factor * values @ values.T)


def test_a_step_that_calls_a_refitted_model_is_not_recalled():
    values, scaler = blocks()[0], StandardScaler()
    X = Views([values])
    for reference in blocks(2):
        scores = scaler.fit(reference).transform(values)
        mix = ConvexKernelCombiner("linear", preprocess=FunctionTransformer(scaler.transform))
        assert_allclose(mix.fit_transform(X), scores @ scores.T)


def test_a_users_step_or_subclass_may_read_the_target():
    class Signed(Step):
        def learn(self, X, y):
            self.column_ = np.argmax(y @ X)

        def apply(self, X):
            return X[:, [self.column_]]

    values = blocks()[0]
    X = Views([values])
    for column in values.T:
        K = ConvexKernelCombiner("linear", preprocess=Signed()).fit_transform(X, column)
        assert_allclose(K, np.outer(column, column))


def test_tallies_of_calls_are_not_settings():
    by_size, total = Counter(), 0

    class Counted(Kernel):
        calls = 0

        def compute(self, A, B):
            nonlocal total
            total += 1
            type(self).calls += 1
            by_size[len(A)] = by_size.get(len(A), 0) + 1
            return A @ B.T

    search(Views(blocks()), kernels=Counted())
    assert (by_size, total, Counted.calls) == ({20: 15, 80: 15}, 30, 30)


@pytest.mark.parametrize("offset", [0, 1e6])
def test_linear_and_rbf_kernels_of_a_fold_share_their_products(offset):
    arrays = np.random.default_rng(0).normal(offset, size=(2, 12, 40))
    X = Views(list(arrays))
    bank = ConvexKernelCombiner([["linear", RBF(9)]] * 2).make_bank(X[:9], cache=False)
    held_out = X[9:]
    bank.expect(held_out)
    for view, A in zip(X.names, arrays, strict=True):
        expected = {"linear": A @ A.T, "rbf": np.exp(-cdist(A, A, "sqeuclidean") / 81)}
        for kernel, K in expected.items():
            assert_allclose(bank.train_matrix(f"{view}/{kernel}"), K[:9, :9])
            assert_allclose(bank.matrix(f"{view}/{kernel}", held_out), K[9:, :9])


def test_a_weight_learner_and_the_fusion_share_one_build(builds):
    ConvexKernelCombiner(weights="alignf").fit(blocks(), Y)
    assert (builds, CACHE.size) == ([100] * 3, 0)
