"""The fast path: one fold's kernels, swept over all the weights and penalties that share them.

It gives up, candidate by candidate, at anything that goes wrong. The ordinary path then runs those
candidates, so that errors and failed scores are the real pipeline's own.
"""

from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from functools import cache, partial
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing

from kernel_mix.combiner.fusion import warn_of_scales
from kernel_mix.runtime.types import Array, FloatArray
from kernel_mix.search.machines import Machine, SVCMachine
from kernel_mix.search.narrow import Narrower, skip_preprocessing
from kernel_mix.search.plan import Family, Sweep
from kernel_mix.search.scoring import score_all
from kernel_mix.search.sweep import FoldKernels, sweep
from kernel_mix.search.task import Outcome, Search
from kernel_mix.views import check_target

#: Float64 training matrices' worth held for each kernel: its own, held-out rows and a float32 copy.
MATRICES_PER_KERNEL = 2


@dataclass
class FastSearch:
    """A search, with its plan. `metrics` has scorer names; ``None`` is the step's ``score``."""

    search: Search
    families: list[Family]
    metrics: dict[str, str | None]
    sample_weight: FloatArray | None


def sweep_fold(fast: FastSearch, fold: int) -> dict[int, Outcome]:
    """Return the outcome of each candidate that the fast path can vouch for on this fold."""
    outcomes: dict[int, Outcome] = {}
    runner = _Fold(fast, fold)
    for family in fast.families:
        with suppress(Exception):
            outcomes.update(runner.run(family))
    return outcomes


class _Fold:
    def __init__(self, fast: FastSearch, fold: int) -> None:
        self.fast, self.search = fast, fast.search
        self.train, self.test = self.search.splits[fold]
        self.y_train, self.y_test = (
            np.asarray(self.search.target(rows)) for rows in (self.train, self.test)
        )
        self.score_time = 0.0
        # An SVM rounds its kernel to float32 anyway, and its tolerance is far coarser.
        coarse = all(
            part.machine is SVCMachine and part.step.tol >= 1e-4
            for family in fast.families
            for part in family.sweeps
        )
        self.narrower = Narrower(self.train, self.test, np.float32 if coarse else np.float64)

    def run(self, family: Family) -> dict[int, Outcome]:
        start, self.score_time = perf_counter(), 0.0
        kernels, weights = self._fuse_itself(family) if family.X is None else self._weigh(family)
        scores: dict[int, Any] = {}
        for part in family.sweeps:
            with suppress(Exception):
                scores.update(self._sweep(part, kernels, weights))
        # The work is shared, so each candidate is charged an equal part.
        total, count = perf_counter() - start, max(1, len(scores))
        times = (total - self.score_time) / count, self.score_time / count
        return {candidate: Outcome(*times, *both) for candidate, both in scores.items()}

    def _weigh(self, family: Family) -> tuple[FoldKernels, dict[Hashable, FloatArray]]:
        assert family.X is not None
        first = next(iter(family.combiners.values()))
        y = check_target(family.X[self.train], self.search.target(self.train))
        # The cache is worth its memory only if other settings or other folds will ask again.
        use_cache = family.spans_folds or len(self.fast.families) > 1
        bank = first.make_bank(family.X[self.train], y, cache=use_cache)
        X, narrowed = self.narrower.narrow(family.X, bank)
        if narrowed:
            bank = first.make_bank(X[self.train], y, cache=use_cache)
            skip_preprocessing(bank, narrowed)
        kernels = FoldKernels(
            cache(lambda m: bank.train_matrix(bank.names[m])),
            cache(lambda m: self._scored_rows(partial(bank.matrix, bank.names[m]), X)),
        )
        weights, built = {}, set[int]()
        with bank.holding():
            for key, combiner in family.combiners.items():
                with suppress(Exception):
                    chosen = copy(combiner).choose_weights(bank, y)
                    for m in set(np.flatnonzero(chosen).tolist()) - built:
                        bank.require_memory(MATRICES_PER_KERNEL * (len(built) + 1))
                        kernels.train(m)
                        kernels.test(m)
                        built.add(m)
                    warn_of_scales(bank, chosen)
                    weights[key] = chosen
        return kernels, weights

    def _fuse_itself(self, family: Family) -> tuple[FoldKernels, dict[Hashable, FloatArray]]:
        ((key, combiner),) = family.combiners.items()
        combiner, X = clone(combiner), self.search.X
        fused = combiner.fit_transform(
            _safe_indexing(X, self.train), self.search.target(self.train)
        )
        train = np.asarray(fused, dtype=np.float64)
        test = self._scored_rows(combiner.transform, X)
        return FoldKernels(lambda m: train, lambda m: test), {key: np.ones(1)}

    def _scored_rows(self, matrix_of: Callable[[Any], Any], X: Any) -> FloatArray:
        """Return the held-out patients' rows, then the training patients' if they are scored."""
        held_out = np.asarray(matrix_of(_safe_indexing(X, self.test)))
        if not self.search.return_train_score:
            return held_out
        return np.vstack([held_out, matrix_of(_safe_indexing(X, self.train))])

    def _sweep(
        self, part: Sweep, kernels: FoldKernels, weights: dict[Hashable, FloatArray]
    ) -> Iterator[tuple[int, Any]]:
        """Yield each candidate with its held-out and its training scores."""
        keys = [key for key in part.candidates if key in weights]
        if not keys:
            return
        given = self.fast.sample_weight
        sample_weight = np.ones(len(self.train)) if given is None else given[self.train]
        metrics = [metric or part.machine.default_metric for metric in self.fast.metrics.values()]
        machine = part.machine(part.step, part.penalties, self.y_train, sample_weight, metrics)
        for rows, decisions in sweep(kernels, [weights[key] for key in keys], machine.learner):
            start = perf_counter()
            cells = [same for row in rows for same in part.candidates[keys[row]]]
            decisions = decisions.reshape(len(cells), *decisions.shape[2:])
            solved = np.flatnonzero(np.isfinite(decisions).all(axis=(1, 2)))
            held_out, training = np.split(decisions[solved], [len(self.test)], axis=1)
            on_test = self._scores(metrics, machine, held_out, self.y_test)
            on_train = self._scores(metrics, machine, training, self.y_train)
            self.score_time += perf_counter() - start
            for cell, *both in zip(solved, on_test, on_train, strict=True):
                yield from ((candidate, both) for candidate in cells[cell])

    def _scores(
        self, metrics: list[str], machine: Machine, decisions: FloatArray, y: Array
    ) -> list[dict[str, float]]:
        if not decisions.size:
            return [{} for _ in decisions]
        columns = [score_all(metric, machine, decisions, y).tolist() for metric in metrics]
        return [
            dict(zip(self.fast.metrics, row, strict=True)) for row in zip(*columns, strict=True)
        ]
