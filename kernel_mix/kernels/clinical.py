"""The kernel for tables that mix numbers and categories."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError

from kernel_mix.kernels._inputs import both
from kernel_mix.kernels._pairs import for_strips, mirror_upper
from kernel_mix.kernels.base import Kernel
from kernel_mix.runtime.messages import show_some
from kernel_mix.runtime.types import Array, Data, FloatArray

# This gives strips that stay in the cache while all columns are added to them.
_STEPS_A_CELL = 64
_NUMBERS = ("integer", "floating", "mixed-integer-float", "integer-na", "decimal")


@dataclass
class _Column:
    """What one column looked like among the training patients."""

    name: Any
    nominal: bool
    #: The levels of an ordered category, whose positions are its numbers.
    levels: pd.Index | None
    #: The distinct training values, sorted if they are numbers, and the share of each.
    values: Array
    shares: FloatArray
    span: float

    @classmethod
    def learn(cls, column: pd.Series) -> "_Column":
        if column.dtype == object and pd.api.types.infer_dtype(column) in _NUMBERS:
            column = pd.to_numeric(column)  # numbers beside None or pd.NA
        ordered = isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered
        nominal = not ordered and column.dtype.kind not in "iufmM"
        levels = column.cat.categories if ordered else None
        cells = pd.Series(_read(column, nominal, levels))
        shares = cells.value_counts(normalize=True, sort=False)
        if nominal or shares.empty:
            return cls(column.name, nominal, levels, shares.index.to_numpy(), shares.to_numpy(), 0)
        shares = shares.sort_index()
        values = shares.index.to_numpy()
        span = values[-1] - values[0]
        rounding = 1e-13 * np.abs(values).max()
        return cls(column.name, False, levels, values, shares.to_numpy(), max(span, rounding))

    def encode(self, column: pd.Series) -> Array:
        return _read(column, self.nominal, self.levels)

    def compare(self, a: FloatArray, b: FloatArray) -> FloatArray:
        """Return similarities of numbers or category codes; NaN cells are mended later."""
        if self.span == 0:
            return np.asarray(a[:, None] == b, dtype=np.float64)
        gaps = np.subtract.outer(a, b)
        np.abs(gaps, out=gaps)
        gaps *= -1 / self.span
        gaps += 1
        return np.maximum(gaps, 0, out=gaps)

    def _mean_closeness(self, numbers: FloatArray) -> FloatArray:
        """Return the mean of `compare` against the training numbers, from running sums."""
        span = self.span or 1e-300  # a column of zeros
        values = (self.values - self.values[0]) / span
        points = np.clip(numbers - self.values[0], -2 * span, 3 * span) / span
        mass, moment = (np.append(0, np.cumsum(w)) for w in (self.shares, self.shares * values))

        def ramp(at: FloatArray) -> FloatArray:
            below = np.searchsorted(values, at)
            return np.asarray(at * mass[below] - moment[below])

        # The tent max(0, 1 − |t|) is a second difference of the ramp max(0, t).
        return np.maximum(ramp(points + 1) - 2 * ramp(points) + ramp(points - 1), 0)

    def self_similarity(self, cells: Array) -> FloatArray:
        """Return each cell's similarity to itself."""
        if not len(self.values):
            return np.zeros(len(cells))
        return np.where(pd.isna(cells), self.mean_similarity(cells), 1.0)

    def mean_similarity(self, cells: Array) -> FloatArray:
        """Return each cell's mean similarity to the training cells; an empty one is their mean."""
        empty = pd.isna(cells)
        joined = np.concatenate([self.values, cells[~empty]])
        if self.nominal:
            known = np.append(self.shares, 0)[pd.Index(self.values).get_indexer(joined)]
        else:
            known = self._mean_closeness(joined)
        means = np.full(len(cells), known[: len(self.values)] @ self.shares)
        means[~empty] = known[len(self.values) :]
        return means

    def between(self, a: Array, b: Array) -> Callable[[slice, slice], Array]:
        """Return a function that gives any block of the similarities of cells `a` and `b`."""
        empty_a, empty_b = pd.isna(a), pd.isna(b)
        means_a = self.mean_similarity(a) if empty_b.any() else np.zeros(len(a))
        means_b = self.mean_similarity(b) if empty_a.any() else np.zeros(len(b))
        if self.nominal:
            a, b = np.split(pd.factorize(np.concatenate([a, b]))[0], [len(a)])

        def block(rows: slice, columns: slice) -> Array:
            part = self.compare(a[rows], b[columns])
            part[empty_a[rows]] = means_b[columns]
            part[:, empty_b[columns]] = means_a[rows, None]
            return part

        return block


