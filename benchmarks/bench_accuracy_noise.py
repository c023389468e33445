"""The default classifier with five views of pure noise added, and with shuffled labels."""

import numpy as np

from benchmarks.cohorts import TEN_TASKS, load_task
from benchmarks.harness import verdict
from benchmarks.protocol import cross_validate, default_classifier, show

NOISE_WIDTHS = (20, 100, 200, 500, 1000)
N_REPEATS = 3


def row(name, clean, noisy, shuffled, chance):
    return {
        "balanced accuracy": name,
        "real views": show(clean),
        "with five noise views": show(noisy),
        "shuffled labels": show(shuffled),
        "chance": show(chance),
    }


def run():
    rng, table = np.random.default_rng(0), []
    for task in TEN_TASKS:
        arrays, y = load_task(*task)
        noise = {f"noise{width}": rng.standard_normal((len(y), width)) for width in NOISE_WIDTHS}
        clean, noisy = (
            cross_validate(default_classifier, views, y, n_repeats=N_REPEATS)[0]
            for views in (arrays, arrays | noise)
        )
        shuffled = cross_validate(default_classifier, arrays, rng.permutation(y), n_repeats=1)[0]
        table.append([clean, noisy, shuffled, 1 / len(set(y))])
        yield row(" ".join(task), *table[-1])
    clean, noisy, shuffled, chance = np.transpose(table)
    yield row("**mean**", *np.mean(table, axis=0))
    cost, excess = np.mean(clean - noisy), shuffled - chance
    yield {
        "check": "cost of five noise views",
        "measured": show(cost),
        "target": verdict("at most 0.02", cost <= 0.02),
    }
    error = excess.std(ddof=1) / np.sqrt(len(excess))
    yield {
        "check": "shuffled labels, above chance",
        "measured": f"{excess.mean():+.3f} (standard error {error:.3f})",
        "target": verdict("within two standard errors of 0", abs(excess.mean()) <= 2 * error),
    }
