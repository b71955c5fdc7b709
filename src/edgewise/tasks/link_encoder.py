"""Trains a `LinkNetwork`."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from edgewise.features.matrix import Matrix
from edgewise.graph import Graph
from edgewise.links.edges import Links
from edgewise.links.negatives import NonEdges
from edgewise.links.paths import Paths
from edgewise.links.scorers import Scorer
from edgewise.nn._linear import Features
from edgewise.runs.folder import Arrays
from edgewise.tasks.link_learner import Learner, Merit, hidden_batches
from edgewise.tasks.link_network import LinkNetwork, Reranked, dot_scorer, pair_facts
from edgewise.tasks.node_network import as_input
from edgewise.training.loop import adam
from edgewise.training.recipes import RECIPE_SETTINGS, Recipe, link_recipe

_BATCHES, _MOST_IN_A_BATCH = 8, 4096
_RANDOM_FEATURES = 128
# Non-edges count as if there were this many for each edge, which puts the effort on the top ranks.
_NON_EDGE_WEIGHT = 10
_RATIO = 2


class Encoded(Learner):
    """It learns no vector for any one node, so further edges need no further training."""

    defaults: ClassVar = dict.fromkeys(name for name in RECIPE_SETTINGS if name != "eigenvectors")
    defaults |= {"decoder": "neighbors", "epochs": 200, "patience": None}
    first_share = 0.9

    network: LinkNetwork
    _own: Features | None = None

    @property
    def has_features(self) -> bool:
        return self._own is not None

    def use_features(self, x: Matrix | None) -> None:
        self._own = None if x is None or not x.shape[1] else as_input(x, self.device)

    def _inputs(self, known: Links, graph: Graph) -> Features:
        """Nodes without features get some that a hidden edge leaves no trace in."""
        if self._own is not None:
            return self._own
        degrees = np.log1p(np.bincount(graph.targets, minlength=graph.num_nodes))
        columns = [degrees / 2 - 1, np.arange(graph.num_nodes) < known.space.first_target]
        x = torch.tensor(np.stack(columns, axis=1, dtype=np.float32))
        if self.settings["decoder"] != "neighbors":
            # Once they are spread, the products of random rows tell how neighbourhoods overlap.
            source = torch.Generator().manual_seed(self.seed)
            x = torch.cat([x, torch.randn(len(x), _RANDOM_FEATURES, generator=source)], dim=1)
        return x.to(self.device)

    def _build(self, known: Links, recipe: Recipe) -> None:
        width, space = self._inputs(known, known.graph).shape[1], known.space
        self.recipe, directed = recipe, space.directed and not space.two_sided
        self.network = LinkNetwork(recipe, width, self.settings["decoder"], directed)

    def build(self, known: Links, positions: int) -> None:
        given = {name: value for name, value in self.given.items() if name in RECIPE_SETTINGS}
        width = 0 if self._own is None else self._own.shape[1]
        given["positions"], sees_paths = positions, self.settings["decoder"] == "neighbors"
        self._build(known, link_recipe(self.model, width, sees_paths, given))

    def restore(self, known: Links, recipe: Recipe, weights: Arrays) -> None:
        with torch.random.fork_rng([]):
            self._build(known, recipe)
        self.network.load_state_dict({name: torch.tensor(a) for name, a in weights.items()})

    def _two_steps(self, known: Links, graph: Graph, count: int) -> Links:
        """The ends of random paths of two arcs: a pair comes by its resource allocation."""
        indptr, indices, _ = graph._incoming
        arcs = self.rng.integers(len(indices), size=count)
        middles = indptr.searchsorted(arcs, "right") - 1
        others = self.rng.integers(indptr[middles], indptr[middles + 1])
        sources, targets = indices[[arcs, others]].astype(np.int64)
        return Links(known.space, sources, targets, np.zeros(count, np.int64))

    def _losses(self, known: Links, non_edges: NonEdges) -> Iterator[Tensor]:
        size = min(-(-len(known) // _BATCHES), _MOST_IN_A_BATCH)
        for batch, graph in hidden_batches(known, size, _BATCHES, self.rng):
            paths, count = Paths(graph), len(batch)
            # Else it would learn that a node with no edge in sight has a hidden one.
            idle = np.diff(graph._incoming[0])[known.space.first_target :] == 0
            groups = idle.astype(np.int64) if self._own is None else None
            others = non_edges.like(batch[np.tile(np.arange(count), _RATIO)], self.rng, groups)[0]
            drawn = max(len(others), 1)
            weights = np.ones(len(others))
            if known.space.plain and graph.num_arcs:
                # Few random pairs are near each other, and those are the ones that lists get
                # wrong. As many again are drawn from the near ones, and weighted back down.
                near = self._two_steps(known, graph, drawn)
                others += near[non_edges.holds(near)]
                shared = paths.between(others.sources, others.targets)[:, 2]
                weights = 1 / (1 + shared * (non_edges.count / graph.num_arcs))
            pairs, ends = batch + others, self.network.encode(graph, self._inputs(known, graph))
            facts = pair_facts(paths, pairs) if self.settings["decoder"] == "neighbors" else None
            weights = np.append(np.full(count, 1 / count), weights * _NON_EDGE_WEIGHT / drawn)
            truth, weight = (
                torch.tensor(a, dtype=torch.float32, device=self.device)
                for a in (np.arange(len(pairs)) < count, weights)
            )
            scores = torch.stack(self.network.decode(ends, pairs, facts))
            yield functional.binary_cross_entropy_with_logits(
                scores, truth.expand_as(scores), weight, reduction="sum"
            )

    def fit(self, known: Links, merit: Merit, deadline: float) -> Scorer:
        self.network.to(self.device)
        non_edges, recipe = NonEdges(known), self.recipe
        # Few edges make small steps and a noisy validation score, which stalls before it climbs.
        few = len(known) < _BATCHES * _MOST_IN_A_BATCH
        self.settings["patience"] = self.settings["patience"] or (60 if few else 15)
        self.outcome = self._train(
            self.network,
            adam(self.network, recipe.learning_rate, recipe.weight_decay),
            lambda: self._losses(known, non_edges),
            lambda: merit(self.extend(known)),
            deadline,
        )
        return self.extend(known)

    @torch.no_grad()
    def extend(self, known: Links, deadline: float = math.inf) -> Scorer:
        network, space = self.network.to(self.device).eval(), known.space
        ends = network.encode(known.graph, self._inputs(known, known.graph))
        plain = network.decoder == "dot"
        scorer = dot_scorer(space, ends) if plain else Reranked(space, network, ends, known)
        scorer.needs_history = self._own is None
        return scorer
