"""Sums, extremes and dot products over the rows of a CSR matrix.

Node arrays are (nodes, heads, width) and arc arrays (arcs, heads). An empty array stands for an
absent one. Arc arrays are addressed through `order`, or in CSR order when that is empty.
"""

from __future__ import annotations

import numpy as np
from numpy import ndarray

from edgewise._kernels.heads import Grouping, load_per_head, store_head_totals
from edgewise._kernels.jit import inlined, kernel
from edgewise._kernels.simd import (
    PREFETCH_AHEAD,
    Tile,
    fma,
    lanes,
    load,
    maximum,
    prefetch,
    span,
    splat,
    store,
    total,
    where,
)


@inlined
def upcoming(indices: ndarray, entry: int) -> int:
    """The neighbour whose row should be on its way while `entry` is worked on."""
    return indices[np.uint64(min(entry + PREFETCH_AHEAD, indices.size - 1))]


@kernel
def weighted_sum(
    start: int,
    stop: int,
    indptr: ndarray,
    indices: ndarray,
    order: ndarray,
    weight: ndarray,
    x: ndarray,
    bias: ndarray,
    own: np.float32,
    add: ndarray,
    out: ndarray,
    partner: ndarray | None,
    dots: ndarray | None,
    tile: Tile,
    grouping: Grouping,
) -> None:
    """out[i] = bias + own * x[i] + add[i] + sum of weight[e] * x[j]

    With a partner, dots[e] = x[j] . partner[i] too: backward passes need both, and fetching x[j] is
    most of the cost of either. With a grouping, each "head" of x is a group of heads.
    """
    heads, width = x.shape[1:]
    stride = heads * width
    for row in range(start, stop):
        for head in range(heads):
            for column in range(0, width, lanes(tile)):
                part, at = span(tile, width - column), head * width + column
                summed = load(bias, at, part) if bias.size else splat(0, part)
                if own != 0:
                    summed = fma(own, load(x, row * stride + at, part), summed)
                if add.size:
                    summed += load(add, row * stride + at, part)
                if partner is not None:
                    mate = load(partner, row * stride + at, part)
                for entry in range(indptr[row], indptr[row + 1]):
                    prefetch(x, upcoming(indices, entry) * stride + at, part)
                    # An unsigned index spares the test for a negative one.
                    arc = order[np.uint64(entry)] if order.size else entry
                    value = load(x, indices[np.uint64(entry)] * stride + at, part)
                    if weight.size:
                        scale = load_per_head(weight, arc * heads + head, part, grouping)
                        summed = fma(scale, value, summed)
                    else:
                        summed += value
                    if dots is not None:
                        store_head_totals(dots, arc * heads + head, value * mate, column, grouping)
                store(out, row * stride + at, part, summed)


@kernel
def dot_products(
    start: int,
    stop: int,
    indptr: ndarray,
    indices: ndarray,
    order: ndarray,
    x: ndarray,
    partner: ndarray,
    dots: ndarray,
    tile: Tile,
) -> None:
    """dots[e] = x[j] . partner[i]"""
    heads, width = x.shape[1:]
    stride = heads * width
    for row in range(start, stop):
        for entry in range(indptr[row], indptr[row + 1]):
            for head in range(heads):
                products = splat(0, span(tile, width))
                for column in range(0, width, lanes(tile)):
                    part, at = span(tile, width - column), head * width + column
                    prefetch(x, upcoming(indices, entry) * stride + at, part)
                    value = load(x, indices[entry] * stride + at, part)
                    products = fma(value, load(partner, row * stride + at, part), products)
                dots[order[entry], head] = total(products)


@kernel
def extreme(
    start: int,
    stop: int,
    indptr: ndarray,
    indices: ndarray,
    order: ndarray,
    weight: ndarray,
    sign: np.float32,
    x: ndarray,
    out: ndarray,
    ties: ndarray,
    tile: Tile,
) -> None:
    """out[i] = the largest (sign 1) or smallest (-1) of weight[e] * x[j], and how many reach it."""
    heads, width = x.shape[1:]
    stride = heads * width
    for row in range(start, stop):
        first, last = indptr[row], indptr[row + 1]
        for head in range(heads):
            for column in range(0, width, lanes(tile)):
                part, at = span(tile, width - column), head * width + column
                best, count = splat(-np.inf if last > first else 0.0, part), splat(0, part)
                for entry in range(first, last):
                    prefetch(x, upcoming(indices, entry) * stride + at, part)
                    scale = sign * weight[order[entry], head] if weight.size else sign
                    value = load(x, indices[entry] * stride + at, part) * scale
                    count = where(value > best, 1, where(value == best, count + 1, count))
                    best = maximum(best, value)
                store(out, row * stride + at, part, best * sign + 0)  # -0 + 0 is 0.
                store(ties, row * stride + at, part, count)


@kernel
def extreme_gradient(
    start: int,
    stop: int,
    indptr: ndarray,
    indices: ndarray,
    order: ndarray,
    weight: ndarray,
    x: ndarray,
    best: ndarray,
    share: ndarray,
    x_grad: ndarray,
    weight_grad: ndarray,
    tile: Tile,
) -> None:
    """On the transposed graph: each message that equals best[i] is given share[i]."""
    heads, width = x.shape[1:]
    stride = heads * width
    for row in range(start, stop):
        for head in range(heads):
            for column in range(0, width, lanes(tile)):
                part, at = span(tile, width - column), head * width + column
                own, summed = load(x, row * stride + at, part), splat(0, part)
                for entry in range(indptr[row], indptr[row + 1]):
                    prefetch(best, upcoming(indices, entry) * stride + at, part)
                    prefetch(share, upcoming(indices, entry) * stride + at, part)
                    there = indices[entry] * stride + at
                    scale = weight[order[entry], head] if weight.size else np.float32(1)
                    won = where(own * scale == load(best, there, part), load(share, there, part), 0)
                    summed = fma(scale, won, summed)
                    if weight.size:
                        before = weight_grad[order[entry], head] if column else np.float32(0)
                        weight_grad[order[entry], head] = before + total(won * own)
                store(x_grad, row * stride + at, part, summed)
