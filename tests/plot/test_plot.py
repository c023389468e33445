"""Figures show the right numbers and colours, keep names as text, and fit on their page."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import confusion_matrix, roc_auc_score
from sklearn.model_selection import RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from kernel_mix import (
    ConvexKernelCombiner,
    KernelGridSearchCV,
    KernelMixClassifier,
    SimplexDistribution,
    Views,
    evaluate,
    inspection,
    plot,
    simplex_grid,
)
from kernel_mix.datasets import make_multiomics
from kernel_mix.plot.style import shorten

matplotlib = pytest.importorskip("matplotlib")
matplotlib.use("Agg")
plt = pytest.importorskip("matplotlib.pyplot")

# As mathtext, these fail to parse.
VIEWS = [r"rna $\oops{$", "_methylation_of_promoters_measured_on_the_450k_array", "protein"]
CLASSES = [r"$\no{$ response", "_partial response to the first line of treatment", "relapse"]


def pipe(learner=None):
    mix = ConvexKernelCombiner(preprocess="standardize", normalize="variance")
    return Pipeline([("mix", mix), ("svc", learner or SVC(kernel="precomputed"))])


def search(X, y, steps=3):
    grid = {"mix__weights": simplex_grid(X.shape[1], steps), "svc__C": [0.1, 5]}
    return KernelGridSearchCV(pipe(), grid, cv=2).fit(X, y)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def study():
    X, y = make_multiomics(60, 4, n_redundant=0, n_classes=3, absent=0.15)
    X = Views({new: X[old].add_prefix(r"$\x{$") for new, old in zip(VIEWS, X.names, strict=True)})
    y = y.map(dict(enumerate(CLASSES)))
    model = KernelMixClassifier("rbf", weights=None, cv=2)
    return X, y, model.fit(X, y), evaluate(model, X, y, cv=2, importance=True)


FIGURES = {
    "comparison": lambda X, y, model, result: (result,),
    "weights": lambda X, y, model, result: (result,),
    "top_features": lambda X, y, model, result: (result.feature_importance,),
    "similarity": lambda X, y, model, result: (inspection.kernel_similarity(model, y, by="view"),),
    "kernel_heatmap": lambda X, y, model, result: (model, y, VIEWS[0]),
    "patients": lambda X, y, model, result: (model, y, VIEWS[0]),
    "absent_views": lambda X, y, model, result: (X,),
    "roc": lambda X, y, model, result: (result,),
    "calibration": lambda X, y, model, result: (result,),
    "confusion": lambda X, y, model, result: (result,),
    "simplex_scores": lambda X, y, model, result: (search(X, y),),
}


def assert_readable(ax):
    """Nothing is cut off by the edge of the figure, and no row's name touches the next."""
    figure = ax.figure
    figure.draw_without_rendering()
    drawn, page = figure.get_tightbbox(), figure.bbox_inches.padded(0.02)
    assert page.contains(*drawn.min), (drawn, page)
    assert page.contains(*drawn.max), (drawn, page)
    boxes = [label.get_window_extent().padded(-0.5) for label in ax.get_yticklabels()]
    assert not any(first.overlaps(second) for first, second in pairwise(boxes))


@pytest.mark.parametrize("name", FIGURES)
def test_each_figure_is_readable_takes_axes_and_has_its_numbers(study, name):
    arguments = FIGURES[name](*study)
    assert_readable(getattr(plot, name)(*arguments))
    plt.close("all")
    figure, (ax, neighbour) = plt.subplots(1, 2)
    assert getattr(plot, name)(*arguments, ax=ax) is ax
    assert plt.get_fignums() == [figure.number]
    assert not neighbour.has_data()
    assert len(getattr(plot.numbers, name)(*arguments))


def test_fifty_kernels_with_long_names_are_readable():
    X, y = make_multiomics(30, 3, n_noise=47)
    X = Views({f"REACTOME_SIGNALING_BY_{n}_RECEPTOR_TYROSINE_KINASES": X[n] for n in X.names})
    candidates = {"mix__weights": SimplexDistribution(50)}
    model = RandomizedSearchCV(pipe(), candidates, n_iter=2, cv=2, random_state=0).fit(X, y)
    ax = plot.weights(model, inspection.view_importance(model, X, y, n_repeats=2))
    assert len({label.get_text() for label in ax.get_yticklabels()}) == 50
    assert_readable(ax)
    assert_readable(plot.similarity(inspection.kernel_similarity(model, y)))
    assert_readable(plot.simplex_scores(model))


