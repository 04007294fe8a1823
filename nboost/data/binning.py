"""From features to bins."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from nboost.data.categories import LevelFeature, Signal, level_features
from nboost.data.cluster import Cluster
from nboost.data.features import DenseFeatures, Features, SparseFeatures
from nboost.kernels.binning import BLOCK, Coder, Sample, choose_thresholds, code_rows
from nboost.kernels.bins import MAX_BINS, MAX_TILE, Bins, Coding
from nboost.kernels.struct import aligned_zeros
from nboost.kernels.team import Team

_LINE = 64  # spare bytes after a tile, whose codes are read several at a time
_SORTED_AT_ONCE = 2**18  # values
_CELLS_PER_TASK = 2**16
_CELLS_FOR_THREADS = 2**17


class Store(Protocol):
    """Where the codes of some rows are made and kept."""

    def fill(self, chosen: NDArray[np.int64], only_values: Any) -> NDArray[np.uint8]:
        """Code the chosen features. Returns `Coder.surprised`."""

    def overwrite(self, feature: int, codes: NDArray[np.uint8]) -> None: ...


AnyStore = TypeVar("AnyStore", bound=Store)


class _HostStore:
    def __init__(self, features: DenseFeatures, team: Team, coding: Coding) -> None:
        self._features, self._team = features, team
        self.bins = _blank_bins(coding, features.n_rows, by_row=True)

    def fill(self, chosen: NDArray[np.int64], only_values: Any) -> NDArray[np.uint8]:
        return _code(self._features, self.bins, chosen, only_values, self._team)

    def overwrite(self, feature: int, codes: NDArray[np.uint8]) -> None:
        bins = self.bins
        tile, place = divmod(feature, bins.tile)
        bins.by_column[feature] = bins.by_row[tile, place :: bins.stride][: len(codes)] = codes


def bin_features(
    features: Features,
    level_counts: Sequence[int | None],
    max_bin: int,
    team: Team,
    cluster: Cluster,
    signal: Callable[[], Signal] | None = None,
) -> Bins:
    if isinstance(features, SparseFeatures):
        from nboost.data.sparse_binning import bin_sparse

        return bin_sparse(features, max_bin, team)
    store = partial(_HostStore, features, team)
    return code_features(store, features, level_counts, max_bin, team, cluster, signal).bins


def code_features(
    make_store: Callable[[Coding], AnyStore],
    features: DenseFeatures,
    level_counts: Sequence[int | None],
    max_bin: int,
    team: Team,
    cluster: Cluster,
    signal: Callable[[], Signal] | None,
) -> AnyStore:
    """Choose thresholds from a sample, and again for any feature whose rare values it missed."""
    columns, categorical = level_features(features, level_counts, cluster, signal)
    coding = _blank_coding(columns, categorical)
    rows = cluster.sample_rows(features.n_rows)
    only_values = np.full((len(coding.columns), MAX_BINS), np.nan)
    choose = partial(_choose, coding, only_values, max_bin)
    _choose_from_sample(choose, features.sample(rows), coding, team, cluster)
    store = make_store(coding)
    surprised = store.fill(np.arange(len(coding.columns)), only_values)
    again = np.flatnonzero(cluster.max(surprised))
    for feature in again.tolist():
        column = features.column(coding.columns[feature])
        rare = np.unique(cluster.concatenate(_rare_values(column, only_values[feature])))
        choose(np.append(cluster.concatenate(column[rows]), rare)[None], np.array([feature]))
    if len(again):
        store.fill(again, only_values)
    for feature, made in categorical.items():
        if made.training_codes is not None:
            store.overwrite(feature, made.training_codes)
    return store


def _choose(
    coding: Coding, only_values: Any, max_bin: int, values: Any, chosen: NDArray[np.int64]
) -> None:
    """Set the thresholds of the chosen features from their rows of `values`, which it spoils."""
    values.sort()
    sample = Sample(
        values=values.astype(np.float64, copy=False).ravel(),
        starts=np.arange(len(values) + 1) * values.shape[1],
        more_zeros=np.zeros(len(values), np.int64),
        features=chosen,
        counts=np.empty(values.shape[1], np.int64),
        coding=coding,
        only_values=only_values.ravel(),
    )
    choose_thresholds(sample, max_bin)


def _choose_from_sample(
    choose: Callable[..., None], sample: DenseFeatures, coding: Coding, team: Team, cluster: Cluster
) -> None:
    def work(chosen: NDArray[np.int64]) -> None:
        choose(cluster.concatenate(_by_column(sample, coding.columns[chosen])), chosen)

    numeric = np.flatnonzero(np.diff(coding.table_starts) == 0)
    n_values = cluster.locate(sample.n_rows)[1] * len(numeric)
    parallel = cluster.size == 1 and n_values > _CELLS_FOR_THREADS
    n_chunks = min(max(-(-n_values // _SORTED_AT_ONCE), team.threads * parallel), len(numeric))
    chunks = np.array_split(numeric, n_chunks) if n_chunks else []
    with ThreadPoolExecutor(team.threads) as pool:
        list((pool.map if parallel else map)(work, chunks))


def bin_like(features: Features, coding: Coding, team: Team) -> Bins:
    """Bin other rows with the training rows' coding, so that trees can route them."""
    if isinstance(features, SparseFeatures):
        from nboost.data.sparse_binning import bin_sparse_like

        return bin_sparse_like(features, coding, team)
    bins = _blank_bins(coding, features.n_rows, by_row=False)
    unchecked = np.empty((0, MAX_BINS))
    _code(features, bins, np.arange(len(coding.columns)), unchecked, team)
    return bins


