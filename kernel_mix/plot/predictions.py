"""Figures of patients and of their out-of-fold predictions."""

from typing import Any

from sklearn.calibration import CalibrationDisplay
from sklearn.metrics import ConfusionMatrixDisplay, PredictionErrorDisplay, RocCurveDisplay, auc

from kernel_mix.evaluation import Evaluation
from kernel_mix.plot import numbers
from kernel_mix.plot.style import (
    GREY,
    INK,
    Axes,
    class_style,
    color_bar,
    label_inches,
    labels,
    legend,
    new_axes,
    plain,
)


def patients(
    model: Any, y: Any = None, kernel: str | None = None, *, ax: "Axes | None" = None
) -> Axes:
    """Draw the training patients on the first two principal components of a kernel.

    A kernel that was fitted with `y` separates its training patients even on noise.

    Parameters
    ----------
    model : estimator
        A fitted combiner, model, pipeline or search.
    y : array-like of shape (n_train,), optional
        What to colour the training patients by: their outcome, or for instance their batch.
    kernel : str, optional
        A view or a kernel; by default, the fused kernel.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    table = numbers.patients(model, y, kernel)
    has_classes = "outcome" in table and table["outcome"].dtype == "category"
    classes = dict(list(table.groupby("outcome", observed=True))) if has_classes else {}
    texts = labels(classes, 24)
    ax = new_axes(ax, 5.2 + label_inches(texts, 9) * (1 + len(texts) // 21), 4.2)
    dots: dict[str, Any] = {"s": 24 if len(table) < 500 else 10, "alpha": 0.8, "linewidths": 0}
    if has_classes:
        handles = []
        for position, members in enumerate(classes.values()):
            color, marker, _ = class_style(position)
            x, height = members["component_1"], members["component_2"]
            handles.append(ax.scatter(x, height, color=color, marker=marker, **dots))
        legend(ax, handles, texts, beside=True)
    else:
        shades = table.get("outcome", INK)
        drawn = ax.scatter(table["component_1"], table["component_2"], c=shades, **dots)
        if "outcome" in table:
            color_bar(ax, drawn, "target")
    first, second = table.attrs["shares"]
    ax.set(xlabel=f"component 1 ({first:.0%} of variance)", ylabel=f"component 2 ({second:.0%})")
    name = "the fused kernel" if kernel is None else labels([kernel])[0]
    ax.set_title(f"Training patients in {name}", fontsize=10)
    plain(ax)
    return ax


def _unit_square(ax: "Axes | None", texts: list[str]) -> Axes:
    ax = new_axes(ax, 4.3 + (label_inches(texts, 9) + 0.7) * _is_crowded(texts), 4.2)
    ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle=":")
    return ax


def _is_crowded(texts: list[str]) -> bool:
    return len(texts) > 3 or label_inches(texts, 9) > 1.7


def _finish_square(ax: Axes, texts: list[str], x: str, y: str) -> Axes:
    lines = list(ax.lines)[-len(texts) :]
    for position, line in enumerate(lines):
        color, marker, dash = class_style(position)
        line.set(
            color=color, linestyle=dash, marker=marker if line.get_marker() != "None" else "None"
        )
    legend(ax, lines, texts, beside=_is_crowded(texts))
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal", xlabel=x, ylabel=y)
    plain(ax)
    return ax


def roc(result: Evaluation, *, ax: "Axes | None" = None) -> Axes:
    """Draw the ROC curve of the pooled out-of-fold predictions, for each class against the rest.

    Its area can differ a little from the ROC AUC in ``result.metrics``, which is a mean over folds.

    Parameters
    ----------
    result : Evaluation
        What `evaluate` returned for a classifier.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    curves = {
        name: c.to_numpy().T[:2] for name, c in numbers.roc(result).groupby(level=0, sort=False)
    }
    areas = [auc(*curve) for curve in curves.values()]
    texts = [f"{text} (AUC {a:.2f})" for text, a in zip(labels(curves, 24), areas, strict=True)]
    ax = _unit_square(ax, texts)
    for (false, true), area in zip(curves.values(), areas, strict=True):
        RocCurveDisplay(fpr=false, tpr=true, roc_auc=area).plot(ax=ax)
    return _finish_square(ax, texts, "false positive rate", "true positive rate")


def calibration(result: Evaluation, n_bins: int = 5, *, ax: "Axes | None" = None) -> Axes:
    """Draw how often each class occurs against its out-of-fold probability.

    Parameters
    ----------
    result : Evaluation
        What `evaluate` returned for a classifier with probabilities.
    n_bins : int, default=5
        The number of equally large groups of patients.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    curves = dict(list(numbers.calibration(result, n_bins).groupby(level=0, sort=False)))
    texts = labels(curves, 24)
    ax = _unit_square(ax, texts)
    for curve in curves.values():
        display = CalibrationDisplay(
            curve["observed"].to_numpy(), curve["predicted"].to_numpy(), None
        )
        display.plot(ax=ax, name="class", ref_line=False)
    return _finish_square(ax, texts, "predicted probability", "observed share")


def confusion(result: Evaluation, *, ax: "Axes | None" = None) -> Axes:
    """Draw the patients by observed and out-of-fold predicted class, averaged over repeats.

    Parameters
    ----------
    result : Evaluation
        What `evaluate` returned for a classifier.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    table = numbers.confusion(result)
    texts, counts = labels(table.index, 24), table.to_numpy()
    side, margin = max(3, 0.5 * len(texts)), label_inches(texts)
    turned = margin > 0.9 * side / len(texts)
    ax = new_axes(ax, side + margin + 0.6, side + 0.7 + 0.7 * margin * turned)
    digits = "d" if counts.dtype.kind == "i" else ".1f"
    display = ConfusionMatrixDisplay(counts, display_labels=texts)
    display.plot(ax=ax, cmap="Greys", colorbar=False, values_format=digits)
    if turned:
        ax.set_xticks(range(len(texts)), texts, rotation=45, ha="right", rotation_mode="anchor")
    ax.set(xlabel="predicted", ylabel="observed")
    return ax


def residuals(result: Evaluation, *, ax: "Axes | None" = None) -> Axes:
    """Draw observed numbers against their out-of-fold predictions.

    Parameters
    ----------
    result : Evaluation
        What `evaluate` returned for a regressor.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default, a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    table, ax = numbers.residuals(result), new_axes(ax, 4.4, 4.2)
    display = PredictionErrorDisplay(
        y_true=table["observed"].to_numpy(), y_pred=table["prediction"].to_numpy()
    )
    dots = {"color": INK, "alpha": 0.6, "s": 18, "linewidths": 0, "clip_on": False}
    display.plot(ax, kind="actual_vs_predicted", scatter_kwargs=dots, line_kwargs={"color": GREY})
    ax.set(xlabel="predicted out of fold", ylabel="observed")
    plain(ax)
    return ax
