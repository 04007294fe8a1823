"""The innermost steps of binning and of growing a tree, written as LLVM code.

LLVM does not unroll or vectorise these loops by itself. They use its portable vector types, so
it still picks the instructions for each processor.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from nboost.kernels.bins import MAX_BINS, MAX_TILE
from nboost.kernels.intrinsics import element_pointer
from nboost.kernels.simd import LANES

CELL_STRIDE = 2 * MAX_BINS + 8  # not a power of two, or all features would share cache sets
CODES_PER_LOAD = 4
_I8, _I32, _I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)

# For each pattern of left-going lanes: those lanes in order, then the others in reverse.
_ORDERS = np.array(
    [
        sorted(range(LANES), key=lambda lane: lane if pattern >> lane & 1 else 2 * LANES - lane)
        for pattern in range(2**LANES)
    ],
    np.uint8,
)


@intrinsic
def add_to_cells(_: Any, cells: Any, codes: Any, at: Any, chosen: Any, words: Any) -> Any:
    """Add one row to a tile's histogram. With w = len(words), for each set bit f of `chosen`:

    cells[f * CELL_STRIDE + w * codes[at + f] :][:w] += words
    """
    cell = ir.VectorType(_I64, words.count) if words.count > 1 else _I64

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        parts, bits = cgutils.unpack_tuple(builder, args[4]), args[3]
        addend = parts[0] if cell is _I64 else cell(None)
        for lane, part in enumerate(parts if cell is not _I64 else ()):
            addend = builder.insert_element(addend, part, _I32(lane))

        def add(first: int, offset: int, loaded: Any) -> None:
            code = builder.and_(builder.lshr(loaded, _I64(8 * offset)), _I64(255))  # little-endian
            word = builder.mul(code, _I64(words.count))
            word = builder.add(word, _I64((first + offset) * CELL_STRIDE))
            pointer = element_pointer(context, builder, cells, args[0], word, cell)
            builder.store(builder.add(builder.load(pointer, align=8), addend), pointer, align=8)

        def load(first: int) -> Any:
            place = builder.add(args[2], _I64(first))
            pointer = element_pointer(context, builder, codes, args[1], place, _I32)
            return builder.zext(builder.load(pointer, align=1), _I64)

        def has(mask: int) -> Any:
            return builder.icmp_unsigned("==", builder.and_(bits, _I64(mask)), _I64(mask))

        done = builder.append_basic_block()
        for first in range(0, MAX_TILE, CODES_PER_LOAD):
            with builder.if_else(has((2**CODES_PER_LOAD - 1) << first), likely=True) as (
                every,
                some,
            ):
                with every:
                    loaded = load(first)
                    for offset in range(CODES_PER_LOAD):
                        add(first, offset, loaded)
                with some:
                    loaded = load(first)
                    for offset in range(CODES_PER_LOAD):
                        with builder.if_then(has(1 << first + offset), likely=True):
                            add(first, offset, loaded)
                    rest = builder.lshr(bits, _I64(first + CODES_PER_LOAD))
                    with builder.if_then(builder.icmp_unsigned("==", rest, _I64(0)), likely=True):
                        builder.branch(done)
        builder.branch(done)
        builder.position_at_end(done)
        return context.get_dummy_value()

    return types.void(cells, codes, types.uint64, types.uint64, words), codegen


@intrinsic
def count_below(_: Any, array: Any, at: Any, value: Any) -> Any:
    """How many of the 2 * LANES floats from array[at] on are less than `value`."""
    size = 2 * LANES
    vector = ir.VectorType(ir.DoubleType(), size)

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = element_pointer(context, builder, array, args[0], args[1], vector)
        floats = builder.load(pointer, align=8)
        copies = builder.insert_element(vector(None), args[2], _I32(0))
        copies = builder.shuffle_vector(copies, copies, ir.VectorType(_I32, size)(None))
        below = builder.bitcast(builder.fcmp_ordered("<", floats, copies), ir.IntType(size))
        return builder.ctpop(builder.zext(below, _I64))

    return types.int64(array, types.int64, types.float64), codegen


@intrinsic
def part_lanes(
    _: Any, source: Any, at: Any, pattern: Any, target: Any, front: Any, back: Any
) -> Any:
    """Move LANES rows from source[at:] to the two ends of `target`. Returns how many went left.

    Rows whose bit is set in `pattern` go upward from `front`, the others downward from `back`.
    LANES places are written at each end, so the ends must be at least 2 * LANES apart.
    """
    rows, lanes = ir.VectorType(_I32, LANES), ir.VectorType(_I8, LANES)

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        table = ir.Constant(ir.ArrayType(_I8, _ORDERS.size), bytearray(_ORDERS.tobytes()))
        table = context.insert_unique_const(builder.module, ".lane_orders", table)
        entry = builder.gep(table, [_I64(0), builder.mul(args[2], _I64(LANES))])
        order = builder.load(builder.bitcast(entry, lanes.as_pointer()), align=1)
        order = builder.zext(order, rows)
        read = element_pointer(context, builder, source, args[0], args[1], rows)
        values, moved = builder.load(read, align=4), rows(None)
        for lane in map(_I32, range(LANES)):
            value = builder.extract_element(values, builder.extract_element(order, lane))
            moved = builder.insert_element(moved, value, lane)
        for place in (args[4], builder.sub(args[5], _I64(LANES - 1))):
            write = element_pointer(context, builder, target, args[3], place, rows)
            builder.store(moved, write, align=4)
        return builder.ctpop(args[2])

    index = types.uint64
    return index(source, index, index, target, index, index), codegen
