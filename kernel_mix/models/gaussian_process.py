"""`KernelMixGaussianProcessRegressor`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import linalg
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from kernel_mix.bank import KernelBank
from kernel_mix.combiner.fusion import learn_weights
from kernel_mix.models.base import KernelMixModel
from kernel_mix.models.choices import Choices
from kernel_mix.models.likelihood import factorize, fit_variances, log_likelihood
from kernel_mix.models.machines import Machine, MatrixOf
from kernel_mix.models.recipe import plan_recipe
from kernel_mix.models.weight_setting import read_weights
from kernel_mix.models.weighting import seen_kernels
from kernel_mix.runtime.types import Array, Data, FloatArray
from kernel_mix.simplex import check_weights
from kernel_mix.solvers.fusion import weighted_sum
from kernel_mix.views import Views


class KernelMixGaussianProcessRegressor(RegressorMixin, KernelMixModel):  # type: ignore[misc]
    """Predict a number with its uncertainty: ``y ~ N(mean, amplitude · K + noise · I)``.

    The weights in ``K``, the amplitude and the noise maximise the marginal likelihood, and the
    mean is the training patients'. For a patient who lacks a view, they are found again without it.

    Parameters
    ----------
    kernels : str, Kernel, function, list or dict, default="auto"
        As in `ConvexKernelCombiner`, but ``"auto"`` gives a numeric view an RBF kernel on normal
        scores and another on z-scores.
    weights : "auto", None, sequence, dict, str or WeightLearner, default="auto"
        ``"auto"`` learns them. ``None`` makes the views equal. A number for each view is shared
        equally by its kernels; a number for each kernel, or a weight learner, works too.
    views : dict, optional
        For a plain table: each view's columns, picked as in ``ColumnTransformer``.
    preprocess : str, transformer, list, dict or None, default="auto"
        As in `KernelMixRegressor`.
    normalize : {"trace", "cosine", "variance"} or None, default="variance"
        How to put the kernels on one scale.
    on_indefinite : {"raise", "clip"}, default="raise"
        Whether a kernel with negative eigenvalues is refused, or loses its negative part.
    psd_tol : float, default=1e-5
        The tolerance of `check_psd`.
    weight_tol : float, default=1e-6
        How far the sum of fixed weights may be from 1.

    Attributes
    ----------
    weights_ : ndarray of shape (n_kernels,)
        Non-negative and summing to 1. They are coefficients, not shares of signal.
    kernel_names_ : list of str
        The view's name, or ``view/kernel`` where it has several.
    view_weights_ : pandas.Series
        The sum of each view's weights.

    Examples
    --------
    >>> from kernel_mix.datasets import make_multiomics
    >>> X, y = make_multiomics(120, n_informative=1, n_redundant=0, task="regression")
    >>> model = KernelMixGaussianProcessRegressor().fit(X[:80], y[:80])
    >>> mean, std = model.predict(X[80:], return_std=True)
    >>> bool((abs(y[80:] - mean) < 2 * std).mean() > 0.8)
    True
    """

    def __init__(
        self,
        kernels: Any = "auto",
        weights: Any = "auto",
        *,
        views: Any = None,
        preprocess: Any = "auto",
        normalize: str | None = "variance",
        on_indefinite: str = "raise",
        psd_tol: float = 1e-5,
        weight_tol: float = 1e-6,
    ) -> None:
        self.kernels = kernels
        self.weights = weights
        self.views = views
        self.preprocess = preprocess
        self.normalize = normalize
        self.on_indefinite = on_indefinite
        self.psd_tol = psd_tol
        self.weight_tol = weight_tol

    def fit(self, X: Data, y: Any) -> Self:
        """Maximise the marginal likelihood of the targets `y` of the training patients `X`."""
        schema, views, y = self._learn_input(X, y)
        y = self._encode(y)
        plans, _ = plan_recipe(
            views, self.kernels, self.preprocess, self.psd_tol, target="numeric", held_out=False
        )
        choices = Choices(plans, self.normalize, self.on_indefinite, self.psd_tol, "gp")
        bank, codes = choices.make_bank(views, y), choices.view_codes
        fixed, by_view, learner = read_weights(self.weights, plans, self.weight_tol, "numeric")
        if by_view is not None:
            fixed = (by_view / np.bincount(codes))[codes]
        if learner is not None:
            fixed = check_weights(learn_weights(learner, bank, y).weights_, len(plans))
        usable = seen_kernels(bank)
        weights, amplitude, noise = _maximize(bank, bank.train_matrix, y, usable, fixed)
        choices = replace(choices, weights=weights, amplitude=amplitude, penalty=noise / amplitude)
        return self.fit_chosen(schema, views, y, choices)

    def predict(self, X: Data, return_std: bool = False) -> Any:
        """Return the predicted values, and with `return_std` their standard deviations.

        The deviation is that of a new measurement, noise included, so ``mean ± 1.96 · std`` is a
        95% prediction interval.
        """
        views = self.read(X)
        mean = self.predict_from(self._decide(views))
        if not return_std:
            return mean
        deviations = np.empty(len(views))
        for rows, machine in self.machines(views.present):
            deviations[rows] = np.sqrt(self._variances(machine, views[rows]))
        return mean, deviations

    def score(self, X: Data, y: Any, sample_weight: Any = None) -> float:
        """Return R², after checking that the ids of `y` are those of `X`."""
        return float(super().score(self._check_scored(X, y, sample_weight), y, sample_weight))

    @property
    def amplitude_(self) -> float:
        """The factor on the fused kernel."""
        return self.choices_.amplitude

    @property
    def noise_(self) -> float:
        """The noise variance, in the target's squared units."""
        return self.choices_.amplitude * self.choices_.penalty

    def log_marginal_likelihood(self) -> float:
        """Return the log density of the training targets under the fitted model."""
        check_is_fitted(self)
        y, K = self._encode(self.y_), _fuse(self.bank_, self.bank_.train_matrix, self.weights_)
        return log_likelihood(np.log([self.amplitude_, self.noise_]), [K], y - y.mean())[0]

    def _solve(self, usable: Array) -> Iterator[Machine]:
        y = self._encode(self.y_)
        seen = seen_kernels(self.bank_)
        for mask in usable:
            weights, amplitude, noise = self.choices_.weights, self.amplitude_, self.noise_
            if weights[seen & ~mask].any():
                allowed = mask & (weights > 0)
                allowed = allowed if allowed.any() else mask
                weights, amplitude, noise = _maximize(self.bank_, self._train_matrix, y, allowed)
            weights = weights * mask  # a view that nobody had is a kernel of zeros
            factor = factorize(_fuse(self.bank_, self._train_matrix, amplitude * weights), noise)
            alpha = linalg.cho_solve((factor, True), y - y.mean())
            coef = amplitude * alpha[:, None]
            yield Machine(weights, coef, np.array([y.mean()]), amplitude, noise)

    def _variances(self, machine: Machine, X: Views) -> FloatArray:
        bank, factors = self.bank_, machine.amplitude * machine.weights
        factor = factorize(_fuse(bank, bank.train_matrix, factors), machine.noise)

        def unexplained(part: Views) -> FloatArray:
            prior = _fuse(bank, lambda name: self._diagonal(name, part)[None], factors)[0]
            cross = _fuse(bank, lambda name: bank.matrix(name, part), factors)
            explained = (linalg.solve_triangular(factor, cross.T, lower=True) ** 2).sum(axis=0)
            return np.asarray(np.maximum(prior - explained, 0))

        return machine.noise + np.concatenate([unexplained(part) for _, part in self._chunks(X)])

    def _diagonal(self, name: str, X: Views) -> FloatArray:
        diagonal = self._yardsticks[name].own_diagonal(self.bank_, name, X)
        if diagonal is None:
            raise ValueError(
                f"View {self.bank_.view_of(name)!r} is a rectangular precomputed block, without "
                "the new patients' own K(x, x) that return_std needs. Give a frame with a column "
                "for each new patient too, or take rows of the square matrix used in fit."
            )
        return diagonal


def _fuse(bank: KernelBank, matrix_of: MatrixOf, weights: FloatArray) -> FloatArray:
    used = np.flatnonzero(weights)
    return weighted_sum((matrix_of(bank.names[m]) for m in used), weights[used])


def _maximize(
    bank: KernelBank, matrix_of: MatrixOf, y: Array, usable: Array, fixed: FloatArray | None = None
) -> tuple[FloatArray, float, float]:
    """Return the weights (unless `fixed`), amplitude and noise, using the `usable` kernels."""
    if fixed is not None:
        bank.require_memory(2)
        (amplitude,), noise = fit_variances([_fuse(bank, matrix_of, fixed)], y - y.mean())
        return fixed, float(amplitude), noise
    used = np.flatnonzero(usable)
    bank.require_memory(len(used) + 1)
    kernels = {m: matrix_of(bank.names[m]) for m in used}
    # A constant kernel would only imitate the mean.
    kernels = {m: K for m, K in kernels.items() if bank[bank.names[m]].variance} or kernels
    amplitudes = np.zeros(len(usable))
    amplitudes[list(kernels)], noise = fit_variances(list(kernels.values()), y - y.mean())
    return amplitudes / amplitudes.sum(), float(amplitudes.sum()), noise
