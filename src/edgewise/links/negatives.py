"""Pairs that are not edges."""

from __future__ import annotations

import math

import numpy as np

from edgewise.links.edges import Links

# A round finds at least 39% of the pairs still wanted, even when they are the last ones left.
_MOST_ROUNDS = 64


class NonEdges:
    """Draws evenly from the pairs that `edges` leaves free, without rejection, however few."""

    def __init__(self, edges: Links) -> None:
        self.space, keys = edges.space, [edges.keys]
        if not self.space.directed:
            keys.append(edges.reversed().keys)
        if self.space.plain:
            keys.append(np.arange(self.space.shape[0]) * (self.space.shape[0] + 1))
        self._taken = np.unique(np.concatenate(keys))
        self.count = self.space.num_relations * math.prod(self.space.shape) - len(self._taken)
        self._free_below = self._taken - np.arange(len(self._taken))

    def holds(self, pairs: Links) -> np.ndarray:
        keys = pairs.keys
        return self._taken.take(self._taken.searchsorted(keys), mode="clip") != keys

    def like(self, edges: Links, rng: np.random.Generator) -> tuple[Links, np.ndarray]:
        """A pair for each edge that has room for one, and which edges those are.

        In a plain graph it is any pair. Otherwise it is the edge with another target.
        """
        sources, targets = self.space.shape
        first = np.zeros(len(edges), np.int64) if self.space.plain else edges.queries * targets
        last = first + (sources * targets if self.space.plain else targets)
        low, high = (key - self._taken.searchsorted(key) for key in (first, last))
        served = np.flatnonzero(low < high)
        ranks = rng.integers(low[served], high[served])
        return self.space.from_keys(ranks + self._free_below.searchsorted(ranks, "right")), served


def distinct_non_edges(
    known: Links, edges: Links, rng: np.random.Generator
) -> tuple[Links, np.ndarray]:
    """`NonEdges.like`, with no pair twice. Where they run out, the earlier edges are served."""
    found, served = known[:0], np.empty(0, np.int64)
    waiting = np.arange(len(edges))
    for _ in range(_MOST_ROUNDS):
        pairs, owners = NonEdges(known + found).like(edges[waiting], rng)
        fresh = np.unique(pairs.edge_keys, return_index=True)[1]
        found, served = found + pairs[fresh], np.append(served, waiting[owners[fresh]])
        if not len(waiting := np.delete(waiting[owners], fresh)):
            break
    return found, served
