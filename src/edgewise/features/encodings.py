"""Positional encodings: features that tell a network where in the graph a node is."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from edgewise._feedback import notice, require_choice, require_count
from edgewise.embed.spectral import SpectralEmbedding
from edgewise.embed.walks import Walker
from edgewise.features.matrix import Matrix, side_by_side
from edgewise.features.scaling import Scaling
from edgewise.graph import Graph
from edgewise.graph.normalize import reciprocal
from edgewise.runs.folder import Arrays
from edgewise.spectral._eigen import by_component, require_room
from edgewise.spectral._laplacian import adjacency
from edgewise.spectral._polynomials import Polynomials

ENCODINGS = ("laplacian", "random-walk")
# Multiply-adds, beyond which return chances are counted from walks.
_MOST_EXACT_WORK = 5e10
_PROBES_AT_ONCE = 64
_WALKS = 200
_STEPS_AT_ONCE = 1 << 24


def laplacian_encoding(graph: Graph, count: int = 16) -> np.ndarray:
    """(nodes, count): the lowest normalized eigenvectors of each node's own component.

    The one that only marks the component is left out, and each has a mean square of 1. A component
    with too few has zeros for the rest. So a graph gets the same rows alone as in a batch. An
    eigenvector's sign is a convention, so flip signs at random to train across graphs.
    """
    require_count("count", count, most=2048)
    adjacency(graph)
    require_room(graph, count, count + 1)
    out = np.zeros((graph.num_nodes, count), np.float32)
    for nodes, _, vectors in by_component(graph, "normalized", count + 1):
        out[nodes, : vectors.shape[1] - 1] = vectors[:, 1:] * len(nodes) ** 0.5
    return out


def _exact_returns(links: Any, places: np.ndarray, steps: int) -> np.ndarray:
    """Probe c starts at node c of every component at once, so many small ones cost little."""
    step, out = Polynomials(links, np.float32), np.zeros((len(places), steps), np.float32)
    for first in range(0, places.max(initial=-1) + 1, _PROBES_AT_ONCE):
        nodes = np.flatnonzero((places >= first) & (places < first + _PROBES_AT_ONCE))
        probes = np.zeros((len(places), places[nodes].max() - first + 1), np.float32)
        probes[nodes, places[nodes] - first] = 1
        for k, reached in enumerate(step.powers(probes, steps)):
            out[nodes, k] = reached[nodes, places[nodes] - first]
    return out


def _counted_returns(graph: Graph, nodes: np.ndarray, steps: int) -> np.ndarray:
    notice(
        f"The graph is large, so its random-walk encoding is counted from {_WALKS} walks a node."
    )
    walker, size, parts = Walker(graph), _STEPS_AT_ONCE // (_WALKS * steps), []
    for at in range(0, len(nodes), size):
        walks = walker.walk(np.repeat(nodes[at : at + size], _WALKS), steps + 1, 0, at * _WALKS)
        parts.append((walks[:, 1:] == walks[:, :1]).reshape(-1, _WALKS, steps).mean(axis=1))
    return np.concatenate(parts)


def random_walk_encoding(graph: Graph, steps: int = 16) -> np.ndarray:
    """(nodes, steps): the chance that a walk from a node is back there after 1, 2, ... steps.

    Walks follow weight and direction. The chances are exact, except in components so large that
    they are counted from seeded walks, with a notice.

    >>> random_walk_encoding(Graph.from_edges([(0, 1), (1, 2), (2, 0)]), 3)[0].tolist()
    [0.0, 0.5, 0.25]
    """
    require_count("steps", steps, most=1000)
    links = graph.to_scipy()
    links.data *= np.repeat(reciprocal(graph.out_degrees), np.diff(links.indptr))
    # A walk that comes back has stayed within one strongly connected component.
    owners = connected_components(links, connection="strong")[1]
    sizes = np.bincount(owners)
    order = np.lexsort((owners, sizes[owners]))
    work = np.cumsum(1.0 + np.diff(links.indptr)[order]) * sizes[owners[order]] * steps
    exact = ~np.isin(owners[order], owners[order[work > _MOST_EXACT_WORK]])
    nodes, out = order[exact], np.empty((graph.num_nodes, steps), np.float32)
    part = links[nodes][:, nodes].tocoo()
    part.data *= owners[nodes[part.row]] == owners[nodes[part.col]]
    _, firsts, which = np.unique(owners[nodes], return_index=True, return_inverse=True)
    out[nodes] = _exact_returns(part.tocsr(), np.arange(len(nodes)) - firsts[which], steps)
    if not exact.all():
        out[order[~exact]] = _counted_returns(graph, order[~exact], steps)
    return out


@dataclass
class Encodings:
    """The encodings that a node estimator adds to its inputs.

    Eigenvectors turn and flip when a graph changes, so those of the training graph are kept, and
    new nodes are folded in.
    """

    scalings: list[Scaling]
    embedding: SpectralEmbedding | None

    @classmethod
    def fit(cls, graph: Graph, kinds: list[str], train: np.ndarray) -> Encodings:
        for kind in kinds:
            require_choice("graph_features", kind, ENCODINGS)
        returns = _returns(graph)[train].T if "random-walk" in kinds else []
        embedding = SpectralEmbedding().fit(graph) if "laplacian" in kinds else None
        return cls([Scaling.fit(column) for column in returns], embedding)

    def added(self, graph: Graph, inputs: dict[str, Matrix]) -> dict[str, Matrix]:
        """Each input with the encodings after it, in rows of about unit length, as a bag's are."""
        blocks = [] if self.embedding is None else [self.embedding.transform(graph)]
        if self.scalings:
            columns = [scale(c) for scale, c in zip(self.scalings, _returns(graph).T, strict=True)]
            blocks.append(np.stack(columns, axis=1) / len(columns) ** 0.5)
        if not blocks:
            return inputs
        return {name: side_by_side([x, *blocks], graph.num_nodes) for name, x in inputs.items()}

    def pack(self) -> tuple[list[dict[str, Any]], Arrays]:
        arrays = {} if self.embedding is None else {"eigenvectors": self.embedding.vectors_}
        return [asdict(scaling) for scaling in self.scalings], arrays

    @classmethod
    def unpack(cls, scalings: list[dict[str, Any]], arrays: Arrays, graph: Graph) -> Encodings:
        embedding = None
        if "eigenvectors" in arrays:
            embedding = SpectralEmbedding._restored({}, {"vectors": arrays["eigenvectors"]}, graph)
        return cls([Scaling(**scaling) for scaling in scalings], embedding)


def _returns(graph: Graph) -> np.ndarray:
    return graph._cached("returns", lambda: random_walk_encoding(graph).astype(np.float64).round(5))
