"""What a sparse Cholesky factorisation would cost, found without doing it."""

from __future__ import annotations

from numpy import ndarray

from edgewise._kernels.jit import kernel


@kernel
def factor_work(
    indptr: ndarray,
    indices: ndarray,
    parents: ndarray,
    marks: ndarray,
    counts: ndarray,
    most: float,
) -> float:
    """The multiply-adds, or something above `most`. `parents` starts as -1, and `counts` as 0.

    A row of the factor is the part of the elimination tree that its entries reach.
    """
    work = 0.0
    for row in range(len(parents)):
        marks[row] = row
        for node in indices[indptr[row] : indptr[row + 1]]:
            while node < row and marks[node] != row:
                marks[node] = row
                counts[node] += 1
                work += counts[node]
                if parents[node] < 0:
                    parents[node] = row
                node = parents[node]
        if work > most:
            break
    return work
