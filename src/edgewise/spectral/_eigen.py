"""The lowest eigenpairs of a Laplacian, found one connected component at a time."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any

import numpy as np
import psutil
from scipy.sparse.csgraph import connected_components

from edgewise._feedback import EdgewiseError, counted, require_choice, require_count
from edgewise.graph import Graph
from edgewise.graph.checks import as_array
from edgewise.spectral._laplacian import (
    DENSE_UP_TO,
    KINDS,
    adjacency,
    ceiling,
    degrees,
    matrix_of,
    signal,
    symmetric_kind,
)
from edgewise.spectral._solvers import lowest_sparse

# Beyond this share of a component's eigenvectors, finding them all is quicker.
_DENSE_SHARE = 0.15
_STACKED_FLOATS = 1 << 22


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The lowest eigenpairs of a graph's Laplacian: its Fourier basis.

    Attributes:
        values: ascending.
        vectors: (nodes, count), orthonormal; for "random-walk", under the product weighted by
            degree. Each lies within one component, and its largest entry is positive.
    """

    graph: Graph
    laplacian: str
    values: np.ndarray = field(repr=False)
    vectors: np.ndarray = field(repr=False)

    def transform(self, x: Any) -> np.ndarray:
        """The graph Fourier transform, U^T x."""
        rows = signal(self.graph, x)
        if self.laplacian == "random-walk":
            rows = rows * _masses(self.graph)[:, None]
        return (self.vectors.T @ rows).reshape(-1, *np.shape(x)[1:])

    def inverse(self, coefficients: Any) -> np.ndarray:
        """U c. With fewer rows than there are eigenvectors, the lowest are used."""
        rows = as_array(coefficients)
        if not rows.ndim or len(rows) > len(self.values):
            raise EdgewiseError(
                f"coefficients has shape {rows.shape}, but may have {len(self.values)} rows at "
                "most."
            )
        return np.tensordot(self.vectors[:, : len(rows)], rows, 1)

    def truncate(self, x: Any, count: int | None = None) -> np.ndarray:
        """U_m U_m^T x: the part of x that lies in the lowest `count` eigenvectors, or in all."""
        if count is not None:
            require_count("count", count, most=len(self.values))
        return self.inverse(self.transform(x)[:count])


def _masses(graph: Graph) -> np.ndarray:
    return np.where(degrees(graph) > 0, degrees(graph), 1)


def fingerprint(graph: Graph) -> bytes:
    """The same for two graphs just when they have the same Laplacians."""

    def digest() -> bytes:
        a = adjacency(graph)
        parts = (a.indptr.astype("<i8"), a.indices.astype("<i8"), a.data.astype("<f4"))
        return hashlib.sha256(b"".join(part.tobytes() for part in parts)).digest()

    return graph._cached("fingerprint", digest)


def _is_dense(size: int, count: int) -> bool:
    return size <= DENSE_UP_TO or count > _DENSE_SHARE * size


def require_room(graph: Graph, count: int, each: int) -> None:
    """`each` eigenvectors are wanted of every component, and `count` of them are kept."""
    nodes, sizes = graph.num_nodes, np.bincount(_components(graph))
    work = max(4 * n * n if _is_dense(n, each) else 6 * n * each for n in set(sizes.tolist()))
    needed, free = 8 * (work * (each > 1) + 2 * nodes * count), psutil.virtual_memory().available
    if needed > free:
        raise EdgewiseError(
            f"{count:,} eigenvectors of {nodes:,} nodes need about {needed / 1e9:,.0f} GB, and "
            f"{free / 1e9:,.0f} GB are free. Ask for at most "
            f"{max(1, min(free // (64 * nodes), int(_DENSE_SHARE * sizes.max()))):,}, or use a "
            "filter such as --low-pass, which needs none."
        )


