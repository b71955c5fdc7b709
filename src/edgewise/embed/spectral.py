"""Vectors from the eigenvectors of the regularised Laplacian."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from edgewise.embed.base import Embedding, spread_outward
from edgewise.embed.search import unit_rows
from edgewise.graph import Graph, derive
from edgewise.runs.folder import Arrays
from edgewise.spectral import eigenpairs
from edgewise.spectral._laplacian import adjacency

_USUAL_DIMENSIONS = 64


@dataclass(eq=False, repr=False)
class SpectralEmbedding(Embedding):
    """The lowest eigenvectors of the "regularized" Laplacian, with each row brought to unit length.

    The lowest eigenvectors of a plain Laplacian only mark small components and dangling trees.
    Adding the mean degree to every degree puts the large communities first (Qin and Rohe, 2013).
    A component too small to have one of these eigenvectors is given a fixed direction of its own.

    Args:
        dimensions: 64 unless given, or a quarter of the nodes if that is less.

    Attributes:
        vectors_, ids_: a row for each node. That of an isolated node is zero.
    """

    dimensions: int | None = None  # type: ignore[assignment]
    _: KW_ONLY
    threads: int | None = None

    def _check_dimensions(self) -> None:
        if self.dimensions is not None:
            super()._check_dimensions()

    def _learn(self, graph: Graph) -> Arrays:
        count = self.dimensions or min(_USUAL_DIMENSIONS, max(2, graph.num_nodes // 4))
        vectors = eigenpairs(graph, count, "regularized").vectors
        isolated, empty = derive.is_isolated(graph), ~vectors.any(axis=1)
        owners = connected_components(adjacency(graph), directed=False)[1]
        components, which = np.unique(owners[empty], return_inverse=True)
        vectors[empty] = np.random.default_rng(0).normal(size=(len(components), count))[which]
        vectors[isolated] = 0
        return {"vectors": np.ascontiguousarray(unit_rows(vectors), np.float32)}

    def _fold_in(self, graph: Graph) -> np.ndarray:
        known = len(self.vectors_)
        vectors = np.pad(self.vectors_, ((0, graph.num_nodes - known), (0, 0)))
        spread_outward(graph, ~derive.is_isolated(self.graph_), known, (vectors,))
        return unit_rows(vectors[known:])
