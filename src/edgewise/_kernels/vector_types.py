"""Teaches Numba LLVM's `<N x float>` vectors and their arithmetic.

N may exceed the processor's width: LLVM spreads such a vector over several registers, which is
how a whole row of features stays out of memory while it is summed.
"""

from __future__ import annotations

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

FLOAT, INT32, INT64, BIT = ir.FloatType(), ir.IntType(32), ir.IntType(64), ir.IntType(1)


class Vector(types.Type):
    """`lanes` floats. Loads, stores and arithmetic take float64 too; the rest is for float32."""

    def __init__(self, lanes: int, dtype: Any = types.float32) -> None:
        self.lanes, self.dtype = lanes, dtype
        super().__init__(f"Vector{lanes}x{dtype}")

    @property
    def element(self) -> Any:
        return FLOAT if self.dtype == types.float32 else ir.DoubleType()

    @property
    def suffix(self) -> str:
        """What names this type in LLVM's intrinsics."""
        return f"v{self.lanes}f{self.dtype.bitwidth}"


class Mask(types.Type):
    """The result of comparing vectors."""

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"Mask{lanes}")


class Span(types.Type):
    """How many of `lanes` are in use. When `full`, all are, and no masking is compiled in."""

    def __init__(self, lanes: int, full: bool) -> None:
        self.lanes, self.full = lanes, full
        super().__init__(f"{'Full' if full else 'Partial'}Span{lanes}")


def _represent(kind: type, llvm_type: Any) -> None:
    def __init__(self: Any, manager: Any, numba_type: Any) -> None:
        models.PrimitiveModel.__init__(self, manager, numba_type, llvm_type(numba_type))

    register_model(kind)(type("Model", (models.PrimitiveModel,), {"__init__": __init__}))


_represent(Vector, lambda vector: ir.VectorType(vector.element, vector.lanes))
_represent(Mask, lambda mask: ir.VectorType(BIT, mask.lanes))
_represent(Span, lambda span: INT64)


def constant(element: Any, value: float, lanes: int) -> Any:
    return ir.Constant(ir.VectorType(element, lanes), [value] * lanes)


def lane_numbers(lanes: int) -> Any:
    return ir.Constant(ir.VectorType(INT32, lanes), list(range(lanes)))


def broadcast(builder: Any, scalar: Any, lanes: int) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, lanes), ir.Undefined)
    first = builder.insert_element(empty, scalar, INT32(0))
    return builder.shuffle_vector(first, empty, constant(INT32, 0, lanes))


def as_vectors(context: Any, builder: Any, kinds: Any, values: Any, lanes: int) -> list[Any]:
    """The values as vectors, with each scalar repeated across the lanes."""
    dtype = next((kind.dtype for kind in kinds if isinstance(kind, Vector)), types.float32)
    return [
        value
        if isinstance(kind, Vector)
        else broadcast(builder, context.cast(builder, value, kind, dtype), lanes)
        for kind, value in zip(kinds, values, strict=True)
    ]


def call_llvm(builder: Any, name: str, result: Any, *args: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    bits = 32 if a.type.element == FLOAT else 64
    return call_llvm(builder, f"llvm.fmuladd.v{a.type.count}f{bits}", a.type, a, b, c)


def _define_operator(operation: Any, result: type, emit: Any) -> None:
    @type_callable(operation)
    def infer(context: Any) -> Any:
        def typer(a: Any, b: Any) -> Any:
            vectors = [kind for kind in (a, b) if isinstance(kind, Vector)]
            if not vectors:
                return None
            return vectors[0] if result is Vector else result(vectors[0].lanes)

        return typer

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = signature.return_type.lanes
        return emit(builder, *as_vectors(context, builder, signature.args, args, lanes))

    for pair in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(operation, *pair)(lower)


for _operation, _instruction in (
    (operator.add, ir.IRBuilder.fadd),
    (operator.iadd, ir.IRBuilder.fadd),
    (operator.sub, ir.IRBuilder.fsub),
    (operator.mul, ir.IRBuilder.fmul),
    (operator.imul, ir.IRBuilder.fmul),
    (operator.truediv, ir.IRBuilder.fdiv),
):
    _define_operator(_operation, Vector, _instruction)

for _operation, _symbol in (
    (operator.lt, "<"),
    (operator.gt, ">"),
    (operator.ge, ">="),
    (operator.eq, "=="),
):
    _define_operator(_operation, Mask, lambda ir_, a, b, s=_symbol: ir_.fcmp_ordered(s, a, b))
