"""Figures with a row for each model, view or feature."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from kernel_mix.evaluation import Evaluation
from kernel_mix.plot import numbers
from kernel_mix.plot.style import (
    GREY,
    INK,
    Axes,
    label_inches,
    labels,
    name_rows,
    new_axes,
    plain,
    size_for,
    view_colors,
)

_GAP = 0.06


def _row_axes(ax: "Axes | None", texts: Sequence[str], width: float) -> Axes:
    row_height = 0.32 if len(texts) <= 12 else 0.21
    ax = new_axes(ax, width + label_inches(texts), 1.3 + row_height * max(len(texts), 3))
    name_rows(ax, texts)
    return ax


def _panels(ax: Axes, n_panels: int) -> list[Axes]:
    """Divide `ax` into panels that share its rows, but each have a scale of their own."""
    ax.set_xticks([])
    ax.set_frame_on(False)
    width = (1 - _GAP * (n_panels - 1)) / n_panels
    panels = [ax.inset_axes((n * (width + _GAP), 0, width, 1)) for n in range(n_panels)]
    for panel in panels:
        panel.set(ylim=ax.get_ylim(), yticks=[])
        panel.tick_params(labelsize=9)
        plain(panel, rows=True)
    return panels


def _title(panel: Axes, title: str, unit: str) -> None:
    panel.set_title(title, fontsize=10, loc="left", fontweight="bold")
    panel.set_xlabel("\n".join(textwrap.fill(line, 26) for line in unit.split("\n")), fontsize=9)


def comparison(result: Evaluation, *, ax: "Axes | None" = None) -> Axes:
    """Draw each model's score and the fused model's gain over it, with their intervals.

    Parameters
    ----------
    result : Evaluation
        What `evaluate` returned.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        It names the rows; the panels are its ``child_axes``.
    """
    table, palette = numbers.comparison(result), view_colors(result.views)
    sizes = table["n_patients"]
    texts = [
        text if size == sizes.iloc[0] else f"{text} (n = {size:,})"
        for text, size in zip(labels(table.index, 38), sizes, strict=True)
    ]
    colors = [INK, *(palette.get(view, GREY) for view in table["view"].iloc[1:])]
    ax = _row_axes(ax, texts, 5.8)
    ax.get_yticklabels()[0].set_fontweight("bold")
    rows, level = np.arange(len(table)), f"{100 * result.confidence:g}% interval"
    kinds = [
        ("Out-of-fold score", f"{result.metric_label}, {level}", ["score", "low", "high"]),
        (
            "Gain of the fused model",
            f"paired difference, {level}",
            ["gain", "gain_low", "gain_high"],
        ),
    ][: min(2, len(table))]
    for panel, (title, unit, columns), line in zip(
        _panels(ax, len(kinds)), kinds, (table["score"].iloc[0], 0), strict=False
    ):
        middle, low, high = table[columns].to_numpy().T
        panel.axvline(line, color=GREY, linewidth=0.8, linestyle="--")
        panel.hlines(rows, low, high, colors=colors, linewidth=2)
        panel.scatter(middle, rows, s=4.5 * size_for(ax, len(rows)), c=colors, zorder=3)
        _title(panel, title, unit.replace(", ", ",\n"))
    return ax


def weights(
    source: Any,
    importance: pd.DataFrame | None = None,
    *,
    by: str = "view",
    ax: "Axes | None" = None,
) -> Axes:
    """Draw each view's weight beside its share of the fused variance and its importance.

    Parameters
    ----------
    source : estimator or Evaluation
        A fitted combiner, model, pipeline or search; or the result of `evaluate`, for means over
        its folds, with lines for the weights' range and the importance's interval.
    importance : pandas.DataFrame, optional
        The table of `inspection.view_importance`; lines show one deviation each way.
    by : {"view", "kernel"}, default="view"
        A fitted model without `importance` can have a row for each kernel.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        It names the rows; the panels are its ``child_axes``.
    """
    table = numbers.weights(source, importance, by=by)
    palette, rows = view_colors(table.attrs["views"]), np.arange(len(table))
    colors = [palette[name.partition("/")[0]] for name in table.index]
    kinds = [
        ("weight", "Weight", "coefficient", "min", "max"),
        ("variance_share", "Variance share", "of the fused kernel", "", ""),
        ("importance", "Importance", table.attrs.get("measure", ""), "low", "high"),
    ][: 3 if "importance" in table else 2]
    ax = _row_axes(ax, labels(table.index), 0.3 + 2.1 * len(kinds))
    panels = _panels(ax, len(kinds))
    for panel, (column, title, unit, low, high) in zip(panels, kinds, strict=True):
        panel.barh(rows, table[column], 0.7, color=colors)
        if f"{column}_{low}" in table:
            ends = table[f"{column}_{low}"], table[f"{column}_{high}"]
            panel.hlines(rows, *ends, colors=INK, linewidth=1)
        panel.use_sticky_edges = column != "importance"
        panel.axvline(0, color=INK, linewidth=0.8)
        _title(panel, title, unit)
    widest = max(panel.get_xlim()[1] for panel in panels[:2])
    for panel in panels[:2]:
        panel.set_xlim(0, widest)
    return ax


def top_features(importance: pd.DataFrame, n: int = 20, *, ax: "Axes | None" = None) -> Axes:
    """Draw the most important features or sets, each with the class that high values favour.

    Parameters
    ----------
    importance : pandas.DataFrame
        The table of `inspection.feature_importance`, or that of an `Evaluation`.
    n : int, default=20
        How many to draw. Lines show one deviation each way.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    table = numbers.top_features(importance, n)
    views, features = (table.index.get_level_values(level) for level in (0, 1))
    palette = view_colors(importance.attrs.get("views", views.unique()))
    directions = _directions(table.filter(regex="^direction"))
    texts = [f"{a} ({b})" for a, b in zip(labels(features), labels(views, 20), strict=True)]
    ax, rows = _row_axes(ax, texts, 4.6 + label_inches(directions, 9)), np.arange(len(table))
    plain(ax, rows=True)
    ax.barh(rows, table["importance"], 0.7, color=[palette[view] for view in views])
    spread = table["importance"] - table["std"], table["importance"] + table["std"]
    ax.hlines(rows, *spread, colors=INK, linewidth=1)
    ax.axvline(0, color=INK, linewidth=0.8)
    ax.set_xlabel(f"{importance.attrs.get('measure', 'loss')} when permuted", fontsize=9)
    size, across = min(9, size_for(ax, len(rows))), ax.get_yaxis_transform()
    for row, text in zip([-1, *rows], ["High values favour", *directions], strict=True):
        ax.text(
            1.02,
            row,
            text,
            transform=across,
            va="center",
            size=size,
            weight="bold" if row < 0 else "normal",
        )
    return ax


def _directions(table: pd.DataFrame) -> list[str]:
    """Name the class that a high value favours most, where it does so for most patients."""
    if list(table.columns) == ["direction"]:
        values, names = table.to_numpy() * [-1, 1], ["a lower prediction", "a higher prediction"]
    else:
        values, names = table.to_numpy(), labels([c.removeprefix("direction_") for c in table], 20)
    texts = []
    for row in values:
        favoured = [names[c] for c in np.argsort(-row, kind="stable")[:2] if row[c] > 0.5]
        texts.append("" if np.isnan(row).all() else ", ".join(favoured) or "no one way")
    return texts
