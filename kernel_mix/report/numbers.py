"""How numbers are written, on the page and in the terminal alike."""

import math

import pandas as pd

from kernel_mix.inspection.metrics import REPORTED

_LABELS = {metric.name: metric.label for metrics in REPORTED.values() for metric in metrics}
#: An eigenvalue below this share of the trace is rounding.
_ROUNDING = 1e-12


def number(value: float, decimals: int = 3) -> str:
    """Write a number with fixed decimals, or in the target's units with three or more digits.

    Examples
    --------
    >>> [number(value) for value in (0.97312, -0.0001, 12345.678, 41.26, float("nan"))]
    ['0.973', '0.000', '12,346', '41.3', 'n/a']
    """
    if math.isnan(value):
        return "n/a"
    if math.isfinite(value) and abs(value) >= 10:
        decimals = int(abs(value) < 100)
    return f"{value:z,.{decimals}f}"


def counted(n: int, noun: str) -> str:
    """Write a count with its noun."""
    return f"{n:,} {noun}{'s' * int(n != 1)}"


def percent(share: float) -> str:
    """Write a share in whole percent, but never round it to all or nothing.

    Examples
    --------
    >>> [percent(share) for share in (0, 0.001, 0.5, 0.999, 1)]
    ['0%', '<1%', '50%', '>99%', '100%']
    """
    text = "n/a" if math.isnan(share) else f"{share:.0%}"
    return {"0%": "<1%", "100%": ">99%"}.get(text, text) if 0 < share < 1 else text


def decimals_for(values: pd.Series) -> int:
    """Return the decimals that show three digits of the largest value, which may be tiny."""
    largest = values.abs().max()
    return max(3, min(12, 2 - math.floor(math.log10(largest)))) if 0 < largest < math.inf else 3


def interval(low: float, high: float, decimals: int = 3) -> str:
    """Write an interval."""
    if math.isnan(low) or math.isnan(high):
        return "n/a"
    return f"{number(low, decimals)} to {number(high, decimals)}"


def eigenvalue(value: float, trace: float) -> str:
    """Write a kernel's smallest eigenvalue, without the noise of rounding."""
    return "0" if abs(value) <= _ROUNDING * abs(trace) else f"{value:.2g}"


def readable_metrics(table: pd.DataFrame) -> pd.DataFrame:
    """Return scores by metric with the metrics in words, and errors as positive numbers."""
    columns, negated = ["score", "low", "high"], table.index.str.startswith("neg_")
    table = table.astype(dict.fromkeys(columns, float))
    table.loc[negated, columns] = -table.loc[negated, ["score", "high", "low"]].to_numpy()
    return table.rename(index=lambda name: _LABELS[name].removeprefix("negated "))
