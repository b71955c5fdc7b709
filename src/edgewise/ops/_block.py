"""A GIN layer with all that follows it as one step. `_kernels/block.py` has the equations.

On a batch of small graphs each separate operation costs a trip to memory, and those trips take
several times as long as the arithmetic.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from edgewise._kernels import block as kernels
from edgewise._kernels.simd import lanes_of
from edgewise._kernels.threads import over_range
from edgewise.graph import Graph
from edgewise.graph.derive import graph_numbers
from edgewise.ops import _buffers
from edgewise.ops._activation import ACTIVATIONS, activate_twin
from edgewise.ops._aggregate import aggregate, pool
from edgewise.ops._linear import product_tile
from edgewise.ops._primitive import array, draw_seed, is_traced
from edgewise.ops._sum import sum_rows
from edgewise.ops._wiring import wiring

_ROWS_PER_SHARD = 512
_MOST_SHARDS = 32
# Beyond this the weights leave the L2 cache.
_MOST_WEIGHTS = 1 << 17
_NO_ARCS = (np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0, np.float32))
_COST_PER_FLOAT = 24


class _Step(NamedTuple):
    graph: Graph
    norm: nn.BatchNorm1d
    training: bool
    rate: float
    seed: Tensor | None


def can_fuse(x: Tensor, first: nn.Linear, second: nn.Linear) -> bool:
    return (
        x.is_cpu
        and x.dtype == first.weight.dtype == torch.float32
        and not is_traced(x)
        and not torch.is_autocast_enabled("cpu")
        and not torch._C._are_functorch_transforms_active()
        and x.shape[1:] == (first.in_features,)
        and len(x) > 1
        and first.out_features == second.out_features
        and first.weight.numel() + second.weight.numel() <= _MOST_WEIGHTS
    )


def _bounds(rows: int) -> np.ndarray:
    shards = min(1 << (rows // _ROWS_PER_SHARD).bit_length(), _MOST_SHARDS)
    return np.arange(shards + 1) * rows // shards


def _twin(step: _Step, statistics: np.ndarray, x: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    own, skip, w1, b1, w2, b2, gamma, beta = rest
    z = x if own is None else aggregate(step.graph, x, own=own)
    y = functional.linear(functional.linear(z, w1, b1).relu(), w2, b2)
    known = (None, None) if step.training else torch.from_numpy(statistics)
    y = functional.batch_norm(y, known[0], known[1], gamma, beta, step.training, eps=step.norm.eps)
    h = activate_twin(y, ACTIVATIONS["relu"], step.rate, step.seed)
    h = h if skip is None else h + skip
    return h, pool(step.graph, h)


def _track(norm: Any, statistics: np.ndarray, rows: int) -> None:
    """What `BatchNorm1d` does to its running statistics."""
    count, mean, variance = map(
        array, (norm.num_batches_tracked, norm.running_mean, norm.running_var)
    )
    count += 1
    share = 1 / count if norm.momentum is None else norm.momentum
    mean += share * (statistics[0] - mean)
    variance += share * (statistics[1] * (rows / (rows - 1)) - variance)


class _Block(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, step: _Step, x: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
        own, skip = rest[:2]
        w1, b1, w2, b2, gamma, beta = map(array, rest[2:])
        graph, norm, (rows, inputs), width = step.graph, step.norm, x.shape, len(b2)
        bounds, tile, arcs = _bounds(rows), product_tile(width), _NO_ARCS
        if own is not None:
            wires = wiring(graph, "weight", x)
            arcs = (array(wires.indptr), array(wires.indices), array(wires.values))
        gathering, shards = (arcs, np.float32(1 if own is None else own.item())), len(bounds) - 1
        a, y, h = (_buffers.empty(rows, width) for _ in range(3))
        moments = np.zeros((shards, 3, width), np.float32)
        over_range(
            kernels.transform,
            *(shards, rows // shards * (w1.size + w2.size), bounds, *gathering, array(x)),
            (w1.T.copy(), b1, w2.T.copy(), b2),
            np.empty((shards, kernels.PANEL, inputs), np.float32),
            *(a.numpy(), y.numpy(), moments, tile),
        )
        statistics = np.empty((2, width), np.float32)
        if step.training:
            kernels.combine_moments(bounds, moments, *statistics)
            _track(norm, statistics, rows)
        else:
            statistics[:] = array(norm.running_mean), array(norm.running_var)
        affine, spread = np.zeros((5, width), np.float32), np.sqrt(statistics[1] + norm.eps)
        affine[0], affine[2] = gamma / spread, statistics[0]
        affine[1] = beta - affine[0] * affine[2]
        dropping = (np.float32(step.rate), 0 if step.seed is None else int(step.seed))
        pooled = torch.empty(graph.num_graphs, width, dtype=torch.float32)
        over_range(
            kernels.finish,
            *(len(pooled), _COST_PER_FLOAT * y.numel() // len(pooled), graph.offsets, y.numpy()),
            *(affine, *dropping, array(skip, 2), h.numpy(), pooled.numpy(), tile),
        )
        ctx.save_for_backward(x, *rest, a, y)
        ctx.set_materialize_grads(False)
        ctx.kept = (step, statistics, bounds, gathering, affine, spread, dropping)
        return h, pooled

    @staticmethod
    def backward(ctx: Any, of_h: Tensor | None, of_pooled: Tensor | None) -> Any:
        *given, a, y = ctx.saved_tensors
        step, statistics, bounds, gathering, affine, spread, dropping = ctx.kept
        (x, own, skip, w1, _, w2), graph = given[:6], step.graph
        (rows, inputs), width, shards = x.shape, y.shape[1], len(bounds) - 1
        of_pooled = y.new_zeros(graph.num_graphs, width) if of_pooled is None else of_pooled
        if torch.is_grad_enabled():
            grads = (torch.zeros_like(y) if of_h is None else of_h, of_pooled)
            return None, *_through_twin(step, statistics, given, ctx.needs_input_grad[1:], grads)

        owners = graph._cached("graph numbers", lambda: graph_numbers(graph))
        upstream, tile = (array(of_h, 2), array(of_pooled), owners), product_tile(width)
        of_skip = None if skip is None else _buffers.empty(rows, width)
        sums = np.empty((shards, 2, width), np.float32)
        over_range(
            kernels.norm_gradients,
            *(shards, _COST_PER_FLOAT * y.numel() // shards, bounds, upstream, y.numpy(), affine),
            *(*dropping, array(of_skip, 2), sums, tile),
        )
        of_beta, of_gamma = sums.sum(0)
        of_gamma /= spread
        if step.training:
            affine[3:] = (of_gamma / spread, of_beta) * affine[0] / -rows
        of_z = _buffers.empty(rows, inputs)
        shapes = (w1.shape, w2.shape, (2 * width + inputs,))
        totals = tuple(np.zeros((shards, *shape), np.float32) for shape in shapes)
        over_range(
            kernels.transform_gradients,
            *(shards, 2 * rows // shards * (w1.numel() + w2.numel()), bounds, upstream, *gathering),
            *((array(x), a.numpy(), y.numpy()), (array(w1), array(w2)), affine, *dropping),
            tuple(np.empty((shards, kernels.PANEL, n), np.float32) for n in (inputs, width, width)),
            *(totals, of_z.numpy(), tile),
        )
        of_w1, of_w2, others = (total.sum(0) for total in totals)
        of_own = None if own is None else torch.tensor(others[2 * width :].sum())
        if own is not None and ctx.needs_input_grad[1]:
            back = wiring(graph, "weight", x).transposed()
            scale = back.values[:, None]
            of_z = sum_rows(back, of_z[:, None], scale, in_csr_order=True, own=own)[0][:, 0]
        found = (of_w1, others[:width], of_w2, others[width : 2 * width], of_gamma, of_beta)
        return None, of_z, of_own, of_skip, *map(torch.from_numpy, found)


def _through_twin(
    step: _Step, statistics: np.ndarray, given: list[Any], wanted: Any, grads: Any
) -> list[Tensor | None]:
    """The backward pass under `create_graph`. Views part the gradients of a tensor given twice."""
    given = [value.view_as(value) if w else value for value, w in zip(given, wanted, strict=True)]
    leaves = [value for value, w in zip(given, wanted, strict=True) if w]
    outputs = _twin(step, statistics, *given)
    found = iter(torch.autograd.grad(outputs, leaves, grads, create_graph=True))
    return [next(found) if w else None for w in wanted]


def fused_block(
    graph: Graph,
    x: Tensor,
    own: Tensor | None,
    maps: tuple[nn.Linear, nn.Linear],
    norm: nn.BatchNorm1d,
    dropout: float,
    skip: Tensor | None,
) -> tuple[Tensor, Tensor]:
    """h, and its sum over each graph. Without `own`, x is already summed over the neighbours."""
    first, second = maps
    weight, spare = first.weight, -first.in_features % lanes_of(product_tile(first.out_features))
    if spare and first.in_features != first.out_features:
        # Whole vectors, so that one compiled kernel serves every layer.
        x, weight = functional.pad(x, (0, spare)), functional.pad(weight, (0, spare))
    step = _Step(graph, norm, norm.training, dropout, draw_seed(dropout))
    weights = (weight, first.bias, second.weight, second.bias, norm.weight, norm.bias)
    return _Block.apply(step, x, own, skip, *weights)
