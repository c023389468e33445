"""Logarithms for counts. Each looks at one patient at a time, and leaves empty cells empty."""

from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse as sp

from kernel_mix.preprocessing.base import Step
from kernel_mix.runtime.types import Data


class _CountStep(Step):
    learns = False

    def learn(self, X: Data, y: Any) -> None:
        self._refuse_negative(X)

    def _refuse_negative(self, X: Data) -> None:
        if ((X.data if sp.issparse(X) else X) < 0).any():
            row, column = (int(axis[0]) for axis in (X < 0).nonzero())
            raise ValueError(
                f"Negative values in data passed to {type(self).__name__}, which takes counts: "
                f"column {column} has {X[row, column]:g}. If the values are already on a log "
                'scale, use "standardize" alone.'
            )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags


class Log1p(_CountStep):
    """``log(1 + x)``, with the natural logarithm. Sparse input stays sparse."""

    keeps_sparse = True

    def apply(self, X: Data) -> Data:
        """Return logarithms."""
        self._refuse_negative(X)
        return X.log1p() if sp.issparse(X) else np.log1p(X)


class LogCPM(_CountStep):
    """``log(1 + counts per million)`` of each patient's total, with the natural logarithm.

    Sparse input stays sparse, and a patient without counts stays at 0.
    """

    keeps_sparse = True

    def apply(self, X: Data) -> Data:
        """Return logarithms of counts per million."""
        self._refuse_negative(X)
        if sp.issparse(X):
            rows = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
            totals = np.bincount(rows, np.nan_to_num(X.data), X.shape[0])
            X = X.copy()
            X.data = np.log1p(X.data * (1e6 / np.where(totals > 0, totals, 1))[rows])
            return X
        totals = np.nansum(X, axis=1, keepdims=True)
        per_million = X * (1e6 / np.where(totals > 0, totals, 1))
        return np.log1p(per_million, out=per_million)


class CLR(_CountStep):
    """The centred log-ratio: ``log(x + pseudocount)`` minus its mean over the patient's features.

    Parameters
    ----------
    pseudocount : float, default=1.0
        Added to every count. For proportions, choose one below the smallest non-zero value.
    """

    def __init__(self, pseudocount: float = 1.0) -> None:
        self.pseudocount = pseudocount

    def apply(self, X: Data) -> Data:
        """Return centred log-ratios."""
        self._refuse_negative(X)
        if not (isinstance(self.pseudocount, Real) and 0 <= self.pseudocount < np.inf):
            raise ValueError(f"CLR's pseudocount must be 0 or more, got {self.pseudocount!r}.")
        logs = X + self.pseudocount
        if (logs == 0).any():
            raise ValueError("CLR cannot take the logarithm of 0. Give it a positive pseudocount.")
        np.log(logs, out=logs)
        n_filled = np.maximum(1, (~np.isnan(logs)).sum(axis=1, keepdims=True))
        logs -= np.nansum(logs, axis=1, keepdims=True) / n_filled
        return logs
