"""Simple rules that a model must beat to be worth its cost."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from edgewise.graph.normalize import reciprocal
from edgewise.links.edges import Links
from edgewise.links.paths import KINDS, Paths
from edgewise.links.scorers import Scorer, best_columns


class Popularity(Scorer):
    """The share of a relation's edges that go to the target, whatever the source."""

    needs_history = False

    def __init__(self, known: Links) -> None:
        self.space, asked = known.space, known.asked
        shape = (2 * self.space.num_relations, self.space.shape[1])
        shares = reciprocal(np.bincount(asked.relations))[asked.relations].astype(np.float32)
        self._shares = sparse.csr_array((shares, (asked.relations, asked.targets)), shape)
        self._degrees = np.bincount(asked.sources, minlength=self.space.shape[0])

    def rows(self, queries: np.ndarray) -> np.ndarray:
        return self._shares[queries // self.space.shape[0]].toarray()

    def pairs(self, pairs: Links) -> np.ndarray:
        """A plain graph's pairs are compared across sources, so there both ends count."""
        shares = self._shares[pairs.relations, pairs.targets]
        return shares * self._degrees[pairs.sources] if self.space.plain else shares

    def for_newcomers(
        self, relations: np.ndarray, sources: np.ndarray, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `best`, for sources that have no edges to leave out and may have no number."""
        kinds, row = np.unique(relations, return_inverse=True)
        found = best_columns(self.rows(kinds * self.space.shape[0]), count + 1)
        picks, shares = (part[row] for part in found)
        own = (picks == sources[:, None]) & (not self.space.two_sided)
        order = np.argsort(own, axis=1, kind="stable")[:, :count]
        return np.take_along_axis(picks, order, 1), np.take_along_axis(shares, order, 1)


class SharedNeighbours(Scorer):
    """One of `KINDS`, with direction and type ignored."""

    def __init__(self, known: Links, kind: int) -> None:
        self.space, self._paths, self._kind = known.space, Paths(known.graph), kind

    def rows(self, queries: np.ndarray) -> np.ndarray:
        return self._paths.from_each(queries % self.space.shape[0], self._kind)

    def pairs(self, pairs: Links) -> np.ndarray:
        return self._paths.between(pairs.sources, pairs.targets)[:, self._kind]


class ItemNeighbours(Scorer):
    """The sum of the target's cosines with the source's known targets, by who has each."""

    def __init__(self, known: Links) -> None:
        self.space, self._has = known.space, known.matrix().sign()
        scale = np.sqrt(reciprocal(self._has.sum(axis=0))).astype(np.float32)
        self._units = (self._has @ sparse.diags_array(scale)).T.tocsr()

    def rows(self, queries: np.ndarray) -> np.ndarray:
        # Through the sources, so that no table of targets by targets is made.
        overlaps = self._has[queries % self.space.shape[0]] @ self._units
        return np.ascontiguousarray((self._units @ overlaps.T.toarray()).T)


def baselines(known: Links) -> dict[str, Scorer]:
    found: dict[str, Scorer] = {"popularity": Popularity(known)}
    if known.space.two_sided:
        return found | {"item neighbours": ItemNeighbours(known)}
    return found | {name: SharedNeighbours(known, kind) for kind, name in enumerate(KINDS)}


def lack_history(known: Links, queries: np.ndarray) -> np.ndarray:
    """Which queries have a source that no known edge touches."""
    linked = np.zeros(known.space.shape[0], bool)
    linked[known.sources] = True
    if not known.space.two_sided:
        linked[known.targets] = True
    return ~linked[queries % len(linked)]
