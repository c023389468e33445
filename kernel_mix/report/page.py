"""The page: one HTML file that loads nothing, runs nothing and escapes every name."""

import os
from base64 import b64encode
from collections.abc import Mapping
from datetime import date
from typing import Any

import pandas as pd

from kernel_mix.plot.style import view_colors
from kernel_mix.report.analysis import Analysis
from kernel_mix.report.figures import MOST_VIEWS, Figure
from kernel_mix.report.methods import describe_model, describe_software
from kernel_mix.report.numbers import decimals_for, eigenvalue, interval, number, percent
from kernel_mix.runtime.extras import import_extra

_TOP = 20
#: A direction of more than this holds for at least three quarters of the feature's effect.
_ONE_WAY = 0.5


def render_page(analysis: Analysis, figures: Mapping[str, Figure]) -> str:
    """Return the page's text."""
    jinja2 = import_extra("jinja2", "cli")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("kernel_mix.report", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number=number,
        count="{:,.0f}".format,
        percent=percent,
        base64=lambda content: b64encode(content).decode(),
        basename=os.path.basename,
        rows=_rows,
    )
    environment.globals.update(interval=interval, eigenvalue=eigenvalue, decimals_for=decimals_for)
    result = analysis.result
    page: str = environment.get_template("page.html").render(
        analysis=analysis,
        result=result,
        cohort=analysis.cohort,
        figures=figures,
        headline=headline(analysis),
        level=f"{result.confidence:.0%} interval",
        colors=view_colors(result.views),
        views=analysis.weights.sort_values("weight", ascending=False, kind="stable")[:MOST_VIEWS],
        kernels=_kernel_rows(analysis),
        features=_top_rows(result.feature_importance),
        gene_sets=_top_rows(result.set_importance),
        n_partial=int((~analysis.cohort.X.present.all(axis=1)).sum()),
        methods=" ".join([describe_model(analysis), result.methods, describe_software(analysis)]),
        today=date.today().isoformat(),
    )
    return page


def headline(analysis: Analysis) -> str:
    """Return the finding in one sentence, which claims no more than the intervals allow."""
    answers = {key: verdict.answer for key, verdict in analysis.result.verdicts.items()}
    if answers["chance"] != "yes":
        return "These data do not show that the outcome can be predicted better than by guessing."
    endings = {
        "yes": ", and combining the views beats every single view",
        "unclear": ", but combining the views is not clearly better than the best single view",
        "no": ", but combining the views is no better than the best single view",
    }
    return f"The model predicts better than guessing{endings.get(answers.get('fusion', ''), '')}."


def _rows(table: pd.DataFrame) -> list[tuple[Any, dict[str, Any]]]:
    return list(zip(table.index, table.to_dict("records"), strict=True))


def _kernel_rows(analysis: Analysis) -> list[dict[str, Any]]:
    """Return the heaviest kernels of the saved model, in their own order."""
    table, plans = analysis.kernels.iloc[:-1], analysis.model.choices_.plans
    shown = set(table["weight"].nlargest(5 * MOST_VIEWS).index)
    return [
        {"name": name, "view": plan.view, "kernel": repr(plan.kernel), **row}
        | {"steps": ", ".join(map(repr, plan.steps))}
        for plan, (name, row) in zip(plans, _rows(table), strict=True)
        if name in shown
    ]


def _top_rows(importance: pd.DataFrame | None) -> list[dict[str, Any]]:
    """Return the features or sets whose permutation hurt most, with what high values favour."""
    if importance is None:
        return []
    return [
        {"view": view, "name": name, "favours": _favours(row), **row}
        for (view, name), row in _rows(importance[importance["importance"] > 0].head(_TOP))
    ]


def _favours(row: Mapping[str, Any]) -> str:
    directions = {key.removeprefix("direction_"): row[key] for key in row if "direction_" in key}
    if "direction" in row:
        directions = {
            "a higher prediction": row["direction"],
            "a lower prediction": -row["direction"],
        }
    if all(map(pd.isna, directions.values())):
        return "(categories)"
    return ", ".join(name for name, one in directions.items() if one > _ONE_WAY) or "no one way"
