"""Skip-gram with negative sampling.

A batch of pairs shares five negatives, which stay in registers while the batch is updated. Rows
are padded with zeros to a whole number of tiles.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import ndarray

from edgewise._kernels.jit import inlined, kernel
from edgewise._kernels.random import stream, uniform
from edgewise._kernels.simd import (
    Tile,
    exp,
    fma,
    lanes,
    load,
    prefetch,
    span,
    splat,
    store,
    totals,
    where,
)

NEGATIVES = 5
_BATCH = 8
# Each pair has this many slots for its scores: the context, the negatives, and padding.
_SLOTS = 8
_LABELS = _BATCH * _SLOTS
_FOR_SLOTS = (0,) * (_SLOTS // 4)


def scratch() -> tuple[ndarray, ndarray]:
    """`steps`, which ends with the slots' labels, and `coming`, for one call of `train_pairs`."""
    steps = np.zeros(_LABELS + _SLOTS, np.float32)
    steps[_LABELS] = 1
    return steps, np.empty(NEGATIVES, np.int64)


@inlined
def _draw(noise: ndarray, chance: ndarray, state: np.uint64) -> tuple[np.uint64, int]:
    state, point = uniform(state)
    point *= chance.size
    slot = np.uint64(point)
    return state, noise[slot, int(point - slot >= chance[slot])]


@inlined
def _add(vectors: ndarray, at: int, part: Any, change: Any) -> None:
    store(vectors, at, part, load(vectors, at, part) + change)


@kernel
def train_pairs(
    pairs: ndarray,
    starts: ndarray,
    stops: ndarray,
    vectors: ndarray,
    contexts: ndarray,
    noise: ndarray,
    chance: ndarray,
    rate: np.float32,
    learn_contexts: bool,
    seed: int,
    item: int,
    steps: ndarray,
    coming: ndarray,
    narrow: Tile,
    wide: Tile,
    whole: Tile,
) -> None:
    """One gradient step for each of `pairs[chunk, starts[chunk]:stops[chunk]]`, over all chunks.

    A negative is `noise[i, 0]` with `chance[i]` and otherwise `noise[i, 1]`, for a uniform i.
    `whole` is a tile as wide as a row, which fixes the width when the kernel is compiled.
    """
    width, row = lanes(whole), span(whole, 0)
    slots, thin, part = span(_FOR_SLOTS, 0), span(narrow, 0), span(wide, 0)
    state = stream(seed, item)
    for k in range(NEGATIVES):
        state, node = _draw(noise, chance, state)
        coming[k] = node * width

    for chunk in range(pairs.shape[0]):
        own, stop = pairs[chunk], stops[chunk]
        for first in range(starts[chunk], stop, _BATCH):
            count = min(_BATCH, stop - first)
            n1, n2, n3, n4, n5 = coming[0], coming[1], coming[2], coming[3], coming[4]
            for k in range(NEGATIVES):
                state, node = _draw(noise, chance, state)
                coming[k] = node * width

            for k in range(count):
                # The next batch's rows arrive a few at a time, while this one is worked on.
                ahead = min(first + k + _BATCH, stop - 1)
                prefetch(vectors, own[ahead, 0] * width, row)
                u, v = own[first + k, 0] * width, own[first + k, 1] * width
                d0 = d1 = d2 = d3 = d4 = d5 = splat(0, thin)
                for column in range(0, width, lanes(narrow)):
                    x = load(vectors, u + column, thin)
                    d0 = fma(x, load(contexts, v + column, thin), d0)
                    d1 = fma(x, load(contexts, n1 + column, thin), d1)
                    d2 = fma(x, load(contexts, n2 + column, thin), d2)
                    d3 = fma(x, load(contexts, n3 + column, thin), d3)
                    d4 = fma(x, load(contexts, n4 + column, thin), d4)
                    d5 = fma(x, load(contexts, n5 + column, thin), d5)
                prefetch(contexts, own[ahead, 1] * width, row)
                store(steps, k * _SLOTS, slots, totals((d0, d1, d2, d3, d4, d5)))
            for k in range(count):
                score = load(steps, k * _SLOTS, slots)
                likely = 1 / (1 + exp(where(score < -30, 30, 0 - score)))
                store(steps, k * _SLOTS, slots, (load(steps, _LABELS, slots) - likely) * rate)

            for column in range(0, width, lanes(wide)):
                for k in range(NEGATIVES):
                    prefetch(contexts, coming[k] + column, part)
                y1, y2 = load(contexts, n1 + column, part), load(contexts, n2 + column, part)
                y3, y4 = load(contexts, n3 + column, part), load(contexts, n4 + column, part)
                y5 = load(contexts, n5 + column, part)
                c1 = c2 = c3 = c4 = c5 = splat(0, part)
                for k in range(count):
                    pair, at = np.uint64(first + k), k * _SLOTS
                    u, v = own[pair, 0] * width + column, own[pair, 1] * width + column
                    g = (
                        steps[at],
                        steps[at + 1],
                        steps[at + 2],
                        steps[at + 3],
                        steps[at + 4],
                        steps[at + 5],
                    )
                    x, y = load(vectors, u, part), load(contexts, v, part)
                    c1, c2, c3 = fma(g[1], x, c1), fma(g[2], x, c2), fma(g[3], x, c3)
                    c4, c5 = fma(g[4], x, c4), fma(g[5], x, c5)
                    moved = fma(g[2], y2, fma(g[1], y1, fma(g[0], y, x)))
                    store(vectors, u, part, fma(g[5], y5, fma(g[4], y4, fma(g[3], y3, moved))))
                    if learn_contexts:
                        store(contexts, v, part, fma(g[0], x, y))
                if learn_contexts:
                    _add(contexts, n1 + column, part, c1)
                    _add(contexts, n2 + column, part, c2)
                    _add(contexts, n3 + column, part, c3)
                    _add(contexts, n4 + column, part, c4)
                    _add(contexts, n5 + column, part, c5)
