"""Colour refinement: by hashing for a fixed number of rounds, and exactly to the end."""

from __future__ import annotations

import numpy as np
from numpy import ndarray

from edgewise._kernels.jit import allocating_kernel, inlined, kernel, shared
from edgewise._kernels.random import scrambled

_LOW = (1 << 32) - 1


@inlined
def _joined(first: np.uint64, second: np.uint64) -> np.uint64:
    return scrambled(scrambled(first + np.uint64(0x9E3779B97F4A7C15)) + second)


@kernel
def join_hashes(hashes: ndarray, others: ndarray) -> None:
    for at in range(len(hashes)):
        hashes[at] = _joined(hashes[at], others[at])


@kernel
def hash_round(
    sources: ndarray, targets: ndarray, labels: ndarray, names: ndarray, out: ndarray
) -> None:
    """Hashes each node's name with the multisets of what reaches it and of what it reaches."""
    for node in range(len(names)):
        out[node] = scrambled(~names[node])
    for arc in range(len(sources)):
        source, target, label = sources[arc], targets[arc], labels[arc]
        out[target] += scrambled(names[source] + label)
        out[source] += scrambled(names[target] + scrambled(~label))
    for node in range(len(names)):
        out[node] = scrambled(out[node])


@kernel
def look_up(keys: ndarray, known: ndarray, count: int, slots: ndarray, out: ndarray) -> int:
    """Each key's place among the first `count` known ones, or -1. Returns the new count.

    While `known` has room, new keys are added. `slots` is all -1, and a power of two above that.
    """
    mask = np.uint64(len(slots) - 1)
    for item in range(-count, len(keys)):
        key = known[item + count] if item < 0 else keys[item]
        slot = key & mask
        while slots[slot] >= 0 and known[slots[slot]] != key:
            slot = slot + np.uint64(1) & mask
        if item < 0:
            slots[slot] = item + count
            continue
        if slots[slot] < 0 and count < len(known):
            slots[slot], known[count] = count, key
            count += 1
        out[item] = slots[slot]
    return count


@inlined
def _run_end(keys: ndarray, first: int, last: int) -> int:
    """Where the keys whose high half is that of `keys[first]` end."""
    at = first
    while at < last and keys[at] >> 32 == keys[first] >> 32:
        at += 1
    return at


@allocating_kernel
def refine(
    indptr: ndarray,
    codes: ndarray,
    members: ndarray,
    colors: ndarray,
    sides: ndarray,
    most_rounds: int,
) -> tuple[int, bool]:
    """Splits classes until none splits, or until one's `sides` do not add up to zero.

    A class is a run of `members`, and a node's colour is where its run starts, which depends on no
    node's number. Node v's `codes` are label << 32 | neighbour. After the first round, only parts
    of classes that have just split can split others, and the largest part tells nothing more. So a
    node is looked at log n times at most, however many rounds there are (Hopcroft).

    Returns the last round that split a class, and whether the sides came apart in it.
    """
    n = len(members)
    places, ends, counts = np.empty(n, np.int64), np.empty(n, np.int64), np.zeros(n, np.int64)
    # The class that each one was part of when the round began, and the cuts made since.
    origins, cuts = np.arange(n), np.empty(n, np.int64)
    queue, queued = np.empty(n, np.int64), 0
    keys, touched, ranked = (
        np.empty(len(codes), np.int64),
        np.empty(n, np.int64),
        np.empty(n, np.int64),
    )
    for place in range(n):
        places[members[place]] = place
        ends[colors[members[place]]] = place + 1
    for place in range(n):
        if colors[members[place]] == place:
            queue[queued] = place << 32 | ends[place]
            queued += 1

    rounds = 0
    while True:
        for splitter in queue[: queued if len(sides) else 0]:
            balance = 0
            for place in range(splitter >> 32, splitter & _LOW):
                balance += sides[members[place]]
            if balance != 0:
                return rounds, True
        if rounds == most_rounds:
            return rounds, False
        made = 0
        for splitter in queue[:queued]:
            size = 0
            for node in members[splitter >> 32 : splitter & _LOW]:
                for entry in range(indptr[node], indptr[node + 1]):
                    keys[size] = codes[entry]
                    size += 1
            _sort(keys, 0, size)
            first = 0
            while first < size:  # One label at a time.
                last, met = _run_end(keys, first, size), 0
                for key in keys[first:last]:
                    node = key & _LOW
                    if counts[node] == 0:
                        touched[met] = colors[node] << 32 | node
                        met += 1
                    counts[node] += 1
                _sort(touched, 0, met)
                first, low = last, 0
                while low < met:  # One class at a time. Its touched nodes go to its end, by count.
                    high, color = _run_end(touched, low, met), touched[low] >> 32
                    for at in range(low, high):
                        node = touched[at] & _LOW
                        ranked[at], counts[node] = counts[node] << 32 | node, 0
                    _sort(ranked, low, high)
                    shift, start = ends[color] - high, color
                    for at in range(low, high):
                        node, place = ranked[at] & _LOW, at + shift
                        other = members[place]
                        members[places[node]], places[other] = other, places[node]
                        members[place], places[node] = node, place
                        if place > color and (
                            at == low or ranked[at] >> 32 != ranked[at - 1] >> 32
                        ):
                            ends[start], ends[place], start = place, high + shift, place
                            origins[place], cuts[made] = origins[color], place
                            made += 1
                        colors[node] = start
                    low = high
        if made == 0:
            return rounds, False
        rounds += 1
        queued = _queue_smaller_parts(cuts, made, origins, ends, queue)


@shared
def _queue_smaller_parts(
    cuts: ndarray, made: int, origins: ndarray, ends: ndarray, queue: ndarray
) -> int:
    _sort(cuts, 0, made)
    at = queued = 0
    while at < made:
        origin = largest = origins[cuts[at]]
        last = at
        while last < made and origins[cuts[last]] == origin:
            if ends[cuts[last]] - cuts[last] > ends[largest] - largest:
                largest = cuts[last]
            last += 1
        for part in range(at - 1, last):
            start = origin if part < at else cuts[part]
            origins[start] = start
            if start != largest:
                queue[queued] = start << 32 | ends[start]
                queued += 1
        at = last
    return queued


@shared
def _sort(keys: ndarray, first: int, last: int) -> None:
    """Heapsort. Most runs here are a few keys long, and Numba's own sort allocates on each call."""
    heap, size = keys[first:last], last - first
    top = size // 2
    while size > 1:
        if top > 0:
            top -= 1
            value = heap[top]
        else:
            size -= 1
            value, heap[size] = heap[size], heap[0]
        at, child = top, 2 * top + 1
        while child < size:
            child += child + 1 < size and heap[child + 1] > heap[child]
            if heap[child] <= value:
                break
            heap[at], at, child = heap[child], child, 2 * child + 1
        heap[at] = value
