"""`evaluate` against stock cross-validation, the interval's formula and planted truth."""

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.cluster import SpectralClustering
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    LeaveOneOut,
    PredefinedSplit,
    RandomizedSearchCV,
    RepeatedStratifiedKFold,
    ShuffleSplit,
    StratifiedKFold,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from kernel_mix import (
    ConvexKernelCombiner,
    KernelGridSearchCV,
    KernelMixClassifier,
    KernelMixRegressor,
    ProductKernelCombiner,
    SimplexDistribution,
    Views,
    evaluate,
    simplex_grid,
)
from kernel_mix.datasets import make_multiomics
from kernel_mix.evaluation.wording import Judge
from kernel_mix.inspection import importance, kernel_similarity
from kernel_mix.inspection.metrics import REPORTED
from kernel_mix.inspection.outcomes import Target

FUSED, BALANCED = "fused model", "balanced_accuracy"


def pipe(learner=None, **settings):
    settings = {"preprocess": "standardize", "normalize": "variance", **settings}
    learner = SVC(kernel="precomputed") if learner is None else learner
    return Pipeline([("mix", ConvexKernelCombiner(**settings)), ("svc", learner)])


def small(n=60, **settings):
    return make_multiomics(n, 6, n_informative=1, n_redundant=0, **settings)


@pytest.fixture(scope="module")
def searched():
    X, y = small(90, noise=2)
    cv = RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0)
    grid = {"mix__weights": simplex_grid(2, 2), "svc__C": [0.1, 3]}
    search = KernelGridSearchCV(pipe(), grid, cv=3)
    return X, y, cv, search, evaluate(search, X, y, cv=cv)


def test_every_contender_scores_as_in_stock_cross_validation(searched):
    X, y, cv, search, result = searched
    plain = GridSearchCV(pipe(), {"svc__C": [0.1, 3]}, cv=3)
    for name, model, views in [
        (FUSED, search, X),
        ("equal weights", plain, X),
        ("noise0 alone", plain, X.select("noise0")),
    ]:
        expected = cross_val_score(model, views, y, cv=cv, scoring=BALANCED)
        np.testing.assert_allclose(result.fold_scores[name], expected)
        assert result.scores.loc[name, "score"] == pytest.approx(expected.mean())
    areas = cross_val_score(search, X, y, cv=cv, scoring="roc_auc")
    assert result.metrics.loc[(FUSED, "roc_auc"), "score"] == pytest.approx(areas.mean())
    assert not hasattr(search, "best_estimator_")


def test_predictions_and_weights_are_those_of_each_fold(searched):
    X, y, cv, search, result = searched
    train, test = list(cv.split(X, y))[4]
    fitted = clone(search).fit(X[train], y.iloc[train])
    rows = result.predictions.query("fold == 4")
    assert list(rows.index) == list(X.ids[test])
    assert set(rows["repeat"]) == {1}
    np.testing.assert_array_equal(rows["observed"], y.iloc[test])
    np.testing.assert_array_equal(rows["prediction"], fitted.predict(X[test]))
    np.testing.assert_allclose(rows["decision_1"], fitted.decision_function(X[test]))
    np.testing.assert_allclose(result.fold_weights.loc[4], fitted.best_params_["mix__weights"])


def test_differences_are_at_least_as_wide_as_the_corrected_t_interval(searched):
    result = searched[-1]
    gains = result.fold_scores.rsub(result.fold_scores[FUSED], axis=0).drop(columns=FUSED)
    margins = stats.t.ppf(0.975, 5) * np.sqrt((1 / 6 + 30 / 60) * gains.var())
    np.testing.assert_allclose(result.differences["difference"], gains.mean())
    ratios = (result.differences["high"] - result.differences["difference"]) / margins
    assert ratios.min() == pytest.approx(1)


def test_verdicts_say_yes_when_views_complement_each_other():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 300, 1))
    X = Views({"Clinical": a, "rna": b})
    result = evaluate(pipe(), X, (a * b)[:, 0] > 0, baselines=[], clinical="Clinical")
    assert list(result.scores.index) == [FUSED, "Clinical alone"]
    result = evaluate(pipe(), X, (a + b)[:, 0] > 0)
    answers = {key: verdict.answer for key, verdict in result.verdicts.items()}
    assert answers.pop("linear") != "yes"
    assert answers == {"chance": "yes", "fusion": "yes", "clinical": "yes"}
    assert "Did fusing help? Yes." in repr(result)


