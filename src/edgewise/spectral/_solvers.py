"""The lowest eigenpairs of one large component, by ARPACK on an operator that suits it.

A thin graph, such as a mesh or a road map, has crowded low eigenvalues but cheap factors, so the
operator is the inverse. Any other has costly factors, so it is a Chebyshev polynomial that damps
all but the low end.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.sparse.linalg import ArpackError, ArpackNoConvergence, LinearOperator, eigsh, splu
from threadpoolctl import threadpool_limits

from edgewise._feedback import EdgewiseError
from edgewise.spectral._polynomials import Polynomials, chebyshev_series, tails

# The largest residual |L u - lambda u| that is returned, as a share of the bound on the
# eigenvalues.
RESIDUAL = 1e-8
_THINNESS = 32
_RESTARTS = 25
_MOST_DEGREE = 2000
_PROBES = 8
_LOOSE = 1e-2

Operator = Callable[[np.ndarray], np.ndarray]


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


def factored(matrix: Any) -> Any:
    """For a positive definite matrix, which needs no pivoting."""
    options = {"SymmetricMode": True}
    return splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options)


def _low_end(polynomials: Polynomials, count: int, top: float, rng: np.random.Generator) -> float:
    """About where the lowest `count` eigenvalues end. A low-pass filter's trace counts them."""
    probes, cut = rng.choice([-1.0, 1.0], (len(polynomials.indptr) - 1, _PROBES)), top
    while cut > top / _MOST_DEGREE**2:
        weights = chebyshev_series(lambda v: np.exp(-((1.6 * v / cut) ** 8) / 2), top, 1 << 14)  # noqa: B023
        kept = weights[: 1 + int((tails(weights) < 1e-3).argmax())]
        if np.square(polynomials.chebyshev(probes, kept, 0, top)).sum() < _PROBES * count:
            break
        cut /= 1.6
    return cut


def _operators(
    matrix: Any, count: int, top: float, rng: np.random.Generator
) -> Iterator[tuple[Operator, float]]:
    """Positive operators to try, each falling with the eigenvalue up to the limit beside it."""
    if is_thin(matrix):
        shift = sparse.eye_array(matrix.shape[0]) * (1e-10 * top)
        yield factored(matrix + shift).solve, top
    polynomials = Polynomials(matrix)
    cut = _low_end(polynomials, math.ceil(1.3 * count) + 8, top, rng)
    while cut < top / 2:
        weights = np.zeros(1 + 2 * math.ceil(math.sqrt(top / cut)))
        weights[[0, -1]] = 2, 1
        yield lambda v: polynomials.chebyshev(v[:, None], weights, cut, top)[:, 0], cut  # noqa: B023
        cut *= 2
    yield lambda v: 1.5 * top * v - matrix @ v, top


def _largest(
    operator: Operator, known: np.ndarray, count: int, tolerance: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Of the operator's largest pairs apart from the `known` rows, those that converge."""

    def apart(vector: Any) -> np.ndarray:
        return vector - known @ vector @ known

    size = known.shape[1]
    rest = LinearOperator((size, size), lambda v: apart(operator(apart(v))), dtype=np.float64)
    settings = {"which": "LA", "tol": tolerance, "maxiter": _RESTARTS}
    try:
        start = apart(rng.normal(size=size))
        return eigsh(rest, count, v0=start, ncv=max(2 * count + 1, 16), **settings)
    except ArpackNoConvergence as partial:
        return partial.eigenvalues, partial.eigenvectors
    except ArpackError:  # With only a few distinct eigenvalues, Lanczos runs out of directions.
        if count == 1:
            raise
        return _largest(operator, known, 1, tolerance, rng)


def _search(
    matrix: Any,
    operator: Operator,
    limit: float,
    known: np.ndarray,
    count: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray] | None:
    """Lanczos may find one vector of a repeated eigenvalue and miss the rest, so it looks again."""
    values, wanted = np.zeros(len(known)), count - len(known)
    for _ in range(4 * count):
        if len(known) == count:
            weakest = known[-1] @ operator(known[-1])
            hidden = _largest(operator, known, 1, _LOOSE, rng)[0]
            if hidden.size and hidden[0] * (1 + _LOOSE) < weakest:
                return values, known.T
        new = _largest(operator, known, wanted, RESIDUAL / 20, rng)[1]
        lowest = (new * (matrix @ new)).sum(axis=0).min(initial=np.inf)
        if len(known) == count and values[-1] * (1 - 1e-7) - 1e-12 * limit <= lowest < np.inf:
            return values, known.T
        if lowest > limit:
            return None
        basis = np.hstack([known.T, new])
        values, mixes = linalg.eigh(basis.T @ (matrix @ basis), basis.T @ basis)
        kept = min(count, int((values <= limit).sum()))
        values, known = values[:kept], mixes[:, :kept].T @ basis.T
        wanted = max(count - kept, min(4, count))
    return None


def lowest_sparse(
    matrix: Any, count: int, top: float, null: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """`top` bounds the eigenvalues, and `null` is the unit eigenvector of zero, if there is one."""
    rng = np.random.default_rng(0)
    known = np.empty((0, matrix.shape[0])) if null is None else null[None]
    # BLAS's idle threads spin, and would take the cores from our own.
    with threadpool_limits(1, "blas"):
        for operator, limit in _operators(matrix, count, top, rng):
            if found := _search(matrix, operator, limit, known, count, rng):
                values, vectors = found
                if (
                    np.linalg.norm(matrix @ vectors - vectors * values, axis=0).max()
                    <= RESIDUAL * top
                ):
                    return found
    raise EdgewiseError(
        f"The lowest {count} eigenvectors did not converge, as their eigenvalues lie too close "
        "together. Ask for fewer, or use --laplacian normalized or regularized."
    )
