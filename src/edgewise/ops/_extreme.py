"""The largest or smallest message. Messages that tie share the gradient equally."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from edgewise._kernels import aggregate as kernels
from edgewise._kernels.simd import tile_for
from edgewise._kernels.threads import over_rows
from edgewise.ops import _buffers
from edgewise.ops._primitive import (
    Operator,
    array,
    gradients,
    save_inputs,
    saved_inputs,
    twin_gradients,
)
from edgewise.ops._wiring import SCHEMA, Wiring


def _extreme(x: Tensor, weight: Tensor | None, sign: int, *arcs: Tensor) -> tuple[Tensor, Tensor]:
    _, heads, width = x.shape
    out, ties = (_buffers.empty(arcs[0].shape[0] - 1, heads, width) for _ in range(2))
    over_rows(
        kernels.extreme,
        heads * width,
        *map(array, arcs[:3]),
        array(weight, 2),
        np.float32(sign),
        *map(array, (x, out, ties)),
        tile_for(width, 4),
    )
    return out, ties


def extreme_twin(x: Tensor, weight: Tensor | None, sign: int, *arcs: Tensor) -> Tensor:
    wiring = Wiring(*arcs)
    messages = x[wiring.indices]
    if weight is not None:
        messages = messages * weight[wiring.order, :, None]
    # Starting from zero would make torch count the start as a tie with a message of zero.
    start = x.new_full((wiring.num_targets, *x.shape[1:]), -sign * math.inf)
    index = wiring.targets()[:, None, None].expand_as(messages)
    out = start.scatter_reduce(0, index, messages, "amax" if sign > 0 else "amin")
    return out.masked_fill(wiring.indptr.diff()[:, None, None] == 0, 0)


def _gradient(
    grad: Tensor, best: Tensor, ties: Tensor, x: Tensor, weight: Tensor | None, *arcs: Tensor
) -> tuple[Tensor, Tensor]:
    _, heads, width = x.shape
    share = torch.div(grad, ties, out=_buffers.empty(*grad.shape))
    x_grad = _buffers.empty(*x.shape)
    weight_grad = _buffers.empty(0 if weight is None else weight.shape[0], heads)
    over_rows(
        kernels.extreme_gradient,
        heads * width,
        *map(array, arcs[4:7]),
        array(weight, 2),
        *map(array, (x, best, share, x_grad, weight_grad)),
        tile_for(width),
    )
    return x_grad, weight_grad


def _backward(ctx: Any, grad: Tensor, _: Tensor) -> Any:
    if torch.is_grad_enabled():
        return twin_gradients(ctx, extreme_twin, grad)
    x, weight, _, *arcs, best, ties = saved_inputs(ctx)
    x_grad, weight_grad = extreme_gradient(grad, best, ties, x, weight, *arcs)
    return gradients(ctx, x_grad, None if weight is None else weight_grad)


def _save(ctx: Any, inputs: Any, output: tuple[Tensor, Tensor]) -> None:
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)
    save_inputs(ctx, inputs, output, *output)


extreme = Operator(
    f"extreme(Tensor x, Tensor? weight, int sign, {SCHEMA}) -> (Tensor, Tensor)",
    _extreme,
    lambda x, weight, sign, indptr, *_: tuple(
        x.new_empty(indptr.shape[0] - 1, *x.shape[1:]) for _ in range(2)
    ),
)
extreme_gradient = Operator(
    "extreme_gradient(Tensor grad, Tensor best, Tensor ties, Tensor x, Tensor? weight, "
    f"{SCHEMA}) -> (Tensor, Tensor)",
    _gradient,
    lambda grad, best, ties, x, weight, *_: (
        x.new_empty(x.shape),
        x.new_empty(0 if weight is None else weight.shape[0], x.shape[1]),
    ),
)
extreme.set_gradient(_save, _backward)
