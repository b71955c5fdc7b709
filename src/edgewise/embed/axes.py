"""Principal axes of many rows, found a piece at a time."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

_ROWS_AT_ONCE = 10_000


def pieces(*blocks: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Runs of rows, with the blocks side by side."""
    for start in range(0, len(blocks[0]), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        yield rows, np.hstack([block[rows] for block in blocks])


def principal_axes(*blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean row of the blocks side by side, and all axes as columns, the widest spread first."""
    mean = np.hstack([block.mean(axis=0, dtype=np.float64) for block in blocks])
    centred = (piece - mean for _, piece in pieces(*blocks))
    axes = np.linalg.eigh(sum(piece.T @ piece for piece in centred))[1][:, ::-1]
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(axes))])
    return mean.astype(np.float32), (axes * signs).astype(np.float32)
