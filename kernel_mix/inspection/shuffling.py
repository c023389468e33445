"""A model's outputs when a view, or some of its features, is permuted among patients."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse as sp

from kernel_mix.combiner import KernelCombiner, ProductKernelCombiner
from kernel_mix.inspection.anatomy import Anatomy
from kernel_mix.inspection.dual import DualForm, HeldOutKernels, dual_form
from kernel_mix.inspection.outcomes import Outputs
from kernel_mix.inspection.updates import KernelUpdate, input_columns
from kernel_mix.runtime.threads import row_chunks
from kernel_mix.runtime.types import Array, Data, FloatArray
from kernel_mix.views import Block, Views

_BATCH_CELLS = 1 << 21
# Every slab of changes preprocesses the view again, so slabs are large.
_SLAB_CELLS = 1 << 24


class Shuffler:
    """Runs the whole model on permuted copies of the patients `X`; subclasses know shortcuts.

    Only the patients who have a view swap it, so `orders` holds permutations of those.
    """

    def __init__(self, anatomy: Anatomy, X: Views) -> None:
        self.anatomy, self.X = anatomy, X
        self.baseline = self._unpermuted()

    def _unpermuted(self) -> Outputs:
        return self.anatomy.predict(self.X)

    def patients(self, view: str) -> Array:
        """Return the positions of the patients who have a view."""
        return np.flatnonzero(self.X.source(view)[1] >= 0)

    def kernel_names(self, view: str) -> list[str]:
        """Return the view's kernels that have a say."""
        bank = self.anatomy.bank
        return [
            name for name, w in self.anatomy.weights.items() if w and bank.view_of(name) == view
        ]

    def matters(self, view: str) -> bool:
        """Whether permuting a view can change anything."""
        learned = self.anatomy.bank.has_seen(view)
        return bool(learned and len(self.patients(view)) > 1 and self.kernel_names(view))

    def can_update(self, view: str) -> bool:
        """Whether permuting features of a view spares building its kernels again."""
        return False

    def permute_view(self, view: str, order: Array) -> Outputs:
        """Return the outputs when the patients who have a view swap it in this order."""
        block, rows = self.X.source(view)
        return self.anatomy.predict(
            _with_view(self.X, view, block, rows[self._places(view, order)])
        )

    def permute_features(
        self, view: str, sets: Sequence[Array], positions: Array, orders: Array
    ) -> Iterator[tuple[slice, Outputs]]:
        """Yield outputs shaped (sets, orders, patients, ...) for successive slices of `sets`.

        A set holds positions among the training features, which `X` has at `positions`.
        """
        block, rows = self.X.source(view)
        assert block is not None
        patients, n = self.patients(view), len(self.X)
        values = block.take(rows[patients])
        cells = len(orders) * n * (block.width + len(self.anatomy.bank.X))
        for chunk in row_chunks((len(sets), cells), _BATCH_CELLS):
            copies = [_permuted(values, positions[s], o) for s in sets[chunk] for o in orders]
            new_rows = np.full((len(copies), n), -1)
            new_rows[:, patients] = np.arange(len(copies) * len(patients)).reshape(len(copies), -1)
            stacked = Block(_stack(copies), None, block.columns)
            cohorts = self.X[np.tile(np.arange(n), len(copies))]
            outputs = self._with_new(view, _with_view(cohorts, view, stacked, new_rows.ravel()))
            yield chunk, outputs.map(lambda a: a.reshape(-1, len(orders), n, *a.shape[1:]))

    def _with_new(self, view: str, copies: Views) -> Outputs:
        """Return the outputs for stacked copies of `X` that differ from it in one view."""
        return self.anatomy.predict(copies)

    def _places(self, view: str, order: Array) -> Array:
        places, patients = np.arange(len(self.X)), self.patients(view)
        places[patients] = patients[order]
        return places

    def _rebuild(self, name: str, copies: Views) -> FloatArray:
        """Return a kernel shaped (copies, patients, n_train), keeping it out of the cache."""
        bank = self.anatomy.bank
        K = bank.from_pairwise(name, bank.pairwise(name, copies), copies)
        return K.reshape(-1, len(self.X), K.shape[1])


class FusedShuffler(Shuffler):
    """For any learner after a combiner: one view's kernels change, and the learner runs again."""

    def __init__(self, anatomy: Anatomy, kernels: HeldOutKernels) -> None:
        self.kernels, self.weights = kernels, anatomy.weights[anatomy.weights > 0]
        self.join = np.multiply if isinstance(anatomy.mixer, ProductKernelCombiner) else np.add
        super().__init__(anatomy, kernels.X)

    def _unpermuted(self) -> Outputs:
        return self._predict({})

    def _predict(self, changed: dict[str, FloatArray]) -> Outputs:
        parts = (
            w * (changed[n] if n in changed else self.kernels[n]) for n, w in self.weights.items()
        )
        fused = reduce(self.join, parts)
        return self.anatomy.predict_from_fused(fused.reshape(-1, fused.shape[-1]))

    def permute_view(self, view: str, order: Array) -> Outputs:
        """Permute the rows of the view's kernels."""
        places = self._places(view, order)
        return self._predict({name: self.kernels[name][places] for name in self.kernel_names(view)})

    def _with_new(self, view: str, copies: Views) -> Outputs:
        return self._predict(
            {name: self._rebuild(name, copies) for name in self.kernel_names(view)}
        )


