"""What the ways of learning links share."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from edgewise.graph import Graph
from edgewise.links.edges import Links
from edgewise.links.scorers import Scorer
from edgewise.training.loop import Outcome, train

Merit = Callable[[Scorer], float]


@dataclass
class Learner:
    """`settings` holds the user's own, over the class's `defaults`, and then what `fit` chose."""

    model: str
    given: dict[str, Any]
    seed: int
    device: torch.device
    outcome: Outcome = field(default_factory=lambda: Outcome(stopped="converged"))

    # Every setting that it takes. None is chosen on the data.
    defaults: ClassVar[dict[str, Any]]
    # The share of a time limit that `fit` may use. Each `extend` may use half of the rest.
    first_share: ClassVar[float] = 0.7

    def __post_init__(self) -> None:
        self.settings, self.rng = self.defaults | self.given, np.random.default_rng([self.seed, 2])

    @property
    def has_features(self) -> bool:
        return False

    def fit(self, known: Links, merit: Merit, deadline: float) -> Scorer:
        raise NotImplementedError

    def extend(self, known: Links, deadline: float) -> Scorer:
        """Takes in more edges, with no setting chosen anew. `known` holds the earlier ones too."""
        raise NotImplementedError

    def _train(
        self,
        network: nn.Module,
        optimizer: torch.optim.Optimizer,
        losses: Callable[[], Iterable[Tensor]],
        validate: Callable[[], float] | None,
        deadline: float,
    ) -> Outcome:
        """With nothing to validate on, it goes on for a third as long as it took to get here."""
        title, limits = (
            f"Training {self.model}",
            {n: self.settings[n] for n in ("epochs", "patience")},
        )
        if validate is None:
            title, validate = "Adding the held-out edges", itertools.count().__next__
            hurried = self.outcome.stopped == "interrupted"
            limits["epochs"] = 1 if hurried else -(-self.outcome.best_epoch // 3)
        return train(network, optimizer, losses, validate, **limits, deadline=deadline, title=title)


def hidden_batches(
    known: Links, size: int, most: int, rng: np.random.Generator
) -> Iterator[tuple[Links, Graph]]:
    """Up to `most` batches of edges, each with the graph that lacks them in both directions.

    An encoder that could see the edge it is asked about would learn to look for that alone.
    """
    graph = known.graph
    _ = graph._incoming, graph._outgoing  # Each batch's graph then inherits them.
    low, _, edge_pair = known.node_pairs
    order = rng.permutation(len(known))[: size * most]
    for rows in np.array_split(order, -(-len(order) // size)):
        hidden = np.zeros(len(low), bool)
        hidden[edge_pair[rows]] = True
        yield known[rows], graph.without_arcs(hidden[graph.rows])
