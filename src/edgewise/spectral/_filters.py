"""Filters for signals on a graph."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import cg

from edgewise._feedback import (
    EdgewiseError,
    counted,
    examples,
    notice,
    require_choice,
    require_count,
    require_positive,
)
from edgewise.graph import Graph
from edgewise.graph.checks import as_array
from edgewise.spectral._factors import is_thin, solver
from edgewise.spectral._laplacian import adjacency, ceiling, largest_eigenvalue, matrix_of, signal
from edgewise.spectral._polynomials import Polynomials, Response, chebyshev_series, tails

MOST_ORDER = 30_000
BASES = ("monomial", "chebyshev")
_SAMPLES = 1 << 16
_TOLERANCE = 1e-8
_WORTH_A_NOTICE = 1e-2


def _polynomials(graph: Graph, kind: str, x: np.ndarray) -> Polynomials:
    matrix = matrix_of(graph, kind)
    return graph._cached(("polynomials", kind, x.dtype), lambda: Polynomials(matrix, x.dtype))


def polynomial_filter(
    graph: Graph,
    x: Any,
    weights: Any,
    laplacian: str = "combinatorial",
    *,
    basis: str = "monomial",
    largest: float | None = None,
) -> np.ndarray:
    """A filter of degree len(weights) - 1, which reaches that many hops.

        monomial:   sum of weights[k] L^k x
        chebyshev:  sum of weights[k] T_k(2 L / largest - I) x

    `largest` is `largest_eigenvalue` unless given.
    """
    require_choice("basis", basis, BASES)
    adjacency(graph)
    rows, weights = signal(graph, x), as_array(weights)
    if (
        weights.ndim != 1
        or weights.dtype.kind not in "iuf"
        or not np.isfinite(weights).all()
        or not weights.size
    ):
        raise EdgewiseError("weights must be a list of finite numbers, from degree 0 up.")
    polynomials = _polynomials(graph, laplacian, rows)
    if basis == "monomial":
        out = polynomials.monomial(rows, weights)
    else:
        high = (largest_eigenvalue(graph, laplacian) or 1.0) if largest is None else largest
        require_positive("largest", high)
        out = polynomials.chebyshev(rows, weights, 0, high)
    if not np.isfinite(out).all():
        raise EdgewiseError(
            "The polynomial overflows. Use smaller weights, or the chebyshev basis."
        )
    return out.reshape(np.shape(x))


def apply_filter(
    graph: Graph,
    x: Any,
    response: Response,
    laplacian: str = "combinatorial",
    *,
    order: int | None = None,
) -> np.ndarray:
    """U response(Lambda) U^T x, by a Chebyshev series, with no eigenvectors.

    Args:
        response: from an array of eigenvalues to their gains, such as `heat(2)`.
        order: the degree of the series. Unless given, enough for an error of 1e-8.

    >>> from edgewise.spectral import heat
    >>> apply_filter(Graph.from_edges([(0, 1)]), [1, 3], heat(100)).round(6).tolist()
    [2.0, 2.0]
    """
    matrix_of(graph, laplacian)
    rows, high = signal(graph, x), ceiling(graph, laplacian)
    weights = chebyshev_series(response, high, _SAMPLES)
    errors = tails(weights)
    if order is None:
        order = int((errors <= _TOLERANCE).argmax())
        if order > MOST_ORDER:
            raise EdgewiseError(
                f"The response is too sharp for eigenvalues that reach {high:g}: it needs an order "
                f"above {MOST_ORDER:,}. Soften it, use --laplacian random-walk, or give --order."
            )
    require_count("order", order, least=0, most=MOST_ORDER)
    if errors[order] > _WORTH_A_NOTICE:
        notice(f"At order {order}, the response may be off by {errors[order]:.0%} of its size.")
    out = _polynomials(graph, laplacian, rows).chebyshev(rows, weights[: order + 1], 0, high)
    return out.reshape(np.shape(x))


def _solved(matrix: Any, sides: np.ndarray) -> np.ndarray:
    if is_thin(matrix):
        return solver(matrix)(sides)
    scaling = sparse.diags_array(1 / matrix.diagonal())
    found = [cg(matrix, side, rtol=1e-11, maxiter=MOST_ORDER, M=scaling) for side in sides.T]
    if any(failed for _, failed in found):
        raise EdgewiseError("Filling the gaps did not converge. Try without the weights.")
    return np.stack([values for values, _ in found], axis=1)


def fill_missing(graph: Graph, x: Any) -> np.ndarray:
    """Fills each NaN so that it is the weighted mean of its neighbours. Known values stay.

    That is the filling with the least x^T L x. A gap with no path to a known value stays NaN.
    """
    matrix, rows = matrix_of(graph, "combinatorial"), signal(graph, x, gaps=True).copy()
    components = connected_components(adjacency(graph), directed=False)[1]
    alike: dict[bytes, list[int]] = {}
    for index, column in enumerate(rows.T):
        alike.setdefault(np.isnan(column).tobytes(), []).append(index)
    for columns in alike.values():
        known = ~np.isnan(rows[:, columns[0]])
        gaps = np.flatnonzero(~known & np.isin(components, components[known]))
        if gaps.size:
            pulls = -(matrix[gaps] @ np.nan_to_num(rows[:, columns]))
            rows[gaps[:, None], columns] = _solved(matrix[gaps][:, gaps], pulls)
    if len(left := graph.ids[np.isnan(rows).any(axis=1)]):
        notice(
            f"Left {counted(len(left), 'node')} empty, with no path to a value: {examples(left)}."
        )
    return rows.reshape(np.shape(x))
