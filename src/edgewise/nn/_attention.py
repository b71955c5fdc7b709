"""Layers that learn how much each neighbour counts."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from edgewise._feedback import EdgewiseError, require_count, require_share
from edgewise.graph import Graph
from edgewise.nn._linear import Features, Linear, check_edge_x, edge_map
from edgewise.ops import (
    activate,
    additive_scores,
    aggregate,
    aggregate_edges,
    attention,
    edge_softmax,
    linear,
    map_edges,
)
from edgewise.ops._checks import require_graph, require_node_rows


def with_loops(graph: Graph, edge_x: Tensor | None) -> tuple[Graph, Tensor | None]:
    """An added loop takes the mean of the features of the arcs that reach its node."""
    looped = graph.with_self_loops()
    if edge_x is None:
        return looped, None
    nodes = torch.tensor(looped.targets[graph.num_arcs :], device=edge_x.device)
    return looped, torch.cat([edge_x, aggregate_edges(graph, edge_x, "mean")[nodes]])


class _Heads(nn.Module):
    """out[i] = b + sum of softmax(score)[j -> i] * W x[j], for each head. A subclass scores."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        heads: int = 1,
        *,
        edge_features: int = 0,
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
        self.edge_linear = edge_map(edge_features, heads * self.width)
        self.bias = nn.Parameter(torch.zeros(out_features)) if bias else None
        self._make_scorer()

    def _make_scorer(self) -> None:
        raise NotImplementedError

    def _score(self, graph: Graph, x: Features, h: Tensor, edge_x: Tensor | None) -> Tensor:
        """(arcs, heads), where h = W x."""
        raise NotImplementedError

    def _attend(
        self, graph: Graph, x: Features, h: Tensor, edge_x: Tensor | None, bias: Tensor | None
    ) -> Tensor:
        alpha = edge_softmax(graph, self._score(graph, x, h, edge_x))
        alpha = activate(alpha, "identity", self.dropout, self.training)
        return aggregate(graph, h, weight=alpha, bias=bias)

    def forward(self, graph: Graph, x: Features, edge_x: Tensor | None = None) -> Tensor:
        graph, edge_x = self._attended(graph, edge_x)
        require_node_rows(graph, "x", h := self.linear(x))
        h = self._by_head(h)
        if self.concat:
            return self._attend(graph, x, h, edge_x, self.bias).flatten(1)
        out = self._attend(graph, x, h, edge_x, None).mean(1)
        return out if self.bias is None else out + self.bias

    def attention_weights(
        self, graph: Graph, x: Features, edge_x: Tensor | None = None
    ) -> tuple[Graph, Tensor]:
        """The graph attended over, and the (arcs, heads) weights in the order of its `edges`.

        Those are the arcs of `graph`, then any loops that the layer adds.
        """
        graph, edge_x = self._attended(graph, edge_x)
        scores = self._score(graph, x, self._by_head(self.linear(x)), edge_x)
        return graph, edge_softmax(graph, scores)

    def _attended(self, graph: Graph, edge_x: Tensor | None) -> tuple[Graph, Tensor | None]:
        require_graph(graph)
        check_edge_x(self.edge_linear, graph, edge_x)
        return with_loops(graph, edge_x) if self.self_loops else (graph, edge_x)

    def _by_head(self, rows: Tensor) -> Tensor:
        if rows.ndim != 2:
            raise EdgewiseError(f"x has {rows.ndim} dimensions, but must be (nodes, in_features).")
        return rows.unflatten(1, (self.heads, self.width))

    def _new_vector(self) -> nn.Parameter:
        return nn.Parameter(nn.init.xavier_uniform_(torch.empty(self.heads, self.width)))


class GAT(_Heads):
    """Graph attention (Velickovic et al., 2018). For each head, with h = W x:

        alpha[j -> i] = softmax over j of leaky_relu(source . h[j] + target . h[i] + edge . U e)
        out[i] = b + sum of alpha[j -> i] * h[j]

    An arc of weight 2 counts as two arcs in the softmax.

    Args:
        out_features: the width of the result. Heads share it out, or with `concat=False` each is
            that wide and they are averaged.
        edge_features: the width of `edge_x`, whose rows are e. Without it there is no such term.
        self_loops: let each node attend to itself.
        dropout: the share of attention weights dropped in training.
    """

    def _make_scorer(self) -> None:
        self.source, self.target = self._new_vector(), self._new_vector()
        self.edge = None if self.edge_linear is None else self._new_vector()

    def _projected(self, x: Features, layer: Linear, *vectors: Tensor) -> tuple[Tensor, ...]:
        # a . (W x) is taken as (a W) . x, which needs no rows x width temporary.
        weight = layer.weight.unflatten(0, (self.heads, self.width))
        folded = torch.einsum("shw,hwi->shi", torch.stack(vectors), weight)
        return linear(x, folded.flatten(0, 1)).chunk(len(vectors), dim=1)

    def _score(self, graph: Graph, x: Features, h: Tensor, edge_x: Tensor | None) -> Tensor:
        source, target = self._projected(x, self.linear, self.source, self.target)
        scores = map_edges(graph, torch.add, target, source=source, chunk=2**31 - 1)
        if edge_x is not None and self.edge_linear and self.edge is not None:
            scores = scores + self._projected(edge_x, self.edge_linear, self.edge)[0]
        return functional.leaky_relu(scores, self.negative_slope)

    def _attend(
        self, graph: Graph, x: Features, h: Tensor, edge_x: Tensor | None, bias: Tensor | None
    ) -> Tensor:
        if edge_x is not None:
            return super()._attend(graph, x, h, edge_x, bias)
        source, target = self._projected(x, self.linear, self.source, self.target)
        rate, slope = self.dropout if self.training else 0.0, self.negative_slope
        return attention(graph, h, source, target, negative_slope=slope, dropout=rate, bias=bias)


class GATv2(_Heads):
    """Attention in which each node ranks its neighbours in its own way (Brody et al., 2022).

        alpha[j -> i] = softmax over j of vector . leaky_relu(W x[j] + V x[i] + c + U e)
        out[i] = b + sum of alpha[j -> i] * W x[j]

    The arguments are those of `GAT`.
    """

    def _make_scorer(self) -> None:
        self.target = Linear(
            self.linear.in_features, self.linear.out_features, self.bias is not None
        )
        self.vector = self._new_vector()

    def _score(self, graph: Graph, x: Features, h: Tensor, edge_x: Tensor | None) -> Tensor:
        target = self._by_head(self.target(x))
        if edge_x is None:
            return additive_scores(
                graph, h, target, self.vector, negative_slope=self.negative_slope
            )
        return map_edges(graph, self._score_with_edges, target, edge_x, source=h)

    def _score_with_edges(self, t_i: Tensor, h_j: Tensor, e: Tensor) -> Tensor:
        assert self.edge_linear is not None
        both = t_i + h_j + self._by_head(self.edge_linear(e))
        return (functional.leaky_relu(both, self.negative_slope) * self.vector).sum(-1)
