"""The outer folds, checked for leaks and sorted into repeats."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    StratifiedGroupKFold,
    StratifiedKFold,
    check_cv,
)

from kernel_mix.inspection.outcomes import Target
from kernel_mix.models.folds import groups_for, refuse_leaks
from kernel_mix.runtime.types import Array

_DEFAULT_FOLDS = 5


@dataclass(frozen=True)
class Folds:
    """Pairs of training and test rows; within one of the `repeats`, nobody is tested twice."""

    splits: list[tuple[Array, Array]]
    repeats: Array

    @property
    def overlap(self) -> float:
        """The ratio of test to training patients, by which the folds' scores are correlated."""
        n_train, n_test = np.sum([(len(train), len(test)) for train, test in self.splits], axis=0)
        return float(n_test / n_train)


def make_folds(
    cv: Any, n_repeats: int, target: Target, groups: Array | None, rng: np.random.RandomState
) -> Folds:
    """Return the folds for the `cv` and `n_repeats` of `evaluate`."""
    if not isinstance(n_repeats, Integral) or n_repeats < 1:
        raise ValueError(f"n_repeats must be a whole number from 1, got {n_repeats!r}.")
    strata = target.events_and_times[0] if target.task == "survival" else target.values
    if cv is None or isinstance(cv, Integral):
        if groups is None:
            kind = KFold if target.task == "regression" else StratifiedKFold
        else:
            kind = GroupKFold if target.task == "regression" else StratifiedGroupKFold
        n_folds = _default_folds(target, strata, groups) if cv is None else cv
        splitters = [kind(n_folds, shuffle=True, random_state=rng) for _ in range(n_repeats)]
    elif n_repeats > 1:
        raise ValueError(
            "n_repeats needs cv to be a number of folds. With a splitter, use a repeated one, such "
            "as RepeatedStratifiedKFold."
        )
    else:
        splitters = [check_cv(cv)]
    rows = np.arange(len(target))
    splits = [
        (rows[train], rows[test])
        for splitter in splitters
        for train, test in splitter.split(rows, strata, groups_for(splitter, groups))
        if len(rows[test])
    ]
    if not splits:
        raise ValueError("cv gave no folds. If it is a generator, it may have been used up.")
    refuse_leaks(splits, rows if groups is None else groups, groups is not None)
    repeats, tested = [0], np.zeros(len(rows), dtype=bool)
    for _, test in splits:
        starts_anew = bool(tested[test].any())
        tested &= not starts_anew
        tested[test] = True
        repeats.append(repeats[-1] + starts_anew)
    return Folds(splits, np.array(repeats[1:]))


def _default_folds(target: Target, strata: Array, groups: Array | None) -> int:
    most = len(target) if groups is None else len(pd.unique(groups))
    if target.task == "classification":
        most = min(most, int(np.bincount(strata).min()))
    return max(2, min(_DEFAULT_FOLDS, most))
