"""Scorers and labels in the forms that users write."""

import numpy as np
import pytest

from kernel_mix import KernelMixClassifier, KernelMixRegressor, evaluate
from kernel_mix.datasets import make_multiomics
from kernel_mix.inspection import view_importance


@pytest.mark.parametrize(
    ("kind", "task", "name"),
    [(KernelMixClassifier, "classification", "accuracy"), (KernelMixRegressor, "regression", "r2")],
)
def test_score_is_the_usual_one(kind, task, name):
    X, y = make_multiomics(60, task=task)
    model = kind("rbf", cv=2).fit(X[:40], y[:40])
    own, named = (
        view_importance(model, X[40:], y[40:], scoring=scoring)["importance"].to_numpy()
        for scoring in (lambda model, X, y: model.score(X, y), name)
    )
    assert own == pytest.approx(named)


def test_labels_of_two_types_are_refused():
    X, _ = make_multiomics(20)
    with pytest.raises(ValueError, match="mixes text and numbers"):
        evaluate(KernelMixClassifier(), X, np.array([1, "a"] * 10, dtype=object))
