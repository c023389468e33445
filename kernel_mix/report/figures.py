"""Which figures a report has, and each one as SVG with its numbers."""

import io
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from xml.etree import ElementTree

import pandas as pd

from kernel_mix import plot
from kernel_mix.inspection import kernel_similarity
from kernel_mix.plot import numbers
from kernel_mix.report.analysis import Analysis
from kernel_mix.runtime.extras import import_extra

#: Each figure's file name, and the function of `plot` that draws it.
FIGURES = {
    name: name
    for name in (
        *("comparison", "weights", "confusion", "roc", "calibration", "residuals"),
        *("similarity", "patients", "kernel_heatmap", "top_features", "absent_views"),
    )
} | {"top_gene_sets": "top_features"}
#: A figure with a row for each view cannot be read beyond this; the tables have them all.
MOST_VIEWS = 40
#: The heat map's numbers grow with the square of the patients.
_MOST_PATIENTS = 1500
_MOST_CLASSES = 30
# Text stays text, which a browser can draw in any script; the salt makes ids repeat between runs.
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "kernel-mix"}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True, eq=False)
class Figure:
    """A drawn figure, and the numbers that it shows."""

    svg: bytes
    numbers: pd.DataFrame

    @cached_property
    def width(self) -> int:
        """The width in CSS pixels."""
        points = ElementTree.fromstring(self.svg).attrib["width"].removesuffix("pt")
        return round(float(points) * 96 / 72)


def draw_figures(analysis: Analysis) -> dict[str, Figure]:
    """Return the figures that apply, by name."""
    pyplot = import_extra("matplotlib.pyplot", "cli")
    figures = {}
    # The default style shuts out a user's settings, such as TeX, which would read names as code.
    with pyplot.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        pyplot.switch_backend("agg")
        for name, arguments in _choose(analysis):
            figure, svg = getattr(plot, FIGURES[name])(*arguments).figure, io.StringIO()
            try:
                figure.savefig(svg, format="svg", bbox_inches="tight", metadata={"Date": None})
            finally:
                pyplot.close(figure)
            text = _NOT_IN_XML.sub("?", svg.getvalue())
            figures[name] = Figure(text.encode(), getattr(numbers, FIGURES[name])(*arguments))
    return figures


def _choose(analysis: Analysis) -> Iterator[tuple[str, tuple[Any, ...]]]:
    result, model, n_views = analysis.result, analysis.model, analysis.X.shape[1]
    yield "comparison", (result,)
    if 1 < n_views <= MOST_VIEWS:
        yield "weights", (result,)
        yield "similarity", (kernel_similarity(model, by="view"),)
    if result.classes is None:
        yield "residuals", (result,)
    elif len(result.classes) <= _MOST_CLASSES:
        yield from ((name, (result,)) for name in ("confusion", "roc", "calibration"))
    yield "patients", (model, model.y_)
    if len(model.y_) <= _MOST_PATIENTS:
        yield "kernel_heatmap", (model, model.y_)
    if result.feature_importance is not None:
        yield "top_features", (result.feature_importance,)
    if result.set_importance is not None:
        yield "top_gene_sets", (result.set_importance,)
    if not analysis.cohort.X.present.all():
        yield "absent_views", (analysis.cohort.X,)
