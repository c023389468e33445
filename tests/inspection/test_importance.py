"""Importance against planted truth, and against permuting by hand through the public methods."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse as sp
from sklearn.decomposition import PCA, KernelPCA
from sklearn.feature_selection import SelectKBest
from sklearn.inspection import permutation_importance
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer, log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from kernel_mix import (
    ConvexKernelCombiner,
    KernelMixClassifier,
    KernelMixFeatures,
    KernelMixGaussianProcessRegressor,
    KernelMixRegressor,
    ProductKernelCombiner,
    TooLargeError,
    Views,
)
from kernel_mix.datasets import make_multiomics
from kernel_mix.inspection import feature_importance, importance, shuffling, view_importance
from kernel_mix.inspection.importance import Permutations
from kernel_mix.kernels import RBF

MSE = "neg_mean_squared_error"


def mix(kernels="auto", **settings):
    settings = {"preprocess": "standardize", "normalize": "variance", **settings}
    return ConvexKernelCombiner(kernels, **settings)


def ridge(combiner):
    return make_pipeline(combiner, KernelRidge(kernel="precomputed"))


def svm(combiner):
    return make_pipeline(combiner, SVC(kernel="precomputed"))


def cohort(**settings):
    X, y = make_multiomics(70, 4, n_informative=1, n_redundant=0, absent=0.15, **settings)
    return X[:50], y[:50], X[50:], y[50:]


def by_hand(model, X, y, scorer, view, columns, n_repeats=2):
    """Permute cells of the data itself, in the orders that importance draws, and score again."""
    has_view = np.flatnonzero(X.present[:, X.names.index(view)])
    losses = []
    for order in Permutations(model, X, y, None, 0).orders(view, n_repeats):
        blocks = {name: X[name] for name in X.names}
        rows = np.arange(len(X))
        rows[has_view] = has_view[order]
        for column in columns:
            blocks[view][column] = blocks[view][column].iloc[rows].array
        losses.append(scorer(model, X, y) - scorer(model, Views(blocks), y))
    return np.mean(losses)


def assert_like_by_hand(model, X, y, scoring, scorer=None):
    scorer = scorer or get_scorer(scoring)
    view = X.names[-1]
    columns = list(X[view])
    settings = {"scoring": scoring, "n_repeats": 2}
    features = feature_importance(model, X, y, **settings)["importance"]
    sets = feature_importance(model, X, y, feature_sets={"s": columns[1:3]}, **settings)
    found = [
        features[view, columns[0]],
        features[view, columns[2]],
        sets.loc[(view, "s"), "importance"],
        view_importance(model, X, y, **settings).loc[view, "importance"],
    ]
    units = [columns[:1], columns[2:3], columns[1:3], columns]
    expected = [by_hand(model, X, y, scorer, view, unit) for unit in units]
    assert np.any(np.abs(expected) > 1e-6)
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-10)


REGRESSORS = {
    "rbf": ridge(mix()),
    "narrow rbf, past the series": ridge(mix(RBF(sigma=0.7))),
    "linear": ridge(mix("linear", preprocess=None, normalize="trace")),
    "linear with cosine": ridge(mix("linear", normalize="cosine")),
    "laplacian on quantiles": ridge(mix("laplacian", preprocess="quantile")),
    "two kernels a view": ridge(mix({"noise0": ["linear", "rbf"]}, preprocess=StandardScaler())),
    "selected features": ridge(mix(preprocess=SelectKBest(lambda X, y: X.var(axis=0), k=2))),
    "a step that mixes features": ridge(mix(preprocess=PCA(2))),
    "rankings": ridge(mix("kendall")),
    "polynomial": ridge(mix("polynomial")),
    "product": ridge(ProductKernelCombiner()),
    "a learner that is not linear": make_pipeline(mix(), KNeighborsRegressor(weights="distance")),
    "feature map": make_pipeline(KernelMixFeatures(n_components=20, random_state=0), KernelRidge()),
    "one-line regressor": KernelMixRegressor(weights=None),
    "low-rank regressor": KernelMixRegressor(weights=None, n_components=20),
    "gaussian process": KernelMixGaussianProcessRegressor(weights=None),
}


@pytest.mark.filterwarnings("ignore::kernel_mix.models.NoveltyWarning")
@pytest.mark.parametrize("name", REGRESSORS)
def test_regressors_lose_what_permuting_by_hand_loses(name):
    X, y, X_new, y_new = cohort(task="regression")
    assert_like_by_hand(REGRESSORS[name].fit(X, y), X_new, y_new, MSE)


@pytest.mark.parametrize(
    ("model", "n_classes", "scoring"),
    [
        (svm(mix(weights=[0.2, 0.8])), 2, "roc_auc"),
        (svm(mix(weights=[0.2, 0.8])), 4, "accuracy"),
        (svm(mix(weights=[0.2, 0.8])), 3, "f1_macro"),
        (GridSearchCV(svm(mix(weights=[0.2, 0.8])), {"svc__C": [1, 9]}), 3, "balanced_accuracy"),
        (
            make_pipeline(mix(), KernelPCA(5, kernel="precomputed"), LogisticRegression()),
            3,
            "neg_log_loss",
        ),
        (KernelMixClassifier(weights=None), 2, "neg_log_loss"),
    ],
)
def test_classifiers_lose_what_permuting_by_hand_loses(model, n_classes, scoring):
    X, y, X_new, y_new = cohort(n_classes=n_classes)
    assert_like_by_hand(model.fit(X, y), X_new, y_new, scoring)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_default_loss_is_the_balanced_log_loss_of_the_probabilities(n_classes):
    def scorer(model, X, y):
        return -log_loss(y, model.predict_proba(X), sample_weight=1 / y.map(y.value_counts()))

    X, y, X_new, y_new = cohort(n_classes=n_classes)
    assert_like_by_hand(KernelMixClassifier(weights=None).fit(X, y), X_new, y_new, None, scorer)


def test_a_clinical_table_is_permuted_with_its_categories():
    X, y = make_multiomics(70, 4, n_informative=1, n_redundant=0, n_noise=0, task="regression")
    table = pd.DataFrame(
        {
            "site": np.where(y > 0, "left", "right"),
            "age": y.round(1).mask(y > 1.5),
            "stage": pd.cut(y, 3, labels=["I", "II", "III"]),
        }
    )
    X = Views({"rna": X["informative0"], "clinical": table})
    model = ridge(mix()).fit(X[:50], y[:50])
    assert_like_by_hand(model, X[50:], y[50:], MSE)
    directions = feature_importance(model, X[50:], y[50:]).loc["clinical", "direction"]
    assert np.isnan(directions["site"])
    assert directions["stage"] > 0.9


@pytest.mark.parametrize("kernel", ["rbf", "cosine"])
def test_sparse_views_give_what_dense_ones_do(kernel):
    rng = np.random.default_rng(0)
    counts = rng.poisson(0.6, (60, 6)).astype(float)
    tables = []
    for block in (counts, sp.csr_array(counts)):
        X, y = Views({"counts": block}), counts[:, 0]
        model = ridge(mix(kernel, preprocess="log1p")).fit(X[:40], y[:40])
        tables.append(feature_importance(model, X[40:], y[40:]))
    pd.testing.assert_frame_equal(*tables)
    assert tables[0].index[0] == ("counts", 0)


@pytest.mark.parametrize("model", [svm(mix()), svm(mix("linear")), KernelMixClassifier()])
def test_the_deciding_gene_comes_first_and_a_constant_one_gets_zero(model):
    """Users of IntegrAO had no way to see which features mattered."""
    rng = np.random.default_rng(0)
    genes = pd.DataFrame({"g1": rng.normal(size=120), "g2": rng.normal(size=120), "g3": 0.1})
    X, y = Views({"rna": genes}), np.where(genes["g1"] > 0, "up", "down")
    table = feature_importance(model.fit(X[:80], y[:80]), X[80:], y[80:]).loc["rna"]
    assert table.index[0] == "g1"
    assert table.loc["g1", "importance"] > 10 * abs(table.loc["g2", "importance"])
    assert table.loc["g1", "direction_up"] == -table.loc["g1", "direction_down"] > 0.9
    assert (table.loc["g3"] == 0).all()


def test_directions_name_the_class_that_each_marker_belongs_to():
    rng = np.random.default_rng(0)
    y = np.arange(150) % 3
    X = Views({"rna": rng.normal(size=(150, 3)) + 2 * np.eye(3)[y]})
    table = feature_importance(svm(mix("linear")).fit(X[:90], y[:90]), X[90:], y[90:])
    np.testing.assert_allclose(table.sort_index().filter(like="direction"), 2 * np.eye(3) - 1)


def test_values_agree_with_scikit_learn_up_to_sampling():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(160, 4))
    y = table @ [2, 1, 0, 0.5]
    model = ridge(mix(views={"a": [0, 1], "b": [2, 3]})).fit(table[:100], y[:100])
    theirs = permutation_importance(model, table[100:], y[100:], n_repeats=25, random_state=0)
    ours = feature_importance(model, table[100:], y[100:], scoring="r2", n_repeats=400).sort_index()
    assert (abs(ours["importance"] - theirs.importances_mean) < 4 * ours["std"] / 5).all()
    np.testing.assert_allclose(ours["std"], theirs.importances_std, rtol=0.5)


def test_columns_in_another_order_and_small_slabs_change_nothing(monkeypatch):
    X, y, X_new, y_new = cohort()
    for model in (svm(mix()).fit(X, y), svm(mix("cosine")).fit(X, y)):
        expected = feature_importance(model, X_new, y_new)
        other = {name: X_new[name].iloc[:, ::-1].assign(extra=np.nan) for name in X.names}
        with monkeypatch.context() as patch:
            patch.setattr(shuffling, "_SLAB_CELLS", 300)
            patch.setattr(shuffling, "_BATCH_CELLS", 1)
            pd.testing.assert_frame_equal(feature_importance(model, other, y_new), expected)


def test_no_kernel_is_built_again_for_a_view_or_an_rbf_feature(monkeypatch):
    X, y, X_new, y_new = cohort()
    model, built, measure = svm(mix()).fit(X, y), [], RBF.measure
    monkeypatch.setattr(RBF, "measure", lambda *arguments: built.append(1) or measure(*arguments))
    fresh = {name: X_new[name] for name in X.names}
    view_importance(model, fresh, y_new)
    assert len(built) == 2
    X, y = make_multiomics(60, 80, n_informative=1, n_redundant=0)
    model = svm(mix()).fit(X[:40], y[:40])
    built.clear()
    feature_importance(model, {name: X[40:][name] for name in X.names}, y[40:])
    assert len(built) == 2


def test_views_without_weight_patients_or_features():
    X, y = make_multiomics(60, 4)
    rna = X["informative0"]
    X = Views({"rna": rna, "network": rna @ rna.T, "idle": X["noise0"], "lost": X["redundant0"]})
    model = svm(mix(weights=[0.4, 0.4, 0, 0.2])).fit(X[:40], y[:40])
    new = {name: X[40:][name] for name in X.names} | {"lost": None}
    views = view_importance(model, new, y[40:])
    assert list(views["importance"] > 0) == [True, True, False, False]
    assert list(views["n_patients"]) == [20, 20, 20, 0]
    features = feature_importance(model, new, y[40:])
    assert set(features.index.get_level_values("view")) == {"rna", "idle", "lost"}
    assert (features.loc["idle"] == 0).all(axis=None)
    # The model does use the view that these patients lack, so 0 would mislead.
    assert list(views["importance"].isna()) == [False, False, False, True]
    assert features.loc["lost"].isna().all(axis=None)


def test_endless_work_is_refused_unless_the_view_is_named(monkeypatch):
    X, y, X_new, y_new = cohort()
    monkeypatch.setattr(importance, "REBUILD_LIMIT", 10)
    model = svm(mix({"noise0": "cosine"})).fit(X, y)
    with pytest.raises(TooLargeError, match=r"'noise0'.*feature_sets"):
        feature_importance(model, X_new, y_new)
    assert len(feature_importance(model, X_new, y_new, views=["noise0"])) == 4


def test_bad_input_names_its_cause():
    X, y, X_new, y_new = cohort()
    model = svm(mix()).fit(X, y)
    for error, message, arguments, settings in [
        (ValueError, "ids of y disagree", (model, X_new, y_new[::-1]), {}),
        (ValueError, "the model knows", (model, X_new, y_new + 5), {}),
        (ValueError, "n_repeats", (model, X_new, y_new), {"n_repeats": 0}),
        (ValueError, "two or more", (model, X_new[:1], y_new[:1]), {}),
        (ValueError, "'rnaa'", (model, X_new, y_new), {"views": ["rnaa"]}),
        (ValueError, "No member", (model, X_new, y_new), {"feature_sets": {"s": ["TP53"]}}),
        (ValueError, "not fitted", (svm(mix()), X_new, y_new), {}),
        (TypeError, "does not predict", (model[0], X_new, y_new), {}),
        (TypeError, "got a SVC", (SVC(), X_new, y_new), {}),
    ]:
        with pytest.raises(error, match=message):
            feature_importance(*arguments, **settings)


def test_steps_before_the_combiner_serve_views_but_hide_features():
    table = np.random.default_rng(0).normal(size=(80, 2))
    model = make_pipeline(StandardScaler(), svm(mix(views={"a": [0], "b": [1]})))
    model.fit(table[:50], table[:50, 1] > 0)
    assert view_importance(model, table[50:], table[50:, 1] > 0)["importance"].idxmax() == "b"
    with pytest.raises(ValueError, match="preprocess="):
        feature_importance(model, table[50:], table[50:, 1] > 0)
