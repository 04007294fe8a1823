"""The histogram splitter's work on one batch of nodes, cut into tasks for a team of threads.

A *job* is the root or a pair of siblings. The smaller sibling's histogram is built from its
rows; the larger's is what remains of the parent's, if that was kept. A job with many rows is
built shard by shard first. Any other is built, and at once searched, by a single task.
"""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from nboost.kernels.bin_search import Search, improves_on
from nboost.kernels.formulas import REFUSED
from nboost.kernels.histogram import Histograms, run_place
from nboost.kernels.intrinsics import address_of, call, fma, load, store
from nboost.kernels.jit import inline, routine
from nboost.kernels.pool import NOWHERE, Pool, hand_down, release, take
from nboost.kernels.scan import LIMB_CHANNELS, beats_rounding, node_to_scan
from nboost.kernels.simd import LANES, filled
from nboost.kernels.struct import Ints, Struct
from nboost.kernels.team import Board, run_tasks
from nboost.kernels.tree import NO_NODE, ROWS, Tree

JOB = np.dtype(
    [
        ("nodes", np.int64, 2),  # smaller, larger; NO_NODE where there is nothing to do
        ("subtract", np.int64),
        ("parts", np.int64, 2),  # origin of each node's first per-shard histogram, or NOWHERE
    ],
    align=True,
)
Jobs = Annotated[NDArray[Any], JOB, 1]


class Layout(Struct):
    """`memory` holds per-shard parts, then a scratch tile for each thread, then kept histograms."""

    size: int  # of one histogram
    tile_size: int
    scratch_origin: int
    parted: Ints  # the nodes that are built shard by shard
    kept: Pool  # of origins
    min_kept_rows: float  # for fewer, building again is quicker than a trip to memory
    min_parted_rows: float  # 0 on a cluster, where every part is summed over the machines
    n_parted: int = 0


class Routines(Struct):
    """Addresses."""

    begin_batch: int
    finish_batch: int
    prepare_shard: int
    search_job: int
    move_rows: int
    search_features: int
    build: int = 0


class HistSplitter(Struct):
    board: Board
    routines: Routines
    search: Search
    layout: Layout
    jobs: Jobs
    tile_starts: Ints  # in the tree's features; no tile is empty
    n_jobs: int = 0
    n_slices: int = 1  # of each tile, when there are too few jobs to go round


@inline
def _tree(splitter: HistSplitter) -> Tree:
    return splitter.search.histograms.partition.tree


@inline
def _n_shards(splitter: HistSplitter) -> int:
    return len(splitter.search.histograms.partition.spans)


@inline
def _worth_keeping(splitter: HistSplitter, node: int) -> bool:
    tree = _tree(splitter)
    has_searched_children = tree.buds[node].depth + 1 < tree.limits.max_depth
    return has_searched_children & (tree.sums[node, ROWS] >= splitter.layout.min_kept_rows)


@inline
def _plan_jobs(splitter: HistSplitter, first: int, end: int) -> float:
    """Choose which nodes are built and which subtracted. Returns the rows to be added up."""
    tree, kept, rows = _tree(splitter), splitter.layout.kept, 0.0
    splitter.n_jobs = 0
    for node in range(first, end):
        kept.held[node] = NOWHERE
    for left in range(first, end, 2):
        job, parent = splitter.jobs[splitter.n_jobs], tree.buds[left].parent
        smaller, larger, job.subtract = left, NO_NODE, False
        if parent != NO_NODE:
            swap = tree.sums[left, ROWS] > tree.sums[left + 1, ROWS]
            smaller, larger = left + swap, left + 1 - swap
            inherited = hand_down(kept, parent, larger)
            if not tree.buds[larger].open:
                continue  # then neither is the smaller
            job.subtract = inherited != NOWHERE
        job.nodes[0] = smaller if job.subtract or tree.buds[smaller].open else NO_NODE
        job.nodes[1] = larger
        splitter.n_jobs += 1
        for side in range(2 - job.subtract):
            node = job.nodes[side]
            if node != NO_NODE:
                rows += tree.sums[node, ROWS]
                if kept.n_free and _worth_keeping(splitter, node):
                    take(kept, node)
    return rows


@inline
def _plan_parts(splitter: HistSplitter, rows: float) -> None:
    tree, layout, capacity = _tree(splitter), splitter.layout, splitter.layout.parted.size
    least = max(layout.min_parted_rows, rows / capacity) if layout.min_parted_rows else 0.0
    layout.n_parted = 0
    for job in splitter.jobs[: splitter.n_jobs]:
        for side in range(2):
            node, job.parts[side] = job.nodes[side], NOWHERE
            built = node != NO_NODE and not (side and job.subtract)
            if built and layout.n_parted < capacity and tree.sums[node, ROWS] >= least:
                job.parts[side] = layout.n_parted * _n_shards(splitter) * layout.size
                layout.parted[layout.n_parted] = node
                layout.n_parted += 1


