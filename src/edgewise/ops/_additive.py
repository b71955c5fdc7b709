"""Scores from the sum of the two ends of each arc."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from edgewise._feedback import EdgewiseError
from edgewise._kernels import additive as kernels
from edgewise._kernels.heads import grouping_for
from edgewise._kernels.simd import tile_for
from edgewise._kernels.threads import over_rows
from edgewise.graph import Graph
from edgewise.ops import _buffers
from edgewise.ops._checks import receivers, require_floats, require_node_rows
from edgewise.ops._primitive import (
    Operator,
    array,
    gradients,
    run,
    save_inputs,
    saved_inputs,
    twin_gradients,
)
from edgewise.ops._wiring import SCHEMA, Wiring, wiring

_ROWS_AT_ONCE = 2048


def _fill(kernel: Any, arcs: Wiring, slope: float, x: Tensor, *rest: Tensor) -> Tensor:
    """Returns the last of the tensors, which the kernel writes."""
    nodes, heads, width = x.shape
    grouping = grouping_for(heads, width)
    group = len(grouping) if grouping else 1
    rows = array(x).reshape(nodes, heads // group, group * width)
    settings = (np.float32(slope), tile_for(group * width), grouping)
    over_rows(kernel, heads * width, *map(array, arcs[:3]), rows, *map(array, rest), *settings)
    return rest[-1]


def _scores(source: Tensor, target: Tensor, vector: Tensor, slope: float, *arcs: Tensor) -> Tensor:
    out = _buffers.empty(arcs[1].shape[0], source.shape[1])
    return _fill(kernels.scores, Wiring(*arcs), slope, source, target, vector, out)


def scores_twin(
    source: Tensor, target: Tensor, vector: Tensor, slope: float, *arcs: Tensor
) -> Tensor:
    ends = Wiring(*arcs)
    both = functional.leaky_relu(source[ends.indices] + target[ends.targets()], slope)
    return ends.in_arc_order((both * vector).sum(-1))


def _gradient(
    grad: Tensor, source: Tensor, target: Tensor, vector: Tensor, slope: float, *arcs: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """leaky_relu(z) is z times its slope, so the two gated sums give the vector's gradient too."""
    ends, found, vector_grad = Wiring(*arcs), [], vector.new_zeros(vector.shape)
    for side, own, other in ((ends.transposed(), source, target), (ends, target, source)):
        gated = _fill(kernels.gated_sum, side, slope, other, own, grad, _buffers.empty(*own.shape))
        for part, rows in zip(gated.split(_ROWS_AT_ONCE), own.split(_ROWS_AT_ONCE), strict=True):
            vector_grad += (part * rows).sum(0)
            part *= vector
        found.append(gated)
    return found[0], found[1], vector_grad


def _backward(ctx: Any, grad: Tensor) -> Any:
    if torch.is_grad_enabled():
        return twin_gradients(ctx, scores_twin, grad)
    return gradients(ctx, *scores_gradient(grad, *saved_inputs(ctx)))


_INPUTS = f"Tensor source, Tensor target, Tensor vector, float slope, {SCHEMA}"
scores = Operator(
    f"additive_scores({_INPUTS}) -> Tensor",
    _scores,
    lambda source, target, vector, slope, indptr, indices, *_: source.new_empty(
        indices.shape[0], source.shape[1]
    ),
)
scores_gradient = Operator(
    f"additive_scores_gradient(Tensor grad, {_INPUTS}) -> (Tensor, Tensor, Tensor)",
    _gradient,
    lambda grad, *inputs: tuple(each.new_empty(each.shape) for each in inputs[:3]),
)
scores.set_gradient(save_inputs, _backward)


def additive_scores(
    graph: Graph, source: Tensor, target: Tensor, vector: Tensor, *, negative_slope: float = 0.2
) -> Tensor:
    """A score for each arc and head, with no arcs x width tensor in between.

        out[e] = vector . leaky_relu(source[j] + target[i]) for arc e = j -> i

    Args:
        source, target: (nodes, heads, width).
        vector: (heads, width).
    """
    require_node_rows(graph, "source", source)
    require_floats("target", target, source)
    require_floats("vector", vector, source)
    if source.ndim != 3 or not source.shape[1:] == target.shape[1:] == vector.shape:
        raise EdgewiseError(
            f"source has shape {tuple(source.shape)}, target {tuple(target.shape)} and vector "
            f"{tuple(vector.shape)}, but they must be (nodes, heads, width) twice, and (heads, "
            "width)."
        )
    target, arcs = receivers(graph, target, "target"), wiring(graph, "none", source)
    return run(scores, scores_twin, source, target, vector, negative_slope, *arcs)
