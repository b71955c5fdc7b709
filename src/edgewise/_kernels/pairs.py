"""Turns walks into the (node, context) pairs that skip-gram learns from."""

from __future__ import annotations

import numpy as np
from numpy import ndarray

from edgewise._kernels.jit import allocating_kernel
from edgewise._kernels.random import stream, uniform


@allocating_kernel
def bucket_pairs(
    walks: ndarray,
    keep: ndarray,
    window: int,
    frozen: int,
    shard: ndarray,
    shards: int,
    seed: int,
    offset: int,
    out: ndarray,
    bounds: ndarray,
) -> None:
    """Fills `out` with pairs, of which bucket b holds `bounds[b]` to `bounds[b + 1]`.

    A pair's bucket is shard[node] * shards + shard[context]. A visit to a node is kept with chance
    keep[node], and each context reaches a random 1 to `window` steps, so near nodes count for
    more. Nodes below `frozen` are only contexts. `walks` is overwritten.
    """
    lengths = np.empty(walks.shape[0], np.int32)
    reach, owner = np.empty(walks.shape, np.int32), np.empty(walks.shape, np.int32)
    for walk in range(walks.shape[0]):
        state, length = stream(seed, offset + walk), 0
        for step in range(walks.shape[1]):
            node = walks[walk, step]
            if node < 0:
                break
            state, chance = uniform(state)
            if chance < keep[node]:
                walks[walk, length], owner[walk, length] = node, shard[node]
                reach[walk, length] = min(1 + int(chance / keep[node] * window), window)
                length += 1
        lengths[walk] = length

    cursor = np.zeros(shards * shards, np.int64)
    for filling in range(2):
        for walk in range(walks.shape[0]):
            for at in range(lengths[walk]):
                context, column, span = walks[walk, at], owner[walk, at], reach[walk, at]
                for other in range(max(at - span, 0), min(at + span + 1, lengths[walk])):
                    node = walks[walk, np.uint64(other)]
                    if other != at and node >= frozen:
                        bucket = np.uint64(owner[walk, np.uint64(other)] * shards + column)
                        if filling:
                            slot = np.uint64(cursor[bucket])
                            out[slot, 0], out[slot, 1] = node, context
                        cursor[bucket] += 1
        if not filling:
            bounds[0] = 0
            for index in range(shards * shards):
                bounds[index + 1] = bounds[index] + cursor[index]
                cursor[index] = bounds[index]


@allocating_kernel
def alias_table(weights: ndarray, chance: ndarray, alias: ndarray) -> None:
    """Walker's table: slot i gives i with `chance[i]`, and otherwise `alias[i]`."""
    count, total = weights.size, 0.0
    for slot in range(count):
        total += weights[slot]
    stack, light, heavy = np.empty(count, np.int64), 0, count
    for slot in range(count):
        chance[slot], alias[slot] = weights[slot] * count / total, slot
        if chance[slot] < 1:
            stack[light] = slot
            light += 1
        else:
            heavy -= 1
            stack[heavy] = slot
    while light and heavy < count:
        small, large = stack[light - 1], stack[heavy]
        alias[small] = large
        chance[large] -= 1 - chance[small]
        if chance[large] < 1:
            stack[light - 1] = large
            heavy += 1
        else:
            light -= 1
