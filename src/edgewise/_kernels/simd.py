"""The vector operations that kernels are written in.

A kernel takes a `tile` from `tile_for(width)` and walks a row `lanes(tile)` floats at a time.
Arrays are C-contiguous floats, addressed by flat offset.
"""

from __future__ import annotations

import math
from functools import cache
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic

from edgewise._kernels.vector_types import (
    FLOAT,
    INT32,
    INT64,
    Span,
    Vector,
    as_vectors,
    broadcast,
    call_llvm,
    constant,
    lane_numbers,
    multiply_add,
)

Tile = tuple[int, ...]

# Far enough to cover the latency of memory.
PREFETCH_AHEAD = 20

_LANES_PER_ENTRY = 4
_CACHE_LINE_BITS = 512


@cache
def register_lanes() -> int:
    """Floats in one register of the processor that Numba compiles for."""
    features = config.CPU_FEATURES
    if features is None:
        features = binding.get_host_cpu_features().flatten()
    return 16 if "+avx512f" in features else 8


@cache
def tile_for(width: int, registers: int = 8) -> Tile:
    """A value whose type tells Numba which vector size to compile for rows of `width` floats.

    The tuple's length gives the lanes. Its entries are ints where the lanes divide the width, and
    bools where the last vector of a row needs a mask.
    """
    # A power of two: LLVM takes other sizes apart lane by lane, which is five times slower.
    count = min(max(4, 1 << (width - 1).bit_length()), max(16, registers * register_lanes()))
    return (False if width % count else 0,) * (count // _LANES_PER_ENTRY)


@intrinsic
def lanes(typing: Any, tile: Any) -> Any:
    return types.int64(tile), lambda *_: INT64(tile.count * _LANES_PER_ENTRY)


@intrinsic
def span(typing: Any, tile: Any, remaining: Any) -> Any:
    """The lanes to use when `remaining` floats of the row are left."""
    kind = Span(tile.count * _LANES_PER_ENTRY, full=tile.dtype != types.boolean)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        most = INT64(kind.lanes)
        if kind.full:
            return most
        return builder.select(builder.icmp_signed("<", args[1], most), args[1], most)

    return kind(tile, types.int64), emit


def address(context: Any, builder: Any, kind: Any, array: Any, offset: Any, count: Any) -> Any:
    array = context.make_array(kind)(context, builder, array)
    if config.BOUNDSCHECK:
        last = builder.add(offset, builder.sub(count, INT64(1)))
        for index in (offset, last):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.gep(array.data, [offset])


def _used_lanes(builder: Any, count: Any, width: int) -> Any:
    limit = broadcast(builder, builder.trunc(count, INT32), width)
    return builder.icmp_signed("<", lane_numbers(width), limit)


def _is_float_array(kind: Any) -> bool:
    return isinstance(kind, types.Array) and kind.dtype in types.real_domain and kind.layout == "C"


@intrinsic
def load(typing: Any, array: Any, offset: Any, part: Any) -> Any:
    """The floats at `offset`, with zero in the unused lanes."""
    if not _is_float_array(array):
        return None
    kind = Vector(part.lanes, array.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(kind.element, part.lanes)
        pointer = builder.bitcast(address(context, builder, array, *args), vector.as_pointer())
        if part.full:
            return builder.load(pointer, align=4)
        mask, zero = (
            _used_lanes(builder, args[2], part.lanes),
            constant(kind.element, 0, part.lanes),
        )
        name = f"llvm.masked.load.{kind.suffix}.p0"
        return call_llvm(builder, name, vector, pointer, INT32(4), mask, zero)

    return kind(array, types.int64, part), emit


@intrinsic
def scalar(typing: Any, array: Any, offset: Any) -> Any:
    """The float at `offset`, without the test for a negative index that Numba would make."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(address(context, builder, array, args[0], args[1], INT64(1)))

    return (array.dtype(array, types.int64), emit) if _is_float_array(array) else None


@intrinsic
def store(typing: Any, array: Any, offset: Any, part: Any, value: Any) -> Any:
    if not _is_float_array(array) or value.dtype != array.dtype:
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = address(context, builder, array, *args[:3])
        pointer = builder.bitcast(pointer, args[3].type.as_pointer())
        if part.full:
            builder.store(args[3], pointer, align=4)
        else:
            mask = _used_lanes(builder, args[2], part.lanes)
            name = f"llvm.masked.store.{value.suffix}.p0"
            call_llvm(builder, name, ir.VoidType(), args[3], pointer, INT32(4), mask)

    return types.void(array, types.int64, part, value), emit


@intrinsic
def prefetch(typing: Any, array: Any, offset: Any, part: Any) -> Any:
    """Start fetching what `load` would read. Any offset is safe."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        for line in range(0, part.lanes, _CACHE_LINE_BITS // array.dtype.bitwidth):
            pointer = builder.gep(data, [builder.add(args[1], INT64(line))])
            pointer = builder.bitcast(pointer, cgutils.voidptr_t)
            # The L2 cache can wait on several times as many lines at once as the L1 can.
            for_reading, into_level_two, as_data = INT32(0), INT32(2), INT32(1)
            hints = (for_reading, into_level_two, as_data)
            call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, *hints)

    return types.void(array, types.int64, part), emit


@intrinsic
def splat(typing: Any, value: Any, part: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return broadcast(builder, args[0], part.lanes)

    return Vector(part.lanes)(types.float32, part), emit


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, where `a` and `b` may be scalars."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return multiply_add(builder, *as_vectors(context, builder, (a, b, c), args, c.lanes))

    return c(a, b, c), emit


@intrinsic
def where(typing: Any, mask: Any, yes: Any, no: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        choices = as_vectors(context, builder, (yes, no), args[1:], mask.lanes)
        return builder.select(args[0], *choices)

    return Vector(mask.lanes)(mask, yes, no), emit


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Any:
    """The larger in each lane, and NaN where either is."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        x, y = args
        wins = builder.or_(builder.fcmp_ordered(">", y, x), builder.fcmp_unordered("uno", y, y))
        return builder.select(wins, y, x)

    return a(a, b), emit


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of the lanes, in a fixed order."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value, count = args[0], vector.lanes
        while count > 1:
            count //= 2
            halves = [ir.VectorType(INT32, count)(list(range(i, i + count))) for i in (0, count)]
            value = builder.fadd(*(builder.shuffle_vector(value, value, half) for half in halves))
        return builder.extract_element(value, INT32(0))

    return types.float32(vector), emit


@intrinsic
def totals(typing: Any, vectors: Any) -> Any:
    """The sums of five to eight vectors, in the first of eight lanes. They share shuffles."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def fold(a: Any, b: Any, size: int, used: int) -> Any:
            """Halves each run of `size` lanes among the first `used` of a and b side by side."""
            low = [lane for lane in range(used) if lane % size < size // 2]
            picks = (low, [lane + size // 2 for lane in low])
            halves = (
                builder.shuffle_vector(a, b, ir.VectorType(INT32, len(low))(p)) for p in picks
            )
            return builder.fadd(*halves)

        values, size = cgutils.unpack_tuple(builder, args[0]), vectors.dtype.lanes
        width = size
        while size > 1:
            if len(values) == 1:
                values, width = [fold(values[0], values[0], size, width)], width // 2
            else:
                values += values[-1:] * (len(values) % 2)
                twos = zip(values[::2], values[1::2], strict=True)
                values = [fold(a, b, size, 2 * width) for a, b in twos]
            size //= 2
        return values[0]

    return (Vector(8)(vectors), emit) if 4 < vectors.count <= 8 else None


@intrinsic
def exp(typing: Any, vector: Any) -> Any:
    """e^x for x <= 80, to 3 parts in 10^7. Below -80 it is zero, which avoids slow denormals."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def floats(value: float) -> Any:
            return constant(FLOAT, value, vector.lanes)

        # x = k ln 2 + r. Adding 1.5 * 2^23 rounds k and leaves it in the low bits, biased as a
        # float's exponent is. ln 2 is taken in two parts so that r stays exact.
        x, shifter = args[0], floats(1.5 * 2**23 + 127)
        shifted = multiply_add(builder, x, floats(1 / math.log(2)), shifter)
        k = builder.fsub(shifted, shifter)
        r = multiply_add(builder, k, floats(-355 / 512), x)
        r = multiply_add(builder, k, floats(355 / 512 - math.log(2)), r)
        series = floats(1 / math.factorial(6))
        for power in range(5, -1, -1):
            series = multiply_add(builder, series, r, floats(1 / math.factorial(power)))
        bits = builder.bitcast(shifted, ir.VectorType(INT32, vector.lanes))
        two_to_k = builder.bitcast(builder.shl(bits, constant(INT32, 23, vector.lanes)), x.type)
        vanishes = builder.fcmp_ordered("<", x, floats(-80))
        return builder.select(vanishes, floats(0), builder.fmul(series, two_to_k))

    return vector(vector), emit
