"""Colours, labels and axes that all figures share."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any, TypeAlias

from kernel_mix.runtime.extras import import_extra

if TYPE_CHECKING:
    import matplotlib.axes

Axes: TypeAlias = "matplotlib.axes.Axes"

# Okabe and Ito's palette without its black and yellow, then colours of Paul Tol's muted one.
_VIEW_COLORS = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00"),
    *("#332288", "#999933", "#882255", "#44AA99"),
)
# Classes differ in marker or dash too, and share no colour with a view.
_CLASS_COLORS = ("#1A1A1A", "#EE6677", "#6699CC", "#997700", "#AA3377", "#228833", "#999999")
_MARKERS = "o^sDvPX*"
_DASHES = ("-", "--", "-.", ":")
INK, GREY, FAINT = "#222222", "#8A8A8A", "#E6E6E6"
_LONGEST = 32


def view_colors(views: Iterable[str]) -> dict[str, str]:
    """Return each view's colour, which its position sets. Beyond ten views, colours recur.

    Examples
    --------
    >>> view_colors(["mrna", "protein"])
    {'mrna': '#0072B2', 'protein': '#E69F00'}
    """
    return dict(zip(views, cycle(_VIEW_COLORS)))


def class_style(position: int) -> tuple[str, str, str]:
    """Return the colour, marker and dash of a class."""
    color, marker, dash = (
        kind[position % len(kind)] for kind in (_CLASS_COLORS, _MARKERS, _DASHES)
    )
    return color, marker, dash


def shorten(names: Iterable[Any], longest: int = _LONGEST) -> list[str]:
    """Return names on one line each, cut in the middle if long; cut ones stay distinct."""
    whole = [" ".join(str(name).split()) for name in names]
    tail = (longest - 1) // 2
    cut = [f"{n[: longest - 1 - tail]}…{n[-tail:]}" if len(n) > longest else n for n in whole]
    meanings = Counter(short for short, _ in set(zip(cut, whole, strict=True)))
    return [f"{short} ({n})" if meanings[short] > 1 else short for n, short in enumerate(cut, 1)]


def labels(names: Iterable[Any], longest: int = _LONGEST) -> list[str]:
    """Return users' names as matplotlib must get them, so that none is read as mathtext."""
    return [name.replace("$", r"\$") for name in shorten(names, longest)]


def label_inches(texts: Iterable[str], points: float = 10) -> float:
    """Return about the width of the longest text."""
    return 0.0085 * points * max(map(len, texts), default=0)


def new_axes(ax: "Axes | None", width: float, height: float) -> Axes:
    """Return `ax`, or else the axes of a new figure of this size in inches."""
    if ax is None:
        pyplot = import_extra("matplotlib.pyplot", "plot")
        ax = pyplot.subplots(figsize=(width, height), layout="compressed")[1]
        assert ax is not None
    return ax


def size_for(ax: Axes, n_labels: int, vertical: bool = True) -> float:
    """Return the font size at which this many labels fit along one side of `ax`."""
    box = ax.get_window_extent()
    points = (box.height if vertical else box.width) * 72 / ax.figure.dpi
    return float(min(10, 0.85 * points / max(n_labels, 1)))


def name_rows(ax: Axes, texts: Sequence[str]) -> None:
    """Write `texts` beside rows 0, 1, ..., from the top down."""
    ax.set_yticks(range(len(texts)), texts, fontsize=size_for(ax, len(texts)))
    ax.set_ylim(len(texts) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def plain(ax: Axes, rows: bool = False) -> None:
    """Drop the frame's top and right; for named `rows` also its left, and add a faint grid."""
    ax.spines[["top", "right", *["left"] * rows]].set_visible(False)
    if rows:
        ax.locator_params(axis="x", nbins=4)
        ax.grid(axis="x", color=FAINT)
        ax.set_axisbelow(True)


def legend(ax: Axes, handles: Sequence[Any], texts: Sequence[str], beside: bool = False) -> None:
    """Add a legend, in the lower right corner or `beside` the axes."""
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    place = place if beside else {"loc": "lower right"}
    # The texts go in afterwards, as matplotlib hides a label that starts with an underscore.
    box = ax.legend(
        handles, ["-"] * len(texts), frameon=False, fontsize=9, ncols=1 + len(texts) // 21, **place
    )
    for entry, text in zip(box.get_texts(), texts, strict=True):
        entry.set_text(text)


def color_bar(ax: Axes, image: Any, label: str) -> None:
    """Add a colour bar that is as tall as `ax`, and takes no room from other axes."""
    slot = ax.inset_axes((1.02, 0, 0.035, 1))
    ax.figure.colorbar(image, cax=slot, label=label).ax.spines[:].set_visible(False)