def test_verdicts_say_no_when_omics_only_add_noise():
    rng = np.random.default_rng(0)
    y = np.arange(100) % 2
    clinical = pd.DataFrame({"stage": np.where(y, "late", "early")})
    X = Views({"chart": clinical, "rna": rng.normal(size=(100, 20))})
    result = evaluate(pipe(), X, y)
    assert result.verdicts["fusion"].answer == result.verdicts["clinical"].answer == "no"
    assert result.verdicts["clinical"].text.startswith("No.")
    score, low = result.scores.loc["chart alone", ["score", "low"]]
    assert score == 1
    assert low == pytest.approx(stats.binomtest(100, 100).proportion_ci(method="wilson").low)


def test_only_the_top_scorer_is_called_the_best_view():
    names = [FUSED, "rna alone", "protein alone"]
    columns = {"score": [0.7, 0.68, 0.6], "low": 0.5, "high": 0.9, "n_patients": [90, 90, 40]}
    scores = pd.DataFrame(columns | {"view": [None, "rna", "protein"]}, names)
    gains = pd.DataFrame([[0.02, 0.01, 0.03, 90], [-0.05, -0.2, 0.1, 40]], names[1:])
    gains.columns = ["difference", "low", "high", "n_patients"]
    judge = Judge(scores, gains, REPORTED["regression"][0], 0.95)
    verdict = judge.verdicts(Target("regression", np.zeros(90)), None, False)["fusion"]
    assert verdict.answer == "no"
    assert "0.050 lower than that of protein alone" in verdict.text
    assert "on the 40 patients" in verdict.text


def test_a_gain_in_accuracy_stays_within_what_is_possible():
    bounds = evaluate(pipe(), *small(20), cv=2).differences[["low", "high"]]
    assert bounds.abs().max(axis=None) == 1


def test_supervised_selection_on_noise_scores_at_chance():
    rng = np.random.default_rng(0)
    X = Views({"a": rng.normal(size=(60, 500)), "b": rng.normal(size=(60, 500))})
    result = evaluate(KernelMixClassifier(), X, np.arange(60) % 2, cv=3, baselines=["linear"])
    assert (result.scores["low"] < 0.5).all()
    assert result.verdicts["chance"].answer != "yes"


def test_a_single_view_is_scored_and_compared_on_the_patients_who_have_it():
    X, y = small(90, absent=0.4)
    has, folds = X.present[:, 1], list(StratifiedKFold(3).split(X, y))
    result = evaluate(pipe(), X, y, cv=folds)
    own = [(train[has[train]], test[has[test]]) for train, test in folds]
    alone = cross_val_score(pipe(), X.select("noise0"), y, cv=own, scoring=BALANCED)
    mixed = [(train, test[has[test]]) for train, test in folds]
    fused = cross_val_score(pipe(), X, y, cv=mixed, scoring=BALANCED)
    assert result.differences.loc["noise0 alone", "difference"] == pytest.approx(
        (fused - alone).mean()
    )
    np.testing.assert_array_equal(result.coverage["noise0 alone"], has)
    assert f"noise0 ({has.sum()})" in result.notes[0]


def test_a_view_that_too_few_have_is_noted_and_the_rest_goes_on():
    X, y = small()
    rare = X["noise0"][y == 0].iloc[:8]
    result = evaluate(
        pipe(), Views({"rna": X["informative0"], "rare": rare}, join="outer"), y, cv=3
    )
    assert "rare alone" not in result.scores.index
    assert "rare alone has no score: only 8 patients" in result.notes[0]


def test_groups_stay_together_in_outer_and_inner_folds():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(30), 3)
    X, y = Views({"rna": rng.normal(size=(30, 40))[groups]}), groups % 2
    trained_on = []

    class Spy(ConvexKernelCombiner):
        def fit_transform(self, X, y=None):
            trained_on.append(groups[X.ids])
            return super().fit_transform(X, y)

    search = GridSearchCV(pipe().set_params(mix=Spy()), {"svc__C": [10]}, cv=2)
    result = evaluate(search, X, y, groups=groups, cv=3, n_repeats=2)
    assert len(trained_on) == 6 * 3
    assert all(set(np.bincount(seen)) == {0, 3} for seen in trained_on)
    assert (result.scores["score"] < 0.75).all()
    folds = result.predictions.groupby(["repeat", np.tile(groups, 2)])["fold"]
    assert (folds.nunique() == 1).all()
    with pytest.raises(ValueError, match="in both its training and its test part"):
        evaluate(search, X, y, groups=groups, cv=KFold(4, shuffle=True, random_state=0))


def test_leave_one_out_pools_its_predictions():
    X, y = small(24)
    result = evaluate(pipe(), X, y, cv=LeaveOneOut(), baselines=[])
    expected = balanced_accuracy_score(y, cross_val_predict(pipe(), X, y, cv=LeaveOneOut()))
    score, low, high = result.scores.loc[FUSED, ["score", "low", "high"]]
    assert low < score == pytest.approx(expected)
    assert score < high
    assert "pooled" in result.methods


