"""A GIN layer with its batch norm, activation and read-out, in as few passes over memory as can be.

    z = own * x + sum of weight * x[j],  a = relu(z W1 + b1),  y = a W2 + b2
    h = dropout(relu(scale * y + shift)) + skip,  pooled = the sum of h over each graph

Rows are cut into shards, whose partial sums are kept apart so that no result depends on the number
of threads. Without arcs (`indptr` is empty) z is x. An empty array stands for an absent one.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import ndarray

from edgewise._kernels.jit import inlined, kernel, shared
from edgewise._kernels.product import add_transposed_product, times_small
from edgewise._kernels.random import uniform_lanes
from edgewise._kernels.simd import Tile, fma, lanes, load, span, splat, store, where

# This many rows go through all of a layer's steps while they are in the cache.
PANEL = 48


@shared
def _gather(top: int, stop: int, arcs: Any, own: Any, x: ndarray, z: ndarray, tile: Tile) -> None:
    indptr, indices, weights = arcs
    width = x.shape[1]
    for row in range(top, stop):
        for column in range(0, width, lanes(tile)):
            part = span(tile, width - column)
            summed = load(x, row * width + column, part) * own
            if indptr.size:
                for entry in range(indptr[row], indptr[row + 1]):
                    value = load(x, indices[np.uint64(entry)] * width + column, part)
                    summed = fma(weights[entry], value, summed) if weights.size else summed + value
            store(z, (row - top) * width + column, part, summed)


@inlined
def _kept(value: Any, rate: Any, seed: int, at: int, part: Any) -> Any:
    if rate > 0:
        value *= where(uniform_lanes(seed, at, part) < rate, 0, np.float32(1 / (1 - rate)))
    return value


@kernel
def transform(
    first: int,
    last: int,
    bounds: ndarray,
    arcs: Any,
    own: np.float32,
    x: ndarray,
    maps: Any,
    scratch: ndarray,
    a: ndarray,
    y: ndarray,
    moments: ndarray,
    tile: Tile,
) -> None:
    """Fills a and y. A shard's `moments` are a pivot, and the sums of y - pivot and its square."""
    w1, b1, w2, b2 = maps
    width = y.shape[1]
    for shard in range(first, last):
        z, sums = scratch[shard], moments[shard]
        for top in range(bounds[shard], bounds[shard + 1], PANEL):
            stop = min(top + PANEL, bounds[shard + 1])
            _gather(top, stop, arcs, own, x, z, tile)
            times_small(np.int64(0), stop - top, z, w1, b1, z[:0], a[top:stop], tile)
            for at in range(top * width, stop * width, lanes(tile)):
                part = span(tile, stop * width - at)
                value = load(a, at, part)
                store(a, at, part, where(value < 0, 0, value))
            times_small(top, stop, a, w2, b2, z[:0], y, tile)
            for column in range(0, width, lanes(tile)):
                part = span(tile, width - column)
                pivot = load(y, bounds[shard] * width + column, part)
                plain = load(sums, width + column, part)
                squares = load(sums, 2 * width + column, part)
                for row in range(top, stop):
                    value = load(y, row * width + column, part) - pivot
                    plain, squares = plain + value, fma(value, value, squares)
                store(sums, column, part, pivot)
                store(sums, width + column, part, plain)
                store(sums, 2 * width + column, part, squares)


@kernel
def combine_moments(bounds: ndarray, moments: ndarray, mean: ndarray, variance: ndarray) -> None:
    for column in range(len(mean)):
        origin, plain, squares = np.float64(moments[0, 0, column]), 0.0, 0.0
        for shard in range(len(moments)):
            count, apart = bounds[shard + 1] - bounds[shard], moments[shard, 0, column] - origin
            plain += moments[shard, 1, column] + count * apart
            squares += moments[shard, 2, column]
            squares += apart * (2 * moments[shard, 1, column] + count * apart)
        mean[column] = origin + plain / bounds[-1]
        variance[column] = max(squares / bounds[-1] - (plain / bounds[-1]) ** 2, 0.0)


@kernel
def finish(
    first: int,
    last: int,
    offsets: ndarray,
    y: ndarray,
    affine: ndarray,
    rate: np.float32,
    seed: int,
    skip: ndarray,
    h: ndarray,
    pooled: ndarray,
    tile: Tile,
) -> None:
    """Fills h and `pooled` for some graphs. The first rows of `affine` are scale and shift."""
    width = y.shape[1]
    for graph in range(first, last):
        for column in range(0, width, lanes(tile)):
            part = span(tile, width - column)
            scale, shift = load(affine, column, part), load(affine, width + column, part)
            summed = splat(0, part)
            for row in range(offsets[graph], offsets[graph + 1]):
                at = row * width + column
                value = fma(load(y, at, part), scale, shift)
                value = _kept(where(value < 0, 0, value), rate, seed, at, part)
                if skip.size:
                    value += load(skip, at, part)
                store(h, at, part, value)
                summed += value
            store(pooled, graph * width + column, part, summed)


