"""Stock scikit-learn tools give what a hand-written NumPy loop gives."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import SpectralClustering
from sklearn.decomposition import KernelPCA
from sklearn.ensemble import BaggingClassifier, StackingClassifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    LeaveOneOut,
    RandomizedSearchCV,
    StratifiedKFold,
    cross_val_predict,
    cross_val_score,
    cross_validate,
    train_test_split,
)
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC, SVR

from kernel_mix import ConvexKernelCombiner, SimplexDistribution, Views, simplex_grid

N = 36
RNG = np.random.default_rng(0)
Y = RNG.permutation(N) % 2
ARRAYS = [RNG.normal(size=(N, width)) + shift * Y[:, None] for width, shift in [(4, 1), (7, 0.4)]]
IDS = [f"p{i}" for i in range(N)]
ROWS = np.arange(N)[:, None]
TRAIN, TEST = train_test_split(np.arange(N), random_state=0)


class Case:
    """A cohort whose views are features or linear kernels, and its fusion by hand."""

    def __init__(self, precomputed):
        self.precomputed = precomputed
        blocks = [A @ A.T if given else A for A, given in zip(ARRAYS, precomputed, strict=True)]
        self.X = Views(blocks, ids=IDS)
        self.y = pd.Series(Y, IDS)

    def kernel(self, rows, train, weights=(0.5, 0.5)):
        total = 0
        for A, given, weight in zip(ARRAYS, self.precomputed, weights, strict=True):
            K = A @ A.T
            if not given:
                Z = (A - A[train].mean(axis=0)) / A[train].std(axis=0)
                distances = pdist(Z[train], "sqeuclidean")
                K = np.exp(-cdist(Z, Z, "sqeuclidean") / np.median(distances[distances > 0]))
            square = K[np.ix_(train, train)]
            total += weight * K[np.ix_(rows, train)] / (square.diagonal().mean() - square.mean())
        return total

    def decisions(self, train, test, weights=(0.5, 0.5), C=1):
        svc = SVC(kernel="precomputed", C=C, tol=1e-9).fit(
            self.kernel(train, train, weights), Y[train]
        )
        return svc.decision_function(self.kernel(test, train, weights))

    def score(self, rows, cv, candidate):
        settings = candidate["mix__weights"], candidate.get("last__C", 1)
        return np.mean(
            [
                np.mean((self.decisions(rows[a], rows[b], *settings) > 0) == Y[rows[b]])
                for a, b in cv.split(rows, Y[rows])
            ]
        )


class ByHand(TransformerMixin, BaseEstimator):
    """The hand-written fusion, on row numbers, for the wrappers that call a model themselves."""

    def __init__(self, kernel):
        self.kernel = kernel

    def fit(self, rows, y=None):
        self.train_ = rows.ravel()
        return self

    def transform(self, rows):
        return self.kernel(rows.ravel(), self.train_)


@pytest.fixture(
    params=[(False, False), (True, True), (False, True)], ids=["features", "kernels", "mixed"]
)
def case(request):
    return Case(request.param)


def pipeline(last=None, mix=None, **settings):
    mix = mix or ConvexKernelCombiner(preprocess="standardize", normalize="variance", **settings)
    return Pipeline([("mix", mix), ("last", last or SVC(kernel="precomputed", tol=1e-9))])


GRID = {"mix__weights": simplex_grid(2, 3), "last__C": [0.3, 10]}
CV = StratifiedKFold(3)


@pytest.mark.parametrize(
    "search",
    [
        GridSearchCV(pipeline(), GRID, cv=CV),
        GridSearchCV(pipeline(), GRID, cv=CV, n_jobs=2),
        RandomizedSearchCV(
            pipeline(), {"mix__weights": SimplexDistribution(2)}, n_iter=4, cv=CV, random_state=0
        ),
    ],
    ids=["grid", "two jobs", "random"],
)
def test_searches(case, search):
    results = search.fit(case.X, case.y).cv_results_
    expected = [case.score(np.arange(N), CV, candidate) for candidate in results["params"]]
    assert_allclose(results["mean_test_score"], expected)


def test_nested_cross_validation(case):
    candidates = [
        {"last__C": C, "mix__weights": w} for C in GRID["last__C"] for w in GRID["mix__weights"]
    ]
    expected = []
    for train, test in CV.split(ROWS, Y):
        best = candidates[np.argmax([case.score(train, CV, one) for one in candidates])]
        values = case.decisions(train, test, best["mix__weights"], best["last__C"])
        expected.append(np.mean((values > 0) == Y[test]))
    assert_allclose(
        cross_val_score(GridSearchCV(pipeline(), GRID, cv=CV), case.X, case.y, cv=CV), expected
    )


@pytest.mark.parametrize(
    ("cv", "groups"), [(GroupKFold(4), np.arange(N) // 3), (LeaveOneOut(), None)]
)
def test_splitters(case, cv, groups):
    values = cross_val_predict(
        pipeline(), case.X, case.y, groups=groups, cv=cv, method="decision_function"
    )
    for train, test in cv.split(ROWS, Y, groups):
        assert_allclose(values[test], case.decisions(train, test), atol=1e-5)


def test_every_fit_sees_all_views_and_its_share_of_patients():
    X = Views([A[:12] for A in (*ARRAYS, ARRAYS[0])])
    fits = cross_validate(pipeline(), X, np.arange(12) % 2, cv=3, return_estimator=True)
    assert [fit["mix"].bank_.X.shape for fit in fits["estimator"]] == [(8, 3)] * 3


def test_bootstrap_rows_and_pickling(case):
    rows = np.random.default_rng(1).integers(N, size=N)
    model = pipeline().fit(case.X[rows], case.y.iloc[rows])
    expected = case.decisions(rows, np.arange(N))
    assert_allclose(model.decision_function(case.X), expected, atol=1e-5)
    again, rebuilt = pickle.loads(pickle.dumps(model)), Case(case.precomputed).X
    assert_allclose(again.decision_function(rebuilt), expected, atol=1e-5)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: CalibratedClassifierCV(model, cv=3),
        lambda model: CalibratedClassifierCV(model, cv=3, ensemble=False),
        lambda model: StackingClassifier([("fused", model)], cv=3),
    ],
    ids=["calibrated", "calibrated once", "stacked"],
)
def test_wrappers(case, wrap):
    ours = wrap(pipeline()).fit(case.X[TRAIN], case.y.iloc[TRAIN])
    theirs = wrap(pipeline(mix=ByHand(case.kernel))).fit(ROWS[TRAIN], Y[TRAIN])
    assert_allclose(ours.predict_proba(case.X[TEST]), theirs.predict_proba(ROWS[TEST]), atol=1e-4)


def test_bagging_takes_a_plain_table():
    table, views = np.hstack(ARRAYS), {"a": slice(0, 4), "b": slice(4, None)}
    by_hand = pipeline(mix=ByHand(Case((False, False)).kernel))
    ours = BaggingClassifier(pipeline(views=views), 3, random_state=0).fit(table, Y)
    fits = [
        by_hand.fit(ROWS[rows], Y[rows]).decision_function(ROWS)
        for rows in ours.estimators_samples_
    ]
    assert_allclose(ours.decision_function(table), np.mean(fits, axis=0), atol=1e-5)


def test_pandas_output(case):
    model = pipeline().set_output(transform="pandas").fit(case.X[TRAIN], Y[TRAIN])
    expected = pd.DataFrame(case.kernel(TEST, TRAIN), case.X.ids[TEST], case.X.ids[TRAIN])
    pd.testing.assert_frame_equal(model["mix"].transform(case.X[TEST]), expected)
    assert list(model["mix"].fit_transform(case.X[[0, 0, 1]]).index) == ["p0", "p0", "p1"]
    values = cross_val_predict(model, case.X, case.y, cv=CV, method="decision_function")
    for train, test in CV.split(ROWS, Y):
        assert_allclose(values[test], case.decisions(train, test), atol=1e-5)


@pytest.mark.parametrize(
    "learner", [SVR(kernel="precomputed", tol=1e-9), KernelRidge(kernel="precomputed")]
)
def test_regressors(case, learner):
    y = ARRAYS[0][:, 0]
    ours = pipeline(learner).fit(case.X[TRAIN], y[TRAIN]).predict(case.X[TEST])
    expected = learner.fit(case.kernel(TRAIN, TRAIN), y[TRAIN]).predict(case.kernel(TEST, TRAIN))
    assert_allclose(ours, expected, atol=1e-5)


def test_kernel_pca_projects_training_and_new_patients_alike(case):
    model = pipeline(KernelPCA(2, kernel="precomputed"))
    scores = model.fit_transform(case.X[TRAIN])
    assert_allclose(model.transform(case.X)[TRAIN], scores, atol=1e-10)
    assert_allclose(model.transform(case.X[TEST[:1]]), model.transform(case.X[TEST])[:1])
    assert_allclose(
        scores, KernelPCA(2, kernel="precomputed").fit_transform(case.kernel(TRAIN, TRAIN))
    )


def test_spectral_clustering():
    case, rows = Case((False, False)), np.arange(N)
    clustering = SpectralClustering(2, affinity="precomputed", random_state=0)
    ours = pipeline(clustering).fit_predict(case.X)
    assert_array_equal(ours, clustering.fit_predict(case.kernel(rows, rows)))


def test_survival_svm(case):
    svm = pytest.importorskip("sksurv.svm")
    y = np.rec.fromarrays([np.arange(N) % 4 > 0, np.exp(ARRAYS[0][:, 0])], names="event,time")
    learner = svm.FastKernelSurvivalSVM(
        kernel="precomputed", random_state=0, max_iter=100, tol=1e-8
    )
    ours = pipeline(learner).fit(case.X[TRAIN], y[TRAIN]).predict(case.X[TEST])
    expected = learner.fit(case.kernel(TRAIN, TRAIN), y[TRAIN]).predict(case.kernel(TEST, TRAIN))
    assert_allclose(ours, expected, atol=1e-3)
