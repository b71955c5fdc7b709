"""Structural vectors: what a node's surroundings look like, wherever they are."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from scipy import sparse

from edgewise._kernels.communities import count_triangles
from edgewise.embed.axes import principal_axes
from edgewise.embed.base import Embedding
from edgewise.graph import Graph, derive
from edgewise.graph.normalize import reciprocal
from edgewise.runs.folder import Arrays

_DEGREE_BINS = 20
_CLUSTERING_BINS = 5
_HOP_WEIGHTS = (0.7, 0.5, 0.35)


def _clustering(graph: Graph) -> np.ndarray:
    """The share of each node's pairs of neighbours that are linked."""
    links = derive.symmetric_matrix(graph).tocoo()
    degrees = np.bincount(links.row[links.row != links.col], minlength=graph.num_nodes)
    rank = degrees.argsort(kind="stable").argsort()
    upward = rank[links.row] < rank[links.col]
    rows = sparse.csr_array(
        (links.data[upward], (links.row[upward], links.col[upward])), links.shape
    )
    triangles = np.zeros(graph.num_nodes)
    count_triangles(rows.indptr.astype(np.int64), rows.indices.astype(np.int32), triangles)
    return triangles * reciprocal(degrees * (degrees - 1) / 2)


def _soft_bins(positions: np.ndarray, count: int) -> np.ndarray:
    """Each value shared among the bins near it, so that close values give close rows."""
    distances = np.arange(count) - positions.clip(0, count - 1)[:, None]
    bins = np.exp(-(distances**2), dtype=np.float32)
    return bins / bins.sum(axis=1, keepdims=True)


def _describe(graph: Graph, directed: bool, unit: float) -> np.ndarray:
    """Histograms of degree and clustering, at the node and 1 to 3 steps from it.

    Their square roots are taken, which makes Euclidean distance the Hellinger distance.
    """
    outgoing: Any = graph.to_scipy() / unit
    sides = [outgoing, outgoing.T.tocsr()] if directed else [outgoing]
    own = [_soft_bins(np.log2(1 + side.sum(axis=1)), _DEGREE_BINS) for side in sides]
    own.append(_soft_bins(_clustering(graph) * (_CLUSTERING_BINS - 1), _CLUSTERING_BINS))
    blocks = [np.sqrt(np.hstack(own))]
    for side in sides:
        step = (sparse.diags_array(reciprocal(side.sum(axis=1))) @ side).astype(np.float32)
        around = np.hstack(own)
        for weight in _HOP_WEIGHTS:
            around = step @ around
            blocks.append(weight * np.sqrt(around))
    return np.hstack(blocks)


@dataclass(eq=False, repr=False)
class Roles(Embedding):
    """Vectors under which nodes that play the same part, such as hub, bridge or leaf, are close.

    They are the principal components of what lies within three steps of a node, so they use no
    random numbers, and they carry over to a graph that shares no node with this one.

    Attributes:
        vectors_, ids_: a row for each node. That of an isolated node is zero.
    """

    dimensions: int = 32
    _: KW_ONLY
    threads: int | None = None

    def _learn(self, graph: Graph) -> Arrays:
        weights = derive.weights_or_ones(graph)
        unit = np.median(weights[weights > 0])
        described = _describe(graph, graph.directed, unit)
        mean, axes = principal_axes(described)
        axes = np.pad(axes, ((0, 0), (0, self.dimensions)))[:, : self.dimensions]
        state = {"mean": mean, "axes": axes, "unit": np.array(unit)}
        return state | {"vectors": _project(graph, described, state)}

    def _fold_in(self, graph: Graph) -> np.ndarray:
        described = _describe(graph, self.graph_.directed, float(self._state["unit"]))
        return _project(graph, described, self._state)[self.graph_.num_nodes :]


def _project(graph: Graph, described: np.ndarray, state: Arrays) -> np.ndarray:
    described -= state["mean"]
    described[derive.is_isolated(graph)] = 0
    return described @ state["axes"]
