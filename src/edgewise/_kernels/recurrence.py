"""One step of a three-term recurrence in a sparse matrix, for float32 or float64 signals."""

from __future__ import annotations

import numpy as np
from numpy import ndarray

from edgewise._kernels.aggregate import upcoming
from edgewise._kernels.jit import kernel
from edgewise._kernels.simd import Tile, fma, lanes, load, prefetch, span, store


@kernel
def recur(
    start: int,
    stop: int,
    indptr: ndarray,
    indices: ndarray,
    values: ndarray,
    x: ndarray,
    current: ndarray,
    earlier: ndarray,
    factors: ndarray,
    tile: Tile | None,
) -> None:
    """earlier = factors . (M current, current, earlier, x), in one pass over each.

    Without a tile there is one signal, which a masked vector would only slow down.
    """
    if tile is None:
        for row in range(start, stop):
            total = factors[0] * 0
            for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                total += values[entry] * current[np.uint32(indices[entry]), 0]
            others = factors[2] * earlier[row, 0] + factors[3] * x[row, 0]
            earlier[row, 0] = factors[0] * total + factors[1] * current[row, 0] + others
        return
    width = x.shape[1]
    for row in range(start, stop):
        for column in range(0, width, lanes(tile)):
            part, at = span(tile, width - column), row * width + column
            own = load(current, at, part)
            summed = own * 0
            for entry in range(indptr[row], indptr[row + 1]):
                prefetch(current, upcoming(indices, entry) * width + column, part)
                summed = fma(
                    values[entry], load(current, indices[entry] * width + column, part), summed
                )
            rest = fma(factors[2], load(earlier, at, part), load(x, at, part) * factors[3])
            store(earlier, at, part, fma(factors[0], summed, fma(factors[1], own, rest)))
