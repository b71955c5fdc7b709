"""Graphs built from points, or from sizes alone."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from edgewise._feedback import EdgewiseError, require_count, require_positive
from edgewise.graph import derive
from edgewise.graph.checks import as_array
from edgewise.graph.core import Graph

MOST_ARCS = 2**31 - 1


def _points(points: Any) -> np.ndarray:
    array = as_array(points)
    if array.ndim != 2 or array.dtype.kind not in "iuf" or not np.isfinite(array).all():
        raise EdgewiseError(
            f"points has shape {array.shape} and type {array.dtype}, but must be (points, "
            "dimensions), all finite numbers."
        )
    return array


def _offsets(sizes: Any) -> np.ndarray:
    counts = np.atleast_1d(as_array(sizes))
    if counts.ndim != 1 or counts.dtype.kind not in "iu" or (counts < 0).any():
        raise EdgewiseError("sizes must be a count of nodes, or a list with one for each graph.")
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


def _require_room(arcs: float) -> None:
    if arcs > MOST_ARCS:
        raise EdgewiseError(f"That is {arcs:,.0f} arcs, and the limit is {MOST_ARCS:,}.")


def knn_graph(points: Any, k: int) -> Graph:
    """An arc to each point from each of its `k` nearest others, by Euclidean distance."""
    from sklearn.neighbors import NearestNeighbors

    points = _points(points)
    require_count("k", k, most=len(points) - 1)
    nearest = NearestNeighbors(n_neighbors=k).fit(points).kneighbors(return_distance=False)
    return Graph(nearest.ravel(), np.repeat(np.arange(len(points)), k), len(points))


def radius_graph(points: Any, radius: float, sizes: Any = None) -> Graph:
    """An edge between every two points that are at most `radius` apart.

    With `sizes`, the points are those of several graphs in turn, and the result is their batch.
    """
    from scipy.spatial import KDTree

    points = _points(points)
    require_positive("radius", radius)
    offsets = _offsets(len(points) if sizes is None else sizes)
    if offsets[-1] != len(points):
        raise EdgewiseError(f"sizes add up to {offsets[-1]}, but there are {len(points)} points.")
    # One more dimension holds the graphs out of each other's reach.
    apart = np.repeat(np.arange(len(offsets) - 1) * 2.0 * radius, np.diff(offsets))
    tree = KDTree(np.column_stack([points, apart]))
    if np.square(np.diff(offsets), dtype=float).sum() > MOST_ARCS:
        _require_room(tree.count_neighbors(tree, radius) - len(points))
    pairs = tree.query_pairs(radius, output_type="ndarray")
    return derive.mirrored(Graph(pairs[:, 0], pairs[:, 1], len(points)))._replace(offsets=offsets)


def complete_graph(sizes: Any) -> Graph:
    """An edge between every two of `sizes` nodes. A list of sizes gives a batch.

    >>> complete_graph([2, 3])
    Graph(5 nodes, 4 undirected edges, 2 graphs)
    """
    offsets = _offsets(sizes)
    counts = np.diff(offsets)
    _require_room(float((counts * (counts - 1.0)).sum()))
    degrees, firsts = np.repeat(counts - 1, counts), np.repeat(offsets[:-1], counts)
    targets = np.repeat(np.arange(offsets[-1]), degrees)
    sources = np.arange(len(targets)) + (firsts - np.cumsum(degrees) + degrees)[targets]
    graph = Graph(sources + (sources >= targets), targets, offsets[-1])
    return graph._replace(offsets=offsets, directed=False)


def grid_graph(*shape: int) -> Graph:
    """Pixels or voxels, numbered as `ravel` numbers them, each linked to those next to it.

    >>> grid_graph(2, 3)
    Graph(6 nodes, 7 undirected edges)
    """
    for side in shape or [None]:
        require_count("Each side", side)
    _require_room(2.0 * len(shape) * math.prod(shape))
    numbers = np.arange(math.prod(shape)).reshape(shape)
    lines = [np.moveaxis(numbers, axis, 0) for axis in range(len(shape))]
    sources = np.concatenate([line[:-1].ravel() for line in lines])
    targets = np.concatenate([line[1:].ravel() for line in lines])
    return derive.mirrored(Graph(sources, targets, numbers.size))


def grouping(owners: np.ndarray, groups: int, weights: np.ndarray | None = None) -> Graph:
    """Row r sends to `owners[r]`, so that aggregating over this graph reduces rows by group."""
    return Graph([], [], len(owners))._replace(
        sources=np.arange(len(owners), dtype=np.int32),
        targets=owners.astype(np.int32, copy=False),
        weights=weights,
        num_targets=groups,
    )
