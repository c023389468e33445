"""The regressor and the Gaussian process against scikit-learn and simulation."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as gp
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVR

from kernel_mix import KernelMixGaussianProcessRegressor, KernelMixRegressor, Views
from kernel_mix.datasets import make_multiomics
from kernel_mix.kernels import RBF
from kernel_mix.models.likelihood import log_likelihood

rng = np.random.default_rng(0)
A = rng.normal(size=(100, 3))
y = 50 + 10 * np.sin(2 * A[:, 0]) + 2 * rng.normal(size=100)


def test_an_exact_line_is_extrapolated():
    line = A @ [1, -2, 0.5] + 3
    model = KernelMixRegressor().fit(A[:60], line[:60])
    assert model.predict([[3.5, 0, 0]]) == pytest.approx(6.5, abs=0.1)


def test_a_curve_is_followed_and_whole_numbers_are_not_classes():
    for weights in ("auto", "alignf"):
        model = KernelMixRegressor(weights=weights).fit(A[:70], y[:70].astype(int))
        assert model.score(A[70:], y[70:]) > 0.4


@pytest.mark.parametrize(
    "model",
    [
        KernelMixRegressor(cv=2),
        KernelMixRegressor(cv=2, learner="svm"),
        KernelMixGaussianProcessRegressor(),
    ],
    ids=repr,
)
def test_the_targets_units_do_not_matter(model):
    expected = model.fit(A[:70], y[:70]).predict(A[70:])
    rescaled = model.fit(A[:70], 1e-6 * y[:70] + 1).predict(A[70:])
    np.testing.assert_allclose((rescaled - 1) * 1e6, expected, atol=0.1)
    assert model.fit(A, np.full(100, 0.1)).predict(A[:2]) == pytest.approx(0.1)
    with pytest.raises(ValueError, match="KernelMixClassifier"):
        model.fit(A, np.where(y > 50, "high", "low"))


def test_svm_is_scikit_learns_svr():
    model = KernelMixRegressor(RBF(2.0), preprocess=None, learner="svm").fit(A[:70], y[:70])
    variance = 1 - rbf_kernel(A[:70], gamma=1 / 4).mean()
    scale = y[:70].std()
    svr = SVR(gamma=1 / 4, C=scale / model.choices_.penalty / variance, epsilon=0.1 * scale)
    expected = svr.fit(A[:70], y[:70]).predict(A[70:])
    np.testing.assert_allclose(model.predict(A[70:]), expected, atol=0.1)


def test_one_fixed_rbf_kernel_gives_scikit_learns_process():
    model = KernelMixGaussianProcessRegressor(RBF(2.0), preprocess=None, normalize=None)
    model.fit(A[:70], y[:70])
    kernel = gp.ConstantKernel(50) * gp.RBF(np.sqrt(2), "fixed") + gp.WhiteKernel(5)
    theirs = GaussianProcessRegressor(kernel).fit(A[:70], y[:70] - y[:70].mean())
    assert [model.amplitude_, model.noise_] == pytest.approx(np.exp(theirs.kernel_.theta), rel=1e-3)
    assert model.log_marginal_likelihood() == pytest.approx(theirs.log_marginal_likelihood_value_)
    mean, std = theirs.predict(A[70:], return_std=True)
    np.testing.assert_allclose(
        model.predict(A[70:], return_std=True), (mean + y[:70].mean(), std), rtol=1e-3
    )


def test_the_likelihood_and_its_gradient():
    kernels, residuals = [rbf_kernel(A[:30]), A[:30] @ A[:30].T], (y[:30] - 50) / 10
    point = np.log([0.7, 0.2, 0.3])
    value, gradient = log_likelihood(point, kernels, residuals)
    covariance = 0.7 * kernels[0] + 0.2 * kernels[1] + 0.3 * np.eye(30)
    assert value == pytest.approx(multivariate_normal(cov=covariance).logpdf(residuals))
    numeric = approx_fprime(point, lambda p: log_likelihood(p, kernels, residuals)[0], 1e-7)
    np.testing.assert_allclose(gradient, numeric, rtol=1e-4)


def test_planted_weights_and_noise_are_recovered():
    rng = np.random.default_rng(0)
    kernels = [rbf_kernel(rng.normal(size=(400, 3)), gamma=0.5) for _ in range(3)]
    covariance = 3 * kernels[0] + kernels[1] + 0.25 * np.eye(400)
    target = np.linalg.cholesky(covariance) @ rng.normal(size=400)
    model = KernelMixGaussianProcessRegressor(normalize=None).fit(kernels, target)
    assert model.weights_ == pytest.approx([0.75, 0.25, 0], abs=0.12)
    assert model.noise_ == pytest.approx(0.25, rel=0.3)


def test_intervals_cover_95_percent_also_without_a_view():
    covered = []
    for seed in range(5):
        X, y = make_multiomics(350, 20, n_redundant=0, task="regression", random_state=seed)
        model = KernelMixGaussianProcessRegressor().fit(X[:150], y[:150])
        new = {name: X[150:][name] for name in X.names}
        for patients in (new, new | {"informative0": None}):
            mean, std = model.predict(patients, return_std=True)
            covered.append(np.mean(np.abs(y[150:] - mean) < 1.96 * std))
    assert [np.mean(covered[::2]), np.mean(covered[1::2])] == pytest.approx([0.95] * 2, abs=0.025)


def test_deviations_from_precomputed_kernels():
    def fit(K):
        return KernelMixGaussianProcessRegressor().fit([K[:70, :70]], y[:70])

    K = rbf_kernel(A)
    whole = KernelMixGaussianProcessRegressor().fit(Views([K])[:70], y[:70])
    np.testing.assert_allclose(
        fit(K).predict([K[70:, :70]], return_std=True),
        whole.predict(Views([K])[70:], return_std=True),
    )
    with pytest.raises(ValueError, match=r"own K\(x, x\)"):
        fit(A @ A.T).predict([A[70:] @ A[:70].T], return_std=True)
