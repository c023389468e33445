"""What real cohorts bring: odd views, absent views, tiny classes and novel patients."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse as sp
from sklearn.metrics.pairwise import rbf_kernel

from kernel_mix import (
    KernelMixClassifier,
    KernelMixGaussianProcessRegressor,
    KernelMixRegressor,
    TooLargeError,
    Views,
)
from kernel_mix.datasets import make_multiomics
from kernel_mix.models import NOVELTY_LIMIT, NoveltyWarning
from kernel_mix.models.folds import deal_folds, thin
from kernel_mix.models.problem import Problem
from tests.shared_data import read_cohort

MODELS = [
    KernelMixClassifier(cv=2),
    KernelMixClassifier(cv=2, learner="svm"),
    KernelMixRegressor(cv=2),
    KernelMixGaussianProcessRegressor(),
]


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_an_untidy_cohort_needs_no_settings(model):
    rng = np.random.default_rng(0)
    y = np.arange(120) % 2
    counts = rng.poisson(np.exp(rng.normal(4, 1, (120, 12)) + 1.5 * y[:, None])).astype(float)
    counts[rng.random(counts.shape) < 0.05] = np.nan
    counts[:, 0] = 0.1
    rare = np.full((120, 3), np.nan)
    rare[[3, 100]] = rng.normal(size=(2, 3))
    X = Views(
        {
            "counts": counts,
            "clinical": pd.DataFrame(
                {"sex": rng.choice(["f", "m", None], 120), "age": rng.normal(60, 9, 120)}
            ),
            "network": rbf_kernel(rng.normal(size=(120, 4))),
            "mutations": sp.csr_array(rng.random((120, 8)) < 0.2),
            "constant": np.full((120, 2), 7.0),
            "rare": rare,
        }
    )
    model.fit(X[:80], y[:80])
    assert np.mean((model.predict(X[80:]) > 0.5) == y[80:]) > 0.85
    assert model.view_weights_.idxmax() == "counts"
    assert model.view_weights_["constant"] == 0


@pytest.mark.parametrize("learner", ["ridge", "svm"])
@pytest.mark.parametrize("size", [1, 3])
def test_a_tiny_class_is_learned(size, learner):
    rng = np.random.default_rng(0)
    y = np.r_[np.arange(40) % 2, [2] * size, np.arange(30) % 3]
    X = rng.normal(size=(len(y), 9)) + 4 * np.repeat(np.eye(3), 3, axis=1)[y]
    model = KernelMixClassifier(learner=learner).fit(X[:-30], y[:-30])
    assert model.score(X[-30:], y[-30:]) > (0.9 if size == 3 else 0.6)


def test_folds_keep_groups_whole_and_every_class_in_training():
    y, groups = np.repeat([0, 1, 2, 3], [20, 12, 6, 2]), np.arange(40) // 2
    problem, rng = Problem(y, 4, np.ones(40), groups), np.random.default_rng(0)
    folds = deal_folds(problem, 5, rng)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(38))
    for train, test in folds:
        assert not set(groups[train]) & set(groups[test])
        assert set(y[train]) == {0, 1, 2, 3}
    assert np.bincount(y[thin(problem, 24, rng)]).tolist() == [8, 8, 6, 2]


def test_a_kernels_scale_does_not_decide_its_influence():
    rng = np.random.default_rng(0)
    A, B = rng.normal(size=(2, 80, 3))
    y = A[:, 0] + 0.3 * rng.normal(size=80)

    def predict(scale):
        X = Views({"signal": A, "noise": scale * B})
        model = KernelMixRegressor("linear", preprocess=None, normalize=None)
        return model.fit(X[:60], y[:60]).predict(X[60:])

    np.testing.assert_allclose(predict(1e3), predict(1), atol=1e-6)


X, y = make_multiomics(300, 15, n_informative=1, n_noise=0, task="regression")
WITHOUT = {"informative0": None, "redundant0": X[100:]["redundant0"]}


@pytest.mark.parametrize("weight", [0.8, 1])
@pytest.mark.parametrize("Model", [KernelMixRegressor, KernelMixGaussianProcessRegressor])
def test_a_patient_who_lacks_a_view_is_scored_as_by_a_refit(Model, weight):
    model = Model("rbf", [weight, 1 - weight]).fit(X[:100], y[:100])
    one = X.select("redundant0")
    refit = Model("rbf").fit(one[:100], y[:100])
    assert model.score(WITHOUT, y[100:]) > refit.score(one[100:], y[100:]) - 0.02 > 0.3


def test_a_patient_left_with_a_useless_view_gets_no_confident_class():
    rng = np.random.default_rng(0)
    y, noise = np.arange(200) % 2, rng.normal(size=(200, 20))
    X = Views({"clear": rng.normal(size=(200, 5)) + 3 * y[:, None], "noise": noise})
    model = KernelMixClassifier(cv=3).fit(X[:80], y[:80])
    assert model.predict_proba(X[80:]).max(axis=1).mean() > 0.9
    assert model.predict_proba({"clear": None, "noise": noise[80:]}).max(axis=1).mean() < 0.62


def test_values_split_exactly_by_view_for_any_pattern():
    X, y = make_multiomics(90, 10, absent=0.3)
    model, new = KernelMixClassifier("rbf").fit(X[:60], y[:60]), X[60:]
    terms, intercepts = model.view_terms(lambda name: model.bank_.matrix(name, new), new.present)
    values = model.decision_function(new)
    np.testing.assert_allclose((terms.sum(axis=1) + intercepts)[:, 0], values)
    assert ((terms[..., 0] != 0) == new.present).all()
    assert (model.novelty(new).notna().to_numpy() == new.present).all()
    fresh = KernelMixClassifier("rbf").fit(X[:60], y[:60])
    np.testing.assert_allclose([fresh.decision_function(new[[i]])[0] for i in range(30)], values)


@pytest.mark.parametrize("model", MODELS[2:], ids=repr)
def test_far_patients_are_measured_and_warned_of(model):
    model.fit(X[:100], y[:100])
    new = {name: X[100:110][name] for name in X.names}
    new["redundant0"].iloc[:3] += 6
    far = model.novelty(new) > NOVELTY_LIMIT
    assert far["redundant0"].tolist() == [True] * 3 + [False] * 7
    assert not far["informative0"].any()
    assert model.far_views(new).equals(far)
    with pytest.warns(NoveltyWarning, match="3 of 10 .*'redundant0'.*kendall"):
        model.predict(new)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_novelty_follows_its_formula(kernel):
    model = KernelMixRegressor(kernel, preprocess=None).fit([[0], [1], [2], [3]], [0, 1, 2, 3])
    mean_squared_distance = (3 * 1 + 2 * 4 + 9) / 6
    expected = np.array([0, 0.5, 7]) / np.sqrt(mean_squared_distance)
    assert model.novelty([[1], [2.5], [10]])["view0"].tolist() == pytest.approx(expected, abs=1e-6)


def test_too_many_patients_are_refused_before_any_work(monkeypatch):
    monkeypatch.setattr("kernel_mix.runtime.memory.memory_limit", lambda: 10**6)
    with pytest.raises(TooLargeError, match="300 × 300"):
        KernelMixGaussianProcessRegressor().fit(X, y)


def test_another_batch_of_prostate_samples_is_flagged():
    blocks, labels = read_cohort("kendall_prostate1")
    X = Views(blocks)
    labels = X.align(labels)
    train = (labels["split"] == "train").to_numpy()
    model = KernelMixClassifier("rbf").fit(X[train], labels["label"][train])
    with pytest.warns(NoveltyWarning, match="34 of 34.*'expression'"):
        model.predict(X[~train])


def test_breast_tumours_without_protein_are_scored_as_by_a_refit():
    blocks, labels = read_cohort("breast_tcga")
    X = Views(blocks, join="outer")
    labels = X.align(labels)
    train, y = (labels["split"] == "train").to_numpy(), labels["label"]
    model = KernelMixClassifier(weights={"mirna": 0.1, "mrna": 0.1, "protein": 0.8})
    two = X.select(["mirna", "mrna"])
    with warnings.catch_warnings(action="ignore", category=NoveltyWarning):
        refit = KernelMixClassifier().fit(two[train], y[train]).score(two[~train], y[~train])
        assert model.fit(X[train], y[train]).score(X[~train], y[~train]) >= refit - 0.02


def test_a_shifted_batch_is_novel_among_many_views():
    rng = np.random.default_rng(0)
    blocks = {
        f"set{i}": pd.DataFrame(rng.normal(size=(50, 3)), columns=[*"abc"]) for i in range(21)
    }
    X = Views(blocks)
    model = KernelMixClassifier(weights=None, cv=2).fit(X[:40], np.arange(40) % 2)
    train, new = X[:40]["set0"], {view: X[40:][view] for view in X.names}
    assert not model.far_views(new).any(axis=None)
    new["set0"] = new["set0"][["c", "a", "b"]] + 50
    new["set1"]["a"] += 50  # one feature alone is no other platform
    expected = ((new["set0"] - train.max()) / np.sqrt(2 * train.var(ddof=0))).median(axis=1)
    np.testing.assert_allclose(model.novelty(new)["set0"], expected)
    with pytest.warns(NoveltyWarning, match="10 of 10 patients .* in view 'set0', so"):
        model.predict(new)
