"""An informative view, its duplicate, a noise view, and a view scaled by 100."""

import numpy as np
import pandas as pd
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, SVR

from kernel_mix import (
    ConvexKernelCombiner,
    KernelGridSearchCV,
    KernelMixClassifier,
    KernelMixRegressor,
    KernelScaleWarning,
    ProductKernelCombiner,
    Views,
    simplex_grid,
)
from kernel_mix.datasets import make_multiomics
from kernel_mix.inspection import explain, kernel_similarity, view_importance, weight_stability
from kernel_mix.inspection.anatomy import Anatomy


@pytest.fixture(scope="module")
def planted():
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    signal = rng.normal(size=(200, 5)) + y[:, None]
    noise, other = rng.normal(size=(2, 200, 5))
    return Views({"signal": signal, "twin": signal, "noise": noise, "scaled": 100 * other}), y


def svm(**settings):
    return make_pipeline(ConvexKernelCombiner(**settings), SVC(kernel="precomputed"))


def test_summary_shows_that_one_kernel_dominates_at_equal_weights():
    small = np.array([[1, 0.4], [0.4, 1]])
    with pytest.warns(KernelScaleWarning):
        table = ConvexKernelCombiner().fit({"small": small, "large": 100 * small}).summary()
    np.testing.assert_allclose(table["weight"], [0.5, 0.5, 1])
    np.testing.assert_allclose(table["min"], [0.4, 40, 20.2])
    np.testing.assert_allclose(table["min_eigenvalue"], [0.6, 60, 30.3])
    np.testing.assert_allclose(table["variance"], [0.3, 30, 15.15])
    np.testing.assert_allclose(table["variance_share"], [1 / 101, 100 / 101, 1])


def test_a_scaled_view_takes_the_variance_but_has_no_importance(planted):
    X, y = planted
    with pytest.warns(KernelScaleWarning):
        raw = make_pipeline(ConvexKernelCombiner("linear"), KernelRidge(kernel="precomputed")).fit(
            X[:120], y[:120]
        )
    fair = svm(kernels="linear", normalize="variance").fit(X[:120], y[:120])
    assert raw[0].summary().loc["scaled", "variance_share"] > 0.999
    np.testing.assert_allclose(fair[0].summary()["variance_share"][:4], 0.25)
    for model in (raw, fair):
        table = view_importance(model, X[120:], y[120:], n_repeats=100)["importance"]
        assert table["twin"] == pytest.approx(table["signal"], rel=0.15)
        assert table["signal"] > 3 * table[["noise", "scaled"]].abs().max()


def test_quick_variance_shares_are_those_of_summary_with_absent_views():
    X, y = make_multiomics(60, 5, absent=0.3)
    model = KernelMixClassifier().fit(X, y)
    np.testing.assert_allclose(
        Anatomy.of(model).variance_shares, model.summary()["variance_share"][:-1]
    )


def test_similarity_is_the_cosine_of_centred_kernels(planted):
    X, y = planted
    table = kernel_similarity(svm(kernels="linear", normalize="variance").fit(X, y), y)
    centred = [block - block.mean(axis=0) for block in [*(X[n] for n in X.names), np.eye(2)[y]]]
    flat = np.array([(block @ block.T).ravel() for block in centred])
    flat /= np.linalg.norm(flat, axis=1, keepdims=True)
    np.testing.assert_allclose(table, flat @ flat.T, atol=1e-12)
    assert list(table) == [*X.names, "target"]
    assert table.loc["signal", "twin"] == pytest.approx(1)


def test_similarity_by_view_and_of_a_constant_kernel(planted):
    X = Views({"a": planted[0]["signal"], "flat": np.ones((200, 2))})
    mix = ConvexKernelCombiner({"a": ["linear", "rbf"]}, normalize="variance").fit(X)
    assert list(kernel_similarity(mix)) == ["a/linear", "a/rbf", "flat"]
    np.testing.assert_allclose(kernel_similarity(mix, by="view"), [[1, 0], [0, 0]])


def test_weights_over_resamples_favour_the_signal_and_split_evenly_between_twins(planted):
    X, y = planted
    table = weight_stability(svm(weights="alignf", normalize="variance"), X, y, n_resamples=6)
    assert table.shape == (6, 4)
    np.testing.assert_allclose(table.sum(axis=1), 1)
    np.testing.assert_allclose(table["signal"], table["twin"])
    assert table["signal"].min() > 0.4
    assert table["signal"].std() > 0


def test_resamples_hold_half_of_the_groups_whole(planted):
    X, y = planted
    seen = []

    class Spy(ConvexKernelCombiner):
        def fit(self, X, y=None):
            seen.append(X.ids.to_numpy())
            return super().fit(X, y)

    weight_stability(Spy(), X, y, groups=np.arange(200) // 4, n_resamples=2)
    assert [sorted(pd.Series(rows // 4).value_counts()) for rows in seen] == [[4] * 25] * 2


def test_terms_are_the_weighted_kernels_times_the_dual_coefficients(planted):
    X, y = planted
    model = svm(weights=[0.5, 0, 0.3, 0.2]).fit(X[:120], y[:120])
    table, learner = explain(model, X[120:]), model[-1]
    parts = model[0].contributions(X[120:])[:, :, learner.support_] @ learner.dual_coef_[0]
    np.testing.assert_allclose(table[X.names], parts.T, atol=1e-10)
    np.testing.assert_allclose(table["intercept"], learner.intercept_[0])
    assert list(table.index) == list(range(120, 200))


@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize(
    ("model", "settings"),
    [
        (
            make_pipeline(
                ConvexKernelCombiner(), SVC(kernel="precomputed", decision_function_shape="ovo")
            ),
            {"n_classes": 4},
        ),
        (
            make_pipeline(
                ConvexKernelCombiner().set_output(transform="pandas"), SVR(kernel="precomputed")
            ),
            {"task": "regression"},
        ),
        (KernelGridSearchCV(svm(), {"convexkernelcombiner__weights": simplex_grid(4, 2)}), {}),
        (KernelMixClassifier(), {"n_classes": 3}),
        (KernelMixRegressor(learner="svm"), {"task": "regression"}),
    ],
)
def test_terms_add_up_to_the_decision_value(model, settings, center):
    X, y = make_multiomics(70, 6, absent=0.2, **settings)
    table = explain(model.fit(X[:50], y[:50]), X[50:], center=center)
    expected = getattr(model, "decision_function", model.predict)(X[50:])
    np.testing.assert_allclose(table.sum(axis=1), expected.ravel(), atol=1e-9)
    if center:
        terms = table[X.names].to_numpy().reshape(20, -1, 4)
        assert np.abs(terms).max(axis=1)[~X[50:].present].max() < 1e-12


def test_pairs_are_named_and_a_model_without_a_split_is_refused():
    X, y = make_multiomics(45, 4, n_classes=3)
    y = y.map(dict(enumerate("abc")))
    assert list(explain(svm().fit(X, y), X[:1]).loc["p00"].index) == ["a vs b", "a vs c", "b vs c"]
    for model in (
        make_pipeline(ConvexKernelCombiner(), KNeighborsClassifier()),
        make_pipeline(ProductKernelCombiner(), SVC(kernel="precomputed")),
    ):
        with pytest.raises(ValueError, match="no exact split"):
            explain(model.fit(X, y), X)
