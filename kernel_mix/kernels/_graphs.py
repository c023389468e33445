"""A graph on the features, from a matrix or an edge list."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse as sp

from kernel_mix.kernels._inputs import as_numbers
from kernel_mix.runtime.messages import show_some
from kernel_mix.runtime.types import Data, FloatArray


def graph_laplacian(graph: Any, features: pd.Index) -> Data:
    """Return ``degrees − weights`` as a CSR matrix over `features`, in their order."""
    if graph is None:
        raise ValueError(
            "Diffusion needs a graph on the features. Pass Diffusion(graph), with an adjacency "
            'matrix or an edge list such as [("TP53", "MDM2"), ...].'
        )
    if isinstance(graph, pd.DataFrame) and set(_text(graph.index)) == set(_text(graph.columns)):
        names = _text(graph.index)
        square = graph.iloc[:, _text(graph.columns).get_indexer(names)]
        edges = _read_matrix(square, len(names)).tocoo()
        table = {"from": names[edges.row], "to": names[edges.col], "weight": edges.data}
        weights = _read_edges(pd.DataFrame(table), features)
    elif _is_matrix(graph):
        weights = _read_matrix(graph, len(features))
    else:
        weights = _read_edges(pd.DataFrame(graph), features)
    weights = weights - sp.diags_array(weights.diagonal())  # a loop moves no heat
    return sp.csr_array(sp.diags_array(weights.sum(axis=1)) - weights)


def _is_matrix(graph: Any) -> bool:
    """Tell a matrix from edges, which are tuples, a table, text, or not square."""
    if sp.issparse(graph):
        return True
    if isinstance(graph, list) and graph and isinstance(graph[0], list):
        graph = np.asarray(graph)
    if not (isinstance(graph, np.ndarray) and graph.dtype.kind in "biufc" and graph.ndim == 2):
        return False
    return bool(graph.shape[0] == graph.shape[1] or graph.shape[1] > 3)


def _text(names: Any) -> pd.Index:
    """Return names as text, so that the gene 7157 matches "7157" and 7157.0."""
    index = pd.Index(names)
    if index.dtype.kind == "f" and (index % 1 == 0).all():
        index = index.astype(np.int64)
    return index.astype(str)


def _check_weights(weights: FloatArray) -> None:
    if (weights < 0).any():
        raise ValueError(
            "Diffusion's graph has negative weights. Take absolute values, or drop those edges."
        )


def _read_matrix(graph: Any, n_features: int) -> Data:
    weights = sp.csr_array(as_numbers(graph, "Diffusion's graph", sparse=True))
    if weights.shape != (n_features, n_features):
        raise ValueError(
            f"Diffusion's graph is {weights.shape[0]} × {weights.shape[1]}, but there are "
            f"{n_features} features. Give a row and a column for each, or an edge list by name."
        )
    _check_weights(weights.data)
    if abs(weights - weights.T).max() > 1e-6 * weights.max():
        raise ValueError(
            "Diffusion's graph is not symmetric. For a directed graph W, pass (W + W.T) / 2."
        )
    return (weights + weights.T) / 2


def _read_edges(edges: pd.DataFrame, features: pd.Index) -> Data:
    """Return the weights of the edges between features; one listed twice counts once."""
    if edges.shape[1] not in (2, 3):
        raise ValueError(
            f"Diffusion's edge list has {edges.shape[1]} columns. Give (from, to) or (from, to, "
            "weight) rows, or a square matrix with the same names on both axes."
        )
    names = _text(features)
    if names.has_duplicates:
        raise ValueError(
            f"Diffusion matches the graph to features by name, but these repeat: "
            f"{show_some(names[names.duplicated()])}. Merge or rename them."
        )
    ends = np.sort([names.get_indexer(_text(edges.iloc[:, side])) for side in (0, 1)], axis=0)
    if not (known := ends[0] >= 0).any():
        raise ValueError(
            f"No edge of Diffusion's graph joins two features. The graph has names such as "
            f"{show_some(_text(edges.iloc[:, 0]).unique(), 3)}, and the features "
            f"{show_some(names, 3)}. Give the view as a frame whose columns are the graph's names."
        )
    weights = np.ones(len(edges))
    if edges.shape[1] == 3:
        weights = as_numbers(edges.iloc[:, 2:], "The weight column of Diffusion's graph")[:, 0]
        _check_weights(weights)
    (low, high), weights = ends[:, known], weights[known]
    _, first, edge = np.unique(low * len(names) + high, return_index=True, return_inverse=True)
    if len(clash := np.flatnonzero(~np.isclose(weights, weights[first][edge], atol=0))):
        raise ValueError(
            f"Diffusion's graph gives the edge {names[low[clash[0]]]!r} – "
            f"{names[high[clash[0]]]!r} different weights. Keep one weight for each pair."
        )
    upper = sp.csr_array((weights[first], (low[first], high[first])), shape=(len(names),) * 2)
    return upper + upper.T
