"""Softmax over the arcs that reach each node."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from edgewise._kernels import softmax as kernels
from edgewise._kernels.simd import tile_for
from edgewise._kernels.threads import over_rows
from edgewise.ops import _buffers
from edgewise.ops._primitive import Operator, array, gradients
from edgewise.ops._sum import scatter_sum
from edgewise.ops._wiring import SCHEMA, Wiring

# An exponential and three passes, in multiply-adds.
COST_PER_ARC = 128


def _over_arcs(kernel: Any, arcs: tuple[Tensor, ...], first: Tensor, second: Tensor) -> Tensor:
    out = _buffers.empty(*second.shape)
    arrays = map(array, (arcs[0], arcs[2], first, second, out))
    over_rows(kernel, COST_PER_ARC, *arrays, tile_for(second.shape[1], 1))
    return out


def softmax_by_target(wiring: Wiring, scores: Tensor) -> Tensor:
    """In plain torch and in CSR order."""
    if wiring.values.numel():
        scores = scores + wiring.values[:, None]
    targets = wiring.targets()
    floor = scores.new_full((wiring.num_targets, scores.shape[1]), torch.finfo(scores.dtype).min)
    peak = floor.scatter_reduce(0, targets[:, None].expand_as(scores), scores.detach(), "amax")
    terms = torch.exp(scores - peak[targets])
    mass = scatter_sum(wiring, terms)
    return terms / mass.masked_fill(mass == 0, 1)[targets]


def softmax_twin(scores: Tensor, *arcs: Tensor) -> Tensor:
    wiring = Wiring(*arcs)
    return wiring.in_arc_order(softmax_by_target(wiring, scores[wiring.order]))


def _backward(ctx: Any, grad: Tensor) -> Any:
    alpha, *arcs = ctx.saved_tensors
    if not torch.is_grad_enabled():
        return gradients(ctx, softmax_gradient(alpha, grad, *arcs))
    wiring = Wiring(*arcs)
    mean = scatter_sum(wiring, (alpha * grad)[wiring.order])
    return gradients(ctx, alpha * (grad - wiring.in_arc_order(mean[wiring.targets()])))


softmax = Operator(
    f"softmax(Tensor scores, {SCHEMA}) -> Tensor",
    lambda scores, *arcs: _over_arcs(kernels.edge_softmax, arcs, arcs[3], scores),
    lambda scores, *_: scores.new_empty(scores.shape),
)
softmax_gradient = Operator(
    f"softmax_gradient(Tensor alpha, Tensor grad, {SCHEMA}) -> Tensor",
    lambda alpha, grad, *arcs: _over_arcs(kernels.edge_softmax_gradient, arcs, alpha, grad),
    lambda alpha, *_: alpha.new_empty(alpha.shape),
)
softmax.set_gradient(
    lambda ctx, inputs, output: ctx.save_for_backward(output, *inputs[1:]), _backward
)
