"""Running a grid search's candidates: on the fast path where it applies, else the ordinary one."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kernel_mix.search.fast import MATRICES_PER_KERNEL, FastSearch, sweep_fold
from kernel_mix.search.ordinary import fit_and_score, starts_with_combiner
from kernel_mix.search.parallel import map_folds
from kernel_mix.search.plan import Planner
from kernel_mix.search.task import Outcome, Search


def run_candidates(
    search: Search, metrics: Mapping[str, Any], **parallel: Any
) -> list[list[Outcome]]:
    """Return the outcomes by candidate and fold. `parallel` goes to `map_folds`."""
    planner, folds = Planner(search), range(len(search.splits))
    everyone = range(len(search.candidates))
    done: list[dict[int, Outcome]] = [{} for _ in folds]
    if (fast := _plan_fast(planner, metrics)) is not None:
        n_train = max(len(train) for train, _ in search.splits)
        n_matrices = MATRICES_PER_KERNEL * (max(family.n_kernels for family in fast.families) + 1)
        size = 8 * n_matrices * n_train**2
        done = map_folds(sweep_fold, folds, fast, bytes_per_fold=size, **parallel)
    tasks = [
        (fold, group)
        for fold in folds
        for group in planner.by_combiner(c for c in everyone if c not in done[fold])
    ]
    if tasks:
        found = map_folds(fit_and_score, tasks, search, releases_gil=False, **parallel)
        for (fold, _), outcomes in zip(tasks, found, strict=True):
            done[fold].update(outcomes)
    return [[outcomes[candidate] for outcomes in done] for candidate in everyone]


def _plan_fast(planner: Planner, metrics: Mapping[str, Any]) -> FastSearch | None:
    """Return the fast path's plan, unless a scorer or a fit parameter needs real pipelines."""
    search = planner.search
    named = all(isinstance(metric, str | None) for metric in metrics.values())
    if not (named and starts_with_combiner(search.estimator)) or search.score_params:
        return None
    params = dict(search.fit_params)
    sample_weight = params.pop(f"{search.estimator.steps[-1][0]}__sample_weight", None)
    if params or search.y is None:
        return None
    if sample_weight is not None:
        sample_weight = np.asarray(sample_weight)
        if sample_weight.dtype.kind not in "biuf" or sample_weight.shape != np.shape(search.y)[:1]:
            return None
        sample_weight = sample_weight.astype(np.float64)
    families = planner.families()
    return FastSearch(search, families, dict(metrics), sample_weight) if families else None
