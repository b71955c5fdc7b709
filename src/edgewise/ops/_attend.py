"""Additive attention as one operator, which keeps nothing per arc for the backward pass."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from edgewise._kernels import softmax as kernels
from edgewise._kernels.simd import tile_for
from edgewise._kernels.threads import over_rows, row_ranges, run_each
from edgewise.ops import _buffers
from edgewise.ops._dropout import kept
from edgewise.ops._primitive import (
    Operator,
    array,
    gradients,
    save_inputs,
    saved_inputs,
    twin_gradients,
)
from edgewise.ops._softmax import COST_PER_ARC, softmax_by_target
from edgewise.ops._sum import scatter_sum, sum_rows
from edgewise.ops._wiring import SCHEMA, Wiring

_SHARDS = 4
_SHARDED_FROM = 50_000


def _weigh(kernel: Any, wiring: Wiring, scores: Any, settings: Any, outputs: Any) -> None:
    slope, rate, seed = settings
    over_rows(
        kernel,
        COST_PER_ARC,
        *map(array, (wiring.indptr, wiring.indices, wiring.values, *scores)),
        np.float32(slope),
        np.float32(rate),
        int(seed) if rate else 0,
        *map(array, outputs),
        tile_for(scores[0].shape[1], 1),
    )


def _attend(
    x: Tensor, source: Tensor, target: Tensor, bias: Tensor | None, *rest: Any
) -> tuple[Tensor, Tensor]:
    settings, wiring, heads = rest[:3], Wiring(*rest[3:]), x.shape[1]
    alpha = _buffers.empty(wiring.indices.shape[0], heads)
    summary = _buffers.empty(wiring.num_targets, 3, heads)
    _weigh(kernels.attention_weights, wiring, (source, target), settings, (alpha, summary))
    return sum_rows(wiring, x, alpha, in_csr_order=True, bias=bias)[0], summary


def attend_twin(
    x: Tensor, source: Tensor, target: Tensor, bias: Tensor | None, *rest: Any
) -> Tensor:
    (slope, rate, seed), wiring, heads = rest[:3], Wiring(*rest[3:]), x.shape[1]
    sources, targets = wiring.indices, wiring.targets()
    scores = functional.leaky_relu(source[sources] + target[targets], slope)
    alpha = softmax_by_target(wiring, scores)
    if rate:
        pairs = (targets * kernels.TARGET_STRIDE + sources)[:, None] * heads
        alpha = alpha * kept(seed, pairs + torch.arange(heads, device=x.device), rate, x.dtype)
    out = scatter_sum(wiring, alpha[:, :, None] * x[sources])
    return out if bias is None else out + bias.view(x.shape[1:])


def _score_gradients(
    back: Wiring, alpha: Tensor, signed: Tensor, dots: Tensor, slope: float, targets: int
) -> tuple[Tensor, Tensor]:
    """Many sources add to one target, so each shard of the sources adds to a copy of its own.

    The shards depend on the graph alone, which keeps the sums the same for any thread count.
    """
    indptr, indices, *arcs = map(array, (back.indptr, back.indices, alpha, signed, dots))
    heads, tile = alpha.shape[1], tile_for(alpha.shape[1], 1)
    count = 1 if len(indices) < _SHARDED_FROM else _SHARDS
    shards = list(enumerate(row_ranges(indptr, count)))
    source_grad = _buffers.empty(len(indptr) - 1, heads)
    copies = array(_buffers.empty(count, targets, heads).zero_())

    def add_pulls(shard: Any) -> None:
        index, rows = shard
        kernels.add_pulls(*indptr[list(rows)], indices, arcs[0], arcs[2], copies[index], tile)

    def add_gradients(shard: Any) -> None:
        index, rows = shard
        rest = (pulls, np.float32(slope), source_grad.numpy(), copies[index], tile)
        kernels.add_score_gradients(*rows, indptr, indices, *arcs, *rest)

    run_each(add_pulls, shards)
    pulls = copies.sum(axis=0)
    copies.fill(0)
    run_each(add_gradients, shards)
    return source_grad, torch.from_numpy(copies.sum(axis=0))


def _gradient(
    grad: Tensor, x: Tensor, source: Tensor, summary: Tensor, *rest: Any
) -> tuple[Tensor, Tensor, Tensor]:
    settings, back, heads = rest[:3], Wiring(*rest[3:]).transposed(), x.shape[1]
    alpha, signed = (_buffers.empty(back.indices.shape[0], heads) for _ in range(2))
    _weigh(kernels.attention_weights_transposed, back, (source, summary), settings, (alpha, signed))
    x_grad, dots = sum_rows(back, grad, alpha, in_csr_order=True, partner=x)
    return x_grad, *_score_gradients(back, alpha, signed, dots, settings[0], grad.shape[0])


def _save(ctx: Any, inputs: Any, output: tuple[Tensor, Tensor]) -> None:
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)
    save_inputs(ctx, inputs, output, output[1])


def _backward(ctx: Any, grad: Tensor, _: Tensor) -> Any:
    if torch.is_grad_enabled():
        return twin_gradients(ctx, attend_twin, grad)
    x, source, _, bias, *rest, summary = saved_inputs(ctx)
    found = attend_gradient(grad, x, source, summary, *rest)
    return gradients(ctx, *found, None if bias is None else grad.sum(0).flatten())


_REST = f"float slope, float rate, Tensor? seed, {SCHEMA}"
attend = Operator(
    f"attend(Tensor x, Tensor source, Tensor target, Tensor? bias, {_REST}) -> (Tensor, Tensor)",
    _attend,
    lambda x, source, target, *_: (
        x.new_empty(target.shape[0], *x.shape[1:]),
        x.new_empty(target.shape[0], 3, x.shape[1]),
    ),
)
attend_gradient = Operator(
    f"attend_gradient(Tensor grad, Tensor x, Tensor source, Tensor summary, {_REST}) "
    "-> (Tensor, Tensor, Tensor)",
    _gradient,
    lambda grad, x, source, *_: (
        x.new_empty(x.shape),
        x.new_empty(source.shape),
        x.new_empty(grad.shape[:2]),
    ),
)
attend.set_gradient(_save, _backward)
