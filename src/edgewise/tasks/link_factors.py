"""Link models that need no gradient descent of their own: EASE and node2vec."""

from __future__ import annotations

import math
import time
from functools import lru_cache, partial
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from edgewise.embed.node2vec import Node2Vec
from edgewise.embed.search import unit_rows
from edgewise.graph.normalize import reciprocal
from edgewise.links.edges import Links
from edgewise.links.scorers import Scorer, Vectors
from edgewise.links.splits import edges_after
from edgewise.tasks.link_learner import Learner, Merit

_RANKS, _MOST_FLOATS = (128, 1024), 1 << 26
# A source's edges fade as (1 + later edges / this) ^ -fading.
_RECENT = 10
# Each is tried in turn, from the first value of each.
_CHOICES = {
    "fading": (0.0, 0.5, 1.0, 2.0),
    "ridge": (1.0, 0.03, 0.1, 0.3, 3.0, 10.0),
    "target_damping": (0.25, 0.0, 0.5),
    "source_damping": (0.25, 0.0, 0.5),
}


class Ease(Learner):
    """Ridge regression of each target's column on the others (Steck, 2019).

    With X = U S V^T and F = S^2 / (S^2 + ridge), the weight from target i to another, j, is
    (V F V^T)[i, j] / (1 - (V F V^T)[j, j]). So V serves in place of the table of all of them, and
    at full rank is exact. X is first damped by powers of its row and column sums.
    """

    defaults: ClassVar = {"hidden": None}

    def _factors(self, known: Links, by_source: float, by_target: float) -> tuple[Any, ...]:
        x = known.matrix(known.weights)
        x /= x.data.mean() or 1
        rows, columns = (reciprocal(x.sum(axis=axis)).astype(np.float32) for axis in (1, 0))
        x = sparse.diags_array(rows**by_source) @ x @ sparse.diags_array(columns**by_target)
        rank = self.settings["hidden"] or int(np.clip(_MOST_FLOATS // sum(x.shape), *_RANKS))
        steps = 0 if rank >= min(x.shape) else 3
        _, values, axes = randomized_svd(
            x, min(rank, *x.shape), n_iter=steps, random_state=self.seed
        )
        return columns**by_target, values**2, np.ascontiguousarray(axes.T)

    def _scorer(self, known: Links, factors: Any, chosen: dict[str, float]) -> Scorer:
        damping, squares, axes = factors(chosen["source_damping"], chosen["target_damping"])
        # The ridge is relative to the tenth direction, so that it means the same at any size.
        kept = squares / (squares + chosen["ridge"] * squares[:10].min() + 1e-9)
        counts = np.ones(len(known)) if known.weights is None else known.weights
        if chosen["fading"]:
            counts = counts * (1 + edges_after(known) / _RECENT) ** -chosen["fading"]
        history = known.matrix(counts * damping[known.targets])
        scale = reciprocal(damping * (1 - np.square(axes) @ kept)).astype(np.float32)
        return Vectors(known.space, unit_rows(history @ axes * kept), axes * scale[:, None])

    def fit(self, known: Links, merit: Merit, deadline: float) -> Scorer:
        factors = lru_cache(2)(partial(self._factors, known))
        best = {name: values[0] for name, values in _CHOICES.items()}
        scorer = self._scorer(known, factors, best)
        top, tried = merit(scorer), [best]
        names = [name for name in _CHOICES if name != "fading" or known.times is not None]
        try:
            for name, value in [(n, v) for n in (*names, *names[:-2]) for v in _CHOICES[n]]:
                if time.monotonic() >= deadline:
                    self.outcome.stopped = "time limit"
                elif (chosen := best | {name: value}) not in tried:
                    tried.append(chosen)
                    if (score := merit(other := self._scorer(known, factors, chosen))) > top:
                        best, top, scorer = chosen, score, other
        except KeyboardInterrupt:
            self.outcome.stopped = "interrupted"
        self.settings |= best
        return scorer

    def extend(self, known: Links, deadline: float) -> Scorer:
        return self._scorer(known, partial(self._factors, known), self.settings)


class Walks(Learner):
    """The cosine of node2vec's vectors. A decoder would be fitted on edges that they had seen."""

    defaults: ClassVar = {"hidden": 128, "p": 1.0, "q": 1.0}
    first_share = 1 / 3

    def fit(self, known: Links, merit: Merit, deadline: float) -> Scorer:
        return self.extend(known, deadline)

    def extend(self, known: Links, deadline: float) -> Scorer:
        limit = max(deadline - time.monotonic(), 1e-3) if deadline < math.inf else None
        hidden, p, q = (self.settings[name] for name in self.defaults)
        model = Node2Vec(hidden, p=p, q=q, seed=self.seed, time_limit=limit)
        vectors = unit_rows(model._learn(known.graph)["vectors"][:, :hidden])
        space = known.space
        return Vectors(space, vectors[: space.shape[0]], vectors[space.first_target :])
