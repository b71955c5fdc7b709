"""What every model and baseline is to its callers: a score for a pair, and a row for a query."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from edgewise._kernels.ranking import keep_best
from edgewise._kernels.threads import over_range
from edgewise.links.edges import Links, Space
from edgewise.runs.folder import Arrays

_CELLS_AT_ONCE = 1 << 25


def blocks(count: int, width: int) -> Iterator[slice]:
    """Runs of rows that fit in 128 MB of floats, at `width` for each."""
    step = max(1, _CELLS_AT_ONCE // max(width, 1))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def best_columns(scores: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's best columns and their scores, best first. -1 pads a row that has too few."""
    values = np.full((len(scores), count), -np.inf, np.float32)
    picks = np.full(values.shape, -1, np.int32)
    over_range(keep_best, len(scores), scores.shape[1], scores, values, picks)
    order = np.lexsort((picks, -values))
    return np.take_along_axis(picks, order, 1), np.take_along_axis(values, order, 1)


def strike_known(scores: np.ndarray, queries: np.ndarray, known: Links, own: bool) -> None:
    """Marks each query's known targets with NaN, and with `own` its source as well."""
    scores[known.answers(queries)] = np.nan
    if own and not known.space.two_sided:
        scores[np.arange(len(queries)), queries % known.space.shape[0]] = np.nan


class Scorer:
    """A higher score means a likelier edge. A subclass gives `rows`, and may speed up the rest."""

    space: Space
    # Whether `rows` costs far more than a matrix product.
    costly = False
    # Whether it can rank for a source that has no edges.
    needs_history = True

    def rows(self, queries: np.ndarray) -> np.ndarray:
        """A fresh float32 array with each query's score for every target."""
        raise NotImplementedError

    def pairs(self, pairs: Links) -> np.ndarray:
        queries, row = np.unique(pairs.queries, return_inverse=True)
        out, order = np.empty(len(pairs), np.float32), np.argsort(row)
        for block in blocks(len(queries), sum(self.space.shape)):
            own = order[slice(*row.searchsorted([block.start, block.stop], sorter=order))]
            out[own] = self.rows(queries[block])[row[own] - block.start, pairs.targets[own]]
        return out

    def best(self, queries: np.ndarray, count: int, known: Links) -> tuple[np.ndarray, np.ndarray]:
        """`best_columns` of the queries' rows, without known edges and loops."""
        found = []
        for block in blocks(len(queries), self.space.shape[1]):
            scores = self.rows(queries[block])
            strike_known(scores, queries[block], known, own=True)
            found.append(best_columns(scores, count))
        picks, values = zip(*found, strict=True)
        return np.vstack(picks), np.vstack(values)


@dataclass
class Vectors(Scorer):
    """The dot product of a source's and a target's vector.

    With `relations`, each two floats are a complex number, and the source's vector is first
    multiplied by the relation's. That is ComplEx (Trouillon et al., 2016).
    """

    space: Space
    sources: np.ndarray
    targets: np.ndarray
    relations: np.ndarray | None = None

    def _asking(self, queries: np.ndarray) -> np.ndarray:
        relations, sources = np.divmod(queries, self.space.shape[0])
        if self.relations is None:
            return self.sources[sources]
        turned = self.sources[sources].view(np.complex64) * self.relations[relations].view(
            np.complex64
        )
        return turned.view(np.float32)

    def rows(self, queries: np.ndarray) -> np.ndarray:
        return self._asking(queries) @ self.targets.T

    def pairs(self, pairs: Links) -> np.ndarray:
        out, queries = np.empty(len(pairs), np.float32), pairs.queries
        for block in blocks(len(pairs), 4 * self.targets.shape[1]):
            ends = self._asking(queries[block]), self.targets[pairs.targets[block]]
            out[block] = np.einsum("ij,ij->i", *ends)
        return out

    def pack(self) -> Arrays:
        """One side's vectors are stored once."""
        arrays = {"sources": self.sources, "relations": self.relations}
        arrays["targets"] = self.targets if self.space.two_sided else None
        return {name: array for name, array in arrays.items() if array is not None}

    @classmethod
    def unpack(cls, space: Space, arrays: Arrays) -> Vectors:
        sources = arrays["sources"]
        return cls(space, sources, arrays.get("targets", sources), arrays.get("relations"))
