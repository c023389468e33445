"""The linear baseline and a validation cohort's scores, against independent implementations."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse as sp
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler

from kernel_mix import KernelMixClassifier, Views
from kernel_mix.bank import plan_kernels
from kernel_mix.datasets import make_multiomics
from kernel_mix.evaluation import linear, score_cohort, score_predictions
from kernel_mix.inspection.outcomes import Target

PENALTY = 0.01


def baseline(X, y, classes=None):
    target, plans = Target.read(y[:40], classes), plan_kernels(X, "auto", None, 1e-5)
    return linear.linear_outputs(plans, X[:40], X[40:], target, None)


@pytest.fixture
def wide(monkeypatch):
    """Two views, and their joined z-scores with a total variance of 1."""
    monkeypatch.setattr(linear, "_PENALTIES", [PENALTY])
    table = np.random.default_rng(0).normal(5, 3, size=(60, 100))
    X = Views({"a": table[:, :30], "b": sp.csr_array(table[:, 30:])})
    return X, StandardScaler().fit(table[:40]).transform(table) / 10


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_baseline_is_logistic_regression_on_the_joined_z_scores(wide, n_classes):
    X, Z = wide
    y = np.minimum(np.arange(60) % 5, n_classes - 1)
    # Scaling the features by √C is the same as setting C, which scikit-learn 1.10 renames.
    Z = Z / np.sqrt(40 * PENALTY)
    peer = LogisticRegression(class_weight="balanced", tol=1e-10)
    expected = peer.fit(Z[:40], y[:40]).predict_proba(Z[40:])
    np.testing.assert_allclose(
        baseline(X, y, np.arange(n_classes)).probabilities, expected, atol=2e-4
    )


def test_the_baseline_is_ridge_regression_for_numbers(wide):
    X, Z = wide
    y = 1000 + 50 * Z[:, 0]
    expected = Ridge(40 * PENALTY).fit(Z[:40], y[:40]).predict(Z[40:])
    np.testing.assert_allclose(baseline(X, y).values[:, 0], expected, atol=2e-3)


def test_the_baseline_is_cox_regression_for_survival(wide):
    models = pytest.importorskip("sksurv.linear_model")
    X, Z = wide
    y = np.rec.fromarrays([np.arange(60) % 4 > 0, 1.0 + np.arange(60) % 7], names="event,time")
    expected = models.CoxPHSurvivalAnalysis(40 * PENALTY).fit(Z[:40], y[:40]).predict(Z[40:])
    np.testing.assert_allclose(baseline(X, y).values[:, 0], expected, atol=1e-3)


def test_text_empty_cells_absent_views_and_precomputed_kernels():
    rng = np.random.default_rng(0)
    site, age, rna = rng.choice(list("abc"), 60), rng.normal(size=60), rng.normal(size=(60, 4))
    age[::9], rna[::7], site[50] = np.nan, np.nan, "new"
    hidden = rng.normal(size=(60, 2))
    chart = pd.DataFrame({"site": site, "age": age})
    X = Views({"chart": chart, "rna": rna, "network": hidden @ hidden.T})
    K, K_new = linear.joined_kernels(plan_kernels(X, "auto", None, 1e-5), X[:40], X[40:], age[:40])
    table = np.column_stack([site[:, None] == np.array(list("abc")), age, rna])
    Z = np.nan_to_num(StandardScaler().fit(table[:40]).transform(table))
    per_view = Z[:40].var(axis=0).sum() / 2
    expected = Z @ Z[:40].T + per_view * hidden @ hidden[:40].T / hidden[:40].var(axis=0).sum()
    np.testing.assert_allclose(np.vstack([K, K_new]), expected, atol=1e-10)


def test_the_penalty_is_weak_on_signal_and_strong_on_noise():
    rng = np.random.default_rng(0)
    Z = np.column_stack([rng.normal(size=(100, 25)) / 5, np.ones(100)])
    signal, noise = (
        linear.choose_penalty(Z, Target("regression", y), None, np.zeros((26, 1)))
        for y in (Z[:, :25].sum(axis=1), rng.normal(size=100))
    )
    assert signal < 1e-3 < 1e-1 < noise


def test_a_cohort_gets_scikit_learns_scores():
    X, y = make_multiomics(150, 8, n_classes=3, noise=2)
    model, X, y = KernelMixClassifier().fit(X[:70], y[:70]), X[70:], y[70:]
    table, predicted, chances = score_cohort(model, X, y), model.predict(X), model.predict_proba(X)
    expected = [
        metrics.balanced_accuracy_score(y, predicted),
        metrics.accuracy_score(y, predicted),
        metrics.roc_auc_score(y, chances, multi_class="ovr"),
    ]
    np.testing.assert_allclose(table["score"], expected)
    assert ((table["low"] < table["score"]) & (table["score"] < table["high"])).all()
    pd.testing.assert_frame_equal(score_predictions(y, predicted, chances, model.classes_), table)


def test_a_cohorts_interval_is_the_standard_error_and_copies_do_not_narrow_it():
    rng = np.random.default_rng(0)
    y, errors = rng.normal(size=(2, 200))
    width = 2 * 1.96 * np.abs(errors).std() / np.sqrt(200)
    groups = np.repeat(np.arange(200), 4)
    for table in (
        score_predictions(y, y + errors),
        score_predictions(y[groups], (y + errors)[groups], groups=groups),
    ):
        assert table.loc["r2", "score"] == pytest.approx(metrics.r2_score(y, y + errors))
        row = table.loc["neg_mean_absolute_error"]
        assert row["high"] - row["low"] == pytest.approx(width, rel=0.12)


def test_tied_probabilities_count_half_in_a_large_cohort():
    rng = np.random.default_rng(0)
    chances = rng.integers(1, 5, 5000) / 5
    y = rng.uniform(size=5000) < chances
    table = score_predictions(y, chances > 0.5, np.c_[1 - chances, chances], [False, True])
    score, low, high, _ = table.loc["roc_auc"]
    assert score == pytest.approx(metrics.roc_auc_score(y, chances))
    assert score - 0.02 < low < score < high < score + 0.02


def test_a_cohort_of_one_class_has_no_auc_and_unknown_classes_are_refused():
    chances = np.tile([0.8, 0.2], (5, 1))
    table = score_predictions(["a"] * 5, ["a"] * 5, chances, ["a", "b"])
    assert table.loc["accuracy", "score"] == 1
    assert table.loc["roc_auc", ["score", "low", "high"]].isna().all()
    with pytest.raises(ValueError, match="'A'"):
        score_predictions(["A"] * 5, ["a"] * 5, chances, ["a", "b"])
