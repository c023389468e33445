"""The table that shows each kernel's scale beside its weight."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from kernel_mix.psd import kernel_variance, smallest_eigenvalue
from kernel_mix.runtime.types import FloatArray


def _statistics(K: FloatArray) -> dict[str, float]:
    return {
        "min": K.min(),
        "max": K.max(),
        "mean_diagonal": K.diagonal().mean(),
        "trace": K.trace(),
        "min_eigenvalue": smallest_eigenvalue(K),
        "variance": kernel_variance(K),
    }


def summarize(
    matrix_of: Callable[[str], FloatArray],
    n_absent: Mapping[str, int],
    weights: FloatArray | None,
    n_incomplete: int,
) -> pd.DataFrame:
    """Return a row for each kernel, then ``fused``: the weighted sum, or the product for ``None``.

    The fused row's ``n_absent`` is `n_incomplete`, the patients who lack any view.
    """
    rows, fused = [], np.array(1.0 if weights is None else 0.0)
    for position, name in enumerate(n_absent):
        K = matrix_of(name)
        rows.append(_statistics(K))
        fused = fused * K if weights is None else fused + weights[position] * K
    index = pd.Index([*n_absent, "fused"], name="kernel")
    table = pd.DataFrame([*rows, _statistics(fused)], index=index)
    coefficients = np.full(len(rows), np.nan) if weights is None else weights
    spread = coefficients * table["variance"].to_numpy()[:-1]
    shares = spread / (spread.sum() or 1)
    table.insert(0, "weight", [*coefficients, coefficients.sum()])
    table["variance_share"] = [*shares, shares.sum()]
    table["n_absent"] = [*n_absent.values(), n_incomplete]
    return table
