"""Hashable summaries of settings, for cache keys, and the size of what is cached."""

import dis
import inspect
import pickle
import sys
from collections.abc import Hashable, Iterator
from functools import cache, partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import joblib
import numpy as np
import pandas as pd
from scipy import sparse as sp

_SCALARS = (str, bytes, int, float, complex, bool, type(None), np.generic)
_CONTAINER_WRITES = {"append", "add", "update", "extend", "setdefault"}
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


def fingerprint(value: Any, skip: tuple[str, ...] = (), depth: int = 0) -> Hashable:
    """Return a key that differs whenever `value` could compute something else.

    `skip` names parameters of an estimator to leave out.
    """
    if isinstance(value, _SCALARS):
        return type(value).__name__, repr(value)
    inner = partial(fingerprint, depth=depth + 1)
    if depth > _MAX_DEPTH or isinstance(value, type | ModuleType):
        return _Identity(value)
    if isinstance(value, list | tuple):
        return (type(value), *map(inner, value)) if len(value) <= _LONG else _content_key(value)
    if isinstance(value, dict):
        return dict, *((inner(key), inner(item)) for key, item in value.items())
    if isinstance(value, partial):
        return partial, inner((value.func, value.args, value.keywords))
    if isinstance(value, MethodType):
        return MethodType, inner((value.__func__, value.__self__))
    if isinstance(value, FunctionType) and not _is_installed(value.__module__):
        return _function_key(value, depth + 1)
    if _is_rebuilt_from_parameters(value):
        settings = {
            name: item for name, item in value.get_params(False).items() if name not in skip
        }
        return _Identity(type(value)), inner(settings), inner(_own_methods(type(value)))
    return _content_key(value)


def _content_key(value: Any) -> Hashable:
    try:
        # joblib pickles in Python, which takes seconds on a gene network's edge list.
        if isinstance(value, pd.DataFrame):
            cells = pd.util.hash_pandas_object(value).to_numpy()
            value = (list(value.columns), list(value.dtypes), cells)
        elif isinstance(value, list | tuple):
            value = pickle.dumps(value)
        return _Identity(type(value)), joblib.hash(value, "sha1")
    except (pickle.PicklingError, TypeError, AttributeError):
        return _Identity(value)


def _is_rebuilt_from_parameters(value: Any) -> bool:
    # A frozen estimator survives cloning with what it learned, which its parameters do not show.
    return hasattr(value, "get_params") and type(value).__name__ != "FrozenEstimator"


@cache
def _is_installed(module: str | None) -> bool:
    """Whether a module is library code, which does not change while a program runs."""
    package = (module or "").partition(".")[0]
    path = getattr(sys.modules.get(package), "__file__", None) or ""
    in_site = package != "__main__" and ("site-packages" in path or "dist-packages" in path)
    return in_site or package == "kernel_mix" or package in sys.stdlib_module_names


def _own_methods(cls: type) -> list[Any]:
    own = (base for base in cls.__mro__ if not _is_installed(base.__module__))
    return [item for base in own for item in vars(base).values() if isinstance(item, FunctionType)]


def _function_key(function: FunctionType, depth: int) -> Hashable:
    """A user's function is its code and the outer variables that it reads.

    What it writes to, such as a call counter, is its own business, not a setting.
    """
    names, assigned, writes_containers = _read_code(function.__code__)
    cells = inspect.getclosurevars(function).nonlocals if function.__closure__ else {}
    outer = {name: function.__globals__[name] for name in names if name in function.__globals__}
    state = [
        _Identity(value)
        if value is function or (writes_containers and isinstance(value, list | dict | set))
        else fingerprint(value, depth=depth + 2)
        for name, value in {**outer, **cells}.items()
        if name not in assigned
    ]
    defaults = fingerprint((function.__defaults__, function.__kwdefaults__), depth=depth)
    return function.__code__, defaults, *state


@cache
def _read_code(code: CodeType) -> tuple[list[str], set[str], bool]:
    steps = list(_instructions(code))
    return (
        sorted({step.argval for step in steps if step.opname == "LOAD_GLOBAL"}),
        {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_DEREF")},
        any(
            step.opname == "STORE_SUBSCR"
            or (step.opname in ("LOAD_METHOD", "LOAD_ATTR") and step.argval in _CONTAINER_WRITES)
            for step in steps
        ),
    )


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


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
