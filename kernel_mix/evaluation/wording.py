"""Verdicts and the methods paragraph, in plain language."""

from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from kernel_mix.evaluation.fitting import (
    EQUAL,
    FEATURE_PERMUTATIONS,
    FUSED,
    LINEAR,
    VIEW_PERMUTATIONS,
    Study,
)
from kernel_mix.evaluation.result import Verdict
from kernel_mix.inspection.metrics import SENSITIVE, Metric
from kernel_mix.inspection.outcomes import Target

_REGRESSIONS = {
    "classification": "class-balanced logistic regression",
    "regression": "linear regression",
    "survival": "Cox regression",
}
_ROUNDING = 1e-12
# A gain that prints as 0.000.
_UNSEEN = 5e-4


def _answer(gain: float, low: float) -> Literal["yes", "no", "unclear"]:
    return "yes" if low > _ROUNDING else "no" if gain < _UNSEEN else "unclear"


def _chance_level(metric: Metric, target: Target) -> float | None:
    if target.classes is not None and metric.name == "accuracy":
        return float(np.bincount(target.values).max() / len(target))
    if target.classes is not None and metric.name == "balanced_accuracy":
        return 1 / len(target.classes)
    return {"roc_auc": 0.5, "concordance": 0.5, "r2": 0.0}.get(metric.name)


class Judge:
    """Turns the tables of scores and differences into verdicts."""

    def __init__(
        self, scores: pd.DataFrame, differences: pd.DataFrame, metric: Metric, confidence: float
    ) -> None:
        self.scores, self.differences = scores, differences.dropna(subset="difference")
        self.metric, self.level = metric, f"{100 * confidence:g}% interval"

    def verdicts(self, target: Target, clinical: str | None, weighted: bool) -> dict[str, Verdict]:
        """Return those that the baselines allow; `weighted` says that weights may be unequal."""
        verdicts = {}
        if (chance := _chance_level(self.metric, target)) is not None:
            verdicts["chance"] = self._against_chance(chance)
        views = self.scores["view"].loc[self.differences.index].dropna()
        if len(views) > 1:
            verdicts["fusion"] = self._against_views(views)
        for name in views.index[views == clinical]:
            question = "Do the other views add to the clinical view?"
            verdicts["clinical"] = self._against(name, question, f"{clinical} alone")
        if weighted and EQUAL in self.differences.index:
            question = "Did the chosen weights beat equal weights?"
            verdicts["weights"] = self._against(EQUAL, question, "equal weights")
        if LINEAR in self.differences.index:
            rival = f"{_REGRESSIONS[target.task]} on the joined views"
            verdicts["linear"] = self._against(LINEAR, "Did it beat a linear model?", rival)
        return verdicts

    def _against_chance(self, chance: float) -> Verdict:
        score, low, high = self.scores.loc[FUSED, ["score", "low", "high"]]
        answer = _answer(score - chance, low - chance)
        text = (
            f"{_opening(answer)} Its {self.metric.label} is {score:.3f} ({self.level} {low:.3f} to "
            f"{high:.3f}), where guessing gives {chance:.3f}."
        )
        return Verdict("Is the model better than chance?", answer, text)

    def _against_views(self, views: pd.Series) -> Verdict:
        """Fusing helped only if it beat every view, which needs no correction for their number."""
        rows = self.differences.loc[views.index]
        doubtful = rows[~(rows["low"] > _ROUNDING)]
        name = (doubtful if len(doubtful) else rows)["difference"].idxmin()
        is_best = name == self.scores.loc[views.index, "score"].idxmax()
        rival = f"the best single view, {views[name]}" if is_best else f"{views[name]} alone"
        verdict = self._against(name, "Did fusing help?", rival)
        if n_beaten := len(rows) - len(doubtful):
            tally = f"It clearly beats {n_beaten} of the {len(rows)} single views."
            return replace(verdict, text=f"{verdict.text} {tally}")
        return verdict

    def _against(self, name: str, question: str, rival: str) -> Verdict:
        gain, low, high, n_patients = self.differences.loc[name]
        answer = _answer(gain, low)
        size = f"{abs(gain):.3f} {'higher' if gain > 0 else 'lower'} than"
        text = (
            f"{_opening(answer)} The fused model's {self.metric.label} is "
            f"{'the same as' if abs(gain) < _UNSEEN else size} that of {rival} "
            f"({self.level} of the gain {low:+.3f} to {high:+.3f})"
        )
        if n_patients < self.scores.loc[FUSED, "n_patients"]:
            text += f", on the {n_patients:,.0f} patients who have that view"
        if answer == "unclear":
            text += ". Chance could explain a gain of this size"
        elif answer == "no" and high > _ROUNDING:
            text += ". No gain was seen, though the interval does not rule one out"
        return Verdict(question, answer, f"{text}.")


def _opening(answer: str) -> str:
    return {"yes": "Yes.", "no": "No.", "unclear": "Not clearly."}[answer]


def describe_methods(study: Study, metric: Metric, by_fold: bool, confidence: float) -> str:
    """Return a paragraph on the folds, baselines, intervals and importance."""
    folds, task = study.folds, study.target.task
    n_repeats = folds.repeats[-1] + 1
    sentences = [
        f"The model was assessed on {len(study.X):,} samples by cross-validation with "
        f"{len(folds.splits)} outer folds"
        + (f" in {n_repeats} repeats" if n_repeats > 1 else "")
        + ("" if study.groups is None else ", keeping each group's samples in one fold"),
        "Preprocessing, weights and tuning were learned from each fold's training part alone",
    ]
    baselines = []
    if any(contender.view is not None for contender in study.contenders.values()):
        baselines.append("the same model on a single view (for the patients who have it)")
    if EQUAL in study.contenders:
        baselines.append("the same model with equal weights")
    if LINEAR in study.contenders:
        baselines.append(f"{_REGRESSIONS[task]} on the joined z-scores, with a tuned ridge penalty")
    if baselines:
        sentences.append(f"It was compared on the same folds with {' and with '.join(baselines)}")
    level = f"{100 * confidence:g}% intervals of scores and paired differences"
    sentences.append(
        f"The score is the {metric.label}, averaged over folds. The {level} use the corrected "
        "resampled t statistic of Nadeau and Bengio (2003), and are never narrower than a "
        "bootstrap of the out-of-fold predictions gives"
        if by_fold
        else f"The score is the {metric.label} of the pooled out-of-fold predictions, as some "
        f"folds are too small to have their own. The {level} come from a bootstrap of those "
        "predictions, widened for the overlap between training sets"
    )
    if metric.is_share:
        sentences.append("A score's interval is also at least as wide as Wilson's")
    if study.importance or study.feature_sets is not None:
        features = study.importance is True or study.feature_sets is not None
        sentences.append(
            f"Importance is the {SENSITIVE[task].worsening} when a view is permuted "
            f"{VIEW_PERMUTATIONS} times"
            + (f", or a feature or set {FEATURE_PERMUTATIONS} times," if features else "")
            + " among each fold's held-out patients"
        )
    return ". ".join(sentences) + "."
