"""DeepWalk and node2vec."""

from __future__ import annotations

import math
import time
from dataclasses import KW_ONLY, dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from edgewise._feedback import require_count, require_positive
from edgewise._kernels.threads import thread_count
from edgewise.embed.axes import pieces, principal_axes
from edgewise.embed.base import Embedding, spread_outward
from edgewise.embed.skipgram import Corpus, Trainer, padded
from edgewise.embed.walks import Walker, seed_or_random
from edgewise.graph import Graph, derive
from edgewise.runs.folder import Arrays

# With a seed the shards are fixed, and this many threads at most can be kept busy.
_SEEDED_SHARDS = 8
_MOST_SHARDS = 32
_MOST_FOLDING_WALKS = 200


@dataclass(eq=False, repr=False)
class DeepWalk(Embedding):
    """Vectors under which nodes that random walks meet together are close (Perozzi et al., 2014).

    Walks follow direction and weight. They are made as they are needed, and never stored.

    Args:
        walks, length: how many walks start at each node, and how many nodes each visits.
        window: how far along a walk a node's context reaches.
        time_limit: seconds within which training ends, on fewer walks if it must.
        seed: gives the same bits on any number of threads.

    Attributes:
        vectors_, ids_: a row for each node. That of an isolated node is zero.

    >>> graph = Graph.from_edges([("a", "b"), ("b", "c"), ("c", "a")])
    >>> DeepWalk(dimensions=8, seed=0).fit(graph).vectors_.shape
    (3, 8)
    """

    _: KW_ONLY
    walks: int = 10
    length: int = 80
    window: int = 10
    time_limit: float | None = None
    seed: int | None = None
    threads: int | None = None

    def _walker(self, graph: Graph) -> Walker:
        return Walker(graph)

    def _shards(self) -> int:
        return min(thread_count(), _MOST_SHARDS) if self.seed is None else _SEEDED_SHARDS

    def _learn(self, graph: Graph) -> Arrays:
        require_count("walks", self.walks)
        require_count("length", self.length, least=2, most=2000)
        require_count("window", self.window, most=100)
        if self.time_limit is not None:
            require_positive("time_limit", self.time_limit)
        deadline = time.monotonic() + (self.time_limit or math.inf)
        seed, walker, isolated = (
            seed_or_random(self.seed),
            self._walker(graph),
            derive.is_isolated(graph),
        )
        starts = np.flatnonzero(~isolated & (np.diff(walker.indptr) > 0))
        corpus = Corpus(walker, starts, self.walks, self.length, self.window, seed)
        # One visit more, as the sample may have missed a node that later walks reach.
        visits = corpus.visits() + ~isolated

        vectors, contexts = (padded(graph.num_nodes, self.dimensions) for _ in range(2))
        np.random.default_rng(seed).random(dtype=np.float32, out=vectors)
        vectors -= 0.5
        vectors *= 2 / self.dimensions
        vectors[isolated] = vectors[:, self.dimensions :] = 0
        Trainer(corpus, vectors, contexts, visits, self._shards()).run("Embedding", deadline)
        # Skip-gram gives a node two vectors. Their sum shows whom it meets, and their difference
        # what part it plays, so it is given the principal components of both.
        both = (vectors[:, : self.dimensions], contexts[:, : self.dimensions])
        with threadpool_limits(1):
            axes = principal_axes(*both)[1] / np.float32(2**0.5)
        _turn(both, axes)
        state = {"vectors": vectors, "remainders": contexts, "axes": axes}
        return state | {"visits": visits, "seed": np.array(seed)}

    def _skip_gram_vectors(self, rows: int) -> tuple[np.ndarray, np.ndarray]:
        """The input and context vectors, with zeros up to `rows`."""
        vectors, contexts = (padded(rows, self.dimensions) for _ in range(2))
        known, state = self.graph_.num_nodes, self._state
        vectors[:known], contexts[:known] = state["vectors"], state["remainders"]
        _turn((vectors[:, : self.dimensions], contexts[:, : self.dimensions]), 2 * state["axes"].T)
        return vectors, contexts

    def _fold_in(self, graph: Graph) -> np.ndarray:
        """A new node starts at its neighbours' mean, and learns against the frozen rows."""
        known, state = self.graph_.num_nodes, self._state
        vectors, contexts = self._skip_gram_vectors(graph.num_nodes)
        reached = spread_outward(graph, state["visits"] > 0, known, (vectors, contexts))
        if len(starts := known + np.flatnonzero(reached[known:])):
            walks = min(self.walks * self.length // 2, _MOST_FOLDING_WALKS)
            length = min(self.length, self.window + 1)
            corpus = Corpus(
                self._walker(graph), starts, walks, length, self.window, int(state["seed"])
            )
            visits = np.append(state["visits"], reached[known:])
            for learned, fixed in ((vectors, contexts), (contexts, vectors)):
                Trainer(corpus, learned, fixed, visits, _SEEDED_SHARDS, known).run("Folding in")
        new = (vectors[known:, : self.dimensions], contexts[known:, : self.dimensions])
        _turn(new, state["axes"])
        return new[0]


def _turn(halves: tuple[np.ndarray, np.ndarray], axes: np.ndarray) -> None:
    """Multiplies the halves, side by side, in place. On one thread, BLAS always rounds alike."""
    with threadpool_limits(1):
        for rows, piece in pieces(*halves):
            halves[0][rows], halves[1][rows] = np.hsplit(piece @ axes, 2)


@dataclass(eq=False, repr=False, kw_only=True)
class Node2Vec(DeepWalk):
    """`DeepWalk` on the biased walks of `random_walks` (Grover and Leskovec, 2016).

    Args:
        p: below 1, a walk tends to go back where it came from.
        q: below 1 it tends to move away, and above 1 to stay near.
    """

    p: float = 1.0
    q: float = 1.0

    def _walker(self, graph: Graph) -> Walker:
        return Walker(graph, self.p, self.q)
