"""What a `Graph` checks, once, so that kernels can trust it."""

from __future__ import annotations

from typing import Any

import numpy as np

from edgewise._feedback import EdgewiseError


def as_array(values: Any) -> np.ndarray:
    """Takes torch tensors on any device too, without importing torch."""
    return np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)


def node_numbers(name: str, values: Any, num_nodes: int) -> np.ndarray:
    array = as_array(values)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise EdgewiseError(
            f"{name} must be a flat list of node numbers, but has shape {array.shape} and type "
            f"{array.dtype}. Graph.from_edges takes pairs of any ids."
        )
    if array.size and not 0 <= array.min() <= array.max() < num_nodes:
        stray = array[(array < 0) | (array >= num_nodes)][0]
        raise EdgewiseError(
            f"{name} holds node {stray}, but a graph of {num_nodes} nodes has 0 to {num_nodes - 1}."
        )
    return array.astype(np.int32)


def arc_weights(values: Any, count: int) -> np.ndarray:
    weights = as_array(values)
    if weights.shape != (count,) or weights.dtype.kind not in "biuf":
        raise EdgewiseError(
            f"weights must be {count} numbers, one for each edge, but has shape {weights.shape} "
            f"and type {weights.dtype}."
        )
    bad = np.flatnonzero(~np.isfinite(weights) | (weights < 0))
    if bad.size:
        raise EdgewiseError(
            f"weights[{bad[0]}] is {weights[bad[0]]}, but weights must be finite and not negative."
        )
    return weights.astype(np.float64)


def is_symmetric(sources: np.ndarray, targets: np.ndarray, weights: np.ndarray | None) -> bool:
    """Whether every arc has its own mirror of the same weight."""
    if sources.sum(dtype=np.int64) != targets.sum(dtype=np.int64):
        return False
    forward = sources.astype(np.int64) << 32 | targets
    backward = targets.astype(np.int64) << 32 | sources
    if weights is None:
        return np.array_equal(np.sort(forward), np.sort(backward))
    there, back = np.lexsort((weights, forward)), np.lexsort((weights, backward))
    return np.array_equal(forward[there], backward[back]) and np.array_equal(
        weights[there], weights[back]
    )
