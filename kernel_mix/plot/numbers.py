"""The numbers behind each figure: a function here takes the same data as the one that draws."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_regressor
from sklearn.calibration import calibration_curve
from sklearn.decomposition import KernelPCA
from sklearn.metrics import roc_curve
from sklearn.utils.validation import check_is_fitted

from kernel_mix.combiner.fusion import in_kernel_order, is_learner
from kernel_mix.evaluation import Evaluation
from kernel_mix.inspection.anatomy import Anatomy
from kernel_mix.inspection.diagnostics import training_kernel
from kernel_mix.psd import kernel_variance
from kernel_mix.runtime.types import Array
from kernel_mix.views import InputSchema, Views, check_target

__all__ = [
    "absent_views",
    "calibration",
    "comparison",
    "confusion",
    "kernel_heatmap",
    "patients",
    "residuals",
    "roc",
    "similarity",
    "simplex_scores",
    "top_features",
    "weights",
]

_MOST_CLASSES = 12


def comparison(result: Evaluation) -> pd.DataFrame:
    """Return each model's score and the fused model's gain over it, with their intervals."""
    gains = result.differences.drop(columns="n_patients").set_axis(
        ["gain", "gain_low", "gain_high"], axis=1
    )
    table = result.scores.join(gains.astype(np.float64))
    singles = table["view"].notna()
    return pd.concat([table[~singles], table[singles].sort_values("score", ascending=False)])


def weights(
    source: Any, importance: pd.DataFrame | None = None, *, by: str = "view"
) -> pd.DataFrame:
    """Return the weight, variance share and, if known, importance of each view or kernel."""
    if by not in ("view", "kernel") or (
        by == "kernel" and (importance is not None or isinstance(source, Evaluation))
    ):
        raise ValueError("by must be 'view', or 'kernel' for a fitted model without importance.")
    if isinstance(source, Evaluation):
        folds = source.fold_view_weights
        table = folds.agg(["mean", "min", "max"]).T.set_axis(
            ["weight", "weight_min", "weight_max"], axis=1
        )
        table["variance_share"] = source.fold_variance_shares.mean()
        importance = source.view_importance if importance is None else importance
        views = source.views
    else:
        anatomy = Anatomy.of(source)
        table = pd.DataFrame({"weight": anatomy.weights, "variance_share": anatomy.variance_shares})
        table, views = table.apply(anatomy.by_view) if by == "view" else table, anatomy.bank.X.names
    if importance is not None:
        if set(importance.index) != set(views):
            raise ValueError("importance must be the view_importance of the same model.")
        mean, spread = importance["importance"], importance["std"]
        table["importance"] = mean
        table["importance_low"] = importance.get("low", mean - spread)
        table["importance_high"] = importance.get("high", mean + spread)
        table.attrs.update(importance.attrs)
    table.attrs["views"] = views
    return table


def top_features(importance: pd.DataFrame, n: int = 20) -> pd.DataFrame:
    """Return the `n` most important rows of a table of feature importance."""
    if not isinstance(importance, pd.DataFrame) or importance.index.nlevels != 2:
        raise ValueError(
            "Expected the table of inspection.feature_importance, or the feature_importance of "
            "evaluate(..., importance=True)."
        )
    return importance.sort_values("importance", ascending=False, kind="stable").head(n)


def similarity(table: pd.DataFrame) -> pd.DataFrame:
    """Return a copy of the table of `inspection.kernel_similarity`."""
    if not isinstance(table, pd.DataFrame) or list(table.index) != list(table.columns):
        raise ValueError("Expected the table that inspection.kernel_similarity(model, y) returns.")
    return table.copy()


def training_outcomes(anatomy: Anatomy, y: Any) -> pd.Series | None:
    """Return the training patients' `y` as categories, or as numbers if that is what it holds."""
    values = check_target(anatomy.bank.X, anatomy.for_training(y))
    if values is None:
        return None
    if values.dtype.names:
        values = np.where(values[values.dtype.names[0]], "event", "censored")
    outcomes = pd.Series(values.reshape(len(values)), anatomy.bank.X.ids, name="outcome")
    is_numeric = outcomes.dtype.kind in "iuf" and (
        outcomes.nunique() > _MOST_CLASSES or (outcomes % 1).any() or is_regressor(anatomy.last)
    )
    return outcomes if is_numeric else outcomes.astype("category")


def kernel_heatmap(model: Any, y: Any = None, kernel: str | None = None) -> pd.DataFrame:
    """Return a training kernel, or by default the fused one, with patients in the order of `y`."""
    anatomy = Anatomy.of(model)
    outcomes, ids = training_outcomes(anatomy, y), anatomy.bank.X.ids
    order = np.arange(len(ids)) if outcomes is None else outcomes.array.argsort(kind="stable")
    K = training_kernel(anatomy, kernel)[np.ix_(order, order)]
    return pd.DataFrame(K, ids[order], ids[order].rename(None), copy=False)


