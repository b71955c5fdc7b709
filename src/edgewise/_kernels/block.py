"""A stack of GIN layers with their batch norms and read-outs, in few passes over memory.

    z = own * x + sum of weight * x[j],  a = relu(z W1 + b1),  y = a W2 + b2
    h = dropout(relu(scale * y + shift)) (+ x),  pooled = the sum of h over each graph

All widths are equal. Rows are cut into shards, whose partial sums are kept apart so that no result
depends on the number of threads. Without arcs (`indptr` is empty) z is x.

A layer's `vectors` are b1, b2, gamma and beta. Its `norm` holds the rows named below.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import ndarray

from edgewise._kernels.jit import inlined, kernel, shared
from edgewise._kernels.phases import next_task, task_done
from edgewise._kernels.product import add_transposed_product, times_small
from edgewise._kernels.random import uniform_lanes
from edgewise._kernels.simd import Tile, fma, lanes, load, span, splat, store, where

# This many rows go through all of a layer's steps while they are in the cache.
PANEL = 48
# The gradient of y is scale * g + slope * (y - mean) + level, where g is that of the norm's result.
MEAN, VARIANCE, EPSILON, SCALE, SHIFT, SLOPE, LEVEL = range(NORM_ROWS := 7)


@inlined
def _around(arcs: Any, own: Any, x: ndarray, row: int, column: int, part: Any) -> Any:
    (indptr, indices, weights), width = arcs, x.shape[1]
    summed = load(x, row * width + column, part) * own
    if indptr.size:
        for entry in range(indptr[row], indptr[row + 1]):
            value = load(x, indices[np.uint64(entry)] * width + column, part)
            summed = fma(weights[entry], value, summed) if weights.size else summed + value
    return summed


@shared
def _gather(top: int, stop: int, arcs: Any, own: Any, x: ndarray, z: ndarray, tile: Tile) -> None:
    width = x.shape[1]
    for row in range(top, stop):
        for column in range(0, width, lanes(tile)):
            part = span(tile, width - column)
            store(z, (row - top) * width + column, part, _around(arcs, own, x, row, column, part))


@inlined
def _passed(value: Any, y: Any, norm: ndarray, column: int, at: int, drop: Any, part: Any) -> Any:
    """`value` where the activation and the dropout let y through, and zero elsewhere."""
    value = where(_normalized(y, norm, column, part) < 0, 0, value)
    rate, seed = drop
    if rate > 0:
        value *= where(uniform_lanes(seed, at, part) < rate, 0, np.float32(1 / (1 - rate)))
    return value


@inlined
def _normalized(y: Any, norm: ndarray, column: int, part: Any) -> Any:
    return fma(y, load(norm[SCALE], column, part), load(norm[SHIFT], column, part))


@shared
def _transform(
    first: int,
    last: int,
    gathering: Any,
    maps: ndarray,
    vectors: ndarray,
    z: ndarray,
    states: ndarray,
    sums: ndarray,
    tile: Tile,
) -> None:
    """Fills a and y. `sums` gets a pivot, and the sums of y - pivot and of its square."""
    a, y, width = states[0], states[1], z.shape[1]
    for top in range(first, last, PANEL):
        stop = min(top + PANEL, last)
        _gather(top, stop, *gathering, z, tile)
        times_small(np.int64(0), stop - top, z, maps[0], vectors[0], z[:0], a[top:stop], tile)
        for at in range(top * width, stop * width, lanes(tile)):
            part = span(tile, stop * width - at)
            value = load(a, at, part)
            store(a, at, part, where(value < 0, 0, value))
        times_small(top, stop, a, maps[1], vectors[1], z[:0], y, tile)
        for column in range(0, width, lanes(tile)):
            part = span(tile, width - column)
            pivot = load(y, first * width + column, part)
            plain, squares = load(sums[1], column, part), load(sums[2], column, part)
            for row in range(top, stop):
                value = load(y, row * width + column, part) - pivot
                plain, squares = plain + value, fma(value, value, squares)
            store(sums[0], column, part, pivot)
            store(sums[1], column, part, plain)
            store(sums[2], column, part, squares)


@shared
def _set_norm(bounds: ndarray, sums: ndarray, vectors: ndarray, norm: ndarray, learn: bool) -> None:
    for column in range(norm.shape[1]):
        origin, plain, squares = np.float64(sums[0, 0, column]), 0.0, 0.0
        for shard in range(len(sums)):
            count, apart = bounds[shard + 1] - bounds[shard], sums[shard, 0, column] - origin
            plain += sums[shard, 1, column] + count * apart
            squares += sums[shard, 2, column] + apart * (2 * sums[shard, 1, column] + count * apart)
        if learn:
            norm[MEAN, column] = origin + plain / bounds[-1]
            norm[VARIANCE, column] = max(squares / bounds[-1] - (plain / bounds[-1]) ** 2, 0.0)
        spread = np.sqrt(norm[VARIANCE, column] + norm[EPSILON, column])
        norm[SCALE, column] = vectors[2, column] / spread
        norm[SHIFT, column] = vectors[3, column] - norm[SCALE, column] * norm[MEAN, column]


@kernel
def forward(
    counts: ndarray,
    layout: Any,
    arcs: Any,
    layers: Any,
    settings: Any,
    x: ndarray,
    states: ndarray,
    scratch: ndarray,
    sums: ndarray,
    pooled: ndarray,
    tile: Tile,
) -> None:
    """Fills `states` with each layer's a, y and h. The `maps` are (inputs, outputs)."""
    (bounds, offsets), (owns, maps, vectors, norms) = layout, layers
    (rate, seeds, learn, residual), shards, width = settings, len(bounds) - 1, x.shape[1]
    while True:
        k, phase, shard = next_task(counts, shards, len(owns))
        if k < 0:
            return
        below = states[k - 1, 2] if k else x
        if phase == 0:
            ends, own = (bounds[shard], bounds[shard + 1]), (arcs, owns[k], below)
            work = (scratch[shard, 0], states[k], sums[k, shard])
            _transform(*ends, own, maps[k], vectors[k], *work, tile)
        elif phase == 1:
            _set_norm(bounds, sums[k], vectors[k], norms[k], learn)
        else:
            y, h, norm, graphs = states[k, 1], states[k, 2], norms[k], len(pooled)
            for graph in range(graphs * shard // shards, graphs * (shard + 1) // shards):
                for column in range(0, width, lanes(tile)):
                    part = span(tile, width - column)
                    summed = splat(0, part)
                    for row in range(offsets[graph], offsets[graph + 1]):
                        at = row * width + column
                        given = load(y, at, part)
                        value = _normalized(given, norm, column, part)
                        value = _passed(value, given, norm, column, at, (rate, seeds[k]), part)
                        if residual:
                            value += load(below, at, part)
                        store(h, at, part, value)
                        summed += value
                    store(pooled[graph, k], column, part, summed)
        task_done(counts)


@shared
def _transform_gradients(
    first: int,
    last: int,
    gathering: Any,
    maps: ndarray,
    norm: ndarray,
    drop: Any,
    states: ndarray,
    flows: ndarray,
    scratch: ndarray,
    of_maps: ndarray,
    sums: ndarray,
    tile: Tile,
) -> None:
    """From the gradient of h to that of z, the two `flows`. It adds to sums 0, 1 and 4."""
    a, y, of_h, of_z, x = states[0], states[1], flows[0], flows[1], gathering[2]
    z, of_y, of_a, width, zero = scratch[0], scratch[1], scratch[2], x.shape[1], np.int64(0)
    for top in range(first, last, PANEL):
        stop = min(top + PANEL, last)
        for column in range(0, width, lanes(tile)):
            part = span(tile, width - column)
            summed = load(sums[1], column, part)
            for at in range(top * width + column, stop * width, width):
                value = load(y, at, part)
                g = _passed(load(of_h, at, part), value, norm, column, at, drop, part)
                value = (value - load(norm[MEAN], column, part)) * load(norm[SLOPE], column, part)
                g = fma(g, load(norm[SCALE], column, part), value + load(norm[LEVEL], column, part))
                store(of_y, at - top * width, part, g)
                summed += g
            store(sums[1], column, part, summed)
        add_transposed_product(zero, stop - top, of_y, a[top:stop], of_maps[1], tile)
        times_small(zero, stop - top, of_y, maps[1], z[0, :0], z[:0], of_a, tile)
        for column in range(0, width, lanes(tile)):
            part = span(tile, width - column)
            summed = load(sums[0], column, part)
            for at in range(column, (stop - top) * width, width):
                g = where(load(a, top * width + at, part) > 0, load(of_a, at, part), 0)
                store(of_a, at, part, g)
                summed += g
            store(sums[0], column, part, summed)
        _gather(top, stop, *gathering, z, tile)
        add_transposed_product(zero, stop - top, of_a, z, of_maps[0], tile)
        times_small(zero, stop - top, of_a, maps[0], z[0, :0], z[:0], of_z[top:stop], tile)
        for column in range(0, width, lanes(tile)):
            part = span(tile, width - column)
            summed = load(sums[4], column, part)
            for at in range(top * width + column, stop * width, width):
                summed = fma(load(x, at, part), load(of_z, at, part), summed)
            store(sums[4], column, part, summed)


@shared
def _set_slopes(rows: int, sums: ndarray, norm: ndarray, learn: bool) -> None:
    """Turns sums 2 into the gradient of gamma. Sums 3 are that of beta."""
    for column in range(norm.shape[1]):
        spread, along, plain = np.sqrt(norm[VARIANCE, column] + norm[EPSILON, column]), 0.0, 0.0
        for shard in range(len(sums)):
            sums[shard, 2, column] /= spread
            along, plain = along + sums[shard, 2, column], plain + sums[shard, 3, column]
        share = -norm[SCALE, column] / rows if learn else 0.0
        norm[SLOPE, column], norm[LEVEL, column] = share * along / spread, share * plain


@kernel
def backward(
    counts: ndarray,
    layout: Any,
    arcs: Any,
    layers: Any,
    settings: Any,
    x: ndarray,
    states: ndarray,
    scratch: ndarray,
    given: Any,
    flows: ndarray,
    of_maps: ndarray,
    sums: ndarray,
    tile: Tile,
) -> None:
    """A shard's `sums` are the gradients of the vectors, then of `own` by column.

    The first of `flows` ends as the gradient of x, if `for_x`. The `maps` are (outputs, inputs).
    """
    (bounds, owners), (owns, maps, _, norms), (of_last, of_pooled, back, for_x) = (
        layout,
        layers,
        given,
    )
    (rate, seeds, learn, residual), depth, width = settings, len(owns), x.shape[1]
    of_h, of_z = flows[0], flows[1]
    while True:
        turn, phase, shard = next_task(counts, len(bounds) - 1, depth + for_x)
        if turn < 0:
            return
        # In the last turn k is -1, and only the first part of the first phase is left to do.
        k, first, last = depth - 1 - turn, bounds[shard], bounds[shard + 1]
        y, norm, drop = states[k, 1], norms[k], (rate, seeds[k])
        if phase == 0:
            for column in range(0, width, lanes(tile)):
                part = span(tile, width - column)
                plain = along = splat(0, part)
                for row in range(first, last):
                    at = row * width + column
                    if turn:
                        g = _around(back, owns[k + 1], of_z, row, column, part)
                        g = g + load(of_h, at, part) if residual else g
                    else:
                        g = load(of_last, at, part) if of_last.size else splat(0, part)
                    if k >= 0:
                        g += load(of_pooled, (owners[row] * depth + k) * width + column, part)
                        value = load(y, at, part)
                        kept = _passed(g, value, norm, column, at, drop, part)
                        plain += kept
                        along = fma(kept, value - load(norm[MEAN], column, part), along)
                    store(of_h, at, part, g)
                if k >= 0:
                    store(sums[k, shard, 2], column, part, along)
                    store(sums[k, shard, 3], column, part, plain)
        elif k >= 0 and phase == 1:
            _set_slopes(len(x), sums[k], norm, learn)
        elif k >= 0:
            own = (arcs, owns[k], states[k - 1, 2] if k else x)
            work = (states[k], flows, scratch[shard], of_maps[k, shard], sums[k, shard])
            _transform_gradients(first, last, own, maps[k], norm, drop, *work, tile)
        task_done(counts)
