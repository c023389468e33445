"""Folds that keep groups whole and cope with tiny classes."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import check_cv

from kernel_mix.models.problem import Problem
from kernel_mix.runtime.messages import show_some
from kernel_mix.runtime.types import Array
from kernel_mix.views import Views, check_target

Fold = tuple[Array, Array]


def read_groups(X: Views, groups: Any) -> Array | None:
    """Return the checked `groups`. Without them, the repeats of one patient form a group."""
    if groups is None:
        return None if X.ids.is_unique else X.ids.to_numpy()
    return check_target(X, groups, "groups")


def groups_for(splitter: Any, groups: Array | None) -> Array | None:
    """Withhold groups from a splitter that would only warn of them: `refuse_leaks` says more."""
    routing = getattr(splitter, "get_metadata_routing", None)
    is_stock = type(splitter).__module__.startswith("sklearn.")
    return None if is_stock and routing and not routing().consumes("split", ["groups"]) else groups


def refuse_leaks(splits: list[Fold], units: Array, grouped: bool) -> None:
    """Refuse a split that has one of the `units`, groups or else rows, on both its sides."""
    codes, names = pd.factorize(np.ravel(units))
    for number, (train, test) in enumerate(splits):
        if len(both := np.intersect1d(codes[train], codes[test])):
            raise ValueError(
                f"Fold {number} has the {'groups' if grouped else 'rows'} {show_some(names[both])} "
                "in both its training and its test part, which would flatter every score. Give cv "
                "as a number of folds" + (", or a splitter such as GroupKFold." if grouped else ".")
            )


def deal_folds(problem: Problem, n_folds: int, rng: np.random.Generator) -> list[Fold]:
    """Sort the groups by target, in random order within ties, and deal them out like cards.

    A class that lies in one group is never held out, since nothing could be learned about it.
    """
    groups = np.unique(problem.groups, return_inverse=True)[1]
    means = np.bincount(groups, problem.y) / np.bincount(groups)
    places = np.empty(len(means), dtype=np.intp)
    places[np.lexsort((rng.random(len(means)), means))] = np.arange(len(means))
    if problem.n_classes:
        folds = places % n_folds
    else:  # numbers seldom tie, so each run of neighbours is dealt in an order of its own
        hands = np.tile(np.arange(n_folds), (len(means) // n_folds + 1, 1))
        folds = rng.permuted(hands, axis=1).ravel()[places]
    folds = folds[groups]
    for code in range(problem.n_classes):
        members = problem.y == code
        if members.any() and np.ptp(folds[members]) == 0:
            first_group = groups[members][0]
            folds[groups == first_group] = -1
    splits = [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(n_folds)]
    return [(train, test) for train, test in splits if len(train) > 1 and len(test)]


def user_folds(cv: Any, X: Views, y: Array, groups: Array | None, kept: Array) -> list[Fold] | None:
    """Return the splits of a splitter or a list, as positions among the `kept` patients.

    The result is ``None`` if `cv` is only a number of folds.
    """
    if cv is None or isinstance(cv, Integral):
        if cv is not None and int(cv) < 2:
            raise ValueError(f"cv must be at least 2, a splitter or a list of splits; got {cv!r}.")
        return None
    positions = np.where(kept, np.cumsum(kept) - 1, -1)
    splitter = check_cv(cv)
    splits = list(splitter.split(X, y, groups_for(splitter, groups)))
    if not splits:
        raise ValueError("cv gave no splits. A generator is spent after one fit: pass a list.")
    refuse_leaks(splits, np.arange(len(X)) if groups is None else groups, groups is not None)
    splits = [(positions[a], positions[b]) for a, b in splits]
    return [(a[a >= 0], b[b >= 0]) for a, b in splits if (a >= 0).any() and (b >= 0).any()]


def thin(problem: Problem, most: int, rng: np.random.Generator) -> Array:
    """Return at most about `most` random patients, taking only from the largest classes."""
    if len(problem) <= most:
        return np.arange(len(problem))
    order = rng.permutation(len(problem))
    if problem.n_classes:
        turns = np.empty(len(problem), dtype=np.intp)
        for code in range(problem.n_classes):
            members = problem.y[order] == code
            turns[members] = np.arange(members.sum())
        order = order[np.argsort(turns, kind="stable")]
    return np.sort(order[:most])
