"""Measures of over-smoothing: how alike the nodes' rows become, layer by layer."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import polars as pl
import torch
from scipy.sparse.csgraph import dijkstra
from torch import Tensor

from edgewise._feedback import require_count
from edgewise.graph import Graph
from edgewise.graph.checks import node_numbers
from edgewise.graph.normalize import reciprocal
from edgewise.ops import map_edges
from edgewise.ops._checks import require_floats, require_node_rows, require_whole_graph
from edgewise.ops._wiring import arc_weights

__all__ = ["by_layer", "dirichlet_energy", "mean_distance", "receptive_field"]

_MOST_COMPARED_ROWS = 4096


def dirichlet_energy(graph: Graph, x: Tensor, *, normalized: bool = True) -> Tensor:
    """Half the sum over arcs j -> i of w |x[i] / sqrt(d[i]) - x[j] / sqrt(d[j])|^2

    d is the in-degree with GCN's self-loops, so the energy is zero just where GCN's propagation
    changes nothing. Without `normalized` d is 1, which gives x^T L x on an undirected graph.
    """
    require_whole_graph(graph, "the energy")
    require_node_rows(graph, "x", x)
    x = x[:, None] if x.ndim == 1 else x.flatten(1)
    if normalized:
        x = x * x.new_tensor(np.sqrt(reciprocal(graph.with_self_loops().in_degrees)))[:, None]
    squares = map_edges(graph, lambda x_i, x_j: (x_i - x_j).square().sum(1), x)
    return (squares * arc_weights(graph, x)).sum() / 2


def mean_distance(x: Tensor) -> Tensor:
    """The mean Euclidean distance between two different rows; beyond 4,096, of a fixed sample."""
    require_floats("x", x)
    rows = x[np.random.default_rng(0).permutation(len(x))[:_MOST_COMPARED_ROWS]]
    distances = torch.pdist(rows[:, None] if rows.ndim == 1 else rows.flatten(1))
    return distances.sum() / max(len(distances), 1)


@torch.no_grad()
def by_layer(graph: Graph, states: Iterable[Tensor], *, normalized: bool = True) -> pl.DataFrame:
    """`layer,dirichlet_energy,mean_distance` of each state, such as those of `Stack.states`.

    Each state is first scaled to a mean squared row length of 1, so that shrinking is not taken for
    smoothing. The energy is divided by the number of nodes.
    """
    rows = []
    for layer, state in enumerate(states, 1):
        require_node_rows(graph, "Each state", state)
        h = state.cpu().double()
        h = h / (h.square().sum() / len(h)).sqrt().clamp_min(torch.finfo(h.dtype).tiny)
        energy = dirichlet_energy(graph, h, normalized=normalized)
        rows.append((layer, float(energy) / len(h), float(mean_distance(h))))
    return pl.DataFrame(rows, ["layer", "dirichlet_energy", "mean_distance"], orient="row")


def receptive_field(graph: Graph, node: int, depth: int) -> np.ndarray:
    """The numbers of the nodes whose input can reach node number `node` through `depth` layers.

    >>> receptive_field(Graph([0, 1, 2], [1, 2, 3], 4), 2, depth=1).tolist()
    [1, 2]
    """
    require_whole_graph(graph, "a receptive field")
    require_count("depth", depth, least=0)
    start = node_numbers("node", [node], graph.num_nodes)
    backward = graph.to_scipy().T.tocsr()
    backward.eliminate_zeros()
    return np.flatnonzero(
        dijkstra(backward, indices=start[0], unweighted=True, limit=depth) <= depth
    )
