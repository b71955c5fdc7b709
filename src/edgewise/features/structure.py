"""Numbers that describe a node's place in the graph, for nodes that have no features."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from edgewise.graph import Graph
from edgewise.graph.normalize import reciprocal

_DAMPING = 0.85
_PAGERANK_STEPS = 30


def describe_nodes(graph: Graph) -> np.ndarray:
    """Log degrees and PageRank, with their mean and spread over each node's in-neighbours.

    None depends on the size of the graph, so a model carries over to another one.
    """
    incoming = graph.to_scipy().T.tocsr()
    rank, share = np.ones(graph.num_nodes), reciprocal(graph.out_degrees)
    for _ in range(_PAGERANK_STEPS):
        rank = 1 - _DAMPING + _DAMPING * (incoming @ (rank * share))
    own = np.log1p([graph.in_degrees, graph.out_degrees, np.diff(incoming.indptr), rank]).T
    average = sparse.diags_array(reciprocal(graph.in_degrees)) @ incoming
    mean = average @ own
    spread = np.sqrt(np.maximum(average @ own**2 - mean**2, 0))
    # Rounding error would otherwise be scaled up into a feature on a regular graph.
    return np.hstack([own, mean, spread]).round(5)
