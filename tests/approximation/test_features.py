"""`Φ Φᵀ` against the exact fused kernel."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist, pdist
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from kernel_mix import (
    ConvexKernelCombiner,
    KernelMixFeatures,
    KernelScaleWarning,
    NotPSDError,
    TooLargeError,
    Views,
)
from kernel_mix.approximation.sampling import draw
from kernel_mix.datasets import make_multiomics
from kernel_mix.kernels import RBF, Laplacian

RECIPE = {"preprocess": "standardize", "normalize": "variance"}
RNG = np.random.default_rng(0)
A, B = RNG.normal(size=(300, 4)), RNG.normal(size=(300, 3))


def relative_error(features, K):
    return np.linalg.norm(features @ features.T - K) / np.linalg.norm(K)


@parametrize_with_checks(
    [KernelMixFeatures(), KernelMixFeatures(n_components=9, method="fourier", **RECIPE)]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("method", "sizes", "last"),
    [("nystroem", (10, 40, 160, 300), 1e-8), ("fourier", (50, 400, 3200, 25600), 0.02)],
)
def test_converges_to_the_formula(method, sizes, last):
    K = 0.3 * np.exp(-cdist(A, A, "sqeuclidean") / 4) + 0.7 * np.exp(-cdist(B, B, "cityblock") / 2)
    mix = KernelMixFeatures([RBF(2), Laplacian(0.5)], (0.3, 0.7), method=method)
    errors = []
    for size in sizes:
        features = mix.set_params(n_components=size).fit_transform([A, B])
        assert features.shape[1] == mix.n_components_ <= size
        errors.append(relative_error(features, K))
    assert (np.diff(errors) < 0).all()
    assert errors[-1] < last


def mixed_cohort(n=60):
    rng = np.random.default_rng(1)
    numbers, hidden = rng.normal(size=(n, 6)), rng.normal(size=(n, 5))
    numbers[::7] = np.nan
    blocks = {
        "numbers": numbers,
        "ranks": rng.normal(size=(n, 5)),
        "sparse": sparse.random_array((n, 30), density=0.2, rng=rng).tocsr(),
        "clinical": pd.DataFrame({"age": rng.uniform(size=n), "sex": rng.choice(["f", "m"], n)}),
        "cells": [rng.normal(size=(3 + i % 3, 2)) for i in range(n)],
        "given": hidden @ hidden.T,
    }
    kernels = {"numbers": ["rbf", "linear"], "ranks": "kendall", "cells": "mean_embedding"}
    return Views(blocks), np.arange(n) % 2, kernels


@pytest.mark.parametrize("normalize", ["trace", "cosine", "variance"])
@pytest.mark.parametrize("weights", [None, "alignment", {"numbers/rbf": 0.4, "given": 0.6}])
def test_exact_when_every_patient_is_a_landmark(normalize, weights):
    X, y, kernels = mixed_cohort()
    settings = {"preprocess": {"numbers": "standardize"}, "normalize": normalize}
    exact = ConvexKernelCombiner(kernels, weights, **settings)
    mix = KernelMixFeatures(kernels, weights, n_components=45, **settings)
    train = mix.fit_transform(X[:45], y[:45])
    assert_allclose(train @ train.T, exact.fit_transform(X[:45], y[:45]), atol=1e-8)
    assert_allclose(mix.transform(X[45:]) @ train.T, exact.transform(X[45:]), atol=1e-6)
    assert_allclose(mix.weights_, exact.weights_)


def test_few_landmarks_keep_the_kernel_of_all_patients():
    """Ten landmarks span a linear kernel of rank 7, so any other scaling would show."""
    Za, Zb = ((M - M.mean(axis=0)) / M.std(axis=0) for M in (A, B))
    features = KernelMixFeatures("linear", n_components=10, **RECIPE).fit_transform([A, B])
    assert features.shape == (300, 7)
    assert_allclose(features @ features.T, Za @ Za.T / 8 + Zb @ Zb.T / 6, atol=1e-9)
    mix = KernelMixFeatures(n_components=5).fit([A])
    assert mix.kernels_["view0"].sigma_ == pytest.approx(np.median(pdist(A, "sqeuclidean")) ** 0.5)


def test_large_cohort_is_preprocessed_by_more_patients_than_the_kernels_see():
    values = np.random.default_rng(0).normal(5, [1, 10, 100], (3000, 3))
    Z = (values - values.mean(axis=0)) / values.std(axis=0)
    mix = KernelMixFeatures("linear", n_components=5, preprocess="standardize").fit(values)
    features = mix.transform(values[:50])
    assert_allclose(features @ features.T, Z[:50] @ Z[:50].T, atol=1e-9)
    assert len(pickle.dumps(mix)) < values.nbytes / 10


def test_weights_are_learned_on_a_subsample():
    X, y = make_multiomics(2500, 10, n_informative=1, n_redundant=0)
    mix = KernelMixFeatures(weights="alignf", n_components=20, **RECIPE).fit(X, y)
    assert mix.weights_[0] > 0.9
    assert mix.weight_learner_.converged_


@pytest.mark.parametrize(("method", "size"), [("nystroem", 150), ("fourier", 20000)])
def test_absent_views_stand_at_the_mean(method, size):
    X, _ = make_multiomics(200, 3, absent=0.3)
    features = KernelMixFeatures(n_components=size, method=method, **RECIPE).fit_transform(X)
    assert relative_error(features, ConvexKernelCombiner(**RECIPE).fit_transform(X)) < 0.02


@pytest.mark.parametrize("method", ["nystroem", "fourier"])
def test_a_row_does_not_depend_on_the_batch(method):
    X, _ = make_multiomics(2600, 5, absent=0.2)
    mix = KernelMixFeatures(n_components=900, method=method, **RECIPE).fit(X[:1000])
    features = pickle.loads(pickle.dumps(mix)).transform(X)  # more than one chunk
    for row in (0, 1500, 2599):
        assert_allclose(mix.transform(X[[row]])[0], features[row], atol=1e-8)


@pytest.mark.parametrize("form", ["rows", "rectangle", "labelled", "rounded"])
def test_precomputed_blocks(form):
    K, ids = A @ A.T, [f"p{i}" for i in range(300)]
    K = K.astype(np.float32) if form == "rounded" else K
    frame, train = pd.DataFrame(K, ids, ids), np.arange(250)[::-1]
    X = Views([frame if form == "labelled" else K])
    mix = KernelMixFeatures(n_components=20)
    features = mix.fit_transform(X[train])
    new = {"rectangle": [K[250:, train]], "labelled": [frame.iloc[250:, ::-1]]}.get(form, X[250:])
    new = pickle.loads(pickle.dumps(mix)).transform(new)
    assert_allclose(new @ features.T, K[250:, train], atol=1e-4)


def test_indefinite_kernels():
    noise = np.random.default_rng(0).normal(0, 0.02, (300, 300))
    K = np.exp(-cdist(A, A, "sqeuclidean") / 8) + noise + noise.T
    with pytest.raises(NotPSDError):
        KernelMixFeatures(n_components=5).fit([K])
    values, vectors = np.linalg.eigh(K)
    clipped = vectors * np.maximum(values, 0) @ vectors.T
    for size, most in [(100, 0.12), (300, 1e-8)]:
        features = KernelMixFeatures(n_components=size, on_indefinite="clip").fit_transform([K])
        assert relative_error(features, clipped) < most


@pytest.mark.parametrize(
    ("values", "sigma"), [(A + 1e8, 2), (A * 1e-14, 2e-14), (A, 0.05), (np.ones((30, 2)), 1)]
)
def test_offsets_units_narrow_bandwidths_and_duplicates(values, sigma):
    features = KernelMixFeatures(RBF(sigma)).fit_transform(values)
    expected = np.exp(-cdist(values, values, "sqeuclidean") / sigma**2)
    assert_allclose(features @ features.T, expected, atol=1e-7)


def test_zero_kernel():
    assert_array_equal(
        KernelMixFeatures("linear").fit_transform(np.zeros((5, 2))), np.zeros((5, 1))
    )


def test_rare_views_and_classes_are_drawn():
    rare = np.full((5000, 1), np.nan)
    rare[[7, 99]] = 1
    classes = (np.arange(5000) == 4321).astype(int)
    rows = draw(Views([np.ones((5000, 2)), rare]), 40, np.random.RandomState(0), classes)
    assert len(set(rows)) == 40
    assert {7, 99, 4321} <= set(rows)


def test_in_a_search_with_pandas_output():
    X, y = make_multiomics(200, 10, n_informative=1, n_redundant=0)
    mix = KernelMixFeatures(n_components=30, **RECIPE).set_output(transform="pandas")
    grid = {"mix__weights": [(0, 1), (1, 0)], "mix__kernels__sigma": [3, 6]}
    search = GridSearchCV(Pipeline([("mix", mix), ("ridge", RidgeClassifier())]), grid, cv=3)
    assert search.fit(X, y).best_params_["mix__weights"] == (1, 0)
    assert search.best_estimator_[0].transform(X).index.equals(X.ids)


def test_warns_of_scales():
    with pytest.warns(KernelScaleWarning):
        KernelMixFeatures("linear").fit([A, 100 * B])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_components": 0}, "whole number"),
        ({"n_components": 2.5}, "whole number"),
        ({"method": "svd"}, "'nystroem' or 'fourier'"),
        ({"method": "fourier", "kernels": ["rbf", "linear"]}, "'view1' is Linear.*nystroem"),
        ({"method": "fourier", "n_components": 1}, "each of the 2 kernels"),
        ({"weights": (0.5, 0.6)}, "sum"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        KernelMixFeatures(**settings).fit([A, B])


def test_too_many_landmarks_are_refused():
    with pytest.raises(TooLargeError, match="Lower n_components"):
        KernelMixFeatures(n_components=10**6).fit(np.zeros((10**6, 1)))
