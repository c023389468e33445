"""The guard against a view that holds the target, under its own name or another."""

import numpy as np
import pandas as pd
from scipy.special import gammaln

from kernel_mix.io import spelling
from kernel_mix.io.axes import choose_features
from kernel_mix.io.table import Table, find_name
from kernel_mix.runtime.messages import show_some
from kernel_mix.runtime.types import Array, FloatArray

#: A feature is a copy only if luck would put one in its view less often than this.
_CHANCE = 1e-4
_PROBES = 32


def refuse_leak(view: Table, labels: Table, target: str) -> None:
    """Refuse a view that holds the target, as the label file or any copy of it does."""
    position = find_name(labels.source, labels.columns, target)
    _refuse_namesake(view, labels, position)
    features = choose_features(view)
    if not view.source.precomputed and (copies := _find_copies(features, labels, position)):
        left_out = [*view.source.exclude, *copies]
        raise view.source.error(
            f"{show_some(copies)} gives away the target {labels.columns[position]!r} of every "
            "patient: it is the target under another name or in another coding. Leave it out with "
            f"{view.source.option('exclude', left_out)}, and any other outcome beside it too."
        )


def _refuse_namesake(view: Table, labels: Table, position: int) -> None:
    name, source = labels.columns[position], view.source
    wanted = spelling.fold(name)
    truth = dict(zip(labels.rows, map(spelling.fold, labels.texts(position)), strict=True))
    for column in (j for j, other in enumerate(view.columns) if spelling.fold(other) == wanted):
        cells = zip(view.rows, map(spelling.fold, view.texts(column)), strict=True)
        agree = [cell == truth[patient] for patient, cell in cells if cell and truth.get(patient)]
        if sum(agree) * 2 <= len(agree):  # such as a gene, when the target is its protein
            continue
        if source.columns is None:
            raise source.error(
                f"this view holds the target {name!r}, and other outcomes beside it (survival, "
                "response, clusters) would give the answer away too. Name the columns that are "
                f"known before the outcome, as in {source.option('columns', ['age', 'sex'])}. "
                f"It has {show_some(view.columns, 20)}."
            )
        if view.columns[column] in choose_features(view).columns:
            raise source.error(
                f"the target {name!r} cannot be a feature. Take it out of "
                f"{source.option('columns', list(source.columns))}."
            )


def _find_copies(view: Table, labels: Table, position: int) -> list[str]:
    """Return the features that are the target's classes renamed, or its numbers rescaled."""
    truth = pd.Series(_cells(labels, position), labels.rows).reindex(view.rows).to_numpy()
    rows = np.argsort(truth)[: np.count_nonzero(~np.isnan(truth))]
    truth = truth[rows]
    return [
        view.columns[column]
        for column in _suspects(view, rows, truth)
        if _log_chance(_cells(view, column)[rows], truth) < np.log(_CHANCE / len(view.columns))
    ]


def _cells(table: Table, column: int) -> FloatArray:
    """Return a column's numbers, or if it has words, a code for each. Empty cells are NaN."""
    if not table.codes[:, column].any():
        return table.numbers[:, column]
    which, texts = pd.factorize(table.texts(column))
    codes = pd.factorize(np.array([spelling.fold(text) or None for text in texts]))[0]
    return np.where(codes[which] < 0, np.nan, codes[which])


def _suspects(view: Table, rows: Array, truth: FloatArray) -> Array:
    """Rule out nearly all numeric features at once, on a few neighbours in the sorted `truth`."""
    ties, steps = (np.flatnonzero(side) for side in (np.diff(truth) == 0, np.diff(truth) > 0))
    ties, steps = (pairs[:: len(pairs) // _PROBES + 1] for pairs in (ties, steps))
    with np.errstate(invalid="ignore"):  # infinite cells get their own error later
        level, gaps = (view.numbers[rows[at + 1]] - view.numbers[rows[at]] for at in (ties, steps))
    fits = ~(np.abs(level) > 0).any(axis=0) & ~(gaps == 0).any(axis=0)
    if not len(ties):
        fits &= ~((gaps > 0).any(axis=0) & (gaps < 0).any(axis=0))
    return np.flatnonzero(fits)


def _log_chance(cells: FloatArray, truth: FloatArray) -> float:
    """Return the log of the share of shuffled targets that `cells` would mirror as exactly.

    It is 0 if they do not mirror `truth`, which is sorted, one value for one value.
    """
    cells, truth = cells[~np.isnan(cells)], truth[~np.isnan(cells)]
    sizes, gaps = np.unique(truth, return_counts=True)[1], np.diff(cells)
    if len(np.unique(cells)) != len(sizes) or gaps[np.diff(truth) == 0].any():
        return 0.0
    keeps_order = (gaps >= 0).all() or (gaps <= 0).all()
    log_mirrors = np.log(2) if keeps_order else gammaln(len(sizes) + 1)
    return float(log_mirrors + gammaln(sizes + 1).sum() - gammaln(len(cells) + 1))
