"""Simulated cohorts and models that between them use every part of the format.

The files in fixtures/ were saved from `FIXTURES`, so those cohorts must never change. They draw
from ``RandomState``, whose stream NumPy has frozen.
"""

import datetime as dt
import warnings
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse as sp

from kernel_mix import (
    KernelMixClassifier,
    KernelMixGaussianProcessRegressor,
    KernelMixRegressor,
    Views,
)
from kernel_mix import kernels as k
from kernel_mix import preprocessing as p
from kernel_mix.models import NoveltyWarning

N, N_TRAIN = 30, 24
IDS = pd.Index([f"patient-{number:03}" for number in range(N)])
GENES = [f"g{number}" for number in range(5)]
SIGNAL = np.random.RandomState(0).normal(size=N)
TWO = np.where(np.argsort(np.argsort(SIGNAL)) % 30 < 15, "low", "high")
THREE = np.argsort(np.argsort(SIGNAL)) // 10
#: Shuffled, so that training order is not the order of the blocks.
TRAIN, NEW = np.split(np.random.RandomState(1).permutation(N), [N_TRAIN])


def numbers(seed, width=5):
    return np.random.RandomState(seed).normal(size=(N, width)) + SIGNAL[:, None] * np.arange(width)


def genes(seed):
    return pd.DataFrame(numbers(seed), IDS, GENES)


def counts(seed):
    return np.floor(np.exp(numbers(seed) / 3))


def gram(seed):
    return np.round(numbers(seed) * 8) @ np.round(numbers(seed) * 8).T  # exact on any machine


def clouds(seed):
    rng = np.random.RandomState(seed)
    return [rng.normal(size=(2 + row % 3, 2)) + SIGNAL[row] for row in range(N)]


def diagrams(seed):
    points = [np.sort(cloud, axis=1)[: row % 4] for row, cloud in enumerate(clouds(seed))]
    points[1][0, 1] = np.inf
    return points


