"""Layers whose coefficients depend on the graph alone."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from edgewise._feedback import (
    EdgewiseError,
    require_choice,
    require_count,
    require_positive,
    require_share,
)
from edgewise.graph import Graph
from edgewise.graph.normalize import symmetric
from edgewise.nn._linear import Features, Linear, linear_of_aggregate
from edgewise.ops import aggregate, linear
from edgewise.ops._checks import (
    receivers,
    require_floats,
    require_graph,
    require_node_rows,
    require_whole_graph,
)


class GCN(nn.Module):
    """Graph convolution (Kipf and Welling, 2017).

        symmetric:  out = D^-1/2 A D^-1/2 x W + b
        mean:       out = D^-1 A x W + b

    A holds the graph's weights and D its in-degrees. With `self_loops`, a node that has no loop is
    given one of weight 1, so "mean" is the mean over a node and its neighbours.
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        *,
        normalize: str = "symmetric",
        self_loops: bool = True,
        bias: bool = True,
    ) -> None:
        super().__init__()
        require_choice("normalize", normalize, ("symmetric", "mean"))
        self.normalize, self.self_loops = normalize, self_loops
        self.linear = Linear(in_features, out_features, bias)

    def forward(self, graph: Graph, x: Features) -> Tensor:
        require_graph(graph)
        if self.self_loops:
            graph = graph.with_self_loops()
        if self.normalize == "mean":
            return linear_of_aggregate(self.linear, graph, x, "mean")
        return linear_of_aggregate(self.linear, symmetric(graph), x, "sum")


class APPNP(nn.Module):
    """Personalised PageRank of the rows of x (Gasteiger et al., 2019). It has no weights.

        h = (1 - teleport) * P h + teleport * x, `steps` times from h = x

    P is GCN's D^-1/2 A D^-1/2 with self-loops. Going back to x keeps the rows apart at any depth.
    """

    def __init__(self, steps: int = 10, teleport: float = 0.1) -> None:
        super().__init__()
        require_count("steps", steps)
        require_share("teleport", teleport)
        self.steps, self.teleport = steps, teleport

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        require_whole_graph(graph, "APPNP")
        require_node_rows(graph, "x", x)
        damped = symmetric(graph.with_self_loops(), 1 - self.teleport)
        h, start = x, self.teleport * x
        for _ in range(self.steps):
            h = aggregate(damped, h, add=start)
        return h


class GCNII(nn.Module):
    """Convolution that keeps the first layer's output x0, and starts near the identity.

        s = (1 - alpha) * P x + alpha * x0
        out = s ((1 - beta) I + beta W)

    P is GCN's D^-1/2 A D^-1/2 with self-loops (Chen et al., 2020). `GCNIIStack` is the whole model.
    """

    def __init__(self, features: int, *, alpha: float = 0.1, beta: float = 0.5) -> None:
        super().__init__()
        require_share("alpha", alpha)
        require_positive("beta", beta)
        self.alpha, self.beta = alpha, beta
        self.linear = Linear(features, features, bias=False)

    def forward(self, graph: Graph, x: Tensor, x0: Tensor) -> Tensor:
        require_node_rows(graph, "x", x)
        require_floats("x0", x0, x)
        if x0.shape[1:] != x.shape[1:]:
            raise EdgewiseError(
                f"x0 has shape {tuple(x0.shape)}, but must be like x, {tuple(x.shape)}."
            )
        damped = symmetric(graph.with_self_loops(), 1 - self.alpha)
        s = aggregate(damped, x, add=self.alpha * receivers(graph, x0, "x0"))
        weight = self.linear.weight
        identity = torch.eye(len(weight), dtype=weight.dtype, device=weight.device)
        return linear(s, identity.lerp(weight, self.beta))
