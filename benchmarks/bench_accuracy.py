"""The default classifier against six baselines on the ten tasks. It takes about ten minutes."""

import numpy as np

from benchmarks.baselines import BASELINES
from benchmarks.cohorts import TEN_TASKS
from benchmarks.harness import verdict
from benchmarks.protocol import OURS, comparison, show, task_scores

PROBABILISTIC = ["logistic, views joined", "logistic, mean over views", OURS]


def margins(table):
    """Yield our lead over EasyMKL, over the best baseline, and on our worst task."""
    ours, baselines = table[:, -1], table[:, :-1]
    easymkl = baselines[:, list(BASELINES).index("EasyMKL SVM")]
    for what, margin, least in [
        ("mean, over EasyMKL", ours.mean() - easymkl.mean(), 0.025),
        ("mean, over the best baseline", ours.mean() - baselines.mean(axis=0).max(), 0),
        (
            "mean, over the best baseline (the aim)",
            ours.mean() - baselines.mean(axis=0).max(),
            0.02,
        ),
        ("worst task, over its best baseline", (ours - baselines.max(axis=1)).min(), -0.05),
    ]:
        target = verdict(f"at least {least:+g}", margin >= least)
        yield {"lead in balanced accuracy": what, "measured": f"{margin:+.4f}", "target": target}


def run():
    table = yield from comparison("balanced accuracy", TEN_TASKS)
    yield from margins(table)
    losses = np.array(
        [[task_scores(name, task, 0, 3)[1] for name in PROBABILISTIC] for task in TEN_TASKS]
    )
    names = [*map(" ".join, TEN_TASKS), "**mean**"]
    for name, row in zip(names, [*losses, losses.mean(axis=0)], strict=True):
        target = verdict("no worse", row[-1] <= row[:-1].min()) if name == names[-1] else ""
        cells = dict(zip(PROBABILISTIC, map(show, row), strict=True))
        yield {"log loss": name, **cells, "target": target}
