"""The low-rank classifier and regressor."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import PredefinedSplit
from sklearn.svm import SVC, SVR
from sklearn.utils.estimator_checks import parametrize_with_checks

from kernel_mix import (
    KernelMixClassifier,
    KernelMixRegressor,
    Views,
    inspection,
    load_model,
    save_model,
)
from kernel_mix.approximation.svm import linear_svm_path
from kernel_mix.datasets import make_multiomics
from kernel_mix.kernels import RBF
from kernel_mix.models import LowRankWarning, NoveltyWarning, low_rank, low_rank_learners

# The checks and some cohorts here predict far from a handful of training patients.
pytestmark = pytest.mark.filterwarnings("ignore::kernel_mix.models.NoveltyWarning")
PLAIN = {"preprocess": None, "normalize": None}


@parametrize_with_checks(
    [
        KernelMixClassifier("rbf", n_components=14, cv=2),
        KernelMixRegressor("linear", n_components=14, cv=2),
    ],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{form}_data": "Repeats change folds and landmarks."
        for form in ("dense", "sparse")
    },
)
def test_estimator_checks(estimator, check):
    check(estimator)


def ridge_by_hand(model, blocks, y, weights, sigma):
    """scikit-learn's ridge on Nyström features of the model's landmarks, as a function."""
    landmarks = np.flatnonzero(model.choices_.coef[:, 0])
    sample = [model.bank_.X[name] for name in model.bank_.X.names]

    def kernel(left, right):
        pairs = zip(left, right, strict=True)
        return np.mean([np.exp(-cdist(a, b, "sqeuclidean") / sigma**2) for a, b in pairs], axis=0)

    chosen = [block[landmarks] for block in sample]
    values, vectors = np.linalg.eigh(kernel(chosen, chosen))
    whitening = vectors / np.sqrt(values)
    ridge = Ridge(model.choices_.penalty * (1 - kernel(sample, sample).mean()))
    ridge.fit(kernel(blocks, chosen) @ whitening, y, weights / weights.mean())
    return lambda new: ridge.predict(kernel(new, chosen) @ whitening)


@pytest.fixture
def precisions(monkeypatch):
    """The precision of each pass over the patients, with single allowed at any size."""
    used, accumulate = [], low_rank_learners.accumulate

    def noting(accumulator, *rest):
        used.append(accumulator.columns.dtype)
        return accumulate(accumulator, *rest)

    monkeypatch.setattr(low_rank_learners, "accumulate", noting)
    monkeypatch.setattr(low_rank_learners, "_WORTH_SINGLE", 0)
    return used


def smooth_cohort(n, width):
    rng = np.random.default_rng(0)
    blocks = list(rng.normal(size=(2, n, width)))
    y = 1e6 + np.sin(blocks[0][:, 0]) + blocks[1][:, 1] + rng.normal(0, 0.1, n)
    return blocks, y, rng.uniform(0.2, 3, n)


@pytest.mark.parametrize("n", [300, 12_000], ids=["several folds", "one fold, several chunks"])
def test_ridge_equals_scikit_learn_on_nystroem_features(n):
    blocks, y, weights = smooth_cohort(n, 3)
    model = KernelMixRegressor(RBF(2), None, n_components=40, **PLAIN)
    model.fit(blocks, y, sample_weight=weights)
    new = [block[:100] + 0.1 for block in blocks]
    assert model.n_components_ == np.count_nonzero(model.choices_.coef) == 40
    expected = ridge_by_hand(model, blocks, y, weights, 2)(new)
    assert_allclose(model.predict(new), expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("width", "sigma", "least_pivot", "passes"),
    [(30, 8, 0.01, "ff"), (3, 8, 0.01, "dd"), (3, 8, 0, "ffd")],
    ids=["well conditioned", "ill conditioned", "found out afterwards"],
)
def test_single_precision_only_where_harmless(
    precisions, monkeypatch, width, sigma, least_pivot, passes
):
    monkeypatch.setattr(low_rank_learners, "_LEAST_PIVOT", least_pivot)
    blocks, y, weights = smooth_cohort(6000, width)
    model = KernelMixRegressor(RBF(sigma), None, n_components=60, **PLAIN)
    model.fit(blocks, y, sample_weight=weights)
    assert "".join(np.dtype(dtype).char for dtype in precisions) == passes
    new = [block[:100] for block in blocks]
    expected = ridge_by_hand(model, blocks, y, weights, sigma)(new)
    assert_allclose(model.predict(new), expected, rtol=0, atol=1e-3)


@pytest.mark.parametrize("task", ["classes", "numbers"])
def test_svm_equals_libsvm(task):
    rng = np.random.default_rng(0)
    features, weights = rng.normal(1, 1, (150, 5)), rng.uniform(0.5, 2, 150)
    y = features[:, 0] - features[:, 1] + rng.normal(size=150)
    y = np.sign(y) if task == "classes" else y
    hinge = np.where(y > 0, 1, -np.inf), np.where(y > 0, np.inf, -1)
    lower, upper = hinge if task == "classes" else (y - 0.1, y + 0.1)
    alphas = np.array([0.1, 30])
    path = linear_svm_path(features.copy(), lower[:, None], upper[:, None], weights, alphas)
    for alpha, w, b in zip(alphas, *path, strict=True):
        peer = (SVC if task == "classes" else SVR)(kernel="linear", C=1 / alpha, tol=1e-6)
        peer.fit(features, y, weights)

        def loss(w, b, alpha=alpha):
            fitted = features @ w.ravel() + b
            return alpha / 2 * np.vdot(w, w) + weights @ abs(fitted - fitted.clip(lower, upper))

        assert loss(w, b) == pytest.approx(loss(peer.coef_, peer.intercept_), rel=1e-3)
        assert_allclose(w.ravel(), peer.coef_.ravel(), atol=0.06)


@pytest.fixture(scope="module")
def cohort():
    X, y = make_multiomics(9000, 10, n_classes=3, noise=1.5)
    return X[:6000], y.iloc[:6000], X[6000:], y.iloc[6000:]


@pytest.fixture(scope="module")
def fitted(cohort):
    return KernelMixClassifier("rbf", n_components=150).fit(*cohort[:2])


@pytest.mark.parametrize("learner", ["ridge", "svm"])
def test_as_accurate_as_the_exact_model(cohort, learner):
    X, y, X_new, y_new = cohort
    exact = KernelMixClassifier("rbf", None, learner=learner)
    low = clone(exact).set_params(n_components=150)
    scores = [model.fit(X[:500], y.iloc[:500]).score(X_new, y_new) for model in (exact, low)]
    assert (exact.n_components_, low.n_components_) == (None, 150)
    assert scores[1] > scores[0] - 0.01


def test_probabilities_are_calibrated(cohort, fitted):
    probabilities, y = fitted.predict_proba(cohort[2]), cohort[3]
    is_right = probabilities.argmax(axis=1) == y
    assert probabilities.max(axis=1).mean() == pytest.approx(is_right.mean(), abs=0.02)
    for power in (0.75, 1.33):
        bent = probabilities**power / (probabilities**power).sum(axis=1, keepdims=True)
        assert log_loss(y, probabilities) < log_loss(y, bent)


def test_weights_novelty_and_inspection(cohort, fitted):
    X, y = cohort[2][:200], cohort[3].iloc[:200]
    assert fitted.view_weights_.sum() == pytest.approx(1)
    assert fitted.view_weights_["noise0"] < 0.05
    assert_allclose(
        inspection.explain(fitted, X).sum(axis=1).to_numpy().reshape(len(X), -1),
        fitted.decision_function(X),
        atol=1e-9,
    )
    assert inspection.view_importance(fitted, X, y)["importance"].idxmax() == "informative1"
    shifted = {name: X[name] + 20 * (name == "informative1") for name in X.names}
    with pytest.warns(NoveltyWarning, match="informative1"):
        fitted.predict(shifted)
    assert fitted.novelty(X).max(axis=None) < 1.5


@pytest.mark.parametrize("lacking", [["informative0"], ["informative0", "informative1", "noise0"]])
def test_absent_views_score_as_a_refit_does(cohort, fitted, lacking):
    X, y, X_new, y_new = cohort
    kept = [name for name in X.names if name not in lacking]
    refit = clone(fitted).set_params(weights=None).fit(X.select(kept), y)
    partial = {name: X_new[name] if name in kept else None for name in X.names}
    assert fitted.score(partial, y_new) > refit.score(X_new.select(kept), y_new) - 0.015
    losses = [
        log_loss(y_new, model.predict_proba(new))
        for model, new in [(fitted, partial), (refit, X_new.select(kept))]
    ]
    assert losses[0] < losses[1] + 0.01


def test_model_file_holds_the_sample_alone(cohort, fitted, tmp_path):
    save_model(fitted, tmp_path / "model.kmx")
    rebuilt = load_model(tmp_path / "model.kmx")
    assert (rebuilt.n_components_, len(rebuilt.bank_.X)) == (150, 1000)
    assert len(fitted.bank_.X.source("noise0")[0]) == 1000
    X = cohort[2][:50]
    for new in (X, {name: None if name == "informative1" else X[name] for name in X.names}):
        assert_allclose(rebuilt.predict_proba(new), fitted.predict_proba(new), atol=1e-9)


def test_rare_class_and_class_weights():
    rng = np.random.default_rng(0)
    y = (rng.uniform(size=8000) < 0.03).astype(int)
    values = rng.normal(size=(8000, 3)) + y[:, None]
    model = KernelMixClassifier("linear", n_components=5, class_weight=None).fit(values, y)
    assert model.predict_proba(values)[:, 1].mean() == pytest.approx(y.mean(), abs=0.005)
    y[:3] = 2
    assert list(model.fit(values, y).classes_) == [0, 1, 2]


@pytest.mark.filterwarnings("ignore:No training patient has view 'unmeasured'")
@pytest.mark.parametrize("weights", ["auto", "alignf"])
def test_default_recipe_on_an_untidy_cohort(weights):
    rng = np.random.default_rng(0)
    y = rng.permutation(400) % 2
    rna = rng.normal(size=(400, 8)) + y[:, None]
    rna[::5], rna[1::7, 0] = np.nan, np.nan
    clinical = pd.DataFrame({"age": rng.normal(y), "site": rng.choice(["a", "b"], 400)})
    mutations = sparse.random_array((400, 30), density=0.1, rng=rng).tocsr()
    X = Views({"rna": rna, "clinical": clinical, "mutations": mutations, "unmeasured": None})
    labels = np.array(["no", "yes"])[y]
    model = KernelMixClassifier(weights=weights, n_components=60, cv=2, scoring="roc_auc")
    model.fit(X[:200], labels[:200], groups=np.arange(200) // 2)
    assert model.view_weights_.idxmax() == "rna"
    assert model.view_weights_["unmeasured"] == 0
    assert model.score(X[200:], labels[200:]) > 0.8


class Witness(TransformerMixin, BaseEstimator):
    """Notes the first column of what it is fitted on, which holds row numbers."""

    seen = set()  # noqa: RUF012

    def fit(self, X, y=None):
        self.seen.update(X[:, 0].astype(int))
        return self

    def transform(self, X):
        return X[:, 1:]


def test_held_out_patients_shape_no_kernel():
    rng = np.random.default_rng(0)
    values = np.column_stack([np.arange(3000), rng.normal(size=(3000, 2))])
    cv = PredefinedSplit(np.where(np.arange(3000) % 2, 0, -1))
    model = KernelMixRegressor("linear", preprocess=Witness(), n_components=5, cv=cv)
    model.fit([values, values], values[:, 1])
    assert {row % 2 for row in Witness.seen} == {0}


def test_precomputed_rectangle_has_a_column_for_every_training_patient():
    values = np.random.default_rng(0).normal(size=(1250, 3))
    K, y = values @ values.T, values @ [1, 2, 3]
    model = KernelMixRegressor(n_components=10, cv=2).fit([K[:1200, :1200]], y[:1200])
    model = pickle.loads(pickle.dumps(model))
    assert len(model.bank_.X) == 1000
    assert_allclose(model.predict([K[1200:, :1200]]), y[1200:], atol=1e-2)


@pytest.mark.parametrize(
    ("setting", "value", "rank"),
    [("MOST_EXACT_PATIENTS", 99, 30), ("memory_limit", lambda: 8 * 12 * 25**2, 25)],
)
def test_goes_low_rank_by_itself_and_says_so(monkeypatch, setting, value, rank):
    X, y = make_multiomics(100, 5, task="regression")
    model = KernelMixRegressor("rbf", None, cv=2)
    assert model.fit(X, y).n_components_ is None
    monkeypatch.setattr(low_rank, setting, value)
    monkeypatch.setattr(low_rank, "DEFAULT_COMPONENTS", 30)
    with pytest.warns(LowRankWarning, match=f"100 patients.*n_components={rank}"):
        assert model.fit(X, y).n_components_ == rank
    assert model.set_params(n_components=100).fit(X, y).n_components_ is None
    with pytest.raises(ValueError, match="whole number from 1, or None"):
        model.set_params(n_components=0.5).fit(X, y)


def peak_bytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def test_neither_fit_nor_prediction_holds_all_columns():
    values = np.random.default_rng(0).normal(size=(150_000, 8))
    X, y = Views([values]), values[:, 0]
    low = KernelMixRegressor("rbf", n_components=300, n_jobs=1)
    assert peak_bytes(lambda: low.fit(X, y)) < 8 * 150_000 * 300 / 3
    exact = KernelMixRegressor("rbf", cv=2).fit(X[:600], y[:600])
    assert peak_bytes(lambda: exact.predict(X)) < 8 * 150_000 * 600 / 2
