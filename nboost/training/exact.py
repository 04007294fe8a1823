"""The exact splitter: its memory, and the calls that grow one tree with it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nboost.kernels import exact_splitter as tasks
from nboost.kernels.bins import MAX_BINS
from nboost.kernels.exact_lists import Exact
from nboost.kernels.exact_scan import SCRATCH, scan_pairs
from nboost.kernels.exact_search import search_feature, search_levels
from nboost.kernels.exact_source import RawWalk, Source, walk_raw_rows
from nboost.kernels.grower import grow
from nboost.kernels.jit import routine
from nboost.kernels.pruning import Pruned, prune_small_gains
from nboost.kernels.rows import Pairs
from nboost.kernels.struct import Struct
from nboost.kernels.team import Team
from nboost.kernels.tree import SPLIT, Tree
from nboost.training.presort import Lists, code_levels, presort, raw_source
from nboost.training.scored import Scored

_CELLS_BETWEEN_PAUSES = 1e7
_CATEGORY_SMOOTHING = 10.0  # the histogram splitter's, so that both order levels alike


def exact_splitter(
    tree: Tree, source: Source, lists: Lists, team: Team, min_slices: int = 1, **rest: Any
) -> Exact:
    """`rest` gives the fields of Exact on which boosting and CART differ."""
    slices = max(tasks.SLICES_PER_THREAD * team.threads, min_slices)
    return Exact(
        board=team.board,
        tree=tree,
        source=source,
        starts=lists.starts,
        stops=lists.starts[1:].copy(),
        has_missing=lists.has_missing,
        offsets=np.zeros(len(tree.buds), np.int64),
        candidates=np.zeros(2 * tree.max_batch * min(slices, len(lists.has_missing)), SPLIT),
        cuts=np.empty((team.threads, 2 * MAX_BINS + 16), np.int64),
        route_task=tasks.route_job.address,
        search_task=tasks.search_slice.address,
        search_feature=search_feature.address,
        search_levels=search_levels.address if len(source.coding.tables) else 0,
        min_slices=min_slices,
        **rest,
    )


def grow_fully(exact: Exact, find_splits: routine, state: Struct) -> None:
    tree, address = exact.tree, find_splits.address
    tree.n_nodes = tree.first_new = tree.n_queued = 0
    budget = _CELLS_BETWEEN_PAUSES / len(tree.choice.features)

    def carry_on() -> None:
        while grow(tree, address, state.address, budget):
            pass

    if len(exact.leaf) <= budget:
        return carry_on()
    # Even one node is too long a wait for Ctrl-C, so this thread stays free to hear it.
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()  # start it idle: a thread interrupted at its start is not joined
        try:
            growing = pool.submit(carry_on)
            while not growing.done():  # a signal that comes just before a wait does not end it
                wait([growing], timeout=0.01)
            growing.result()
        except BaseException:
            exact.abandoned = True
            raise


def prune(tree: Tree, min_gain: float, leaf: NDArray[np.uint32]) -> NDArray[np.int64]:
    """Prune, and move the rows to their new leaves. Returns each old node's new place."""
    places = np.empty(tree.n_nodes, np.int64)
    prune_small_gains(Pruned(tree=tree, places=places), min_gain)
    if tree.n_nodes < len(places):
        leaf[:] = places[leaf]
    return places


class ExactGrower:
    def __init__(self, scored: Scored) -> None:
        if scored.cluster.size > 1:
            raise ValueError("tree_method='exact' needs all the rows on one machine; use 'hist'.")
        self._team, self._features = scored.team, scored.data.features
        self.coding = code_levels(self._features, scored.data.level_counts)

    def attach(self, tree: Tree, pairs: Pairs) -> None:
        team, rows, source = self._team, pairs.rows, raw_source(self._features, self.coding)
        lists = presort(self._features, self.coding, team.threads)
        # Gamma prunes afterwards, so a weak split stays if it leads to a strong one.
        self._gamma, tree.limits.min_gain = tree.limits.min_gain, 0.0
        self._exact = exact_splitter(
            tree,
            source,
            lists,
            team,
            presorted=lists.entries,
            entries=np.empty_like(lists.entries),
            in_bag=rows.in_bag,
            leaf=rows.leaf,
            words=pairs.words,
            scratch=np.empty((team.threads, SCRATCH)),
            smoothing=_CATEGORY_SMOOTHING,
            leading_classes=np.empty((0, 1), np.int64),
            is_cart=False,
            scan=scan_pairs.address,
        )
        self._exact.criterion = self._exact.address
        self._pairs, self._rows = pairs, rows
        self._out_of_bag = RawWalk(
            tree=tree, source=source, skipped=rows.in_bag, cuts=rows.cuts, leaf=rows.leaf
        )

    def grow(self) -> None:
        exact = self._exact
        exact.leaf = self._out_of_bag.leaf = self._rows.leaf  # each score has its own
        exact.words = self._pairs.words  # it gains a limb when one is first needed
        grow_fully(exact, tasks.find_exact_splits, exact)
        if self._gamma:
            prune(exact.tree, self._gamma, exact.leaf)
        if exact.in_bag.size:
            self._team.run(walk_raw_rows, self._out_of_bag, len(self._rows.cuts) - 1)

    def router(self, other: Scored, leaf: NDArray[np.uint32]) -> Callable[[], None]:
        walk = RawWalk(
            tree=self._exact.tree,
            source=raw_source(other.data.features, self.coding),
            skipped=np.empty(0, np.uint8),
            cuts=other.cuts,
            leaf=leaf,
        )
        return lambda: self._team.run(walk_raw_rows, walk, other.n_shards)