def patients(model: Any, y: Any = None, kernel: str | None = None) -> pd.DataFrame:
    """Return the training patients' first two kernel principal components, and their outcome.

    ``attrs["shares"]`` holds each component's share of the kernel's variance.
    """
    anatomy = Anatomy.of(model)
    K = training_kernel(anatomy, kernel)
    points = np.zeros((len(K), 2))
    if variance := kernel_variance(K):
        points = KernelPCA(2, kernel="precomputed", random_state=0).fit_transform(K)
    table = pd.DataFrame(points, anatomy.bank.X.ids, ["component_1", "component_2"])
    if (outcomes := training_outcomes(anatomy, y)) is not None:
        table["outcome"] = outcomes.array
    table.attrs["shares"] = (points.var(axis=0) / (variance or 1)).tolist()
    return table


def absent_views(X: Any) -> pd.DataFrame:
    """Return whether each patient has each view, with the commonest pattern first."""
    views: Views = InputSchema.learn(X)[1]
    _, pattern, sizes = np.unique(~views.present, axis=0, return_inverse=True, return_counts=True)
    order = np.lexsort((pattern.ravel(), -sizes[pattern.ravel()]))
    return pd.DataFrame(views.present, views.ids, views.names).iloc[order]


def simplex_scores(search: Any, metric: str | None = None) -> pd.DataFrame:
    """Return each weight vector that a search tried, with its best mean score in a last column."""
    check_is_fitted(search)
    if not hasattr(search, "cv_results_") or not hasattr(search, "estimator"):
        raise TypeError("Expected a fitted search over weights, such as KernelGridSearchCV.")
    results, bank = search.cv_results_, Anatomy.of(search).bank
    column = f"mean_test_{metric or ('score' if 'mean_test_score' in results else search.refit)}"
    if column not in results:
        raise ValueError(f"The search has no {column}. Name one of its scores with metric=.")
    rows = [
        (*in_kernel_order(value, bank.names), score)
        for parameters, score in zip(results["params"], results[column], strict=True)
        for key, value in parameters.items()
        if key.rpartition("__")[2] == "weights" and not is_learner(value) and np.isfinite(score)
        for value in [np.full(len(bank.names), 1 / len(bank.names)) if value is None else value]
    ]
    if not rows or len(bank.names) < 2:
        raise ValueError(
            "The search tried no weights of two or more kernels. Put them in its grid, as in "
            '{"mix__weights": simplex_grid(n_kernels)}.'
        )
    table = pd.DataFrame(rows, dtype=np.float64).groupby(list(range(len(bank.names)))).max()
    table = table.reset_index().set_axis([*bank.names, column], axis=1)
    table.attrs["views"] = bank.X.names
    return table


def _class_columns(result: Evaluation, *kinds: str) -> dict[Any, tuple[Array, Array]]:
    """Return, for each class against the rest, who is in it and their scores; of two, the last."""
    if result.classes is None:
        raise ValueError(f"This figure is for classes, but the task is {result.task}.")
    table = result.predictions
    for kind in kinds:
        if f"{kind}_{result.classes[0]}" in table:
            shown = result.classes[1:] if len(result.classes) == 2 else result.classes
            return {
                c: ((table["observed"] == c).to_numpy(), table[f"{kind}_{c}"].to_numpy())
                for c in shown
            }
    raise ValueError(
        "Calibration needs probabilities, which this model does not give. Use KernelMixClassifier."
    )


def roc(result: Evaluation) -> pd.DataFrame:
    """Return each class's ROC curve against the rest, from pooled out-of-fold predictions."""
    names = ["false_positive_rate", "true_positive_rate", "threshold"]
    curves = {
        name: pd.DataFrame(dict(zip(names, roc_curve(*columns), strict=True)))
        for name, columns in _class_columns(result, "probability", "decision").items()
    }
    return pd.concat(curves, names=["class", "point"])


def calibration(result: Evaluation, n_bins: int = 5) -> pd.DataFrame:
    """Return the observed share of each class, in equally large bins of predicted probability."""
    curves = {}
    for name, columns in _class_columns(result, "probability").items():
        observed, predicted = calibration_curve(*columns, n_bins=n_bins, strategy="quantile")
        curves[name] = pd.DataFrame({"predicted": predicted, "observed": observed})
    return pd.concat(curves, names=["class", "bin"])


def confusion(result: Evaluation) -> pd.DataFrame:
    """Return the patients by observed (rows) and predicted class, averaged over repeats."""
    _class_columns(result, "probability", "decision")
    table = result.predictions.reset_index(drop=True)
    times_tested = len(table) / result.coverage.iloc[:, 0].sum()
    counts = pd.crosstab(table["observed"], table["prediction"])
    counts = counts.reindex(index=result.classes, columns=result.classes, fill_value=0)
    return counts if times_tested == 1 else counts / times_tested


def residuals(result: Evaluation) -> pd.DataFrame:
    """Return the observed and out-of-fold predicted numbers, and their difference."""
    if result.task != "regression":
        raise ValueError(f"This figure is for a numeric target, but the task is {result.task}.")
    table = result.predictions[["repeat", "observed", "prediction"]]
    return table.assign(residual=table["observed"].to_numpy() - table["prediction"].to_numpy())
