"""Kernels against their fastest peers, then every kernel at a small and a large size.

Times are for the whole matrix, after compilation. Each peer's values are checked against ours.
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse as sp
from scipy.sparse.csgraph import laplacian
from scipy.sparse.linalg import expm_multiply
from scipy.spatial.distance import pdist, squareform
from scipy.stats import kendalltau
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel

from benchmarks.harness import peak_megabytes, seconds, show_time, speedup_row
from kernel_mix import kernels as k

RNG = np.random.default_rng(0)
PEER_PAIRS = 200


def reals(n, p):
    return RNG.normal(size=(n, p))


def tied(n, p):
    return reals(n, p).round(2)


def genotypes(n, p):
    return RNG.binomial(2, 0.3, size=(n, p)).astype(float)


def binary(n, p):
    return RNG.random((n, p)) < 0.3


def counts(n, p):
    return RNG.negative_binomial(1, 0.1, size=(n, p)).astype(float)


def mutations(n, p):
    return sp.csr_array(RNG.random((n, p), dtype=np.float32) < 0.01).astype(float)


def letters(n, p):
    return pd.DataFrame(np.array(["AA", "AG", "GG"], dtype=object)[genotypes(n, p).astype(int)])


def table(n, p):
    numbers = pd.DataFrame(reals(n, p // 2))
    return numbers.join(letters(n, p // 2).astype("category").add_prefix("category"))


def cells(n, size):
    return [reals(size, 10) + reals(1, 10) for _ in range(n)]


def diagrams(n, size):
    return [np.sort(RNG.random((size, 2)), axis=1) for _ in range(n)]


def network(p):
    """Ten edges a gene, with hubs as in protein networks."""
    ends = (p * RNG.random((2, 10 * p)) ** 1.5).astype(int)
    upper = sp.csr_array((np.ones(10 * p), tuple(ends)), shape=(p, p))
    return ((upper + upper.T) > 0).astype(float)


def compare(work, kernel, X, peers, at_least=None):
    """Time `kernel` against the fastest of `peers`, which give the same matrix."""
    ours, times = kernel(X), {}
    for name, peer in peers.items():
        np.testing.assert_allclose(peer(X), ours, rtol=1e-6, atol=1e-8)
        times[name] = seconds(partial(peer, X), repeats=7, budget=0.7)
    best, run_ours = min(times, key=times.get), partial(kernel, X)
    our_time = seconds(run_ours, repeats=7, budget=0.7)
    return speedup_row(work, best, our_time, times[best], at_least, peak_megabytes(run_ours))


def compare_scaled(work, kernel, X, peer, part, share, at_least=None):
    """Time `kernel` against `part`, which does `share` of a slow peer's work."""
    ours = partial(kernel, X)
    megabytes = peak_megabytes(ours)
    peer = f"{peer} (timed on {share:.2%} of the work)"
    return speedup_row(work, peer, seconds(ours), seconds(part) / share, at_least, megabytes)


def through_pdist(metric, finish):
    def peer(X):
        K = squareform(finish(pdist(X, metric)))
        np.fill_diagonal(K, 1)
        return K

    return peer


def decay(rate):
    return lambda distances: np.exp(-rate * distances)


def rankings():
    for n, p, target in [(500, 200, 500), (500, 2000, 25), (200, 20_000, 10)]:
        for make, kernels in [(reals, [k.Kendall(), k.Mallows(p**-2)]), (tied, [k.Kendall()])]:
            X = make(n, p)

            def loop(X=X):
                return [kendalltau(X[0], row).statistic for row in X[:PEER_PAIRS]]

            np.testing.assert_allclose(k.Kendall()(X)[0, :PEER_PAIRS], loop(), atol=1e-12)
            share = PEER_PAIRS / (n * (n - 1) / 2)
            for kernel in kernels:
                work = f"{type(kernel).__name__}, {n} × {p:,}" + ", with ties" * (make is tied)
                yield compare_scaled(work, kernel, X, "`kendalltau` loop", loop, share, target)


def vectors():
    for n, p in [(200, 200), (1000, 2000), (600, 20_000), (4000, 100)]:
        peers = {"`rbf_kernel`": partial(rbf_kernel, gamma=1 / p)}
        yield compare(f"RBF, {n:,} × {p:,}", k.RBF(p**0.5), reals(n, p), peers, 1)
    n, p, size = 1000, 2000, "1,000 × 2,000"
    peers = {
        "`laplacian_kernel`": partial(laplacian_kernel, gamma=1 / p),
        "`pdist`": through_pdist("cityblock", decay(1 / p)),
    }
    yield compare(f"Laplacian, {size}", k.Laplacian(1 / p), reals(n, p), peers, 3)
    peers = {"`pdist`": through_pdist("hamming", decay(1))}
    yield compare(f"Hamming on 0/1/2, {size}", k.Hamming(1 / p), genotypes(n, p), peers, 4)
    peers = {"`pdist`": through_pdist("jaccard", lambda distances: 1 - distances)}
    yield compare(f"Tanimoto on 0/1, {size}", k.Tanimoto(), binary(n, p), peers, 4)
    peers = {"`pdist`": through_pdist("braycurtis", decay(1))}
    kernel = k.ExponentialDistance("braycurtis", 1)
    yield compare(f"Bray–Curtis, {size}", kernel, counts(n, p), peers)