def _by_column(features: DenseFeatures, columns: NDArray[np.int64]) -> NDArray[Any]:
    """A new (columns, rows) array."""
    values = features.values
    if isinstance(values, np.ndarray) and columns[-1] - columns[0] == len(columns) - 1:
        return values[:, columns[0] : columns[-1] + 1].T.copy()
    return np.array([features.column(column) for column in columns])


def _rare_values(column: NDArray[Any], only_values: NDArray[np.float64]) -> NDArray[Any]:
    """All that a feature of few values had not shown; of any other, NaN and the infinities."""
    if np.isnan(only_values[0]):
        return np.unique(column[~np.isfinite(column)])
    distinct = np.unique(column)
    return distinct[~np.isin(distinct, only_values)]


def _blank_coding(columns: NDArray[np.int64], categorical: dict[int, LevelFeature]) -> Coding:
    """Complete for categorical features; numeric ones still lack their thresholds."""
    n_bins, sizes = np.zeros((2, len(columns)), np.int64)
    is_set = np.zeros(len(columns), np.uint8)
    for feature, made in categorical.items():
        n_bins[feature], sizes[feature], is_set[feature] = made.n_bins, len(made.table), made.kind
    return Coding(
        columns=columns,
        n_bins=n_bins,
        has_missing_bin=np.minimum(is_set, 1),
        is_set=is_set,
        threshold_starts=np.arange(len(columns) + 1) * MAX_BINS,
        thresholds=np.full(len(columns) * MAX_BINS, np.inf),
        table_starts=np.append(0, np.cumsum(sizes)),
        tables=np.concatenate([np.empty(0, np.uint8), *(f.table for f in categorical.values())]),
    )


def _blank_bins(coding: Coding, n_rows: int, by_row: bool) -> Bins:
    n_features = len(coding.columns)
    n_tiles = -(-n_features // MAX_TILE)
    tile = -(-n_features // n_tiles)
    stride = 1 << (tile - 1).bit_length()  # so that no row straddles two cache lines
    return Bins(
        coding=coding,
        by_column=np.empty((n_features, n_rows), np.uint8),
        by_row=aligned_zeros((n_tiles if by_row else 0, n_rows * stride + _LINE), np.uint8),
        tile=tile,
        stride=stride,
    )


def _code(
    features: DenseFeatures,
    bins: Bins,
    chosen: NDArray[np.int64],
    only_values: NDArray[np.float64],
    team: Team,
) -> NDArray[np.uint8]:
    coder = Coder(
        source=features.columns,
        bins=bins,
        features=chosen,
        only_values=only_values.ravel(),
        surprised=np.zeros(len(only_values), np.uint8),
        values=aligned_zeros((team.threads, BLOCK), np.float64),
        codes=aligned_zeros((team.threads, BLOCK), np.int64),
        rows_per_task=BLOCK * max(1, _CELLS_PER_TASK // (BLOCK * len(chosen))),
    )
    team.run(code_rows, coder, -(-features.n_rows // coder.rows_per_task))
    return coder.surprised
