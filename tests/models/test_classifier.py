"""The classifier's predictions, probabilities and settings."""

import pickle
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import Ridge
from sklearn.metrics import balanced_accuracy_score, hinge_loss
from sklearn.model_selection import GroupKFold, KFold
from sklearn.svm import SVC

from kernel_mix import ConvexKernelCombiner, KernelMixClassifier, Views
from kernel_mix.datasets import make_multiomics
from kernel_mix.kernels import RBF
from kernel_mix.models.calibration import fit_temperature
from kernel_mix.models.problem import Problem
from kernel_mix.preprocessing import Log1p
from kernel_mix.weights import Alignment

X, y = make_multiomics(260, 15, n_informative=1, n_redundant=0, n_classes=3)
y = y.map({0: "basal", 1: "her2", 2: "luminal"})
TRAIN, TEST = slice(90), slice(90, None)


def fit(**parameters):
    return KernelMixClassifier(**{"cv": 2, **parameters}).fit(X[TRAIN], y[TRAIN])


@pytest.fixture(scope="module")
def model():
    return fit(cv=5)


def test_weights_lie_on_the_simplex_and_leave_noise_out(model):
    assert model.weights_.min() >= 0
    assert model.weights_.sum() == pytest.approx(1)
    by_view = pd.Series(model.weights_).groupby([n.split("/")[0] for n in model.kernel_names_])
    assert model.view_weights_.to_dict() == pytest.approx(by_view.sum().to_dict())
    assert model.view_weights_["noise0"] < 0.1
    assert model.summary().index.tolist() == [*model.kernel_names_, "fused"]
    assert model.score(X[TEST], y[TEST]) > 0.55


def test_predictions_probabilities_and_decision_values_agree(model):
    proba, values = model.predict_proba(X[TEST]), model.decision_function(X[TEST])
    assert (model.classes_[proba.argmax(axis=1)] == model.predict(X[TEST])).all()
    assert (proba.argsort(axis=1) == values.argsort(axis=1)).all()
    accuracy = model.score(X[TEST], y[TEST])
    assert proba.max(axis=1).mean() == pytest.approx(accuracy, abs=0.1)


def test_a_patient_scores_the_same_alone_or_in_chunks(model, monkeypatch):
    values = model.decision_function(X[TEST])
    np.testing.assert_allclose(model.decision_function(X[[95]]), values[[5]], atol=1e-10)
    monkeypatch.setattr("kernel_mix.models.base._CHUNK_CELLS", 90 * 50)
    np.testing.assert_allclose(model.decision_function(X[TEST]), values, atol=1e-10)


def test_choices_alone_rebuild_the_model(model):
    parts = model.schema_, deepcopy(model.bank_).X, model.y_, model.choices_, model.sample_weight_
    ((_, machine),) = model.machines([[True, True]])
    for other in (
        KernelMixClassifier("linear", learner="svm", class_weight=None).fit_chosen(*parts),
        KernelMixClassifier().fit_chosen(*parts, machine=machine),
        pickle.loads(pickle.dumps(model)),
    ):
        np.testing.assert_allclose(other.predict_proba(X[TEST]), model.predict_proba(X[TEST]))


def test_threads_change_nothing():
    assert fit(n_jobs=2).weights_ == pytest.approx(fit(n_jobs=1).weights_)


def test_the_ridge_is_scikit_learns_with_balanced_weights():
    rng = np.random.default_rng(0)
    A = rng.normal(size=(70, 4))
    labels = A[:, 0] + rng.normal(size=70) > 0.7
    model = KernelMixClassifier("linear", preprocess=None).fit(A[:50], labels[:50])
    weights = 25 / np.bincount(labels[:50])[labels[:50].astype(int)]
    alpha = model.choices_.penalty * A[:50].var(axis=0).sum()
    ridge = Ridge(alpha).fit(A[:50], 2.0 * labels[:50] - 1, weights)
    expected = ridge.predict(A[50:]) + model.choices_.offset
    np.testing.assert_allclose(model.decision_function(A[50:]), expected, atol=1e-8)
    proba = expit(expected / model.choices_.temperature)
    np.testing.assert_allclose(model.predict_proba(A[50:])[:, 1], proba, atol=1e-8)


