"""Graphs built from points."""

from __future__ import annotations

from typing import Any

import numpy as np

from edgewise._feedback import require_count
from edgewise.graph.checks import as_array
from edgewise.graph.core import Graph


def knn_graph(points: Any, k: int) -> Graph:
    """An arc to each point from each of its `k` nearest others, by Euclidean distance."""
    from sklearn.neighbors import NearestNeighbors

    points = as_array(points)
    require_count("k", k, most=len(points) - 1)
    nearest = NearestNeighbors(n_neighbors=k).fit(points).kneighbors(return_distance=False)
    return Graph(nearest.ravel(), np.repeat(np.arange(len(points)), k), len(points))
