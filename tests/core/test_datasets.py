import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import RidgeClassifierCV, RidgeCV
from sklearn.model_selection import cross_val_score

from kernel_mix.datasets import load_breast_cancer_views, make_multiomics


def test_breast_cancer_views_cover_the_bundled_table():
    X, y = load_breast_cancer_views()
    table, benign = load_breast_cancer(return_X_y=True)
    assert X.names == ["means", "errors", "worst"]
    assert_array_equal(np.hstack([X[name] for name in X.names]), table)
    assert_array_equal(y == "benign", benign)


@pytest.mark.parametrize(
    ("task", "model", "chance"),
    [("classification", RidgeClassifierCV(), 0.5), ("regression", RidgeCV(), 0)],
)
def test_simulated_views_are_what_their_names_say(task, model, chance):
    X, y = make_multiomics(1000, 10, task=task)

    def score(*names):
        return cross_val_score(model, np.hstack([X[name] for name in names]), y).mean()

    assert score("noise0") < chance + 0.05
    assert min(score("informative0"), score("informative1"), score("redundant0")) > chance + 0.15
    assert score("informative0", "informative1") > score("informative0") + 0.03
    assert np.abs(X["redundant0"].iloc[:, 0].corr(X["informative0"].iloc[:, 0])) > 0.3


def test_simulation_is_seeded_and_can_drop_views():
    first, again, other = (make_multiomics(absent=0.3, random_state=seed)[0] for seed in (1, 1, 2))
    assert first["noise0"].equals(again["noise0"])
    assert not first["noise0"].equals(other["noise0"])
    assert first.present[:, 0].all()
    assert first.present[:, 1:].mean() == pytest.approx(0.7, abs=0.06)
