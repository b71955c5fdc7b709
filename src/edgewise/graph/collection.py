"""Many graphs, kept as flat arrays."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from edgewise._feedback import EdgewiseError, counted, require_count
from edgewise.graph import derive
from edgewise.graph.checks import as_array
from edgewise.graph.core import Graph

Data = dict[str, np.ndarray]


class _Runs:
    """Some runs of a flat array, and where each lands when they are laid end to end."""

    def __init__(self, offsets: np.ndarray, picks: np.ndarray) -> None:
        self.starts, self.bounds = offsets[picks], np.zeros(len(picks) + 1, np.int64)
        np.cumsum(offsets[picks + 1] - self.starts, out=self.bounds[1:])
        self.shifts = self.bounds[:-1] - self.starts

    def cut(self, values: np.ndarray | None, shifts: np.ndarray | None = None) -> np.ndarray:
        from edgewise._kernels.batches import copy_runs

        out = np.empty(self.bounds[-1], np.int64 if values is None else values.dtype)
        shifts = np.zeros_like(self.starts) if shifts is None else shifts
        copy_runs(values, self.starts, self.bounds, shifts, out)
        return out


def _checked(name: str, data: Mapping[str, Any] | None, count: int, each: str) -> Data:
    arrays = {key: as_array(values) for key, values in (data or {}).items()}
    for key, array in arrays.items():
        if array.shape[:1] != (count,):
            raise EdgewiseError(
                f"{name}[{key!r}] has shape {array.shape}, but needs {count} rows, one for each "
                f"{each} of the collection."
            )
    return arrays


def _rows(data: Data, rows: np.ndarray) -> Data:
    return {name: values.take(rows, axis=0) for name, values in data.items()}


class GraphCollection:
    """Graphs side by side in one batch, with arrays about their nodes, their arcs and themselves.

    Indexing with a number, a slice, a mask or a list gives a smaller collection: that is a batch.

    Args:
        graphs: a list of graphs; their batch, whose arcs are put in the order of its graphs; or
            collections to join, which makes this class a `collate_fn`.
        node_data, edge_data, graph_data: named arrays, with the rows of all graphs end to end.

    Attributes:
        graph: the batch, for layers and `ops.pool`.

    >>> graphs = GraphCollection([Graph([0], [1], 2), Graph([], [], 3)], graph_data={"y": [5, 7]})
    >>> batch = graphs[[1, 0]]
    >>> batch.graph.edges.tolist(), batch.graph_data["y"].tolist()
    ([[3, 4]], [7, 5])
    """

    def __init__(
        self,
        graphs: Graph | GraphCollection | Sequence[Graph] | Sequence[GraphCollection],
        *,
        node_data: Mapping[str, Any] | None = None,
        edge_data: Mapping[str, Any] | None = None,
        graph_data: Mapping[str, Any] | None = None,
    ) -> None:
        parts: list[Any] = [graphs] if isinstance(graphs, Graph | GraphCollection) else list(graphs)
        nested = bool(parts) and all(isinstance(part, GraphCollection) for part in parts)
        graph = Graph.batch([part.graph for part in parts] if nested else parts)

        def data(kind: str, given: Mapping[str, Any] | None, count: int, each: str) -> Data:
            return (_joined(parts, kind) if nested else {}) | _checked(kind, given, count, each)

        self.node_data = data("node_data", node_data, graph.num_nodes, "node")
        self.edge_data = data("edge_data", edge_data, graph.num_arcs, "arc")
        self.graph_data = data("graph_data", graph_data, graph.num_graphs, "graph")
        numbers = derive.graph_numbers(graph)
        owners = numbers[graph.targets]
        if (owners != numbers[graph.sources]).any():
            raise EdgewiseError("An arc joins two graphs of the batch, but each must stand alone.")
        if (np.diff(owners) < 0).any():
            order = np.argsort(owners, kind="stable")
            graph, self.edge_data = derive.select_arcs(graph, order), _rows(self.edge_data, order)
        self.graph = graph
        self._arc_offsets = np.append(0, np.bincount(owners, minlength=graph.num_graphs).cumsum())

    def __len__(self) -> int:
        return self.graph.num_graphs

    @property
    def shape(self) -> tuple[int]:
        """With this, scikit-learn splits a collection as it does an array."""
        return (len(self),)

    def _picks(self, key: Any) -> np.ndarray:
        if isinstance(key, tuple) and key[1:] == (...,):
            key = key[0]
        if isinstance(key, slice):
            return np.arange(*key.indices(len(self)))
        picks = np.atleast_1d(as_array(key))
        if picks.dtype == bool and picks.shape == self.shape:
            return np.flatnonzero(picks)
        if picks.ndim != 1 or (picks.size and picks.dtype.kind not in "iu"):
            raise TypeError("Index a collection by number, slice, list of numbers or full mask.")
        picks = picks.astype(np.int64)
        if picks.size and not -len(self) <= picks.min() <= picks.max() < len(self):
            raise IndexError(f"The collection has graphs 0 to {len(self) - 1}.")
        return picks % max(len(self), 1)

    def __getitem__(self, key: Any) -> GraphCollection:
        picks, whole = self._picks(key), self.graph
        nodes, arcs = _Runs(whole.offsets, picks), _Runs(self._arc_offsets, picks)
        arc_rows, count = arcs.cut(None), int(nodes.bounds[-1])
        graph = derive.select_arcs(
            whole,
            arc_rows,
            sources=arcs.cut(whole.sources, nodes.shifts),
            targets=arcs.cut(whole.targets, nodes.shifts),
            num_nodes=count,
            num_targets=count,
            offsets=nodes.bounds,
        )
        # Each graph's rows are a run of the whole CSR, so a batch sorts nothing.
        for name, csr in (("incoming", whole._incoming), ("outgoing", whole._outgoing)):
            graph._cache[name] = type(csr)(
                np.append(nodes.cut(csr.indptr, arcs.shifts), arcs.bounds[-1]),
                arcs.cut(csr.indices, nodes.shifts),
                arcs.cut(csr.order, arcs.shifts),
            )
        part = object.__new__(type(self))
        part.graph, part._arc_offsets = graph, arcs.bounds
        part.node_data = _rows(self.node_data, nodes.cut(None))
        part.edge_data = _rows(self.edge_data, arc_rows)
        part.graph_data = _rows(self.graph_data, picks)
        return part

    def __iter__(self) -> Iterator[GraphCollection]:
        return self.batches(1)

    def batches(self, size: int, *, seed: Any = None) -> Iterator[GraphCollection]:
        """Every graph once, `size` at a time: in order, or shuffled by a seed or a generator."""
        require_count("size", size)
        order = np.arange(len(self))
        if seed is not None:
            np.random.default_rng(seed).shuffle(order)
        return (self[order[at : at + size]] for at in range(0, len(self), size))

    def __repr__(self) -> str:
        counts = {"graph": len(self), "node": self.graph.num_nodes, "edge": self.graph.num_edges}
        return f"GraphCollection({', '.join(counted(n, noun) for noun, n in counts.items())})"


def _joined(parts: list[Any], kind: str) -> Data:
    data = [getattr(part, kind) for part in parts]
    if any(own.keys() != data[0].keys() for own in data):
        raise EdgewiseError(f"The collections' {kind} differ in their names, so cannot be joined.")
    return {name: np.concatenate([own[name] for own in data]) for name in data[0]}
