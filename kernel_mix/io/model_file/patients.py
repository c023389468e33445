"""The training patients of a model file, and how new input is matched to them."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse as sp

from kernel_mix.bank.precomputed import LandmarkColumns, TrainingColumns
from kernel_mix.io.model_file.records import Record, require
from kernel_mix.runtime.types import Array
from kernel_mix.views import Block, InputSchema, Views


def describe_views(X: Views, columns: dict[str, TrainingColumns]) -> list[Record]:
    """Return a record for each view of `X`, whose blocks hold no other patients."""
    records = []
    for name in X.names:
        block, rows = X.source(name)
        found = columns.get(name)
        records.append(
            Record(
                name=name,
                values=None if block is None else block.values,
                features=None if block is None else block.columns,
                rows=rows.astype(np.int64),
                precomputed=None if found is None else _describe_columns(found),
            )
        )
    return records


def read_views(document: Record) -> tuple[Views, dict[str, TrainingColumns]]:
    """Return the training patients, and where precomputed views have their columns."""
    ids, records = document.take("ids", pd.Index), document.items_of("views", Record)
    names = [record.take("name", str) for record in records]
    require(len(ids) and names, "it has no training patients or no views")
    require(len(set(names)) == len(names), "two views have one name")
    require(all(name and "/" not in name for name in names), "a view's name is empty or has '/'")
    sources, columns = {}, {}
    for name, record in zip(names, records, strict=True):
        record.only("name", "values", "features", "rows", "precomputed")
        block = None if record.take("values") is None else _read_block(record)
        rows = record.positions("rows", len(ids), 0 if block is None else len(block), least=-1)
        require(block is None or len(set(rows) - {-1}) == len(block), "a row belongs to nobody")
        sources[name] = block, rows
        if (found := record.take("precomputed", Record, None)) is not None:
            require(block is not None and block.is_square, "a precomputed view is not square")
            columns[name] = _read_columns(found, name)
            require(np.array_equal(columns[name].present, rows >= 0), "'present' is not 'rows'")
    X = Views([np.zeros((len(ids), 1))]).with_sources(sources)
    X.ids, X.has_ids = ids, document.take("has_ids", bool)  # a bootstrap sample repeats ids
    return X, columns


def _read_block(record: Record) -> Block:
    values, features = record["values"], record.take("features", pd.Index, None)
    if isinstance(values, np.ndarray):
        shape = (None,) if values.dtype == object else (None, None)
        record.array("values", "biufO", *shape)
    else:
        require(sp.issparse(values) or isinstance(values, pd.DataFrame), "a view is no table")
    require(all(values.shape), "a view is empty")
    block = Block(values, None, features)
    require(features is None or len(features) == block.width, "'features' has the wrong length")
    return block


def _describe_columns(found: TrainingColumns) -> Record:
    record = Record(
        digest=found.source,
        width=found.width,
        positions=found.positions.astype(np.int64),
        present=found.present,
        ids=found.ids,
        named=found.named,
        numbered=found.numbered,
        cohort=None,
        landmarks=None,
    )
    if isinstance(found, LandmarkColumns):
        record.update(
            cohort=_describe_columns(found.cohort), landmarks=found.chosen.astype(np.int64)
        )
    return record


def _read_columns(record: Record, view: str) -> TrainingColumns:
    record.only(
        "digest", "width", "positions", "present", "ids", "named", "numbered", "cohort", "landmarks"
    )
    present, width = record.array("present", "b", None), record.count("width")
    ids, n_present = record.take("ids", pd.Index, None), int(present.sum())
    require(ids is None or len(ids) == n_present, "a precomputed view has too many or too few ids")
    fields: dict[str, Any] = {
        "view": view,
        "source": record.take("digest", str),
        "width": width,
        "positions": record.positions("positions", n_present, width),
        "present": present,
        "ids": ids,
        "named": record.take("named", bool),
        "numbered": record.take("numbered", bool),
    }
    if record.take("cohort", Record, None) is None:
        return TrainingColumns(**fields)
    cohort = _read_columns(record["cohort"], view)
    chosen = record.positions("landmarks", n_present, len(cohort.positions))
    return LandmarkColumns(**fields, cohort=cohort, chosen=chosen)


def describe_table(schema: InputSchema) -> Record | None:
    """Return where a plain training table kept the views; ``None`` if training took blocks."""
    if schema.n_columns is None:
        return None
    picked = schema.positions
    return Record(
        width=schema.n_columns,
        columns=schema.columns,
        views=picked and [Record(positions=picked[name].astype(np.int64)) for name in schema.names],
    )


def read_table(record: Record | None, names: list[str]) -> InputSchema:
    """Return the schema that `describe_table` wrote, for views of these names."""
    if record is None:
        return InputSchema(names)
    record.only("width", "columns", "views")
    width, columns = record.count("width"), record.take("columns", pd.Index, None)
    require(width and (columns is None or len(columns) == width), "the table's width is wrong")
    picked: list[Array] | None = None
    if record.take("views") is not None:
        views = record.items_of("views", Record)
        picked = [view.only("positions").positions("positions", None, width) for view in views]
    require(len(names) == (1 if picked is None else len(picked)), "the table has other views")
    positions = None if picked is None else dict(zip(names, picked, strict=True))
    return InputSchema(names, positions, columns, width)
