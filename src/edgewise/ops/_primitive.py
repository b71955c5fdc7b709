"""Pairs a kernel with its plain-torch twin, and registers it as a torch operator."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

_library = torch.library.Library("edgewise", "DEF")
_dispatch_modes = torch._C._len_torch_dispatch_stack
_ORDINARY = (Tensor, torch.nn.Parameter)
_HALVES = (torch.float16, torch.bfloat16)


def is_traced(x: Tensor) -> bool:
    return torch.compiler.is_compiling() or type(x) not in _ORDINARY or bool(_dispatch_modes())


class Operator:
    """A kernel, registered as `torch.ops.edgewise.<name>`.

    Called on ordinary tensors it goes straight to the kernel: on a small graph, torch's dispatch to
    a Python operator costs more than the arithmetic. Whatever traces or compiles sees the operator.

    Args:
        shapes: makes empty results, for the compiler.
    """

    def __init__(self, schema: str, kernel: Callable[..., Any], shapes: Callable[..., Any]) -> None:
        name = _library.define(schema)
        _library.impl(name, kernel, "CPU")
        torch.library.register_fake(f"edgewise::{name}", shapes, lib=_library)
        self.op, self.kernel = getattr(torch.ops.edgewise, name).default, kernel
        self.name, self.differentiable = name, kernel

    def set_gradient(self, save: Callable[..., None], backward: Callable[..., Any]) -> None:
        torch.library.register_autograd(self.op, backward, setup_context=save, lib=_library)

        def forward(ctx: Any, *inputs: Any) -> Any:
            output = self.kernel(*inputs)
            save(ctx, inputs, output)
            return output

        methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
        function: Any = type(self.name, (torch.autograd.Function,), methods)
        self.differentiable = function.apply

    def __call__(self, x: Tensor, *args: Any) -> Any:
        if is_traced(x):
            return self.op(x, *args)
        return self.differentiable(x, *args) if torch.is_grad_enabled() else self.kernel(x, *args)


def save_inputs(ctx: Any, inputs: Sequence[Any], output: Any, *extra: Tensor) -> None:
    ctx.constants = [None if isinstance(value, Tensor) else value for value in inputs]
    ctx.save_for_backward(*(v if isinstance(v, Tensor) else None for v in inputs), *extra)


def saved_inputs(ctx: Any) -> list[Any]:
    """What `save_inputs` kept: the inputs, then the extra tensors."""
    values = list(ctx.saved_tensors)
    for index, constant in enumerate(ctx.constants):
        if constant is not None:
            values[index] = constant
    return values


def gradients(ctx: Any, *leading: Tensor | None) -> tuple[Tensor | None, ...]:
    """The gradients of the first inputs, and None for the rest."""
    return (*leading, *[None] * (len(ctx.needs_input_grad) - len(leading)))


def twin_gradients(ctx: Any, twin: Callable[..., Any], grad: Tensor) -> tuple[Tensor | None, ...]:
    """The backward pass under `create_graph`: run through the twin, it is differentiable."""
    wanted = ctx.needs_input_grad
    # A view of each, so that one tensor passed twice gets each part of its gradient once.
    inputs = [v.view_as(v) if w else v for v, w in zip(saved_inputs(ctx), wanted, strict=False)]
    result = twin(*inputs)
    leaves = [value for value, w in zip(inputs, wanted, strict=True) if w]
    output = result[0] if isinstance(result, tuple) else result
    found = iter(torch.autograd.grad(output, leaves, grad, create_graph=True, allow_unused=True))
    return tuple(next(found) if w else None for w in wanted)


def working_dtype(*tensors: Tensor | None) -> torch.dtype:
    wide = any(tensor is not None and tensor.dtype == torch.float64 for tensor in tensors)
    return torch.float64 if wide else torch.float32


def run(op: Operator, twin: Callable[..., Any], x: Tensor, *args: Any) -> Tensor:
    """The first result of the kernel or of its twin, whichever suits the tensors."""
    if x.dtype in _HALVES:
        return run(op, twin, x.float(), *args).to(x.dtype)
    others = (*_HALVES, torch.float32 if x.dtype == torch.float64 else torch.float64)
    args = tuple(arg.to(x.dtype) if getattr(arg, "dtype", None) in others else arg for arg in args)
    result = op(x, *args) if x.is_cpu and x.dtype == torch.float32 else twin(x, *args)
    return result[0] if isinstance(result, tuple) else result


def array(tensor: Tensor | None, ndim: int = 1) -> np.ndarray:
    """The tensor as kernels take it. They read an empty array as an absent one."""
    if tensor is None:
        return np.empty((0,) * ndim, np.float32)
    return (tensor.detach() if tensor.requires_grad else tensor).contiguous().numpy()


def draw_seed(rate: float) -> Tensor | None:
    """A seed for dropout from torch's generator, so that `torch.manual_seed` fixes the mask."""
    return torch.randint(1 << 62, (), device="cpu") if rate else None
