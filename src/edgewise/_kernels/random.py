"""Counter-based random numbers: a value depends on (seed, position) alone, never on a thread."""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from edgewise._kernels.jit import inlined
from edgewise._kernels.vector_types import FLOAT, INT32, Vector, broadcast, constant, lane_numbers

# Odd, and below 2^31 so that the plain-torch twin can multiply in int64 without overflow.
HASH_MULTIPLIERS = (0x21F0AAAD, 0x735A2D97)


@intrinsic
def uniform_lanes(typing: Any, seed: Any, position: Any, part: Any) -> Any:
    """24-bit numbers in [0, 1) for `position`, `position + 1`, ..., one in each lane.

    The seed's halves enter before and between two multiply-xorshift rounds, so that one seed's
    numbers are not another's shifted along.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def spread(value: Any) -> Any:
            return broadcast(builder, builder.trunc(value, INT32), part.lanes)

        def ints(value: int) -> Any:
            return constant(INT32, value, part.lanes)

        def fold(value: Any, shift: int) -> Any:
            return builder.xor(value, builder.lshr(value, ints(shift)))

        bits = builder.add(spread(builder.add(args[0], args[1])), lane_numbers(part.lanes))
        bits = builder.mul(fold(bits, 16), ints(HASH_MULTIPLIERS[0]))
        bits = builder.xor(bits, spread(builder.lshr(args[0], args[0].type(32))))
        bits = builder.mul(fold(bits, 15), ints(HASH_MULTIPLIERS[1]))
        top = builder.sitofp(builder.lshr(bits, ints(8)), ir.VectorType(FLOAT, part.lanes))
        return builder.fmul(top, constant(FLOAT, 2.0**-24, part.lanes))

    return Vector(part.lanes)(types.int64, types.int64, part), emit


@inlined
def scrambled(bits: np.uint64) -> np.uint64:
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)


@inlined
def stream(seed: int, item: int) -> np.uint64:
    """The first state of the item's own SplitMix64 stream."""
    return scrambled(scrambled(np.uint64(seed)) + np.uint64(item))


@inlined
def uniform(state: np.uint64) -> tuple[np.uint64, float]:
    """The next state, and a 53-bit number in [0, 1)."""
    state += np.uint64(0x9E3779B97F4A7C15)
    return state, float(np.int64(scrambled(state) >> np.uint64(11))) * 2.0**-53
