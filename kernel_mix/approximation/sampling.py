"""The random patients from whom a large cohort's kernels are learned."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from kernel_mix.approximation.chunks import count_features, own_rows
from kernel_mix.runtime.types import Array
from kernel_mix.views import Views

#: Bandwidths, normalising constants and weights come from this many patients, at n² cost.
KERNEL_PATIENTS = 2000
#: Preprocessing, whose cost is linear, is fitted on this many if their cells stay under the next.
_PREPROCESSING_PATIENTS = 10_000
_PREPROCESSING_CELLS = 1 << 25
_LEARNER_CELLS = 1 << 27
#: The part of a sample that is set aside for rare views and classes.
_RESERVE = 0.25


def check_n_components(n_components: Any, others: str = "") -> int:
    """Return `n_components` if it is a positive whole number; `others` names further choices."""
    if isinstance(n_components, bool) or not isinstance(n_components, Integral) or n_components < 1:
        raise ValueError(
            f"n_components must be a whole number from 1{others}, got {n_components!r}."
        )
    return int(n_components)


def draw(X: Views, size: int, rng: np.random.RandomState, classes: Array | None = None) -> Array:
    """Return the positions, in order, of up to `size` random patients.

    The draw is uniform, except that a rare view or class is not left out by chance.
    """
    if len(X) <= size:
        return np.arange(len(X))
    order = rng.permutation(len(X))
    strata = [mask for name in X.names if not (mask := X.source(name)[1][order] >= 0).all()]
    if classes is not None:
        strata += [classes[order] == label for label in np.unique(classes)]
    turns = np.arange(len(X), dtype=np.float64)
    for mask in strata:
        members = np.flatnonzero(mask)
        reserved = np.arange(len(members)) * len(strata) / _RESERVE - 1
        turns[members] = np.minimum(turns[members], reserved)
    return np.sort(order[np.argsort(turns, kind="stable")[:size]])


def sample_size(X: Views, n_landmarks: int) -> int:
    """Return how many patients to hold in memory; landmarks are drawn from among them."""
    affordable = min(_PREPROCESSING_PATIENTS, _PREPROCESSING_CELLS // count_features(X))
    return max(affordable, KERNEL_PATIENTS, n_landmarks)


def rows_of(values: Array | None, rows: Array) -> Array | None:
    """Return these rows of an optional array."""
    return None if values is None else values[rows]


def learner_size(n_kernels: int) -> int:
    """Return how many patients a weight learner gets, since it holds every kernel at once."""
    return min(KERNEL_PATIENTS, int(np.sqrt(_LEARNER_CELLS / n_kernels)))


@dataclass(frozen=True, eq=False)
class Sample:
    """Patients `X`, who stand at `rows` of a cohort; `classes` are their codes, if any."""

    X: Views
    rows: Array
    classes: Array | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, positions: Array) -> "Sample":
        return Sample(self.X[positions], self.rows[positions], rows_of(self.classes, positions))

    def choose(self, size: int, rng: np.random.RandomState) -> Array:
        """Return the positions of up to `size` of these patients, as `draw` does."""
        return draw(self.X, size, rng, self.classes)

    def read(self, size: int, rng: np.random.RandomState) -> "Sample":
        """Return up to `size` of these patients in memory, in blocks of their own."""
        part = self[self.choose(size, rng)]
        X = own_rows(part.X).load()
        X.require_a_view()
        return replace(part, X=X)
