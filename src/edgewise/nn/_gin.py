"""The graph isomorphism network (Xu et al., 2019)."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from edgewise._feedback import EdgewiseError, require_choice, require_count, require_share
from edgewise.graph import Graph
from edgewise.nn._linear import MLP, Features, Linear, check_edge_x, dense, edge_map
from edgewise.nn._stack import NORMS
from edgewise.ops import SparseFeatures, activate, aggregate, linear, pool, propagate
from edgewise.ops._aggregate import REDUCTIONS
from edgewise.ops._block import can_fuse, fused_layers
from edgewise.ops._checks import receivers, require_node_rows, require_whole_graph

_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")


class GIN(nn.Module):
    """The sum keeps a neighbourhood's multiset apart from every other, as the WL test does.

        out[i] = mlp((1 + eps) * x[i] + sum of x[j] over arcs j -> i)

    With edge features (Hu et al., 2020), the sum is of relu(x[j] + edge_linear(e)). It is weighted
    on a weighted graph.

    Args:
        hidden: the width inside the two-layer MLP. That of the result unless given.
        mlp: your own module, in place of that one.
        edge_features: the width of `edge_x`, whose rows are e.
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        *,
        hidden: int | None = None,
        mlp: nn.Module | None = None,
        edge_features: int = 0,
        eps: float = 0.0,
        learn_eps: bool = True,
    ) -> None:
        super().__init__()
        if mlp is not None and hidden is not None:
            raise EdgewiseError("hidden sizes the default MLP, so cannot be given with mlp.")
        hidden = out_features if hidden is None else hidden
        self.mlp = MLP(in_features, hidden, out_features) if mlp is None else mlp
        self.edge_linear = edge_map(edge_features, in_features, bias=True)
        self.eps = nn.Parameter(torch.tensor(float(eps)), requires_grad=learn_eps)

    def _message(self, _: Tensor, x_j: Tensor, e: Tensor) -> Tensor:
        assert self.edge_linear is not None
        return self.edge_linear(e, add=x_j).relu()

    def forward(self, graph: Graph, x: Features, edge_x: Tensor | None = None) -> Tensor:
        edges = self.edge_linear
        if isinstance(x, SparseFeatures) and type(self.mlp) is MLP and not edges and edge_x is None:
            # The MLP's first map commutes with the sum, so wide sparse rows are never made dense.
            first = self.mlp.first
            h = aggregate(graph, linear(x, first.weight), own=1 + self.eps, bias=first.bias)
            return self.mlp.rest(h)
        return self.mlp(self._summed(graph, dense(x), edge_x))

    def _summed(self, graph: Graph, x: Tensor, edge_x: Tensor | None) -> Tensor:
        require_node_rows(graph, "x", x, self.eps)
        check_edge_x(edges := self.edge_linear, graph, edge_x)
        if edges is None:
            return aggregate(graph, x, own=1 + self.eps)
        if x.shape[1:] != (edges.out_features,):
            raise EdgewiseError(
                f"x has shape {tuple(x.shape)}, but the layer takes (rows, {edges.out_features})."
            )
        # The receiving end is not used, so it is given no width.
        around = propagate(graph, self._message, x.detach()[:, :0], edge_x, source=x)
        return (1 + self.eps) * receivers(graph, x) + around


def _plain_parts(layer: Any, norm: Any, x: Tensor) -> tuple[Any, Any, Any] | None:
    """The maps and the norm, if they are as we make them and nobody listens in on their calls."""
    if type(layer) is not GIN or type(mlp := layer.mlp) is not MLP or len(later := mlp.later) != 1:
        return None
    first, (second,) = mlp.first, later
    plain = (
        type(norm) is NORMS["batch"]
        and norm.affine
        and norm.track_running_stats
        and type(first) is type(second) is Linear
        and first.in_features <= first.out_features == second.out_features
        and first.weight.dtype == x.dtype
        and all(part.bias is not None for part in (first, second, norm))
        and not mlp.dropout
        and not any(vars(m)[hook] for m in (layer, mlp, first, second, norm) for hook in _HOOKS)
    )
    return (first, second, norm) if plain else None


