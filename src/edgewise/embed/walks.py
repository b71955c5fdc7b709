"""Random walks."""

from __future__ import annotations

import secrets
from typing import Any

import numpy as np

from edgewise._feedback import EdgewiseError, require_count, require_positive
from edgewise._kernels import walks as kernels
from edgewise._kernels.threads import limit_threads, over_range
from edgewise.graph import Graph, checks

# Beyond these a bias acts as zero or infinity in any case, and its products could overflow.
_BIAS_RANGE = (1e-100, 1e100)
_COST_PER_STEP = 200
_MOST_STORED_STEPS = 1 << 32


def check_biases(p: float, q: float) -> None:
    require_positive("p", p)
    require_positive("q", q)


def seed_or_random(seed: int | None) -> int:
    if seed is None:
        return secrets.randbits(32)
    require_count("seed", seed, least=0, most=2**32 - 1)
    return int(seed)


class Walker:
    """A graph laid out for walking: parallel arcs added up, and those of weight zero gone."""

    def __init__(self, graph: Graph, p: float = 1.0, q: float = 1.0) -> None:
        check_biases(p, q)
        matrix = graph.to_scipy()
        matrix.eliminate_zeros()
        matrix.sort_indices()
        self.indptr, self.indices = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32)
        self.biases = tuple(float(np.clip(1 / value, *_BIAS_RANGE)) for value in (p, q))
        self.weights = self.running = np.empty(0)
        if matrix.nnz and np.ptp(matrix.data):
            self.weights, self.running = matrix.data / matrix.data.max(), np.empty(matrix.nnz)
            kernels.running_totals(self.indptr, self.weights, self.running)

    def walk(
        self, starts: np.ndarray, length: int, seed: int, offset: int = 0, threaded: bool = True
    ) -> np.ndarray:
        """Walk i draws from the random stream (seed, offset + i), whichever thread runs it."""
        out = np.empty((len(starts), length), np.int32)
        out[:, 0] = starts
        args = (self.indptr, self.indices, self.running, seed, offset, out)
        cost = length * _COST_PER_STEP * threaded
        if self.biases == (1, 1):
            over_range(kernels.first_order_walks, len(out), cost, *args)
        else:
            over_range(
                kernels.second_order_walks, len(out), cost, *args, self.weights, *self.biases
            )
        return out


def random_walks(
    graph: Graph,
    *,
    length: int = 80,
    walks: int = 10,
    p: float = 1.0,
    q: float = 1.0,
    starts: Any = None,
    seed: int | None = None,
    threads: int | None = None,
) -> np.ndarray:
    """Walks that follow the arcs, in proportion to their weights.

    Coming from t to v, the weight from v to x is multiplied by 1/p if x is t, by 1 if an arc leads
    from t to x, and by 1/q otherwise (Grover and Leskovec, 2016). A seed gives the same walks on
    any number of threads.

    Args:
        length: nodes in a walk, the first included.
        walks: how many start from each of `starts`.
        starts: node numbers. All nodes unless given.

    Returns:
        (walks * len(starts), length) node numbers, going through `starts` again and again. After a
        dead end a row holds -1, so its ids are `graph.ids[row[row >= 0]]`.

    >>> random_walks(Graph([0, 1], [1, 2], 3), length=4, walks=1).tolist()
    [[0, 1, 2, -1], [1, 2, -1, -1], [2, -1, -1, -1]]
    """
    require_count("length", length)
    require_count("walks", walks)
    nodes = np.arange(graph.num_nodes) if starts is None else starts
    nodes = checks.node_numbers("starts", nodes, graph.num_nodes)
    if len(nodes) * walks * length > _MOST_STORED_STEPS:
        raise EdgewiseError("These walks would take over 16 GiB. Ask for some `starts` at a time.")
    with limit_threads(threads):
        return Walker(graph, p, q).walk(np.tile(nodes, walks), length, seed_or_random(seed))
