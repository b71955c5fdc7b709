"""The best few of many scores, and a score's place among them. NaN marks a score to pass over."""

from __future__ import annotations

import numpy as np
from numpy import ndarray

from edgewise._kernels.jit import kernel, shared


@shared
def replace_least(values: ndarray, picks: ndarray, value: float, pick: int) -> None:
    """`values` is a heap with its least at the root. Among equals the later pick is the less."""
    at = 0
    while 2 * at + 1 < values.size:
        child, other = 2 * at + 1, min(2 * at + 2, values.size - 1)
        if (values[other], -picks[other]) < (values[child], -picks[child]):
            child = other
        if (value, -pick) <= (values[child], -picks[child]):
            break
        values[at], picks[at] = values[child], picks[child]
        at = child
    values[at], picks[at] = value, pick


@kernel
def keep_best(start: int, stop: int, scores: ndarray, values: ndarray, picks: ndarray) -> None:
    """Each row's largest scores and their columns, unsorted. `values` starts at minus infinity."""
    for row in range(start, stop):
        own, least = scores[row], values[row, 0]
        for column in range(own.size):
            if own[column] > least:
                replace_least(values[row], picks[row], own[column], np.int32(column))
                least = values[row, 0]


@kernel
def count_ahead(
    start: int, stop: int, scores: ndarray, rows: ndarray, marks: ndarray, out: ndarray
) -> None:
    """How many scores in each item's row are above its mark, and how many equal it."""
    for item in range(start, stop):
        own, mark, above, level = scores[rows[item]], marks[item], 0, 0
        for column in range(own.size):
            above += own[column] > mark
            level += own[column] == mark
        out[item, 0], out[item, 1] = above, level
