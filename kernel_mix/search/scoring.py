"""scikit-learn's named metrics for many candidates at once, from their decision values.

A scikit-learn metric spends longer on checking its input than the sweep on a small fit. So the
common ones are computed here for all candidates together, wherever they are plainly defined; the
rest go to scikit-learn's own scorer.
"""

from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer

from kernel_mix.runtime.types import Array, FloatArray
from kernel_mix.search.machines import Machine, SVCMachine


def score_all(metric: str, machine: Machine, decisions: FloatArray, y: Array) -> FloatArray:
    """Return a named metric for each candidate in `decisions`."""
    if isinstance(machine, SVCMachine):
        scores = _score_classes(metric, machine, decisions, y)
    else:
        scores = _score_numbers(metric, decisions, y.reshape(len(y), -1))
    return _ask_scorer(metric, machine, decisions, y) if scores is None else scores


def _score_classes(metric: str, machine: SVCMachine, decisions: FloatArray, y: Array) -> Any:
    members = y[:, None] == machine.classes
    counts = members.sum(axis=0)
    if counts.sum() < len(y):  # a class that training never saw
        return None
    if metric == "accuracy":
        return (machine.predict_codes(decisions) == members.argmax(axis=1)).mean(axis=1)
    if metric == "balanced_accuracy" and counts.all():
        right = machine.predict_codes(decisions) == members.argmax(axis=1)
        return (right @ members.astype(np.float64) / counts).mean(axis=1)
    if metric == "roc_auc" and counts.all() and len(counts) == 2:
        rank_sums = rankdata(decisions[..., 0], axis=1) @ members[:, 1]
        return (rank_sums - counts[1] * (counts[1] + 1) / 2) / counts.prod()
    return None


def _score_numbers(metric: str, predictions: FloatArray, y: Array) -> Any:
    if not np.isfinite(y).all():
        return None
    errors = predictions - y
    if metric == "neg_mean_absolute_error":
        return -np.abs(errors).mean(axis=(1, 2))
    squares = (errors**2).mean(axis=1)
    if metric == "neg_mean_squared_error":
        return -squares.mean(axis=1)
    if metric == "neg_root_mean_squared_error":
        return -np.sqrt(squares).mean(axis=1)
    if metric == "r2" and np.all(y != y[0], axis=1).any():
        return (1 - squares / y.var(axis=0, dtype=np.float64)).mean(axis=1)
    return None


def _ask_scorer(metric: str, machine: Machine, decisions: FloatArray, y: Array) -> FloatArray:
    scorer = get_scorer(metric)
    if not isinstance(machine, SVCMachine):
        return np.array([scorer(_Regressor(machine, one), None, y) for one in decisions])
    by_prediction: dict[bytes, float] = {}  # neighbouring candidates often predict alike
    scores = np.empty(len(decisions))
    for position, codes in enumerate(machine.predict_codes(decisions)):
        if (score := by_prediction.get(codes.tobytes())) is None:
            classifier = _Classifier(machine, decisions[position])
            score = scorer(classifier, None, y)
            if not classifier.gave_decisions:
                by_prediction[codes.tobytes()] = score
        scores[position] = score
    return scores


class _Replay(BaseEstimator):  # type: ignore[misc]
    """Answers a scorer from one candidate's decision values."""

    def __init__(self, machine: Any, decisions: FloatArray) -> None:
        self.machine = machine
        self.decisions = decisions

    def predict(self, X: None) -> Any:
        return self.machine.predict(self.decisions)


class _Regressor(RegressorMixin, _Replay):  # type: ignore[misc]
    pass


class _Classifier(ClassifierMixin, _Replay):  # type: ignore[misc]
    gave_decisions = False

    @property
    def classes_(self) -> Any:
        return self.machine.classes

    def decision_function(self, X: None) -> Any:
        self.gave_decisions = True
        return self.machine.decision_function(self.decisions)