def test_names_are_drawn_as_written(study, tmp_path):
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        plot.weights(study[-1]).figure.savefig(tmp_path / "weights.svg")
    assert f">{VIEWS[0]}<" in (tmp_path / "weights.svg").read_text(encoding="utf-8")
    assert plot.roc(study[-1]).get_legend().get_texts()[1].get_text().startswith("_partial")
    assert shorten(["a" * 9 + "1" + "b" * 9, "a" * 9 + "2" + "b" * 9, "c"], 5) == [
        "aa…bb (1)",
        "aa…bb (2)",
        "c",
    ]


def test_a_view_keeps_its_colour(study):
    X, _, _, result = study
    colors, to_hex = plot.view_colors(X.names), lambda c: matplotlib.colors.to_hex(c).upper()
    bars = plot.weights(result).child_axes[2].patches
    assert [to_hex(bar.get_facecolor()) for bar in bars] == list(colors.values())
    np.testing.assert_allclose(
        [bar.get_width() for bar in bars], result.view_importance["importance"]
    )
    bars = plot.top_features(result.feature_importance).patches
    views = result.feature_importance.index.get_level_values("view")
    assert [to_hex(bar.get_facecolor()) for bar in bars] == [colors[view] for view in views]
    dots = plot.comparison(result).child_axes[0].collections[-1]
    ranked = result.scores.dropna().sort_values("score", ascending=False)
    assert [to_hex(c) for c in dots.get_facecolors()[-3:]] == [colors[v] for v in ranked["view"]]
    np.testing.assert_allclose(dots.get_offsets()[-3:, 0], ranked["score"])


def test_numbers_of_predictions_are_scikit_learns(study):
    result = study[-1]
    table = result.predictions
    expected = confusion_matrix(table["observed"], table["prediction"])
    np.testing.assert_array_equal(plot.numbers.confusion(result), expected)
    curve = plot.numbers.roc(result).loc["relapse"]
    area = np.trapezoid(curve["true_positive_rate"], curve["false_positive_rate"])
    assert area == pytest.approx(
        roc_auc_score(table["observed"] == "relapse", table["probability_relapse"])
    )
    bins = plot.numbers.calibration(result).loc["relapse"]
    assert bins["observed"].mean() == pytest.approx(1 / 3)


def test_heat_map_and_components_follow_the_kernel():
    X, y = make_multiomics(30, 4, n_informative=1, n_redundant=0, n_noise=0)
    mix, features = ConvexKernelCombiner("linear").fit(X), X["informative0"]
    ordered = features.loc[y.sort_values(kind="stable").index]
    pd.testing.assert_frame_equal(
        plot.numbers.kernel_heatmap(mix, y), ordered @ ordered.T, check_names=False
    )
    left, values, _ = np.linalg.svd(features - features.mean())
    points = plot.numbers.patients(mix, y)
    np.testing.assert_allclose(points.iloc[:, :2].abs(), abs(left[:, :2] * values[:2]), atol=1e-8)
    np.testing.assert_allclose(points.attrs["shares"], (values**2 / (values**2).sum())[:2])


@pytest.mark.parametrize("n_noise", [0, 2])
def test_the_simplex_shows_each_weight_at_its_best_penalty(n_noise):
    X, y = make_multiomics(40, 4, n_redundant=0, n_noise=n_noise)
    fitted = search(X, y, steps=2)
    results = pd.DataFrame(fitted.cv_results_)
    expected = results.groupby("param_mix__weights")["mean_test_score"].max()
    np.testing.assert_allclose(plot.numbers.simplex_scores(fitted)["mean_test_score"], expected)
    ax = plot.simplex_scores(fitted)
    assert max(ax.lines[0].get_ydata()) == pytest.approx(fitted.best_score_)
    assert_readable(ax)


def test_a_numeric_target_has_its_own_figures_and_refuses_those_for_classes():
    X, y = make_multiomics(40, 4, task="regression")
    model = pipe(KernelRidge(kernel="precomputed")).fit(X, y)
    result = evaluate(model, X, y, cv=2, baselines=[], importance=True)
    for ax in (
        plot.residuals(result),
        plot.comparison(result),
        plot.top_features(result.feature_importance, 3),
        plot.patients(model, y),
        plot.kernel_heatmap(model, y),
        plot.weights(model, by="kernel"),
    ):
        assert_readable(ax)
    with pytest.raises(ValueError, match="for classes"):
        plot.roc(result)
