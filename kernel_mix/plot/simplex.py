"""A search's score over the weights that it tried."""

from typing import Any

import numpy as np

from kernel_mix.plot import numbers
from kernel_mix.plot.style import (
    GREY,
    INK,
    Axes,
    class_style,
    color_bar,
    label_inches,
    labels,
    legend,
    new_axes,
    plain,
    view_colors,
)
from kernel_mix.runtime.types import FloatArray

_CORNERS = np.array([[0, 0], [1, 0], [0.5, np.sqrt(0.75)]])
_SCORE = "cross-validated score"
_MOST_PROFILES = 10
_MOST_LEVELS = 21


def simplex_scores(search: Any, metric: str | None = None, *, ax: "Axes | None" = None) -> Axes:
    """Draw a search's score over its weights, each at the best of the other parameters.

    Two kernels give a line, and three a triangle. More give a profile for each: the best score at
    each of its weights. Of over ten, those with most weight in the best candidate are named.

    Parameters
    ----------
    search : estimator
        A fitted search whose candidates include ``weights``.
    metric : str, optional
        Which score, if the search has several; by default, the one that it refitted on.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    table = numbers.simplex_scores(search, metric)
    names, palette = table.columns[:-1], view_colors(table.attrs["views"])
    colors = [palette[name.partition("/")[0]] for name in names]
    weights, scores = table.to_numpy()[:, :-1], table.to_numpy()[:, -1]
    on_simplex = np.allclose(weights.sum(axis=1), 1, atol=1e-4)
    draw = {2: _line, 3: _triangle}.get(len(names) if on_simplex else 0, _profiles)
    return draw(ax, weights, scores, labels(names, 26), colors)


def _mark_best(ax: Axes, x: float, y: float) -> None:
    ax.plot(x, y, "*", markersize=15, color="white", markeredgecolor=INK, zorder=5, clip_on=False)


def _line(
    ax: "Axes | None", weights: FloatArray, scores: FloatArray, texts: list[str], colors: list[str]
) -> Axes:
    ax, order = new_axes(ax, 5.8, 3.6), np.argsort(weights[:, 1])
    ax.plot(weights[order, 1], scores[order], "o-", color=INK, markersize=4)
    _mark_best(ax, weights[scores.argmax(), 1], scores.max())
    for end, (text, color) in enumerate(zip(texts, colors, strict=True)):
        ax.axvline(end, color=color, linewidth=3, zorder=1)
        ax.set_title(f"{text} alone", fontsize=9, loc="right" if end else "left")
    ax.set(xlabel=f"weight of {texts[1]}", ylabel=_SCORE)
    ax.margins(y=0.1)
    plain(ax)
    return ax


def _triangle(
    ax: "Axes | None", weights: FloatArray, scores: FloatArray, texts: list[str], colors: list[str]
) -> Axes:
    ax, points = new_axes(ax, 6, 4.6), weights @ _CORNERS
    x, y = points.T
    ax.fill(*_CORNERS.T, fill=False, edgecolor=GREY, linewidth=0.8, zorder=2)
    shades: dict[str, Any] = {"cmap": "viridis", "vmin": scores.min(), "vmax": scores.max()}
    if np.linalg.matrix_rank(points - points[0], tol=1e-9) == 2:
        ax.tripcolor(x, y, scores, shading="gouraud", rasterized=True, **shades)
    size = min(30, 1500 / len(scores))
    dots = ax.scatter(x, y, size, scores, edgecolors="white", linewidths=0.4, zorder=3, **shades)
    color_bar(ax, dots, _SCORE)
    _mark_best(ax, *points[scores.argmax()])
    outward = _CORNERS + 0.075 * (_CORNERS - _CORNERS.mean(axis=0))
    ax.scatter(outward[:, 0], outward[:, 1], 50, colors, marker="s")
    places = (-0.06, -0.1, "left"), (1.06, -0.1, "right"), (0.5, 0.97, "center")
    for text, (across, up, side) in zip(texts, places, strict=True):
        ax.text(across, up, text, ha=side, va="center", size=9)
    ax.set(xlim=(-0.08, 1.08), ylim=(-0.14, 1.01), aspect="equal")
    ax.set_axis_off()
    return ax


def _profiles(
    ax: "Axes | None", weights: FloatArray, scores: FloatArray, texts: list[str], colors: list[str]
) -> Axes:
    named = np.sort(np.argsort(-weights[scores.argmax()], kind="stable")[:_MOST_PROFILES])
    ax = new_axes(ax, 5.4 + label_inches(texts, 9), 3.8)
    lines: list[Any] = []
    others = []
    for kernel, column in enumerate(weights.T):
        levels = column.round(9)
        if (
            len(np.unique(levels)) > _MOST_LEVELS
        ):  # random weights: the best in each tenth of the range
            levels = np.round(10 * column / column.max()) * column.max() / 10
        steps = np.unique(levels)
        (line,) = ax.plot(steps, [scores[levels == step].max() for step in steps])
        if kernel in named:
            line.set(color=colors[kernel], marker=class_style(len(lines))[1], markersize=4)
            lines.append(line)
        else:
            line.set(color="#D0D0D0", linewidth=0.7, zorder=1)
            others.append(line)
    entries = [texts[kernel] for kernel in named] + [f"{len(others)} others"] * bool(others)
    legend(ax, lines + others[:1], entries, beside=True)
    ax.set(xlabel="weight of the kernel", ylabel=f"best {_SCORE}")
    plain(ax)
    return ax
