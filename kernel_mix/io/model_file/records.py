"""The JSON objects of a model file, with fields that are checked as they are taken."""

from collections.abc import Collection
from typing import Any

import numpy as np

from kernel_mix.runtime.messages import show_some
from kernel_mix.runtime.types import Array


class Unreadable(ValueError):
    """A file cannot be opened. The message follows the file's path."""


class Invalid(ValueError):
    """A whole file breaks the format. The message names the field."""


class Unstorable(ValueError):
    """A model holds something that the format has no place for."""


def require(condition: Any, problem: str) -> None:
    """Raise `Invalid` unless `condition` holds."""
    if not condition:
        raise Invalid(problem)


def brief(value: Any) -> str:
    """Quote something from a file, which may be long or hold control characters."""
    if value is None or isinstance(value, str | int | float):
        return repr(value)[:60]
    return f"a {type(value).__name__}"  # printing a nested kernel can take exponential time


class Record(dict[str, Any]):
    """Fields with names that the format fixes, unlike the keys of a user's dict."""

    def only(self, *names: str) -> "Record":
        """Refuse other fields: ignoring one could change what the model predicts."""
        unknown = [name[:40] for name in self if name not in names]
        require(not unknown, f"it has the unknown fields {show_some(unknown)}")
        return self

    def take(self, name: str, *types: type | None) -> Any:
        """Return a field, which must have one of `types` if any are given."""
        require(name in self, f"the field {name!r} is missing")
        value = self[name]
        fits = any(value is None if kind is None else isinstance(value, kind) for kind in types)
        fits = fits and (bool in types or not isinstance(value, bool))
        if types and not fits:
            raise Invalid(f"the field {name!r} cannot be {brief(value)}")
        return value

    def choice(self, name: str, allowed: Collection[str | None]) -> Any:
        """Return a field that is one of a few names."""
        value = self.take(name, str, None)
        require(value in allowed, f"the {name} {brief(value)} is unknown")
        return value

    def count(self, name: str) -> int:
        """Return a whole number from 0."""
        value: int = self.take(name, int)
        require(0 <= value < 2**63, f"the field {name!r} cannot be {brief(value)}")
        return value

    def number(self, name: str, least: float = -np.inf) -> float:
        """Return a finite number from `least`."""
        value = self.take(name, int, float)
        require(least <= value and abs(value) < 1e308, f"{name!r} cannot be {brief(value)}")
        return float(value)

    def items_of(self, name: str, kind: type) -> list[Any]:
        """Return a list whose items have one type."""
        items: list[Any] = self.take(name, list)
        require(all(isinstance(item, kind) for item in items), f"{name!r} has a wrong item")
        return items

    def array(self, name: str, kinds: str, *shape: int | None) -> Array:
        """Return an array of one of NumPy's `kinds`; ``None`` in `shape` is any length."""
        array: Array = self.take(name, np.ndarray)
        require(array.dtype.kind in kinds, f"{name!r} cannot hold {array.dtype.name}")
        fits = array.ndim == len(shape) and all(
            wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
        )
        require(fits, f"{name!r} has shape {array.shape}, not {shape}".replace("None", "any"))
        return array

    def floats(self, name: str, *shape: int | None, least: float = -np.inf) -> Array:
        """Return an array of finite numbers from `least`."""
        array = self.array(name, "f", *shape).astype(np.float64)
        require((np.isfinite(array) & (array >= least)).all(), f"{name!r} is out of range")
        return array

    def positions(self, name: str, length: int | None, stop: int, least: int = 0) -> Array:
        """Return a vector of whole numbers from `least` and below `stop`."""
        array = self.array(name, "i", length).astype(np.intp)
        require(((least <= array) & (array < stop)).all(), f"{name!r} is out of range")
        return array
