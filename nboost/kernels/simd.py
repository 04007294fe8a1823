"""LANES numbers as one value, with Python's operators. A plain number fills every lane.

These are LLVM's portable vectors, so it picks the instructions for each processor. A loop over
them has no scalar tail and no checks for overlap, which makes it quick to start and to compile.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    register_model,
    type_callable,
)

LANES = 8
_I32 = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.Number) else None


def shaped_like(kind: Any, number: Any) -> Any:
    """The type `number`, or a vector of it if `kind` is a vector."""
    return Vector(number) if isinstance(kind, Vector) else number


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        lane = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(lane, LANES))


def _pick(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_I32, LANES)(list(lanes)))


@lower_cast(types.Number, Vector)
def _fill_lanes(context: Any, builder: Any, source: Any, kind: Vector, number: Any) -> Any:
    zeros = context.get_constant_null(kind)
    number = context.cast(builder, number, source, kind.dtype)
    return _pick(builder, builder.insert_element(zeros, number, _I32(0)), zeros, [0] * LANES)


def _define(function: Callable[..., Any], on_ints: Any, on_floats: Any = None) -> None:
    @infer_global(function)
    class Typing(AbstractTemplate):
        def generic(self, args: Any, keywords: Any) -> Any:
            return next((kind(kind, kind) for kind in args if isinstance(kind, Vector)), None)

    @lower_builtin(function, Vector, Vector)
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        is_float = isinstance(signature.return_type.dtype, types.Float)
        return (on_floats if is_float else on_ints)(builder, *args)


_define(operator.add, ir.IRBuilder.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.mul, ir.IRBuilder.fmul)
_define(operator.and_, ir.IRBuilder.and_)
_define(operator.rshift, ir.IRBuilder.ashr)
_define(max, None, lambda builder, x, y: builder.select(builder.fcmp_ordered(">", x, y), x, y))


@type_callable(operator.neg)
def _type_negation(context: Any) -> Any:
    return lambda values: values if values == Vector(types.float64) else None


lower_builtin(operator.neg, Vector)(lambda context, builder, _, args: builder.fneg(args[0]))


@intrinsic
def filled(_: Any, number: Any) -> Any:
    kind = Vector(types.unliteral(number))
    return kind(kind), lambda context, builder, signature, args: args[0]


@intrinsic(prefer_literal=True)
def slide(_: Any, before: Any, values: Any, by: Any) -> Any:
    """The last `by` lanes of `before`, and then the first lanes of `values`."""
    if not isinstance(by, types.IntegerLiteral):
        return None
    lanes = range(LANES - by.literal_value, 2 * LANES - by.literal_value)
    return values(values, values, by), lambda c, code, s, args: _pick(code, args[0], args[1], lanes)


@intrinsic
def unzip(_: Any, low: Any, high: Any) -> Any:
    """The even lanes of two vectors end to end, and the odd lanes."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        halves = [_pick(builder, args[0], args[1], range(odd, 2 * LANES, 2)) for odd in (0, 1)]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(low, 2)(low, low), codegen


@intrinsic
def any_positive(_: Any, values: Any) -> Any:
    """Of floats."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        flags, bits = builder.fcmp_ordered(">", args[0], args[0].type(None)), ir.IntType(LANES)
        return builder.icmp_unsigned("!=", builder.bitcast(flags, bits), bits(0))

    return types.boolean(values), codegen
