"""The `Graph` class."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import polars as pl

from edgewise._feedback import EdgewiseError, counted, require_count
from edgewise.graph import checks, convert, derive
from edgewise.graph.ids import id_array, require_distinct

if TYPE_CHECKING:
    from edgewise._kernels.csr import Csr

T = TypeVar("T")


class Graph:
    """An immutable list of arcs between numbered nodes. Messages flow from source to target.

    The constructor takes arcs as they are, in their order. For an undirected graph, or for nodes
    under ids of your own, see `from_edges`.

    >>> graph = Graph.from_edges([("ann", "bob"), ("bob", "cy")])
    >>> graph
    Graph(3 nodes, 2 undirected edges)
    >>> graph.edges.tolist()
    [[0, 1], [1, 2], [1, 0], [2, 1]]

    Attributes:
        sources, targets: the ends of each arc. An undirected edge is two arcs, and a loop one.
        weights: one for each arc, or None.
        num_targets: how many nodes, from the first, receive messages. All, except in a `block`.
        offsets: in a batch, graph g owns nodes `offsets[g]` to `offsets[g + 1]`.
        rows: for each arc, the 0-based data row of the file that it came from, or None.
        edge_attributes: a Polars frame with a row for each arc, or None.
    """

    sources: np.ndarray
    targets: np.ndarray
    num_nodes: int
    num_arcs: int
    num_targets: int
    offsets: np.ndarray
    directed: bool = True
    weights: np.ndarray | None = None
    rows: np.ndarray | None = None
    edge_attributes: pl.DataFrame | None = None
    _ids: np.ndarray | None = None
    # For a block: the parent's in-degree of each node, and whether it has a loop there.
    _inherited: tuple[np.ndarray, np.ndarray] | None = None
    # The options that it was read with, so that a run reads later files the same way.
    _reading: dict[str, Any] | None = None
    # The headers of the source, the target and perhaps the relation that it was read from.
    _end_names: tuple[str, ...] = ()
    # The columns that were read as edge features, as an `io.Table` that `rows` points into.
    _edge_table: Any = None
    _cache: dict[Hashable, Any]

    def __init__(
        self,
        sources: Any,
        targets: Any,
        num_nodes: int,
        *,
        weights: Any = None,
        ids: Iterable[Hashable] | None = None,
    ) -> None:
        require_count("num_nodes", num_nodes, least=0)
        sources = checks.node_numbers("sources", sources, num_nodes)
        targets = checks.node_numbers("targets", targets, num_nodes)
        if len(sources) != len(targets):
            raise EdgewiseError(
                f"There are {len(sources)} sources and {len(targets)} targets, but an arc needs "
                "one of each."
            )
        names = None if ids is None else id_array(ids)
        if names is not None:
            if len(names) != num_nodes:
                raise EdgewiseError(f"There are {len(names)} ids for {num_nodes} nodes.")
            require_distinct(names)
        self._set(
            sources=sources,
            targets=targets,
            num_nodes=int(num_nodes),
            num_targets=int(num_nodes),
            offsets=np.array([0, num_nodes], np.int64),
            weights=None if weights is None else checks.arc_weights(weights, len(sources)),
            _ids=names,
        )

    @classmethod
    def from_edges(
        cls,
        edges: Any,
        *,
        weights: Any = None,
        directed: bool = False,
        num_nodes: int | None = None,
        ids: Iterable[Hashable] | None = None,
    ) -> Graph:
        """Make a graph from (source, target) pairs, which become its first arcs, in order.

        With `num_nodes` the pairs are node numbers. Otherwise they are ids: the nodes are `ids` if
        given, else integers in ascending order, else anything in order of first appearance.
        Unless `directed`, each pair's mirror follows, except where the list is symmetric already.
        """
        sources, targets, names = convert.number_ends(edges, num_nodes, ids)
        count = len(names) if num_nodes is None and names is not None else num_nodes or 0
        graph = cls(sources, targets, count, weights=weights, ids=names)
        return graph if directed else derive.undirected(graph)

    @classmethod
    def from_scipy(cls, matrix: Any, *, ids: Iterable[Hashable] | None = None) -> Graph:
        """Entry (i, j) is the arc from i to j. A symmetric matrix gives an undirected graph."""
        return convert.from_scipy(cls, matrix, ids)

    @classmethod
    def from_networkx(cls, graph: Any, *, weight: str | None = "weight") -> Graph:
        """Keeps ids, direction and parallel edges. `weight` names the attribute to weigh by."""
        return convert.from_networkx(cls, graph, weight)

    @classmethod
    def from_pyg(cls, data: Any) -> Graph:
        """Takes `edge_index`, in its order, and `edge_weight` from a PyG `Data`."""
        return convert.from_pyg(cls, data)

    @classmethod
    def batch(cls, graphs: Sequence[Graph]) -> Graph:
        """The graphs side by side as one, with their nodes and arcs in the order given."""
        return derive.batch(cls, graphs)

    def to_scipy(self) -> Any:
        """The adjacency matrix as a CSR array. Parallel arcs add up."""
        return convert.to_scipy(self)

    @property
    def ids(self) -> np.ndarray:
        """Each node's id: its number, unless it was given one."""
        return np.arange(self.num_nodes) if self._ids is None else self._ids

    @property
    def edges(self) -> np.ndarray:
        """(num_arcs, 2) node numbers. Every per-edge tensor follows this order."""
        return self._cached("edges", lambda: np.stack([self.sources, self.targets], axis=1))

    @property
    def num_edges(self) -> int:
        """The arcs of a directed graph. In an undirected one, an arc and its mirror count once."""
        return self.num_arcs if self.directed else int((self.sources <= self.targets).sum())

    @property
    def num_graphs(self) -> int:
        return len(self.offsets) - 1

    @property
    def in_degrees(self) -> np.ndarray:
        """The total weight of the arcs that reach each node."""
        return self._cached("in_degrees", lambda: self._total_weight_by(self.targets))

    @property
    def out_degrees(self) -> np.ndarray:
        """The total weight of the arcs that leave each node."""
        return self._cached("out_degrees", lambda: self._total_weight_by(self.sources))

    def with_weights(self, weights: Any) -> Graph:
        """The same arcs with other weights, or with none."""
        if weights is None:
            return self._replace(weights=None)
        weights = checks.arc_weights(weights, self.num_arcs)
        mirrored = not self.directed and checks.is_symmetric(self.sources, self.targets, weights)
        return self._replace(weights=weights, directed=not mirrored)

    def with_self_loops(self) -> Graph:
        """Adds, after the other arcs, a loop of weight 1 to each node that has none."""
        return self._cached("with_self_loops", lambda: derive.with_self_loops(self))

    def without_arcs(self, hidden: Any) -> Graph:
        """Leaves out the arcs where the mask `hidden` is true. The rest keep their order."""
        return derive.without_arcs(self, checks.as_array(hidden))

    def block(self, nodes: Any) -> tuple[Graph, np.ndarray]:
        """The arcs that reach `nodes`, and the block's nodes as numbered in this graph.

        A layer called on the block and those rows of x returns its usual rows for `nodes`.
        """
        return derive.block(self, checks.node_numbers("nodes", nodes, self.num_nodes))

    def __repr__(self) -> str:
        kind = f"{'' if self.weights is None else 'weighted '}{'' if self.directed else 'un'}"
        parts = [counted(self.num_nodes, "node"), counted(self.num_edges, f"{kind}directed edge")]
        if self.num_graphs != 1:
            parts.append(counted(self.num_graphs, "graph"))
        return f"Graph({', '.join(parts)})"

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"A Graph cannot be changed, so {name} cannot be set. Make a new one.")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_cache"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._set(**state)

    def _set(self, **fields: Any) -> None:
        fields["num_arcs"] = len(fields["sources"])  # `torch.compile` would convert the array.
        vars(self).update({name: _frozen(value) for name, value in fields.items()}, _cache={})

    def _replace(self, **changes: Any) -> Graph:
        """A copy with other fields, unchecked: the caller vouches for them."""
        graph = object.__new__(type(self))
        graph._set(**self.__getstate__() | changes)
        return graph

    def _cached(self, key: Hashable, build: Callable[[], T]) -> T:
        if key not in self._cache:
            self._cache[key] = _frozen(_outside_compiler(build))
        return self._cache[key]

    def _total_weight_by(self, ends: np.ndarray) -> np.ndarray:
        return np.bincount(ends, self.weights, self.num_nodes).astype(np.float64)

    @property
    def _incoming(self) -> Csr:
        """Each target's sources."""
        from edgewise._kernels.csr import compress

        shape = (self.num_targets, self.num_nodes)
        return self._cached("incoming", lambda: compress(self.targets, self.sources, shape))

    @property
    def _outgoing(self) -> Csr:
        """Each source's targets."""
        from edgewise._kernels.csr import compress

        shape = (self.num_nodes, self.num_targets)
        return self._cached("outgoing", lambda: compress(self.sources, self.targets, shape))


def _frozen(value: T) -> T:
    if isinstance(value, np.ndarray):
        value.flags.writeable = False
    return value


@cache
def _untraced_call() -> Callable[[Callable[[], Any]], Any]:
    return sys.modules["torch"].compiler.disable(lambda build: build())


def _outside_compiler(build: Callable[[], T]) -> T:
    """Keeps `torch.compile` from tracing the NumPy and Numba code that fills a cache."""
    if "torch._dynamo" not in sys.modules:
        return build()
    compiler = sys.modules["torch"].compiler
    # Wrapping anew is too slow for every batch, and the compiler warns of a cached wrapper.
    return compiler.disable(build)() if compiler.is_compiling() else _untraced_call()(build)
