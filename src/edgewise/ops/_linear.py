"""The dense product, written into reused memory."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from llvmlite import binding
from torch import Tensor
from torch.nn import functional

from edgewise._feedback import EdgewiseError
from edgewise._kernels import product as kernels
from edgewise._kernels.simd import Tile, register_lanes, tile_for
from edgewise._kernels.threads import over_range, run_each
from edgewise.ops import _buffers
from edgewise.ops._aggregate import flat_bias
from edgewise.ops._checks import require_floats, require_type_of
from edgewise.ops._primitive import Operator, array
from edgewise.ops._sparse import SparseFeatures

# Torch's BLAS reaches about half of an AMD processor's peak, and our kernel nearly all of it.
_OWN_PRODUCT = binding.get_host_cpu_name().startswith("znver")
_LEAST_ROWS = 8192
# Beyond this the weights leave the L2 cache, which the kernel counts on.
_MOST_WEIGHTS = 1 << 18
# Fixed, so that the sum over rows is the same for any thread count.
_SHARDS = 16


def _is_tall(rows: int, first: int, second: int) -> bool:
    return _OWN_PRODUCT and rows >= _LEAST_ROWS and 0 < first * second <= _MOST_WEIGHTS


def product_tile(width: int) -> Tile:
    return tile_for(width, 4 if register_lanes() == 16 else 2)


def _transposed_product(a: Tensor, b: Tensor) -> Tensor:
    """a.T @ b"""
    (rows, height), width = a.shape, b.shape[1]
    if not _is_tall(rows, height, width):
        return a.T @ b
    if width % 64 and width < height:  # Only the width is rounded up to whole vectors.
        return _transposed_product(b, a).T.contiguous()
    sums, arrays = np.zeros((_SHARDS, height, width), np.float32), (array(a), array(b))

    def add_shard(k: int) -> None:
        ends = (rows * k // _SHARDS, rows * (k + 1) // _SHARDS)
        kernels.add_transposed_product(*ends, *arrays, sums[k], product_tile(width))

    run_each(add_shard, range(_SHARDS))
    return torch.from_numpy(sums.sum(axis=0))


def _affine(x: Tensor, weight: Tensor, bias: Tensor | None, add: Tensor | None) -> Tensor:
    out = _buffers.empty(x.shape[0], weight.shape[0])
    if _is_tall(x.shape[0], x.shape[1], weight.shape[0]):
        arrays = (array(x), array(weight.T), array(bias), array(add, 2), out.numpy())
        over_range(kernels.times_small, len(x), weight.numel(), *arrays, product_tile(len(weight)))
        return out
    if add is not None and bias is not None:
        return torch.add(add, bias, out=out).addmm_(x, weight.T)
    if (start := bias if add is None else add) is not None:
        return torch.addmm(start, x, weight.T, out=out)
    return torch.mm(x, weight.T, out=out)


def _backward(ctx: Any, grad: Tensor) -> Any:
    x, weight = ctx.saved_tensors
    for_x, for_weight, for_bias, for_add = ctx.needs_input_grad
    product = (lambda a, b: a.T @ b) if torch.is_grad_enabled() else transposed_product
    return (
        affine(grad, weight.T, None, None) if for_x else None,
        product(grad, x) if for_weight else None,
        grad.sum(0) if for_bias else None,
        grad if for_add else None,
    )


transposed_product = Operator(
    "transposed_product(Tensor a, Tensor b) -> Tensor",
    _transposed_product,
    lambda a, b: a.new_empty(a.shape[1], b.shape[1]),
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
    if len(x.shape) < 2 or weight.ndim != 2 or x.shape[-1] != weight.shape[1]:
        raise EdgewiseError(
            f"x has shape {tuple(x.shape)}, but the layer takes (rows, {weight.shape[-1]}). "
            "Set the layer's in_features to the width of x."
        )
    require_type_of("x", values, weight)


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
    bias = flat_bias(bias, weight.T)
    if isinstance(x, SparseFeatures):
        out = x._times(weight.T, bias)
    elif (
        x.is_cpu
        and x.ndim == 2
        and x.dtype == torch.float32
        and x.shape[0] * max(weight.shape) >= _buffers.SMALLEST_REUSED
        and not torch.is_autocast_enabled("cpu")
        and (bias is None or bias.dtype == x.dtype)
        and (add is None or (add.shape, add.dtype) == ((x.shape[0], weight.shape[0]), x.dtype))
    ):
        return affine(x, weight, bias, add)
    else:
        out = functional.linear(x, weight, bias)
    return out if add is None else out + add