def clinical():
    rng, level = np.random.RandomState(2), THREE
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.randint(0, 999, N), unit="D")
    table = pd.DataFrame(
        {
            "age": 60 + 9 * SIGNAL,
            "nodes": pd.array(rng.randint(0, 9, N), "Int64"),
            "site": rng.choice(["left", "right", "=1+1", "näher"], N).astype(object),
            "centre": pd.array(rng.choice(["a", "b"], N), "string"),
            "arm": pd.Categorical(rng.choice(["x", "y"], N)),
            "stage": pd.Categorical.from_codes(level * 2 - level // 2, list("ZYXW"), ordered=True),
            "band": pd.cut(SIGNAL, [-9, -0.5, 0.5, 9]).as_unordered(),
            "smoker": pd.array(SIGNAL > 0, "boolean"),
            "treated": pd.Series(SIGNAL > 0.5, dtype=object),
            "seen": days,
            "zoned": days.tz_localize("Europe/Paris"),
            "waited": days - days.min(),
            "born": [dt.date(1950 + int(value), 1, 1) for value in level],
            "quarter": pd.PeriodIndex(days, freq="Y"),
            "dose": [Decimal(int(value)) / 4 for value in level],
        }
    )
    table = table.mask(rng.uniform(size=table.shape) < 0.1)
    return table.assign(female=SIGNAL > -0.3).set_axis(IDS)


class Case(NamedTuple):
    """An unfitted model, its training input, and each form of new input that it must take."""

    model: Any
    X: Any
    y: Any
    new: list

    def fit(self):
        return self.model.fit(self.X, self.y)


def split(model, blocks, y, *other_forms):
    X = Views(blocks, ids=IDS, join="outer")
    return Case(model, X[TRAIN], np.asarray(y)[TRAIN], [X[NEW], *other_forms])


def default_classifier():
    blocks = {
        "rna": genes(3).mask(numbers(4) > 4).astype(np.float32),
        "protein": genes(5).drop(IDS[[TRAIN[0], TRAIN[5], NEW[0]]]),
        "clinical": clinical(),
    }
    shuffled = {"rna": blocks["rna"].iloc[NEW, ::-1], "protein": None, "clinical": None}
    return split(KernelMixClassifier(), blocks, TWO, shuffled)


def every_kernel():
    """Every built-in kernel and step, with no parameter at its default, and equal weights."""
    edges = [("g0", "g1", 2.0), ("g1", "g4", 0.5), ("g1", "elsewhere", 1.0)]
    kernels = {
        "values": {
            "linear": k.Linear(),
            "cosine": k.Cosine(),
            "polynomial": k.Polynomial(2, 0.5),
            "rbf": k.RBF(3.0),
            "laplacian": k.Laplacian(0.2),
            "minkowski": k.ExponentialDistance("minkowski", 0.3, metric_params={"p": 1.5}),
            "diffusion": k.Diffusion(edges, beta=0.4),
            "pair": (k.RBF() + k.Linear()) * k.Laplacian(),
        },
        "ranks": [
            k.Kendall(),
            k.Mallows(0.1),
            k.Cayley(float(np.log(3))),
            k.WeightedKendall("top", 3),
            k.HighOrderKendall(4),
        ],
        "counts": {
            "aitchison": k.ExponentialDistance("aitchison", pseudocount=0.5),
            "log1p": k.RBF(),
            "logcpm": k.RBF(),
            "clr": k.RBF(),
        },
        "mutations": [k.Tanimoto(), k.Hamming(0.3)],
        "clinical": k.Clinical(),
        "cells": [k.MeanEmbedding(), k.MeanEmbedding(k.Laplacian(0.5), "rbf", 0.7)],
        "shape": [k.PersistenceScaleSpace(0.4, True, 5.0), k.PersistenceIndicator(0.6, 4.0)],
        "network": k.Precomputed(),
    }
    steps = {
        "values/linear": p.ClippedScores(1.5),
        "values/cosine": p.Standardize(center=False),
        "values/rbf": [p.NormalScores(9), p.FeatureWeights(1.0, "numeric")],
        "values/laplacian": p.Quantile(7),
        "counts/log1p": p.Log1p(),
        "counts/logcpm": [p.LogCPM(), p.Standardize()],
        "counts/clr": p.CLR(0.25),
    }
    blocks = {
        "values": genes(6),
        "ranks": numbers(7),
        "counts": counts(8).astype(np.int16),
        "mutations": sp.csr_array(numbers(9) > 1),
        "clinical": clinical(),
        "cells": clouds(10),
        "shape": diagrams(11),
        "network": pd.DataFrame(gram(12), IDS, IDS),
    }
    return split(KernelMixRegressor(kernels, [1 / 25] * 25, preprocess=steps), blocks, SIGNAL)


def precomputed_svm():
    """New patients' columns are found by content, by id, and in training order."""
    named = pd.DataFrame(gram(13), IDS, IDS)
    distances = np.abs(np.round(8 * SIGNAL)[:, None] - np.round(8 * SIGNAL))
    model = KernelMixClassifier(
        {"distances": k.ExponentialDistance("precomputed")},
        None,
        learner="svm",
        class_weight={0: 2.0, 1: 1.0, 2: 0.5},
    )
    cut = {
        "named": named.iloc[NEW, ::-1],
        "plain": gram(14)[np.ix_(NEW, TRAIN)],
        "distances": distances[np.ix_(NEW, TRAIN)],
    }
    return split(model, {"named": named, "plain": gram(14), "distances": distances}, THREE, cut)


def table_gaussian_process():
    table = pd.concat([genes(15), clinical()[["age", "site", "stage"]]], axis=1)
    views = {"rna": slice("g0", "g4"), "clinical": ["age", "site", "stage"]}
    model = KernelMixGaussianProcessRegressor(weights=None, views=views)
    new = table.iloc[NEW]
    return Case(model, table.iloc[TRAIN], SIGNAL[TRAIN], [new, new.iloc[:, ::-1]])


def low_rank_classifier():
    blocks = {"rna": genes(16), "network": gram(17)}
    without = {"rna": genes(16).iloc[NEW], "network": None}
    cut = {"rna": genes(16).iloc[NEW], "network": gram(17)[np.ix_(NEW, TRAIN)]}
    model = KernelMixClassifier(weights=None, n_components=8)
    return split(model, blocks, SIGNAL > 0, without, cut)


FIXTURES = [
    default_classifier,
    every_kernel,
    precomputed_svm,
    table_gaussian_process,
    low_rank_classifier,
]


def outputs(model, X):
    """Return all that a model says of new patients."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", NoveltyWarning)
        if isinstance(model, KernelMixGaussianProcessRegressor):
            return dict(zip(("predict", "std"), model.predict(X, return_std=True), strict=True))
        methods = ("predict", "predict_proba", "decision_function")
        return {name: getattr(model, name)(X) for name in methods if hasattr(model, name)}


def assert_same(actual, expected, tolerance=1e-9):
    assert actual.keys() == expected.keys()
    for name, values in expected.items():
        if np.asarray(values).dtype.kind == "f":
            np.testing.assert_allclose(actual[name], values, rtol=tolerance, atol=tolerance)
        else:
            assert actual[name].tolist() == np.asarray(values).tolist()
