"""Attention over neighbourhoods."""

from __future__ import annotations

import math

from torch import Tensor
from torch.nn import functional

from edgewise._feedback import EdgewiseError, require_share
from edgewise.graph import Graph
from edgewise.ops._aggregate import flat_bias
from edgewise.ops._attend import attend, attend_twin
from edgewise.ops._checks import receivers, require_arc_rows, require_floats, require_node_rows
from edgewise.ops._primitive import draw_seed, run
from edgewise.ops._softmax import softmax, softmax_twin
from edgewise.ops._wiring import wiring


def edge_softmax(graph: Graph, scores: Tensor) -> Tensor:
    """Turn scores into shares that add up to 1 over the arcs that reach each node.

        out[e] = w[e] exp(scores[e]) / the sum of the same over arcs with e's target

    w holds the graph's weights, or ones. `scores` is (arcs,) or (arcs, heads).
    """
    require_arc_rows(graph, "scores", scores)
    flat = scores.reshape(graph.num_arcs, math.prod(scores.shape[1:]))
    return run(softmax, softmax_twin, flat, *wiring(graph, "log", scores)).view(scores.shape)


def _checked_target(graph: Graph, source: Tensor, target: Tensor) -> Tensor:
    require_node_rows(graph, "source", source)
    require_floats("target", target, source)
    if source.ndim != 2 or source.shape[1:] != target.shape[1:]:
        raise EdgewiseError(
            f"source has shape {tuple(source.shape)} and target {tuple(target.shape)}, but both "
            "must be (nodes, heads)."
        )
    return receivers(graph, target, "target")


def attention_weights(
    graph: Graph, source: Tensor, target: Tensor, *, negative_slope: float = 0.2
) -> Tensor:
    """The (arcs, heads) weights that `attention` uses, before dropout."""
    target = _checked_target(graph, source, target)
    arcs = wiring(graph, "log", source)
    scores = arcs.in_arc_order(source[arcs.indices] + target[arcs.targets()])
    return edge_softmax(graph, functional.leaky_relu(scores, negative_slope))


def attention(
    graph: Graph,
    x: Tensor,
    source: Tensor,
    target: Tensor,
    *,
    negative_slope: float = 0.2,
    dropout: float = 0.0,
    bias: Tensor | None = None,
) -> Tensor:
    """Score, softmax and weighted sum as one operation.

        alpha = dropout(edge_softmax(leaky_relu(source[j] + target[i])))
        out[i] = bias + sum of alpha[e] * x[j] over arcs e = j -> i

    Args:
        x: (nodes, heads, width).
        source, target: (nodes, heads), each node's score as a sender and as a receiver.
    """
    require_node_rows(graph, "x", x)
    require_floats("source", source, x)
    require_share("dropout", dropout)
    target = _checked_target(graph, source, target)
    if x.ndim != 3 or x.shape[1] != source.shape[1]:
        raise EdgewiseError(
            f"x has shape {tuple(x.shape)}, but must be (nodes, {source.shape[1]}, width) to "
            "match the heads of source."
        )
    settings = (negative_slope, dropout, draw_seed(dropout))
    arcs = wiring(graph, "log", x)
    return run(attend, attend_twin, x, source, target, flat_bias(bias, x), *settings, *arcs)
