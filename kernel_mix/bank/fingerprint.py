"""Hashable summaries of settings, for cache keys, and the size of what is cached."""

import pickle
import sys
from collections.abc import Collection, Hashable
from contextlib import suppress
from functools import cache, partial
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import joblib
import numpy as np
import pandas as pd
from scipy import sparse as sp

from kernel_mix.bank.code_reads import reads_of

_SCALARS = (str, bytes, int, float, complex, bool, type(None), np.generic)
_UNPICKLABLE = (pickle.PicklingError, TypeError, AttributeError, RuntimeError)
_MAX_DEPTH = 12
_LONG = 1000


class _Identity:
    """Stands for one object, which it keeps alive so that its address is not reused."""

    def __init__(self, target: Any) -> None:
        self.target = target

    def __hash__(self) -> int:
        return id(self.target)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.target is self.target


def fingerprint(value: Any, skip: tuple[str, ...] = ()) -> Hashable:
    """Return a key that differs whenever `value` could compute something else.

    `skip` names parameters of an estimator to leave out.
    """
    return _Walk().key(value, skip)


class _Walk:
    """Follows everything that a setting refers to, each object once."""

    def __init__(self) -> None:
        self._keys: dict[_Identity, Hashable] = {}

    def key(self, value: Any, skip: tuple[str, ...] = ()) -> Hashable:
        if isinstance(value, _SCALARS):
            return type(value).__name__, repr(value)
        if (identity := _Identity(value)) not in self._keys:
            self._keys[identity] = identity  # what a cycle finds
            self._keys[identity] = self._describe(value, skip)
        return self._keys[identity]

    def _describe(self, value: Any, skip: tuple[str, ...]) -> Hashable:
        if isinstance(value, ModuleType):
            return _Identity(value)
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, list | tuple):
            is_long = len(value) > _LONG
            return _content_key(value) if is_long else (type(value), *map(self.key, value))
        if isinstance(value, dict):
            return dict, *((self.key(name), self.key(item)) for name, item in value.items())
        if isinstance(value, partial):
            return partial, self.key((value.func, value.args, value.keywords))
        if isinstance(value, MethodType):
            return MethodType, self.key((value.__func__, value.__self__))
        if isinstance(value, FunctionType) and _is_users(value):
            return self._function(value)
        if hasattr(value, "get_params"):
            # What it has learned counts too: a frozen step, or a model that a function calls, is
            # used as it is.
            state = getattr(value, "__dict__", {}) | value.get_params(deep=False)
            settings = {name: state[name] for name in sorted(state) if name not in skip}
            return self.key(type(value)), self.key(settings)
        if _is_users(type(value)) or isinstance(value, SimpleNamespace):
            # A pickle would hold only the names of its methods and functions.
            with suppress(*_UNPICKLABLE):
                parts = value.__reduce_ex__(4)
                items = [list(part) for part in parts[3:5] if part is not None]
                return self.key(type(value)), self.key((parts[1:3], items))
        return _content_key(value), self.key(getattr(value, "__wrapped__", None))

    def _class(self, cls: type) -> Hashable:
        members = [vars(base) for base in cls.__mro__ if _is_users(base)]
        unwrapped = (
            item.fget if isinstance(item, property) else getattr(item, "__wrapped__", item)
            for own in members
            for item in own.values()
        )
        methods = [item for item in unwrapped if isinstance(item, FunctionType)]
        read = {name for method in methods for name in reads_of(method.__code__).attributes}
        return _Identity(cls), self.key(methods), self._attributes(cls, read)

    def _function(self, function: FunctionType) -> Hashable:
        """A user's function is its code and the outer variables that it reads."""
        code, reads = function.__code__, reads_of(function.__code__)
        outer = {name: function.__globals__.get(name) for name in sorted(reads.variables)}
        outer |= dict.fromkeys(code.co_cellvars)  # its own variables, whatever the globals hold
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # not assigned yet
                outer[name] = cell.cell_contents
        state: list[Hashable] = []
        for name, value in outer.items():
            if name not in reads.tallies or isinstance(value, ModuleType):
                state.append((self.key(value), self._attributes(value, reads.attributes)))
            elif not isinstance(value, _SCALARS):
                state.append(_Identity(value))
        return code, self.key((function.__defaults__, function.__kwdefaults__)), *state

    def _attributes(self, owner: Any, names: Collection[str]) -> Hashable:
        """Return the keys of these attributes of a user's module, class or function."""
        if not isinstance(owner, ModuleType | type | FunctionType):
            return None
        owners: list[Any] = list(owner.__mro__) if isinstance(owner, type) else [owner]
        keys = []
        for one in owners:  # which grows, for `package.settings.GAMMA`
            for name in sorted(vars(one).keys() & names) if _is_users(one) else ():
                item = vars(one)[name]
                keys.append((name, self.key(item)))
                if isinstance(item, ModuleType | type) and item not in owners:
                    owners.append(item)
        return tuple(keys)


def _content_key(value: Any) -> Hashable:
    try:
        # joblib pickles in Python, which takes seconds on a gene network's edge list.
        if isinstance(value, pd.DataFrame):
            cells = pd.util.hash_pandas_object(value).to_numpy()
            value = (list(value.columns), list(value.dtypes), cells)
        elif isinstance(value, list | tuple):
            value = pickle.dumps(value)
        return _Identity(type(value)), joblib.hash(value, "sha1")
    except _UNPICKLABLE:
        return _Identity(value)


def _is_users(code: Any) -> bool:
    return not _is_installed(code.__name__ if isinstance(code, ModuleType) else code.__module__)


@cache
def _is_installed(module: str | None) -> bool:
    """Whether a module is library code, which does not change while a program runs."""
    package = (module or "").partition(".")[0]
    path = getattr(sys.modules.get(package), "__file__", None) or ""
    in_site = package != "__main__" and ("site-packages" in path or "dist-packages" in path)
    return in_site or package == "kernel_mix" or package in sys.stdlib_module_names


def held_bytes(value: Any, depth: int = 0) -> int:
    """Return roughly how much array memory a fitted object holds."""
    if isinstance(value, _SCALARS):
        return 0
    if isinstance(value, np.ndarray):
        return value.nbytes
    if isinstance(value, pd.DataFrame):
        return int(value.memory_usage().sum())
    if sp.issparse(value):
        return 12 * int(value.nnz)
    if depth > _MAX_DEPTH or isinstance(value, type | ModuleType | FunctionType | pd.Index):
        return 0
    if not isinstance(value, list | tuple):
        value = (value if isinstance(value, dict) else getattr(value, "__dict__", {})).values()
    return sum(held_bytes(item, depth + 1) for item in value)
