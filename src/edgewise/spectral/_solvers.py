"""The lowest eigenpairs of one large component, by ARPACK on an operator that suits it.

Meshes, road maps and web crawls have crowded low eigenvalues but cheap factors, so the operator is
the inverse. Other graphs have costly factors, so it is a Chebyshev polynomial that damps all but
the low end.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import ArpackError, ArpackNoConvergence, LinearOperator, eigsh
from threadpoolctl import threadpool_limits

from edgewise._feedback import EdgewiseError, progress
from edgewise.spectral._factors import is_thin, solver, solver_if_cheap
from edgewise.spectral._polynomials import Polynomials, chebyshev_series, tails

# The largest residual |L u - lambda u| that is returned, as a share of the range of eigenvalues.
RESIDUAL = 1e-8
_PROBES = 8
_MOST_DEGREE = 4000
# A polynomial beyond both of these is so slow that factors are worth a look.
_HIGH_DEGREE, _MUCH_WORK = 32, 5e7
_TRIES = 4
_RESTARTS = 8
_MOST_BASIS, _MOST_BASIS_FLOATS = 600, 1 << 26
# Applications of the operator: some twenty times what an ordinary graph needs.
_MOST_STEPS, _MOST_STEPS_EACH = 4000, 60
# An eigenvalue is taken to lie below another if its residual is this share of the gap between them.
_DOUBT = 0.01


class _Operator(NamedTuple):
    """It is positive, and falls with the eigenvalue up to `limit`."""

    apply: Callable[[np.ndarray], np.ndarray]
    limit: float
    # BLAS's idle threads spin, and would take the cores from our own.
    blas_threads: int | None = None


def _degree(cut: float, top: float) -> int:
    """With this, the polynomial is about 30 times as large at zero as above the cut."""
    return 2 * math.ceil(math.sqrt(top / cut))


def _cuts(
    polynomials: Polynomials, count: int, top: float, rng: np.random.Generator
) -> Iterator[float]:
    """Falling values, each above some `count` eigenvalues. The trace of a low-pass counts them."""
    probes, cut = rng.choice([-1.0, 1.0], (len(polynomials.indptr) - 1, _PROBES)), top / 3
    while _degree(cut, top) < _MOST_DEGREE:
        weights = chebyshev_series(lambda v: np.exp(-((v / cut) ** 8) / 2), top, 1 << 14)  # noqa: B023
        kept = weights[: 1 + int((tails(weights) < 1e-3).argmax())]
        if np.square(polynomials.chebyshev(probes, kept, 0, top)).sum() < _PROBES * count:
            return
        yield cut
        cut /= 2


def _operators(
    matrix: Any, count: int, top: float, rng: np.random.Generator
) -> Iterator[_Operator]:
    """Those to try, in turn."""
    shifted = matrix + sparse.eye_array(matrix.shape[0]) * (1e-10 * top)
    if factored := is_thin(matrix):
        yield _Operator(solver(shifted), top)
    polynomials, cut = Polynomials(matrix), 2 * top / 3
    for cut in _cuts(polynomials, math.ceil(1.3 * count) + 8, top, rng):
        if not factored and _degree(cut, top) > max(_HIGH_DEGREE, _MUCH_WORK / matrix.nnz):
            factored = True
            if solve := solver_if_cheap(shifted):
                yield _Operator(solve, top)

    def damp(weights: np.ndarray, cut: float, vector: np.ndarray) -> np.ndarray:
        return polynomials.chebyshev(vector[:, None], weights, cut, top)[:, 0]

    for _ in range(_TRIES):
        if cut >= top:
            yield _Operator(lambda v: 1.5 * top * v - matrix @ v, top)
            return
        weights = np.zeros(1 + _degree(cut, top))
        weights[[0, -1]] = 2, 1
        yield _Operator(partial(damp, weights, cut), cut, blas_threads=1)
        cut *= 2


def _largest(
    operator: _Operator, known: np.ndarray, count: int, tolerance: float, start: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Of the operator's largest pairs apart from the `known` rows, those that converge."""

    def apart(vector: Any) -> np.ndarray:
        return vector - known @ vector @ known

    size, basis = len(start), max(2 * count + 1, 12)
    rest = LinearOperator((size, size), lambda v: apart(operator.apply(apart(v))), dtype=np.float64)
    most = max(basis, min(size // 3, _MOST_BASIS_FLOATS // size, _MOST_BASIS))
    while True:
        restarts = _RESTARTS if basis < most else 10 * _RESTARTS
        try:
            settings = {"which": "LA", "tol": tolerance, "maxiter": restarts, "ncv": basis}
            return eigsh(rest, count, v0=apart(start), **settings)
        except ArpackNoConvergence as stopped:
            if basis == most:
                return stopped.eigenvalues, stopped.eigenvectors
            basis = min(most, 5 * basis)  # Restarts stall on a crowd that the basis cannot hold.
        except ArpackError:  # With only a few distinct eigenvalues, Lanczos runs out of directions.
            if count == 1:
                return np.empty(0), np.empty((size, 0))
            return _largest(operator, known, 1, tolerance, start)


def _nothing_is_missed(operator: _Operator, known: np.ndarray, start: np.ndarray) -> bool:
    """Whether no eigenvalue apart from the `known` rows is better than the last of them."""
    weakest, tolerance = known[-1] @ operator.apply(known[-1]), 10 * _DOUBT
    while True:
        values, vectors = _largest(operator, known, 1, tolerance, start)
        if not values.size or (gap := weakest / values[0] - 1) < -RESIDUAL:
            return False
        if tolerance <= max(_DOUBT * gap, RESIDUAL):
            return True
        tolerance, start = max(min(tolerance, _DOUBT * gap) / 2, RESIDUAL), vectors[:, 0]


def _search(
    matrix: Any, operator: _Operator, known: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray] | None:
    """Lanczos may find one vector of a repeated eigenvalue and miss the rest, so it looks again."""
    size, wanted = matrix.shape[0], count - len(known)
    for _ in range(4 * count):
        new = _largest(operator, known, wanted, RESIDUAL / 4, rng.normal(size=size))[1]
        if (new * (matrix @ new)).sum(axis=0).min(initial=np.inf) > operator.limit:
            return None
        basis = np.hstack([known.T, new])
        values, mixes = linalg.eigh(basis.T @ (matrix @ basis), basis.T @ basis)
        kept = min(count, int((values <= operator.limit).sum()))
        known, wanted = mixes[:, :kept].T @ basis.T, max(count - kept, min(4, count))
        if kept == count and _nothing_is_missed(operator, known, rng.normal(size=size)):
            return values[:kept], known.T
    return None


def lowest_sparse(
    matrix: Any, count: int, top: float, null: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """`top` bounds the eigenvalues, and `null` is the unit eigenvector of zero, if there is one."""
    rng, most, steps = np.random.default_rng(0), _MOST_STEPS + _MOST_STEPS_EACH * count, 0
    known = np.empty((0, matrix.shape[0])) if null is None else null[None]
    failure = EdgewiseError(
        f"The lowest {count} eigenvectors did not converge, as their eigenvalues lie too close "
        "together. Ask for fewer, or use --laplacian normalized or regularized."
    )

    def metered(apply: Callable[[np.ndarray], np.ndarray], vector: np.ndarray) -> np.ndarray:
        nonlocal steps
        if (steps := steps + 1) > most:
            raise failure
        show(steps, "of the steps allowed")
        return apply(vector)

    with progress("Finding eigenvectors", most) as show:
        for operator in _operators(matrix, count, top, rng):
            counted = operator._replace(apply=partial(metered, operator.apply))
            with threadpool_limits(operator.blas_threads, "blas"):
                found = _search(matrix, counted, known, count, rng)
            if found:
                residuals = np.linalg.norm(matrix @ found[1] - found[1] * found[0], axis=0)
                if residuals.max() <= RESIDUAL * top:
                    return found
    raise failure
