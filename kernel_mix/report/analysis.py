"""Everything that one run of ``fit`` found, and the tables that are made of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from kernel_mix.evaluation import Evaluation, Verdict
from kernel_mix.evaluation.fitting import FUSED
from kernel_mix.io import Cohort
from kernel_mix.plot import numbers as figure_numbers
from kernel_mix.report.numbers import readable_metrics
from kernel_mix.views import Views


@dataclass(frozen=True, eq=False)
class Analysis:
    """A cohort, the model fitted on all of it, and the cross-validation of that procedure.

    Attributes
    ----------
    cohort : Cohort
        What the files gave.
    X, y
        What the model was given: the cohort's views, perhaps split, and its target.
    model : KernelMixClassifier or KernelMixRegressor
        The fitted model.
    result : Evaluation
        The cross-validation.
    command : str
        The command as it was typed.
    warnings : sequence of str
        What the run warned of.
    """

    cohort: Cohort
    X: Views
    y: pd.Series
    model: Any
    result: Evaluation
    command: str = ""
    warnings: Sequence[str] = ()

    @property
    def verdicts(self) -> list[Verdict]:
        """The verdicts, with that against single views first."""
        verdicts = self.result.verdicts
        return [verdicts[key] for key in sorted(verdicts, key=lambda key: key != "fusion")]

    @cached_property
    def comparison(self) -> pd.DataFrame:
        """Each model's main score, and the fused model's gain over it."""
        return figure_numbers.comparison(self.result)

    @property
    def metrics(self) -> pd.DataFrame:
        """The fused model's scores, by metric in words."""
        return readable_metrics(self.result.metrics.loc[FUSED])

    @property
    def scores(self) -> pd.DataFrame:
        """The `comparison`, with every other metric in further columns."""
        table = self.comparison.drop(columns="view")
        table.insert(0, "metric", self.result.metric)
        for metric, rows in self.result.metrics.groupby(level="metric", sort=False):
            if metric != self.result.metric:
                names = [metric, f"{metric}_low", f"{metric}_high"]
                table = table.join(rows.droplevel("metric").set_axis(names, axis=1))
        return table

    @cached_property
    def weights(self) -> pd.DataFrame:
        """The saved model's view weights, beside those of the folds and the views' importance."""
        names = {f"weight{end}": f"fold_weight{end}" for end in ("", "_min", "_max")}
        table = figure_numbers.weights(self.result).rename(columns=names)
        table.insert(0, "weight", self.model.view_weights_)
        table["n_patients"] = pd.Series(self.X.present.sum(axis=0), self.X.names)
        return table.rename_axis("view")

    @cached_property
    def kernels(self) -> pd.DataFrame:
        """The saved model's kernels, with their weights, scales and smallest eigenvalues."""
        summary: pd.DataFrame = self.model.summary()
        return summary

    @property
    def predictions(self) -> pd.DataFrame:
        """The out-of-fold predictions, in the column order of ``predict``."""
        table = self.result.predictions
        chances = table.columns.drop(["prediction", "observed", "repeat", "fold"])
        return table[["prediction", "observed", *chances, "repeat", "fold"]]

    @property
    def by_class(self) -> pd.DataFrame:
        """Each class against the rest, from the out-of-fold predictions."""
        counts = figure_numbers.confusion(self.result)
        found, observed, predicted = np.diag(counts), counts.sum(axis=1), counts.sum(axis=0)
        others, cleared = observed.sum() - observed, observed.sum() - observed - predicted + found
        return pd.DataFrame(
            {
                "patients": observed.round().astype(int),
                "sensitivity": found / observed,
                "specificity": cleared / others,
                "positive_predictive_value": found / predicted,
                "negative_predictive_value": cleared / (observed.sum() - predicted),
            }
        )

    @property
    def left_out(self) -> pd.DataFrame:
        """The patients who stand in some file but not in the analysis, and why."""
        reasons = dict.fromkeys(self.cohort.without_target, "no target")
        reasons |= dict.fromkeys(self.cohort.without_view, "no view")
        return pd.Series(reasons, dtype=object).rename_axis("sample_id").to_frame("reason")
