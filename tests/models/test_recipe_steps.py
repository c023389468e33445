"""The preprocessing steps of the default recipe."""

import numpy as np
import pytest
from scipy import stats
from sklearn.feature_selection import f_classif, r_regression
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from kernel_mix import ConvexKernelCombiner
from kernel_mix.preprocessing import ClippedScores, FeatureWeights, NormalScores

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 5))


def test_normal_scores_are_van_der_waerdens():
    counts = rng.poisson(np.exp(X + 1))
    expected = stats.norm.ppf(stats.rankdata(counts, axis=0) / 61)
    np.testing.assert_allclose(NormalScores().fit_transform(counts), expected, atol=1e-12)


@pytest.mark.parametrize("step", [NormalScores(), ClippedScores()], ids=repr)
def test_empty_cells_and_constant_features_become_zero(step):
    step.fit([[1, 0.1], [2, 0.1], [4, 0.1]])
    assert step.transform([[np.nan, 0.2]]).tolist() == [[0, 0]]


def test_feature_scores_are_shares_of_variance():
    classes, numbers = np.arange(60) % 3, X[:, 0] + rng.normal(size=60)
    F = f_classif(X, classes)[0]
    shares = 2 * F / (2 * F + 57)
    step = FeatureWeights(power=3).fit(X, classes)
    np.testing.assert_allclose(step.scores_, shares)
    np.testing.assert_allclose(step.transform(X), X * (shares / shares.max()) ** 1.5)
    expected = r_regression(X, numbers) ** 2
    np.testing.assert_allclose(FeatureWeights().fit(X, numbers).scores_, expected)


def test_ambiguous_targets_and_bad_settings_are_refused():
    with pytest.raises(ValueError, match="target='classes'"):
        FeatureWeights().fit(X, np.arange(60))
    with pytest.raises(ValueError, match="power"):
        FeatureWeights(-1).fit(X, X[:, 0])
    with pytest.raises(ValueError, match="limit"):
        ClippedScores(0).fit(X)


def test_feature_weights_find_a_sparse_signal_in_a_plain_pipeline():
    wide = np.random.default_rng(0).normal(size=(200, 1000))
    y = wide[:, 0] > 0

    def accuracy(steps):
        pipe = make_pipeline(ConvexKernelCombiner(preprocess=steps), SVC(kernel="precomputed"))
        return pipe.fit(wide[:100], y[:100]).score(wide[100:], y[100:])

    assert accuracy(["normal_scores", "feature_weights"]) > 0.85 > 0.7 > accuracy("normal_scores")
