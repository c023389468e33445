"""Scores that one extreme value cannot dominate."""

from numbers import Real

import numpy as np
from scipy.special import ndtri

from kernel_mix.preprocessing.scaling import Quantile, Standardize
from kernel_mix.runtime.threads import row_chunks, run_in_threads
from kernel_mix.runtime.types import Data


class NormalScores(Quantile):
    """Each value's training quantile, as the matching quantile of a standard normal variable.

    Training patients get the same scores from counts as from their logarithms. Of ``m`` distinct
    training values, the ``r``-th smallest becomes ``Φ⁻¹(r / (m + 1))``; a value outside their
    range gets the nearest end's score. Empty cells and constant features become 0.

    Parameters
    ----------
    n_quantiles : int, default=128
        The most quantiles to keep for each feature.

    Examples
    --------
    >>> NormalScores().fit_transform([[1], [10], [1000]]).ravel().round(3)
    array([-0.674,  0.   ,  0.674])
    """

    columnwise = True

    def apply(self, X: Data) -> Data:
        """Return normal scores."""
        scores = super().apply(X)
        n_knots = self.quantiles_.shape[1]

        def score(rows: slice) -> None:
            ndtri(0.5 + (scores[rows] - 0.5) * ((n_knots - 1) / (n_knots + 1)), out=scores[rows])

        run_in_threads(score, row_chunks(scores.shape, 1 << 16))
        return scores


class ClippedScores(Standardize):
    """Z-scores as from `Standardize`, cut off at `limit` deviations from the training mean.

    Parameters
    ----------
    limit : float, default=10.0
        The largest absolute score.

    Examples
    --------
    >>> ClippedScores().fit([[1], [3]]).transform([[4], [1000]]).ravel()
    array([ 2., 10.])
    """

    columnwise = True
    center = True

    def __init__(self, limit: float = 10.0) -> None:
        self.limit = limit

    def learn(self, X: Data, y: object) -> None:
        """Store the training means and deviations."""
        if not isinstance(self.limit, Real) or not self.limit > 0:
            raise ValueError(f"limit must be a positive number, got {self.limit!r}.")
        super().learn(X, y)

    def apply(self, X: Data) -> Data:
        """Return clipped z-scores."""
        scores = super().apply(X)
        return np.clip(scores, -self.limit, self.limit, out=scores)
