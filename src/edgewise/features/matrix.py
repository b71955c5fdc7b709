"""Feature matrices, which are dense or sparse as their contents call for."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

# A float32 NumPy array or SciPy CSR array.
Matrix = Any

_DENSE_FROM = 0.1


def side_by_side(blocks: list[Matrix], rows: int) -> Matrix:
    entries = sum(block.nnz if sparse.issparse(block) else block.size for block in blocks)
    if entries < _DENSE_FROM * rows * sum(block.shape[1] for block in blocks):
        return sparse.hstack(list(map(sparse.csr_array, blocks)), "csr", np.float32)
    return np.hstack([np.empty((rows, 0)), *map(as_dense, blocks)], dtype=np.float32)


def replace_rows(matrix: Matrix, rows: np.ndarray, new: Matrix) -> Matrix:
    order = np.arange(matrix.shape[0])
    order[rows] = len(order) + np.arange(len(rows))
    if sparse.issparse(matrix) or sparse.issparse(new):
        return sparse.vstack([sparse.csr_array(matrix), sparse.csr_array(new)], "csr")[order]
    return np.vstack([matrix, new])[order]


def bag(counts: Matrix) -> Matrix:
    """Word counts and the like: damped by a logarithm, then each row brought to unit length.

    Dividing by the row's sum, as the GCN paper does, leaves long rows too faint to learn from.
    """
    counts = sparse.csr_array(counts, dtype=np.float64)
    counts.eliminate_zeros()
    counts.data = np.sign(counts.data) * np.log1p(np.abs(counts.data))
    lengths = np.sqrt(counts.power(2).sum(axis=1))
    counts.data /= np.repeat(lengths, np.diff(counts.indptr))
    return counts


def pack(name: str, matrix: Matrix) -> dict[str, np.ndarray]:
    if not sparse.issparse(matrix):
        return {name: matrix}
    parts = ("data", "indices", "indptr", "shape")
    return {f"{name}.{part}": np.asarray(getattr(matrix, part)) for part in parts}


def unpack(name: str, arrays: dict[str, np.ndarray]) -> Matrix:
    if name in arrays:
        return arrays[name]
    parts = tuple(arrays[f"{name}.{part}"] for part in ("data", "indices", "indptr"))
    matrix = sparse.csr_array(parts, tuple(arrays[f"{name}.shape"]))
    matrix.check_format()
    return matrix


def same_rows(first: Matrix, second: Matrix) -> np.ndarray:
    return np.asarray(abs(first - second).sum(axis=1)).ravel() < 1e-4


def as_dense(matrix: Matrix) -> np.ndarray:
    return matrix.toarray() if sparse.issparse(matrix) else matrix
