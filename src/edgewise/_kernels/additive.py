"""GATv2's scores, a . leaky_relu(x[j] + partner[i]), with no arcs x width array.

Arrays are laid out as in `aggregate`, and with a grouping each "head" is a group of heads.
"""

from __future__ import annotations

import numpy as np
from numpy import ndarray

from edgewise._kernels.aggregate import upcoming
from edgewise._kernels.heads import Grouping, load_per_head, store_head_totals
from edgewise._kernels.jit import kernel
from edgewise._kernels.simd import Tile, lanes, load, prefetch, span, splat, store, where


@kernel
def scores(
    start: int,
    stop: int,
    indptr: ndarray,
    indices: ndarray,
    order: ndarray,
    x: ndarray,
    partner: ndarray,
    vector: ndarray,
    out: ndarray,
    slope: np.float32,
    tile: Tile,
    grouping: Grouping,
) -> None:
    heads, width = x.shape[1:]
    stride = heads * width
    for row in range(start, stop):
        for head in range(heads):
            for column in range(0, width, lanes(tile)):
                part, at = span(tile, width - column), head * width + column
                own, factor = load(partner, row * stride + at, part), load(vector, at, part)
                for entry in range(indptr[row], indptr[row + 1]):
                    prefetch(x, upcoming(indices, entry) * stride + at, part)
                    both = load(x, indices[entry] * stride + at, part) + own
                    terms = where(both > 0, both, both * slope) * factor
                    store_head_totals(out, order[entry] * heads + head, terms, column, grouping)


@kernel
def gated_sum(
    start: int,
    stop: int,
    indptr: ndarray,
    indices: ndarray,
    order: ndarray,
    x: ndarray,
    partner: ndarray,
    grad: ndarray,
    out: ndarray,
    slope: np.float32,
    tile: Tile,
    grouping: Grouping,
) -> None:
    """out[i] = sum of grad[e] * the leaky ReLU's slope at x[j] + partner[i]"""
    heads, width = x.shape[1:]
    stride = heads * width
    for row in range(start, stop):
        for head in range(heads):
            for column in range(0, width, lanes(tile)):
                part, at = span(tile, width - column), head * width + column
                own, summed = load(partner, row * stride + at, part), splat(0, part)
                for entry in range(indptr[row], indptr[row + 1]):
                    prefetch(x, upcoming(indices, entry) * stride + at, part)
                    both = load(x, indices[entry] * stride + at, part) + own
                    pull = load_per_head(grad, order[entry] * heads + head, part, grouping)
                    summed += where(both > 0, pull, pull * slope)
                store(out, row * stride + at, part, summed)
