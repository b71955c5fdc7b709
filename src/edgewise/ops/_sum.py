"""The weighted sum over arcs and the dot product along them. Each is the other's gradient.

Node tensors are (nodes, heads, width). Arc tensors are (arcs, heads), in the graph's own order.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor

from edgewise._kernels import aggregate as kernels
from edgewise._kernels.heads import grouping_for
from edgewise._kernels.simd import tile_for
from edgewise._kernels.threads import over_rows
from edgewise.ops import _buffers
from edgewise.ops._primitive import Operator, array, gradients
from edgewise.ops._wiring import SCHEMA, Wiring


def sum_rows(
    wiring: Wiring,
    x: Tensor,
    weight: Tensor | None,
    *,
    in_csr_order: bool,
    bias: Tensor | None = None,
    own: Tensor | None = None,
    add: Tensor | None = None,
    partner: Tensor | None = None,
) -> tuple[Tensor, Any]:
    """Runs the kernel. With a partner, the second result holds the dot products."""
    _, heads, width = x.shape
    out = _buffers.empty(wiring.num_targets, heads, width)
    order = array(wiring.order)
    dots = None if partner is None else _buffers.empty(len(order), heads)
    grouping = grouping_for(heads, width)
    group = len(grouping) if grouping else 1
    over_rows(
        kernels.weighted_sum,
        heads * width,
        array(wiring.indptr),
        array(wiring.indices),
        order[:0] if in_csr_order else order,
        array(weight, 2),
        array(x).reshape(x.shape[0], heads // group, group * width),
        array(bias),
        np.float32(0 if own is None else own.item()),
        array(add, 3),
        out.numpy(),
        None if partner is None else array(partner),
        None if dots is None else dots.numpy(),
        tile_for(group * width),
        grouping,
    )
    return out, dots


def _weighted_sum(x: Tensor, weight: Tensor | None, *rest: Any) -> Tensor:
    """Without `weight` there is one head, and the wiring's own values are the weights.

    `own` is for graphs in which every node is a target.
    """
    (bias, own, add), wiring = rest[:3], Wiring(*rest[3:])
    scale = wiring.values[:, None] if weight is None else weight
    return sum_rows(wiring, x, scale, in_csr_order=weight is None, bias=bias, own=own, add=add)[0]


def scatter_sum(wiring: Wiring, messages: Tensor) -> Tensor:
    zeros = messages.new_zeros(wiring.num_targets, *messages.shape[1:])
    return zeros.index_add(0, wiring.targets(), messages)


def with_terms(
    out: Tensor, x: Tensor, bias: Tensor | None, own: Tensor | None, add: Tensor | None
) -> Tensor:
    out = out if bias is None else out + bias.view(x.shape[1:])
    out = out if own is None else out + own * x[: out.shape[0]]
    return out if add is None else out + add


def weighted_sum_twin(x: Tensor, weight: Tensor | None, *rest: Any) -> Tensor:
    wiring = Wiring(*rest[3:])
    messages = x[wiring.indices]
    if weight is not None:
        messages = messages * weight[wiring.order, :, None]
    elif wiring.values.numel():
        messages = messages * wiring.values[:, None, None]
    return with_terms(scatter_sum(wiring, messages), x, *rest[:3])


def _save_sum(ctx: Any, inputs: Any, output: Tensor) -> None:
    x, weight, _, own, _, *arcs = inputs
    needs_x = ctx.needs_input_grad[1] or (own is not None and own.requires_grad)
    ctx.save_for_backward(x if needs_x else None, weight, own, *arcs)


def _sum_backward(ctx: Any, grad: Tensor) -> Any:
    x, weight, own, *arcs = ctx.saved_tensors
    for_x, for_weight, for_bias, for_own, for_add = ctx.needs_input_grad[:5]
    wiring = Wiring(*arcs)
    return gradients(
        ctx,
        weighted_sum(grad, weight, None, own, None, *wiring.transposed()) if for_x else None,
        arc_dot(x, grad, *wiring) if for_weight else None,
        grad.sum(0).flatten() if for_bias else None,
        torch.dot(grad.flatten(), x.flatten()) if for_own else None,
        grad if for_add else None,
    )


NO_TERMS = (None, None, None)
weighted_sum = Operator(
    "weighted_sum(Tensor x, Tensor? weight, Tensor? bias, Tensor? own, Tensor? add, "
    f"{SCHEMA}) -> Tensor",
    _weighted_sum,
    lambda x, weight, bias, own, add, indptr, *_: x.new_empty(indptr.shape[0] - 1, *x.shape[1:]),
)
weighted_sum.set_gradient(_save_sum, _sum_backward)


def _arc_dot(source: Tensor, target: Tensor, *arcs: Tensor) -> Tensor:
    _, heads, width = source.shape
    out = _buffers.empty(arcs[1].shape[0], heads)
    arrays: list[np.ndarray] = [array(tensor) for tensor in (*arcs[:3], source, target, out)]
    over_rows(kernels.dot_products, heads * width, *arrays, tile_for(width, 4))
    return out


def arc_dot_twin(source: Tensor, target: Tensor, *arcs: Tensor) -> Tensor:
    wiring = Wiring(*arcs)
    return wiring.in_arc_order(torch.sum(source[wiring.indices] * target[wiring.targets()], -1))


def _dot_backward(ctx: Any, grad: Tensor) -> Any:
    source, target, *arcs = ctx.saved_tensors
    for_source, for_target = ctx.needs_input_grad[:2]
    wiring = Wiring(*arcs)
    return gradients(
        ctx,
        weighted_sum(target, grad, *NO_TERMS, *wiring.transposed()) if for_source else None,
        weighted_sum(source, grad, *NO_TERMS, *wiring) if for_target else None,
    )


arc_dot = Operator(
    f"arc_dot(Tensor source, Tensor target, {SCHEMA}) -> Tensor",
    _arc_dot,
    lambda source, target, indptr, indices, *_: source.new_empty(indices.shape[0], source.shape[1]),
)
arc_dot.set_gradient(lambda ctx, inputs, output: ctx.save_for_backward(*inputs), _dot_backward)