def test_svm_is_a_true_svm():
    labels = (y == "basal").to_numpy()
    model = KernelMixClassifier("rbf", [0.7, 0.3], learner="svm").fit(X[TRAIN], labels[TRAIN])
    mix = ConvexKernelCombiner("rbf", [0.7, 0.3], preprocess="standardize", normalize="variance")
    svc = SVC(kernel="precomputed", C=1 / model.choices_.penalty, class_weight="balanced")
    svc.fit(mix.fit_transform(X[TRAIN]), labels[TRAIN])
    ours, theirs = model.decision_function(X), svc.decision_function(mix.transform(X))
    assert np.ptp(ours - theirs) < 0.01
    # With every coefficient at its bound, a whole interval of intercepts is optimal.
    weights = svc.class_weight_[labels[TRAIN].astype(int)]
    losses = [hinge_loss(labels[TRAIN], f[TRAIN], sample_weight=weights) for f in (ours, theirs)]
    assert losses[0] == pytest.approx(losses[1], abs=1e-3)
    assert fit(learner="svm").score(X[TEST], y[TEST]) > 0.55


def test_the_temperature_recovers_a_known_slope():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(4000, 1))
    codes = (rng.random(4000) < expit(values[:, 0] / 0.4)).astype(int)
    problem = Problem(codes, 2, np.ones(4000), np.arange(4000))
    assert fit_temperature(values, problem) == pytest.approx(0.4, rel=0.1)


def test_random_labels_give_no_confidence_even_with_many_views():
    rng = np.random.default_rng(0)
    noise = Views([rng.normal(size=(160, 5)) for _ in range(40)])
    model = KernelMixClassifier(cv=3).fit(noise[:60], np.arange(60) % 2)
    assert model.kernel_names_ == noise.names
    assert model.predict_proba(noise[60:]).max(axis=1).mean() < 0.62


def test_the_smaller_class_is_not_lost_among_many_features():
    rng = np.random.default_rng(0)
    labels = np.arange(460) % 5 == 0
    A = rng.normal(size=(460, 400)) + 0.25 * labels[:, None]
    predicted = KernelMixClassifier(cv=3).fit(A[:60], labels[:60]).predict(A[60:])
    assert predicted[labels[60:]].mean() > 0.6
    assert balanced_accuracy_score(labels[60:], predicted) > 0.7


def test_view_weights_can_be_equal_or_fixed():
    assert fit(weights=None).view_weights_.tolist() == pytest.approx([0.5, 0.5])
    for weights in ([0.2, 0.8], {"noise0": 0.8, "informative0": 0.2}):
        assert fit(weights=weights).view_weights_.tolist() == pytest.approx([0.2, 0.8])
    only = fit(weights={"informative0/rbf": 1})
    assert dict(zip(only.kernel_names_, only.weights_, strict=True))["informative0/rbf"] == 1
    assert list(only.bank_.fitted) == ["informative0/rbf"]


def test_a_weight_learner_gives_the_combiners_weights():
    settings = {"kernels": "rbf", "preprocess": "standardize", "normalize": "trace"}
    mix = ConvexKernelCombiner(weights=Alignment(), **settings).fit(X[TRAIN], y[TRAIN])
    assert fit(weights="alignment", **settings).weights_ == pytest.approx(mix.weights_)
    assert not any("focused" in name for name in fit(weights="alignment").kernel_names_)


def steps_of(model):
    return {p.name: [type(step).__name__ for step in p.steps] for p in model.choices_.plans}


def test_given_kernels_and_preprocessing_are_used_as_given():
    kernel = RBF(sigma=3.0)
    model = fit(kernels={"informative0": [kernel, "kendall"]}, preprocess={"noise0": None})
    assert steps_of(model) == {
        "informative0/rbf": ["Standardize"],
        "informative0/kendall": [],
        "noise0/linear": [],
        "noise0/rbf": [],
    }
    assert model.bank_["informative0/rbf"].kernel.sigma_ == 3
    assert not hasattr(kernel, "sigma_")
    counts = np.exp(X["informative0"])
    logged = KernelMixClassifier(preprocess=Log1p(), cv=2).fit(counts, y)
    assert steps_of(logged) == {"view0/linear": ["Log1p"], "view0/rbf": ["Log1p"]}


