"""Graphs whose weights are the coefficients of a convolution."""

from __future__ import annotations

import numpy as np

from edgewise.graph.core import Graph
from edgewise.graph.derive import weights_or_ones, whole_degrees


def reciprocal(values: np.ndarray) -> np.ndarray:
    """1 / x, and 0 for 0: a node without neighbours sends and receives nothing."""
    return np.divide(1, values, out=np.zeros(values.shape), where=values > 0)


def symmetric(graph: Graph, factor: float = 1.0) -> Graph:
    """factor * D^-1/2 A D^-1/2, where D holds the in-degrees."""

    def build() -> Graph:
        scale = np.sqrt(reciprocal(whole_degrees(graph)[0]))
        weights = scale[graph.sources] * scale[graph.targets] * weights_or_ones(graph)
        return graph._replace(weights=factor * weights)

    return graph._cached(("symmetric", factor), build)
