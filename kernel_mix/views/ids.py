"""Patient ids, and the matching of blocks by them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from kernel_mix.runtime.messages import show_some
from kernel_mix.runtime.types import Array

JOINS = ("exact", "inner", "outer")


def is_integer(labels: pd.Index) -> bool:
    """Whether the labels are whole numbers."""
    return bool(labels.inferred_type == "integer")


def is_default(labels: pd.Index | None) -> bool:
    """Whether the labels are missing, or the 0..n−1 that pandas makes up."""
    return labels is None or (is_integer(labels) and labels.equals(pd.RangeIndex(len(labels))))


def as_text(labels: pd.Index) -> pd.Index:
    """Return labels as text, so that 7, 7.0 and "7" are one patient."""
    if labels.inferred_type == "string" and labels.dtype == object:
        return labels
    if labels.dtype.kind == "f" and (np.isfinite(labels) & (labels == np.round(labels))).all():
        labels = labels.astype(np.int64)
    return pd.Index([str(label) for label in labels.tolist()], dtype=object)


def check_ids(labels: pd.Index, owner: str) -> pd.Index:
    """Return the ids as text, after refusing empty and repeated ones."""
    if labels.hasnans:
        raise ValueError(
            f"{owner} has {labels.isna().sum()} rows without a patient id. Name or drop them."
        )
    text = as_text(labels)
    if not text.is_unique:
        repeated = text[text.duplicated()].unique()
        raise ValueError(
            f"{owner} has {len(repeated)} repeated patient ids: {show_some(repeated)}. Keep one "
            "row a patient, or give each sample its own id and pass the patients as groups."
        )
    return text


def match_ids(labels: Mapping[str, pd.Index], join: str) -> tuple[pd.Index, dict[str, Array]]:
    """Return the joined ids, and each owner's row for each of them (−1 where it has none)."""
    texts = {owner: check_ids(index, owner) for owner, index in labels.items()}
    first, *others = labels
    ids, text = labels[first], texts[first]
    for owner in others:
        if texts[owner].equals(text):
            continue
        new, shared = ~texts[owner].isin(text), text.isin(texts[owner])
        if join == "exact" and (new.any() or not shared.all()):
            raise ValueError(_describe_mismatch(first, text[~shared], owner, texts[owner][new]))
        if join == "outer" and new.any():
            ids, text = ids.append(labels[owner][new]), text.append(texts[owner][new])
        elif join == "inner":
            ids, text = ids[shared], text[shared]
    if join != "exact":
        _require_overlap(texts, len(ids))
    return ids, {owner: index.get_indexer(text) for owner, index in texts.items()}


def _describe_mismatch(first: str, only_first: pd.Index, other: str, only_other: pd.Index) -> str:
    sides = [
        f"{len(only)} only in {owner[0].lower()}{owner[1:]} ({show_some(only)})"
        for owner, only in ((first, only_first), (other, only_other))
        if len(only)
    ]
    return (
        f'The views have different patients: {" and ".join(sides)}. Use join="inner" to keep the '
        'patients who are in every view, or join="outer" to keep all and mark views absent.'
    )


def _require_overlap(texts: Mapping[str, pd.Index], n_joined: int) -> None:
    if n_joined == 0:
        examples = "; ".join(f"{owner} has {show_some(text, 3)}" for owner, text in texts.items())
        raise ValueError(
            f"No patient is in every view. {examples}. Write the ids in one form, or use "
            'join="outer".'
        )