@inlined
def _gradient_of_h(grads: Any, row: int, column: int, part: Any) -> Any:
    of_h, of_pooled, owners = grads
    width = of_pooled.shape[1]
    value = load(of_pooled, owners[row] * width + column, part)
    return value + load(of_h, row * width + column, part) if of_h.size else value


@kernel
def norm_gradients(
    first: int,
    last: int,
    bounds: ndarray,
    grads: Any,
    y: ndarray,
    affine: ndarray,
    rate: np.float32,
    seed: int,
    of_skip: ndarray,
    sums: ndarray,
    tile: Tile,
) -> None:
    """Each shard's sums of g and of g (y - mean), where g is the gradient of scale * y + shift.

    The rows of `affine` are scale, shift and mean. `of_skip` gets the whole gradient of h.
    """
    width = y.shape[1]
    for shard in range(first, last):
        for column in range(0, width, lanes(tile)):
            part = span(tile, width - column)
            scale, shift = load(affine, column, part), load(affine, width + column, part)
            mean = load(affine, 2 * width + column, part)
            plain = along = splat(0, part)
            for row in range(bounds[shard], bounds[shard + 1]):
                at = row * width + column
                value, g = load(y, at, part), _gradient_of_h(grads, row, column, part)
                if of_skip.size:
                    store(of_skip, at, part, g)
                g = _kept(where(fma(value, scale, shift) > 0, g, 0), rate, seed, at, part)
                plain, along = plain + g, fma(g, value - mean, along)
            store(sums[shard], column, part, plain)
            store(sums[shard], width + column, part, along)


@kernel
def transform_gradients(
    first: int,
    last: int,
    bounds: ndarray,
    grads: Any,
    arcs: Any,
    own: np.float32,
    states: Any,
    maps: Any,
    affine: ndarray,
    rate: np.float32,
    seed: int,
    scratches: Any,
    totals: Any,
    of_z: ndarray,
    tile: Tile,
) -> None:
    """Fills `of_z`, and adds to each shard's gradients of W1, W2 and (b1, b2, own by column).

    The gradient of y is scale * g + slope * (y - mean) + level: the last two rows of `affine`.
    """
    (x, a, y), (w1, w2), (of_w1, of_w2, of_rest) = states, maps, totals
    width, inputs, zero = y.shape[1], x.shape[1], np.int64(0)
    for shard in range(first, last):
        z, of_y, of_a = scratches[0][shard], scratches[1][shard], scratches[2][shard]
        rest, no_bias, no_rows = of_rest[shard], affine[0, :0], z[:0]
        for top in range(bounds[shard], bounds[shard + 1], PANEL):
            stop = min(top + PANEL, bounds[shard + 1])
            for column in range(0, width, lanes(tile)):
                part = span(tile, width - column)
                scale, shift = load(affine, column, part), load(affine, width + column, part)
                summed = load(rest, width + column, part)
                for row in range(top, stop):
                    at = row * width + column
                    value, g = load(y, at, part), _gradient_of_h(grads, row, column, part)
                    g = _kept(where(fma(value, scale, shift) > 0, g, 0), rate, seed, at, part)
                    value = value - load(affine, 2 * width + column, part)
                    slope = load(affine, 3 * width + column, part)
                    g = fma(g, scale, fma(value, slope, load(affine, 4 * width + column, part)))
                    store(of_y, at - top * width, part, g)
                    summed += g
                store(rest, width + column, part, summed)
            add_transposed_product(zero, stop - top, of_y, a[top:stop], of_w2[shard], tile)
            times_small(zero, stop - top, of_y, w2, no_bias, no_rows, of_a, tile)
            for column in range(0, width, lanes(tile)):
                part = span(tile, width - column)
                summed = load(rest, column, part)
                for at in range(column, (stop - top) * width, width):
                    g = where(load(a, top * width + at, part) > 0, load(of_a, at, part), 0)
                    store(of_a, at, part, g)
                    summed += g
                store(rest, column, part, summed)
            _gather(top, stop, arcs, own, x, z, tile)
            add_transposed_product(zero, stop - top, of_a, z, of_w1[shard], tile)
            times_small(zero, stop - top, of_a, w1, no_bias, no_rows, of_z[top:stop], tile)
            for column in range(0, inputs, lanes(tile)):
                part = span(tile, inputs - column)
                summed = load(rest, 2 * width + column, part)
                for at in range(top * inputs + column, stop * inputs, inputs):
                    summed = fma(load(x, at, part), load(of_z, at, part), summed)
                store(rest, 2 * width + column, part, summed)
