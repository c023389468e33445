"""`KernelBank`: the base kernels of one training set, built on demand."""

import warnings
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from kernel_mix.bank.base_kernel import NORMALIZATIONS, BaseKernel, Stage
from kernel_mix.bank.cache import CACHE
from kernel_mix.bank.features import kernel_input
from kernel_mix.bank.fingerprint import fingerprint, held_bytes
from kernel_mix.bank.pairwise import Pairwise
from kernel_mix.bank.plan import KernelPlan, plan_kernels
from kernel_mix.bank.precomputed import TrainingColumns, own_columns
from kernel_mix.bank.reader import Made, Reader
from kernel_mix.bank.summary import summarize
from kernel_mix.psd import check_tolerance
from kernel_mix.runtime.memory import require_memory
from kernel_mix.runtime.messages import show_some
from kernel_mix.runtime.types import Array, Data, FloatArray
from kernel_mix.views import Block, Views

#: Matrices alive while one kernel is built and added up: the sum, the kernel and a work copy.
WORKING_MATRICES = 3


@contextmanager
def _naming(plan: KernelPlan) -> Iterator[None]:
    """Say which view an error from a kernel or a step is about."""
    try:
        yield
    except ValueError as error:
        if not any(repr(name) in str(error) for name in (plan.view, plan.name)):
            error.args = (f"View {plan.view!r}: {error}",)
        raise


