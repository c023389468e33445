"""The one list of kernels that shared tests run through, each with data of its kind."""

import numpy as np
import pandas as pd
from scipy import sparse as sp

from kernel_mix import kernels as k
from kernel_mix.kernels.metrics import METRICS

P = 7
RING = [(i, (i + 1) % P) for i in range(P)]


def reals(rng, n):
    return rng.normal(size=(n, P))


def counts(rng, n):
    """Few distinct values, so ties; no row is empty or constant."""
    X = rng.poisson(1.0, size=(n, P)).astype(float)
    X[:, 0], X[:, 1] = X[:, 0] + 1, 0
    return X


def with_flat_rows(rng, n):
    X = counts(rng, n)
    X[2], X[5], X[-2] = 0, 3, 0
    return X


def sparse(rng, n):
    return sp.csr_array(with_flat_rows(rng, n))


def text(rng, n):
    return pd.DataFrame(rng.choice(["AA", "AG", "GG"], size=(n, P)), columns=list("abcdefg"))


def table(rng, n):
    age = np.where(rng.random(n) < 0.3, np.nan, rng.normal(60, 9, n))
    return pd.DataFrame(
        {"age": age, "sex": rng.choice(["f", "m", None], n), "grade": [1, 2] * (n // 2)}
    )


def cells(rng, n):
    return [rng.normal(size=(0 if i == 2 else rng.integers(1, 6), 3)) for i in range(n)]


def diagrams(rng, n):
    sizes = [0 if i in (2, n - 2) else rng.integers(1, 6) for i in range(n)]
    return [np.sort(rng.integers(0, 9, size=(size, 2)) / 2, axis=1) for size in sizes]


def take(data, rows):
    if isinstance(data, list):
        return [data[row] for row in rows]
    return data.iloc[rows].reset_index(drop=True) if isinstance(data, pd.DataFrame) else data[rows]


def root_l1(u, v):
    return np.abs(u - v).sum() ** 0.5


def overlap(A, B):
    return np.minimum(A[:, None], B[None]).sum(axis=2)


class Centred(k.Kernel):
    """A user's kernel that learns."""

    def fit(self, A, y=None):
        self.mean_ = np.mean(A, axis=0)
        return self

    def compute(self, A, B):
        return (A - self.mean_) @ (B - self.mean_).T


CASES = {
    "linear": (k.Linear(), with_flat_rows),
    "cosine": (k.Cosine(), with_flat_rows),
    "polynomial": (k.Polynomial(), reals),
    "rbf": (k.RBF(), with_flat_rows),
    "laplacian": (k.Laplacian(), with_flat_rows),
    "exponential_distance": (k.ExponentialDistance(), with_flat_rows),
    "hamming": (k.Hamming(), with_flat_rows),
    "tanimoto": (k.Tanimoto(), with_flat_rows),
    "clinical": (k.Clinical(), table),
    "diffusion": (k.Diffusion(RING), with_flat_rows),
    "kendall": (k.Kendall(), with_flat_rows),
    "mallows": (k.Mallows(), with_flat_rows),
    "cayley": (k.Cayley(), reals),
    "weighted_kendall": (k.WeightedKendall(), with_flat_rows),
    "high_order_kendall": (k.HighOrderKendall(), with_flat_rows),
    "mean_embedding": (k.MeanEmbedding(), cells),
    "persistence_scale_space": (k.PersistenceScaleSpace(), diagrams),
    "persistence_indicator": (k.PersistenceIndicator(), diagrams),
    "hamming-text": (k.Hamming(), text),
    "tanimoto-signed": (k.Tanimoto(), reals),
    "weighted-additive": (k.WeightedKendall("additive"), with_flat_rows),
    "weighted-top": (k.WeightedKendall("top", k=3), with_flat_rows),
    "embedding-outer": (k.MeanEmbedding(outer="rbf"), cells),
    "embedding-linear": (k.MeanEmbedding("linear", outer="rbf"), cells),
    "embedding-laplacian": (k.MeanEmbedding(k.Laplacian(0.3)), cells),
    "scale_space-universal": (k.PersistenceScaleSpace(0.3, universal=True), diagrams),
    "metric-function": (k.ExponentialDistance(root_l1), reals),
    "metric-minkowski-1.5": (k.ExponentialDistance("minkowski", metric_params={"p": 1.5}), reals),
    "metric-braycurtis-empty": (k.ExponentialDistance("braycurtis"), with_flat_rows),
    "function": (k.Function(overlap), with_flat_rows),
    "subclass": (Centred(), reals),
    "sum": (k.RBF() + k.Kendall() + overlap, with_flat_rows),
    "product": (k.Laplacian() * k.Tanimoto(), sparse),
}
CASES |= {
    f"metric-{name}": (k.ExponentialDistance(name, pseudocount=0.5), counts)
    for name, metric in METRICS.items()
    if metric.psd
}
CASES |= {
    f"{name}-sparse": (kernel, sparse)
    for name, (kernel, data) in CASES.items()
    if kernel.accepts_sparse and data is with_flat_rows
}
