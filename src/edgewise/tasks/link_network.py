"""An encoder of nodes with a decoder of pairs, and how the two score and search."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from edgewise.graph import Graph
from edgewise.links.edges import Links, Space
from edgewise.links.paths import Paths
from edgewise.links.scorers import Scorer, Vectors, best_columns
from edgewise.nn._linear import Features
from edgewise.training.networks import build
from edgewise.training.recipes import Recipe

DECODERS = ("neighbors", "mlp", "dot")
_FACTS = 9
_DECODER_WIDTH = 64
_PAIRS_AT_ONCE = 8192
# From each of the three cheap searches.
SHORTLIST = 100


def pair_facts(paths: Paths, pairs: Links) -> np.ndarray:
    """What "neighbors" sees beside the vectors: paths between the ends, and their degrees."""
    a, b = pairs.sources, pairs.targets + pairs.space.first_target
    counts, degrees = paths.between(a, b, longer=True), paths.degrees[[a, b]].astype(np.float32)
    degrees = degrees if pairs.space.directed else np.sort(degrees, axis=0)
    size = np.sqrt((degrees + 1).prod(axis=0))
    shares = [counts[:, 0] / (degrees.min(axis=0) + 1), counts[:, 0] / size, counts[:, 3] / size]
    # The logarithms bend at about the least value that a count takes.
    scales = np.array([1, 4, 30, 30, 10, 30, 300, 1, 1], np.float32)
    return np.log1p(np.column_stack([counts, *shares, *degrees]) * scales)


class LinkNetwork(nn.Module):
    """A pair's score is the dot product of its ends' vectors, and what an MLP adds to that.

    The dot product is trained to stand alone too, so that it can search for the MLP.
    """

    def __init__(self, recipe: Recipe, in_features: int, decoder: str, directed: bool) -> None:
        super().__init__()
        hidden, self.decoder = recipe.hidden, decoder
        self.encoder = build(recipe, in_features, hidden, None)
        self.to_source = nn.Linear(hidden, hidden, bias=False) if directed else nn.Identity()
        self.bias = nn.Parameter(torch.zeros(()))
        if decoder != "dot":
            self.mlp = nn.Sequential(
                nn.Linear(hidden + _FACTS * (decoder == "neighbors"), _DECODER_WIDTH),
                nn.ReLU(inplace=True),
                nn.Linear(_DECODER_WIDTH, _DECODER_WIDTH),
                nn.ReLU(inplace=True),
                nn.Linear(_DECODER_WIDTH, 1),
            )

    def encode(self, graph: Graph, x: Features) -> tuple[Tensor, Tensor]:
        """Each node's vector as a source, and as a target."""
        h = self.encoder(graph, x)
        h = h / h.shape[1] ** 0.25
        return self.to_source(h), h

    def decode(
        self, ends: tuple[Tensor, Tensor], pairs: Links, facts: np.ndarray | None
    ) -> list[Tensor]:
        """The dot product, and then the full score if that is another."""
        a, b = (
            h.index_select(0, torch.tensor(nodes, device=h.device))
            for h, nodes in zip(
                ends, (pairs.sources, pairs.targets + pairs.space.first_target), strict=True
            )
        )
        both = a * b
        dot = both.sum(1) + self.bias
        if self.decoder == "dot":
            return [dot]
        if facts is not None:
            both = torch.cat([both, torch.tensor(facts, device=both.device)], dim=1)
        return [dot, dot + self.mlp(both).squeeze(1)]


@dataclass
class Reranked(Scorer):
    """The full decoder, which lists only the best by dot product and the nearest by paths."""

    space: Space
    network: LinkNetwork
    ends: tuple[Tensor, Tensor]
    known: Links

    costly = True

    @cached_property
    def _paths(self) -> Paths:
        return Paths(self.known.graph)

    @torch.no_grad()
    def pairs(self, pairs: Links) -> np.ndarray:
        facts = pair_facts(self._paths, pairs) if self.network.decoder == "neighbors" else None
        out = np.empty(len(pairs), np.float32)
        for start in range(0, len(pairs), _PAIRS_AT_ONCE):
            own = slice(start, start + _PAIRS_AT_ONCE)
            scores = self.network.decode(
                self.ends, pairs[own], None if facts is None else facts[own]
            )
            out[own] = scores[-1].numpy(force=True)
        return out

    def _shortlist(
        self, queries: np.ndarray, count: int, known: Links
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each query's candidates in ascending order, and their scores. NaN marks a gap."""
        count = min(max(SHORTLIST, 2 * count), self.space.shape[1])
        by_dot = dot_scorer(self.space, self.ends).best(queries, count, known)[0]
        near = self._paths.near(queries, count) - self.space.first_target
        targets = np.sort(np.hstack([by_dot, near]), axis=1)
        row, place = np.nonzero((targets >= 0) & (np.diff(targets, prepend=-1) > 0))
        pairs = Links(self.space, queries[row], targets[row, place], np.zeros_like(row))
        scores = np.full(targets.shape, np.nan, np.float32)
        scores[row, place] = self.pairs(pairs)
        return targets, scores

    def best(self, queries: np.ndarray, count: int, known: Links) -> tuple[np.ndarray, np.ndarray]:
        targets, scores = self._shortlist(queries, count, known)
        places, values = best_columns(scores, count)
        return np.where(places < 0, -1, np.take_along_axis(targets, places, 1)), values

    def rows(self, queries: np.ndarray) -> np.ndarray:
        """A target that is not on the shortlist comes last, as it does in `best`."""
        targets, scores = self._shortlist(queries, 0, self.known)
        out = np.full((len(queries), self.space.shape[1]), -np.inf, np.float32)
        row, place = np.nonzero(~np.isnan(scores))
        out[row, targets[row, place]] = scores[row, place]
        return out


def dot_scorer(space: Space, ends: tuple[Tensor, Tensor]) -> Vectors:
    sources, targets = (h.numpy(force=True) for h in ends)
    return Vectors(space, sources[: space.shape[0]], targets[space.first_target :])
