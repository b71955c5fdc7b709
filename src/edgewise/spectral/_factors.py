"""Sparse factors of a positive definite matrix, where they are cheap."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.sparse.linalg import spilu, splu

from edgewise._kernels.fill import factor_work

_THINNESS = 32
# About a minute.
_MOST_WORK = 1e11
_NO_PIVOTING = {"diag_pivot_thresh": 0, "options": {"SymmetricMode": True}}

Solver = Callable[[np.ndarray], np.ndarray]


def is_thin(matrix: Any) -> bool:
    """Whether the rings around far nodes, which cut the graph apart, are as small as in a plane."""
    links = abs(matrix)
    owners = connected_components(links, directed=False)[1]
    starts = np.unique(owners, return_index=True)[1]
    for _ in range(2):
        hops = dijkstra(links, indices=starts, unweighted=True, min_only=True).astype(np.int64)
        starts = np.lexsort((hops, owners))[np.bincount(owners).cumsum() - 1]
    widest = np.unique(owners * (hops.max() + 1) + hops, return_counts=True)[1].max()
    return bool(widest**2 <= _THINNESS * matrix.shape[0])


def solver(matrix: Any) -> Solver:
    return splu(matrix.tocsc(), "MMD_AT_PLUS_A", **_NO_PIVOTING).solve


def solver_if_cheap(matrix: Any) -> Solver | None:
    """Counts the work first. That takes an ordering, which on a large graph is itself slow."""
    # SciPy gives its ordering only with factors, so it is asked for some that drop everything.
    places = spilu(matrix.tocsc(), 1, 1, permc_spec="MMD_AT_PLUS_A", **_NO_PIVOTING).perm_c
    order = places.argsort()
    ordered = matrix[order][:, order].tocsc()
    scratch = [np.full(len(order), start, np.int64) for start in (-1, -1, 0)]
    csr = (ordered.indptr.astype(np.int64), ordered.indices.astype(np.int64))
    if factor_work(*csr, *scratch, _MOST_WORK) > _MOST_WORK:
        return None
    factors = splu(ordered, "NATURAL", **_NO_PIVOTING)
    return lambda side: factors.solve(side[order])[places]
