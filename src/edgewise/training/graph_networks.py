"""The networks that turn a batch of graphs into a row of outputs for each."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from edgewise import nn
from edgewise.graph import Graph
from edgewise.nn._gin import normalized_layers
from edgewise.nn._stack import NORMS
from edgewise.ops import activate, aggregate_edges, edge_softmax, pool
from edgewise.ops._aggregate import membership
from edgewise.training.graph_recipes import GraphRecipe

# Distances up to this many units are spread over as many bumps as there are in `_BUMPS`.
_FARTHEST = 4.0
_BUMPS = 16


class Batch(NamedTuple):
    """`whole` has a row for each graph. The rest is as in `features.graph_encoder.Encoded`."""

    graph: Graph
    x: Tensor
    edge_x: Tensor | None
    whole: Tensor
    positions: Tensor | None
    slots: Tensor | None


class Widths(NamedTuple):
    """Of the inputs and the output, then the number of shared nodes and the mean graph's size."""

    nodes: int
    edges: int
    whole: int
    outputs: int
    slots: int
    size: float


class _Layers(torch.nn.Module):
    """h = h + dropout(relu(batch norm(layer(h))))"""

    def __init__(self, recipe: GraphRecipe, edges: int, depth: int) -> None:
        super().__init__()
        self.dropout = recipe.dropout
        self.takes_edges = bool(edges) and recipe.model in ("gin", "gat", "mpnn")
        extra = {"edge_features": edges} if self.takes_edges else {}
        layers: dict[str, Any] = {
            "gin": nn.GIN,
            "diffpool": nn.GIN,
            "gcn": nn.GCN,
            "sage": nn.SAGE,
            "gat": partial(nn.GAT, heads=recipe.heads),
            "mpnn": partial(nn.MPNN, reduce="sum"),
        }
        make = partial(layers[recipe.model], recipe.hidden, recipe.hidden, **extra)
        self.layers = torch.nn.ModuleList(make() for _ in range(depth))
        self.norms = torch.nn.ModuleList(NORMS["batch"](recipe.hidden) for _ in range(depth))

    def forward(self, batch: Batch, h: Tensor) -> tuple[Tensor, Tensor | None]:
        edge_x, rate = batch.edge_x if self.takes_edges else None, self.dropout * self.training
        # A lone node has no spread to be normalised by.
        if self.norms.training != (learn := self.training and len(h) > 1):
            self.norms.train(learn)
        layers = (list(self.layers), list(self.norms))
        h, sums = normalized_layers(*layers, batch.graph, h, edge_x, rate, residual=True)
        return h, sums[:, -h.shape[1] :]


class _Spatial(torch.nn.Module):
    """EGNN layers. Each arc's length is spread over bumps, as its square alone is slow to learn."""

    def __init__(self, recipe: GraphRecipe, edges: int) -> None:
        super().__init__()
        self.layers = torch.nn.ModuleList(
            nn.EGNN(recipe.hidden, edge_features=edges + _BUMPS, move=False)
            for _ in range(recipe.depth)
        )
        self.dropout = recipe.dropout

    def forward(self, batch: Batch, h: Tensor) -> tuple[Tensor, None]:
        graph, points = batch.graph, batch.positions
        assert points is not None
        ends = torch.tensor(graph.edges.T, device=h.device)
        lengths = (points[ends[0]] - points[ends[1]]).norm(dim=1, keepdim=True)
        apart = lengths * (_BUMPS / _FARTHEST) - torch.arange(1, _BUMPS + 1, device=h.device)
        # The floor keeps denormal floats out of the products.
        edge_x = (-apart.square()).clamp_min(-20).exp()
        edge_x = edge_x if batch.edge_x is None else torch.cat([edge_x, batch.edge_x], 1)
        for layer in self.layers:
            h = layer(graph, h, points / _FARTHEST, edge_x)[0]
            h = activate(h, "identity", self.dropout, self.training)
        return h, None


