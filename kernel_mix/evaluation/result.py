"""What `evaluate` returns."""

import textwrap
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from kernel_mix.runtime.types import Array


@dataclass(frozen=True)
class Verdict:
    """A plain answer to one question.

    Attributes
    ----------
    question : str
        Such as ``"Did fusing help?"``.
    answer : {"yes", "no", "unclear"}
        ``"yes"`` if the gain's whole interval lies above 0, ``"no"`` if no gain was seen, and
        ``"unclear"`` if there was one that chance could explain.
    text : str
        The answer in a sentence or two, with its numbers.
    """

    question: str
    answer: Literal["yes", "no", "unclear"]
    text: str


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """The results of `evaluate`. Printed, it shows the scores and the verdicts.

    Attributes
    ----------
    task : {"classification", "regression", "survival"}
        The kind of target.
    classes : ndarray or None
        The classes, in order.
    views : list of str
        The views, in order.
    metric, metric_label : str
        The main score's name, and the same in words.
    confidence : float
        The level of all intervals.
    scores : pandas.DataFrame
        For ``"fused model"`` and each baseline: ``score``, ``low``, ``high``, the ``n_patients``
        that it covers, and the ``view`` of a single-view baseline.
    differences : pandas.DataFrame
        For each baseline: the fused model's score minus its own, on the same folds and on the
        patients that it covers, as ``difference``, ``low``, ``high`` and ``n_patients``.
    metrics : pandas.DataFrame
        ``score``, ``low`` and ``high`` by model and metric, for further metrics too.
    fold_scores : pandas.DataFrame
        The main score by fold and model; NaN where a fold is too small to have one.
    verdicts : dict of Verdict
        Those that apply of ``"chance"``, ``"fusion"``, ``"clinical"``, ``"weights"``, ``"linear"``.
    notes : list of str
        Which patients a score covers, and what was left out.
    methods : str
        A paragraph that describes the procedure.
    predictions : pandas.DataFrame
        The fused model's out-of-fold ``prediction`` by patient, once a ``repeat``, with ``fold``,
        ``observed`` (for survival, ``event`` and ``time``), and ``probability_<class>`` or else
        ``decision_<class>``.
    coverage : pandas.DataFrame
        Whether each model's score covers each patient.
    fold_weights, fold_view_weights, fold_variance_shares : pandas.DataFrame
        Each fold's weights by kernel and by view, and each view's share of the fused variance.
    view_importance : pandas.DataFrame or None
        By view: the mean ``importance`` over folds, its ``std``, ``low``, ``high``, ``n_patients``.
    feature_importance, set_importance : pandas.DataFrame or None
        The table of `inspection.feature_importance`, averaged over folds. ``std`` is over folds,
        and ``top_share`` is the share of folds in which the feature was among the first 20.
    """

    task: str
    classes: Array | None
    views: list[str]
    metric: str
    metric_label: str
    confidence: float
    scores: pd.DataFrame
    differences: pd.DataFrame
    metrics: pd.DataFrame
    fold_scores: pd.DataFrame
    verdicts: dict[str, Verdict]
    notes: list[str]
    methods: str
    predictions: pd.DataFrame
    coverage: pd.DataFrame
    fold_weights: pd.DataFrame
    fold_view_weights: pd.DataFrame
    fold_variance_shares: pd.DataFrame
    view_importance: pd.DataFrame | None
    feature_importance: pd.DataFrame | None
    set_importance: pd.DataFrame | None

    def __repr__(self) -> str:
        table = self.scores.drop(columns="view").rename_axis(None)
        sentences = [f"{verdict.question} {verdict.text}" for verdict in self.verdicts.values()]
        return "\n".join(
            [
                f"Out-of-fold {self.metric_label}, with {100 * self.confidence:g}% intervals",
                table.to_string(float_format="{:.3f}".format, max_rows=30),
                "",
                *(
                    textwrap.fill(line, 96, subsequent_indent="  ")
                    for line in sentences + self.notes
                ),
            ]
        )
