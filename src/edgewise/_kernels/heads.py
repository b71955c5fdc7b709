"""Several narrow heads side by side in one vector, so that a node's row is fetched only once."""

from __future__ import annotations

from functools import cache
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from edgewise._kernels.simd import address, register_lanes
from edgewise._kernels.vector_types import FLOAT, INT32, INT64, Vector, constant

# None for one head in a vector. Otherwise its type gives the heads in a vector, and their width.
Grouping = tuple[tuple[int, ...], ...] | None


@cache
def grouping_for(heads: int, width: int) -> Grouping:
    fitting = [n for n in (8, 4, 2) if heads % n == 0 and 0 < n * width <= 8 * register_lanes()]
    return ((0,) * width,) * fitting[0] if fitting else None


def _shape(grouping: Any, lanes: int) -> tuple[int, int]:
    return (1, lanes) if grouping == types.none else (grouping.count, grouping.dtype.count)


def _pointer(context: Any, builder: Any, kind: Any, array: Any, index: Any, heads: int) -> Any:
    offset = builder.mul(index, INT64(heads))
    pointer = address(context, builder, kind, array, offset, INT64(heads))
    return builder.bitcast(pointer, ir.VectorType(FLOAT, heads).as_pointer())


def _pick(builder: Any, vector: Any, lanes: list[int]) -> Any:
    """The given lanes. A lane past the end is zero."""
    zeros = constant(FLOAT, 0, vector.type.count)
    return builder.shuffle_vector(vector, zeros, ir.VectorType(INT32, len(lanes))(lanes))


@intrinsic
def load_per_head(typing: Any, array: Any, group: Any, part: Any, grouping: Any) -> Any:
    """The numbered group's value for each head, repeated across that head's lanes."""
    heads, width = _shape(grouping, part.lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = builder.load(_pointer(context, builder, array, args[0], args[1], heads), align=4)
        return _pick(builder, values, [min(i // width, heads - 1) for i in range(part.lanes)])

    return Vector(part.lanes)(array, types.int64, part, grouping), emit


@intrinsic
def store_head_totals(
    typing: Any, array: Any, group: Any, vector: Any, add: Any, grouping: Any
) -> Any:
    """Stores the sum of each head's lanes, or with `add` adds it to what is there."""
    heads, width = _shape(grouping, vector.lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        value, size = args[2], width
        while size > 1:
            half = 1 << (size - 1).bit_length() - 1
            lanes = [(head * size + i, i) for head in range(heads) for i in range(half)]
            low = [lane for lane, _ in lanes]
            high = [lane + half if i + half < size else value.type.count for lane, i in lanes]
            value, size = (
                builder.fadd(_pick(builder, value, low), _pick(builder, value, high)),
                half,
            )
        value = _pick(builder, value, list(range(heads)))
        pointer = _pointer(context, builder, array, args[0], args[1], heads)
        with builder.if_else(args[3]) as (adding, replacing):
            with adding:
                builder.store(builder.fadd(builder.load(pointer, align=4), value), pointer, align=4)
            with replacing:
                builder.store(value, pointer, align=4)

    return types.void(array, types.int64, vector, types.boolean, grouping), emit
