"""Link models that learn a vector for each node: LightGCN and ComplEx."""

from __future__ import annotations

import time
from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from edgewise._feedback import EdgewiseError
from edgewise.graph import Graph
from edgewise.graph.normalize import symmetric
from edgewise.links.edges import Links
from edgewise.links.scorers import Scorer, Vectors
from edgewise.ops import aggregate
from edgewise.tasks.link_learner import Learner, Merit, hidden_batches
from edgewise.training.loop import adam

_RIVALS = 1024
# Triples times entities. Below this, ComplEx trains in seconds, and so tries several penalties.
_QUICK = 20_000_000


class _Softmax:
    """Cross-entropy over all targets, estimated from the batch's own and a random sample.

    Each logit is lowered by the log of its target's chance to be there (Bengio and Senecal, 2008).
    """

    def __init__(self, edges: Links, batch: int, rng: np.random.Generator) -> None:
        self._rng, self._count = rng, edges.space.shape[1]
        self._rivals = min(_RIVALS, self._count)
        share = np.bincount(edges.targets, minlength=self._count) / len(edges)
        absent = (1 - share) ** batch * (1 - self._rivals / self._count)
        self._bias = -np.log1p(-absent).astype(np.float32)

    def __call__(self, asking: Tensor, targets: np.ndarray, vectors: Any) -> tuple[Tensor, Tensor]:
        """The loss, and the true targets' vectors. `vectors` gives those of some target numbers."""
        drawn = self._rng.choice(self._count, self._rivals, replace=False)
        rivals, place = np.unique(np.append(targets, drawn), return_inverse=True)
        arrays = (rivals, place[: len(targets)], self._bias[rivals])
        numbers, truth, bias = (torch.tensor(a, device=asking.device) for a in arrays)
        rows = vectors(numbers)
        loss = functional.cross_entropy(functional.linear(asking, rows, bias), truth)
        return loss, rows.index_select(0, truth)


class _VectorLearner(Learner):
    network: Any
    optimizer: torch.optim.Optimizer

    def _losses(self, known: Links) -> Iterator[Tensor]:
        raise NotImplementedError

    def _scorer(self, known: Links) -> Scorer:
        raise NotImplementedError

    def _descend(self, known: Links, merit: Merit | None, deadline: float) -> Any:
        validate = None if merit is None else lambda: merit(self._scorer(known))
        # Adagrad's sparse steps warn unless this is said outright. Their indices are torch's own.
        with torch.sparse.check_sparse_tensor_invariants(False):
            return self._train(
                self.network, self.optimizer, lambda: self._losses(known), validate, deadline
            )

    def extend(self, known: Links, deadline: float) -> Scorer:
        if self._descend(known, None, deadline).stopped == "interrupted":
            self.outcome.stopped = "interrupted"
        return self._scorer(known)

    def _vectors(self, known: Links, nodes: Tensor, relations: Tensor | None = None) -> Scorer:
        space, rows = known.space, nodes.numpy(force=True).copy()
        turns = None if relations is None else relations.numpy(force=True).copy()
        return Vectors(space, rows[: space.shape[0]], rows[space.first_target :], turns)


