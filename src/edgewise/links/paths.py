"""Counts of the short paths between two nodes, which say most of what shape says about a link."""

from __future__ import annotations

import numpy as np

from edgewise._kernels import paths as kernels
from edgewise._kernels.threads import over_range
from edgewise.graph import Graph
from edgewise.graph.normalize import reciprocal

KINDS = ("common neighbours", "Adamic-Adar", "resource allocation")


class Paths:
    """`graph` is simple and undirected. Its weights are not used."""

    def __init__(self, graph: Graph) -> None:
        self._csr = graph._incoming[:2]
        self.degrees = degrees = np.diff(self._csr[0])
        share = reciprocal(degrees)
        columns = [np.ones(len(degrees)), reciprocal(np.log(np.maximum(degrees, 1))), share]
        columns.append(np.sqrt(share) * (degrees <= kernels.BUSIEST))
        self._shares = np.stack(columns, axis=1, dtype=np.float32)
        # Two steps from an average node, at some tens of cycles for each scattered write.
        self._cost = 16 * int(np.square(degrees, dtype=np.float64).mean() + 1)

    def between(self, a: np.ndarray, b: np.ndarray, longer: bool = False) -> np.ndarray:
        """A column for each of `KINDS`, and with `longer` one for the paths of three steps.

        Such a path counts 1 / sqrt(the product of its middle nodes' degrees) (Kovacs et al., 2019).
        """
        # The busier end is walked once for all its pairs, and the other end once for each.
        swap = (self.degrees[a] < self.degrees[b]) | (
            (self.degrees[a] == self.degrees[b]) & (a < b)
        )
        first, second = np.where(swap, b, a), np.where(swap, a, b)
        order, found = np.argsort(first), np.zeros((len(a), 4), np.float32)
        inputs = (*self._csr, self._shares, first[order], second[order], longer, found)
        over_range(kernels.count_paths, len(a), 16 * int(self.degrees.mean() + 1), *inputs)
        out = np.empty_like(found)
        out[order] = found
        return out[:, : 3 + longer]

    def from_each(self, sources: np.ndarray, kind: int) -> np.ndarray:
        """One of `KINDS` between each source and every node."""
        out = np.zeros((len(sources), len(self.degrees)), np.float32)
        inputs = (*self._csr, self._shares[:, kind].copy(), sources, out)
        over_range(kernels.spread_twice, len(sources), self._cost, *inputs)
        return out

    def near(self, sources: np.ndarray, count: int) -> np.ndarray:
        """For each source, up to `count` nodes two steps away and as many at three. -1 pads."""
        picks = np.full((len(sources), 2, count), -1, np.int32)
        over_range(kernels.find_near, len(sources), self._cost, *self._csr, sources, picks)
        return picks.reshape(len(sources), -1)
