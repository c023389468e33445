"""Cutting one view into a view for each named set of its features."""

import warnings
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from kernel_mix.runtime.messages import show_some
from kernel_mix.runtime.types import Array
from kernel_mix.views.blocks import Block
from kernel_mix.views.ids import as_text
from kernel_mix.views.matching import RESERVED


def split_source(
    name: str,
    source: tuple[Block | None, Array],
    feature_sets: Mapping[str, Iterable[Any]],
    min_size: int,
    view_names: Collection[str],
) -> dict[str, tuple[Block | None, Array]]:
    """Return the sources that replace view `name`, under names that no other view has."""
    block, rows = source
    if block is not None and block.kind == "objects":
        raise ValueError(f"View {name!r} holds objects, so it has no features to split by.")
    parts: dict[str, tuple[Block | None, Array]] = {}
    too_small = []
    features = None if block is None else block.names
    if block is not None and features is None:
        features = as_text(pd.RangeIndex(block.width))
    for set_name, members in feature_sets.items():
        part = None
        if block is not None and features is not None:
            found = features.get_indexer_for(as_text(pd.Index(list(members))))
            columns = np.unique(found[found >= 0])
            if len(columns) < max(1, min_size):
                too_small.append(set_name)
                continue
            part = block.subset(np.arange(len(block)), columns)
            part.holder, part.is_features = block.holder, True
        part_name = RESERVED.sub("_", str(set_name).replace("/", "_"))
        if part_name in parts or (part_name != name and part_name in view_names):
            raise ValueError(f"Two views would be named {part_name!r}. Rename that set.")
        parts[part_name] = part, rows if part is None else part.rows_with_data(rows)
    _report_small_sets(name, too_small, len(parts), min_size, features)
    return parts


def _report_small_sets(
    name: str, too_small: list[str], n_kept: int, min_size: int, features: pd.Index | None
) -> None:
    if not n_kept:
        raise ValueError(
            f"No set matches {min_size} features of view {name!r}, whose features are named like "
            f"{show_some([] if features is None else features)}. Use the same kind of names in "
            "the sets, or lower min_size."
        )
    if too_small:
        warnings.warn(
            f"{len(too_small)} of {len(too_small) + n_kept} sets match fewer than {min_size} "
            f"features of view {name!r} and are left out: {show_some(too_small, 10)}.",
            stacklevel=4,
        )
