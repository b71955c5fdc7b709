"""A graph with its labels as 64-bit names, which are the same in every process."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from edgewise._feedback import EdgewiseError
from edgewise._kernels.refine import hash_round, join_hashes
from edgewise.graph import Graph, GraphCollection
from edgewise.graph.checks import as_array
from edgewise.graph.derive import weights_or_ones

_EXACT_IN_FLOATS = 2**53


def _float_bits(values: np.ndarray) -> np.ndarray:
    """1 is 1.0, -0.0 is 0.0, and all NaNs are alike."""
    floats = values.astype(np.float64) + 0.0
    floats[np.isnan(floats)] = np.nan
    return floats.view(np.uint64)


def _bits_of(value: Any) -> int:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) or (isinstance(value, int) and abs(value) <= _EXACT_IN_FLOATS):
        return int(_float_bits(np.array([value]))[0])
    text = f"text {value}" if isinstance(value, str) else repr(value)
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())


def _bits(column: np.ndarray) -> np.ndarray:
    kind = column.dtype.kind
    if kind in "bf" or (kind in "iu" and np.abs(column).max(initial=0) <= _EXACT_IN_FLOATS):
        return _float_bits(column)
    items = column.tolist()
    table = {item: _bits_of(item) for item in set(items)}
    return np.fromiter(map(table.__getitem__, items), np.uint64, len(items))


def _names(argument: str, labels: Any, start: np.ndarray, each: str) -> np.ndarray:
    names = np.zeros(len(start), np.uint64)
    join_hashes(names, start)
    if labels is None:
        return names
    # NumPy would turn a list of 1 and "1" into the same text.
    array = np.array(labels, object) if isinstance(labels, list | tuple) else as_array(labels)
    if array.shape[:1] != start.shape or array.ndim > 2:
        raise EdgewiseError(
            f"{argument} has shape {array.shape}, but needs {len(start)} values or rows, one for "
            f"each {each}."
        )
    for column in array.T if array.ndim == 2 else [array]:
        join_hashes(names, _bits(column))
    return names


def require_alike(first: frozenset[str], second: frozenset[str]) -> None:
    if odd := first ^ second:
        raise EdgewiseError(
            f"Some of the graphs have {min(odd)} labels and others do not, which alone would tell "
            "them apart. Label all or none."
        )


class Labelled(NamedTuple):
    graph: Graph
    nodes: np.ndarray
    arcs: np.ndarray
    # Which of "node" and "edge" have labels.
    parts: frozenset[str] = frozenset()

    @classmethod
    def of(cls, graph: Any, node_labels: Any = None, edge_labels: Any = None) -> Labelled:
        """A collection brings its own "label" data, unless others are given."""
        if isinstance(graph, GraphCollection):
            node_labels = graph.node_data.get("label") if node_labels is None else node_labels
            edge_labels = graph.edge_data.get("label") if edge_labels is None else edge_labels
            graph = graph.graph
        if not isinstance(graph, Graph):
            raise TypeError(
                f"graph must be a Graph or a GraphCollection, not {type(graph).__name__}. "
                "See ew.read_graph and Graph.from_networkx."
            )
        nodes = _names("node_labels", node_labels, np.zeros(graph.num_nodes, np.uint64), "node")
        weights, each = _float_bits(weights_or_ones(graph)), "row of graph.edges"
        given = {"node": node_labels, "edge": edge_labels}
        parts = frozenset(part for part, labels in given.items() if labels is not None)
        return cls(graph, nodes, _names("edge_labels", edge_labels, weights, each), parts)

    def rounds(self, count: int) -> Iterator[np.ndarray]:
        """Each node's name at the start, and after each of `count` rounds."""
        yield (names := self.nodes)
        for _ in range(count):
            before, names = names, np.empty_like(names)
            hash_round(self.graph.sources, self.graph.targets, self.arcs, before, names)
            yield names
