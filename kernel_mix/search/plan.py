"""Sorting a grid's candidates by the work that they share."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from copy import copy
from dataclasses import dataclass, field
from typing import Any

from sklearn.base import clone

from kernel_mix.bank.fingerprint import fingerprint
from kernel_mix.combiner import AdditiveKernelCombiner, ConvexKernelCombiner, KernelCombiner
from kernel_mix.search.machines import Machine, machine_for
from kernel_mix.search.ordinary import starts_with_combiner
from kernel_mix.search.task import Search
from kernel_mix.views import InputSchema, Views

#: The combiners known to give ``Σ w K`` over their bank. Any other fuses for itself.
_SUMS = (ConvexKernelCombiner, AdditiveKernelCombiner)
_PENALTIES = ("C", "alpha")


@dataclass
class Sweep:
    """Candidates that differ in weights and penalty only: every weighting with every penalty."""

    machine: type[Machine]
    step: Any
    penalties: list[float]
    #: For each of the family's combiners that takes part, the candidates for each penalty.
    candidates: dict[Hashable, list[list[int]]] = field(default_factory=dict)


@dataclass
class Family:
    """Candidates that have the same base kernels. `X` is ``None`` if the combiner is no sum."""

    X: Views | None
    n_kernels: int = 1
    #: Whether other folds can reuse some work through the bank's cache.
    spans_folds: bool = False
    combiners: dict[Hashable, Any] = field(default_factory=dict)
    sweeps: list[Sweep] = field(default_factory=list)


class Planner:
    """Reads a search's candidates step by step, configuring each distinct step once."""

    def __init__(self, search: Search) -> None:
        self.search = search
        self._fingerprints: dict[int, Hashable] = {}
        self._views: dict[Hashable, Views] = {}

    def by_combiner(self, candidates: Iterable[int]) -> list[list[int]]:
        """Group the candidates that have the same fused kernel."""
        if not starts_with_combiner(self.search.estimator):
            return [[candidate] for candidate in candidates]
        later = {name for name, _ in self.search.estimator.steps[1:]}
        groups = defaultdict(list)
        for candidate in candidates:
            items = self.search.candidates[candidate].items()
            own = {key: value for key, value in items if key.partition("__")[0] not in later}
            groups[self._key(own)].append(candidate)
        return list(groups.values())

    def families(self) -> list[Family]:
        """Return the candidates that the fast path covers."""
        pipeline = self.search.estimator
        if not starts_with_combiner(pipeline) or len(pipeline.steps) != 2:
            return []
        last = pipeline.steps[1][0]
        machines: dict[Hashable, Any] = {}
        families: dict[Hashable, Family] = {}
        sweeps: dict[Hashable, Sweep] = {}
        for group in self.by_combiner(range(len(self.search.candidates))):
            # Candidates by the last step's other settings, then by its penalty.
            steps: dict[Hashable, Any] = {}
            for candidate in group:
                settings = self._settings(candidate, last)
                if (key := self._key(settings)) not in machines:
                    machines[key] = self._machine(settings)
                if machines[key] is not None:
                    machine, step, others = machines[key]
                    _, _, by_penalty = steps.setdefault(others, (machine, step, defaultdict(list)))
                    by_penalty[float(getattr(step, machine.penalty))].append(candidate)
            if not steps or (family := self._enrol(group[0], families)) is None:
                continue
            for others, (machine, step, by_penalty) in steps.items():
                penalties = sorted(by_penalty)
                key = (id(family), others, *penalties)
                if key not in sweeps:
                    sweeps[key] = Sweep(machine, step, penalties)
                    family.sweeps.append(sweeps[key])
                sweeps[key].candidates[group[0]] = [by_penalty[value] for value in penalties]
        return list(families.values())

    def _key(self, settings: Mapping[str, Any]) -> Hashable:
        for value in settings.values():  # the candidates keep these alive, so ids are not reused
            if id(value) not in self._fingerprints:
                self._fingerprints[id(value)] = fingerprint(value)
        return tuple((name, self._fingerprints[id(settings[name])]) for name in sorted(settings))

    def _settings(self, candidate: int, step: str) -> dict[str, Any]:
        """Return a candidate's parameters for one step; the key "" replaces the step itself."""
        parts = ((*key.partition("__"), v) for key, v in self.search.candidates[candidate].items())
        return {rest: value for head, _, rest, value in parts if head == step}

    def _machine(self, settings: dict[str, Any]) -> tuple[type[Machine], Any, Hashable] | None:
        try:
            step = clone(settings.get("", self.search.estimator.steps[1][1]))
            step.set_params(**{name: value for name, value in settings.items() if name})
            machine = machine_for(step)
        except Exception:  # the real pipeline will report it
            return None
        others = {name: value for name, value in settings.items() if name not in _PENALTIES}
        return None if machine is None else (machine, step, self._key(others))

    def _enrol(self, candidate: int, families: dict[Hashable, Family]) -> Family | None:
        """Add a candidate's combiner to its family, and return that."""
        (first, combiner), (last, _) = self.search.estimator.steps
        heads = {key.partition("__")[0] for key in self.search.candidates[candidate]}
        settings = self._settings(candidate, first)
        combiner = settings.get("", combiner)
        if not (heads <= {first, last} and isinstance(combiner, KernelCombiner)):
            return None
        is_sum = type(combiner) in _SUMS
        key = self._key(
            {n: v for n, v in settings.items() if not (is_sum and n.split("__")[0] == "weights")}
        )
        try:
            # A combiner never changes the objects that it was given, so a shallow copy will do.
            combiner = copy(combiner) if is_sum else clone(combiner)
            combiner.set_params(**{name: value for name, value in settings.items() if name})
            if key not in families:
                families[key] = self._family(combiner) if is_sum else Family(None)
        except Exception:  # the real pipeline will report it
            return None
        families[key].combiners[candidate] = combiner
        return families[key]

    def _family(self, combiner: Any) -> Family:
        if (key := fingerprint(combiner.views)) not in self._views:
            _, X = InputSchema.learn(self.search.X, combiner.views)
            self._views[key] = X if X is self.search.X else X.held_by("user")
        plans = combiner.make_bank(self._views[key]).plans.values()
        spans_folds = any(
            plan.kernel.input_kind != "precomputed"
            and not any(getattr(step, "learns", True) for step in plan.steps)
            for plan in plans
        )
        return Family(self._views[key], len(plans), spans_folds)
