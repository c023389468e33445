"""Scores of a validation cohort, with intervals."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length, check_random_state

from kernel_mix.evaluation.intervals import bounded, check_confidence, resample_counts
from kernel_mix.inspection.anatomy import Anatomy
from kernel_mix.inspection.metrics import REPORTED
from kernel_mix.inspection.outcomes import Outputs, Target, log_odds
from kernel_mix.models.folds import read_groups
from kernel_mix.runtime.types import Array, Data


def score_cohort(
    model: Any,
    X: Data,
    y: Any,
    *,
    groups: Any = None,
    confidence: float = 0.95,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Score a fitted model on patients that it has never seen.

    Intervals come from a bootstrap of the patients; for accuracies, ROC AUC and concordance they
    are at least as wide as Wilson's interval.

    Parameters
    ----------
    model : estimator
        A fitted one-line model, pipeline or search.
    X : Views, dict or list of blocks, or 2-D table
        The validation cohort.
    y : array-like of shape (n_patients,)
        Its outcomes.
    groups : array-like of shape (n_patients,), optional
        Samples of one group, such as one patient's biopsies, are resampled together.
    confidence : float, default=0.95
        The level of the intervals.
    random_state : int, RandomState or None, default=0
        The bootstrap's seed.

    Returns
    -------
    pandas.DataFrame
        By metric: ``score``, ``low``, ``high`` and ``n_patients``.
    """
    anatomy = Anatomy.of(model)
    views = anatomy.read(X)
    target, groups = anatomy.read_target(views, y), read_groups(views, groups)
    return _score(target, anatomy.predict(views, warn=True), groups, confidence, random_state)


def score_predictions(
    y: Any,
    predicted: Any,
    probabilities: Any = None,
    classes: Any = None,
    *,
    groups: Any = None,
    confidence: float = 0.95,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Return the table of `score_cohort` for predictions that are already made.

    Parameters
    ----------
    y, predicted : array-like of shape (n_patients,)
        The outcomes and the predictions, in one order. For a survival target, predicted risks.
    probabilities : array-like of shape (n_patients, n_classes), optional
        In the order of `classes`. ROC AUC needs them.
    classes : array-like, optional
        The classifier's ``classes_``. Without them, the predictions are numbers.
    groups, confidence, random_state : optional
        As in `score_cohort`.

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> table = score_predictions(list("aabb") * 5, list("aabb") * 5, classes=["a", "b"])
    >>> table.loc["accuracy"].round(2).tolist()
    [1.0, 0.84, 1.0, 20.0]
    """
    check_consistent_length(y, predicted, probabilities, groups)
    labelled = [
        part for part in (y, predicted, probabilities) if isinstance(part, pd.Series | pd.DataFrame)
    ]
    if any(not part.index.equals(labelled[0].index) for part in labelled):
        raise ValueError("y and the predictions have different ids, or another order. Align them.")
    y, predicted = np.asarray(y), np.asarray(predicted)
    if (y.dtype.names is None and pd.isna(y).any()) or pd.isna(predicted).any():
        raise ValueError("y or the predictions have missing values. Leave those patients out.")
    target, said = Target.read(y, classes), Target.read(predicted, classes).values
    if classes is None:
        outputs = Outputs(said[:, None])
    else:
        chances = np.eye(len(classes))[said] if probabilities is None else np.asarray(probabilities)
        if chances.shape != (len(said), len(classes)):
            raise ValueError(
                f"probabilities has shape {chances.shape}; expected a column for each of the "
                f"{len(classes)} classes."
            )
        outputs = Outputs(log_odds(chances), said, chances)
    groups = None if groups is None else np.asarray(groups)
    table = _score(target, outputs, groups, confidence, random_state)
    return table if probabilities is not None else table.drop("roc_auc", errors="ignore")


def _score(
    target: Target, outputs: Outputs, groups: Array | None, confidence: float, random_state: Any
) -> pd.DataFrame:
    check_confidence(confidence)
    counts = resample_counts(len(target), groups, check_random_state(random_state))
    rows = {}
    for metric in REPORTED[target.task]:
        resampled = pd.Series(metric(target, outputs, counts))
        low, high = resampled.quantile([(1 - confidence) / 2, (1 + confidence) / 2])
        interval = float(metric(target, outputs)), low, high
        rows[metric.name] = *bounded(interval, metric, target, groups, confidence), len(target)
    columns = ["score", "low", "high", "n_patients"]
    return pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("metric")