def _solved_parts(
    matrix: Any, sizes: np.ndarray, count: int, top: float, null: np.ndarray | None
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Each component's first row, values and vectors. Those of one size lie side by side."""
    start = 0
    for negative, many in zip(
        *(a.tolist() for a in np.unique(-sizes, return_counts=True)), strict=True
    ):
        size, end = -negative, start - negative * many
        step = size * max(1, _STACKED_FLOATS // size**2 * (size <= DENSE_UP_TO))
        for first in range(start, end, step):
            last = min(first + step, end)
            part, own = matrix[first:last, first:last], None if null is None else null[first:last]
            if not _is_dense(size, count):
                yield first, *lowest_sparse(part, count, top, own)
                continue
            entries, stack = part.tocoo(), np.zeros(((last - first) // size, size, size))
            stack[entries.row // size, entries.row % size, entries.col % size] = entries.data
            pairs = zip(*np.linalg.eigh(stack), strict=True)
            for index, (values, vectors) in enumerate(pairs):
                yield first + index * size, values[:count], vectors[:, :count].copy()
        start = end


def _with_fixed_signs(vectors: np.ndarray) -> np.ndarray:
    """Where symmetry makes several entries the largest, the first of them is positive."""
    sizes = np.abs(vectors)
    firsts = (sizes >= sizes.max(axis=0) * (1 - 1e-5)).argmax(axis=0)
    vectors *= np.sign(vectors[firsts, np.arange(len(firsts))])
    vectors += 0.0
    return vectors


def _components(graph: Graph) -> np.ndarray:
    """Each node's component, numbered from the largest."""

    def find() -> np.ndarray:
        owners = connected_components(adjacency(graph), directed=False)[1]
        return np.argsort(-np.bincount(owners), kind="stable").argsort()[owners]

    return graph._cached("components", find)


def _null(graph: Graph, kind: str) -> np.ndarray:
    """The unit eigenvectors of zero, of which each component has one, added up."""
    masses = np.ones(graph.num_nodes) if kind == "combinatorial" else _masses(graph)
    return np.sqrt(masses / np.bincount(_components(graph), masses)[_components(graph)])


def by_component(
    graph: Graph, kind: str, each: int
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Every component's nodes, and its lowest `each` eigenpairs, or all that it has."""
    matrix, owners = matrix_of(graph, symmetric_kind(kind)), _components(graph)
    sizes, order = np.bincount(owners), np.argsort(owners, kind="stable")
    matrix = matrix if len(sizes) == 1 else matrix[order][:, order]
    null = None if kind == "regularized" else _null(graph, kind)[order]
    for first, values, vectors in _solved_parts(matrix, sizes, each, ceiling(graph, kind), null):
        yield order[first : first + len(vectors)], values, _with_fixed_signs(vectors)


def eigenpairs(graph: Graph, count: int, laplacian: str = "combinatorial") -> Spectrum:
    """The `count` lowest eigenpairs, each with a residual below 1e-8 of the range of eigenvalues.

    Each component has an eigenvalue of zero, the largest first, except under "regularized".

    >>> path = Graph.from_edges([(0, 1), (1, 2), (2, 3)])
    >>> eigenpairs(path, 4, "normalized").values.round(6).tolist()
    [0.0, 0.5, 1.5, 2.0]
    """
    require_choice("laplacian", laplacian, KINDS)
    adjacency(graph)
    owners, nodes = _components(graph), graph.num_nodes
    require_count("count", count)
    if count > nodes:
        raise EdgewiseError(
            f"A graph of {counted(nodes, 'node')} has only that many eigenvectors, and {count:,} "
            f"were asked for. Ask for {nodes:,} or fewer."
        )
    zeros = 0 if laplacian == "regularized" else min(count, owners.max() + 1)
    require_room(graph, count, count - zeros + 1)
    found: list[tuple[float, np.ndarray, np.ndarray]] = []
    skip = int(zeros > 0)
    if count > zeros:
        for rows, own, columns in by_component(graph, laplacian, count - zeros + skip):
            found += zip(own[skip:], repeat(rows), columns.T[skip:])
        found.sort(key=lambda pair: pair[0])

    values, vectors, marked = np.zeros(count), np.zeros((nodes, count), order="F"), owners < zeros
    vectors[marked, owners[marked]] = _null(graph, laplacian)[marked]
    for index, (value, rows, vector) in enumerate(found[: count - zeros], zeros):
        values[index], vectors[rows, index] = value, vector
    if laplacian == "random-walk":
        vectors = _with_fixed_signs(vectors / np.sqrt(_masses(graph))[:, None])
    return Spectrum(graph, laplacian, values.clip(0, ceiling(graph, laplacian)), vectors)
