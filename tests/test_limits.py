"""Under a memory cap, work past the stated limits is refused before it allocates."""

import subprocess
import sys

import pytest

SCRIPT = """
import resource
import numpy as np
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from kernel_mix import *
from kernel_mix.kernels import RBF

resource.setrlimit(resource.RLIMIT_AS, (3 * 10**9, 3 * 10**9))
X, y = np.random.default_rng(0).normal(size=(30_000, 3)), np.arange(30_000) % 2
wide = sparse.eye(2_000, 10**6, format="csr")
pipe = make_pipeline(ConvexKernelCombiner(), SVC(kernel="precomputed"))
for work in [
    lambda: ConvexKernelCombiner().fit(X),
    lambda: ConvexKernelCombiner(weights="alignf").fit(X, y),
    lambda: ConvexKernelCombiner().fit(X[:200]).transform(np.zeros((2 * 10**6, 3))),
    lambda: ConvexKernelCombiner(preprocess="quantile").fit(wide),
    lambda: KernelGridSearchCV(pipe, {"svc__C": [1]}, error_score="raise").fit(X, y),
    lambda: KernelMixGaussianProcessRegressor().fit(X, X[:, 0]),
    lambda: KernelMixFeatures(n_components=30_000).fit(X),
    lambda: RBF(1)(X),
    lambda: simplex_grid(50, 50),
]:
    try:
        work()
    except TooLargeError:
        print("refused")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs an address-space limit")
def test_refusals_under_a_memory_cap():
    result = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert (result.stdout.split(), result.stderr) == (["refused"] * 9, "")
