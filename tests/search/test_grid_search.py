"""KernelGridSearchCV against GridSearchCV on seeded random problems."""

import pickle
import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.decomposition import KernelPCA
from sklearn.exceptions import FitFailedWarning
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import check_scoring, f1_score, make_scorer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC, SVR
from sklearn.utils.estimator_checks import parametrize_with_checks

from kernel_mix import (
    AdditiveKernelCombiner,
    ConvexKernelCombiner,
    KernelGridSearchCV,
    KernelScaleWarning,
    NotPSDError,
    ProductKernelCombiner,
    Views,
    simplex_grid,
)
from kernel_mix.kernels import RBF
from kernel_mix.search import narrow, run

N = 60
WEIGHTS = simplex_grid(2, steps=2)
GRID = {"mix__weights": WEIGHTS, "last__C": [1, 10]}
RIDGE_GRID = {"mix__weights": WEIGHTS[1:], "last__alpha": np.logspace(-2, 2, 5)}
svc = partial(SVC, kernel="precomputed")
ridge = partial(KernelRidge, kernel="precomputed")


def cohort(n_classes=2, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(N) % (n_classes + 1) % n_classes)  # class 0 is twice as large
    views = rng.normal(size=(2, N, 8))
    views[:, :, :n_classes] += np.eye(n_classes)[y]
    return {"mrna": views[0], "mirna": views[1]}, y


def pipeline(last=None, mix=None):
    return Pipeline([("mix", mix or ConvexKernelCombiner()), ("last", last or svc())])


@pytest.fixture
def only_fast(monkeypatch):
    monkeypatch.delattr(run, "fit_and_score")


@pytest.fixture
def only_ordinary(monkeypatch):
    monkeypatch.delattr(run, "sweep_fold")


def compare(pipe, grid, X, y, fit=None, their_X=None, **settings):
    """Fit both searches; check that they have the same results and warn alike."""
    settings = {"cv": 3, **settings}
    their_X = (Views(X) if isinstance(X, dict) else X) if their_X is None else their_X
    searches, categories = [], []
    for kind, data in ((KernelGridSearchCV, X), (GridSearchCV, their_X)):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            searches.append(kind(pipe, grid, **settings).fit(data, y, **fit or {}))
        categories.append({one.category for one in caught})
    ours, theirs = searches
    assert categories[0] == categories[1]
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for key, expected in theirs.cv_results_.items():
        found = ours.cv_results_[key]
        if key.startswith("param_"):
            assert found.dtype == expected.dtype
            assert repr(found.tolist()) == repr(expected.tolist())
        elif key.startswith("split") or key.startswith(("mean_t", "std_t")):
            # Patients within the solver's tolerance of each other can swap ranks.
            ranked = "roc_auc" in (key[-7:], settings.get("scoring")) or "average_precision" in key
            np.testing.assert_allclose(found, expected, atol=0.015 if ranked else 1e-8, err_msg=key)
    if hasattr(theirs, "best_index_"):
        assert ours.best_index_ == theirs.best_index_
    if theirs.refit:
        np.testing.assert_allclose(ours.score(X, y), theirs.score(their_X, y))
    return ours, categories[0]


