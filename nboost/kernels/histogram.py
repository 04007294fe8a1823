"""Adding a node's rows up by bin."""

from typing import Any

from nboost.kernels.fixed_point import to_float
from nboost.kernels.intrinsics import load, prefetch, store
from nboost.kernels.jit import U, inline, routine
from nboost.kernels.lanes import CELL_STRIDE, add_to_cells
from nboost.kernels.partition import Partition, place_of
from nboost.kernels.rows import COUNT_BITS, Pairs
from nboost.kernels.scan import LIMB_CHANNELS
from nboost.kernels.simd import LANES, filled, slide, unzip
from nboost.kernels.struct import Bytes, Floats, Indices, Ints, Ints2, Struct
from nboost.kernels.tree import ROWS, D, G

MAX_COUNT = 2**COUNT_BITS - 1  # rows that can be added before their count overflows
AHEAD = 24


class Histograms(Struct):
    """A histogram is a run (see scan.py) for each feature, somewhere in `memory`."""

    partition: Partition
    pairs: Pairs
    memory: Floats
    run_starts: Ints  # (features + 1,): widths, padded to whole vectors and added up
    cells: Ints2  # scratch (thread, feature of a tile * CELL_STRIDE); zero between uses
    limbs: int = 1
    row_d: float = 0.0  # for `build_uniform`


@inline
def run_place(histograms: Histograms, origin: int, feature: int) -> tuple[int, int]:
    """Where the feature's run starts in `memory`, and its width."""
    start = histograms.run_starts[feature]
    width = histograms.run_starts[feature + 1] - start
    return origin + start * LIMB_CHANNELS * histograms.limbs, width


@inline
def next_rows(
    partition: Partition, node: int, room: int, shard: int, used: int
) -> tuple[tuple[int, slice], int, int, int]:
    """The place of up to `room` more of the node's rows; then the three arguments, moved on."""
    side, span = place_of(partition, node, shard)
    start = span.start + used
    count = min(room, span.stop - start)
    shard, used = (shard + 1, 0) if start + count == span.stop else (shard, used + count)
    return (side, slice(start, start + count)), room - count, shard, used


@inline
def _add_row(
    row: int, words: Ints, codes: Bytes, stride: int, chosen: int, cells: Ints, uniform: bool
) -> None:
    g, at = words[row * U(2)], row * U(stride)
    if uniform:
        add_to_cells(cells, codes, at, chosen, ((g << COUNT_BITS) + 1,))
    else:
        add_to_cells(cells, codes, at, chosen, (g, words[row * U(2) + U(1)]))


@inline
def _fetch_row(row: int, words: Ints, codes: Bytes, stride: int) -> None:
    prefetch(codes, row * U(stride))
    prefetch(words, row * U(2))


@inline
def _add_rows(
    rows: Indices, words: Ints, codes: Bytes, stride: int, chosen: int, cells: Ints, uniform: bool
) -> None:
    last = U(rows.size - 1)
    if rows.size and rows[last] - rows[0] == last:  # adjacent, as at the root: nothing to look up
        for row in range(U(rows[0]), U(rows[last]) + U(1)):
            _add_row(row, words, codes, stride, chosen, cells, uniform)
        return
    for row in rows[:AHEAD]:
        _fetch_row(U(row), words, codes, stride)
    for place in range(U(rows.size)):
        _fetch_row(U(rows[min(place + U(AHEAD), last)]), words, codes, stride)
        _add_row(U(rows[place]), words, codes, stride, chosen, cells, uniform)


@inline
def _add_up(values: Any, earlier: tuple[Any, Any, Any]) -> tuple[Any, Any, Any]:
    """The values; their sums with those two lanes back; and running sums of every other lane.

    `earlier` is the result for the vector before.
    """
    twos = values + slide(earlier[0], values, 2)
    return values, twos, earlier[2] + (twos + slide(earlier[1], twos, 4))


@inline
def _take(cells: Ints, at: int) -> Any:
    words = load(cells, at)
    store(cells, at, 0)
    return words


@inline
def unpack(cells: Ints, run: Floats, width: int, keep: bool, uniform: bool, row_d: float) -> None:
    """Clear the cells, and store their running sums in `run`, or with `keep` add them to it."""
    words = filled(0)
    sums = words, words, words
    for code in range(0, width, LANES):
        if uniform:
            before, words = words, _take(cells, code)
            sums = _add_up(words + slide(before, words, 1), sums)
            g, rows = to_float(sums[2] >> COUNT_BITS), to_float(sums[2] & MAX_COUNT)
            d = rows * row_d
        else:
            low = _add_up(_take(cells, 2 * code), sums)
            sums = _add_up(_take(cells, 2 * code + LANES), low)
            whole_g, counted = unzip(low[2], sums[2])
            g, d = to_float(whole_g), to_float(counted >> COUNT_BITS)
            rows = to_float(counted & MAX_COUNT)
        at_g, at_d, at_rows = G * width + code, D * width + code, ROWS * width + code
        if keep:
            g, d, rows = g + load(run, at_g), d + load(run, at_d), rows + load(run, at_rows)
        store(run, at_g, g)
        store(run, at_d, d)
        store(run, at_rows, rows)


@inline
def _build(
    histograms: Histograms,
    node: int,
    origin: int,
    features: Ints,
    shard: int,
    cells: Ints,
    uniform: bool,
) -> None:
    partition, bins = histograms.partition, histograms.partition.bins
    tile = features[0] // bins.tile
    codes, chosen = bins.by_row[tile][features[0] - tile * bins.tile :], 0
    for feature in features:
        chosen |= 1 << (feature - features[0])
    last_shard = len(partition.spans) - 1 if shard < 0 else shard
    for limb in range(histograms.limbs):
        words, current, used, keep = histograms.pairs.words[limb], max(shard, 0), 0, False
        while current <= last_shard:
            room = MAX_COUNT
            while room and current <= last_shard:
                place, room, current, used = next_rows(partition, node, room, current, used)
                _add_rows(partition.order[place], words, codes, bins.stride, chosen, cells, uniform)
            for feature in features:
                start, width = run_place(histograms, origin, feature)
                run = histograms.memory[start + limb * LIMB_CHANNELS * width :]
                own_cells = cells[(feature - features[0]) * CELL_STRIDE :]
                unpack(own_cells, run, width, keep, uniform, histograms.row_d)
            keep = True


@routine
def build_dense(
    histograms: Histograms, node: int, origin: int, first: int, end: int, shard: int, thread: int
) -> None:
    """Build the node's runs for the tree's features first:end, which share a tile.

    Uses the rows of one shard, or of all if `shard` is -1.
    """
    features = histograms.partition.tree.choice.features[first:end]
    _build(histograms, node, origin, features, shard, histograms.cells[thread], False)


@routine
def build_uniform(
    histograms: Histograms, node: int, origin: int, first: int, end: int, shard: int, thread: int
) -> None:
    """The same when every row's d is `row_d`: the count then gives D, and a cell is one word."""
    features = histograms.partition.tree.choice.features[first:end]
    _build(histograms, node, origin, features, shard, histograms.cells[thread], True)
