"""Layers stacked into a model."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import pairwise
from typing import Any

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
from edgewise.nn._convolution import APPNP, GCNII
from edgewise.nn._egnn import EGNN
from edgewise.nn._linear import Features, Linear
from edgewise.nn._spectral import PolynomialFilter, SpectralConv
from edgewise.ops import activate
from edgewise.ops._activation import ACTIVATIONS
from edgewise.ops._checks import require_whole_graph


class _BatchNorm(nn.BatchNorm1d):
    """Over the last dimension, so that it serves dense batches too."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.flatten(0, -2)).view(x.shape)


NORMS: dict[str, Callable[[int], nn.Module]] = {
    "none": nn.Identity,
    "layer": nn.LayerNorm,
    "batch": _BatchNorm,
}


_NOT_BY_WIDTHS = (APPNP, EGNN, GCNII, PolynomialFilter, SpectralConv)


def _last(states: Iterator[Tensor]) -> Tensor:
    for state in states:
        last = state
    return last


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
        jumping: "concat" or "max" joins the states of all layers, and a linear map reads that
            (jumping knowledge, Xu et al., 2018). No layer is then bare.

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
        jumping: str | None = None,
    ) -> None:
        super().__init__()
        require_count("depth", depth)
        require_choice("activation", activation, ACTIVATIONS)
        require_choice("norm", norm, NORMS)
        require_choice("jumping", jumping or "max", ("concat", "max"))
        require_share("dropout", dropout)
        require_share("input_dropout", input_dropout)
        for name, maker in (("layer", layer), ("last", last)):
            if isinstance(maker, nn.Module) or maker in _NOT_BY_WIDTHS:
                raise TypeError(
                    f"{name} must make a layer from (in_features, out_features), as the class GCN "
                    "or partial(GAT, heads=4) does. For GCNII see GCNIIStack; put others in a loop."
                )
        if last is not None and (residual or jumping):
            raise EdgewiseError("last is for a plain stack. This one ends in a linear map.")
        self.activation, self.residual, self.jumping = activation, residual, jumping
        self.dropout, self.input_dropout = dropout, input_dropout
        bare = not residual and not jumping
        if residual:
            self.encoder = Linear(in_features, hidden)
        widths = [hidden if residual else in_features, *[hidden] * (depth - bare)]
        self.layers = nn.ModuleList(layer(*pair) for pair in pairwise(widths))
        self.norms = nn.ModuleList(NORMS[norm](hidden) for _ in widths[1:])
        joined = hidden * depth if jumping == "concat" else hidden
        if residual:
            self.norms.append(NORMS[norm](joined))
        if bare:
            self.layers.append((last or layer)(widths[-1], out_features))
        else:
            self.decoder = Linear(joined, out_features)

    def states(self, graph: Graph, x: Features, edge_x: Tensor | None = None) -> Iterator[Tensor]:
        """h after each layer."""
        if not isinstance(graph, Tensor):
            require_whole_graph(graph, "a stack")
        extra = () if edge_x is None else (edge_x,)
        h: Any = activate(x, "identity", self.input_dropout, self.training)  # type: ignore[type-var]
        if self.residual:
            h = self._activate(self.encoder(h))
        for layer, norm in zip(self.layers, self.norms, strict=False):
            if self.residual:
                yield (h := self._activate(layer(graph, norm(h), *extra)) + h)
            else:
                yield (h := self._activate(norm(layer(graph, h, *extra))))
        if not self.residual and not self.jumping:
            yield self.layers[-1](graph, h, *extra)

    def forward(self, graph: Graph, x: Features, edge_x: Tensor | None = None) -> Tensor:
        states = self.states(graph, x, edge_x)
        if self.jumping == "concat":
            h = torch.cat(list(states), dim=-1)
        else:
            h = reduce(torch.maximum, states) if self.jumping else _last(states)
        if self.residual:
            return self.decoder(self.norms[-1](h))
        return self.decoder(h) if self.jumping else h

    def _activate(self, h: Tensor) -> Tensor:
        return activate(h, self.activation, self.dropout, self.training)


class GCNIIStack(nn.Module):
    """`GCNII` layers between two linear maps: a model that gains from dozens of layers.

        h[0] = relu(encoder(x)),  h[k] = relu(GCNII(dropout(h[k - 1]), h[0]))

    Layer k has beta = log(1 + theta / k), so that later layers are nearer the identity.
    """

    def __init__(
        self,
        in_features: int,
        hidden: int,
        out_features: int,
        depth: int = 16,
        *,
        alpha: float = 0.1,
        theta: float = 0.5,
        dropout: float = 0.0,
        input_dropout: float = 0.0,
    ) -> None:
        super().__init__()
        require_count("depth", depth)
        require_positive("theta", theta)
        require_share("dropout", dropout)
        require_share("input_dropout", input_dropout)
        self.dropout, self.input_dropout = dropout, input_dropout
        self.encoder = Linear(in_features, hidden)
        betas = (math.log1p(theta / k) for k in range(1, depth + 1))
        self.layers = nn.ModuleList(GCNII(hidden, alpha=alpha, beta=beta) for beta in betas)
        self.decoder = Linear(hidden, out_features)

    def states(self, graph: Graph, x: Features) -> Iterator[Tensor]:
        """h[1] to h[depth], after dropout."""
        require_whole_graph(graph, "a stack")
        x = activate(x, "identity", self.input_dropout, self.training)  # type: ignore[type-var]
        first = activate(self.encoder(x))
        h = activate(first, "identity", self.dropout, self.training)
        for layer in self.layers:
            yield (h := activate(layer(graph, h, first), "relu", self.dropout, self.training))

    def forward(self, graph: Graph, x: Features) -> Tensor:
        return self.decoder(_last(self.states(graph, x)))
