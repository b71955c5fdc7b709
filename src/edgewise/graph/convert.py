"""Other libraries' graphs, in and out."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from edgewise._feedback import EdgewiseError
from edgewise.graph import derive
from edgewise.graph.checks import as_array
from edgewise.graph.ids import id_array, positions

if TYPE_CHECKING:
    from edgewise.graph.core import Graph


def _flat_ends(edges: Any) -> np.ndarray:
    """source, target, source, target, ..."""
    if hasattr(edges, "columns"):
        pairs = list(zip(*(edges[name] for name in edges.columns), strict=True))
    elif hasattr(edges, "shape"):
        array = as_array(edges)
        if array.ndim != 2 or array.shape[1] != 2:
            raise EdgewiseError(
                f"edges has shape {array.shape}, but must be (edges, 2). Transpose an edge_index."
            )
        return id_array(array.ravel())
    else:
        pairs = list(edges)
    for pair in pairs:
        if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
            raise EdgewiseError(
                f"edges holds {pair!r}, but must hold (source, target) pairs. Weights go in "
                "`weights`."
            )
    return id_array(end for pair in pairs for end in pair)


def number_ends(
    edges: Any, num_nodes: int | None, ids: Iterable[Hashable] | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The sources and targets as node numbers, and the nodes' ids."""
    ends = _flat_ends(edges)
    names = None if ids is None else id_array(ids)
    if ends.dtype == object and any(end is None or end != end for end in ends):
        raise EdgewiseError("edges holds a missing value, but an edge needs both of its ends.")
    if num_nodes is None:
        if names is None:
            names = id_array(dict.fromkeys(ends)) if ends.dtype == object else np.unique(ends)
        numbers = positions(ends, names)
        if (numbers < 0).any():
            raise EdgewiseError(f"An edge ends at {ends[numbers < 0][0]!r}, which is not in ids.")
        ends = numbers
    return ends[0::2], ends[1::2], names


def from_scipy(kind: type[Graph], matrix: Any, ids: Iterable[Hashable] | None) -> Graph:
    from scipy import sparse

    entries = sparse.coo_array(matrix, copy=True)
    if entries.ndim != 2 or entries.shape[0] != entries.shape[1]:
        raise EdgewiseError(f"The matrix has shape {entries.shape}, but must be square.")
    entries.sum_duplicates()
    entries.eliminate_zeros()
    weights = None if (entries.data == 1).all() else entries.data
    graph = kind(entries.row, entries.col, entries.shape[0], weights=weights, ids=ids)
    return derive.with_direction_found(graph)


def to_scipy(graph: Graph) -> Any:
    from scipy import sparse

    entries = (derive.weights_or_ones(graph), (graph.sources, graph.targets))
    return sparse.csr_array(entries, shape=(graph.num_nodes, graph.num_nodes))


def from_networkx(kind: type[Graph], other: Any, weight: str | None) -> Graph:
    number = {node: index for index, node in enumerate(other)}
    edges = list(other.edges(data=True))
    weighted = any(weight in data for *_, data in edges)
    graph = kind(
        [number[source] for source, _, _ in edges],
        [number[target] for _, target, _ in edges],
        len(number),
        weights=[data.get(weight, 1) for *_, data in edges] if weighted else None,
        ids=number,
    )
    return graph if other.is_directed() else derive.mirrored(graph)


def from_pyg(kind: type[Graph], data: Any) -> Graph:
    sources, targets = ([], []) if data.edge_index is None else data.edge_index
    graph = kind(sources, targets, data.num_nodes, weights=getattr(data, "edge_weight", None))
    if (offsets := getattr(data, "ptr", None)) is not None:
        graph = graph._replace(offsets=as_array(offsets).astype(np.int64))
    return derive.with_direction_found(graph)