def test_nested_parameters_reach_the_automatic_kernels():
    model = KernelMixClassifier(cv=2).set_params(kernels__noise0="linear")
    model.set_params(kernels__informative0__sigma=2.0).fit(X[TRAIN], y[TRAIN])
    assert model.bank_["informative0/rbf"].kernel.sigma_ == 2
    assert model.kernel_names_[-1] == "noise0"


@pytest.mark.parametrize(
    "scoring",
    ["balanced_accuracy", "neg_log_loss", "roc_auc_ovr", lambda model, X, y: model.score(X, y)],
)
def test_scoring_picks_its_best_penalty(scoring):
    model = fit(kernels="rbf", scoring=scoring)
    results = pd.DataFrame(model.cv_results_).set_index("param_penalty")
    assert results.loc[model.choices_.penalty, "rank_test_score"] == 1
    assert results["mean_test_score"].nunique() > 1


def test_repeated_patients_do_not_inflate_confidence():
    rng = np.random.default_rng(1)
    A, labels, rows = rng.normal(size=(30, 20)), np.arange(30) % 2, np.repeat(np.arange(30), 4)

    def best_score(X, cv=5, **options):
        model = KernelMixClassifier("rbf", cv=cv, scoring="accuracy")
        return model.fit(X, labels[rows], **options).cv_results_["mean_test_score"].max()

    assert best_score(A[rows]) > 0.95
    assert best_score(A[rows], groups=rows) < 0.75
    assert best_score(A[rows], GroupKFold(3), groups=rows) < 0.75
    assert best_score(Views([A])[rows]) < 0.75


def test_patients_of_weight_zero_have_no_influence():
    weighted = KernelMixClassifier(cv=2).fit(X, y, sample_weight=3.0 * (np.arange(260) < 90))
    np.testing.assert_allclose(weighted.predict_proba(X[TEST]), fit().predict_proba(X[TEST]))


@pytest.mark.parametrize("shift", [0, 1.5])
def test_unweighted_probabilities_keep_a_rare_class_rare(shift):
    labels = np.arange(2400) % 20 == 0
    A = np.random.default_rng(0).normal(size=(2400, 2)) + shift * labels[:, None]
    model = KernelMixClassifier("linear", class_weight=None).fit(A[:400], labels[:400])
    assert model.predict_proba(A[400:])[:, 1].mean() == pytest.approx(0.05, abs=0.012)


def test_a_heavier_class_is_predicted_more_often():
    def count(class_weight):
        return (fit(kernels="rbf", class_weight=class_weight).predict(X[TEST]) == "her2").sum()

    assert count({"her2": 5}) > count(None) + 10


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"learner": "forest"}, "'ridge' or 'svm'"),
        ({"cv": 1}, "at least 2"),
        ({"weights": {"noise": 1}}, "'noise'.*'noise0'"),
        ({"weights": [0.5, 0.6]}, "sum"),
        ({"class_weight": {"Basal": 2}}, "'Basal'.*classes"),
        ({"class_weight": "equal"}, "'balanced'"),
        ({"scoring": ["accuracy"]}, "one scorer"),
        ({"preprocess": {"rna": "auto"}}, "'rna'"),
    ],
)
def test_bad_settings_are_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        fit(**parameters)


def test_bad_targets_are_named(model):
    ages = np.random.default_rng(0).integers(30, 80, 260)
    for numbers in (ages, ages / 7):
        with pytest.raises(ValueError, match="KernelMixRegressor"):
            KernelMixClassifier().fit(X, numbers)
    with pytest.raises(ValueError, match="whole class"):
        KernelMixClassifier(cv=KFold(2)).fit(X, np.arange(260) < 130)
    for method in (KernelMixClassifier().fit, model.score):
        with pytest.raises(ValueError, match="align"):
            method(X, y[::-1])
