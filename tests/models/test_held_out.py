"""Splitters and scorers that users bring see held-out patients only, and the right ones."""

import numpy as np
import pytest
from sklearn.metrics import recall_score
from sklearn.model_selection import GroupKFold, KFold

from kernel_mix import KernelMixClassifier, Views

RNG = np.random.default_rng(0)
Y = np.arange(40) % 2
X = Views({"rna": RNG.normal(size=(40, 5)) + Y[:, None] / 2})


def scores(scoring):
    model = KernelMixClassifier("rbf", cv=2, scoring=scoring).fit(X, Y)
    return model.cv_results_["mean_test_score"]


def test_a_scorer_may_predict_some_of_its_patients():
    whole = scores(lambda model, X, y: recall_score(y, model.predict(X)))
    part = scores(lambda model, X, y: model.score(X[y == 1], y[y == 1]))
    np.testing.assert_allclose(part, whole)


def test_a_scorer_may_not_predict_other_patients():
    others = Views({"rna": np.ones((40, 5))})
    with pytest.raises(ValueError, match="only predict the X that it receives"):
        scores(lambda model, X, y: model.score(others, Y))


def test_a_splitter_may_not_part_a_group_or_a_repeated_patient():
    twice = np.tile(np.arange(40), 2)
    for data, groups in ((X[twice], None), (X["rna"][twice], twice)):
        with pytest.raises(ValueError, match="in both its training and its test part"):
            KernelMixClassifier("rbf", cv=KFold(2)).fit(data, Y[twice], groups)
    thirds = GroupKFold(3)
    given = KernelMixClassifier("rbf", cv=thirds).fit(X["rna"][twice], Y[twice], twice)
    implied = KernelMixClassifier("rbf", cv=thirds).fit(X[twice], Y[twice])
    np.testing.assert_allclose(implied.predict_proba(X), given.predict_proba(X["rna"]))
