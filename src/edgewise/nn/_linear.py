"""The row-wise maps that layers are built on."""

from __future__ import annotations

from itertools import pairwise

import torch
from torch import Tensor, nn

from edgewise._feedback import EdgewiseError, require_count, require_share
from edgewise.graph import Graph
from edgewise.ops import SparseFeatures, activate, aggregate, linear
from edgewise.ops._checks import require_arc_rows, require_type_of

Features = Tensor | SparseFeatures


class Linear(nn.Linear):
    """`torch.nn.Linear` on `ops.linear`: it takes sparse features too, and starts from Glorot."""

    def __init__(self, in_features: int, out_features: int, bias: bool = True) -> None:
        require_count("in_features", in_features)
        require_count("out_features", out_features)
        super().__init__(in_features, out_features, bias)

    def reset_parameters(self) -> None:
        nn.init.xavier_uniform_(self.weight)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(self, x: Features, add: Tensor | None = None) -> Tensor:
        return linear(x, self.weight, self.bias, add=add)


class MLP(nn.Module):
    """Linear maps through the given widths, with ReLU and dropout between them.

    >>> MLP(8, 16, 3)(torch.ones(5, 8)).shape
    torch.Size([5, 3])
    """

    def __init__(self, *widths: int, dropout: float = 0.0) -> None:
        super().__init__()
        if len(widths) < 2:
            raise EdgewiseError("An MLP needs at least two widths, as in MLP(128, 64, 10).")
        require_share("dropout", dropout)
        self.first = Linear(widths[0], widths[1])
        self.later = nn.ModuleList(Linear(*pair) for pair in pairwise(widths[1:]))
        self.dropout = dropout

    def forward(self, x: Features) -> Tensor:
        return self.rest(self.first(x))

    def rest(self, h: Tensor) -> Tensor:
        """All that follows the first linear map."""
        for layer in self.later:
            h = layer(activate(h, "relu", self.dropout, self.training))
        return h


class Concat(nn.Module):
    """Calls `module` on its arguments side by side, so that an MLP can serve as psi or phi."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, *parts: Tensor) -> Tensor:
        return self.module(torch.cat(parts, dim=-1))


def dense(x: Features) -> Tensor:
    return x.to_dense() if isinstance(x, SparseFeatures) else x


def edge_map(edge_features: int, out_features: int, bias: bool = False) -> Linear | None:
    require_count("edge_features", edge_features, least=0)
    return Linear(edge_features, out_features, bias) if edge_features else None


def check_edge_x(layer: nn.Linear | None, graph: Graph, edge_x: Tensor | None) -> None:
    """`layer` is the first map that edge features go through, if they are expected."""
    if layer is None and edge_x is None:
        return
    if layer is None:
        raise EdgewiseError(
            "edge_x is given, but the layer takes none. Make it with edge_features set to the "
            "width of edge_x."
        )
    wanted = (graph.num_arcs, layer.in_features)
    if edge_x is None:
        raise EdgewiseError(f"The layer has edge_features, so pass edge_x of shape {wanted}.")
    require_arc_rows(graph, "edge_x", edge_x, layer.weight)
    if edge_x.shape != wanted:
        raise EdgewiseError(
            f"edge_x has shape {tuple(edge_x.shape)}, but the layer takes {wanted}. Set the "
            "layer's edge_features to the width of edge_x."
        )
    require_type_of("edge_x", edge_x, layer.weight)


def linear_of_aggregate(layer: Linear, graph: Graph, x: Features, reduce: str) -> Tensor:
    """layer(aggregate(graph, x)). The two commute, so the narrower side is the one aggregated."""
    if isinstance(x, SparseFeatures) or layer.out_features < layer.in_features:
        return aggregate(graph, linear(x, layer.weight), reduce, bias=layer.bias)
    return layer(aggregate(graph, x, reduce))
