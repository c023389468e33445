"""From the folds' results to the tables of an `Evaluation`."""

from typing import Any

import numpy as np
import pandas as pd

from kernel_mix.evaluation.fitting import FUSED, FoldResult, Study
from kernel_mix.evaluation.intervals import Scores, bounded, corrected_margin
from kernel_mix.inspection.metrics import Metric
from kernel_mix.inspection.outcomes import Outputs
from kernel_mix.models.calibration import class_scores
from kernel_mix.runtime.messages import show_some
from kernel_mix.runtime.types import Array

_TOP = 20


def out_of_fold(study: Study, results: list[FoldResult]) -> list[Outputs]:
    """Return each repeat's outputs for all patients, with zeros for those that it did not test."""
    found = [result.outputs for result in results if result.outputs is not None]
    # A search may choose a learner with probabilities in some folds only.
    with_probabilities = all(outputs.probabilities is not None for outputs in found)
    like = Outputs(
        found[0].values, found[0].codes, found[0].probabilities if with_probabilities else None
    )
    runs = [
        like.map(lambda part: np.zeros((len(study.X), *part.shape[1:]), part.dtype))
        for _ in range(study.folds.repeats[-1] + 1)
    ]
    for repeat, result in zip(study.folds.repeats, results, strict=True):
        for name, part in vars(runs[repeat]).items():
            if part is not None and result.outputs is not None:
                part[result.rows] = getattr(result.outputs, name)
    return runs


class Scoreboard:
    """Scores the contenders' out-of-fold `runs`, on the same resamples `counts`."""

    def __init__(
        self, study: Study, runs: dict[str, list[Outputs]], counts: Array, confidence: float
    ) -> None:
        self.study, self.runs, self.counts, self.confidence = study, runs, counts, confidence
        tested = np.isin(
            np.arange(len(study.X)), np.concatenate([t for _, t in study.folds.splits])
        )
        self.covered = {name: study.contenders[name].covers & tested for name in runs}
        self._known: dict[tuple[str, str, bytes], Scores] = {}

    def measure(self, name: str, metric: Metric, on: str | None = None) -> Scores:
        """Score a contender on its own patients, or on those of the contender `on`."""
        covered, study = self.covered[on or name], self.study
        if (key := (name, metric.name, covered.tobytes())) not in self._known:
            self._known[key] = Scores.measure(
                metric, study.target, self.runs[name], study.folds, covered, self.counts
            )
        return self._known[key]

    def scores(self, metric: Metric) -> pd.DataFrame:
        """Return each contender's score with its interval."""
        study, rows = self.study, []
        for name, covered in self.covered.items():
            interval = self.measure(name, metric).interval(study.folds.overlap, self.confidence)
            groups = None if study.groups is None else study.groups[covered]
            rows.append(bounded(interval, metric, study.target[covered], groups, self.confidence))
        return pd.DataFrame(rows, pd.Index(list(self.runs), name="model"), ["score", "low", "high"])

    def differences(self, metric: Metric) -> pd.DataFrame:
        """Return the fused model's gain over each baseline, on the baseline's patients."""
        names, rows = [name for name in self.runs if name != FUSED], []
        for name in names:
            gain = self.measure(FUSED, metric, on=name) - self.measure(name, metric)
            interval = gain.interval(self.study.folds.overlap, self.confidence)
            limit = 1 if metric.is_share else np.inf
            rows.append((*np.clip(interval, -limit, limit), int(self.covered[name].sum())))
        columns = ["difference", "low", "high", "n_patients"]
        return pd.DataFrame(rows, pd.Index(names, name="model"), columns)


def prediction_table(study: Study, runs: list[Outputs], ids: pd.Index) -> pd.DataFrame:
    """Return a row for each patient and repeat, in the patients' order."""
    target, folds, tables = study.target, study.folds, []
    fold_of = np.full((len(runs), len(ids)), -1)
    for fold, (_, test) in enumerate(folds.splits):
        fold_of[folds.repeats[fold], test] = fold
    for repeat, outputs in enumerate(runs):
        columns: dict[str, Any] = {"repeat": repeat, "fold": fold_of[repeat]}
        if target.task == "survival":
            columns["event"], columns["time"] = target.events_and_times
        else:
            columns["observed"] = target.labels
        if target.classes is None:
            columns["prediction"] = outputs.values[:, 0]
        else:
            columns["prediction"] = target.classes[outputs.predicted]
            kind, values = "probability", outputs.probabilities
            if values is None:  # of two classes, the second has the learner's own value
                kind, values = "decision", class_scores(outputs.values)
                values = 2 * values if len(target.classes) == 2 else values
            columns |= {f"{kind}_{c}": v for c, v in zip(target.classes, values.T, strict=True)}
        tables.append(pd.DataFrame(columns, ids)[fold_of[repeat] >= 0])
    return pd.concat(tables)


def by_fold(results: list[FoldResult], detail: str) -> pd.DataFrame:
    """Return a Series that every fold has as a table; folds may differ in their kernels."""
    return (
        pd.DataFrame([r.details[detail].rename(None) for r in results])
        .fillna(0.0)
        .rename_axis("fold")
    )


def view_table(study: Study, results: list[FoldResult], confidence: float) -> pd.DataFrame | None:
    """Return the views' importance over the folds that could measure it."""
    tables = [result.details["views"] for result in results if "views" in result.details]
    if not tables:
        return None
    losses = pd.concat([table["importance"] for table in tables], axis=1).dropna(axis=1)
    mean = losses.mean(axis=1)
    margin = corrected_margin(losses.to_numpy().T, study.folds.overlap, confidence)
    columns = {"importance": mean, "std": losses.std(axis=1), "low": mean - margin}
    table = pd.DataFrame(
        columns | {"high": mean + margin, "n_patients": study.X.present.sum(axis=0)}
    )
    table.attrs.update(tables[0].attrs)
    return table


def feature_table(results: list[FoldResult], kind: str, notes: list[str]) -> pd.DataFrame | None:
    """Return the importance of ``"features"`` or ``"sets"`` over folds; `notes` gains omissions."""
    folds = [result.details for result in results if kind in result.details]
    views = list(folds[0][kind]) if folds else []
    if skipped := [view for view in views if any(fold[kind][view] is None for fold in folds)]:
        notes.append(
            f"The importance of {kind} was not measured in {show_some(skipped)}: a kernel, step or "
            "learner mixes their features, so the kernels would be built again too many times."
        )
    if not (views := [view for view in views if view not in skipped]):
        return None
    tables = [pd.concat([fold[kind][view] for view in views]) for fold in folds]
    losses = pd.DataFrame(np.column_stack([table["importance"] for table in tables])).dropna(axis=1)
    is_top = (losses.rank(ascending=False, method="first") <= _TOP) & (losses > 0)
    columns = {"importance": losses.mean(axis=1), "std": losses.std(axis=1)}
    columns["top_share"] = is_top.mean(axis=1)
    for name in dict.fromkeys(name for table in tables for name in table.columns[2:]):
        known = [table[name] for table in tables if name in table]
        # A fold whose model ignores a feature has no say in its direction.
        directions = pd.DataFrame(np.column_stack(known))
        columns[name] = directions.sum(axis=1, min_count=1) / (directions != 0).sum(axis=1).clip(1)
    table = pd.DataFrame(columns).set_axis(tables[0].index)
    table.attrs.update(folds[0]["views"].attrs)
    return table.sort_values("importance", ascending=False, kind="stable")
