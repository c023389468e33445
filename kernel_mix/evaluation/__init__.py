"""Cross-validation against baselines, and scores of a validation cohort, with intervals."""

from kernel_mix.evaluation.cohort import score_cohort, score_predictions
from kernel_mix.evaluation.nested import evaluate
from kernel_mix.evaluation.result import Evaluation, Verdict

__all__ = ["Evaluation", "Verdict", "evaluate", "score_cohort", "score_predictions"]