class KernelBank:
    """The base kernels of the training patients `X`; each is fitted when first asked for.

    The settings mean what they do in `ConvexKernelCombiner`. Matrices come back read-only, since
    they may be shared with other fits through the cache; ``cache=False`` keeps out of it.

    The bank refers to the blocks of `X` without copying them. Pickled or deep-copied, it keeps
    the training patients only.
    """

    def __init__(
        self,
        X: Views,
        y: Array | None = None,
        *,
        kernels: Any = "auto",
        preprocess: Any = None,
        normalize: str | None = None,
        on_indefinite: str = "raise",
        psd_tol: float = 1e-5,
        cache: bool = True,
    ) -> None:
        if not isinstance(normalize, str | None) or normalize not in NORMALIZATIONS:
            raise ValueError(
                f"normalize must be None, {show_some(NORMALIZATIONS[1:])}; got {normalize!r}."
            )
        if on_indefinite not in ("raise", "clip"):
            raise ValueError(f"on_indefinite must be 'raise' or 'clip', got {on_indefinite!r}.")
        self.normalize, self.on_indefinite = normalize, on_indefinite
        self.psd_tol = check_tolerance(psd_tol, "psd_tol")
        self.cache = cache
        self.plans = {plan.name: plan for plan in plan_kernels(X, kernels, preprocess, psd_tol)}
        self.fitted: dict[str, BaseKernel] = {}
        self._reader = Reader(X, y)
        self._n_predictions = 0
        self._held: dict[str, FloatArray] | None = None
        self._fingerprints: dict[int, Hashable] = {}

    def __getstate__(self) -> dict[str, Any]:
        plans = self.plans.values()
        precomputed = {plan.view for plan in plans if plan.kernel.input_kind == "precomputed"}
        reader = self._reader.without_other_patients(precomputed)
        return {**vars(self), "_reader": reader, "_fingerprints": {}}

    @property
    def X(self) -> Views:
        """The training patients."""
        return self._reader.X

    @property
    def names(self) -> list[str]:
        """The kernels' names, in order."""
        return list(self.plans)

    @property
    def precomputed_columns(self) -> dict[str, TrainingColumns]:
        """How each precomputed view's training columns are found; a model file restores these."""
        return self._reader.columns

    @contextmanager
    def caching(self) -> Iterator[None]:
        """Use the cache for a while, when the same matrices will be asked for again and again."""
        before, self.cache = self.cache, True
        try:
            yield
        finally:
            self.cache = before

    @contextmanager
    def holding(self) -> Iterator[None]:
        """Keep each training matrix for a while, so that learning weights and fusing share it."""
        self._held = {}
        try:
            yield
        finally:
            self._held = None

    def has_seen(self, view: str) -> bool:
        """Whether any training patient has a view."""
        return bool((self.X.source(view)[1] >= 0).any())

    def view_of(self, name: str) -> str:
        """Return the view that a kernel reads."""
        return self.plans[name].view

    def __getitem__(self, name: str) -> BaseKernel:
        if name not in self.fitted:
            self.train_matrix(name)
        return self.fitted[name]

    def part(self, rows: Array) -> "KernelBank":
        """Return the unbuilt kernels of ``X[rows]``, with preprocessing fitted on all of `X`."""
        part = object.__new__(KernelBank)
        vars(part).update(vars(self), _reader=self._reader.part(rows), fitted={}, cache=False)
        return part

    def at_landmarks(self, rows: Array, names: list[str]) -> "KernelBank":
        """Return a bank whose columns are ``X[rows]``, with this one's bandwidths and scales.

        The kernels `names` are fitted. An absent patient stands at the landmarks' mean.
        """
        part = self.part(rows)
        for name in names:
            fitted, plan = self[name], self.plans[name]
            own = BaseKernel(fitted.stage, fitted.kernel, part.X.source(plan.view)[1] >= 0)
            if np.array_equal(rows, np.arange(len(self.X))):
                own = fitted
            elif own.present.any():
                P = part._pairwise(plan, fitted.stage).training()
                own.learn(P, name, self.normalize, "clip", self.psd_tol)  # the whole was checked
                ratio, own.scale = own.scale / fitted.scale, fitted.scale
                own.means, own.variance = own.means * ratio, own.variance * ratio
            part.fitted[name] = own
        return part

    def expect_columns(self, cohort: Views, rows: Array) -> None:
        """Accept precomputed blocks with a column for all of `cohort`; `X` is ``cohort[rows]``."""
        for plan in self.plans.values():
            if plan.kernel.input_kind == "precomputed":
                self._reader.expect_columns(plan.view, cohort, rows)

    def require_memory(self, n_held: float = 0, n_rows: int | None = None) -> None:
        """Refuse, before allocating, if `n_held` matrices and the working ones cannot fit."""
        n_train, n_matrices = len(self.X), n_held + WORKING_MATRICES
        n_rows = n_train if n_rows is None else n_rows
        require_memory(
            8 * n_matrices * n_rows * n_train,
            f"{n_matrices:g} kernel matrices of {n_rows:,} × {n_train:,} patients "
            f"({8e-9 * n_rows * n_train:,.1f} GB each)",
            "Use the low-rank KernelMixFeatures, or n_components in KernelMixClassifier or "
            "KernelMixRegressor; or pass fewer patients at a time.",
        )

    def train_matrix(self, name: str) -> FloatArray:
        """Return a kernel's ``(n_train, n_train)`` matrix, fitting it if need be."""
        if self._held is None:
            return self._train_matrix(name)
        if name not in self._held:
            self._held[name] = self._train_matrix(name)
        return self._held[name]

    def _train_matrix(self, name: str) -> FloatArray:
        plan = self.plans[name]
        if not self.has_seen(plan.view):
            return self._without_patients(plan)
        block = self._reader.block(plan.view)
        with _naming(plan):
            if name not in self.fitted:
                stage_key, key = self._keys(plan, block) if self.cache else (None, None)
                if (fitted := CACHE.get(key) if self.cache else None) is None:
                    return self._fit(plan, block, stage_key, key)
                self.fitted[name] = fitted
            fitted = self.fitted[name]
            return self._cached(
                fitted.token,
                block,
                lambda: fitted.training_matrix(self._pairwise(plan, fitted.stage).training()),
            )

    def matrix(self, name: str, X: Views) -> FloatArray:
        """Return a kernel's ``(len(X), n_train)`` matrix; `X` has the training views."""
        plan, fitted = self.plans[name], self[name]
        block, rows = X.source(plan.view)
        if block is None or not (rows >= 0).any() or not fitted.present.any():
            return fitted.fill_absent(np.empty((0, 0)), rows >= 0)
        training, training_rows = self.X.source(plan.view)
        if block is training and np.array_equal(rows, training_rows):
            return self.train_matrix(name)

        def build() -> FloatArray:
            return self.from_pairwise(name, self.pairwise(name, X), X)

        with _naming(plan):
            # Only a search asks again: for rows of the same source, or of a table cut anew.
            if not (self.cache and training and (block is training or training.holder == "call")):
                return build()
            return self._cached((fitted.token, block.digest, rows.tobytes()), training, build)

    def remember(
        self, name: str, X: Views, context: Hashable, compute: Callable[[], FloatArray]
    ) -> FloatArray:
        """Return a small result that depends only on one kernel, the patients `X` and `context`.

        It goes through the cache even if the matrices do not, so that models fitted on the same
        folds of one `Views`, such as a fusion and its baselines, compute it once.
        """
        plan = self.plans[name]
        block, rows = X.source(plan.view)
        if block is not self._reader.block(plan.view) or block is None or block.holder == "call":
            return compute()
        key = (self._keys(plan, block)[1], rows.tobytes(), context)
        result: FloatArray | None = CACHE.get(key)
        if result is None:
            result = compute()
            CACHE.put(key, result, result.nbytes, block)
        return result.copy()

    def expect(self, X: Views) -> None:
        """Let a view's kernels share the preprocessing of a fold's held-out patients `X` too."""
        self._reader.expect(X)

    def pairwise(self, name: str, X: Views) -> FloatArray:
        """Return a kernel's costly step, such as distances, between patients who have its view."""
        self._n_predictions += 1
        if self._n_predictions == 2 * len(self.fitted) + 1:
            self._reader.keep_training_input()
        return self._pairwise(self.plans[name], self[name].stage).new(X)

    def from_pairwise(self, name: str, P: FloatArray, X: Views) -> FloatArray:
        """Return `matrix` from what `pairwise` gave, which is overwritten."""
        fitted, present = self[name], X.source(self.view_of(name))[1] >= 0
        raw_diagonal = None if fitted.diagonal is None else self._raw_diagonal(name, X)
        return fitted.new_matrix(P, present, raw_diagonal)

    def features(self, name: str, X: Views | None = None, made: Made | None = None) -> Data:
        """Return a kernel's preprocessed input for those of `X` (or training) who have its view.

        Calls on the same `X` that pass one dict as `made` apply a shared step only once.
        """
        plan = self.plans[name]
        with _naming(plan):
            return self._reader.input(plan, self[name].stage, self.X if X is None else X, made)

    def diagonal(self, name: str, X: Views) -> FloatArray:
        """Return ``k(x, x)`` for each patient of `X`, on the scale of `matrix`."""
        fitted, present = self[name], X.source(self.view_of(name))[1] >= 0
        diagonal = np.full(len(X), fitted.grand_mean)
        if present.any() and fitted.present.any():
            own = self._raw_diagonal(name, X)
            if fitted.negative_part is not None:
                own = fitted.clipped_diagonal(fitted.kernel.finish(self.pairwise(name, X)), own)
            diagonal[present] = own / fitted.scale if fitted.diagonal is None else own > 0
        return diagonal

    def summary(self, weights: FloatArray | None) -> pd.DataFrame:
        """Return each kernel's statistics, then the weighted sum's; the product's for ``None``."""
        self.require_memory(1)
        n_absent = {
            name: int((self.X.source(p.view)[1] < 0).sum()) for name, p in self.plans.items()
        }
        return summarize(
            self.train_matrix, n_absent, weights, int((~self.X.present).any(axis=1).sum())
        )

    def _raw_diagonal(self, name: str, X: Views) -> FloatArray:
        plan, fitted = self.plans[name], self[name]
        if plan.kernel.input_kind != "precomputed":
            return np.asarray(fitted.kernel.diag(self.features(name, X)), dtype=np.float64)
        block, rows = X.source(plan.view)
        assert block is not None
        rows = rows[rows >= 0]
        if fitted.kernel.finish_parameters:  # distances: each patient is at 0 from itself
            return fitted.kernel.finish(np.zeros((1, len(rows)))).ravel()
        is_whole = block is self._reader.block(plan.view) or self._reader.training_columns(
            plan.view
        ).is_source(block)
        if not is_whole and (block.own_columns is None or block.names is None):
            raise ValueError(
                f"View {plan.view!r} is a rectangular precomputed block, which lacks the new "
                "patients' own K(x, x) that cosine normalisation needs. Give a frame with a column "
                "for each new patient too, take rows of the square matrix used in fit, or use "
                'normalize="variance".'
            )
        return np.asarray(
            block.values[rows, own_columns(block, plan.view)[rows]], np.float64
        ).ravel()

    def _pairwise(self, plan: KernelPlan, stage: Stage) -> Pairwise:
        return Pairwise(self._reader, plan, stage, self.cache, lambda: self._settings(plan))

    def _fingerprint(self, setting: Any, skip: tuple[str, ...] = ()) -> Hashable:
        """Hundreds of pathway views share one kernel object, one tuple of steps and one `y`."""
        if id(setting) not in self._fingerprints:
            self._fingerprints[id(setting)] = fingerprint(setting, skip)
        return self._fingerprints[id(setting)]

    def _settings(self, plan: KernelPlan) -> Hashable:
        cheap = plan.kernel.finish_parameters
        return self._fingerprint(plan.steps), self._fingerprint(plan.kernel, cheap)

    def _keys(self, plan: KernelPlan, block: Block) -> tuple[Hashable, Hashable]:
        """Return the cache keys of a kernel's stage, and of the whole fit."""
        kernel, cheap = plan.kernel, plan.kernel.finish_parameters
        uses_target = any(getattr(part, "uses_target", True) for part in (kernel, *plan.steps))
        stage_key = (
            block.digest,
            self.X.source(plan.view)[1].tobytes(),
            self._settings(plan),
            self._fingerprint(self._reader.y) if uses_target else None,
        )
        finish = fingerprint([getattr(kernel, parameter) for parameter in cheap])
        return stage_key, (stage_key, finish, self.normalize, self.on_indefinite, self.psd_tol)

    def _fit(
        self, plan: KernelPlan, block: Block, stage_key: Hashable, key: Hashable
    ) -> FloatArray:
        self.require_memory()
        stage, A = CACHE.get(stage_key) if self.cache else None, None
        if stage is None:
            steps, features = self._reader.fit_steps(plan)
            stage = Stage(steps, clone(plan.kernel))
            A = kernel_input(features, stage.kernel, plan.view)
            del features
            stage.kernel.fit_rows(A, self._reader.target(plan.view))
            if self.cache:
                CACHE.put(stage_key, stage, held_bytes(stage), block)
        P = self._pairwise(plan, stage).training(A)
        del A
        kernel = copy(stage.kernel)
        for parameter in kernel.finish_parameters:
            setattr(kernel, parameter, getattr(plan.kernel, parameter))
        kernel.fit_pairwise(P)
        fitted = BaseKernel(stage, kernel, self.X.source(plan.view)[1] >= 0)
        K = fitted.learn(P, plan.name, self.normalize, self.on_indefinite, self.psd_tol)
        K.flags.writeable = False
        self.fitted[plan.name] = fitted
        if self.cache:
            CACHE.put(key, fitted, held_bytes(fitted), block)
            CACHE.put(fitted.token, K, K.nbytes, block)
        return K

    def _cached(self, key: Hashable, block: Block, build: Callable[[], FloatArray]) -> FloatArray:
        K: FloatArray | None = CACHE.get(key) if self.cache else None
        if K is None:
            K = build()
            K.flags.writeable = False
            if self.cache:
                CACHE.put(key, K, K.nbytes, block)
        return K

    def _without_patients(self, plan: KernelPlan) -> FloatArray:
        """A view that no training patient has says nothing about anyone: its kernel is 0."""
        if plan.name not in self.fitted:
            warnings.warn(
                f"No training patient has view {plan.view!r}, so its kernel is 0.", stacklevel=2
            )
            nobody = np.zeros(len(self.X), dtype=bool)
            self.fitted[plan.name] = BaseKernel(Stage((), plan.kernel), plan.kernel, nobody)
        return np.zeros((len(self.X),) * 2)