def test_a_fold_that_never_saw_a_class_still_lines_up():
    X, y = small(n_classes=3)
    rest, first = np.flatnonzero(y > 0), np.flatnonzero(y == 0)
    folds = [(rest[:25], np.r_[first, rest[25:]]), (np.r_[first, rest[25:]], rest[:25])]
    result = evaluate(KernelMixClassifier(), X, y, cv=folds, baselines=["linear"], importance=True)
    blind = result.predictions.query("fold == 0")
    assert (blind["probability_0"] == 0).all()
    np.testing.assert_array_equal(
        blind.filter(like="probability").to_numpy().argmax(axis=1), blind["prediction"]
    )
    assert result.feature_importance.notna().all(axis=None)


@pytest.mark.parametrize("scoring", ["r2", "neg_root_mean_squared_error"])
def test_numbers_in_a_plain_table_with_any_scorer_and_splitter(scoring):
    X, y = small(task="regression")
    table = pd.concat([X[name] for name in X.names], axis=1)
    model = pipe(KernelRidge(kernel="precomputed"), views={"a": slice(6), "b": slice(6, 12)})
    cv = ShuffleSplit(3, test_size=0.3, random_state=0)
    result = evaluate(model, table, y, cv=cv, scoring=scoring, baselines=["linear"])
    expected = cross_val_score(model, table, y, cv=cv, scoring=scoring)
    np.testing.assert_allclose(result.fold_scores[FUSED], expected)
    np.testing.assert_allclose(result.predictions["observed"], y[result.predictions.index])


SETTINGS = {
    "kernels": {"informative0": "linear", "noise0": "rbf"},
    "preprocess": {"noise0": "quantile"},
}


@pytest.mark.parametrize(
    ("model", "alone"),
    [
        (KernelMixClassifier(**SETTINGS), KernelMixClassifier("rbf", preprocess="quantile")),
        (
            pipe(weights="alignf").set_params(mix__kernels__noise0__sigma=9),
            pipe().set_params(mix__kernels__sigma=9),
        ),
        (
            pipe().set_params(mix=ProductKernelCombiner(["linear", "laplacian"])),
            pipe(kernels="laplacian", preprocess=None, normalize=None),
        ),
        (
            RandomizedSearchCV(
                pipe(),
                {
                    "mix__weights": SimplexDistribution(2),
                    "mix__kernels__informative0__sigma": [1, 2],
                },
                n_iter=2,
                cv=2,
                random_state=0,
            ),
            pipe(),
        ),
        (
            pipe(kernels={"noise0": ["linear", "rbf"]}, weights=[0.6, 0.3, 0.1]),
            pipe(kernels={"noise0": ["linear", "rbf"]}, weights=[0.75, 0.25]),
        ),
    ],
)
def test_a_single_view_keeps_its_own_settings(model, alone):
    X, y = small()
    result = evaluate(model, X, y, cv=KFold(2), scoring="roc_auc")
    expected = cross_val_score(alone, X.select("noise0"), y, cv=KFold(2), scoring="roc_auc")
    np.testing.assert_allclose(result.fold_scores["noise0 alone"], expected)


def test_importance_over_folds_finds_the_planted_features():
    X, y = make_multiomics(120, 30, n_informative=1, n_redundant=0, task="regression")
    carriers = list(X["informative0"])[:6]
    sets = {"carriers": carriers, "others": list(X["informative0"])[6:12], "unknown": ["TP53"]}
    result = evaluate(
        KernelMixRegressor(), X, y, cv=3, baselines=[], importance=True, feature_sets=sets
    )
    top = result.feature_importance.head(4)
    assert set(top.index.get_level_values("feature")) <= set(carriers)
    assert (top["top_share"] == 1).all()
    slopes = X["informative0"].corrwith(y)[top.index.get_level_values("feature")]
    np.testing.assert_allclose(top["direction"], np.sign(slopes), atol=0.1)
    assert list(result.set_importance.loc["informative0"].index) == ["carriers", "others"]
    views = result.view_importance
    assert views.loc["informative0", "low"] > 0 >= views.loc["noise0", "low"]


def test_features_that_would_take_endless_work_are_left_out_with_a_note(monkeypatch):
    monkeypatch.setattr(importance, "REBUILD_LIMIT", 10)
    result = evaluate(pipe(kernels={"noise0": "cosine"}), *small(), baselines=[], importance=True)
    assert set(result.feature_importance.index.get_level_values("view")) == {"informative0"}
    assert "not measured in 'noise0'" in result.notes[0]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("rank_ratio", [1.0, 0.5])
