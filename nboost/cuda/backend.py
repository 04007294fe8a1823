"""All the work that touches every training row, as the GPU does it: see training/backend.py."""

import inspect
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar, get_args

import numpy as np
from numpy.typing import NDArray

from nboost.cuda.device import Buffer, open_device, refuse
from nboost.cuda.features import DeviceBins
from nboost.cuda.grower import CudaGrower
from nboost.cuda.kernels import rows as kernels
from nboost.cuda.kernels.threads import Array
from nboost.cuda.predictor import CudaPredictor
from nboost.data.binning import code_features
from nboost.data.cluster import Cluster
from nboost.kernels import probe as probes
from nboost.kernels.bins import Bins
from nboost.kernels.fixed_point import limb_bits
from nboost.kernels.jit import routine
from nboost.kernels.rows import Pairs
from nboost.kernels.struct import Struct
from nboost.training.config import Config
from nboost.training.folds import signal_of
from nboost.training.growth import blank_tree
from nboost.training.scored import Scored
from nboost.training.widening import Widener

AnyStruct = TypeVar("AnyStruct", bound=Struct)
_MEASURES = {
    probes.denominators: kernels.DENOMINATORS,
    probes.slopes: kernels.SLOPES,
    probes.loss_changes: kernels.LOSS_CHANGES,
}


def _blank(kind: type[AnyStruct], **given: Any) -> AnyStruct:
    """Fields that are not given, and have no default, are empty or zero."""
    for name, annotation in inspect.get_annotations(kind).items():
        if name in given or name in kind._defaults:
            continue
        if layout := get_args(annotation)[1:]:
            given[name] = np.empty((0,) * layout[1], layout[0])
        else:
            given[name] = _blank(annotation) if issubclass(annotation, Struct) else 0
    return kind(**given)


class _Watched(NamedTuple):
    scored: Scored
    codes: Array
    scores: Array
    leaves: Array


