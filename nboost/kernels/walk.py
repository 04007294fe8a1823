"""Prediction by walking from root to leaf: for any forest, and with next to no preparation."""

from typing import Annotated, Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array
from numpy.typing import NDArray

from nboost.kernels.jit import U, inline, kernel
from nboost.kernels.routing import LEAF, NO_SET, CodeSets, code_goes_left, number_goes_left
from nboost.kernels.struct import Bytes, Floats2, Ints, Struct

# What routing needs of a node, so that more of a forest fits in the cache.
# A leaf sends every value left, to itself, so a walk may step on without asking if it has ended.
STEP = np.dtype(
    [
        ("threshold", np.float64),
        ("slot", np.int32),  # the place of its column among those that the forest reads; or LEAF
        ("left", np.uint32),  # counted from the forest's first node
        ("code_set", np.int32),
        ("detail", np.int32),  # missing_left if numeric, else the feature
    ],
    align=True,
)
IN_FLIGHT = 128  # walks in flight: each waits on memory, so they advance in turn
_LATER_STEPS = 2  # between looks, for the walks that go beyond the usual depth
Leaves = Annotated[NDArray[np.int32], np.int32, 2]


class Routes(Struct):
    steps: Annotated[NDArray[Any], STEP, 1]
    tree_starts: Ints
    tree_scores: Ints
    values: Floats2
    code_sets: CodeSets
    table_starts: Ints
    tables: Bytes
    usual_depth: int  # steps before the first look for walks that have ended; 0 if nothing splits


@inline
def table_entry(level: float, size: int) -> int:
    """A level's place in a table of `size` codes, of which the last serves missing and unseen."""
    return int(level) if 0 <= level < size - 1 else size - 1


@inline
def goes_left(routes: Routes, step: Any, value: float) -> Any:
    if step.code_set == NO_SET:
        return number_goes_left(value, step.threshold, value != value, step.detail != 0)
    first = routes.table_starts[U(step.detail)]
    entry = first + table_entry(value, routes.table_starts[U(step.detail + 1)] - first)
    return code_goes_left(routes.tables[U(entry)], routes.code_sets[U(step.code_set)])


@intrinsic
def _routes_at(_: Any, address: Any) -> Any:
    """Numba takes longer to recognise a Struct argument than to walk dozens of trees."""
    return Routes._numba_type_(types.int64), lambda context, builder, signature, args: args[0]


@intrinsic
def _lanes(_: Any) -> Any:
    """An uninitialised index for each walk, on the stack so that no call need allocate scratch."""
    kind = types.Array(types.uint32, 1, "C")

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = cgutils.alloca_once(builder, context.get_data_type(kind.dtype), size=IN_FLIGHT)
        size, stride = (context.get_constant(types.intp, n) for n in (IN_FLIGHT, 4))
        array = context.make_array(kind)(context, builder)
        populate_array(array, data, [size], [stride], stride, None)
        return array._getvalue()

    return kind(), codegen


@kernel
def walk(address: int, rows: Floats2, first_row: int, scores: Floats2, leaves: Leaves) -> None:
    """Add each tree to `scores` (K, n), or if that is empty note its leaf in `leaves` (n, trees).

    `address` is that of the Routes. `rows` (block, slots) starts at `first_row` of the output.
    """
    routes = _routes_at(address)
    steps, values, n_trees = routes.steps, routes.values, len(routes.tree_scores)
    lane_tree, lane_row, lane_leaf = _lanes(), _lanes(), _lanes()
    moving_node, moving_row, moving_lane = _lanes(), _lanes(), _lanes()  # the walks under way
    tree = row = 0
    while tree < n_trees:
        count = 0
        while count < IN_FLIGHT and tree < n_trees:
            lane = U(count)
            lane_tree[lane] = tree
            lane_row[lane] = moving_row[lane] = row
            moving_node[lane] = routes.tree_starts[U(tree)]
            moving_lane[lane] = lane
            count += 1
            row += 1
            if row == len(rows):
                tree, row = tree + 1, 0
        moving, n_steps = count, routes.usual_depth
        while moving:
            turns = U(moving)
            for _ in range(n_steps):
                for turn in range(turns):
                    step = steps[moving_node[turn]]
                    slot = step.slot if step.slot > 0 else 0  # any slot will do for a leaf
                    value = rows[moving_row[turn], U(slot)]
                    moving_node[turn] = step.left + U(not goes_left(routes, step, value))
            moving, n_steps = 0, _LATER_STEPS
            for turn in range(turns):
                kept = U(moving)
                lane = moving_lane[kept] = moving_lane[turn]
                node = lane_leaf[lane] = moving_node[kept] = moving_node[turn]
                moving_row[kept] = moving_row[turn]
                moving += steps[node].slot != LEAF
        for v in range(values.shape[1] if len(scores) else 1):
            for lane in range(U(count)):
                leaf, its_tree = lane_leaf[lane], lane_tree[lane]
                its_row = U(first_row + lane_row[lane])
                if len(scores):
                    scores[U(routes.tree_scores[its_tree] + v), its_row] += values[leaf, U(v)]
                else:
                    leaves[its_row, its_tree] = leaf - routes.tree_starts[its_tree]
