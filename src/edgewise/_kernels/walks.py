"""Exact first- and second-order random walks, with no table for any pair of arcs.

The graph is a CSR matrix with sorted rows, no parallel arcs and no zero weights. `running` holds
each row's running total of `weights`. Both are empty where all weights are equal.
"""

from __future__ import annotations

import numpy as np
from numpy import ndarray

from edgewise._kernels.jit import inlined, kernel, shared
from edgewise._kernels.random import stream, uniform

END = -1
_LEAST_TRIES = 8


@kernel
def running_totals(indptr: ndarray, weights: ndarray, out: ndarray) -> None:
    for row in range(indptr.size - 1):
        total = 0.0
        for entry in range(indptr[row], indptr[row + 1]):
            total += weights[entry]
            out[entry] = total


@inlined
def _last_at_most(values: ndarray, first: int, last: int, wanted: float) -> int:
    """Bisects without branches, which a processor could not predict. `first` if none is."""
    count = last - first
    while count > 1:
        half = count >> 1
        first += half * (values[np.uint64(first + half)] <= wanted)
        count -= half
    return first


@inlined
def _weight_to(indptr: ndarray, indices: ndarray, weights: ndarray, node: int, other: int) -> float:
    """Zero where there is no such arc. The node has at least one."""
    entry = _last_at_most(indices, indptr[node], indptr[node + 1], other)
    if indices[entry] != other:
        return 0.0
    return weights[entry] if weights.size else 1.0


@inlined
def _entry_at(running: ndarray, first: int, last: int, point: float) -> int:
    """The arc under `point`, when a row's weights are laid end to end."""
    if not running.size:
        return min(first + int(point), last - 1)
    entry = _last_at_most(running, first, last, point)
    return min(entry + (running[entry] <= point), last - 1)


@shared
def _shared_weight(
    indptr: ndarray, indices: ndarray, weights: ndarray, before: int, node: int, point: float
) -> tuple[float, int]:
    """Adds up the node's arcs to neighbours of `before`, and stops at the one under `point`.

    It goes through the shorter of the two rows, so a hub costs no more than the other node does.
    """
    short = (
        node if indptr[node + 1] - indptr[node] < indptr[before + 1] - indptr[before] else before
    )
    total, found = 0.0, END
    for entry in range(indptr[short], indptr[short + 1]):
        other = indices[entry]
        weight = _weight_to(indptr, indices, weights, node + before - short, other)
        if weight and other != before:
            total += weights[entry] if weights.size and short == node else weight
            found = other
            if total > point:
                break
    return total, found


@shared
def _distant_weight(
    indptr: ndarray, indices: ndarray, weights: ndarray, before: int, node: int, point: float
) -> tuple[float, int]:
    """The same for the arcs to nodes that are neither `before` nor its neighbours."""
    total, found = 0.0, END
    for entry in range(indptr[node], indptr[node + 1]):
        other = indices[entry]
        if other != before and not _weight_to(indptr, indices, weights, before, other):
            total += weights[entry] if weights.size else 1.0
            found = other
            if total > point:
                break
    return total, found


@shared
def _step_by_class(
    indptr: ndarray,
    indices: ndarray,
    weights: ndarray,
    running: ndarray,
    before: int,
    node: int,
    back_bias: float,
    away_bias: float,
    state: np.uint64,
) -> tuple[np.uint64, int]:
    """Weighs going back, staying near and going away, picks one, then picks a node within it."""
    first, last = indptr[node], indptr[node + 1]
    whole = running[last - 1] if running.size else float(last - first)
    back = _weight_to(indptr, indices, weights, node, before)
    near = _shared_weight(indptr, indices, weights, before, node, np.inf)[0]
    away = whole - back - near
    plentiful = away * (last - first) > 4 * whole
    if not plentiful:  # The difference may be all rounding error.
        away = _distant_weight(indptr, indices, weights, before, node, np.inf)[0]
    state, chance = uniform(state)
    point = chance * (near + back * back_bias + away * away_bias)
    if point < near or not (back or away):
        return state, _shared_weight(indptr, indices, weights, before, node, point)[1]
    if point < near + back * back_bias or not away:
        return state, before
    while plentiful:
        state, chance = uniform(state)
        other = indices[_entry_at(running, first, last, chance * whole)]
        if other != before and not _weight_to(indptr, indices, weights, before, other):
            return state, other
    state, chance = uniform(state)
    return state, _distant_weight(indptr, indices, weights, before, node, chance * away)[1]


@kernel
def first_order_walks(
    start: int,
    stop: int,
    indptr: ndarray,
    indices: ndarray,
    running: ndarray,
    seed: int,
    offset: int,
    out: ndarray,
) -> None:
    """Continues each row of `out` from its first node, on the stream numbered `offset` + row."""
    for walk in range(start, stop):
        state, node = stream(seed, offset + walk), out[walk, 0]
        for step in range(1, out.shape[1]):
            if node != END:
                first, last = indptr[node], indptr[node + 1]
                node = END
                if last > first:
                    state, chance = uniform(state)
                    whole = running[last - 1] if running.size else float(last - first)
                    node = indices[_entry_at(running, first, last, chance * whole)]
            out[walk, step] = node


@kernel
def second_order_walks(
    start: int,
    stop: int,
    indptr: ndarray,
    indices: ndarray,
    running: ndarray,
    seed: int,
    offset: int,
    out: ndarray,
    weights: ndarray,
    back_bias: float,
    away_bias: float,
) -> None:
    """node2vec's walk, with `back_bias` = 1/p and `away_bias` = 1/q, by rejection sampling.

    A first-order step is proposed, and kept with chance bias / ceiling. Where going back outweighs
    the ceiling, the excess is a region of its own, so the ceiling stays low. Once the tries have
    cost as much as weighing the row would, the row is weighed. Either way the step is exact.
    """
    floor, ceiling = min(1.0, away_bias), max(1.0, away_bias)
    for walk in range(start, stop):
        state, before, node = stream(seed, offset + walk), END, out[walk, 0]
        for step in range(1, out.shape[1]):
            if node == END or indptr[node] == indptr[node + 1]:
                node = out[walk, step] = END
                continue
            first, last = indptr[node], indptr[node + 1]
            whole = running[last - 1] if running.size else float(last - first)
            excess, tries, chosen = 0.0, 1, END
            if before != END:
                tries = _LEAST_TRIES + min(last - first, indptr[before + 1] - indptr[before])
                if back_bias > ceiling:
                    back = _weight_to(indptr, indices, weights, node, before)
                    excess = back * (back_bias / ceiling - 1)
            while chosen == END and tries:
                tries -= 1
                state, chance = uniform(state)
                point = chance * (whole + excess)
                if excess and point >= whole:
                    chosen = before
                    break
                other = indices[_entry_at(running, first, last, point)]
                state, chance = uniform(state)
                height = chance * ceiling
                if before == END or last - first == 1:
                    keep = True
                elif other == before:
                    keep = height < back_bias
                elif height < floor:  # Kept whichever kind of node it is: no need to look.
                    keep = True
                else:
                    near = _weight_to(indptr, indices, weights, before, other) > 0
                    keep = height < (1.0 if near else away_bias)
                chosen = other if keep else END
            if chosen == END:
                state, chosen = _step_by_class(
                    indptr, indices, weights, running, before, node, back_bias, away_bias, state
                )
            before, node = node, chosen
            out[walk, step] = node
