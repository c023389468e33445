"""Models on the same folds of one Views share their kernel ratings, and nothing else changes."""

import numpy as np
from numpy.testing import assert_allclose

from kernel_mix import KernelMixClassifier, clear_cache
from kernel_mix.datasets import make_multiomics
from kernel_mix.models import weighting


def test_ratings_are_shared_only_where_they_are_the_same(monkeypatch):
    X, y = make_multiomics(40, 6, n_redundant=0, n_noise=0)
    sweeps, sweep_all = [], weighting.sweep_all
    monkeypatch.setattr(weighting, "sweep_all", lambda *args: sweeps.append(1) or sweep_all(*args))
    KernelMixClassifier().fit(X, y)
    sweeps.clear()
    KernelMixClassifier(weights=None).fit(X, y)
    KernelMixClassifier().fit(X.select(["informative1"]), y)
    assert not sweeps

    variants = [(y, None), (1 - y, None), (y, np.arange(1, 41))]
    warm = [KernelMixClassifier().fit(X, target, sample_weight=w) for target, w in variants]
    for model, (target, w) in zip(warm, variants, strict=True):
        clear_cache()
        cold = KernelMixClassifier().fit(X, target, sample_weight=w)
        assert_allclose(model.weights_, cold.weights_)