def test_survival_is_scored_by_concordance(rank_ratio):
    svm = pytest.importorskip("sksurv.svm")
    X, _ = small(60)
    risk = X["informative0"].iloc[:, 0]
    rng = np.random.default_rng(0)
    times = np.ceil(10 * rng.exponential(np.exp(-2 * risk.to_numpy())))
    y = np.rec.fromarrays([rng.uniform(size=60) < 0.7, times], names="event,time")
    learner = svm.FastKernelSurvivalSVM(
        kernel="precomputed", rank_ratio=rank_ratio, alpha=0.1, random_state=0
    )
    result = evaluate(pipe(learner), X, y, cv=KFold(3), importance=True)
    np.testing.assert_allclose(
        result.fold_scores[FUSED], cross_val_score(pipe(learner), X, y, cv=KFold(3))
    )
    assert result.metric == "concordance"
    assert result.scores.loc["linear baseline", "score"] > 0.7
    assert result.view_importance["importance"].idxmax() == "informative0"


def test_threads_and_dask_give_the_serial_result():
    distributed = pytest.importorskip("distributed")
    X, y = small()
    settings = {"cv": 3, "importance": True}
    serial = evaluate(pipe(), X, y, n_jobs=1, **settings)
    with joblib.parallel_config("threading", n_jobs=2):
        threaded = evaluate(pipe(), X, y, **settings)
    client = distributed.Client(
        processes=False, n_workers=2, threads_per_worker=1, dashboard_address=None
    )
    with client, joblib.parallel_config("dask"):
        clustered = evaluate(pipe(), X, y, **settings)
    for result in (threaded, clustered):
        pd.testing.assert_frame_equal(result.scores, serial.scores)
        pd.testing.assert_frame_equal(result.feature_importance, serial.feature_importance)


def test_a_low_rank_model_is_evaluated_and_inspected_on_its_landmarks():
    X, y = small(90)
    model = KernelMixClassifier("rbf", n_components=20)
    result = evaluate(model, X, y, cv=2, baselines=["single_views"], importance=True)
    expected = cross_val_predict(model, X, y, cv=PredefinedSplit(result.predictions["fold"]))
    np.testing.assert_array_equal(result.predictions["prediction"], expected)
    assert kernel_similarity(model.fit(X, y), y)["target"][:2].idxmax() == "informative0"


def test_a_linear_baseline_that_cannot_fit_is_refused_before_any_fit(monkeypatch):
    monkeypatch.setattr("kernel_mix.runtime.memory.memory_limit", lambda: 150_000)
    with pytest.raises(MemoryError, match="linear baseline on 60 patients"):
        evaluate(pipe(), *small())


def test_equal_weights_are_a_baseline_only_where_the_weights_can_differ():
    def rows(model):
        return list(evaluate(model, *small(), cv=2, baselines=["equal_weights"]).scores.index)

    replacing = GridSearchCV(pipe(), {"mix": [pipe(weights=[0.9, 0.1])[0]]}, cv=2)
    assert rows(pipe()) == [FUSED]
    assert rows(pipe(weights=[0.9, 0.1])) == rows(replacing) == [FUSED, "equal weights"]


def test_clusterings_and_survival_tables_are_pointed_to_what_suits_them():
    X, y = small()
    with pytest.raises(TypeError, match=r"does not predict.*weight_stability"):
        evaluate(pipe(SpectralClustering(2, affinity="precomputed")), X, y)
    outcomes = pd.DataFrame({"event": y == 1, "time": np.arange(60.0)})
    with pytest.raises(ValueError, match="from_dataframe"):
        evaluate(pipe(KernelRidge(kernel="precomputed")), X, outcomes)
    with pytest.raises(ValueError, match="Leave y out"):
        kernel_similarity(pipe()[0].fit(X), outcomes.to_records(index=False))


def test_bad_input_names_its_cause():
    X, y = small()
    for message, target, settings in [
        ("ids of y disagree", y[::-1], {}),
        ("Use a regressor", y + 0.5, {}),
        ("two or more patients each", y.mask(y.index == "p00", 7), {}),
        ("'chart'", y, {"clinical": "chart"}),
        ("Unknown baselines", y, {"baselines": ["forest"]}),
        ("confidence", y, {"confidence": 95}),
        ("n_repeats needs", y, {"cv": KFold(), "n_repeats": 2}),
        ("fewer folds", y, {"cv": LeaveOneOut(), "importance": True}),
        ("No member", y, {"feature_sets": {"s": ["TP53"]}}),
        ("in both", y, {"cv": [(np.arange(40), np.arange(30, 60))]}),
    ]:
        with pytest.raises(ValueError, match=message):
            evaluate(pipe(), X, target, **settings)
