"""Counts and moves on the CSR matrix of an undirected graph."""

from __future__ import annotations

import numpy as np
from numpy import ndarray

from edgewise._kernels.jit import allocating_kernel


@allocating_kernel
def count_triangles(indptr: ndarray, indices: ndarray, out: ndarray) -> None:
    """Each edge is given once, from the end of lower degree, which keeps hubs' rows short."""
    marked = np.full(out.size, -1, np.int64)
    for node in range(out.size):
        for entry in range(indptr[node], indptr[node + 1]):
            marked[indices[entry]] = node
        for entry in range(indptr[node], indptr[node + 1]):
            second = indices[entry]
            for other in range(indptr[second], indptr[second + 1]):
                if marked[indices[other]] == node:
                    out[node] += 1
                    out[second] += 1
                    out[indices[other]] += 1


@allocating_kernel
def move_nodes(
    indptr: ndarray,
    indices: ndarray,
    weights: ndarray,
    shares: ndarray,
    labels: ndarray,
    volumes: ndarray,
    sizes: ndarray,
) -> int:
    """Moves each node to the neighbouring cluster that raises modularity most. Returns the moves.

    Weights add up to 1, and `shares` and `volumes` are their totals by node and by cluster. No
    cluster is emptied.
    """
    links, moves = np.zeros(volumes.size), 0
    for node in range(labels.size):
        own = best = labels[node]
        if sizes[own] == 1:
            continue
        for entry in range(indptr[node], indptr[node + 1]):
            if indices[entry] != node:
                links[labels[indices[entry]]] += weights[entry]
        volumes[own] -= shares[node]
        most = links[own] - shares[node] * volumes[own] + 1e-9 * shares[node]
        for entry in range(indptr[node], indptr[node + 1]):
            label = labels[indices[entry]]
            gain = links[label] - shares[node] * volumes[label]
            if gain > most:
                best, most = label, gain
        for entry in range(indptr[node], indptr[node + 1]):
            links[labels[indices[entry]]] = 0
        volumes[best] += shares[node]
        sizes[own] -= 1
        sizes[best] += 1
        labels[node] = best
        moves += best != own
    return moves
