"""Stable colours, and the hash and the test that follow from them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from edgewise._feedback import EdgewiseError, require_count
from edgewise._kernels.csr import compress
from edgewise._kernels.refine import join_hashes, refine
from edgewise.graph import Graph, GraphCollection
from edgewise.graph.derive import graph_numbers
from edgewise.wl._labels import Labelled, require_alike

_NO_SIDES = np.empty(0, np.int64)


def _refined(
    labelled: Labelled, groups: np.ndarray, sides: np.ndarray = _NO_SIDES, rounds: int = -1
) -> tuple[np.ndarray, int, bool]:
    """The colours, then what `refine` returns. Nodes of different `groups` never share a colour."""
    graph, n = labelled.graph, labelled.graph.num_nodes
    members = np.lexsort((labelled.nodes, groups))
    fresh = np.ones(n, bool)
    fresh[1:] = (np.diff(labelled.nodes[members]) != 0) | (np.diff(groups[members]) != 0)
    colors = np.empty(n, np.int64)
    colors[members] = np.maximum.accumulate(np.arange(n) * fresh)
    # Each arc is seen from both of its ends, under a different label from each.
    ranks = 2 * np.unique(labelled.arcs, return_inverse=True)[1].astype(np.int64)
    ends = np.concatenate([graph.sources, graph.targets])
    csr = compress(ends, np.roll(ends, graph.num_arcs), (n, n))
    codes = np.concatenate([ranks, ranks + 1])[csr.order] << 32 | csr.indices
    rounds, apart = refine(csr.indptr, codes, members, colors, sides, rounds)
    return colors, rounds, apart


def _checked_rounds(rounds: int | None) -> int:
    if rounds is None:
        return -1
    require_count("rounds", rounds, least=0)
    return int(rounds)


def colors(
    graph: Graph | GraphCollection,
    *,
    node_labels: Any = None,
    edge_labels: Any = None,
    rounds: int | None = None,
) -> np.ndarray:
    """A number for each node, the same for two nodes just when refinement does not part them.

    Colours are numbered as they first appear, and are shared by the graphs of a batch.

    Args:
        node_labels, edge_labels: a value, or a row of values, for each node and for each arc.
        rounds: at most this many. Without it, refinement goes on until nothing changes.

    >>> colors(Graph.from_edges([(0, 1), (1, 2), (2, 3), (3, 4)])).tolist()
    [0, 1, 2, 1, 0]
    """
    labelled = Labelled.of(graph, node_labels, edge_labels)
    groups = np.zeros(labelled.graph.num_nodes, np.int64)
    found = _refined(labelled, groups, rounds=_checked_rounds(rounds))[0]
    _, firsts, numbers = np.unique(found, return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[numbers]


def graph_hash(
    graph: Graph | GraphCollection,
    *,
    node_labels: Any = None,
    edge_labels: Any = None,
    rounds: int | None = None,
) -> Any:
    """16 hexadecimal digits, the same for graphs that refinement does not tell apart.

    A hash is the same in every process. Several graphs give a list of them. The arguments
    are those of `colors`; hashes made with different `rounds` cannot be compared.
    """
    labelled = Labelled.of(graph, node_labels, edge_labels)
    offsets = labelled.graph.offsets
    if _checked_rounds(rounds) < 0:
        # Stable colours do not depend on the nodes' order. One more round takes in how they link.
        owners = graph_numbers(labelled.graph)
        places = _refined(labelled, owners)[0] - offsets[owners]
        join_hashes(labelled.nodes, places.view(np.uint64))
        rounds = 1
    for names in labelled.rounds(rounds or 0):
        last = names
    sums = np.diff(np.append(np.uint64(0), last.cumsum())[offsets])
    hashes = [f"{value:016x}" for value in sums.tolist()]
    return hashes[0] if len(hashes) == 1 else hashes


@dataclass(frozen=True)
class Comparison:
    """What the test found.

    Attributes:
        different: true proves that the graphs are not isomorphic. False proves nothing.
        round: the one that told them apart, where 0 is the count of nodes and their labels; or the
            one after which the colours were stable.
    """

    different: bool
    round: int

    @property
    def result(self) -> str:
        return "not isomorphic" if self.different else "WL cannot tell"

    def __str__(self) -> str:
        if not self.different:
            return f"{self.result}: the colours are stable after round {self.round}, and agree."
        what = "colours" if self.round else "nodes or of their labels"
        return f"{self.result}: the counts of {what} differ in round {self.round}."


def compare(
    first: Graph | GraphCollection,
    second: Graph | GraphCollection,
    *,
    node_labels: tuple[Any, Any] = (None, None),
    edge_labels: tuple[Any, Any] = (None, None),
) -> Comparison:
    """The WL test of two graphs. The labels are pairs, with one entry for each graph.

    >>> path = Graph.from_edges([(0, 1), (1, 2), (2, 3)])
    >>> compare(path, Graph.from_edges([(0, 1), (0, 2), (0, 3)]))
    Comparison(different=True, round=1)
    """
    if len(node_labels) != 2 or len(edge_labels) != 2:
        raise EdgewiseError("node_labels and edge_labels are pairs, with an entry for each graph.")
    a, b = map(Labelled.of, (first, second), node_labels, edge_labels)
    if a.graph.num_graphs != 1 or b.graph.num_graphs != 1:
        raise EdgewiseError("compare takes one graph on each side. graph_hash takes many.")
    require_alike(a.parts, b.parts)
    both = Labelled(
        Graph.batch([a.graph, b.graph]), np.append(a.nodes, b.nodes), np.append(a.arcs, b.arcs)
    )
    sides = np.repeat(np.array([1, -1], np.int64), [a.graph.num_nodes, b.graph.num_nodes])
    _, rounds, different = _refined(both, np.zeros_like(sides), sides)
    return Comparison(different, rounds)