@pytest.mark.usefixtures("only_fast")
class TestFastPath:
    @pytest.mark.parametrize(
        ("n_classes", "settings"),
        [
            (2, {}),
            (2, {"class_weight": "balanced"}),
            (3, {"class_weight": {0: 0.5, 2: 3}}),
            (4, {"break_ties": True}),
            (4, {"decision_function_shape": "ovo", "tol": 1e-7}),
        ],
    )
    def test_svc(self, n_classes, settings):
        X, y = cohort(n_classes)
        grid = {"mix__weights": WEIGHTS, "last__C": [1e-4, 0.1, 3, 1e6]}
        ours, _ = compare(pipeline(svc(**settings)), grid, X, y)
        assert type(ours.best_estimator_[-1]) is SVC

    @pytest.mark.parametrize("n_classes", [2, 3])
    def test_several_metrics_on_text_labels(self, n_classes):
        X, y = cohort(n_classes)
        metrics = ["accuracy", "balanced_accuracy", "f1_macro"]
        metrics += ["roc_auc", "average_precision"] if n_classes == 2 else ["top_k_accuracy"]
        labels = np.array(["c", "a", "b"])[y] if n_classes == 3 else y
        grid = {"mix__weights": WEIGHTS[1:], "last__C": [1, 10]}
        ours, _ = compare(
            pipeline(), grid, X, labels, scoring=metrics, refit="f1_macro", return_train_score=True
        )
        assert list(ours.scorer_) == metrics
        assert list(ours.classes_) == sorted(set(labels))

    @pytest.mark.parametrize("shape", [(N,), (N, 2)])
    def test_kernel_ridge(self, shape):
        X, y = cohort()
        y = (np.random.default_rng(1).normal(size=shape).T + 2 * y).T
        errors = ["mean_squared", "root_mean_squared", "mean_absolute", "median_absolute"]
        scoring = {"r2": "r2"} | {name: f"neg_{name}_error" for name in errors}
        fit = {"last__sample_weight": np.arange(N) % 3}
        compare(pipeline(ridge()), RIDGE_GRID, X, y, fit, scoring=scoring, refit="r2")

    @pytest.mark.parametrize("class_weight", [None, "balanced"])
    @pytest.mark.parametrize("scoring", ["roc_auc", "balanced_accuracy"])
    def test_tiny_C_where_the_tolerance_leaves_the_answer_open(self, scoring, class_weight):
        grid = {"mix__weights": WEIGHTS, "last__C": [1e-4, 1e-3, 1e-2]}
        compare(pipeline(svc(class_weight=class_weight)), grid, *cohort(), scoring=scoring)

    def test_the_usual_search_calls_libsvm_for_no_candidate(self, monkeypatch):
        monkeypatch.delattr("kernel_mix.solvers.svm.SVC")
        compare(pipeline(), {**GRID, "last__C": [1e-3, 0.1, 1, 100]}, *cohort())

    def test_groups_and_sample_weights(self):
        fit = {"groups": np.arange(N) // 4, "last__sample_weight": np.linspace(0.2, 3, N)}
        compare(pipeline(svc(class_weight="balanced")), GRID, *cohort(), fit, cv=GroupKFold(3))

    @pytest.mark.parametrize(
        ("mix", "grid"),
        [
            (ConvexKernelCombiner(weights="easymkl"), {"mix__weights__lam": [0.1, 0.9]}),
            (None, {"mix__weights": ["alignf", None, {"mirna": 1}, "statis"]}),
            (None, {"mix__kernels__mrna__sigma": [2, 6], "mix__weights": WEIGHTS[1:]}),
            (None, {"mix__preprocess": [None, "standardize"], "mix__normalize": ["variance"]}),
            (AdditiveKernelCombiner(), {"mix__weights": [(2, 3), (0, 0.5)]}),
            (ProductKernelCombiner("rbf"), {"mix__kernels__sigma": [4, 8]}),
            (None, {"mix": [ProductKernelCombiner(), ConvexKernelCombiner("linear")]}),
        ],
    )
    def test_combiner_settings(self, mix, grid):
        compare(pipeline(mix=mix), {**grid, "last__C": [1, 10]}, *cohort())

    def test_irregular_grids_and_repeated_candidates(self):
        grid = [
            {"mix__weights": WEIGHTS[:2], "last__C": [1, 1, 4], "last__class_weight": ["balanced"]},
            {"mix__weights": WEIGHTS[1:], "last": [svc(C=7), svc(C=0.5)]},
            {},
        ]
        compare(pipeline(), grid, *cohort())

    @pytest.mark.parametrize("form", ["list", "array", "frame", "precomputed", "absent"])
    def test_forms_of_input(self, form):
        blocks, y = cohort()
        X, their_X, views = np.hstack(list(blocks.values())), None, None
        if form == "list":
            X, their_X = list(blocks.values()), Views(list(blocks.values()))
        elif form == "array":
            views = {"mrna": slice(8), "mirna": slice(8, 16)}
        elif form == "frame":
            X = pd.DataFrame(X, columns=list("abcdefghijklmnop"))
            views = {"mrna": list("abcdefgh"), "mirna": list("ijklmnop")}
        elif form == "precomputed":
            X = {**blocks, "mirna": rbf_kernel(blocks["mirna"], gamma=0.05)}
        else:
            X = {**blocks, "mirna": np.where(np.arange(N)[:, None] % 7, blocks["mirna"], np.nan)}
        compare(pipeline(mix=ConvexKernelCombiner(views=views)), GRID, X, y, their_X=their_X)

    def test_the_scale_warning_is_given(self):
        X, y = cohort()
        X["mrna"] *= 0.1
        pipe = pipeline(mix=ConvexKernelCombiner("linear"))
        assert compare(pipe, GRID, X, y, refit=False)[1] == {KernelScaleWarning}

    def test_folds_that_lack_a_class(self):
        X, y = cohort(3)
        y[:5] = 3
        compare(pipeline(), GRID, X, y, cv=KFold(3), scoring="balanced_accuracy")

    @pytest.mark.parametrize("plain", [False, True])
    def test_distances_are_measured_once_a_fold(self, monkeypatch, plain):
        calls, pairwise = [], RBF.pairwise
        monkeypatch.setattr(RBF, "pairwise", lambda *a: calls.append(1) or pairwise(*a))
        X, y = cohort(seed=10 + plain)
        views = {"mrna": slice(8), "mirna": slice(8, 16)} if plain else None
        X = np.hstack(list(X.values())) if plain else X
        pipe = pipeline(mix=ConvexKernelCombiner("rbf", views=views, preprocess="standardize"))
        grid = {**GRID, "mix__kernels__sigma": [3, 4, 5]}
        KernelGridSearchCV(pipe, grid, cv=3, refit=False).fit(X, y)
        assert len(calls) == 2 * 3 * 2  # views, folds, and the training and the held-out rows

    def test_threads_change_nothing_and_the_inputs_stay(self, capsys):
        X, y = cohort()
        pipe = pipeline()
        before = pickle.dumps((pipe, GRID, X, y))
        serial = KernelGridSearchCV(pipe, GRID, n_jobs=1).fit(X, y)
        assert not capsys.readouterr().err
        threaded = KernelGridSearchCV(pipe, GRID, n_jobs=3, verbose=1).fit(X, y)
        assert "5/5" in capsys.readouterr().err
        assert pickle.dumps((pipe, GRID, X, y)) == before
        for key in ("mean_test_score", "rank_test_score"):
            np.testing.assert_array_equal(serial.cv_results_[key], threaded.cv_results_[key])

    def test_nested_cross_validation(self):
        X, y = cohort()
        ours, theirs = (
            cross_val_score(kind(pipeline(), GRID, cv=2), Views(X), y, cv=2)
            for kind in (KernelGridSearchCV, GridSearchCV)
        )
        np.testing.assert_array_equal(ours, theirs)


class TestWideViews:
    """Standardised RBF views with many features take a shortcut where it is safe."""

    @pytest.fixture
    def narrowed(self, monkeypatch):
        taken, shortcut = [], narrow._equally_distant

        def spy(*arguments):
            features = shortcut(*arguments)
            taken.append(features is not None)
            return features

        monkeypatch.setattr(narrow, "_equally_distant", spy)
        monkeypatch.setattr(narrow, "_CHUNK_COLUMNS", 128)
        return taken

    @pytest.fixture
    def wide(self):
        X, y = cohort()
        rng = np.random.default_rng(2)
        X["mrna"] = X["mrna"] @ rng.normal(size=(8, 300)) + 3 * rng.normal(size=(N, 300)) + 1e6
        return X, y

    @pytest.mark.usefixtures("only_fast")
    @pytest.mark.parametrize(("last", "grid"), [(svc(), GRID), (ridge(), RIDGE_GRID)])
    def test_with_empty_cells_constants_and_absent_patients(self, wide, narrowed, last, grid):
        X, y = wide
        X["mrna"][:, 5], X["mrna"][::3, 7], X["mrna"][::11] = 0.1, np.nan, np.nan
        mix = ConvexKernelCombiner(preprocess="standardize", normalize="variance")
        grid = {**grid, "mix__weights": WEIGHTS[1:], "mix__kernels__mrna__sigma": ["median", 40]}
        compare(pipeline(last, mix), grid, X, y, return_train_score=True)
        assert narrowed == [True] * 3

    def test_duplicates_and_infinite_cells_are_left_to_the_bank(self, wide, narrowed):
        X, y = wide
        pipe = pipeline(mix=ConvexKernelCombiner(preprocess="standardize"))
        compare(pipe, GRID, {**X, "mrna": X["mrna"][np.arange(N) // 2]}, y)
        X["mrna"][4, 200] = np.inf
        with pytest.raises(ValueError, match="infinite cell"):
            KernelGridSearchCV(pipe, GRID, cv=3, error_score="raise", refit=False).fit(X, y)
        assert narrowed == [False] * 6

    def test_held_out_patients_do_not_move_the_training_features(self, wide):
        values, rows = wide[0]["mrna"], np.arange(N)
        before = narrow._equally_distant(values, rows, 40, np.float64)
        values[40:] += np.random.default_rng(3).normal(size=(20, 300))
        after = narrow._equally_distant(values, rows, 40, np.float64)
        np.testing.assert_array_equal(before[:40], after[:40])


@pytest.mark.usefixtures("only_ordinary")
class TestOrdinaryPath:
    @pytest.mark.parametrize("last", [SVR(kernel="precomputed"), svc(max_iter=3), SVC()])
    def test_other_last_steps(self, last):
        compare(pipeline(last), GRID, *cohort(), return_train_score=True)

    def test_a_middle_step_that_works_in_place(self):
        pipe = pipeline(LogisticRegression())
        pipe.steps.insert(1, ("pca", KernelPCA(3, kernel="precomputed", copy_X=False)))
        ours, _ = compare(pipe, GRID, *cohort(), scoring="neg_log_loss")
        assert ours.predict_proba(cohort()[0]).shape == (N, 2)

    def test_custom_scorers_see_real_pipelines(self):
        def support(pipe, X, y):
            return {"count": pipe[-1].n_support_.sum(), "weight": pipe[0].weights_[0]}

        compare(pipeline(), GRID, *cohort(), scoring=support, refit="count")
        compare(pipeline(), GRID, *cohort(), scoring=make_scorer(f1_score), refit=lambda _: 2)

    def test_an_estimator_that_is_no_pipeline(self):
        X, y = cohort()
        compare(svc(), {"C": [1, 10]}, rbf_kernel(X["mrna"]), y)

    def test_metadata_routing(self):
        with sklearn.config_context(enable_metadata_routing=True):
            last = svc().set_fit_request(sample_weight=True)
            scorer = check_scoring(last, "accuracy").set_score_request(sample_weight=True)
            fit = {"groups": np.arange(N) // 4, "sample_weight": np.linspace(0.2, 3, N)}
            compare(pipeline(last), GRID, *cohort(), fit, cv=GroupKFold(3), scoring=scorer)


class TestFailures:
    @pytest.mark.parametrize(
        "grid",
        [
            {"last__C": [-1, 1]},
            {"last__gamma": ["wrong", "scale"]},
            {"last__class_weight": [{7: 2}, None]},
            {"mix__weights": [(0.5, 0.6), (0.5, 0.5), (1,), "nobody"]},
            {"mix__normalize": ["wrong", None]},
        ],
    )
    @pytest.mark.parametrize("error_score", [np.nan, -1])
    def test_failed_candidates_get_the_error_score(self, grid, error_score):
        assert FitFailedWarning in compare(pipeline(), grid, *cohort(), error_score=error_score)[1]

    def test_an_indefinite_kernel_fails_only_the_candidates_that_use_it(self):
        X, y = cohort()
        X["mirna"] = 2 - np.eye(N)
        ours, _ = compare(pipeline(), GRID, X, y)
        assert ours.best_params_["mix__weights"] == (1, 0)
        with pytest.raises(NotPSDError, match="mirna"):
            KernelGridSearchCV(pipeline(), GRID, error_score="raise").fit(X, y)

    def test_singular_ridge_warns_as_scikit_learn_does(self):
        X, y = cohort()
        pipe = pipeline(ridge(), ConvexKernelCombiner("linear"))
        assert compare(pipe, {"last__alpha": [0, 1]}, X, y * 1.0)[1]

    def test_scoring_failures(self):
        metrics = ["accuracy", "f1"]
        ours, _ = compare(pipeline(), {"last__C": [1]}, *cohort(3), scoring=metrics, refit=False)
        assert np.isnan(ours.cv_results_["mean_test_f1"]).all()
        assert not hasattr(ours, "predict")
        compare(pipeline(), {"last__C": [1]}, *cohort(), scoring="neg_log_loss", refit=False)
        with pytest.raises(AttributeError, match="predict_proba"):
            ours.set_params(scoring=["accuracy", "neg_log_loss"]).fit(*cohort())

    @pytest.mark.parametrize(
        ("settings", "message"),
        [
            ({"param_grid": {"last__C": [-1]}}, "All the 5 fits failed"),
            ({"param_grid": {"last__c": [1]}}, "Invalid parameter 'c'"),
            ({"param_grid": {"svc__C": [1]}}, "Invalid parameter 'svc'"),
            ({"scoring": ["accuracy", "f1"]}, "refit must be"),
            ({"scoring": "acuracy"}, "acuracy"),
            ({"error_score": "ignore"}, "error_score"),
            ({"cv": []}, "No fits"),
        ],
    )
    def test_bad_settings(self, settings, message):
        with pytest.raises(ValueError, match=message):
            KernelGridSearchCV(pipeline(), GRID).set_params(**settings).fit(*cohort())

    def test_targets_and_groups_in_another_order_are_refused(self):
        X, y = cohort()
        ids = [f"p{i}" for i in range(N)]
        X, y = Views(X, ids=ids), pd.Series(y, ids)
        search = KernelGridSearchCV(pipeline(), GRID, cv=3)
        for call in (
            lambda: search.fit(X, y[::-1]),
            lambda: search.fit(X, y, groups=y[::-1]),
            lambda: clone(search).fit(X, y).score(X, y[::-1]),
        ):
            with pytest.raises(ValueError, match="disagree"):
                call()


def checked(last, grid):
    return KernelGridSearchCV(pipeline(last), grid, cv=2, error_score="raise")


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [checked(svc(), {"last__C": [1, 10]}), checked(ridge(), {"last__alpha": [0.01, 1]})]
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_scoring_function_without_sample_weight_scores_unweighted():
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=(30, 3)), np.arange(30) % 2, rng.uniform(0.1, 5, 30)
    train, test = np.arange(20), np.arange(20, 30)
    search = KernelGridSearchCV(
        SVC(), {"C": [1]}, scoring=lambda model, X, y: model.score(X, y), cv=[(train, test)]
    )
    with pytest.warns(UserWarning, match="no sample_weight"):
        search.fit(X, y, sample_weight=weights)
    model = SVC().fit(X[train], y[train], sample_weight=weights[train])
    assert search.best_score_ == model.score(X[test], y[test])
