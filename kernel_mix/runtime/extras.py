"""Imports of optional dependencies."""

from importlib import import_module
from typing import Any


def import_extra(module: str, extra: str) -> Any:
    """Import `module`, or say which extra of kernel-mix provides it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module.partition('.')[0]}, from the '{extra}' extra of kernel-mix. "
            f'In this environment, run: pip install "kernel-mix[{extra}]"'
        ) from error
