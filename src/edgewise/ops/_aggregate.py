"""Aggregation over neighbours, scores along arcs, and pooling by graph."""

from __future__ import annotations

import math

import numpy as np
from torch import Tensor

from edgewise._feedback import EdgewiseError, require_choice
from edgewise._kernels.csr import Csr
from edgewise.graph import Graph
from edgewise.graph.build import grouping
from edgewise.graph.derive import graph_numbers
from edgewise.ops._checks import receivers, require_arc_rows, require_floats, require_node_rows
from edgewise.ops._extreme import extreme, extreme_twin
from edgewise.ops._primitive import run, working_dtype
from edgewise.ops._sum import (
    NO_TERMS,
    arc_dot,
    arc_dot_twin,
    weighted_sum,
    weighted_sum_twin,
    with_terms,
)
from edgewise.ops._wiring import wiring

REDUCTIONS = ("sum", "mean", "max", "min")


def flat_bias(bias: Tensor | None, x: Tensor) -> Tensor | None:
    if bias is None:
        return None
    require_floats("bias", bias, x)
    if bias.numel() != math.prod(x.shape[1:]):
        raise EdgewiseError(
            f"bias has shape {tuple(bias.shape)}, but must match a row of x, {tuple(x.shape[1:])}."
        )
    return bias.flatten()


def aggregate(
    graph: Graph,
    x: Tensor,
    reduce: str = "sum",
    *,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    own: Tensor | float | None = None,
    add: Tensor | None = None,
) -> Tensor:
    """Combine, for each node, the rows of the nodes that point to it.

        out[i] = bias + own * x[i] + add[i] + reduce of weight[e] * x[j] over arcs e = j -> i

    Without `weight`, an arc of graph weight 2 counts as two arcs: the sum and the mean are
    weighted, and max and min are unchanged. `weight` takes the place of the graph's weights, and
    the mean then divides by the number of arcs. No arcs reduce to zero.

    Args:
        x: (nodes, ...).
        reduce: "sum", "mean", "max" or "min".
        weight: (arcs,), or (arcs, heads) when x is (nodes, heads, ...).
        bias, own, add: a row, one number, and a tensor like the result. They cost no extra pass.

    >>> import torch
    >>> aggregate(Graph([0, 1], [2, 2], 3), torch.tensor([1.0, 3.0, 9.0]), "mean")
    tensor([0., 0., 2.])
    """
    require_node_rows(graph, "x", x)
    require_choice("reduce", reduce, REDUCTIONS)
    bias, heads = flat_bias(bias, x), 1
    if weight is not None:
        require_arc_rows(graph, "weight", weight, x)
        if weight.shape[1:] not in ((), (1,), x.shape[1:2]):
            raise EdgewiseError(
                f"weight has shape {tuple(weight.shape)} and x {tuple(x.shape)}. Pass (arcs,), or "
                "(arcs, heads) with x as (nodes, heads, width)."
            )
        heads = math.prod(weight.shape[1:])
        weight = weight.reshape(graph.num_arcs, heads)
    rows = x.reshape(graph.num_nodes, heads, math.prod(x.shape[1:]) // heads)

    shape = (graph.num_targets, *x.shape[1:])
    if add is not None:
        require_floats("add", add, x)
        if add.shape != shape:
            raise EdgewiseError(f"add has shape {tuple(add.shape)}, but must be {shape}.")
        add = add.reshape(graph.num_targets, *rows.shape[1:])
    terms = (bias, None if own is None else _one_number(own, x), add)

    if reduce in ("max", "min"):
        arcs = wiring(graph, "none", x)
        out = run(extreme, extreme_twin, rows, weight, 1 if reduce == "max" else -1, *arcs)
        return with_terms(out, rows, *terms).view(shape)
    values = "share" if reduce == "mean" else "weight"
    arcs = wiring(graph, values if weight is None else "none", x)  # type: ignore[arg-type]
    if weight is not None and reduce == "mean":
        weight = weight / arcs.in_arc_order(arcs.indptr.diff()[arcs.targets()])[:, None]
    if own is not None and graph.num_targets != graph.num_nodes:
        out = run(weighted_sum, weighted_sum_twin, rows, weight, *NO_TERMS, *arcs)
        return with_terms(out, rows, *terms).view(shape)
    return run(weighted_sum, weighted_sum_twin, rows, weight, *terms, *arcs).view(shape)


def _one_number(own: Tensor | float, x: Tensor) -> Tensor:
    if not isinstance(own, Tensor):
        return x.new_full((), own, dtype=working_dtype(x))
    require_floats("own", own, x)
    if own.numel() != 1:
        raise EdgewiseError(f"own has shape {tuple(own.shape)}, but must be one number. Use add.")
    return own.reshape(())


def aggregate_edges(graph: Graph, edge_x: Tensor, reduce: str = "sum") -> Tensor:
    """Combine, for each node, the rows of the arcs that reach it. Weights act as in `aggregate`."""
    require_arc_rows(graph, "edge_x", edge_x)
    senders = graph._cached(
        "arcs as senders", lambda: grouping(graph.targets, graph.num_targets, graph.weights)
    )
    return aggregate(senders, edge_x, reduce)


def edge_scores(graph: Graph, source: Tensor, target: Tensor | None = None) -> Tensor:
    """The dot product of the two ends of each arc.

        out[e] = source[j] . target[i] for arc e = j -> i

    Args:
        source, target: (nodes, width) for (arcs,), or (nodes, heads, width) for (arcs, heads).
            `target` is `source` unless given.
    """
    target = source if target is None else target
    require_node_rows(graph, "source", source)
    require_floats("target", target, source)
    if source.ndim not in (2, 3) or source.shape[1:] != target.shape[1:]:
        raise EdgewiseError(
            f"source has shape {tuple(source.shape)} and target {tuple(target.shape)}, but both "
            "must be (nodes, width) or both (nodes, heads, width)."
        )
    target, arcs = receivers(graph, target, "target"), wiring(graph, "none", source)
    if source.ndim == 3:
        return run(arc_dot, arc_dot_twin, source, target, *arcs)
    return run(arc_dot, arc_dot_twin, source[:, None], target[:, None], *arcs).squeeze(1)


def pool(graph: Graph, x: Tensor, reduce: str = "sum") -> Tensor:
    """One row for each graph of a batch: the "sum", "mean", "max" or "min" of its nodes' rows."""
    require_node_rows(graph, "x", x)
    return aggregate(membership(graph), x, reduce)


def membership(graph: Graph) -> Graph:
    """Each node sends to the number of its graph."""

    def build() -> Graph:
        members = grouping(graph_numbers(graph), graph.num_graphs)
        # The nodes are in the order of their graphs, so nothing needs sorting.
        nodes, steps = members.sources.copy(), np.arange(graph.num_nodes + 1)
        members._cache["incoming"] = Csr(graph.offsets.copy(), nodes, nodes)
        members._cache["outgoing"] = Csr(steps, members.targets.copy(), nodes)
        return members

    return graph._cached("membership", build)
