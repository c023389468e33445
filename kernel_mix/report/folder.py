"""Writing a report's files."""

from pathlib import Path

from kernel_mix.report.analysis import Analysis
from kernel_mix.report.figures import FIGURES, draw_figures
from kernel_mix.report.page import render_page
from kernel_mix.report.spreadsheet import write_csv
from kernel_mix.runtime.extras import import_extra

PAGE = "report.html"
_TABLES = ("scores", "weights", "predictions", "kernels", "features", "gene_sets", "left_out")
#: Every file that `write_report` may write.
FILES = (
    PAGE,
    *(f"{name}.csv" for name in _TABLES),
    *(f"figures/{name}.{kind}" for name in FIGURES for kind in ("svg", "csv")),
)
_FIGURE_DIGITS = 6


def require_extras() -> None:
    """Name the missing extra now, rather than after the long work."""
    for module in ("jinja2", "matplotlib"):
        import_extra(module, "cli")


def write_report(analysis: Analysis, folder: Path) -> None:
    """Write the page, the tables, and each figure with its numbers, into an empty `folder`."""
    tables = (
        *(analysis.scores, analysis.weights, analysis.predictions, analysis.kernels),
        *(analysis.result.feature_importance, analysis.result.set_importance, analysis.left_out),
    )
    for name, table in zip(_TABLES, tables, strict=True):
        if table is not None and len(table):
            write_csv(table, folder / f"{name}.csv")
    figures = draw_figures(analysis)
    (folder / "figures").mkdir()
    for name, figure in figures.items():
        (folder / "figures" / f"{name}.svg").write_bytes(figure.svg)
        write_csv(figure.numbers, folder / "figures" / f"{name}.csv", _FIGURE_DIGITS)
    page = render_page(analysis, figures)
    (folder / PAGE).write_text(page, encoding="utf-8", errors="backslashreplace")
