"""Compiled loops of the quantile step. Features are in rows."""

import numpy as np

from kernel_mix.runtime.jit import jit
from kernel_mix.runtime.types import FloatArray


@jit()
def pick_quantiles(ordered: FloatArray, quantiles: FloatArray) -> None:
    """Fill `quantiles` with evenly spaced ones of each sorted row, whose NaNs come last."""
    n_quantiles = quantiles.shape[1]
    for feature in range(len(ordered)):
        values = ordered[feature]
        last = len(values) - 1
        while last > 0 and np.isnan(values[last]):
            last -= 1
        for k in range(n_quantiles):
            position = k * last / (n_quantiles - 1)
            below = int(position)
            step = values[min(below + 1, last)] - values[below]
            quantiles[feature, k] = values[below] + (position - below) * step


@jit(error_model="numpy")
def place_among_quantiles(features: FloatArray, quantiles: FloatArray) -> None:
    """Overwrite each value with its place between 0 and 1."""
    last = quantiles.shape[1] - 1
    lows = np.empty(features.shape[1], np.uint32)
    for feature in range(len(features)):
        knots, values = quantiles[feature], features[feature]
        varies = knots[last] - knots[0] > 1e-14 * abs(knots[0])
        # Binary searches for the last knot ≤ value, all in step so that none waits for its load.
        lows[:], span = 0, last + 1
        while span > 1:
            half = np.uint32(span // 2)
            for i in range(len(values)):
                lows[i] += half * np.uint32(knots[lows[i] + half] <= values[i])
            span -= span // 2
        for i in range(len(values)):
            value, low = values[i], np.int64(lows[i])
            if not varies or np.isnan(value):
                values[i] = 0.5
            elif value < knots[0] or value > knots[last]:
                values[i] = value > knots[last]
            elif knots[low] < value:
                values[i] = (low + (value - knots[low]) / (knots[low + 1] - knots[low])) / last
            else:
                first = low
                while first > 0 and knots[first - 1] == value:
                    first -= 1
                values[i] = (first + low) / (2 * last)
