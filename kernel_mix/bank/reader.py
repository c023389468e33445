"""Reading one cohort's views for the kernels, with a short memory of preprocessed values."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any

from kernel_mix.bank.base_kernel import Stage
from kernel_mix.bank.features import (
    Features,
    FittedStep,
    feature_positions,
    kernel_input,
    read_features,
    refuse_cells,
)
from kernel_mix.bank.fingerprint import fingerprint, held_bytes
from kernel_mix.bank.plan import KernelPlan
from kernel_mix.bank.precomputed import LandmarkColumns, TrainingColumns, own_columns
from kernel_mix.bank.products import SharedProducts
from kernel_mix.preprocessing import Standardize
from kernel_mix.runtime.types import Array, Data
from kernel_mix.views import Block, Views
from kernel_mix.views.blocks import distinct_rows

#: Enough for the kernels of one ordinary view to share their preprocessing.
_RECENT_BYTES = 1 << 25

#: What each fitted step has made of one set of new patients, by the step's token.
Made = dict[str, Features]


class Reader:
    """Gives each kernel its input, for the training patients `X` or for new ones.

    With `wider`, preprocessing is fitted on that reader's patients, of whom `X` are a part.
    """

    wider: "Reader | None" = None

    def __init__(self, X: Views, y: Array | None, wider: "Reader | None" = None) -> None:
        self.X, self.y, self.wider = X, y, wider
        self.columns: dict[str, TrainingColumns] = {}
        self._steps: dict[Hashable, FittedStep] = {}
        self._start_memory()

    def _start_memory(self) -> None:
        self._lock = threading.Lock()
        self._recent: OrderedDict[str, Features] = OrderedDict()
        self._recent_bytes = 0
        self.budget = _RECENT_BYTES
        self._held_out: Views | None = None
        self.products: SharedProducts | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {"X": self.X, "y": self.y, "columns": self.columns, "_steps": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start_memory()

    def without_other_patients(self, precomputed: set[str]) -> "Reader":
        """Return a reader whose blocks hold the training patients alone."""
        sources: dict[str, tuple[Block | None, Array]] = {}
        for view in self.X.names:
            block, rows = self.X.source(view)
            kept, places = distinct_rows(rows)
            if block is None or not len(kept):
                sources[view] = None, rows
                continue
            columns = None
            if view in precomputed and (block.is_square or block.own_columns is not None):
                self.training_columns(view)
                columns = own_columns(block, view)[kept]
            own = block.subset(kept, columns)
            if columns is not None:
                own.labels = own.columns = None  # square, in one order; the ids are noted above
            sources[view] = own, places
        reader = Reader(self.X.with_sources(sources), self.y)
        reader.columns = self.columns
        return reader

    def part(self, rows: Array) -> "Reader":
        """Return a reader of some of these patients that shares their fitted preprocessing."""
        return Reader(self.X[rows], None if self.y is None else self.y[rows], self.wider or self)

    def expect_columns(self, view: str, cohort: Views, rows: Array) -> None:
        """Note that these patients are ``cohort[rows]``, for whom a precomputed view is made."""
        if (block := cohort.source(view)[0]) is not None and len(rows) < len(cohort):
            self.columns[view] = LandmarkColumns.among(cohort, rows, view, block)

    def block(self, view: str) -> Block:
        """Return the training block of a view that some training patient has."""
        block, _ = self.X.source(view)
        assert block is not None
        return block

    def training_columns(self, view: str) -> TrainingColumns:
        """Return how to find the training patients' columns in a precomputed view."""
        if view not in self.columns:
            self.columns[view] = TrainingColumns.learn(self.X, view, self.block(view))
        return self.columns[view]

    def target(self, view: str) -> Array | None:
        """Return the targets of the training patients who have a view."""
        return None if self.y is None else self.y[self.X.source(view)[1] >= 0]

    def raw(self, plan: KernelPlan, X: Views) -> Features:
        """Return the values of the patients of `X` who have the view, in training columns."""
        block, rows = X.source(plan.view)
        assert block is not None
        present, training = rows >= 0, self.block(plan.view)
        positions: Array | None
        if plan.kernel.input_kind == "objects" and training.columns is None:
            positions = columns = None  # sets of one size were stacked, but have no features
        elif plan.kernel.input_kind != "precomputed":
            positions, columns = feature_positions(training, block, plan.view), training.columns
        else:
            found = self.training_columns(plan.view)
            if block is training:
                positions = own_columns(block, plan.view)[
                    self.X.source(plan.view)[1][found.present]
                ]
            else:
                positions = found.find(block)
            columns = self.X.ids[found.present]
        features = read_features(block, rows[present], X.ids[present], positions, columns)
        if plan.steps:  # otherwise the kernel's own check follows at once
            refuse_cells(features, plan.view, empty=False)
        return features

    def fit_steps(self, plan: KernelPlan) -> tuple[tuple[FittedStep, ...], Features]:
        """Fit a kernel's preprocessing, sharing the first steps with the view's other kernels."""
        if self.wider is not None and plan.steps:
            shared = self.wider.fit_steps(plan)[0]
            return shared, self.transform(plan, shared, self.X)
        steps = self._sparing_sparse(plan)
        keys = [(plan.view, fingerprint(steps[: n + 1])) for n in range(len(steps))]
        fitted = [self._steps[key] for key in keys if key in self._steps]
        features = self.transform(plan, tuple(fitted), self.X)
        for step, key in list(zip(steps, keys, strict=True))[len(fitted) :]:
            new, features = FittedStep.fit(step, features, self.target(plan.view))
            fitted.append(new)
            if self._steps.setdefault(key, new) is new:
                self._remember(new.token, features)
        return tuple(fitted), features

    def _sparing_sparse(self, plan: KernelPlan) -> tuple[Any, ...]:
        """Skip a last centring that the kernel would not notice, and that fills a sparse block."""
        if plan.steps and type(plan.steps[-1]) is Standardize and plan.kernel.shift_invariant:
            stays_sparse = all(getattr(step, "keeps_sparse", False) for step in plan.steps[:-1])
            if stays_sparse and self.block(plan.view).kind == "sparse":
                return *plan.steps[:-1], Standardize(center=False)
        return plan.steps

    def transform(
        self, plan: KernelPlan, steps: tuple[FittedStep, ...], X: Views, made: Made | None = None
    ) -> Features:
        """Return the patients of `X` who have the view, after these fitted steps."""
        token = steps[-1].token if steps else plan.view
        if made is not None and steps:
            if token not in made:
                made[token] = steps[-1].apply(self.transform(plan, steps[:-1], X, made))
            return made[token]
        token += "/held out" * (X is not self.X)
        remember = (X is self.X or X is self._held_out) and plan.kernel.input_kind != "precomputed"
        if remember and (known := self._recent.get(token)) is not None:
            return known
        features = (
            steps[-1].apply(self.transform(plan, steps[:-1], X)) if steps else self.raw(plan, X)
        )
        if remember and (steps or not plan.steps):
            self._remember(token, features)
        return features

    def input(self, plan: KernelPlan, stage: Stage, X: Views, made: Made | None = None) -> Data:
        """Return what the kernel takes for the patients of `X` who have the view."""
        return kernel_input(self.transform(plan, stage.steps, X, made), stage.kernel, plan.view)

    def _remember(self, token: str, features: Features) -> None:
        size = held_bytes(features.values)
        with self._lock:
            if size > self.budget or token in self._recent:
                return
            self._recent[token] = features
            self._recent_bytes += size
            while self._recent_bytes > self.budget:
                self._recent_bytes -= held_bytes(self._recent.popitem(last=False)[1].values)

    def expect(self, X: Views) -> None:
        """Make room for two preprocessed forms of one view, for training patients and for `X`."""
        blocks = (self.X.source(view)[0] for view in self.X.names)
        widest = max((block.width for block in blocks if block is not None), default=0)
        self._held_out, self.products = X, SharedProducts()
        self.budget = max(self.budget, 2 * 8 * (len(self.X) + len(X)) * widest)

    def keep_training_input(self) -> None:
        """Make room for all preprocessed training values, which every prediction needs."""
        blocks = (self.X.source(view)[0] for view in self.X.names)
        n_features = sum(block.width for block in blocks if block is not None)
        self.budget = _RECENT_BYTES + 2 * 8 * len(self.X) * n_features
