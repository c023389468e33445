"""The short table that ``fit`` and ``demo`` end with."""

import textwrap
from pathlib import Path

from kernel_mix.cli.console import Console
from kernel_mix.cli.outputs import MODEL
from kernel_mix.report import PAGE, Analysis
from kernel_mix.report.numbers import interval, number

_MOST_ROWS = 15


def print_summary(analysis: Analysis, out: str, console: Console) -> None:
    """Print each view's weight beside its held-out score, the verdicts, and where the files are."""
    result, weights = analysis.result, analysis.model.view_weights_
    rows = [
        [
            str(name),
            number(weights[row["view"]]) if isinstance(row["view"], str) else "",
            number(row.score),
            interval(row.low, row.high),
            f"{row.n_patients:,}",
        ]
        for name, row in analysis.comparison.iterrows()
    ]
    unscored = weights.drop(result.scores["view"].dropna()).sort_values(ascending=False)
    rows += [[str(view), number(weight), "", "", ""] for view, weight in unscored.items()]
    level = f"{result.confidence:.0%} interval"
    console.say(f"\nScores on held-out patients, predicting {analysis.y.name}:\n")
    console.table(["", "weight", result.metric_label, level, "patients"], rows[:_MOST_ROWS])
    if rows[_MOST_ROWS:]:
        console.say(f"... and {len(rows) - _MOST_ROWS:,} more views")
    console.say(
        f"\nThe weights and the penalty ({analysis.model.choices_.penalty:.3g}) are those of the "
        "saved model; each fold chose its own.\nA weight is a coefficient, not a share of signal.\n"
    )
    for verdict in analysis.verdicts:
        console.say(textwrap.fill(f"{verdict.question} {verdict.text}", 88, subsequent_indent="  "))
    console.say(f"\nReport: {Path(out, PAGE)}\nModel:  {Path(out, MODEL)}")