class _Coarse(torch.nn.Module):
    """Two levels of DiffPool. It gives the largest values among each level's clusters."""

    def __init__(self, hidden: int, clusters: int) -> None:
        super().__init__()
        fewer = -(-clusters // 4)
        self.first = nn.DiffPool(nn.SAGE(hidden, hidden), nn.SAGE(hidden, clusters))
        self.second = nn.DiffPool(nn.DenseSAGE(hidden, hidden), nn.DenseSAGE(hidden, fewer))
        self.norms = torch.nn.ModuleList(torch.nn.LayerNorm(hidden) for _ in range(2))

    def forward(self, graph: Graph, h: Tensor) -> tuple[list[Tensor], Tensor]:
        parts, penalty, adjacency = [], h.new_zeros(()), graph
        for level, norm in zip((self.first, self.second), self.norms, strict=True):
            pooled = level(adjacency, h)
            adjacency, h = pooled.adjacency, norm(pooled.x).relu()
            parts.append(h.amax(1))
            penalty = penalty + (pooled.link_loss + pooled.entropy_loss).mean()
        return parts, penalty


class _Readout(torch.nn.Module):
    def __init__(self, recipe: GraphRecipe, size: float) -> None:
        super().__init__()
        self.kinds, self.size = recipe.readout.split("+"), size
        self.gate = nn.Linear(recipe.hidden, 1) if "attention" in self.kinds else None

    def forward(self, graph: Graph, h: Tensor, sums: Tensor | None) -> list[Tensor]:
        if sums is None and {"sum", "mean"} & set(self.kinds):
            sums = pool(graph, h)
        return [self._read(kind, graph, h, sums) for kind in self.kinds]

    def _read(self, kind: str, graph: Graph, h: Tensor, sums: Any) -> Tensor:
        if kind == "sum":
            return sums / self.size
        if kind == "mean":
            return sums / h.new_tensor(np.diff(graph.offsets))[:, None]
        if kind == "attention" and self.gate is not None:
            return pool(graph, h * edge_softmax(membership(graph), self.gate(h)))
        return pool(graph, h, kind)


class GraphNetwork(torch.nn.Module):
    """Node features, graph layers, a read-out, and an MLP that sees the graph's own features too.

    Calling it gives the outputs, each graph's vector, and a penalty to add to the loss.
    """

    def __init__(self, recipe: GraphRecipe, widths: Widths) -> None:
        super().__init__()
        hidden, wide, self.dropout = recipe.hidden, 2 * recipe.hidden, recipe.dropout
        self.encoder = nn.Linear(widths.nodes + widths.edges, hidden)
        # A node that every graph has, such as an electrode, has a meaning of its own.
        self.slots = torch.nn.Embedding(widths.slots, 2 * hidden) if widths.slots else None
        self.layers: torch.nn.Module
        if recipe.model == "egnn":
            self.layers = _Spatial(recipe, widths.edges)
        else:
            self.layers = _Layers(recipe, widths.edges, recipe.depth)
        self.coarse = _Coarse(hidden, recipe.clusters) if recipe.model == "diffpool" else None
        self.readout = _Readout(recipe, widths.size)
        self.whole = nn.Linear(widths.whole, wide) if widths.whole else None
        joined = hidden * (len(self.readout.kinds) + 2 * bool(self.coarse)) + wide * bool(
            self.whole
        )
        self.mix, self.decoder = nn.Linear(joined, wide), nn.Linear(wide, widths.outputs)
        torch.nn.init.zeros_(self.decoder.weight)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor | float]:
        graph, x = batch.graph, batch.x
        if batch.edge_x is not None:
            # This way layers that take no edge features learn from them too.
            x = torch.cat([x, aggregate_edges(graph, batch.edge_x, "mean")], 1)
        h = self.encoder(x)
        if self.slots is not None:
            scale, shift = self.slots(batch.slots).chunk(2, dim=1)
            h = torch.addcmul(shift, h, scale)
        h, sums = self.layers(batch, h)
        parts, penalty = self.readout(graph, h, sums), 0.0
        if self.coarse is not None:
            coarse, penalty = self.coarse(graph, h)
            parts += coarse
        if self.whole is not None:
            parts.append(activate(self.whole(batch.whole), "relu", self.dropout, self.training))
        vectors = self.mix(torch.cat(parts, 1))
        return (
            self.decoder(activate(vectors, "relu", self.dropout, self.training)),
            vectors,
            penalty,
        )
