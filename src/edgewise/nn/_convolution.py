"""Layers whose coefficients depend on the graph alone."""

from __future__ import annotations

from torch import Tensor, nn

from edgewise._feedback import require_choice
from edgewise.graph import Graph
from edgewise.graph.normalize import symmetric
from edgewise.nn._linear import Features, Linear, linear_of_aggregate
from edgewise.ops._checks import receivers, require_graph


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


class SAGE(nn.Module):
    """Mix each node with the mean of its in-neighbours (Hamilton et al., 2017).

        out[i] = root(x[i]) + neighbors(mean of x[j] over arcs j -> i)

    The mean is weighted on a weighted graph. A node that no arc reaches keeps only the first term.
    """

    def __init__(self, in_features: int, out_features: int, *, bias: bool = True) -> None:
        super().__init__()
        self.root = Linear(in_features, out_features, bias)
        self.neighbors = Linear(in_features, out_features, bias=False)

    def forward(self, graph: Graph, x: Features) -> Tensor:
        around = linear_of_aggregate(self.neighbors, graph, x, "mean")
        return self.root(receivers(graph, x), add=around)