@routine
def prepare_shard(splitter: HistSplitter, shard: int, thread: int) -> None:
    """Move the shard's rows into the new nodes, and build its parts."""
    tree, histograms, tiles = _tree(splitter), splitter.search.histograms, splitter.tile_starts
    layout, routines = splitter.layout, splitter.routines
    call(routines.move_rows, histograms.partition, shard, tree.first_new, tree.n_nodes)
    for index in range(layout.n_parted):
        node, origin = layout.parted[index], (index * _n_shards(splitter) + shard) * layout.size
        for tile in range(tiles.size - 1):
            first, end = tiles[tile], tiles[tile + 1]
            call(routines.build, histograms, node, origin, first, end, shard, thread)


@inline
def _combine(
    histograms: Histograms, target: int, source: int, first: int, end: int, keep: bool, sign: float
) -> None:
    """target = (target if keep else 0) + sign * source, over the tree's features first:end."""
    memory = histograms.memory
    for feature in histograms.partition.tree.choice.features[first:end]:
        offset, width = run_place(histograms, 0, feature)
        into, other = target + offset, source + offset
        for cell in range(0, width * LIMB_CHANNELS * histograms.limbs, LANES):
            kept = load(memory, into + cell) if keep else filled(0.0)
            store(memory, into + cell, fma(load(memory, other + cell), sign, kept))


@inline
def _search_siblings(splitter: HistSplitter, job: Any, first: int, end: int, thread: int) -> None:
    search, tree, smaller_origin = splitter.search, _tree(splitter), 0
    histograms, layout, routines = search.histograms, splitter.layout, splitter.routines
    for side in range(2):
        node = job.nodes[side]
        if node == NO_NODE:
            continue
        origin = layout.kept.held[node]
        if origin == NOWHERE:
            skipped = run_place(histograms, 0, tree.choice.features[first])[0]
            origin = layout.scratch_origin + thread * layout.tile_size - skipped
        if side and job.subtract:
            _combine(histograms, origin, smaller_origin, first, end, True, -1.0)
        elif job.parts[side] != NOWHERE:
            for shard in range(_n_shards(splitter)):
                source = job.parts[side] + shard * layout.size
                _combine(histograms, origin, source, first, end, shard > 0, 1.0)
        else:
            call(routines.build, histograms, node, origin, first, end, -1, thread)
        smaller_origin = origin
        if tree.buds[node].open:
            call(routines.search_features, search, node, origin, first, end, thread)


@routine
def search_job(splitter: HistSplitter, task: int, thread: int) -> None:
    """A tile's tasks are neighbours, so that one thread does them while its codes are in cache."""
    tiles, slices = splitter.tile_starts, splitter.n_slices
    piece, job = task // splitter.n_jobs, splitter.jobs[task % splitter.n_jobs]
    tile, part = piece // slices, piece % slices
    span = tiles[tile + 1] - tiles[tile]
    first, end = tiles[tile] + span * part // slices, tiles[tile] + span * (part + 1) // slices
    if first < end:
        _search_siblings(splitter, job, first, end, thread)


@routine
def begin_batch(splitter: HistSplitter, first: int, end: int) -> None:
    _plan_parts(splitter, _plan_jobs(splitter, first, end))
    run_tasks(
        splitter.board, splitter.routines.prepare_shard, address_of(splitter), _n_shards(splitter)
    )


@routine
def finish_batch(splitter: HistSplitter, first: int, end: int) -> None:
    """Search the jobs, and give each node the best of its candidates."""
    tree, candidates, threads = _tree(splitter), splitter.search.candidates, splitter.board.threads
    n_tiles = splitter.tile_starts.size - 1
    splitter.n_slices = -(-threads // max(splitter.n_jobs * n_tiles, 1))
    for thread in range(threads):
        for index in range(end - first):
            candidates[thread, index].gain, candidates[thread, index].feature = 0.0, 0
    n_tasks = splitter.n_jobs * n_tiles * splitter.n_slices
    run_tasks(splitter.board, splitter.routines.search_job, address_of(splitter), n_tasks)
    for node in range(first, end):
        best = candidates[0, node - first]
        for thread in range(1, threads):
            other = candidates[thread, node - first]
            best = other if improves_on(best, other.gain, other.feature) else best
        if beats_rounding(best.gain, node_to_scan(tree, node).score):
            tree.splits[node] = best
        if tree.splits[node].gain == REFUSED or not _worth_keeping(splitter, node):
            release(splitter.layout.kept, node)


@routine
def find_splits(splitter: HistSplitter, first: int, end: int) -> None:
    call(splitter.routines.begin_batch, splitter, first, end)
    call(splitter.routines.finish_batch, splitter, first, end)
