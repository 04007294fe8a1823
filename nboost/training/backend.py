"""All the work that touches every training row, as the CPU does it.

The loop and the fitter see only these methods and their small results, so another device is
another class like this one.
"""

import itertools
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nboost.kernels import probe as probes
from nboost.kernels.bins import Bins
from nboost.kernels.fixed_point import limb_bits
from nboost.kernels.jit import routine
from nboost.kernels.rows import (
    BLOCK,
    N_TOTALS,
    Bag,
    Pairs,
    Rows,
    Update,
    add_leaf_values,
    derive,
    draw_bag,
    quantise,
    quantise_plain,
    sweep,
)
from nboost.kernels.struct import aligned_zeros
from nboost.model.predictor import Predictor
from nboost.training.config import Config
from nboost.training.growers import make_grower
from nboost.training.growth import blank_tree
from nboost.training.scored import Scored
from nboost.training.widening import Widener

if TYPE_CHECKING:
    from nboost.cuda.backend import CudaBackend

Backend: TypeAlias = "CpuBackend | CudaBackend"

_PADDING = 16  # words after each shard's results, so that threads share no cache line


def make_backend(scored: Scored, config: Config, bins: Bins | None) -> Backend:
    if config.device == "cuda":
        from nboost.cuda.backend import CudaBackend

        return CudaBackend(scored, config, bins)
    return CpuBackend(scored, config, bins)


