"""LLVM operations that Numba does not expose. All are portable across processors."""

import sys
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from nboost.kernels.simd import LANES, Vector, shaped_like

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_PAIR = ir.VectorType(_I64, 2)


def _element(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [index])


def element_pointer(
    context: Any, builder: Any, kind: Any, array: Any, index: Any, pointee: Any
) -> Any:
    """A pointer to a `pointee` that starts at array[index], under Numba's bounds checks."""
    if context.enable_boundscheck:
        length = context.get_abi_sizeof(pointee) * 8 // kind.dtype.bitwidth
        size = context.make_array(kind)(context, builder, array).nitems
        for end in (index, builder.add(index, _I64(length - 1))):
            cgutils.do_boundscheck(context, builder, end, size)
    return builder.bitcast(_element(context, builder, kind, array, index), pointee.as_pointer())


def _first_element(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _element(context, builder, signature.args[0], args[0], args[1])


@intrinsic
def call(_: Any, address: Any, state: Any, *numbers: Any) -> Any:
    """Call the routine at `address`. `state` is a Struct or the address of one."""
    packed = types.StarArgTuple.from_types((types.int64,) * len(numbers))

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words, values = (types.int64, *packed), [args[1], *cgutils.unpack_tuple(builder, args[2])]
        kind = context.call_conv.get_function_type(types.none, words)
        callee = builder.inttoptr(args[0], kind.as_pointer())
        status, _ = context.call_conv.call_function(builder, callee, types.none, words, values)
        with cgutils.if_unlikely(builder, status.is_error):
            context.call_conv.return_status_propagate(builder, status)
        return context.get_dummy_value()

    return types.void(types.int64, types.unliteral(state), packed), codegen


@intrinsic
def address_of(_: Any, struct: Any) -> Any:
    return types.int64(struct), lambda context, builder, signature, args: args[0]


@intrinsic
def read_at(_: Any, address: Any, number_type: Any) -> Any:
    """The number at a raw, possibly unaligned, address."""
    number = number_type.instance_type

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = builder.inttoptr(args[0], context.get_data_type(number).as_pointer())
        return builder.load(pointer, align=1)

    return number(types.int64, number_type), codegen


@intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    """array[at : at + LANES] as a vector."""
    kind = Vector(array.dtype)

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(kind)
        pointer = element_pointer(context, builder, array, args[0], args[1], vector)
        return builder.load(pointer, align=array.dtype.bitwidth // 8)

    return kind(array, types.int64), codegen


@intrinsic
def store(_: Any, array: Any, at: Any, values: Any) -> Any:
    """array[at : at + LANES] = values"""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = element_pointer(context, builder, array, args[0], args[1], args[2].type)
        builder.store(args[2], pointer, align=array.dtype.bitwidth // 8)
        return context.get_dummy_value()

    return types.void(array, types.int64, Vector(array.dtype)), codegen


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for the cache line of the array's `index`-th element, counted flat."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        element = _first_element(context, builder, signature, args)
        address = builder.bitcast(element, cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _I32(0), _I32(3), _I32(1)])
        return context.get_dummy_value()

    return types.void(array, types.uint64), codegen


@intrinsic
def add_pair(_: Any, array: Any, index: Any, first: Any, second: Any) -> Any:
    """array[index] += first and array[index + 1] += second, as one 128-bit add of int64s."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        cell = element_pointer(context, builder, array, args[0], args[1], _PAIR)
        pair = builder.insert_element(_PAIR(None), args[2], _I32(0))
        pair = builder.insert_element(pair, args[3], _I32(1))
        builder.store(builder.add(builder.load(cell, align=8), pair), cell, align=8)
        return context.get_dummy_value()

    return types.void(array, types.uint64, types.int64, types.int64), codegen


@intrinsic
def as_float(_: Any, bits: Any) -> Any:
    floats = shaped_like(bits, types.float64)
    signature = floats(shaped_like(bits, types.int64))
    return signature, lambda c, builder, s, args: builder.bitcast(args[0], c.get_value_type(floats))


@intrinsic
def as_int(_: Any, value: Any) -> Any:
    return types.int64(types.float64), lambda c, b, s, args: b.bitcast(args[0], _I64)


@intrinsic
def fma(_: Any, x: Any, y: Any, z: Any) -> Any:
    """x * y + z, fused where the processor can: alike in a loop's vector body and its tail."""
    floats = shaped_like(x, types.float64)
    name = f"llvm.fmuladd.v{LANES}f64" if isinstance(x, Vector) else "llvm.fmuladd.f64"

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(args[0].type, [args[0].type] * 3)
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)

    return floats(floats, floats, floats), codegen


@intrinsic
def atomic_add(_: Any, array: Any, index: Any, amount: Any) -> Any:
    """Add to an int64 and return its old value."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        element = _first_element(context, builder, signature, args)
        return builder.atomic_rmw("add", element, args[2], "acq_rel")

    return types.int64(array, types.int64, types.int64), codegen


@intrinsic
def atomic_load(_: Any, array: Any, index: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(_first_element(context, builder, signature, args), "acquire", 8)

    return types.int64(array, types.int64), codegen


@intrinsic
def atomic_store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        element = _first_element(context, builder, signature, args)
        builder.store_atomic(args[2], element, "release", 8)
        return context.get_dummy_value()

    return types.void(array, types.int64, types.int64), codegen


@intrinsic
def yield_cpu(_: Any) -> Any:
    name = "SwitchToThread" if sys.platform == "win32" else "sched_yield"

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(_I32, [])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [])
        return context.get_dummy_value()

    return types.void(), codegen