def structures():
    from gudhi.representations import PersistenceScaleSpaceKernel

    X, sigma = diagrams(100, 100), 0.05
    kernel, h = k.PersistenceScaleSpace(sigma), 2 * np.sqrt(sigma)
    peer = PersistenceScaleSpaceKernel(bandwidth=h).fit_transform
    np.testing.assert_allclose(kernel(X[:5]), peer(X[:5]) / (np.sqrt(2 * np.pi) * h))
    work, part = "PersistenceScaleSpace, 100 diagrams × 100 points", partial(peer, X[:40])
    yield compare_scaled(work, kernel, X, "GUDHI", part, 40 * 41 / (100 * 101), 5)

    graph, X = network(20_000), reals(200, 20_000)
    kernel, generator = k.Diffusion(graph, 0.1), -0.05 * laplacian(graph).tocsr()
    part = partial(expm_multiply, generator, X[:20].T)
    smooth = part()
    np.testing.assert_allclose(kernel(X[:20]), smooth.T @ smooth, atol=1e-8)
    yield compare_scaled("Diffusion, 200 × 20,000 genes", kernel, X, "`expm_multiply`", part, 0.1)


WIDE, RANKED = [(100, 200), (2000, 5000)], [(100, 200), (200, 5000)]
EVERY_KERNEL = [
    ("Linear", k.Linear(), reals, WIDE),
    ("Cosine", k.Cosine(), reals, WIDE),
    ("Polynomial", k.Polynomial(), reals, WIDE),
    ("RBF", k.RBF(), reals, WIDE),
    ("Laplacian", k.Laplacian(), reals, WIDE),
    ("Hamming", k.Hamming(), genotypes, WIDE),
    ("Hamming, text", k.Hamming(), letters, [(100, 200), (1000, 5000)]),
    ("Tanimoto", k.Tanimoto(), binary, WIDE),
    *(
        (f"{type(kernel).__name__}, 1% sparse", kernel, mutations, [(2000, 20_000)])
        for kernel in (k.RBF(), k.Laplacian(), k.Hamming(), k.Tanimoto())
    ),
    *(
        (f"ExponentialDistance, {name}", k.ExponentialDistance(name, pseudocount=1), counts, sizes)
        for name, sizes in [
            ("euclidean", WIDE),
            ("correlation", WIDE),
            ("braycurtis", WIDE),
            ("jaccard", WIDE),
            ("aitchison", WIDE),
            ("jensenshannon", [(100, 200), (500, 1000)]),
        ]
    ),
    ("Clinical", k.Clinical(), table, [(100, 10), (2000, 40)]),
    ("Precomputed", k.Precomputed(), reals, [(100, 100), (2000, 2000)]),
    ("Diffusion", k.Diffusion(network(200)), reals, [(100, 200)]),
    ("Diffusion", k.Diffusion(network(20_000)), reals, [(200, 20_000)]),
    ("Kendall", k.Kendall(), reals, RANKED),
    ("Mallows", k.Mallows(), reals, RANKED),
    ("Cayley", k.Cayley(), reals, RANKED),
    ("WeightedKendall", k.WeightedKendall(), reals, RANKED),
    ("WeightedKendall, additive", k.WeightedKendall("additive"), reals, RANKED),
    ("WeightedKendall, top 50", k.WeightedKendall("top", 50), reals, RANKED),
    ("HighOrderKendall", k.HighOrderKendall(), reals, RANKED),
    ("MeanEmbedding, 10 markers", k.MeanEmbedding(), cells, [(30, 50), (100, 500)]),
    ("PersistenceScaleSpace", k.PersistenceScaleSpace(), diagrams, [(30, 50), (200, 100)]),
    ("PersistenceIndicator", k.PersistenceIndicator(), diagrams, [(30, 50), (1000, 100)]),
]


def fit_and_build(kernel, X):
    """Learn the bandwidth and build the training matrix, as a combiner does."""
    kernel.fit_rows(X)
    P = kernel.pairwise(X)
    kernel.fit_pairwise(P)
    return kernel.finish(P)


def input_bytes(X):
    """The size of the input with its cells in float64."""
    if isinstance(X, list):
        return sum(points.nbytes for points in X)
    return 12 * X.nnz if sp.issparse(X) else 8 * X.size


def every_kernel():
    for name, kernel, make, sizes in EVERY_KERNEL:
        for n, p in sizes:
            X = make(n, p)
            work = partial(fit_and_build, kernel, X)
            fit_and_build(kernel, make(*min((n, p), sizes[0])))  # compiles
            yield {
                "kernel": name,
                "patients × features or points": f"{n:,} × {p:,}",
                "fit and matrix": show_time(seconds(work, budget=0.5)),
                "peak memory": f"{peak_megabytes(work):,.1f} MB",
                "input + output": f"{(input_bytes(X) + 8 * n * n) / 1e6:,.1f} MB",
            }


def run():
    for part in (rankings, vectors, structures, every_kernel):
        yield from part()
