"""Streams walks into skip-gram, on several threads that never touch the same row.

The nodes are dealt into shards, and each pair goes to the bucket of its node's shard and its
context's shard. Buckets on one diagonal of that grid share no row, provided that negatives come
from the context's shard, so they train side by side with no locks and no lost updates. The result
depends on the number of shards, and not on the number of threads.
"""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from edgewise._feedback import notice, progress
from edgewise._kernels.memory import aligned
from edgewise._kernels.pairs import alias_table, bucket_pairs
from edgewise._kernels.simd import register_lanes, tile_for
from edgewise._kernels.skipgram import scratch, train_pairs
from edgewise._kernels.threads import run_each
from edgewise.embed.walks import Walker

# These three are word2vec's usual settings.
_LEARNING_RATE = 0.025
_NOISE_POWER = 0.75
_COMMON_SHARE = 1e-3

_PADDING = 32
_CHUNKS = 16
_PAIRS_PER_CHUNK = 400_000
# The learning rate falls from round to round, so even a small graph needs this many.
_LEAST_ROUNDS = 50
_LEAST_SHARD_SIZE = 256
_COUNTED_STEPS = 1_000_000


def padded(rows: int, width: int) -> np.ndarray:
    """Zeros, with each row starting on a cache line and filling whole tiles."""
    return aligned((rows, math.ceil(width / _PADDING) * _PADDING), np.float32)


@dataclass(frozen=True)
class Corpus:
    """`walks` walks from each of `starts`, made as they are needed."""

    walker: Walker
    starts: np.ndarray
    walks: int
    length: int
    window: int
    seed: int

    def visits(self) -> np.ndarray:
        """How often a sample of the walks meets each node."""
        count = len(self.walker.indptr) - 1
        passes = math.ceil(_COUNTED_STEPS / (len(self.starts) * self.length))
        starts, visits = np.tile(self.starts, min(self.walks, passes)), np.zeros(count + 1)
        size = max(1, 4 * _COUNTED_STEPS // self.length)
        for at in range(0, len(starts), size):
            nodes = self.walker.walk(starts[at : at + size], self.length, self.seed, at)
            visits += np.bincount(nodes.ravel() + 1, minlength=count + 1)
        return visits[1:]


class _Shards:
    """A fresh deal of the nodes, in which every shard gets its share of the common ones."""

    def __init__(self, visits: np.ndarray, count: int, rng: np.random.Generator) -> None:
        ranked = np.argsort(-visits, kind="stable")
        hands = np.tile(np.arange(count, dtype=np.int32), (math.ceil(len(ranked) / count), 1))
        self.owner = np.empty(len(ranked), np.int32)
        self.owner[ranked] = rng.permuted(hands, axis=1).ravel()[: len(ranked)]
        self.noise = [self._noise(visits, np.flatnonzero(self.owner == s)) for s in range(count)]

    @staticmethod
    def _noise(visits: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        chance, alias = np.empty(len(members)), np.empty(len(members), np.int64)
        alias_table(visits[members] ** _NOISE_POWER, chance, alias)
        return np.stack([members, members[alias]], axis=1, dtype=np.int32), chance.astype("f")


class Trainer:
    """Updates `vectors` and `contexts` in place. With `frozen` rows, only later vectors move."""

    def __init__(
        self,
        corpus: Corpus,
        vectors: np.ndarray,
        contexts: np.ndarray,
        visits: np.ndarray,
        shards: int,
        frozen: int = 0,
    ) -> None:
        self.corpus, self.vectors, self.contexts = corpus, vectors, contexts
        self.visits, self.frozen = visits, frozen
        visited = int(np.count_nonzero(visits))
        self.shards = max(1, min(shards, visited // _LEAST_SHARD_SIZE))
        # Visits to hubs are thinned out. In a small graph every node is common, and none a hub.
        ratio = max(_COMMON_SHARE, 3 / visited) * visits.sum() / np.maximum(visits, 1e-9)
        self.keep = np.minimum(np.sqrt(ratio) + ratio, 1)
        self.window = min(corpus.window, corpus.length - 1)
        self.total = len(corpus.starts) * corpus.walks
        most_pairs = corpus.length * 2 * self.window
        self.chunk = max(
            1, min(_PAIRS_PER_CHUNK // most_pairs, self.total // (_LEAST_ROUNDS * _CHUNKS))
        )
        self.pairs = np.empty((_CHUNKS, self.chunk * most_pairs, 2), np.int32)
        self.bounds = np.zeros((_CHUNKS, self.shards**2 + 1), np.int64)

    def _rounds(self) -> Iterator[tuple[_Shards, np.ndarray]]:
        rng, size = np.random.default_rng(self.corpus.seed), self.chunk * _CHUNKS
        passes = math.ceil(size / len(self.corpus.starts))
        for done in range(0, self.corpus.walks, passes):
            deal = _Shards(self.visits, self.shards, rng)
            starts = rng.permutation(
                np.tile(self.corpus.starts, min(passes, self.corpus.walks - done))
            )
            for part in np.array_split(starts, math.ceil(len(starts) / size)):
                yield deal, part

    def _make_pairs(self, deal: _Shards, starts: np.ndarray, done: int) -> None:
        seed = self.corpus.seed

        def fill(chunk: int) -> None:
            first = chunk * self.chunk
            own = starts[first : first + self.chunk]
            walks = self.corpus.walker.walk(own, self.corpus.length, seed, done + first, False)
            settings = (self.keep, self.window, self.frozen, deal.owner, self.shards)
            bucket_pairs(
                walks, *settings, ~seed, done + first, self.pairs[chunk], self.bounds[chunk]
            )

        run_each(fill, range(_CHUNKS))

    def _learn(self, deal: _Shards, rate: float, done: int) -> None:
        lanes, bounds = register_lanes(), np.ascontiguousarray(self.bounds.T)
        # Ten tiles are live at once: AVX-512 has the registers to make each two of them wide.
        tiles = tile_for(lanes), tile_for(2 * lanes if lanes == 16 else lanes)

        def train(bucket: int) -> None:
            train_pairs(
                *(self.pairs, bounds[bucket], bounds[bucket + 1], self.vectors, self.contexts),
                *deal.noise[bucket % self.shards],
                np.float32(rate),
                not self.frozen,
                self.corpus.seed + ((bucket + 1) << 32),
                done,
                *scratch(),
                *tiles,
                (0,) * (self.vectors.shape[1] // 4),
            )

        count = self.shards
        for shift in range(count):
            run_each(train, [(column + shift) % count * count + column for column in range(count)])

    def run(self, title: str, deadline: float = math.inf) -> None:
        """If the monotonic `deadline` presses, the learning rate falls with the time left."""
        began, done = time.monotonic(), 0
        with progress(title, self.total) as show:
            for deal, starts in self._rounds():
                late = (time.monotonic() - began) / max(deadline - began, 1e-9)
                if late >= 1 and done:
                    notice(f"Reached the time limit after {done / self.total:.0%} of the walks.")
                    break
                self._make_pairs(deal, starts, done)
                spent = max((done + len(starts) / 2) / self.total, late if done else 0)
                self._learn(deal, _LEARNING_RATE * (1 - spent), done)
                done += len(starts)
                show(done, "")
