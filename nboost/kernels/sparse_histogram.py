"""Adding a node's rows up by bin, when only their non-zero entries are stored."""

from nboost.kernels.histogram import AHEAD, MAX_COUNT, Histograms, next_rows, run_place, unpack
from nboost.kernels.intrinsics import add_pair, load, prefetch
from nboost.kernels.jit import U, inline, routine
from nboost.kernels.scan import LIMB_CHANNELS
from nboost.kernels.simd import LANES, filled, lane_sum, unzip
from nboost.kernels.struct import Indices, Ints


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


@routine
def build_sparse(
    histograms: Histograms, node: int, origin: int, first: int, end: int, shard: int, thread: int
) -> None:
    """As `build_dense`. The bin of zero gets whatever a feature's entries leave of the total."""
    partition, run_starts = histograms.partition, histograms.run_starts
    cells = histograms.cells[thread]
    bins, features = partition.bins, partition.tree.choice.features[first:end]
    entries, tile = bins.entries, features[0] // bins.tile
    tile_start = run_starts[tile * bins.tile]
    tile_end = run_starts[min((tile + 1) * bins.tile, run_starts.size - 1)]
    last_shard = len(partition.spans) - 1 if shard < 0 else shard
    for limb in range(histograms.limbs):
        words, current, used, keep = histograms.pairs.words[limb], max(shard, 0), 0, False
        while current <= last_shard:
            room, total_g, total_d = MAX_COUNT, 0, 0
            while room and current <= last_shard:
                place, room, current, used = next_rows(partition, node, room, current, used)
                rows, row_starts = partition.order[place], entries.row_starts[tile]
                g, d = _add_entries(rows, words, row_starts, entries.places, cells)
                total_g, total_d = total_g + g, total_d + d
            for feature in features:
                start, width = run_place(histograms, origin, feature)
                own = cells[2 * (run_starts[feature] - tile_start) :]
                sums = filled(0)
                for word in range(0, 2 * width, LANES):
                    sums = sums + load(own, word)
                g, d = unzip(sums, filled(0))
                add_pair(
                    own,
                    2 * entries.zero_codes[feature],
                    total_g - lane_sum(g),
                    total_d - lane_sum(d),
                )
                run = histograms.memory[start + limb * LIMB_CHANNELS * width :]
                unpack(own, run, width, keep, False, 0.0)
            if features.size < bins.tile:  # the others' entries were added too
                for word in range(U(2 * (tile_end - tile_start))):
                    cells[word] = 0
            keep = True
