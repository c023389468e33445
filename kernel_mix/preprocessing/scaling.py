"""Steps that put features on one scale."""

from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse as sp

from kernel_mix.preprocessing.base import Step
from kernel_mix.runtime.threads import row_chunks, run_in_threads
from kernel_mix.runtime.types import Data, FloatArray

# A deviation below this share of the mean is rounding noise.
_ROUNDING = 1e-14


def column_moments(X: Data) -> tuple[FloatArray, FloatArray]:
    """Return each column's mean and standard deviation over its filled cells; 0 if it has none."""
    if sp.issparse(X):
        return _sparse_moments(X)
    n_filled, mean = np.full(X.shape[1], len(X)), X.sum(axis=0)
    gappy = np.flatnonzero(np.isnan(mean))
    n_filled[gappy] = np.maximum(1, (~np.isnan(X[:, gappy])).sum(axis=0))
    mean[gappy] = np.nansum(X[:, gappy], axis=0)
    mean /= n_filled
    residual, squares = np.zeros((2, X.shape[1]))
    for rows in row_chunks(X.shape, max(1 << 17, 8 * X.shape[1])):
        centred = X[rows] - mean
        if len(gappy):
            centred[np.isnan(centred)] = 0
        residual += centred.sum(axis=0)
        squares += np.einsum("ij,ij->j", centred, centred)
    residual /= n_filled  # the mean's own rounding error, which grows with the number of rows
    return mean + residual, np.sqrt(np.maximum(squares / n_filled - residual**2, 0))


def _sparse_moments(X: Data) -> tuple[FloatArray, FloatArray]:
    n_rows, n_columns = X.shape
    filled = ~np.isnan(X.data)
    columns, values = X.indices[filled], X.data[filled]
    n_zeros = n_rows - np.bincount(X.indices, minlength=n_columns)
    n_filled = np.maximum(1, n_zeros + np.bincount(columns, minlength=n_columns))
    mean = np.bincount(columns, values, n_columns) / n_filled
    mean += (np.bincount(columns, values - mean[columns], n_columns) - n_zeros * mean) / n_filled
    squares = np.bincount(columns, (values - mean[columns]) ** 2, n_columns) + n_zeros * mean**2
    return mean, np.sqrt(squares / n_filled)


class Standardize(Step):
    """Z-scores by the training mean and deviation; empty cells and constant features become 0.

    Parameters
    ----------
    center : bool, default=True
        If false, features are only scaled and sparse input stays sparse; an empty cell takes the
        training mean. Distances between patients are the same either way.

    Examples
    --------
    >>> Standardize().fit_transform([[1, 0.1], [3, 0.1], [np.nan, 0.1]])
    array([[-1.,  0.],
           [ 1.,  0.],
           [ 0.,  0.]])
    """

    def __init__(self, center: bool = True) -> None:
        self.center = center

    @property
    def keeps_sparse(self) -> bool:  # type: ignore[override]
        """Centring fills every cell."""
        return not self.center

    def learn(self, X: Data, y: Any) -> None:
        """Store ``mean_`` and ``factor_``, which is 1 over the deviation, or 0."""
        self.mean_, deviation = column_moments(X)
        varies = deviation > _ROUNDING * np.abs(self.mean_)
        self.factor_ = np.divide(1, deviation, out=np.zeros_like(deviation), where=varies)

    def apply(self, X: Data) -> Data:
        """Return z-scores."""
        if sp.issparse(X):
            values = np.where(np.isnan(X.data), self.mean_[X.indices], X.data)
            cells = (values * self.factor_[X.indices], X.indices.copy(), X.indptr.copy())
            return sp.csr_array(cells, shape=X.shape)
        scores = np.empty(X.shape)

        def score(rows: slice) -> None:
            part = np.subtract(X[rows], self.mean_, out=scores[rows])
            part[np.isnan(part)] = 0
            if not self.center:
                part += self.mean_
            part *= self.factor_
            part += 0.0  # no negative zeros, so that equal patients are equal bytes

        run_in_threads(score, row_chunks(X.shape))
        return scores


class Quantile(Step):
    """Each value's place, from 0 to 1, among the training values of its feature.

    Values between training quantiles are interpolated, and tied values share their middle place.
    Empty cells and constant features become 0.5.

    Parameters
    ----------
    n_quantiles : int, default=128
        The most quantiles to keep for each feature.

    Examples
    --------
    >>> Quantile().fit([[1], [10], [100]]).transform([[0], [10], [55]]).ravel()
    array([0.  , 0.5 , 0.75])
    """

    quantiles_: FloatArray

    def __init__(self, n_quantiles: int = 128) -> None:
        self.n_quantiles = n_quantiles

    def learn(self, X: Data, y: Any) -> None:
        """Store ``quantiles_``, with a row for each feature."""
        if not isinstance(self.n_quantiles, Integral) or self.n_quantiles < 2:
            raise ValueError(
                f"n_quantiles must be a whole number from 2, got {self.n_quantiles!r}."
            )
        from kernel_mix.preprocessing._quantile_loops import pick_quantiles

        self.quantiles_ = np.empty((X.shape[1], max(2, min(len(X), self.n_quantiles))))

        def pick(columns: slice) -> None:
            ordered = np.array(X[:, columns].T, order="C")
            ordered.sort(axis=1)
            pick_quantiles(ordered, self.quantiles_[columns])

        run_in_threads(pick, row_chunks(X.shape[::-1], 1 << 16))

    def apply(self, X: Data) -> Data:
        """Return places between 0 and 1."""
        from kernel_mix.preprocessing._quantile_loops import place_among_quantiles

        places = np.empty(X.shape)

        def place(columns: slice) -> None:
            features = np.array(X[:, columns].T, order="C")
            place_among_quantiles(features, self.quantiles_[columns].copy())
            places[:, columns] = features.T

        run_in_threads(place, row_chunks(X.shape[::-1], 1 << 16))
        return places
