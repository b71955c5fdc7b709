"""GIN layers with all that follows each, as one step. `_kernels/block.py` has the equations.

On a batch of small graphs each separate operation costs a trip to memory and a call from Python,
and those take several times as long as the arithmetic.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from edgewise._kernels import block as kernels
from edgewise._kernels.phases import COUNTS
from edgewise._kernels.threads import run_each, thread_count
from edgewise.graph import Graph
from edgewise.graph.derive import graph_numbers
from edgewise.ops import _buffers
from edgewise.ops._activation import ACTIVATIONS, activate_twin
from edgewise.ops._aggregate import aggregate, pool
from edgewise.ops._linear import product_tile
from edgewise.ops._primitive import array, draw_seed, is_traced

_ROWS_PER_SHARD = 1024
_MOST_SHARDS = 32
# Beyond this a layer's weights leave the L2 cache.
_WIDEST = 256
_NO_WEIGHTS = np.empty(0, np.float32)
_NO_ARCS = (np.empty(0, np.int64), np.empty(0, np.int32), _NO_WEIGHTS)


class _Step(NamedTuple):
    graph: Graph
    gathers: bool
    norms: np.ndarray
    rate: float
    seeds: list[Any]
    learn: bool
    residual: bool

    def settings(self) -> tuple[Any, ...]:
        seeds = np.array([int(seed or 0) for seed in self.seeds], np.int64)
        return np.float32(self.rate), seeds, self.learn, self.residual

    def arcs(self, side: str) -> tuple[np.ndarray, ...]:
        if not self.gathers:
            return _NO_ARCS
        csr, weights = getattr(self.graph, side), self.graph.weights
        own = _NO_WEIGHTS if weights is None else weights[csr.order].astype(np.float32)
        return csr.indptr, csr.indices, own


def can_fuse(x: Tensor, width: int) -> bool:
    return (
        x.is_cpu
        and x.dtype == torch.float32
        and not is_traced(x)
        and not torch.is_autocast_enabled("cpu")
        and not torch._C._are_functorch_transforms_active()
        and len(x) > 1
        and width <= _WIDEST
    )


def _together(kernel: Any, x: Tensor, shards: int, *args: Any) -> None:
    scratch = np.empty((shards, 3, kernels.PANEL, x.shape[1]), np.float32)
    counts, tile = np.zeros(COUNTS, np.int64), product_tile(x.shape[1])
    call = (counts, *args[:4], array(x), args[4], scratch, *args[5:], tile)
    run_each(lambda _: kernel(*call), range(min(thread_count(), shards)))


def _twin(step: _Step, h: Tensor, owns: Tensor, maps: Tensor, vectors: Tensor) -> Any:
    sums = []
    for own, (w1, w2), (b1, b2, *affine), norm, seed in zip(
        owns, maps, vectors, torch.from_numpy(step.norms), step.seeds, strict=True
    ):
        z = aggregate(step.graph, h, own=own) if step.gathers else h * own
        y = functional.linear(functional.linear(z, w1, b1).relu(), w2, b2)
        known: Any = (None, None) if step.learn else norm[[kernels.MEAN, kernels.VARIANCE]]
        rest: Any = (*affine, step.learn, 0, norm[kernels.EPSILON, 0].item())
        y = functional.batch_norm(y, known[0], known[1], *rest)
        h = activate_twin(y, ACTIVATIONS["relu"], step.rate, seed) + step.residual * h
        sums.append(pool(step.graph, h))
    return h, torch.stack(sums, 1)


class _Stack(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, step: _Step, x: Tensor, *weights: Tensor) -> tuple[Tensor, Tensor]:
        (owns, maps, vectors), (rows, width), graph = map(array, weights), x.shape, step.graph
        shards = min(1 << (rows // _ROWS_PER_SHARD).bit_length(), _MOST_SHARDS)
        bounds, states = (
            np.arange(shards + 1) * rows // shards,
            _buffers.empty(len(owns), 3, rows, width),
        )
        pooled = torch.empty(graph.num_graphs, len(owns), width, dtype=torch.float32)
        _together(
            *(kernels.forward, x, shards, (bounds, graph.offsets), step.arcs("_incoming")),
            *((owns, maps.swapaxes(2, 3).copy(), vectors, step.norms), step.settings()),
            *(states.numpy(), np.zeros((len(owns), shards, 3, width), np.float32), pooled.numpy()),
        )
        ctx.save_for_backward(x, *weights, states)
        ctx.set_materialize_grads(False)
        ctx.step, ctx.bounds = step, bounds
        # The way back does not read the last h, so to autograd it need not be a view.
        return torch.from_numpy(states.numpy()[-1, 2]), pooled

    @staticmethod
    def backward(ctx: Any, of_h: Tensor | None, of_pooled: Tensor | None) -> Any:
        (x, *weights, states), step, wanted = ctx.saved_tensors, ctx.step, ctx.needs_input_grad[1:]
        graph, (depth, _, rows, width), shards = step.graph, states.shape, len(ctx.bounds) - 1
        of_pooled = x.new_zeros(graph.num_graphs, depth, width) if of_pooled is None else of_pooled
        if torch.is_grad_enabled():
            leaves = [leaf for leaf, w in zip((x, *weights), wanted, strict=True) if w]
            grads = (torch.zeros_like(x) if of_h is None else of_h, of_pooled)
            found = iter(torch.autograd.grad(_twin(step, x, *weights), leaves, grads, True, True))
            return None, *(next(found) if w else None for w in wanted)
        flows = _buffers.empty(2, rows, width)
        of_maps = np.zeros((depth, shards, 2, width, width), np.float32)
        sums = np.zeros((depth, shards, 5, width), np.float32)
        _together(
            *(kernels.backward, x, shards, (ctx.bounds, graph_numbers(graph))),
            *(step.arcs("_incoming"), (*map(array, weights), step.norms), step.settings()),
            *(
                states.numpy(),
                (array(of_h, 2), array(of_pooled), step.arcs("_outgoing"), wanted[0]),
            ),
            *(flows.numpy(), of_maps, sums),
        )
        total = torch.from_numpy(sums.sum(1))
        of_weights = (total[:, 4].sum(1), torch.from_numpy(of_maps.sum(1)), total[:, :4])
        return None, flows[0] if wanted[0] else None, *of_weights


def fused_layers(
    graph: Graph,
    x: Tensor,
    eps: list[Tensor] | None,
    parts: list[tuple[Any, Any, Any]],
    dropout: float,
    residual: bool,
) -> tuple[Tensor, Tensor]:
    """The last h, and the sums of each layer's h side by side.

    Args:
        x: no wider than the layers. Without `eps`, it is summed over the neighbours already.
        parts: each layer's two linear maps and its batch norm.
    """
    maps = [linear.weight for *linears, _ in parts for linear in linears]
    vectors = [v for a, b, norm in parts for v in (a.bias, b.bias, norm.weight, norm.bias)]
    depth, width, rows, learn = len(parts), len(maps[0]), len(x), parts[0][2].training
    if spare := width - x.shape[1]:
        x, maps[0] = functional.pad(x, (0, spare)), functional.pad(maps[0], (0, spare))
    norms = np.empty((depth, kernels.NORM_ROWS, width), np.float32)
    running = [(norm.running_mean.numpy(), norm.running_var.numpy()) for *_, norm in parts]
    norms[:, :2], norms[:, kernels.EPSILON] = running, [[norm.eps] for *_, norm in parts]
    seeds = [draw_seed(dropout) for _ in parts]
    h, sums = _Stack.apply(
        _Step(graph, eps is not None, norms, dropout, seeds, learn, residual),
        x,
        x.new_ones(depth) if eps is None else 1 + torch.stack(eps),
        torch.stack(maps).view(depth, 2, width, width),
        torch.stack(vectors).view(depth, 4, width),
    )
    for (*_, norm), (mean, variance), seen in (
        zip(parts, running, norms, strict=True) if learn else ()
    ):
        (count := norm.num_batches_tracked.numpy())[...] += 1
        share = 1 / count if norm.momentum is None else norm.momentum
        mean += share * (seen[kernels.MEAN] - mean)
        variance += share * (seen[kernels.VARIANCE] * (rows / (rows - 1)) - variance)
    return h, sums.flatten(1)
