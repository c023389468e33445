"""Draw the manual's figures from a simulated cohort: ``python docs/make_figures.py``."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from kernel_mix import (
    ConvexKernelCombiner,
    KernelGridSearchCV,
    KernelMixClassifier,
    Views,
    evaluate,
    inspection,
    plot,
    simplex_grid,
)
from kernel_mix.datasets import make_multiomics

FOLDER = Path(__file__).parent / "figures"
#: The name of each simulated view, and the prefix of its features.
ASSAYS = {
    "informative0": ("mrna", "gene"),
    "informative1": ("methylation", "cpg"),
    "redundant0": ("protein", "protein"),
    "noise0": ("mirna", "mir"),
}


def simulate():
    """Two complementary assays, one that repeats the first, and noise; some patients lack some."""
    X, y = make_multiomics(300, 40, noise=1.5, absent=0.05)
    blocks = {
        name: X[view].set_axis([f"{prefix} {n + 1}" for n in range(40)], axis=1)
        for view, (name, prefix) in ASSAYS.items()
    }
    return Views(blocks), y.map({0: "relapse", 1: "response"})


def save(figure, name, dpi=100):
    """Write a PNG with a palette, which is a third of the size."""
    figure.set_dpi(dpi)
    figure.canvas.draw()
    image = Image.fromarray(np.asarray(figure.canvas.buffer_rgba())).convert("RGB")
    image.quantize(method=Image.Quantize.MAXCOVERAGE).save(FOLDER / f"{name}.png", optimize=True)
    plt.close(figure)


def side_by_side(n_panels, width, height):
    return plt.subplots(1, n_panels, figsize=(width, height), layout="compressed")


def overview(result, search):
    figure = plt.figure(figsize=(11.5, 5.6), layout="constrained")
    figure.get_layout_engine().set(w_pad=0.08, h_pad=0.06)
    left, right = figure.subfigures(1, 2, width_ratios=[1, 1.25], wspace=0.04)
    upper, lower = right.subfigures(2, 1, height_ratios=[1.25, 1], hspace=0.06)
    plot.simplex_scores(search, ax=left.subplots())
    plot.comparison(result, ax=upper.subplots())
    plot.weights(result, ax=lower.subplots())
    for part, title in (
        (left, "Which mix predicts best?"),
        (upper, "Did fusing help?"),
        (lower, "What does each view do?"),
    ):
        part.suptitle(title, x=0.01, ha="left", fontsize=14, fontweight="bold")
    return figure


def main():
    plt.switch_backend("Agg")
    FOLDER.mkdir(exist_ok=True)
    X, y = simulate()
    result = evaluate(KernelMixClassifier(), X, y, n_repeats=3, importance=True)
    mix = ConvexKernelCombiner(preprocess="standardize", normalize="variance")
    pipe = Pipeline([("mix", mix), ("svc", SVC(kernel="precomputed"))])
    search = KernelGridSearchCV(pipe, {"mix__weights": simplex_grid(3, 12)}, scoring="roc_auc")
    search.fit(X.select(X.names[:3]), y)
    pipe.fit(X, y)

    save(overview(result, search), "overview", dpi=130)
    save(plot.comparison(result).figure, "comparison")
    save(plot.weights(result).figure, "weights")
    save(plot.top_features(result.feature_importance, 10).figure, "features")
    save(plot.simplex_scores(search).figure, "simplex")
    save(plot.similarity(inspection.kernel_similarity(pipe, y)).figure, "similarity")
    save(plot.absent_views(X).figure, "absent")

    figure, axes = side_by_side(3, 10.5, 3.4)
    for draw, ax in zip((plot.roc, plot.calibration, plot.confusion), axes, strict=True):
        draw(result, ax=ax)
    save(figure, "predictions")
    figure, (first, second) = side_by_side(2, 10, 3.8)
    plot.kernel_heatmap(pipe, y, "mrna", ax=first)
    plot.patients(pipe, y, ax=second)
    save(figure, "kernels", dpi=80)


if __name__ == "__main__":
    main()
