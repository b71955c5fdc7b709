"""Layers stacked into a model."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise

from torch import Tensor, nn

from edgewise._feedback import require_choice, require_count, require_share
from edgewise.graph import Graph
from edgewise.nn._linear import Features, Linear
from edgewise.ops import activate
from edgewise.ops._activation import ACTIVATIONS

NORMS: dict[str, Callable[[int], nn.Module]] = {
    "none": nn.Identity,
    "layer": nn.LayerNorm,
    "batch": nn.BatchNorm1d,
}


class Stack(nn.Module):
    """`depth` layers, with normalisation, activation and dropout between them.

        plain:     h = dropout(activation(norm(layer(graph, h)))), and the last layer bare
        residual:  h = h + dropout(activation(layer(graph, norm(h)))), between two linear maps

    Args:
        layer: called as `layer(in_features, out_features)` to make each layer: a class such as
            `GCN`, or `functools.partial(GAT, heads=4)`.
        last: makes the last layer of a plain stack, where that differs.
        input_dropout: the share of the input features dropped in training.
        norm: "none", "layer" or "batch".

    >>> import torch
    >>> from edgewise.nn import GCN
    >>> model = Stack(GCN, 8, 16, 3, depth=4, residual=True, norm="layer")
    >>> model(Graph([0], [1], 2), torch.ones(2, 8)).shape
    torch.Size([2, 3])
    """

    def __init__(
        self,
        layer: Callable[[int, int], nn.Module],
        in_features: int,
        hidden: int,
        out_features: int,
        depth: int = 2,
        *,
        last: Callable[[int, int], nn.Module] | None = None,
        activation: str = "relu",
        dropout: float = 0.0,
        input_dropout: float = 0.0,
        residual: bool = False,
        norm: str = "none",
    ) -> None:
        super().__init__()
        require_count("depth", depth)
        require_choice("activation", activation, ACTIVATIONS)
        require_choice("norm", norm, NORMS)
        require_share("dropout", dropout)
        require_share("input_dropout", input_dropout)
        self.activation, self.residual = activation, residual
        self.dropout, self.input_dropout = dropout, input_dropout
        if residual:
            self.encoder = Linear(in_features, hidden)
            self.layers = nn.ModuleList(layer(hidden, hidden) for _ in range(depth))
            self.decoder = Linear(hidden, out_features)
        else:
            widths = [in_features, *[hidden] * (depth - 1)]
            self.layers = nn.ModuleList(layer(*pair) for pair in pairwise(widths))
            self.layers.append((last or layer)(widths[-1], out_features))
        count = depth + 1 if residual else depth - 1
        self.norms = nn.ModuleList(NORMS[norm](hidden) for _ in range(count))

    def forward(self, graph: Graph, x: Features) -> Tensor:
        x = activate(x, "identity", self.input_dropout, self.training)  # type: ignore[type-var]
        if self.residual:
            h = self._activate(self.encoder(x))
            for layer, norm in zip(self.layers, self.norms, strict=False):
                h = h + self._activate(layer(graph, norm(h)))
            return self.decoder(self.norms[-1](h))
        for layer, norm in zip(self.layers, self.norms, strict=False):
            x = self._activate(norm(layer(graph, x)))
        return self.layers[-1](graph, x)

    def _activate(self, h: Tensor) -> Tensor:
        return activate(h, self.activation, self.dropout, self.training)
