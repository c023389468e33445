"""Figures of matrices: kernels, their similarity, and which patients have which view."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from kernel_mix.inspection.anatomy import Anatomy
from kernel_mix.plot import numbers
from kernel_mix.plot.style import (
    INK,
    Axes,
    color_bar,
    label_inches,
    labels,
    name_rows,
    new_axes,
    size_for,
    view_colors,
)
from kernel_mix.runtime.extras import import_extra

_MOST_TO_ANNOTATE = 12


def kernel_heatmap(
    model: Any, y: Any = None, kernel: str | None = None, *, ax: "Axes | None" = None
) -> Axes:
    """Draw a training kernel with its patients ordered by class, or by a numeric target.

    The colours span the entries off the diagonal, which would otherwise outshine them.

    Parameters
    ----------
    model : estimator
        A fitted combiner, model, pipeline or search.
    y : array-like of shape (n_train,), optional
        The training patients' outcomes.
    kernel : str, optional
        A view or a kernel; by default, the fused kernel.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    K, anatomy = numbers.kernel_heatmap(model, y, kernel).to_numpy(), Anatomy.of(model)
    outcomes = numbers.training_outcomes(anatomy, y)
    has_classes = outcomes is not None and outcomes.dtype == "category"
    sizes = (
        outcomes.value_counts(sort=False) if has_classes and outcomes is not None else pd.Series()
    )
    texts = labels(sizes.index, 24)
    ax = new_axes(ax, 5.1 + label_inches(texts), 4.4)
    color = view_colors(anatomy.bank.X.names).get((kernel or "").partition("/")[0], INK)
    colors = import_extra("matplotlib.colors", "plot")
    shades = colors.LinearSegmentedColormap.from_list("view", ["white", color])
    low, high = np.quantile(K[~np.eye(len(K), dtype=bool)] if len(K) > 1 else K, [0.01, 0.99])
    color_bar(ax, ax.imshow(K, shades, vmin=low, vmax=high), "kernel value")
    ends = sizes.to_numpy(np.float64).cumsum() - 0.5
    for end in ends[:-1]:
        ax.axhline(end, color=INK, linewidth=0.8)
        ax.axvline(end, color=INK, linewidth=0.8)
    middles = ends - sizes.to_numpy(np.float64) / 2
    ax.set_yticks(
        _spread(middles, len(K) / 22, len(K)), texts, fontsize=min(9, size_for(ax, len(texts)))
    )
    ax.tick_params(length=0)
    order = "" if outcomes is None else ", by class" if has_classes else ", by rising target"
    ax.set(xticks=[], xlabel=f"{len(K):,} training patients{order}")
    ax.set_title("Fused kernel" if kernel is None else labels([kernel])[0], fontsize=10)
    return ax


def _spread(places: Any, gap: float, length: int) -> Sequence[float]:
    """Push rising places apart, so that the labels of small classes do not collide."""
    steps = min(gap, (length - 1) / max(len(places), 1)) * np.arange(len(places))
    pushed = np.maximum.accumulate(places - steps)
    return list(np.minimum(pushed, length - 1 - steps.max(initial=0)) + steps)


def similarity(table: pd.DataFrame, *, ax: "Axes | None" = None) -> Axes:
    """Draw the cosines between kernels, and with the target.

    Parameters
    ----------
    table : pandas.DataFrame
        What `inspection.kernel_similarity` returned.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    values, texts = numbers.similarity(table).to_numpy(), labels(table.index)
    is_small = len(texts) <= _MOST_TO_ANNOTATE
    side = max(2.8, 0.45 * len(texts)) if is_small else min(0.17 * len(texts) + 2, 40)
    margin = label_inches(texts)
    ax = new_axes(ax, side + margin + 1.3, side + margin * (0.75 if is_small else 1) + 0.5)
    color_bar(ax, ax.imshow(values, "Greys", vmin=0, vmax=1), "cosine of centred kernels")
    size, places = min(size_for(ax, len(texts), v) for v in (True, False)), np.arange(len(texts))
    ax.set_yticks(places, texts, fontsize=size)
    turn: dict[str, Any] = {"rotation": 45 if is_small else 90, "rotation_mode": "anchor"}
    ax.set_xticks(
        places, texts, fontsize=size, ha="right", va="top" if is_small else "center", **turn
    )
    ax.tick_params(length=0, pad=12)
    ax.spines[:].set_visible(False)
    palette = view_colors(table.attrs.get("views", []))
    colors = [palette.get(str(name).partition("/")[0], "none") for name in table.index]
    shift = import_extra("matplotlib.transforms", "plot").offset_copy
    for x, y, across, offset in (
        (np.zeros(len(texts)), places, ax.get_yaxis_transform(), (-6, 0)),
        (places, np.zeros(len(texts)), ax.get_xaxis_transform(), (0, -6)),
    ):
        moved = shift(across, ax.get_figure(root=True), *offset, units="points")
        ax.scatter(x, y, 0.35 * size**2, colors, marker="s", transform=moved, clip_on=False)
    ax.set(xlim=(-0.5, len(texts) - 0.5), ylim=(len(texts) - 0.5, -0.5))
    for (row, column), value in np.ndenumerate(values) if is_small else []:
        ink, points = "white" if value > 0.55 else INK, min(9, size_for(ax, 2 * len(texts), False))
        ax.text(column, row, f"{value:.2f}", ha="center", va="center", color=ink, size=points)
    return ax


def absent_views(X: Any, *, ax: "Axes | None" = None) -> Axes:
    """Draw which patients have which view; a gap is an absent view.

    Parameters
    ----------
    X : Views, or dict or list of blocks
        The patients.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    table = numbers.absent_views(X)
    names = zip(labels(table.columns), (~table).sum(), strict=True)
    texts = [f"{name} ({n:,} absent)" if n else name for name, n in names]
    ax = new_axes(
        ax, 5 + label_inches(texts), 0.9 + (0.3 if len(texts) <= 12 else 0.2) * len(texts)
    )
    name_rows(ax, texts)
    for row, (view, color) in enumerate(view_colors(table.columns).items()):
        edges = np.flatnonzero(np.diff(table[view].to_numpy(), prepend=False, append=False))
        runs = [(start, stop - start) for start, stop in edges.reshape(-1, 2)]
        ax.broken_barh([(0, len(table))], (row - 0.4, 0.8), facecolor="#F0F0F0")
        ax.broken_barh(runs, (row - 0.4, 0.8), facecolor=color)
    complete = table.all(axis=1).sum()
    ax.set(
        xlim=(0, len(table)), xlabel=f"patients ({complete:,} of {len(table):,} have every view)"
    )
    ax.locator_params(axis="x", integer=True)
    ax.spines[["top", "right", "left"]].set_visible(False)
    return ax
