"""Softmax over each node's arcs, with one head in each lane.

`log_weight` holds the graph's own log-weights in CSR order, or nothing: an arc of weight 2 counts
as two arcs.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import ndarray

from edgewise._kernels.aggregate import upcoming
from edgewise._kernels.jit import inlined, kernel
from edgewise._kernels.random import uniform_lanes
from edgewise._kernels.simd import (
    Tile,
    exp,
    fma,
    lanes,
    load,
    maximum,
    prefetch,
    span,
    splat,
    store,
    where,
)

# A finite floor under the running maximum, so that a row of -inf scores gives zeros and not NaN.
LOWEST = float(np.finfo(np.float32).min)
# Spreads the targets over the counters of attention dropout. Keyed by both ends, the draws are the
# same on the transposed graph, and in any order of the arcs.
TARGET_STRIDE = 0x3C6EF35F


@inlined
def _kept(seed: int, pair: int, rate: np.float32, part: Any) -> Any:
    return where(uniform_lanes(seed, pair, part) < rate, 0, 1 / (1 - rate))


@kernel
def edge_softmax(
    start: int,
    stop: int,
    indptr: ndarray,
    order: ndarray,
    log_weight: ndarray,
    scores: ndarray,
    out: ndarray,
    tile: Tile,
) -> None:
    heads = scores.shape[1]
    for row in range(start, stop):
        first, last = indptr[row], indptr[row + 1]
        for head in range(0, heads, lanes(tile)):
            part = span(tile, heads - head)
            peak, mass = splat(LOWEST, part), splat(0, part)
            for entry in range(first, last):
                prefetch(scores, upcoming(order, entry) * heads + head, part)
                prefetch(out, upcoming(order, entry) * heads + head, part)
                score = load(scores, order[entry] * heads + head, part)
                if log_weight.size:
                    score += log_weight[entry]
                peak = maximum(peak, score)
                store(out, order[entry] * heads + head, part, score)
            for entry in range(first, last):
                term = exp(load(out, order[entry] * heads + head, part) - peak)
                mass += term
                store(out, order[entry] * heads + head, part, term)
            scale = where(mass == 0, 0, 1 / mass)
            for entry in range(first, last):
                at = order[entry] * heads + head
                store(out, at, part, load(out, at, part) * scale)


@kernel
def edge_softmax_gradient(
    start: int,
    stop: int,
    indptr: ndarray,
    order: ndarray,
    alpha: ndarray,
    grad: ndarray,
    out: ndarray,
    tile: Tile,
) -> None:
    heads = alpha.shape[1]
    for row in range(start, stop):
        for head in range(0, heads, lanes(tile)):
            part = span(tile, heads - head)
            mean = splat(0, part)
            for entry in range(indptr[row], indptr[row + 1]):
                prefetch(alpha, upcoming(order, entry) * heads + head, part)
                prefetch(grad, upcoming(order, entry) * heads + head, part)
                at = order[entry] * heads + head
                mean = fma(load(alpha, at, part), load(grad, at, part), mean)
            for entry in range(indptr[row], indptr[row + 1]):
                at = order[entry] * heads + head
                store(out, at, part, load(alpha, at, part) * (load(grad, at, part) - mean))


@kernel
def attention_weights(
    start: int,
    stop: int,
    indptr: ndarray,
    indices: ndarray,
    log_weight: ndarray,
    source: ndarray,
    target: ndarray,
    slope: np.float32,
    rate: np.float32,
    seed: int,
    alpha: ndarray,
    summary: ndarray,
    tile: Tile,
) -> None:
    """alpha = dropout(softmax(leaky_relu(source[j] + target[i]))), in CSR order.

    summary[i] is (target score, largest logit, 1 / sum of exponentials): all that the way back
    needs of node i, side by side in memory.
    """
    heads = source.shape[1]
    for row in range(start, stop):
        first, last = indptr[row], indptr[row + 1]
        for head in range(0, heads, lanes(tile)):
            part = span(tile, heads - head)
            own = load(target, row * heads + head, part)
            peak, mass = splat(LOWEST, part), splat(0, part)
            for entry in range(first, last):
                prefetch(source, upcoming(indices, entry) * heads + head, part)
                score = load(source, indices[entry] * heads + head, part) + own
                score = where(score > 0, score, score * slope)
                if log_weight.size:
                    score += log_weight[entry]
                peak = maximum(peak, score)
                store(alpha, entry * heads + head, part, score)
            for entry in range(first, last):
                term = exp(load(alpha, entry * heads + head, part) - peak)
                mass += term
                if rate > 0:
                    pair = (row * TARGET_STRIDE + indices[entry]) * heads + head
                    term *= _kept(seed, pair, rate, part)
                store(alpha, entry * heads + head, part, term)
            scale = where(mass == 0, 0, 1 / mass)
            for entry in range(first, last):
                at = entry * heads + head
                store(alpha, at, part, load(alpha, at, part) * scale)
            store(summary, 3 * row * heads + head, part, own)
            store(summary, (3 * row + 1) * heads + head, part, peak)
            store(summary, (3 * row + 2) * heads + head, part, scale)


@kernel
def attention_weights_transposed(
    start: int,
    stop: int,
    indptr: ndarray,
    indices: ndarray,
    log_weight: ndarray,
    source: ndarray,
    summary: ndarray,
    slope: np.float32,
    rate: np.float32,
    seed: int,
    alpha: ndarray,
    signed: ndarray,
    tile: Tile,
) -> None:
    """The same weights again, grouped by source.

    `signed` holds them before dropout, negated where the leaky ReLU was on its gentle side.
    """
    heads = source.shape[1]
    for row in range(start, stop):
        for head in range(0, heads, lanes(tile)):
            part = span(tile, heads - head)
            own = load(source, row * heads + head, part)
            for entry in range(indptr[row], indptr[row + 1]):
                prefetch(summary, 3 * upcoming(indices, entry) * heads + head, part)
                prefetch(summary, (3 * upcoming(indices, entry) + 2) * heads + head, part)
                there = 3 * indices[entry] * heads + head
                raw = own + load(summary, there, part)
                score = where(raw > 0, raw, raw * slope)
                if log_weight.size:
                    score += log_weight[entry]
                term = exp(score - load(summary, there + heads, part))
                term *= load(summary, there + 2 * heads, part)
                store(signed, entry * heads + head, part, where(raw > 0, term, 0 - term))
                if rate > 0:
                    pair = (indices[entry] * TARGET_STRIDE + row) * heads + head
                    term *= _kept(seed, pair, rate, part)
                store(alpha, entry * heads + head, part, term)


@kernel
def add_pulls(
    first: int,
    last: int,
    indices: ndarray,
    alpha: ndarray,
    dots: ndarray,
    sums: ndarray,
    tile: Tile,
) -> None:
    """sums[i] += alpha * dots, over these entries of the transposed graph."""
    heads = alpha.shape[1]
    for head in range(0, heads, lanes(tile)):
        part = span(tile, heads - head)
        for entry in range(first, last):
            prefetch(sums, upcoming(indices, entry) * heads + head, part)
            at, there = entry * heads + head, indices[entry] * heads + head
            summed = fma(load(alpha, at, part), load(dots, at, part), load(sums, there, part))
            store(sums, there, part, summed)


@kernel
def add_score_gradients(
    start: int,
    stop: int,
    indptr: ndarray,
    indices: ndarray,
    alpha: ndarray,
    signed: ndarray,
    dots: ndarray,
    pulls: ndarray,
    slope: np.float32,
    source_grad: ndarray,
    target_grad: ndarray,
    tile: Tile,
) -> None:
    """Back through the softmax and the leaky ReLU, on the transposed graph."""
    heads = alpha.shape[1]
    for row in range(start, stop):
        for head in range(0, heads, lanes(tile)):
            part = span(tile, heads - head)
            summed = splat(0, part)
            for entry in range(indptr[row], indptr[row + 1]):
                prefetch(pulls, upcoming(indices, entry) * heads + head, part)
                prefetch(target_grad, upcoming(indices, entry) * heads + head, part)
                at, there = entry * heads + head, indices[entry] * heads + head
                term = load(signed, at, part)
                pull = load(alpha, at, part) * load(dots, at, part)
                mean = term * load(pulls, there, part)
                grad = where(term > 0, pull - mean, (pull + mean) * slope)
                summed += grad
                store(target_grad, there, part, load(target_grad, there, part) + grad)
            store(source_grad, row * heads + head, part, summed)
