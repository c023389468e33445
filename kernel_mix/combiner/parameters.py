"""Nested parameters of `kernels`, `preprocess` and `weights`, also on names, lists and dicts."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

from sklearn.base import BaseEstimator, clone

from kernel_mix.bank import Adjusted
from kernel_mix.kernels import KERNELS, as_kernel
from kernel_mix.preprocessing import STEPS, as_step
from kernel_mix.weights import as_weight_learner

_BUILDERS: dict[str, Callable[[str], Any]] = {
    "kernels": lambda name: as_kernel(name) if name.lower() in KERNELS else name,
    "preprocess": lambda name: as_step(name) if name.lower() in STEPS else name,
    "weights": lambda name: _learner_or_name(name),
}


def _learner_or_name(name: str) -> Any:
    try:
        return as_weight_learner(name)
    except ValueError:  # fit reports an unknown name
        return name


class NestedParameters(BaseEstimator):  # type: ignore[misc]
    """An estimator whose ``kernels__mrna__sigma`` and the like never alter the user's objects."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters; with `deep`, nested ones too."""
        parameters: dict[str, Any] = super().get_params(deep=False)
        for name, value in list(parameters.items()) if deep else []:
            nested = _nested(value, _BUILDERS.get(name))
            parameters.update((f"{name}__{path}", item) for path, item in nested)
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters. A nested one replaces its setting with a changed copy."""
        own = super().get_params(deep=False)
        nested = {key for key in parameters if "__" in key and key.partition("__")[0] in _BUILDERS}
        nested = {key for key in nested if key.partition("__")[0] in own}
        if others := {key: value for key, value in parameters.items() if key not in nested}:
            if others.keys() <= own.keys():
                self.__dict__.update(others)  # spares a search the deep listing
            else:
                super().set_params(**others)
        for key in sorted(nested, key=lambda key: (key.count("__"), key)):
            name, _, path = key.partition("__")
            setattr(self, name, _changed(getattr(self, name), name, path, parameters[key]))
        return self


def _nested(setting: Any, build: Callable[[str], Any] | None) -> Iterator[tuple[str, Any]]:
    if build is not None and isinstance(setting, str):
        setting = build(setting)
    if isinstance(setting, Adjusted):
        yield from _nested(setting.setting, build)
        yield from setting.changes.items()
    elif build is not None and isinstance(setting, Mapping):
        for view, value in setting.items():
            yield view, value
            yield from ((f"{view}__{path}", item) for path, item in _nested(value, build))
    elif hasattr(setting, "get_params") and not isinstance(setting, type):
        yield from setting.get_params().items()


def _changed(setting: Any, name: str, path: str, value: Any) -> Any:
    if (changed := _changed_now(setting, name, path, value)) is not None:
        return changed
    if name == "weights":
        raise ValueError(
            f"Invalid parameter 'weights__{path}': weights={setting!r} has no such parameter. Set "
            'weights to a learner that does, such as "easymkl" for lam.'
        )
    if not isinstance(setting, Adjusted):
        return Adjusted(setting, {path: value})
    kept = {
        key: item for key, item in setting.changes.items() if not f"{key}__".startswith(f"{path}__")
    }
    return Adjusted(setting.setting, {**kept, path: value})


def _changed_now(setting: Any, name: str, path: str, value: Any) -> Any:
    """Return a changed copy of `setting`, or ``None`` if that needs the views."""
    head, _, rest = path.partition("__")
    if isinstance(setting, str):
        setting = _BUILDERS[name](setting)
    if isinstance(setting, Mapping) and head in setting:
        inner = _changed_now(setting[head], name, rest, value) if rest else value
        return None if rest and inner is None else {**setting, head: inner}
    is_object = hasattr(setting, "get_params") and not isinstance(setting, Adjusted)
    if is_object and head in setting.get_params():
        return clone(setting).set_params(**{path: value})
    return None
