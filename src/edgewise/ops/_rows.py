"""Takes rows from a tensor many times over, at a cost that follows the rows taken.

Torch's own indexing makes, for each call, a gradient as large as the whole tensor. Here every call
adds to one shared gradient, which is handed on when all of them have run.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor


class _Total:
    def __init__(self, shape: torch.Size) -> None:
        self.shape = shape
        self.by_pass: dict[int, Tensor] = {}


def _backward_pass() -> int:
    """Keeps one backward pass from another's sum, and from that of one that failed half way."""
    return torch._C._current_graph_task_id()


class _Open(torch.autograd.Function):
    """Its result only ties the takers to the tensor, so that their gradients come first."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, total: _Total) -> Tensor:
        ctx.total = total
        return x.new_zeros(())

    @staticmethod
    def backward(ctx: Any, _: Tensor) -> Any:
        return ctx.total.by_pass.pop(_backward_pass(), None), None


class _Take(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, tie: Tensor, x: Tensor, index: Tensor, total: _Total) -> Tensor:
        ctx.index, ctx.total = index, total
        return x.index_select(0, index)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        sums, key = ctx.total.by_pass, _backward_pass()
        if key not in sums:
            sums[key] = grad.new_zeros(ctx.total.shape)
        sums[key].index_add_(0, ctx.index, grad)
        return grad.new_zeros(()), None, None, None


class Rows:
    """`Rows(x)[index]` is `x[index]`."""

    def __init__(self, x: Tensor) -> None:
        self._values, self._total = x.detach(), _Total(x.shape)
        self._tie, self._version = _Open.apply(x, self._total), self._changes()

    def _changes(self) -> int:
        return 0 if self._values.is_inference() else self._values._version

    def __getitem__(self, index: Tensor) -> Tensor:
        if self._changes() != self._version:
            raise RuntimeError(
                "A layer's input was changed in place before the backward pass, which needs it. "
                "Write x = x + y for x += y."
            )
        return _Take.apply(self._tie, self._values, index, self._total)
