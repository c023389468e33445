"""Naming the blocks that a user gives, and placing each patient in each of them."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from kernel_mix.runtime.types import Array
from kernel_mix.views.blocks import Block
from kernel_mix.views.ids import is_default, is_integer, match_ids
from kernel_mix.views.sources import is_anndata

#: What separates nested parameters and kernel names, and so cannot be in a view's name.
RESERVED = re.compile(r"_{2,}|/")


def name_sources(blocks: Any) -> dict[str, Any]:
    """Return the sources of a dict, a list or a MuData by view name."""
    if is_anndata(blocks) and hasattr(blocks, "mod"):
        blocks = blocks.mod
    if isinstance(blocks, list | tuple):
        return {f"view{position}": source for position, source in enumerate(blocks)}
    if not isinstance(blocks, Mapping) or hasattr(blocks, "shape"):
        raise TypeError(
            f"Views takes a dict or list of blocks, or a MuData, but got a "
            f'{type(blocks).__name__}. For one view, write Views({{"name": block}}).'
        )
    for name in blocks:
        if not isinstance(name, str) or not name or RESERVED.search(name):
            raise ValueError(
                f"A view's name must be text without '__' or '/', which separate nested "
                f"parameters and kernel names. Rename {name!r}."
            )
    return dict(blocks)


def match_blocks(
    blocks: Mapping[str, Block], ids: pd.Index | None, join: str
) -> tuple[pd.Index | None, dict[str, Array]]:
    """Return the ids, if there are any, and each block's row for each patient."""
    owners = {name: f"View {name!r}" for name in blocks}
    indexed = {name: block.labels for name, block in blocks.items() if block.labels is not None}
    numbered = any(is_integer(index) and not is_default(index) for index in indexed.values())
    labels = {owners[n]: index for n, index in indexed.items() if numbered or not is_default(index)}
    unnamed = [name for name in blocks if owners[name] not in labels]
    if ids is not None:
        labels = {"The ids argument": ids.to_flat_index(), **labels}
    joined, rows = match_ids(labels, join) if labels else (None, {})

    first = next(iter(labels), owners[unnamed[0]] if unnamed else "")
    n_rows = len(labels[first]) if labels else len(blocks[unnamed[0]])
    in_order = all(len(labels[o]) == n_rows and is_default(pd.Index(rows[o])) for o in labels)
    for name in unnamed:
        if ids is None and not in_order:
            raise ValueError(
                f"View {name!r} has no patient ids, and the other views had to be reordered or "
                "joined, so its rows cannot be placed. Make it a frame indexed by patient id, or "
                "name its rows with Views(..., ids=...)."
            )
        if len(blocks[name]) != n_rows:
            raise ValueError(
                f"View {name!r} has {len(blocks[name])} rows, but {first[0].lower()}{first[1:]} "
                f"has {n_rows}. Put patients in rows; if their patients differ, give frames "
                'indexed by id, with join="outer" or join="inner".'
            )
        rows[owners[name]] = rows[first] if labels else np.arange(n_rows)
        if labels and not is_default(blocks[name].columns):
            blocks[name].labels = labels[first]  # so that columns named by id are found
    return joined, {name: rows[owner] for name, owner in owners.items()}