class LightGcn(_VectorLearner):
    """The mean of E, P E, ..., P^depth E, where P = D^-1/2 A D^-1/2 (He et al., 2020)."""

    defaults: ClassVar = {"hidden": 64, "depth": 2, "learning_rate": 0.03, "weight_decay": 1e-6}
    defaults |= {"epochs": 200, "patience": 8}

    def _spread(self, graph: Graph) -> Tensor:
        h = self.network.weight
        for _ in range(self.settings["depth"]):
            h = aggregate(symmetric(graph), h, add=self.network.weight)
        return h / (self.settings["depth"] + 1)

    def _losses(self, known: Links) -> Iterator[Tensor]:
        size = min(-(-len(known) // 8), 4096)
        softmax, offset = _Softmax(known, size, self.rng), known.space.first_target
        for batch, graph in hidden_batches(known, size, 32, self.rng):
            h = self._spread(graph)
            asking = h.index_select(0, torch.tensor(batch.sources, device=self.device))
            yield softmax(asking, batch.targets, partial(h[offset:].index_select, 0))[0]

    def _scorer(self, known: Links) -> Scorer:
        return self._vectors(known, self._spread(known.graph))

    def fit(self, known: Links, merit: Merit, deadline: float) -> Scorer:
        self.network = nn.Embedding(known.graph.num_nodes, self.settings["hidden"]).to(self.device)
        nn.init.normal_(self.network.weight, std=0.1)
        self.optimizer = adam(
            self.network, *(self.settings[n] for n in ("learning_rate", "weight_decay"))
        )
        self.outcome = self._descend(known, merit, deadline)
        return self._scorer(known)


def _as_complex(rows: Tensor) -> Tensor:
    return torch.view_as_complex(rows.unflatten(1, (-1, 2)))


def _cubes(rows: Tensor) -> Tensor:
    """The sum of the cubed moduli."""
    return (rows[:, ::2].square() + rows[:, 1::2].square()).pow(1.5).sum()


class ComplEx(_VectorLearner):
    """Re <head, relation, conjugate of tail>, trained as by Lacroix et al. (2018).

    Each relation has an inverse of its own, and `weight_decay` weighs the cubes of the moduli.
    """

    defaults: ClassVar = {"hidden": 256, "learning_rate": 0.1, "weight_decay": None}
    defaults |= {"epochs": 100, "patience": None}

    def _losses(self, known: Links) -> Iterator[Tensor]:
        asked, (nodes, relations) = known.asked, self.network
        size, offset = int(np.clip(len(asked) // 32, 16, 1024)), known.space.first_target
        softmax = _Softmax(asked, size, self.rng)
        for rows in np.array_split(self.rng.permutation(len(asked)), -(-len(asked) // size)):
            head = nodes(torch.tensor(asked.sources[rows], device=self.device))
            turn = relations(torch.tensor(asked.relations[rows], device=self.device))
            asking = torch.view_as_real(_as_complex(head) * _as_complex(turn)).flatten(1)
            loss, tail = softmax(asking, asked.targets[rows], lambda rows: nodes(rows + offset))
            penalty = sum(map(_cubes, (head, turn, tail))) / len(rows)
            yield loss + self.settings["weight_decay"] * penalty

    def _scorer(self, known: Links) -> Scorer:
        return self._vectors(known, *(table.weight for table in self.network))

    def fit(self, known: Links, merit: Merit, deadline: float) -> Scorer:
        space, hidden = known.space, self.settings["hidden"]
        if hidden % 2:
            raise EdgewiseError(f"hidden is {hidden}, but complex takes an even number.")
        quick, penalty = len(known) * space.shape[1] < _QUICK, self.settings["weight_decay"]
        penalties = [penalty] if penalty is not None else [0.05, 0.01, 0.002] if quick else [0.05]
        self.settings["patience"] = self.settings["patience"] or (8 if quick else 2)
        attempts = []
        for index, penalty in enumerate(penalties):
            # Sparse gradients keep a step's cost apart from the number of entities.
            sizes = (space.first_target + space.shape[1], 2 * space.num_relations)
            self.network = nn.ModuleList(nn.Embedding(n, hidden, sparse=True) for n in sizes)
            for table in self.network.to(self.device).parameters():
                nn.init.normal_(table, std=1e-3)
            self.optimizer = torch.optim.Adagrad(
                self.network.parameters(), self.settings["learning_rate"]
            )
            self.settings["weight_decay"], now = penalty, time.monotonic()
            outcome = self._descend(known, merit, now + (deadline - now) / (len(penalties) - index))
            attempts.append((outcome, self.network, self.optimizer, penalty))
            if outcome.stopped == "interrupted":
                break
        best = max(attempts, key=lambda attempt: attempt[0].score)
        self.outcome, self.network, self.optimizer, self.settings["weight_decay"] = best
        if outcome.stopped == "interrupted":
            self.outcome.stopped = outcome.stopped
        return self._scorer(known)
