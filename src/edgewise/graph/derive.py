"""Graphs made from other graphs. Their input is checked already, so none checks it again."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from edgewise._feedback import EdgewiseError
from edgewise.graph.checks import is_symmetric
from edgewise.graph.ids import joined, positions

if TYPE_CHECKING:
    from edgewise.graph.core import Graph


def weights_or_ones(graph: Graph) -> np.ndarray:
    return np.ones(graph.num_arcs) if graph.weights is None else graph.weights


def select_arcs(graph: Graph, arcs: np.ndarray, **changes: Any) -> Graph:
    """The graph of the numbered arcs, with everything that is kept per arc carried along."""
    names = ("sources", "targets", "weights", "rows", "edge_attributes")
    fields = {name: getattr(graph, name) for name in names if name not in changes}
    picked = {name: value[arcs] for name, value in fields.items() if value is not None}
    return graph._replace(**picked, **changes)


def mirrored(graph: Graph) -> Graph:
    """Every arc, then the mirror of each one that is not a loop."""
    others = np.flatnonzero(graph.sources != graph.targets)
    return select_arcs(
        graph,
        np.concatenate([np.arange(graph.num_arcs), others]),
        sources=np.concatenate([graph.sources, graph.targets[others]]),
        targets=np.concatenate([graph.targets, graph.sources[others]]),
        directed=False,
    )


def with_direction_found(graph: Graph) -> Graph:
    return graph._replace(directed=not is_symmetric(graph.sources, graph.targets, graph.weights))


def undirected(graph: Graph) -> Graph:
    graph = with_direction_found(graph)
    return mirrored(graph) if graph.directed else graph


def has_loop(graph: Graph) -> np.ndarray:
    found = np.zeros(graph.num_nodes, bool)
    found[graph.sources[graph.sources == graph.targets]] = True
    return found


def whole_degrees(graph: Graph) -> tuple[np.ndarray, np.ndarray]:
    """Each node's in-degree, and whether it has a loop, in the graph that a block was cut from."""
    return graph._inherited or (graph.in_degrees, has_loop(graph))


def with_self_loops(graph: Graph) -> Graph:
    missing = np.flatnonzero(~has_loop(graph)[: graph.num_targets]).astype(np.int32)
    inherited = graph._inherited
    if inherited is not None:
        inherited = (inherited[0] + ~inherited[1], np.ones(graph.num_nodes, bool))
    ones = np.ones(len(missing))
    return graph._replace(
        sources=np.concatenate([graph.sources, missing]),
        targets=np.concatenate([graph.targets, missing]),
        weights=None if graph.weights is None else np.concatenate([graph.weights, ones]),
        rows=None,
        edge_attributes=None,
        _inherited=inherited,
    )


def without_arcs(graph: Graph, hidden: np.ndarray) -> Graph:
    if hidden.shape != (graph.num_arcs,) or hidden.dtype != bool:
        raise EdgewiseError(
            f"hidden must be {graph.num_arcs} booleans, one for each arc, but has shape "
            f"{hidden.shape} and type {hidden.dtype}."
        )
    gone = select_arcs(graph, np.flatnonzero(hidden))
    directed = graph.directed or not is_symmetric(gone.sources, gone.targets, gone.weights)
    result = select_arcs(graph, np.flatnonzero(~hidden), directed=directed)
    # Rows that are sorted already stay sorted, so a step that hides a few arcs sorts nothing.
    renumbered = np.cumsum(~hidden) - 1
    for name in ("incoming", "outgoing"):
        if csr := graph._cache.get(name):
            kept = ~hidden[csr.order]
            indptr = csr.indptr - np.searchsorted(np.flatnonzero(~kept), csr.indptr)
            order = renumbered[csr.order[kept]].astype(csr.order.dtype)
            result._cache[name] = type(csr)(indptr, csr.indices[kept], order)
    return result


