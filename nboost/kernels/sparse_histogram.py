"""Adding a node's rows up by bin, from their entries. "Zero" is the code of all the rest."""

from nboost.kernels.histogram import AHEAD, MAX_COUNT, Histograms, next_rows, run_place, unpack
from nboost.kernels.intrinsics import add_pair, load, prefetch, store
from nboost.kernels.jit import U, inline, routine
from nboost.kernels.rows import COUNT_BITS
from nboost.kernels.scan import LIMB_CHANNELS
from nboost.kernels.simd import LANES
from nboost.kernels.struct import Floats, Indices, Ints


@inline
def _add_entries(
    rows: Indices, words: Ints, row_starts: Ints, places: Indices, cells: Ints
) -> tuple[int, int]:
    """Returns the two words summed over the rows."""
    last, total_g, total_d = U(rows.size - 1), 0, 0
    for place in range(U(rows.size)):
        ahead = U(rows[min(place + U(AHEAD), last)])
        prefetch(row_starts, ahead)
        prefetch(words, ahead * U(2))
        prefetch(places, row_starts[rows[min(place + U(AHEAD // 2), last)]])
        row = U(rows[place])
        g, d = words[row * U(2)], words[row * U(2) + U(1)]
        total_g, total_d = total_g + g, total_d + d
        for entry in range(U(row_starts[row]), U(row_starts[row + U(1)])):
            add_pair(cells, U(2) * U(places[entry]), g, d)
    return total_g, total_d


@inline
def _add_zeros(sums: Floats, zero_code: int, total: int) -> None:
    """The bin of zero gets whatever a channel's running sums leave of the total."""
    rest, aligned = total - sums[sums.size - 1], (zero_code + LANES - 1) & -LANES
    for code in range(U(zero_code), U(aligned)):
        sums[code] += rest
    for code in range(aligned, sums.size, LANES):
        store(sums, code, load(sums, code) + rest)


@routine
def build_sparse(
    histograms: Histograms, node: int, origin: int, first: int, end: int, shard: int, thread: int
) -> None:
    """As `build_dense`. A feature of too few entries to overflow a cell is unpacked only once."""
    partition, run_starts = histograms.partition, histograms.run_starts
    cells = histograms.cells[thread]
    bins, features = partition.bins, partition.tree.choice.features[first:end]
    entries, tile = bins.entries, features[0] // bins.tile
    tile_start = run_starts[tile * bins.tile]
    tile_end = run_starts[min((tile + 1) * bins.tile, run_starts.size - 1)]
    last_shard = len(partition.spans) - 1 if shard < 0 else shard
    for limb in range(histograms.limbs):
        words, current, used, keep = histograms.pairs.words[limb], max(shard, 0), 0, False
        total_g = total_d = total_rows = 0
        while current <= last_shard:
            room = MAX_COUNT
            while room and current <= last_shard:
                place, room, current, used = next_rows(partition, node, room, current, used)
                rows, row_starts = partition.order[place], entries.row_starts[tile]
                g, counted = _add_entries(rows, words, row_starts, entries.places, cells)
                total_g, total_d = total_g + g, total_d + (counted >> COUNT_BITS)
                total_rows += counted & MAX_COUNT
            totals, is_last = (total_g, total_d, total_rows), current > last_shard
            for feature in features:
                n_entries = entries.column_starts[feature + 1] - entries.column_starts[feature]
                if is_last or n_entries > MAX_COUNT:
                    start, width = run_place(histograms, origin, feature)
                    run = histograms.memory[start + limb * LIMB_CHANNELS * width :]
                    own = cells[2 * (run_starts[feature] - tile_start) :]
                    unpack(own, run, width, keep and n_entries > MAX_COUNT, False, 0.0)
                    for channel in range(LIMB_CHANNELS if is_last else 0):
                        sums = run[channel * width : (channel + 1) * width]
                        _add_zeros(sums, entries.zero_codes[feature], totals[channel])
            keep = True
        if features.size < bins.tile:  # the others' entries were added too
            for word in range(U(2 * (tile_end - tile_start))):
                cells[word] = 0