def normalized_layers(
    layers: Sequence[Any],
    norms: Sequence[Any],
    graph: Graph,
    h: Tensor,
    edge_x: Tensor | None,
    dropout: float,
    residual: bool = False,
) -> tuple[Tensor, Tensor]:
    """h = dropout(relu(norm(layer(graph, h)))), plus h if `residual`, for each layer in turn.

    Returns the last h, and each h summed over each graph side by side.
    """
    parts: list[Any] = [_plain_parts(*pair, h) for pair in zip(layers, norms, strict=True)]
    fused = (
        None not in parts
        and h.shape[1:] == (parts[0][0].in_features,)
        and len({(first.out_features, norm.training) for first, _, norm in parts}) == 1
        and can_fuse(h, parts[0][0].out_features)
    )
    if fused and edge_x is None and not any(layer.edge_linear for layer in layers):
        return fused_layers(graph, h, [layer.eps for layer in layers], parts, dropout, residual)
    if len(layers) > 1:
        sums = []
        for layer, norm in zip(layers, norms, strict=True):
            h, own = normalized_layers([layer], [norm], graph, h, edge_x, dropout, residual)
            sums.append(own)
        return h, torch.cat(sums, 1)
    if fused:
        new, own = fused_layers(
            graph, layers[0]._summed(graph, h, edge_x), None, parts, dropout, False
        )
        if not residual:
            return new, own
    else:
        extra = [] if edge_x is None else [edge_x]
        new = activate(norms[0](layers[0](graph, h, *extra)), "relu", dropout)
    h = new + h if residual else new
    return h, pool(graph, h)


class GINStack(nn.Module):
    """`GIN` layers and their read-out: a vector for each graph of a batch.

        h[0] = x,  h[k] = dropout(relu(norm(GIN(h[k - 1]))))
        out = the sums over each graph's nodes of h[0], h[1], ..., h[depth], side by side

    Args:
        norm: "none", "layer" or "batch".
        readout: "sum", "mean", "max" or "min".

    Attributes:
        out_features: in_features + depth * hidden.
    """

    def __init__(
        self,
        in_features: int,
        hidden: int,
        depth: int = 5,
        *,
        edge_features: int = 0,
        dropout: float = 0.0,
        norm: str = "batch",
        readout: str = "sum",
    ) -> None:
        super().__init__()
        require_count("depth", depth)
        require_share("dropout", dropout)
        require_choice("norm", norm, NORMS)
        require_choice("readout", readout, REDUCTIONS)
        widths = [in_features, *[hidden] * depth]
        self.layers = nn.ModuleList(
            GIN(a, b, edge_features=edge_features) for a, b in pairwise(widths)
        )
        self.norms = nn.ModuleList(NORMS[norm](hidden) for _ in range(depth))
        self.dropout, self.readout, self.out_features = dropout, readout, sum(widths)

    def states(self, graph: Graph, x: Features, edge_x: Tensor | None = None) -> Iterator[Tensor]:
        """h[0] to h[depth]."""
        require_whole_graph(graph, "a stack")
        require_node_rows(graph, "x", h := dense(x))
        yield h
        for layer, norm in zip(self.layers, self.norms, strict=True):
            h, _ = normalized_layers(
                [layer], [norm], graph, h, edge_x, self.dropout * self.training
            )
            yield h

    def forward(self, graph: Graph, x: Features, edge_x: Tensor | None = None) -> Tensor:
        if self.readout != "sum":
            return torch.cat(
                [pool(graph, h, self.readout) for h in self.states(graph, x, edge_x)], 1
            )
        require_whole_graph(graph, "a stack")
        first, rate = pool(graph, x := dense(x)), self.dropout * self.training
        _, sums = normalized_layers(list(self.layers), list(self.norms), graph, x, edge_x, rate)
        return torch.cat([first, sums], 1)
