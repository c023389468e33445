"""Wording shared by error messages."""

from collections.abc import Iterable
from itertools import islice


def show_some(items: Iterable[object], limit: int = 5) -> str:
    """List the first few items, quoted, with an ellipsis if there are more."""
    first = list(islice(items, limit + 1))
    return ", ".join([repr(str(item)) for item in first[:limit]] + ["..."] * (len(first) > limit))
