"""Pairs that are not edges."""

from __future__ import annotations

import math

import numpy as np

from edgewise.links.edges import Links

# A round finds at least 39% of the pairs still wanted, even when they are the last ones left.
_MOST_ROUNDS = 64
_TRIES_IN_GROUP = 8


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

    def like(
        self, edges: Links, rng: np.random.Generator, groups: np.ndarray | None = None
    ) -> tuple[Links, np.ndarray]:
        """A pair for each edge that has room for one, and which edges those are.

        In a plain graph it is any pair. Otherwise it is the edge with another target. With a
        small number for each target in `groups`, a new end is from the old one's group.
        """
        sources, targets = self.space.shape
        first = np.zeros(len(edges), np.int64) if self.space.plain else edges.queries * targets
        last = first + (sources * targets if self.space.plain else targets)
        low, high = (key - self._taken.searchsorted(key) for key in (first, last))
        served = np.flatnonzero(low < high)
        ranks = rng.integers(low[served], high[served])
        keys = ranks + self._free_below.searchsorted(ranks, "right")
        if groups is not None and groups.min() < groups.max():
            self._redraw(keys, edges[served], rng, groups)
        return self.space.from_keys(keys), served

    def _redraw(
        self, keys: np.ndarray, edges: Links, rng: np.random.Generator, groups: np.ndarray
    ) -> None:
        """Where a group has next to no room, the key stays as it is."""
        order, bounds = np.argsort(groups), np.append(0, np.cumsum(np.bincount(groups)))

        def peers(nodes: np.ndarray) -> np.ndarray:
            return order[rng.integers(bounds[groups[nodes]], bounds[groups[nodes] + 1])]

        waiting = np.arange(len(edges))
        for _ in range(_TRIES_IN_GROUP):
            old = edges[waiting]
            sources = peers(old.sources) if self.space.plain else old.sources
            pairs = Links(self.space, sources, peers(old.targets), old.relations)
            free = self.holds(pairs)
            keys[waiting[free]], waiting = pairs.keys[free], waiting[~free]


def distinct_non_edges(
    known: Links, edges: Links, rng: np.random.Generator, groups: np.ndarray | None = None
) -> tuple[Links, np.ndarray]:
    """`NonEdges.like`, with no pair twice. Where they run out, the earlier edges are served."""
    found, served = known[:0], np.empty(0, np.int64)
    waiting = np.arange(len(edges))
    for _ in range(_MOST_ROUNDS):
        pairs, owners = NonEdges(known + found).like(edges[waiting], rng, groups)
        fresh = np.unique(pairs.edge_keys, return_index=True)[1]
        found, served = found + pairs[fresh], np.append(served, waiting[owners[fresh]])
        if not len(waiting := np.delete(waiting[owners], fresh)):
            break
    return found, served


def by_history(*seen: Links) -> np.ndarray:
    """For each target, how many of these sets of edges lack it.

    Where only an edge list names the nodes, one with no edge in sight must have a hidden one.
    Non-edges drawn within these groups have such ends as often, so that tells nothing.
    """
    lacking = np.ones((len(seen), seen[0].space.shape[1]), np.int64)
    for row, edges in zip(lacking, seen, strict=True):
        row[edges.targets] = 0
        if not edges.space.two_sided:
            row[edges.sources] = 0
    return lacking.sum(axis=0)