class CudaBackend:
    """`pairs` and `probe` carry only settings and per-node arrays: their rows are on the device."""

    predictor = CudaPredictor

    def __init__(self, scored: Scored, config: Config, bins: Bins | None = None) -> None:
        if type(scored.cluster) is not Cluster:
            refuse("a cluster")
        data, device, shape = scored.data, open_device(), scored.scores.shape
        self.scored, self._device, self._share = scored, device, config.subsample or 1.0
        self._bins = self._code(config, bins)
        self.coding = self._bins.coding
        self.tree = blank_tree(config, self.coding.columns, scored.total_rows)
        capacity = len(self.tree.buds)
        self.values = np.zeros(capacity)
        self._round_values, self._round_nodes = np.zeros((capacity, shape[0])), 0
        self._rows = kernels.Rows(
            g=device.empty(shape, np.float64),
            h=device.empty(shape, np.float64),
            weights=device.upload(np.ones(1) if data.weights is None else data.weights),
            in_bag=device.upload(np.ones(data.n_rows if self._share < 1 else 1, np.uint8)),
            leaves=device.empty(shape, np.int32),
        )
        self._pairs = device.empty((2, data.n_rows, 2), np.int64)
        slack = config.split_slack or 0.0
        self._grower = CudaGrower(device, self._bins, self.tree, self._rows.in_bag, slack)
        self._extremes = Buffer(device, (shape[0], 3), np.int64)
        self._sums = Buffer(device, max(2 * capacity, 5), np.int64)
        self._nodes = Buffer(device, (capacity, 3), np.float64)
        self._values = Buffer(device, self._round_values.shape, np.float64)
        self._loss, self._widener = scored.compiled.scalar_source(), Widener(scored)
        self._watched: list[_Watched] = []
        self.pairs = _blank(Pairs)
        self.probe = _blank(
            probes.Probe,
            active=np.zeros(capacity, np.uint8),
            steps=np.zeros(capacity),
            scales=np.zeros(capacity),
            limit=2.0 ** limb_bits(scored.total_rows),
        )

    def _code(self, config: Config, bins: Bins | None) -> DeviceBins:
        scored, data = self.scored, self.scored.data
        features: Any = data.features  # sparse ones have been refused
        store = partial(DeviceBins, self._device, features)
        if bins:
            made = store(bins.coding)
            made.codes.copy_to_device(bins.by_column.T.copy())
            return made
        how = config.max_bin, scored.team, scored.cluster, partial(signal_of, scored)
        return code_features(store, features, data.level_counts, *how)

    @property
    def bins(self) -> Bins:
        """A copy on the host, for a warm start."""
        by_column = self._bins.codes.copy_to_host().T.copy()
        return _blank(Bins, coding=self.coding, by_column=by_column)

    @cached_property
    def _formula(self) -> kernels.Formula:
        """Sent at the first round, because a warm start sets the scores until then."""
        batch = self.scored.batch
        arrays = batch.y, batch.scores, batch.columns, batch.settings
        return kernels.Formula(*map(self._device.upload, arrays))

    def watch(self, other: Scored) -> None:
        device = self._device
        bins = DeviceBins(device, other.data.features, self.coding)
        bins.fill(np.arange(len(self.coding.columns)))
        leaves = device.empty(other.scores.shape, np.int32)
        self._watched.append(_Watched(other, bins.codes, device.upload(other.scores), leaves))

    def draw_bag(self, key: int) -> None:
        in_bag = self._rows.in_bag
        self._device.for_each(kernels.draw_bag, len(in_bag), in_bag, key, self._share)

    def derive(self) -> NDArray[np.int64]:
        found = self._extremes.put(np.zeros((len(self.scored.scores), 3), np.int64))
        self._for_rows(kernels.derive, self._formula, self._rows, found, loss=self._loss)
        return found.copy_to_host()

    def widen(self) -> tuple[float, float] | None:
        """The test takes a sample of h. The rare cure is the host's."""
        rows, sample = self._sample
        self._device.for_each(kernels.sample, len(rows), self._rows.h, rows, sample)
        if not self._widener.is_needed(sample.copy_to_host()):
            return None
        self.store_derivatives()
        largest = self._widener.widen()
        self._rows.g.copy_to_device(self.scored.batch.g)
        self._rows.h.copy_to_device(self.scored.batch.h)
        return largest

    @cached_property
    def _sample(self) -> tuple[Array, Array]:
        rows = np.arange(self.scored.data.n_rows)[self._widener.rows]
        return self._device.upload(rows), self._device.empty(len(rows), np.float64)

    def store_derivatives(self) -> None:
        batch = self.scored.batch
        self._formula.scores.copy_to_host(batch.scores)
        self._rows.g.copy_to_host(batch.g)
        self._rows.h.copy_to_host(batch.h)

    def quantise(self) -> NDArray[np.int64]:
        pairs, totals = self.pairs, self._sums.put(np.zeros(5, np.int64))
        blend = kernels.Blend(pairs.a, pairs.b, pairs.absolute)
        scales, place = (pairs.g_scale, pairs.d_scale, pairs.fine_scale), (pairs.score, pairs.limb)
        self._for_rows(kernels.quantise, self._rows, blend, scales, *place, self._pairs, totals)
        return totals.copy_to_host()

    def grow(self) -> None:
        self._grower.grow(self._pairs)
        self._grower.label(self._bins.codes, self._rows.leaves, self.pairs.score)

    def probe_leaves(self, measure: routine, loss: routine | None = None) -> NDArray[np.int64]:
        probe, count = self.probe, self.probe.n_nodes
        by_node = probe.active[:count], probe.steps[:count], probe.scales[:count]
        nodes = self._nodes.put(np.column_stack(by_node))
        limbs = self._sums.put(np.zeros(2 * count, np.int64))
        rows = self._formula, self._rows, kernels.Blend(probe.a, probe.b, probe.absolute)
        what = _MEASURES[measure], probe.score, probe.limit
        self._for_rows(kernels.probe_leaves, *rows, *what, nodes, limbs, loss=self._loss)
        return limbs.copy_to_host()

    def add_tree(self, score: int) -> None:
        """All scores wait for the round's last tree. Watched ones then go back to be measured."""
        n_nodes = self.tree.n_nodes
        self._round_values[:n_nodes, score] = self.values[:n_nodes]
        self._round_nodes = max(self._round_nodes, n_nodes)
        for other in self._watched:
            self._grower.label(other.codes, other.leaves, score)
        if score < len(self.scored.scores) - 1:
            return
        values = self._values.put(self._round_values[: self._round_nodes])
        self._for_rows(kernels.add_leaf_values, self._formula.scores, self._rows.leaves, values)
        for other in self._watched:
            arrays = other.scores, other.leaves, values
            self._device.for_each(kernels.add_leaf_values, len(other.codes), *arrays)
            other.scores.copy_to_host(other.scored.scores)

    def _for_rows(self, kernel: Array, *args: object, loss: str = "") -> None:
        self._device.for_each(kernel, self.scored.data.n_rows, *args, loss=loss)
