"""Seeded property tests of the fusion, on awkward cohorts."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from kernel_mix import ConvexKernelCombiner, Views, clear_cache

pytestmark = pytest.mark.filterwarnings("ignore::kernel_mix.KernelScaleWarning")
seeded = settings(max_examples=60, derandomize=True, deadline=None, database=None)

KERNELS = ["linear", "cosine", "polynomial", "rbf", "clinical", "laplacian", "kendall", "mallows"]


@dataclass
class Cohort:
    blocks: dict
    settings: dict
    ids: list
    seed: int

    def fuse(self, blocks=None, train=None):
        X = Views(self.blocks if blocks is None else blocks, join="outer")
        train = X.ids.get_indexer(self.ids[:-2] if train is None else train)
        mix = ConvexKernelCombiner(**self.settings).fit(X[train])
        return mix, X[X.ids.get_indexer(self.ids)]


@st.composite
def cohorts(draw):
    seed, n = draw(st.integers(0, 10**6)), draw(st.integers(4, 14))
    rng, ids = np.random.default_rng(seed), [f"p{i}" for i in range(n)]
    blocks, kernels = {}, {}
    for position in range(draw(st.integers(1, 3))):
        name, width = f"v{position}", draw(st.integers(2, 6))
        values = (
            rng.integers(3, size=(n, width)) if draw(st.booleans()) else rng.normal(size=(n, width))
        )
        table = pd.DataFrame(values * 10.0 ** draw(st.integers(-6, 6)), ids).add_prefix("g")
        table.iloc[draw(st.integers(0, 2))] = table.iloc[0]  # perhaps a duplicate patient
        if draw(st.booleans()):
            table["g0"] = 0.1
        if position:
            table = table.drop(
                draw(st.lists(st.sampled_from(ids[1:]), unique=True, max_size=n - 2))
            )
        kernels[name] = draw(st.sampled_from([*KERNELS, "precomputed"]))
        blocks[name] = table @ table.T if kernels[name] == "precomputed" else table
    options = {
        "kernels": kernels,
        "weights": dict(zip(blocks, rng.dirichlet(np.ones(len(blocks))), strict=True)),
        "preprocess": draw(st.sampled_from([None, "standardize", "quantile"])),
        "normalize": draw(st.sampled_from([None, "trace", "variance", "cosine"])),
    }
    return Cohort(blocks, options, ids, seed)


def assert_close(actual, expected):
    assert_allclose(actual, expected, rtol=0, atol=1e-7 * np.abs(expected).max())


@seeded
@given(cohorts())
def test_the_fusion_is_a_valid_kernel_within_its_inputs_bounds(cohort):
    mix, X = cohort.fuse()
    K = mix.transform(X[:-2])
    parts = mix.contributions(X[:-2]) / mix.weights_[:, None, None]
    slack = 1e-10 * np.abs(parts).max()
    assert np.abs(K - K.T).max() <= slack
    assert np.linalg.eigvalsh(K)[0] >= -slack * len(K)
    assert (parts.min(axis=0) - slack <= K).all()
    assert (parts.max(axis=0) + slack >= K).all()
    assert_close(mix.transform(X)[:-2], K)


@seeded
@given(cohorts())
def test_the_order_of_patients_views_and_features_changes_nothing(cohort):
    rng = np.random.default_rng(cohort.seed)
    shuffled = {
        name: block.sample(frac=1, random_state=rng).sample(frac=1, axis=1, random_state=rng)
        for name, block in reversed(cohort.blocks.items())
    }
    order = rng.permutation(len(cohort.ids) - 2)
    mix, X = cohort.fuse()
    other, other_X = cohort.fuse(shuffled, [cohort.ids[i] for i in order])
    assert_close(other.transform(other_X), mix.transform(X)[:, order])
    assert_close(mix.transform(other_X), mix.transform(X))


@seeded
@given(cohorts())
def test_the_cache_never_changes_a_result(cohort):
    X = Views(cohort.blocks, join="outer")
    folds = [np.delete(np.arange(len(X)), held_out) for held_out in (1, 2, 3)] * 2
    variants = [{}, {"normalize": "trace"}, {"preprocess": None}]
    tasks = [({**cohort.settings, **change}, X, train) for change in variants for train in folds]
    with ThreadPoolExecutor(3) as pool:
        cached = list(pool.map(fuse_fold, tasks))
    for (options, _, train), K in zip(tasks, cached, strict=True):
        mix = ConvexKernelCombiner(**options)
        bank = mix.make_bank(X[train], cache=False)
        weights = mix.choose_weights(bank)
        assert_close(
            K, sum(w * bank.matrix(n, X) for w, n in zip(weights, bank.names, strict=True))
        )


def fuse_fold(task):
    options, X, train = task
    return ConvexKernelCombiner(**options).fit(X[train]).transform(X)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:This process.*fork:DeprecationWarning")
def test_forked_workers_agree_with_their_warm_parent():
    X = Views(list(np.random.default_rng(0).normal(size=(2, 30, 5))))
    options = {"kernels": ["laplacian", "kendall"], "preprocess": "quantile", "normalize": "trace"}
    tasks = [(options, X, np.arange(start, start + 20)) for start in (0, 5, 0, 10)]
    clear_cache()
    expected = list(map(fuse_fold, tasks))
    with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
        assert_allclose(list(pool.map(fuse_fold, tasks)), expected)
