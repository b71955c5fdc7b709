"""An activation and dropout in one pass. The mask is recomputed from the seed, never stored."""

from __future__ import annotations

import numpy as np
from numpy import ndarray

from edgewise._kernels.jit import kernel
from edgewise._kernels.random import uniform_lanes
from edgewise._kernels.simd import Tile, exp, lanes, load, span, store, where

IDENTITY, RELU, ELU = range(3)


@kernel
def activate(
    start: int,
    stop: int,
    x: ndarray,
    kind: int,
    rate: np.float32,
    seed: int,
    out: ndarray,
    tile: Tile,
) -> None:
    scale = np.float32(1 / (1 - rate))
    for at in range(start, stop, lanes(tile)):
        part = span(tile, stop - at)
        value = load(x, at, part)
        if kind == RELU:
            value = where(value < 0, 0, value)
        elif kind == ELU:
            value = where(value < 0, exp(value) - 1, value)
        if rate > 0:
            value *= where(uniform_lanes(seed, at, part) < rate, 0, scale)
        store(out, at, part, value)


@kernel
def activate_gradient(
    start: int,
    stop: int,
    grad: ndarray,
    result: ndarray,
    kind: int,
    rate: np.float32,
    seed: int,
    out: ndarray,
    tile: Tile,
) -> None:
    """Works from the forward result, which the next layer keeps in any case."""
    scale = np.float32(1 / (1 - rate))
    for at in range(start, stop, lanes(tile)):
        part = span(tile, stop - at)
        value, output = load(grad, at, part), load(result, at, part)
        if kind == RELU:
            value = where(output > 0, value * scale, 0)  # A dropped unit's output is zero too.
        else:
            value = (
                value * where(output < 0, output + scale, scale) if kind == ELU else value * scale
            )
            if rate > 0:
                value = where(uniform_lanes(seed, at, part) < rate, 0, value)
        store(out, at, part, value)
