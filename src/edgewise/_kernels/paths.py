"""Short paths between nodes, on the CSR of a simple undirected graph."""

from __future__ import annotations

import numpy as np
from numpy import ndarray

from edgewise._kernels.jit import allocating_kernel, kernel, shared
from edgewise._kernels.ranking import replace_least

# A path of three steps through a busier node says little, and such paths are most of the work.
BUSIEST = 500


@shared
def _pour(nodes: ndarray, amount: float, mass: ndarray, touched: ndarray, count: int) -> int:
    """Adds a positive amount to each node, and lists in `touched` those that had none."""
    for node in nodes:
        touched[count] = node
        count += mass[node] == 0
        mass[node] += amount
    return count


@allocating_kernel
def count_paths(
    start: int,
    stop: int,
    indptr: ndarray,
    indices: ndarray,
    shares: ndarray,
    first: ndarray,
    second: ndarray,
    longer: bool,
    out: ndarray,
) -> None:
    """For each pair, the sums of `shares[:, :3]` over its common neighbours.

    With `longer`, column 3 sums shares[u, 3] * shares[v, 3] over the paths first-u-v-second. Work
    is shared by pairs that have the same first node and come together.
    """
    size = indptr.size - 1
    owner, mass = np.full(size, -1, np.int32), np.zeros(size, np.float32)
    touched, count, current = np.empty(size + 1, np.int32), 0, -1
    for pair in range(start, stop):
        if first[pair] != current:
            for node in touched[:count]:
                mass[node] = 0
            current, count = first[pair], 0
            for middle in indices[indptr[current] : indptr[current + 1]]:
                owner[middle] = current
                if longer and shares[middle, 3] > 0:
                    beyond = indices[indptr[middle] : indptr[middle + 1]]
                    count = _pour(beyond, shares[middle, 3], mass, touched, count)
        for middle in indices[indptr[second[pair]] : indptr[second[pair] + 1]]:
            if owner[middle] == current:
                for kind in range(3):
                    out[pair, kind] += shares[middle, kind]
            out[pair, 3] += mass[middle] * shares[middle, 3]


@kernel
def spread_twice(
    start: int,
    stop: int,
    indptr: ndarray,
    indices: ndarray,
    shares: ndarray,
    sources: ndarray,
    out: ndarray,
) -> None:
    """out[i, x] gains the share of each neighbour that x has in common with sources[i]."""
    for row in range(start, stop):
        own = out[row]
        for middle in indices[indptr[sources[row]] : indptr[sources[row] + 1]]:
            for node in indices[indptr[middle] : indptr[middle + 1]]:
                own[node] += shares[middle]


@shared
def _take_best(
    mass: ndarray, touched: ndarray, barred: ndarray, source: int, values: ndarray, picks: ndarray
) -> None:
    """Fills the heap with the nodes of most mass that are not barred, and clears the mass."""
    for node in touched:
        if mass[node] > values[0] and barred[node] != source:
            replace_least(values, picks, mass[node], node)
        mass[node] = 0


@allocating_kernel
def find_near(
    start: int, stop: int, indptr: ndarray, indices: ndarray, sources: ndarray, picks: ndarray
) -> None:
    """picks[i, 0] gets the likeliest ends of two random steps from sources[i].

    picks[i, 1] gets the likeliest other ends of a third step from those. Neither holds the source
    or a neighbour of it. `picks` starts at -1.
    """
    size = indptr.size - 1
    barred, mass = np.full(size, -1, np.int32), np.zeros(size, np.float32)
    touched, values = np.empty(size + 1, np.int32), np.empty(picks.shape[1:], np.float32)
    for row in range(start, stop):
        source, count = sources[row], 0
        barred[source], values[:] = source, 0
        for middle in indices[indptr[source] : indptr[source + 1]]:
            barred[middle], beyond = source, indices[indptr[middle] : indptr[middle + 1]]
            count = _pour(beyond, np.float32(1 / beyond.size), mass, touched, count)
        _take_best(mass, touched[:count], barred, source, values[0], picks[row, 0])
        count = 0
        for slot, middle in enumerate(picks[row, 0]):
            if middle >= 0:
                barred[middle], beyond = source, indices[indptr[middle] : indptr[middle + 1]]
                if beyond.size <= BUSIEST:
                    amount = np.float32(values[0, slot] / beyond.size)
                    count = _pour(beyond, amount, mass, touched, count)
        _take_best(mass, touched[:count], barred, source, values[1], picks[row, 1])