def block(graph: Graph, nodes: np.ndarray) -> tuple[Graph, np.ndarray]:
    if len(np.unique(nodes)) != len(nodes):
        raise EdgewiseError("nodes lists a node twice, but a block's targets must be distinct.")
    arcs = np.flatnonzero(np.isin(graph.targets, nodes))
    members = np.concatenate([nodes, np.setdiff1d(graph.sources[arcs], nodes)]).astype(np.int64)
    number = np.empty(graph.num_nodes, np.int32)
    number[members] = np.arange(len(members))
    degrees, loops = whole_degrees(graph)
    cut = select_arcs(
        graph,
        arcs,
        sources=number[graph.sources[arcs]],
        targets=number[graph.targets[arcs]],
        num_nodes=len(members),
        num_targets=len(nodes),
        offsets=np.array([0, len(members)], np.int64),
        directed=True,
        _ids=graph.ids[members],
        _inherited=(degrees[members], loops[members]),
    )
    return cut, members


def renumbered(graph: Graph, number: np.ndarray, ids: np.ndarray) -> Graph:
    """Node i becomes `number[i]` of `ids`. The nodes that nothing becomes are isolated."""
    number = number.astype(np.int32)
    return graph._replace(
        sources=number[graph.sources],
        targets=number[graph.targets],
        num_nodes=len(ids),
        num_targets=len(ids),
        offsets=np.array([0, len(ids)], np.int64),
        _ids=ids,
    )


def batch(kind: type[Graph], graphs: Sequence[Graph]) -> Graph:
    for graph in graphs:
        if not isinstance(graph, kind):
            raise TypeError(
                f"Expected edgewise Graphs, but found a {type(graph).__name__}. Convert each with "
                "Graph.from_networkx, from_pyg or from_scipy."
            )
    if not graphs or any(graph.num_targets != graph.num_nodes for graph in graphs):
        raise EdgewiseError("A batch needs at least one graph, and whole graphs, not blocks.")
    starts = np.cumsum([0, *(graph.num_nodes for graph in graphs)])
    placed = list(zip(graphs, starts, strict=False))
    weighted = any(graph.weights is not None for graph in graphs)
    frames = [graph.edge_attributes for graph in graphs if graph.edge_attributes is not None]
    return kind(
        np.concatenate([graph.sources + start for graph, start in placed]),
        np.concatenate([graph.targets + start for graph, start in placed]),
        starts[-1],
        weights=np.concatenate([weights_or_ones(graph) for graph in graphs]) if weighted else None,
    )._replace(
        offsets=np.concatenate([[0], *(graph.offsets[1:] + start for graph, start in placed)]),
        directed=any(graph.directed for graph in graphs),
        edge_attributes=pl.concat(frames, how="diagonal") if len(frames) == len(graphs) else None,
    )


def union(first: Graph, second: Graph) -> Graph:
    """The nodes and arcs of `first`, then those that `second` adds. Nodes are matched by id."""
    ids = joined(first.ids, second.ids[positions(second.ids, first.ids) < 0])
    second = renumbered(second, positions(second.ids, ids), ids)
    old, new = (g.sources.astype(np.int64) << 32 | g.targets for g in (first, second))
    added = select_arcs(second, np.flatnonzero(~np.isin(new, old)))
    weighted = first.weights is not None or second.weights is not None
    return added._replace(
        sources=np.concatenate([first.sources, added.sources]),
        targets=np.concatenate([first.targets, added.targets]),
        weights=np.concatenate([*map(weights_or_ones, (first, added))]) if weighted else None,
        directed=first.directed or second.directed,
        rows=None,
        edge_attributes=None,
    )


def is_isolated(graph: Graph) -> np.ndarray:
    """Whether each node lacks an arc of any weight to or from another."""
    real, alone = graph.sources != graph.targets, np.ones(graph.num_nodes, bool)
    if graph.weights is not None:
        real &= graph.weights > 0
    alone[graph.sources[real]] = alone[graph.targets[real]] = False
    return alone


def symmetric_matrix(graph: Graph) -> Any:
    """The adjacency matrix with direction ignored, and with no stored zeros."""
    matrix = graph.to_scipy()
    matrix = (matrix + matrix.T).tocsr() if graph.directed else matrix
    matrix.eliminate_zeros()
    return matrix


def graph_numbers(graph: Graph) -> np.ndarray:
    """Which graph of a batch each node belongs to."""
    return np.repeat(np.arange(graph.num_graphs, dtype=np.int32), np.diff(graph.offsets))
