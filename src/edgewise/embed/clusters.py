"""Clusters from vectors."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import silhouette_score
from threadpoolctl import threadpool_limits

from edgewise._feedback import counted, notice, progress, require_count
from edgewise._kernels.communities import move_nodes
from edgewise.embed.base import Embedding
from edgewise.embed.roles import Roles
from edgewise.embed.search import unit_rows
from edgewise.embed.spectral import SpectralEmbedding
from edgewise.graph import Graph
from edgewise.graph.ids import ids_as_column

_MOST_COMMUNITIES_TRIED = 512
_MOST_ROLES_TRIED = 16
_FITTED_POINTS = 20_000
_SILHOUETTE_POINTS = 3000
_MOST_SWEEPS = 30
# The search ends after this many cluster counts in a row bring no gain.
_PATIENCE = 3


def _shares(graph: Graph) -> Any:
    """The undirected weights, scaled to add up to 1. A loop counts at both of its ends."""
    links = graph.to_scipy()
    links = links + (links.T if graph.directed else sparse.diags_array(links.diagonal()))
    links.eliminate_zeros()
    return links.tocsr() / links.sum()


def _modularity(links: Any, labels: np.ndarray) -> float:
    inside = np.repeat(labels, np.diff(links.indptr)) == labels[links.indices]
    return float(links.data[inside].sum() - np.square(np.bincount(labels, links.sum(axis=1))).sum())


def modularity(graph: Graph, labels: np.ndarray) -> float:
    """Newman's modularity, with direction ignored."""
    return _modularity(_shares(graph), labels)


def _k_means(points: np.ndarray, count: int, seed: int, starts: int) -> np.ndarray:
    sample = np.random.default_rng(seed).permutation(len(points))[: max(_FITTED_POINTS, 4 * count)]
    # On several threads, k-means adds up its centres in an order that varies.
    with (
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        model = KMeans(count, n_init=starts, max_iter=30, random_state=seed).fit(points[sample])
        return model.predict(points).astype(np.int64)


def _refined(links: Any, labels: np.ndarray) -> np.ndarray:
    """K-means draws straight borders. Single moves let them follow the edges."""
    shares = links.sum(axis=1)
    csr = (links.indptr.astype(np.int64), links.indices.astype(np.int32), links.data)
    volumes, sizes = np.bincount(labels, shares), np.bincount(labels)
    for _ in range(_MOST_SWEEPS):
        if not move_nodes(*csr, shares, labels, volumes, sizes):
            break
    return labels


def _connected(links: Any, labels: np.ndarray) -> np.ndarray:
    """Splits each cluster into its connected parts, which never lowers modularity."""
    inside = links.copy()
    inside.data *= np.repeat(labels, np.diff(links.indptr)) == labels[links.indices]
    inside.eliminate_zeros()
    return connected_components(inside, directed=False)[1].astype(np.int64)


def _best(counts: list[int], attempt: Callable[[int], tuple[float, np.ndarray]]) -> np.ndarray:
    (best, labels), best_at = attempt(counts[0]), 0
    with progress("Choosing the number of clusters", len(counts)) as show:
        for index, count in enumerate(counts[1:], 1):
            score, candidate = attempt(count)
            if score > best:
                best, labels, best_at = score, candidate, index
            elif index - best_at >= _PATIENCE:
                break
            show(index + 1, f"{count} tried")
    return labels


def _communities(model: Embedding, count: int | None, seed: int) -> np.ndarray:
    links, every = _shares(model.graph_), unit_rows(model.vectors_)

    def k_means(count: int, starts: int) -> np.ndarray:
        # K communities lie in the first K eigenvectors, and the later ones blur them.
        spectral = isinstance(model, SpectralEmbedding)
        return _k_means(unit_rows(every[:, :count]) if spectral else every, count, seed, starts)

    if count is not None:
        return _refined(links, k_means(count, starts=4))

    def attempt(count: int) -> tuple[float, np.ndarray]:
        labels = _refined(links, _connected(links, k_means(count, starts=1)))
        labels = _connected(links, labels)
        return _modularity(links, labels), labels

    most = min(len(every), _MOST_COMMUNITIES_TRIED)
    return _best(sorted({min(round(1.4**step), most) for step in range(20)}), attempt)


def _roles(points: np.ndarray, count: int | None, seed: int) -> np.ndarray:
    """Nodes of one role are seldom linked, so the silhouette stands in for modularity."""
    if count is not None:
        return _k_means(points, count, seed, starts=4)
    points = points.round(4)
    sample = np.random.default_rng(seed).permutation(len(points))[:_SILHOUETTE_POINTS]

    def attempt(count: int) -> tuple[float, np.ndarray]:
        labels = _k_means(points, count, seed, starts=4)
        defined = 1 < len(np.unique(labels[sample])) < len(sample)
        return (silhouette_score(points[sample], labels[sample]) if defined else -math.inf), labels

    most = min(len(np.unique(points[sample], axis=0)), _MOST_ROLES_TRIED)
    return _best(list(range(min(2, most), most + 1)), attempt)


def cluster(model: Embedding, clusters: int | None = None, *, seed: int = 0) -> pl.DataFrame:
    """`id,cluster` for the nodes of a fitted embedding. Clusters are numbered from the largest.

    Walk and spectral vectors give communities, whose number is chosen by modularity unless
    `clusters` is given. `Roles` give roles, whose number is chosen by the silhouette.
    """
    model._require_fitted()
    if clusters is not None:
        require_count("clusters", clusters, most=model.graph_.num_nodes)
    if isinstance(model, Roles):
        labels = _roles(model.vectors_, clusters, seed)
    else:
        labels = _communities(model, clusters, seed)
    _, firsts, labels, sizes = np.unique(labels, True, True, True)
    if clusters is not None and len(sizes) < clusters:
        notice(f"The vectors fall into only {counted(len(sizes), 'distinct group')}.")
    ranks = np.lexsort((firsts, -sizes)).argsort()
    return pl.DataFrame([ids_as_column(model.ids_), pl.Series("cluster", ranks[labels])])
