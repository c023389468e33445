"""The user's own model, changed to use one view alone or equal weights, and tuned as before."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from kernel_mix.bank import Adjusted, KernelPlan, plan_kernels
from kernel_mix.bank.fingerprint import fingerprint
from kernel_mix.combiner import AdditiveKernelCombiner
from kernel_mix.combiner.fusion import in_kernel_order, is_learner
from kernel_mix.inspection.anatomy import is_search, steps_of
from kernel_mix.views import Views

#: Maps a parameter of the mixer and its value to the new value, or to `_DROP`.
Change = Callable[[str, Any], Any]
_DROP = object()


class Variants:
    """Makes the baselines that differ from the unfitted `model` in their weights alone."""

    def __init__(self, model: Any, X: Views) -> None:
        self.model, self.views = model, X.names
        self.prefix, self.mixer = steps_of(model.estimator if is_search(model) else model)[0]
        self.has_weights = "weights" in self.mixer.get_params(deep=False)
        #: A one-line model picks its kernels itself, so their names are not known beforehand.
        self.is_recipe = hasattr(self.mixer, "predict")
        self.plans: list[KernelPlan] = plan_kernels(X, self.mixer.kernels, None, self.mixer.psd_tol)

    @property
    def chooses_weights(self) -> bool:
        """Whether the model's weights can be other than equal."""
        keys = {f"{self.prefix}weights", self.prefix.removesuffix("__")}  # or the whole combiner
        searched = any(keys.intersection(grid) for grid in _grids(self.model)[1])
        return self.has_weights and (searched or self.mixer.weights is not None)

    def with_equal_weights(self) -> Any:
        """Return the model with its weights fixed and equal."""

        def change(key: str, value: Any) -> Any:
            return None if key == "weights" else _DROP if key.startswith("weights__") else value

        return self._changed(change)

    def with_one_view(self, view: str) -> tuple[Any, list[str]]:
        """Return the model for one view, and the views to hand it."""
        # A weight of 0 keeps every other setting valid; where that is no option, cut them down.
        by_weight = self.has_weights and not self.is_recipe

        def change(key: str, value: Any) -> Any:
            setting, *path = key.split("__")
            if setting == "weights":
                return _DROP if path else self._weights_within(view, value) if by_weight else None
            if setting not in ("kernels", "preprocess"):
                return value
            if path:
                return _DROP if self._is_of_another(path[0], view) else value
            return value if by_weight else self._cut(setting, value, view)

        return self._changed(change), self.views if by_weight else [view]

    def _weights_within(self, view: str, weights: Any) -> dict[str, float]:
        """Return the view's kernels in the proportions of `weights`, or else in equal ones."""
        names = [plan.name for plan in self.plans]
        own = np.array([plan.view == view for plan in self.plans], dtype=np.float64)
        if weights is not None and not is_learner(weights) and not hasattr(weights, "rvs"):
            given = own * np.asarray(in_kernel_order(weights, names), dtype=np.float64)
            own = given if given.any() else own
        own = own if isinstance(self.mixer, AdditiveKernelCombiner) else own / own.sum()
        return {name: round(float(w), 12) for name, w in zip(names, own, strict=True) if w}

    def _is_of_another(self, name: str, view: str) -> bool:
        owner = name.partition("__")[0].partition("/")[0]
        return owner != view and owner in self.views

    def _cut(self, setting: str, value: Any, view: str) -> Any:
        if isinstance(value, Adjusted):
            return Adjusted(
                self._cut(setting, value.setting, view), self._cut("", value.changes, view)
            )
        if isinstance(value, Mapping):
            return {key: item for key, item in value.items() if not self._is_of_another(key, view)}
        if setting == "kernels" and isinstance(value, list | tuple):
            return [value[self.views.index(view)]]
        return value

    def _changed(self, change: Change) -> Any:
        model = clone(self.model)
        mixer = steps_of(model.estimator if is_search(model) else model)[0][1]
        mixer.set_params(**{k: change(k, v) for k, v in mixer.get_params(deep=False).items()})
        attribute, grids = _grids(model)
        if grids:
            grids = _distinct([self._changed_grid(grid, change, mixer) for grid in grids])
            model.set_params(**{attribute: grids})
            is_finite = not any(hasattr(v, "rvs") for grid in grids for v in grid.values())
            if is_finite and hasattr(model, "n_iter"):
                model.set_params(n_iter=min(model.n_iter, len(ParameterGrid(grids))))
        return model

    def _changed_grid(self, grid: Mapping[str, Any], change: Change, mixer: Any) -> dict[str, Any]:
        # Named in the grid, the weights also reach a combiner that the grid puts in place.
        changed = {f"{self.prefix}weights": [mixer.weights]} if self.has_weights else {}
        for key, values in grid.items():
            if not key.startswith(self.prefix):
                changed[key] = values
                continue
            options = [values] if hasattr(values, "rvs") else values
            new = _distinct([change(key.removeprefix(self.prefix), value) for value in options])
            if new[0] is not _DROP:
                changed[key] = values if new[0] is values else new
        return changed


def _grids(model: Any) -> tuple[str, list[Mapping[str, Any]]]:
    """Return the name of a search's candidates, and their grids."""
    if not is_search(model):
        return "", []
    for attribute in ("param_grid", "param_distributions"):
        if (grids := getattr(model, attribute, None)) is not None:
            return attribute, [grids] if isinstance(grids, Mapping) else list(grids)
    raise TypeError(
        f"{type(model).__name__} has no param_grid or param_distributions from which to take the "
        'weights out. Use a grid or randomized search, or baselines=["linear"].'
    )


def _distinct(items: list[Any]) -> list[Any]:
    return list({fingerprint(item): item for item in items}.values())
