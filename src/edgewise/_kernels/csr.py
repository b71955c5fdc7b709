"""Sorts arcs into compressed rows in linear time."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from edgewise._kernels.jit import kernel


class Csr(NamedTuple):
    """Row r holds `indices[indptr[r]:indptr[r + 1]]`, ascending. `order` names each one's arc."""

    indptr: np.ndarray
    indices: np.ndarray
    order: np.ndarray


@kernel
def _scatter(keys: np.ndarray, arcs: np.ndarray, cursor: np.ndarray, out: np.ndarray) -> None:
    for arc in arcs:
        key = keys[arc]
        out[cursor[key]] = arc
        cursor[key] += 1


def _sort_by(keys: np.ndarray, count: int, arcs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A stable counting sort of `arcs`, and where each key's run starts."""
    keys = keys.view()
    keys.flags.writeable = False  # Numba would compile the writable kind separately.
    starts = np.zeros(count + 1, np.int64)
    np.cumsum(np.bincount(keys, minlength=count), out=starts[1:])
    out = np.empty_like(arcs)
    _scatter(keys, arcs, starts.copy(), out)
    return starts, out


def compress(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> Csr:
    """Sorted rows let lookups bisect, and make sums independent of the order of the arcs."""
    arcs = np.arange(len(rows), dtype=np.int32 if len(rows) < 2**31 else np.int64)
    _, arcs = _sort_by(columns, shape[1], arcs)
    indptr, order = _sort_by(rows, shape[0], arcs)
    return Csr(indptr, columns[order], order)
