"""A search inside `evaluate` keeps each group within one of its own folds."""

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from kernel_mix import ConvexKernelCombiner, Views, evaluate


def test_groups_whose_rows_lie_far_apart():
    groups = np.tile(np.arange(20), 3)  # unshuffled folds that ignore the groups would cut each
    X = Views({"rna": np.random.default_rng(0).normal(size=(20, 5))[groups]})
    copies = set()

    class Spy(ConvexKernelCombiner):
        def fit_transform(self, X, y=None):
            copies.update(np.bincount(groups[X.ids]).tolist())
            return super().fit_transform(X, y)

    pipe = Pipeline([("mix", Spy()), ("svc", SVC(kernel="precomputed"))])
    search = GridSearchCV(pipe, {"svc__C": [1]}, cv=2)
    evaluate(search, X, groups % 2, groups=groups, cv=2, n_repeats=1, baselines=[])
    assert copies == {0, 3}


def test_repeats_of_a_patient_stay_in_one_fold():
    twice = np.tile(np.arange(20), 2)
    X = Views({"rna": np.random.default_rng(0).normal(size=(20, 5))})[twice]
    pipe = Pipeline([("mix", ConvexKernelCombiner()), ("svc", SVC(kernel="precomputed"))])
    folds = evaluate(pipe, X, twice % 2, baselines=[]).predictions["fold"].to_numpy()
    np.testing.assert_array_equal(folds[:20], folds[20:])
