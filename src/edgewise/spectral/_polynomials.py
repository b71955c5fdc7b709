"""Polynomials in a sparse matrix, applied to signals without forming a power of it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.fft import dct

from edgewise._feedback import EdgewiseError
from edgewise._kernels.memory import aligned
from edgewise._kernels.recurrence import recur
from edgewise._kernels.simd import tile_for
from edgewise._kernels.threads import over_rows

Response = Callable[[np.ndarray], np.ndarray]


class Polynomials:
    """Signals are C-contiguous (nodes, signals), of the `dtype` given."""

    def __init__(self, matrix: Any, dtype: Any = np.float64) -> None:
        self.indptr = matrix.indptr.astype(np.int64)
        self.indices = matrix.indices.astype(np.int32, copy=False)
        self.values = matrix.data.astype(dtype, copy=False)

    def _step(
        self, x: np.ndarray, current: np.ndarray, earlier: np.ndarray, *factors: float
    ) -> None:
        width, arrays = x.shape[1], (self.indptr, self.indices, self.values, x, current, earlier)
        tile = tile_for(width, 32 // x.itemsize) if width > 1 else None
        over_rows(recur, width + 8, *arrays, np.array(factors, x.dtype), tile)

    def _start(self, x: np.ndarray, weight: float) -> tuple[np.ndarray, np.ndarray]:
        """weight * x and zeros. Neighbours' rows are fetched from these, so they are aligned."""
        current, earlier = (aligned(x.shape, x.dtype) for _ in range(2))
        return np.multiply(x, x.dtype.type(weight), out=current), earlier

    def powers(self, x: np.ndarray, count: int) -> Iterator[np.ndarray]:
        """M x, M^2 x, ... Each is overwritten two steps later."""
        current, earlier = self._start(x, 1)
        for _ in range(count):
            self._step(x, current, earlier, 1, 0, 0, 0)
            current, earlier = earlier, current
            yield current

    def monomial(self, x: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The sum of weights[k] M^k x, by Horner's rule."""
        current, earlier = self._start(x, weights[-1])
        for weight in weights[-2::-1]:
            self._step(x, current, earlier, 1, 0, 0, weight)
            current, earlier = earlier, current
        return current

    def chebyshev(self, x: np.ndarray, weights: np.ndarray, low: float, high: float) -> np.ndarray:
        """The sum of weights[k] T_k(M) x, with `low` mapped to -1 and `high` to 1 (Clenshaw)."""
        current, earlier = self._start(x, weights[-1])
        scale, shift = 2 / (high - low), -(high + low) / (high - low)
        for k in range(len(weights) - 2, -1, -1):
            twice = 2 if k else 1
            self._step(x, current, earlier, twice * scale, twice * shift, -1, weights[k])
            current, earlier = earlier, current
        return current


def chebyshev_series(response: Response, high: float, samples: int) -> np.ndarray:
    """The weights of the series that meets `response` at Chebyshev points from 0 to `high`."""
    points = high * np.cos(np.linspace(0, np.pi / 2, samples + 1)) ** 2
    values = np.broadcast_to(np.asarray(response(points), np.float64), points.shape)
    if not np.isfinite(values).all():
        raise EdgewiseError(f"The response must be finite for eigenvalues from 0 to {high:g}.")
    weights = dct(values, type=1) / samples
    weights[[0, -1]] /= 2
    return weights


def tails(weights: np.ndarray) -> np.ndarray:
    """For each order, a bound on the error of cutting the series there, as a share of its size."""
    sizes = np.abs(weights)
    return np.append(sizes[:0:-1].cumsum()[::-1], 0) / (sizes.sum() or 1)
