"""The penalty, offset and temperature, from the fused kernel's out-of-fold decision values."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_softmax, softmax
from scipy.stats import rankdata

from kernel_mix.models.problem import Problem
from kernel_mix.models.weighting import correlations, plausibility
from kernel_mix.runtime.types import FloatArray

_CAUTION = 2.0
#: Penalties within two decades of 1 are equally likely beforehand; each further one costs this.
_COST_OF_A_DECADE = 4.0
#: Candidate deviations of the log odds.
_SHARPNESS = np.geomspace(1e-3, 300, 200)

PENALTIES = {"ridge": 10 ** np.arange(-4, 3.25, 0.5), "svm": 10 ** np.arange(-2, 2.25, 0.5)}


class Calibration(NamedTuple):
    """The chosen penalty with its offset and temperature, and the table of all candidates."""

    penalty: float
    offset: FloatArray
    temperature: float
    results: dict[str, Any]


def class_scores(values: FloatArray) -> FloatArray:
    """Return a column a class; the one column of two classes is their difference."""
    return np.concatenate([-values, values], axis=-1) / 2 if values.shape[-1] == 1 else values


def fit_temperature(values: FloatArray, problem: Problem) -> float:
    """Return the temperature for held-out `values`: 1 over the posterior mean of their slope.

    The best-fitting slope would be 0 for useless values and infinite for perfect ones. As in Platt
    scaling, a class of ``n`` patients is trusted only as far as ``(n + 1) / (n + 2)``.
    """
    scores = class_scores(values)
    spread = np.sqrt(np.mean((scores - scores.mean(axis=1, keepdims=True)) ** 2)) * 2
    if not spread > 1e-10:
        return 1.0
    doubt = 1 / (np.bincount(problem.y)[problem.y][:, None] + 2.0)
    is_own = problem.y[:, None] == np.arange(problem.n_classes)
    beliefs = np.where(is_own, 1 - doubt, doubt / (problem.n_classes - 1))
    beliefs *= problem.weights[:, None] * problem.effective_size / len(problem)
    slopes = _SHARPNESS / spread
    evidence = np.array([np.vdot(beliefs, log_softmax(b * scores, axis=1)) for b in slopes])
    # A half-Cauchy prior on the sharpness; its first factor allows for the geometric grid.
    prior = np.log(_SHARPNESS / (1 + (_SHARPNESS / 2.5) ** 2))
    return float(1 / (softmax(evidence + prior) @ slopes))


def calibrate(
    values: FloatArray,
    problem: Problem,
    learner: str,
    score: Callable[[FloatArray, float], float] | None,
) -> Calibration:
    """Choose from held-out `values`, shaped (n_penalties, n_patients, n_outputs).

    Without a `score` of values and temperature, the penalty is the plausibility-weighted mean on
    the log scale, which varies far less between samples than the best one.
    """
    penalties = PENALTIES[learner]
    offsets = np.zeros((len(penalties), values.shape[2]))
    log_priors = np.zeros(values.shape[2])
    moves_intercept = problem.n_classes and learner == "ridge" and problem.has_every_class
    if moves_intercept:
        # A temperature alone cannot make a class rare. So calibrate as if the classes were equally
        # common, and then add the logarithms of their true shares to the log odds.
        logs = np.log(np.bincount(problem.y, problem.weights))
        log_priors = np.diff(logs) if len(logs) == 2 else logs - logs.mean()
        problem = replace(problem, class_weight="balanced")
    shares, targets = problem.weights / len(problem), problem.targets
    if moves_intercept:
        # With more features than patients, new patients drift toward the larger class, however
        # the classes were weighted in training.
        offsets = shares @ (targets - values)
    values = values + offsets[:, None]
    if problem.n_classes:  # the temperature will set the scale, so it must not count here
        r = correlations(values, problem, centre=False)
        errors = 1 - r * np.abs(r)
    else:
        variance = shares @ (targets - shares @ targets)[:, 0] ** 2
        errors = ((values - targets) ** 2)[..., 0] @ shares / (variance or 1.0)
    decades = np.log10(penalties)
    prior = -_COST_OF_A_DECADE * np.maximum(np.abs(decades) - 2, 0)
    distances = np.abs(decades - softmax(plausibility(errors, problem, _CAUTION) + prior) @ decades)

    def temperature(candidate: int) -> float:
        return fit_temperature(values[candidate], problem) if problem.n_classes else 1.0

    scores, best = 1 - errors, int(distances.argmin())
    if score is not None:
        pairs = zip(values, map(temperature, range(len(values))), strict=True)
        scores = np.array([score(own + t * log_priors, t) for own, t in pairs])
        best = int(np.lexsort((distances, -scores))[0])
    results = {
        "params": [{"penalty": float(penalty)} for penalty in penalties],
        "param_penalty": penalties.copy(),
        "mean_test_score": scores,
        "rank_test_score": rankdata(-np.nan_to_num(scores, nan=-np.inf), "min").astype(np.int32),
    }
    chosen = temperature(best)
    return Calibration(float(penalties[best]), offsets[best] + chosen * log_priors, chosen, results)
