"""A layer for points in space."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from edgewise._feedback import EdgewiseError, require_choice, require_count
from edgewise.graph import Graph
from edgewise.graph.normalize import reciprocal
from edgewise.nn._linear import Features, check_edge_x, dense
from edgewise.ops import linear, propagate
from edgewise.ops._checks import receivers, require_node_rows, require_type_of


def _mlp(in_features: int, hidden: int, out_features: int, gain: float = 1.0) -> nn.Sequential:
    last = nn.Linear(hidden, out_features)
    for parameter in last.parameters():
        parameter.data *= gain
    return nn.Sequential(nn.Linear(in_features, hidden), nn.SiLU(), last)


class EGNN(nn.Module):
    """Turn, mirror or shift the positions c, and the new ones follow while h stays the same.

        m[j -> i] = phi_e(h[i], h[j], |c[i] - c[j]|^2, e)
        step[i] = mean of (c[i] - c[j]) * phi_c(m[j -> i])
        h'[i] = h[i] + phi_h(h[i], sum of m[j -> i])
        c'[i] = c[i] + step[i]

    With `velocity`, v'[i] = phi_v(h[i]) v[i] + step[i] and c'[i] = c[i] + v'[i] (Satorras et al.,
    2021). Sums and means are weighted on a weighted graph. `ew.complete_graph` and
    `ew.radius_graph` make the usual graphs. It returns (h', c'), and v' too if it takes velocities.

    Args:
        hidden: the width of a message. That of h unless given.
        edge_features: the width of `edge_x`, whose rows are e.
        reduce: "mean" or "sum", for the step.
        move: without it there is no phi_c, and the step is zero.
    """

    def __init__(
        self,
        features: int,
        hidden: int | None = None,
        *,
        edge_features: int = 0,
        reduce: str = "mean",
        velocity: bool = False,
        move: bool = True,
    ) -> None:
        super().__init__()
        hidden = features if hidden is None else hidden
        require_count("features", features)
        require_count("hidden", hidden)
        require_count("edge_features", edge_features, least=0)
        require_choice("reduce", reduce, ("mean", "sum"))
        self.reduce = reduce
        # phi_e's first map is split by input, so that its parts for h run once for each node.
        self.target = nn.Linear(features, hidden)
        self.source = nn.Linear(features, hidden, bias=False)
        self.distance = nn.Parameter(torch.empty(hidden).uniform_(-1, 1) / features**0.5)
        self.edge_linear = nn.Linear(edge_features, hidden, bias=False) if edge_features else None
        self.message = nn.Linear(hidden, hidden)
        # Small last maps start a layer near the identity. Otherwise distances and sums over many
        # neighbours feed each other, and a deep stack overflows.
        self.phi_h = _mlp(features + hidden, hidden, features, gain=0.1)
        self.phi_c = _mlp(hidden, hidden, 1, gain=0.001) if move else None
        self.phi_v = _mlp(features, hidden, 1) if velocity else None

    def _message(
        self, i: tuple[Tensor, Tensor], j: tuple[Tensor, Tensor], e: Tensor | None = None
    ) -> tuple[Tensor, ...]:
        apart = i[1] - j[1]
        first = torch.addcmul(i[0] + j[0], apart.square().sum(1, keepdim=True), self.distance)
        if self.edge_linear is not None:
            first = first + self.edge_linear(e)
        m = silu(self.message(silu(first)))
        return (m,) if self.phi_c is None else (m, apart * self.phi_c(m))

    def _check(self, graph: Graph, positions: Tensor, velocities: Tensor | None) -> None:
        if (velocities is None) != (self.phi_v is None):
            raise EdgewiseError("Pass velocities if, and only if, the layer has velocity=True.")
        for name, value in (("positions", positions), ("velocities", velocities)):
            if value is not None or name == "positions":
                require_node_rows(graph, name, value, self.distance)
                assert value is not None
                require_type_of(name, value, self.distance)
                if value.ndim != 2 or value.shape != positions.shape:
                    raise EdgewiseError(
                        f"{name} has shape {tuple(value.shape)}, but must be (nodes, dimensions)."
                    )

    def forward(
        self,
        graph: Graph,
        x: Features,
        positions: Tensor,
        edge_x: Tensor | None = None,
        *,
        velocities: Tensor | None = None,
    ) -> tuple[Tensor, ...]:
        require_node_rows(graph, "x", x := dense(x))
        self._check(graph, positions, velocities)
        check_edge_x(self.edge_linear, graph, edge_x)
        target = (linear(x, self.target.weight, self.target.bias), positions)
        m, *pulls = propagate(
            graph, self._message, target, edge_x, source=(self.source(x), positions)
        )
        h, c = receivers(graph, x), receivers(graph, positions)
        step = pulls[0] if pulls else torch.zeros_like(c)
        if pulls and self.reduce == "mean":
            shares = graph._cached("1 / in_degrees", lambda: reciprocal(graph.in_degrees))
            step = step * c.new_tensor(shares[: len(c), None])
        new = h + self.phi_h(torch.cat([h, m], dim=1))
        if self.phi_v is None:
            return new, c + step
        step = step + self.phi_v(h) * receivers(graph, velocities)
        return new, c + step, step
