"""Support vector machines on explicit features, for several penalties at once."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from kernel_mix.runtime.types import FloatArray

_TOLERANCE = 1e-3
_MOST_ROUNDS = 5000
_ROUNDS_A_CHECK = 20
_RELAXATION = 1.7


def linear_svm_path(
    features: FloatArray,
    lower: FloatArray,
    upper: FloatArray,
    weights: FloatArray,
    alphas: FloatArray,
) -> tuple[FloatArray, FloatArray]:
    """Minimise ``alpha/2 · ‖w‖² + Σ_i s_i · distance(Φ_i w + b, [lower_i, upper_i])``.

    The interval is ``[1, ∞)`` or ``(−∞, −1]`` for the hinge loss and ``y ± ε`` for regression.
    ADMM splits the fitted values from the loss, so a round is two products with `features` for
    all penalties and outputs together. It stops on the duality gap. `features` is overwritten.

    Returns
    -------
    coefficients : ndarray of shape (n_alphas, n_features, n_outputs)
    intercepts : ndarray of shape (n_alphas, n_outputs)
    """
    n_outputs, shares, roots = lower.shape[1], weights / weights.sum(), np.sqrt(weights)[:, None]
    means = shares @ features
    features -= means
    features *= roots
    spectrum, axes = np.linalg.eigh(features.T @ features)
    spectrum = np.maximum(spectrum, 0)[:, None]

    # A column for each pair of a penalty and an output; finished ones are dropped.
    alpha = np.repeat(alphas, n_outputs)
    lower, upper = np.tile(lower, len(alphas)), np.tile(upper, len(alphas))
    coefficients, intercepts = np.empty((len(means), len(alpha))), np.empty(len(alpha))
    left, step = np.arange(len(alpha)), np.clip(alpha**-0.5, 1, 6)  # found by trial
    split, slopes = np.zeros((2, *lower.shape))
    for _ in range(_MOST_ROUNDS // _ROUNDS_A_CHECK):
        for _ in range(_ROUNDS_A_CHECK):
            goal = split - step * slopes
            w = axes @ (axes.T @ (features.T @ (roots * goal)) / (spectrum + alpha * step))
            b = shares @ goal
            fitted = features @ w / roots + b
            point = _RELAXATION * fitted + (1 - _RELAXATION) * split + step * slopes
            slopes = np.clip((point - np.clip(point, lower, upper)) / step, -1, 1)
            split = point - step * slopes
        coefficients[:, left], intercepts[left] = w, b - means @ w
        primal = alpha / 2 * (w**2).sum(axis=0)
        primal += weights @ np.abs(fitted - np.clip(fitted, lower, upper))
        dual = _dual_value(features, _balanced(slopes, weights), lower, upper, weights, alpha)
        going = primal - dual > _TOLERANCE * primal + 1e-12 * len(weights)
        if not going.any():
            break
        left, alpha, step = left[going], alpha[going], step[going]
        split, slopes, lower, upper = (a[:, going] for a in (split, slopes, lower, upper))
    else:
        warnings.warn(
            f"The low-rank SVM stopped after {_MOST_ROUNDS} rounds, before it converged for "
            f'C = {1 / alpha.max():g} and above. learner="ridge" needs no iteration.',
            ConvergenceWarning,
            stacklevel=2,
        )
    shape = len(alphas), n_outputs
    return coefficients.reshape(-1, *shape).transpose(1, 0, 2), intercepts.reshape(shape)


def _balanced(slopes: FloatArray, weights: FloatArray) -> FloatArray:
    """Shrink the heavier sign until the slopes sum to 0, which the intercept's constraint asks."""
    up, down = np.maximum(slopes, 0), np.maximum(-slopes, 0)
    ups, downs = weights @ up + 1e-300, weights @ down + 1e-300
    return np.asarray(up * np.minimum(1, downs / ups) - down * np.minimum(1, ups / downs))


def _dual_value(
    features: FloatArray,
    slopes: FloatArray,
    lower: FloatArray,
    upper: FloatArray,
    weights: FloatArray,
    alpha: FloatArray,
) -> FloatArray:
    ends = np.where(slopes > 0, upper, np.where(slopes < 0, lower, 0))
    pull = features.T @ (np.sqrt(weights)[:, None] * slopes)
    return np.asarray(-(pull**2).sum(axis=0) / (2 * alpha) - weights @ (slopes * ends))
