"""Layers that learn how much each neighbour counts."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from edgewise._feedback import EdgewiseError, require_count, require_share
from edgewise.graph import Graph
from edgewise.nn._linear import Features, Linear
from edgewise.ops import attention, attention_weights, linear
from edgewise.ops._checks import require_graph


class GAT(nn.Module):
    """Graph attention (Velickovic et al., 2018). For each head, with h = W x:

        alpha[j -> i] = softmax over j of leaky_relu(a_source . h[j] + a_target . h[i])
        out[i] = b + sum of alpha[j -> i] * h[j]

    An arc of weight 2 counts as two arcs in the softmax.

    Args:
        out_features: the width of the result. Heads share it out, or with `concat=False` each is
            that wide and they are averaged.
        self_loops: let each node attend to itself.
        dropout: the share of attention weights dropped in training.
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        heads: int = 1,
        *,
        concat: bool = True,
        self_loops: bool = True,
        dropout: float = 0.0,
        negative_slope: float = 0.2,
        bias: bool = True,
    ) -> None:
        super().__init__()
        require_count("heads", heads)
        require_share("dropout", dropout)
        if concat and out_features % heads:
            raise EdgewiseError(
                f"out_features is {out_features}, which {heads} heads cannot share equally. Use a "
                f"multiple of {heads}, or concat=False to average the heads."
            )
        self.heads, self.width = heads, out_features // heads if concat else out_features
        self.concat, self.self_loops = concat, self_loops
        self.dropout, self.negative_slope = dropout, negative_slope
        self.linear = Linear(in_features, heads * self.width, bias=False)
        self.source = nn.Parameter(nn.init.xavier_uniform_(torch.empty(heads, self.width)))
        self.target = nn.Parameter(nn.init.xavier_uniform_(torch.empty(heads, self.width)))
        self.bias = nn.Parameter(torch.zeros(out_features)) if bias else None

    def forward(self, graph: Graph, x: Features) -> Tensor:
        out = attention(
            self._attended(graph),
            self.linear(x).unflatten(1, (self.heads, self.width)),
            *self._scores(x),
            negative_slope=self.negative_slope,
            dropout=self.dropout if self.training else 0.0,
            bias=self.bias if self.concat else None,
        )
        if self.concat:
            return out.flatten(1)
        return out.mean(1) if self.bias is None else out.mean(1) + self.bias

    def attention_weights(self, graph: Graph, x: Features) -> tuple[Graph, Tensor]:
        """The graph attended over, and the (arcs, heads) weights in the order of its `edges`.

        Those are the arcs of `graph`, then any loops that the layer adds.
        """
        graph = self._attended(graph)
        return graph, attention_weights(graph, *self._scores(x), negative_slope=self.negative_slope)

    def _attended(self, graph: Graph) -> Graph:
        require_graph(graph)
        return graph.with_self_loops() if self.self_loops else graph

    def _scores(self, x: Features) -> tuple[Tensor, Tensor]:
        # a . (W x) is taken as (a W) . x, which needs no nodes x width temporary.
        weight = self.linear.weight.unflatten(0, (self.heads, self.width))
        folded = torch.einsum("shw,hwi->shi", torch.stack([self.source, self.target]), weight)
        source, target = linear(x, folded.flatten(0, 1)).chunk(2, dim=1)
        return source, target
