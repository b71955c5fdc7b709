"""Laplacian matrices, and bounds on their eigenvalues."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import eigsh

from edgewise._feedback import EdgewiseError, notice, require_choice
from edgewise.graph import Graph
from edgewise.graph.checks import as_array
from edgewise.graph.normalize import reciprocal

KINDS = ("combinatorial", "normalized", "random-walk", "regularized")
# Up to this many nodes, LAPACK is quicker than any sparse method.
DENSE_UP_TO = 500
_MARGIN = 0.01


def adjacency(graph: Graph) -> Any:
    """Symmetric, with sorted rows and no stored zeros. It is cached, so must not be changed."""
    if not isinstance(graph, Graph):
        raise TypeError(f"graph must be an edgewise Graph, not {type(graph).__name__}.")
    if graph.num_targets != graph.num_nodes or not graph.num_nodes:
        raise EdgewiseError("A Laplacian needs a whole graph with at least one node.")

    def build() -> Any:
        matrix = graph.to_scipy()
        if graph.directed and (matrix != matrix.T).nnz:
            notice("The graph is directed, so its Laplacian is that of (A + A^T) / 2.")
            matrix = ((matrix + matrix.T) / 2).tocsr()
        matrix.eliminate_zeros()
        matrix.sort_indices()
        return matrix

    return graph._cached("symmetric adjacency", build)


def degrees(graph: Graph) -> np.ndarray:
    return graph._cached("symmetric degrees", lambda: adjacency(graph).sum(axis=1))


def _built(graph: Graph, kind: str) -> Any:
    a, d = adjacency(graph), degrees(graph)
    if kind == "combinatorial":
        return (sparse.diags_array(d) - a).tocsr()
    scale = reciprocal(d + d.mean() * (kind == "regularized"))
    rows = np.repeat(scale, np.diff(a.indptr))
    factors = rows if kind == "random-walk" else np.sqrt(rows) * np.sqrt(scale)[a.indices]
    scaled = sparse.csr_array((a.data * factors, a.indices, a.indptr), a.shape)
    # An isolated node is a component, and each component has an eigenvalue of zero.
    return (sparse.diags_array(((d > 0) | (kind == "regularized")) * 1.0) - scaled).tocsr()


def matrix_of(graph: Graph, kind: str) -> Any:
    """The cached Laplacian, which must not be changed."""
    require_choice("laplacian", kind, KINDS)
    adjacency(graph)
    return graph._cached(("laplacian", kind), lambda: _built(graph, kind))


def symmetric_kind(kind: str) -> str:
    """The symmetric Laplacian that has the same eigenvalues."""
    return "normalized" if kind == "random-walk" else kind


def laplacian(graph: Graph, laplacian: str = "combinatorial") -> Any:
    """The Laplacian as a SciPy CSR array. An isolated node's row is zero, unless "regularized".

    >>> laplacian(Graph.from_edges([(0, 1), (1, 2)])).diagonal().tolist()
    [1.0, 2.0, 1.0]
    """
    return matrix_of(graph, laplacian).copy()


def signal(graph: Graph, x: Any, gaps: bool = False) -> np.ndarray:
    """As (nodes, signals): float32 if it was so, and otherwise float64."""
    array = as_array(x)
    if array.shape[:1] != (graph.num_nodes,) or array.dtype.kind not in "biuf":
        raise EdgewiseError(
            f"x has shape {array.shape} and type {array.dtype}, but needs {graph.num_nodes} rows "
            "of numbers, one for each node."
        )
    if np.isinf(array).any() if gaps else not np.isfinite(array).all():
        raise EdgewiseError("x holds NaN or infinity. fill_missing fills gaps that are NaN.")
    kind = np.float32 if array.dtype == np.float32 else np.float64
    return np.ascontiguousarray(array, kind).reshape(graph.num_nodes, -1)


def rayleigh_quotient(graph: Graph, x: Any, laplacian: str = "combinatorial") -> Any:
    """x^T L x / x^T x for each signal: zero where neighbours agree, and more as they differ.

    For "random-walk" both products are weighted by degree, which keeps the quotient within the
    eigenvalues. A signal of zeros gives 0.
    """
    matrix, rows = matrix_of(graph, laplacian), signal(graph, x).astype(np.float64)
    rows *= reciprocal(np.abs(rows).max(axis=0))  # Squares would overflow sooner than the signal.
    left = rows * degrees(graph)[:, None] if laplacian == "random-walk" else rows
    quotients = (left * (matrix @ rows)).sum(axis=0) * reciprocal((left * rows).sum(axis=0))
    return quotients.clip(0).reshape(np.shape(x)[1:])[()]


def ceiling(graph: Graph, kind: str) -> float:
    """A proven bound on the eigenvalues that costs one product, and is within a factor of two."""

    def merris() -> float:
        # No eigenvalue exceeds a node's degree plus the mean degree of its neighbours.
        matrix = matrix_of(graph, kind)
        d = matrix.diagonal()
        return float((2 * d - (matrix @ d) * reciprocal(d)).max()) or 1.0

    return graph._cached("ceiling", merris) if kind == "combinatorial" else 2.0


def largest_eigenvalue(graph: Graph, laplacian: str = "combinatorial") -> float:
    """A bound on the largest eigenvalue: exact on a small graph, and otherwise within 2% above it.

    On a large graph it is the lower of a proven bound, and a Lanczos estimate plus its residual
    and 1%.
    """
    matrix = matrix_of(graph, symmetric_kind(laplacian))

    def find() -> float:
        proven, least = ceiling(graph, laplacian), matrix.diagonal().max()
        if not matrix.nnz:
            return 0.0
        if graph.num_nodes <= DENSE_UP_TO:
            return min(proven, float(np.linalg.eigvalsh(matrix.toarray())[-1]) * (1 + 1e-12))
        if proven <= least * (1 + _MARGIN):
            return proven
        start = np.random.default_rng(0).normal(size=graph.num_nodes)
        (value,), vector = eigsh(matrix, 1, which="LA", v0=start, tol=_MARGIN / 2)
        residual = np.linalg.norm(matrix @ vector - value * vector)
        return min(proven, float(value + residual) * (1 + _MARGIN))

    return graph._cached(("largest eigenvalue", symmetric_kind(laplacian)), find)
