"""An activation fused with dropout."""

from __future__ import annotations

from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from edgewise._feedback import require_choice, require_share
from edgewise._kernels import activation as kernels
from edgewise._kernels.simd import tile_for
from edgewise._kernels.threads import over_range
from edgewise.ops import _buffers
from edgewise.ops._checks import require_floats
from edgewise.ops._dropout import kept
from edgewise.ops._primitive import Operator, array, draw_seed, gradients, run
from edgewise.ops._sparse import SparseFeatures

ACTIVATIONS = {"identity": kernels.IDENTITY, "relu": kernels.RELU, "elu": kernels.ELU}
Features = TypeVar("Features", Tensor, SparseFeatures)

_MASKED_TILE = tile_for(15)
_COST_PER_FLOAT = 4


def _map(kernel: Any, inputs: tuple[Tensor, ...], kind: int, rate: float, seed: Any) -> Tensor:
    out = _buffers.empty(*inputs[0].shape)
    flat = [array(tensor).reshape(-1) for tensor in inputs]
    settings = (kind, np.float32(rate), int(seed) if rate else 0)
    result = out.numpy().reshape(-1)
    over_range(kernel, out.numel(), _COST_PER_FLOAT, *flat, *settings, result, _MASKED_TILE)
    return out


def _mask(x: Tensor, rate: float, seed: Tensor | None) -> Tensor | float:
    if seed is None:
        return 1.0
    return kept(seed, torch.arange(x.numel(), device=x.device).view(x.shape), rate, x.dtype)


def activate_twin(x: Tensor, kind: int, rate: float, seed: Tensor | None) -> Tensor:
    if kind != kernels.IDENTITY:
        x = functional.relu(x) if kind == kernels.RELU else functional.elu(x)
    # Other devices have a quick dropout of their own, which the hash in plain torch is not.
    return x * _mask(x, rate, seed) if x.is_cpu else functional.dropout(x, rate)


def _save(ctx: Any, inputs: Any, output: Tensor) -> None:
    _, ctx.kind, ctx.rate, seed = inputs
    ctx.save_for_backward(None if ctx.kind == kernels.IDENTITY else output, seed)


def _backward(ctx: Any, grad: Tensor) -> Any:
    result, seed = ctx.saved_tensors
    if result is None:
        return gradients(ctx, activate_op(grad, ctx.kind, ctx.rate, seed))
    if not torch.is_grad_enabled():
        return gradients(ctx, activate_gradient(grad, result, ctx.kind, ctx.rate, seed))
    below = result * (1 - ctx.rate) + 1 if ctx.kind == kernels.ELU else 0
    return gradients(ctx, grad * torch.where(result > 0, 1, below) * _mask(grad, ctx.rate, seed))


_SETTINGS = "int kind, float rate, Tensor? seed"
activate_op = Operator(
    f"activate(Tensor x, {_SETTINGS}) -> Tensor",
    lambda x, *settings: _map(kernels.activate, (x,), *settings),
    lambda x, *_: x.new_empty(x.shape),
)
activate_gradient = Operator(
    f"activate_gradient(Tensor grad, Tensor result, {_SETTINGS}) -> Tensor",
    lambda grad, result, *settings: _map(kernels.activate_gradient, (grad, result), *settings),
    lambda grad, *_: grad.new_empty(grad.shape),
)
activate_op.set_gradient(_save, _backward)


def activate(
    x: Features, activation: str = "relu", dropout: float = 0.0, training: bool = True
) -> Features:
    """dropout(activation(x)) in one pass, with no stored mask.

    Args:
        activation: "relu", "elu", or "identity" for dropout alone.
        dropout: the share of entries set to zero while `training`.
    """
    require_choice("activation", activation, ACTIVATIONS)
    require_share("dropout", dropout)
    rate = dropout if training else 0.0
    if isinstance(x, SparseFeatures):
        return x.with_values(activate(x.values, activation, rate))
    require_floats("x", x)
    if activation == "identity" and not rate:
        return x
    return run(activate_op, activate_twin, x, ACTIVATIONS[activation], rate, draw_seed(rate))
