"""The histogram splitter: its memory, and the calls that grow one tree with it."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from nboost.data.binning import bin_features, bin_like
from nboost.data.mostly_constant import skip_usual_codes
from nboost.kernels import hist_splitter as tasks
from nboost.kernels.bin_search import Search, scan_feature, search_features, sort_levels
from nboost.kernels.bins import MAX_BINS, Bins, run_starts
from nboost.kernels.grower import grow
from nboost.kernels.histogram import Histograms, build_dense, build_uniform
from nboost.kernels.lanes import CELL_STRIDE
from nboost.kernels.partition import Partition, label_rows, move_rows
from nboost.kernels.pool import make_pool
from nboost.kernels.rows import Pairs
from nboost.kernels.scan import LIMB_CHANNELS
from nboost.kernels.simd import LANES
from nboost.kernels.sparse_histogram import build_sparse
from nboost.kernels.struct import Bytes, Indices, Ints, aligned_zeros
from nboost.kernels.tree import SPLIT, Tree
from nboost.training.config import Config
from nboost.training.folds import signal_of
from nboost.training.scored import Scored

_KEPT_BYTES = 2**28
_CACHE_BYTES = 2**24
_PARTS_BYTES = 2**26
_MIN_PART_ROWS = 1024
_CELLS_BETWEEN_PAUSES = 2e8
CATEGORY_SMOOTHING = 10.0


class HistGrower:
    def __init__(self, scored: Scored, config: Config, bins: Bins | None) -> None:
        self.team, self.cluster, data = scored.team, scored.cluster, scored.data
        signal = partial(signal_of, scored)
        bins = bins or bin_features(
            data.features, data.level_counts, config.max_bin, self.team, self.cluster, signal
        )
        if not bins.spread:
            bins = skip_usual_codes(bins, config.colsample_bytree or 1.0, self.team.threads)
        self.bins, self._n_entry_tiles = bins, len(bins.entries.row_starts)
        self.coding, self._slack = self.bins.coding, config.split_slack or 0.0

    def router(self, other: Scored, leaf: NDArray[np.uint32]) -> Callable[[], None]:
        bins = bin_like(other.data.features, self.coding, self.team)
        partition = self._make_partition(bins, other.cuts, np.empty(0, np.uint8), leaf, False)
        return lambda: self.team.run(label_rows, partition, other.n_shards)

    def _make_partition(
        self, bins: Bins, cuts: Ints, in_bag: Bytes, leaf: Indices, grows_tree: bool
    ) -> Partition:
        return Partition(
            tree=self.tree,
            bins=bins,
            cuts=cuts,
            in_bag=in_bag,
            bagged=grows_tree,
            leaf=leaf,
            order=np.empty((2, len(leaf)), np.uint32),
            spans=np.zeros((len(cuts) - 1, len(self.tree.buds) + LANES, 2), np.int64),
            sides=aligned_zeros((len(cuts) - 1, MAX_BINS), np.uint32),
            follow=0 if grows_tree else move_rows.address,
        )

    def attach(self, tree: Tree, pairs: Pairs) -> None:
        self.tree, rows = tree, pairs.rows
        self._n_shards = len(rows.cuts) - 1
        self._partitions = [
            self._make_partition(self.bins, rows.cuts, rows.in_bag, rows.leaf, grows_tree)
            for grows_tree in ((True, False) if rows.in_bag.size else (True,))
        ]
        self._histograms = self._make_histograms(pairs)
        self._features = np.empty(0, np.int64)
        n_features, tile = len(self.coding.columns), self.bins.tile
        self._tile_bounds = np.arange(0, n_features + tile, tile)
        self._splitter = tasks.HistSplitter(
            board=self.team.board,
            routines=tasks.Routines(
                begin_batch=tasks.begin_batch.address,
                finish_batch=tasks.finish_batch.address,
                prepare_shard=tasks.prepare_shard.address,
                search_job=tasks.search_job.address,
                move_rows=move_rows.address,
                search_features=search_features.address,
            ),
            search=self._make_search(),
            layout=self._lay_out_memory(limbs=1),
            jobs=np.zeros(tree.max_batch, tasks.JOB),
            tile_starts=self._features,
        )

    def _make_histograms(self, pairs: Pairs) -> Histograms:
        bins, starts = self.bins, run_starts(self.coding)
        self._widest_tile = int(np.diff(starts[: -1 : bins.tile], append=starts[-1]).max())
        n_words = 2 * self._widest_tile if self._n_entry_tiles else bins.tile * CELL_STRIDE
        return Histograms(
            partition=self._partitions[0],
            pairs=pairs,
            memory=np.empty(0),
            run_starts=starts,
            cells=aligned_zeros((self.team.threads, n_words), np.int64),
        )

    def _make_search(self) -> Search:
        threads = self.team.threads
        return Search(
            histograms=self._histograms,
            candidates=np.zeros((threads, 2 * self.tree.max_batch + 1), SPLIT),  # one to pad
            scan_feature=scan_feature.address,
            sort_levels=sort_levels.address if self.coding.is_set.any() else 0,
            smoothing=CATEGORY_SMOOTHING,
            slack=self._slack,
            gains=aligned_zeros((threads, MAX_BINS), np.float64),
            extra=aligned_zeros((threads, 4 * LANES), np.float64),
            sorted_runs=aligned_zeros((threads, 2 * LIMB_CHANNELS * MAX_BINS), np.float64),
            keys=aligned_zeros((threads, MAX_BINS), np.int64),
            levels=aligned_zeros((threads, MAX_BINS + LANES), np.int64),
        )

    def grow(self) -> None:
        tree, splitter = self.tree, self._splitter
        if self._histograms.limbs != (limbs := 2 if tree.fine_unit else 1):
            splitter.layout = self._lay_out_memory(limbs)
        if self._features is not tree.choice.features:
            self._features = tree.choice.features
            starts = set(self._features.searchsorted(self._tile_bounds).tolist())
            splitter.tile_starts = np.array(sorted(starts))
        splitter.layout.kept.free_all()
        self._choose_build()
        tree.n_nodes = tree.first_new = tree.n_queued = 0
        self._search_batches()
        for partition in self._partitions:
            if partition.leaf is not (leaf := self._histograms.pairs.rows.leaf):
                partition.leaf = leaf
            self.team.run(label_rows, partition, self._n_shards)

    def _choose_build(self) -> None:
        pairs = self._histograms.pairs
        uniform = pairs.a == 0 and not pairs.rows.weights.size and not self.tree.fine_unit
        build = build_uniform if uniform else build_dense
        self._splitter.routines.build = (build_sparse if self._n_entry_tiles else build).address
        if uniform:
            self._histograms.row_d = round(pairs.b * pairs.d_scale)

    def _search_batches(self) -> None:
        budget = _CELLS_BETWEEN_PAUSES / len(self._features)
        while grow(self.tree, tasks.find_splits.address, self._splitter.address, budget):
            pass

    def _lay_out_memory(self, limbs: int) -> tasks.Layout:
        """Pages that are never touched cost nothing, so the limits here can be generous."""
        histograms, threads, alone = self._histograms, self.team.threads, self.cluster.size == 1
        n_bins, n_features = int(histograms.run_starts[-1]), len(self.coding.columns)
        size, tile_size = (cells * LIMB_CHANNELS * limbs for cells in (n_bins, self._widest_tile))
        n_parted = min(4 * threads, _PARTS_BYTES // (8 * size * self._n_shards))
        has_many_tiles = max(self._n_entry_tiles, n_features / (8 * self.bins.tile)) >= threads
        if not alone:
            n_parted = 2 * self.tree.max_batch
        elif self._n_shards == 1 or self.bins.spread or has_many_tiles:
            n_parted = 0  # the tiles alone keep every thread busy
        n_kept = min(len(self.tree.buds) // 2 + 1, _KEPT_BYTES // (8 * size))
        rows_per_bin = 1 if 8 * size * n_kept <= _CACHE_BYTES else 4  # worth a trip to memory
        scratch_origin = n_parted * self._n_shards * size
        first_kept = scratch_origin + threads * tile_size
        histograms.memory = aligned_zeros(first_kept + n_kept * size, np.float64)
        histograms.limbs = limbs
        return tasks.Layout(
            size=size,
            tile_size=tile_size,
            scratch_origin=scratch_origin,
            parted=np.zeros(n_parted, np.int64),
            kept=make_pool(first_kept + size * np.arange(n_kept)[::-1], len(self.tree.buds)),
            min_kept_rows=rows_per_bin * n_bins / n_features if alone else 0.0,
            min_parted_rows=_MIN_PART_ROWS * self._n_shards if alone else 0.0,
        )
