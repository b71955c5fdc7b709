"""The dense product, written into reused memory."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from edgewise._feedback import EdgewiseError
from edgewise.ops import _buffers
from edgewise.ops._aggregate import flat_bias
from edgewise.ops._checks import require_floats
from edgewise.ops._primitive import Operator
from edgewise.ops._sparse import SparseFeatures


def _affine(x: Tensor, weight: Tensor, bias: Tensor | None, add: Tensor | None) -> Tensor:
    out = _buffers.empty(x.shape[0], weight.shape[0])
    if add is not None and bias is not None:
        return torch.add(add, bias, out=out).addmm_(x, weight.T)
    if (start := bias if add is None else add) is not None:
        return torch.addmm(start, x, weight.T, out=out)
    return torch.mm(x, weight.T, out=out)


def _backward(ctx: Any, grad: Tensor) -> Any:
    x, weight = ctx.saved_tensors
    for_x, for_weight, for_bias, for_add = ctx.needs_input_grad
    return (
        affine(grad, weight.T, None, None) if for_x else None,
        grad.T @ x if for_weight else None,
        grad.sum(0) if for_bias else None,
        grad if for_add else None,
    )


affine = Operator(
    "affine(Tensor x, Tensor weight, Tensor? bias, Tensor? add) -> Tensor",
    _affine,
    lambda x, weight, *_: x.new_empty(x.shape[0], weight.shape[0]),
)
affine.set_gradient(lambda ctx, inputs, output: ctx.save_for_backward(*inputs[:2]), _backward)


def _check(x: Tensor | SparseFeatures, weight: Tensor) -> None:
    values = x.values if isinstance(x, SparseFeatures) else x
    require_floats("x", values, weight)
    if len(x.shape) < 2 or x.shape[-1] != weight.shape[1]:
        raise EdgewiseError(
            f"x has shape {tuple(x.shape)}, but the layer takes (rows, {weight.shape[1]}). "
            "Set the layer's in_features to the width of x."
        )
    if values.dtype != weight.dtype and not torch.is_autocast_enabled(weight.device.type):
        raise TypeError(
            f"x is {values.dtype}, but the layer's weights are {weight.dtype}. "
            f"Pass x.to({weight.dtype}), or convert the layer."
        )


def linear(
    x: Tensor | SparseFeatures,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    add: Tensor | None = None,
) -> Tensor:
    """x @ weight.T + bias + add, for dense or sparse x.

    It gives what `torch.nn.functional.linear` does, without allocating large results anew.
    """
    _check(x, weight)
    if isinstance(x, SparseFeatures):
        out = x._times(weight.T, flat_bias(bias, weight.T))
    elif (
        x.is_cpu
        and x.ndim == 2
        and x.dtype == torch.float32
        and x.shape[0] * max(weight.shape) >= _buffers.SMALLEST_REUSED
        and not torch.is_autocast_enabled("cpu")
        and (add is None or (add.shape, add.dtype) == ((x.shape[0], weight.shape[0]), x.dtype))
    ):
        return affine(x, weight, bias, add)
    else:
        out = functional.linear(x, weight, bias)
    return out if add is None else out + add