class DualShuffler(Shuffler):
    """For a learner that is linear in the kernels: only one view's terms change."""

    def __init__(self, anatomy: Anatomy, kernels: HeldOutKernels, dual: DualForm) -> None:
        self.kernels, self.dual, self.values = kernels, dual, dual.values(kernels)
        self._latest_terms: dict[str, FloatArray] = {}
        super().__init__(anatomy, kernels.X)

    def _unpermuted(self) -> Outputs:
        return self.dual.finish(self.values)

    def kernel_names(self, view: str) -> list[str]:
        """Return the view's kernels that some patient's machine uses."""
        return [name for name in self.dual.weights if self.anatomy.bank.view_of(name) == view]

    def _view_terms(self, view: str) -> FloatArray:
        """Return the view's term for every machine and patient: no repeat needs a kernel."""
        if view not in self._latest_terms:
            names, scaled = self.kernel_names(view), self.dual.scaled_coefficients
            self._latest_terms = {view: np.asarray(sum(self.kernels[n] @ scaled(n) for n in names))}
        return self._latest_terms[view]

    def permute_view(self, view: str, order: Array) -> Outputs:
        """Swap the view's terms among the patients, each of whom keeps their machine."""
        terms, machines = self._view_terms(view), self.dual.machine_of
        change = terms[machines, self._places(view, order)] - terms[machines, range(len(self.X))]
        return self.dual.finish(self.values + change)

    def _with_new(self, view: str, copies: Views) -> Outputs:
        values = self.values
        for name in self.kernel_names(view):
            values = values + self.dual.term(name, self._rebuild(name, copies) - self.kernels[name])
        return self.dual.finish(values.reshape(len(copies), -1))

    def _input_columns(self, view: str) -> dict[str, Any]:
        bank = self.anatomy.bank
        block = bank.X.source(view)[0]
        assert block is not None
        return {name: input_columns(bank[name], block.width) for name in self.kernel_names(view)}

    def _changes(self, view: str, sets: Sequence[Array], orders: Array) -> FloatArray:
        """Return how the values move, shaped (sets, orders, patients with the view, outputs)."""
        bank, patients, columns = self.anatomy.bank, self.patients(view), self._input_columns(view)
        changes = np.zeros((len(sets), *orders.shape, self.values.shape[1]))
        # Preprocessing costs more than the update, so kernels with the same steps share it.
        for _, team in groupby(
            columns, lambda name: [step.token for step in bank[name].stage.steps]
        ):
            names = list(team)
            features = bank.features(names[0], self.X), bank.features(names[0])
            places, inputs = columns[names[0]], sets
            if (places < 0).any():
                inputs = [found[found >= 0] for found in map(places.take, sets)]
            for name in names:
                KernelUpdate(name, self.dual, self.kernels, features, patients, orders).add_changes(
                    inputs, changes
                )
            del features  # before the next are made
        return changes

    def can_update(self, view: str) -> bool:
        """Whether all kernels of a view add up over features."""
        return all(places is not None for places in self._input_columns(view).values())

    def permute_features(
        self, view: str, sets: Sequence[Array], positions: Array, orders: Array
    ) -> Iterator[tuple[slice, Outputs]]:
        """Update distances where that is exact, and else build the view's kernels again."""
        if not self.can_update(view):
            yield from super().permute_features(view, sets, positions, orders)
            return
        patients, cells = self.patients(view), len(orders) * self.values.size
        for slab in row_chunks((len(sets), cells), _SLAB_CELLS):
            changes = self._changes(view, sets[slab], orders)
            for chunk in row_chunks((len(changes), cells), 1 << 16):
                values = np.tile(self.values, (chunk.stop - chunk.start, len(orders), 1, 1))
                values[:, :, patients if len(patients) < len(self.X) else np.s_[:]] += changes[
                    chunk
                ]
                yield (
                    slice(slab.start + chunk.start, slab.start + chunk.stop),
                    self.dual.finish(values),
                )


def make_shuffler(anatomy: Anatomy, X: Views, with_probabilities: bool = False) -> Shuffler:
    """Return the quickest shuffler that is exact for this model."""
    kernels = HeldOutKernels(anatomy, X)
    needs_learner = with_probabilities and hasattr(anatomy.last, "predict_proba")
    if not (needs_learner and anatomy.after) and (dual := dual_form(anatomy, kernels)) is not None:
        if needs_learner:
            dual = dual.with_probabilities(anatomy.mixer)
        return DualShuffler(anatomy, kernels, dual)
    if isinstance(anatomy.mixer, KernelCombiner):
        return FusedShuffler(anatomy, kernels)
    return Shuffler(anatomy, X)


def _with_view(X: Views, view: str, block: Block | None, rows: Array) -> Views:
    return X.with_sources({name: X.source(name) for name in X.names} | {view: (block, rows)})


def _permuted(values: Data, columns: Array, order: Array) -> Data:
    if sp.issparse(values):
        chosen = np.isin(np.arange(values.shape[1]), columns)
        still, moved = values.copy(), values[order]
        still.data[chosen[still.indices]] = moved.data[~chosen[moved.indices]] = 0
        return still + moved
    permuted = values.copy()
    if isinstance(values, pd.DataFrame):
        for column in columns:
            permuted.isetitem(int(column), values.iloc[order, column].array)
    else:
        permuted[:, columns] = values[:, columns][order]
    return permuted


def _stack(copies: list[Data]) -> Data:
    if isinstance(copies[0], pd.DataFrame):
        return pd.concat(copies, ignore_index=True)
    return sp.vstack(copies, format="csr") if sp.issparse(copies[0]) else np.concatenate(copies)