def _read(column: pd.Series, nominal: bool, levels: pd.Index | None) -> Array:
    """Return categories as objects, and everything else as floats with NaN for empty cells."""
    cells: Array
    if nominal:
        cells = column.to_numpy(dtype=object)
    elif levels is not None:
        codes = levels.get_indexer(column.to_numpy(object))
        if len(unknown := column[(codes < 0) & column.notna().to_numpy()]):
            raise ValueError(
                f"Column {column.name!r} has levels with no place in its order: "
                f"{show_some(unknown.unique())}. The levels are {show_some(levels, 12)}."
            )
        cells = np.where(codes < 0, np.nan, codes)
    elif column.dtype.kind in "mM":
        zero = pd.Timestamp(0, tz=column.dt.tz) if column.dtype.kind == "M" else pd.Timedelta(0)
        cells = ((column - zero) / pd.Timedelta(days=1)).to_numpy(np.float64, na_value=np.nan)
    else:
        try:
            cells = column.to_numpy(np.float64, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"Column {column.name!r} held numbers in training, but now has text ({error}). "
                "Correct the cell or leave it empty."
            ) from error
        if np.isinf(cells).any():
            raise ValueError(f"Column {column.name!r} has an infinite cell. Leave it empty.")
    return cells


class Clinical(Kernel):
    """The mean over columns of a similarity that suits each column's type.

    Text, booleans and unordered categories give ``[x = y]``. Numbers, dates and ordered
    categories give ``max(0, 1 − |x − y| / range)``, with the training range. An empty cell stands
    at the mean, in feature space, of the training patients who have that column.

    Examples
    --------
    >>> table = pd.DataFrame({"age": [40, 50, 60], "sex": ["f", "m", "f"]})
    >>> Clinical().fit(table)(table)
    array([[1.  , 0.25, 0.5 ],
           [0.25, 1.  , 0.25],
           [0.5 , 0.25, 1.  ]])
    """

    input_kind = "frame"
    accepts_missing = True
    reads_raw = True
    always_psd = True
    uses_target = False

    def prepare(self, A: Data) -> pd.DataFrame:
        """Return `A` as a frame with the training columns."""
        table = A if isinstance(A, pd.DataFrame) else pd.DataFrame(A)
        if not hasattr(self, "columns_"):
            raise NotFittedError("Clinical learns each column's range from training: call fit.")
        names = [column.name for column in self.columns_]
        if list(table.columns) == names:
            return table
        if isinstance(A, pd.DataFrame) and set(names) <= set(table.columns):
            return table[names]
        if table.shape[1] == len(names) and not (isinstance(A, pd.DataFrame) and self.named_):
            return table
        raise ValueError(
            f"Clinical was fitted on {len(names)} columns ({show_some(names)}), but got "
            f"{table.shape[1]} ({show_some(table.columns)})."
        )

    def fit(self, A: Data, y: Any = None) -> Self:
        """Learn each column's type, range and distribution."""
        self.named_ = isinstance(A, pd.DataFrame)
        self.columns_ = [
            _Column.learn(cells) for _, cells in pd.DataFrame(A).infer_objects().items()
        ]
        return self

    def compute(self, A: Data, B: Data) -> FloatArray:
        """Return the mean similarity over columns."""
        total = np.zeros((len(A), len(B)))
        blocks = [
            column.between(*both(column.encode, cells, cells if B is A else B.iloc[:, position]))
            for position, (column, (_, cells)) in enumerate(
                zip(self.columns_, A.items(), strict=True)
            )
            if len(column.values)  # one never observed in training says nothing
        ]

        def fill(rows: slice, first: int) -> None:
            part = total[rows, first:]
            for block in blocks:
                part += block(rows, slice(first, None))
            part /= len(self.columns_)

        for_strips(fill, total.shape, B is A, steps=_STEPS_A_CELL)
        return mirror_upper(total) if B is A else total

    def diag(self, A: Data) -> FloatArray:
        """Return ``k(a, a)``, which is below 1 for a patient with empty cells."""
        pairs = zip(self.prepare(A).items(), self.columns_, strict=True)
        parts = [column.self_similarity(column.encode(cells)) for (_, cells), column in pairs]
        return np.asarray(np.mean(parts, axis=0))