class CpuBackend:
    predictor = Predictor

    def __init__(self, scored: Scored, config: Config, bins: Bins | None = None) -> None:
        data, shards = scored.data, scored.n_shards
        self.scored, self.team = scored, scored.team
        self._grower = make_grower(scored, config, bins)
        self.coding = self._grower.coding
        self.bins: Bins | None = getattr(self._grower, "bins", None)  # exact splits have none
        self.tree = blank_tree(config, self.coding.columns, scored.total_rows)
        self.values = np.zeros(len(self.tree.buds))  # by node, for `add_tree`
        self._leaves = np.zeros(scored.scores.shape, np.uint32)
        self._round_values = np.zeros((len(scored.scores), len(self.values)))
        sampled = (config.subsample or 1.0) < 1
        streams = scored.pointwise and len(scored.scores) == 1
        if streams:
            scored.size_outputs(0)
        self._rows = Rows(
            batch=scored.batch,
            trial=scored.blank_batch(self.team.threads * BLOCK + _PADDING),
            streams=streams,
            weights=np.empty(0) if data.weights is None else data.weights,
            in_bag=np.ones(data.n_rows if sampled else 0, np.uint8),
            leaf=self._leaves[0],
            cuts=scored.cuts,
            first_row=scored.first_row,
            derivatives=scored.derivatives.address if scored.pointwise else 0,
            extremes=np.zeros((shards, len(scored.scores) + _PADDING, 3), np.int64),
        )
        self._bag = Bag(rows=self._rows, share=config.subsample or 1.0)
        self.pairs = Pairs(
            rows=self._rows,
            words=aligned_zeros((1, 2 * data.n_rows), np.int64),
            totals=np.zeros((shards, N_TOTALS + _PADDING), np.int64),
        )
        self._filled: tuple[float, ...] | None = None  # the recipe of the last streamed pairs
        self._grower.attach(self.tree, self.pairs)
        self._updates = self._updates_of(scored, self._leaves)
        self._watched: list[tuple[Callable[[], None], list[Update]]] = []

    def _updates_of(self, scored: Scored, leaves: Iterable[NDArray[np.uint32]]) -> list[Update]:
        return [
            Update(scores=scores, leaf=leaf, values=values, cuts=scored.cuts)
            for scores, leaf, values in zip(scored.scores, leaves, self._round_values, strict=False)
        ]

    def watch(self, other: Scored) -> None:
        """Keep the scores of other rows up to date too."""
        leaf = np.zeros(other.data.n_rows, np.uint32)
        updates = self._updates_of(other, itertools.repeat(leaf))
        self._watched.append((self._grower.router(other, leaf), updates))

    def draw_bag(self, key: int) -> None:
        self._bag.key = key
        self.team.run(draw_bag, self._bag, self.scored.n_shards)

    def derive(self) -> NDArray[np.int64]:
        """Work out g and h. Returns their extremes, (score, 3): see kernels/rows.py.

        With one score they go straight into pairs, by the last tree's recipe. That is nearly always
        the next tree's too, because scales are powers of two, so g and h need not be stored.
        """
        scored, rows = self.scored, self._rows
        if not scored.pointwise:
            scored.run(scored.derivatives)
        rows.extremes.fill(0)
        self._sweep(derives=True, quantises=rows.streams and self._filled is not None)
        return np.maximum.reduce(rows.extremes)[:-_PADDING]

    def store_derivatives(self) -> None:
        """Keep g and h in `scored.batch`, from this round on."""
        if self._rows.streams:
            self._rows.streams = False
            self.scored.size_outputs(self.scored.data.n_rows)
            self._sweep(derives=True, quantises=False)

    def _recipe(self) -> tuple[float, ...]:
        """All that can vary: a second score or limb, or |h|, is never streamed."""
        pairs = self.pairs
        return pairs.a, pairs.b, pairs.g_scale, pairs.d_scale

    def _sweep(self, derives: bool, quantises: bool) -> None:
        pairs, rows = self.pairs, self._rows
        pairs.derive, pairs.quantise = derive.address if derives else 0, 0
        if quantises:
            plain = not (pairs.limb or rows.weights.size or rows.in_bag.size)
            pairs.quantise = (quantise_plain if plain else quantise).address
            pairs.totals.fill(0)
        self.team.run(sweep, pairs, self.scored.n_shards)
        self._filled = self._recipe() if quantises and rows.streams else None

    @cached_property
    def _widener(self) -> Widener:
        return Widener(self.scored)

    def widen(self) -> tuple[float, float] | None:
        self.store_derivatives()
        return self._widener.widen()

    def quantise(self) -> NDArray[np.int64]:
        """Fill a limb as `pairs` says. Returns its five totals: see kernels/rows.py."""
        pairs = self.pairs
        if pairs.limb == len(pairs.words):  # most fits never need the fine one
            coarse, pairs.words = pairs.words, aligned_zeros((2, pairs.words.size), np.int64)
            pairs.words[:1] = coarse
            self.probe.listed = pairs.words[0].view(np.uint32)
        if pairs.limb or pairs.absolute:  # such trees take several sweeps
            self.store_derivatives()
        if self._filled != self._recipe():
            self._sweep(derives=self._rows.streams, quantises=True)
        return np.add.reduce(pairs.totals)[:N_TOTALS]

    def grow(self) -> None:
        if len(self._leaves) > 1:
            self._rows.leaf = self._leaves[self.pairs.score]
        self._grower.grow()

    @cached_property
    def probe(self) -> probes.Probe:
        scored, capacity, threads = self.scored, len(self.tree.buds), self.team.threads
        return probes.Probe(
            rows=self._rows,
            terms=aligned_zeros((threads, BLOCK), np.float64),
            listed=self.pairs.words[0].view(np.uint32),  # a grown tree is done with its pairs
            n_listed=np.zeros(scored.n_shards, np.int64),
            active=np.zeros(capacity, np.uint8),
            steps=np.zeros(capacity),
            scales=np.zeros(capacity),
            limbs=aligned_zeros((scored.n_shards, 2 * capacity + _PADDING), np.int64),
            limit=2.0 ** limb_bits(scored.total_rows),
        )

    def probe_leaves(self, measure: routine, loss: routine | None = None) -> NDArray[np.int64]:
        """Sum a measure over the rows of the probe's active leaves. Returns two limbs a node."""
        if measure is probes.denominators:
            self.store_derivatives()
        probe = self.probe
        probe.measure, probe.loss = measure.address, loss.address if loss else 0
        self.team.run(probes.probe_leaves, probe, self.scored.n_shards)
        return np.add.reduce(probe.limbs[:, : 2 * probe.n_nodes])

    def add_tree(self, score: int) -> None:
        """Add `values` to the scores.

        The training scores wait for the round's last tree, so that the safeguard sees each tree
        at the scores that its gradients came from.
        """
        n_nodes = self.tree.n_nodes
        self._round_values[score, :n_nodes] = self.values[:n_nodes]
        due = self._updates.copy() if score == len(self._updates) - 1 else []
        for route, updates in self._watched:
            route()
            due.append(updates[score])
        for update in due:
            self.team.run(add_leaf_values, update, len(update.cuts) - 1)
