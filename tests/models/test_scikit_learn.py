"""The models among scikit-learn's checks and wrappers."""

import numpy as np
import pytest
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import BaggingClassifier, StackingClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from kernel_mix import KernelMixClassifier, KernelMixGaussianProcessRegressor, KernelMixRegressor
from kernel_mix.datasets import make_multiomics
from kernel_mix.preprocessing import ClippedScores, FeatureWeights, NormalScores

# The checks' toy data lies far apart in places.
pytestmark = pytest.mark.filterwarnings("ignore::kernel_mix.models.NoveltyWarning")


def expected_failures(estimator):
    if not hasattr(estimator, "cv"):
        return {}
    reason = "Quantiles, bandwidths and folds count rows, not weights."
    return {f"check_sample_weight_equivalence_on_{k}_data": reason for k in ("dense", "sparse")}


@parametrize_with_checks(
    [
        KernelMixClassifier(cv=2),
        KernelMixRegressor(cv=2),
        KernelMixGaussianProcessRegressor(),
        NormalScores(),
        ClippedScores(),
        FeatureWeights(),
    ],
    expected_failed_checks=expected_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)


X, y = make_multiomics(120, 30, n_informative=1, n_redundant=0, noise=0.5)
QUICK = KernelMixClassifier("rbf", cv=2)


@pytest.mark.parametrize(
    "wrapper",
    [
        GridSearchCV(QUICK, {"kernels__sigma": [2.0, 5.0]}, cv=2),
        CalibratedClassifierCV(QUICK, cv=2),
        StackingClassifier([("mix", QUICK)], cv=2),
    ],
    ids=lambda wrapper: type(wrapper).__name__,
)
def test_wrappers_take_views(wrapper):
    assert wrapper.fit(X[:70], y[:70]).score(X[70:], y[70:]) > 0.7


def test_wrappers_that_need_a_table():
    table = np.hstack([X[name] for name in X.names])
    views = {"first": slice(30), "second": slice(30, 60)}
    bag = BaggingClassifier(KernelMixClassifier("rbf", views=views, cv=2), 3, random_state=0)
    assert bag.fit(table[:70], y[:70]).score(table[70:], y[70:]) > 0.7
    logged = TransformedTargetRegressor(
        KernelMixRegressor("linear", views=views), func=np.log, inverse_func=np.exp
    )
    target = np.exp(table[:, 0] / 4)
    assert logged.fit(table[:70], target[:70]).score(table[70:], target[70:]) > 0.9


def test_groups_are_routed():
    with config_context(enable_metadata_routing=True):
        model = KernelMixClassifier("rbf", cv=GroupKFold(2)).set_fit_request(groups=True)
        scores = cross_val_score(
            model, X, y, cv=GroupKFold(2), params={"groups": np.arange(120) // 2}
        )
    assert scores.mean() > 0.7
