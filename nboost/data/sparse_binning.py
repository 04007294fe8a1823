"""From sparse features to bins, which stay sparse."""

from typing import Any

import numpy as np
import scipy.sparse

from nboost.data.features import SparseFeatures
from nboost.kernels.binning import BLOCK, STRETCH, Sample, choose_thresholds
from nboost.kernels.bins import MAX_BINS, Bins, Coding, Entries, run_starts
from nboost.kernels.sparse import EntryCoder, code_entries, spread_column
from nboost.kernels.struct import aligned_zeros
from nboost.kernels.team import Team

_TASKS_PER_THREAD = 8


def bin_sparse(features: SparseFeatures, max_bin: int, team: Team) -> Bins:
    """Every entry takes part in choosing thresholds. Empty columns get no feature."""
    matrix = features.values.tocsc()
    columns = np.flatnonzero(np.diff(matrix.indptr)) if matrix.nnz else np.zeros(1, np.int64)
    matrix = _select(matrix, columns)
    bins = _code(matrix, _learn_coding(matrix, columns, max_bin), team)
    n_tiles = min(team.threads, len(columns))
    bins.tile = -(-len(columns) // n_tiles)
    list_by_row(bins, features.n_rows)
    return bins


def bin_sparse_like(features: SparseFeatures, coding: Coding, team: Team) -> Bins:
    return _code(_select(features.values.tocsc(), coding.columns), coding, team)


def _select(matrix: Any, columns: Any) -> Any:
    return matrix if np.array_equal(columns, np.arange(matrix.shape[1])) else matrix[:, columns]


def _learn_coding(matrix: Any, columns: Any, max_bin: int) -> Coding:
    counts = np.diff(matrix.indptr).astype(np.int64)
    has_zeros = counts < matrix.shape[0]
    values = np.insert(matrix.data, matrix.indptr[:-1][has_zeros], 0.0)
    starts = np.append(0, np.cumsum(counts + has_zeros))
    for start, stop in zip(starts[:-1].tolist(), starts[1:].tolist(), strict=True):
        values[start:stop].sort()
    room = np.minimum(-(-(counts + 2) // STRETCH) * STRETCH, MAX_BINS)
    none = np.zeros((2, len(columns)), np.uint8)
    coding = Coding(
        columns=columns,
        n_bins=np.zeros(len(columns), np.int64),
        has_missing_bin=none[0],
        is_set=none[1],
        threshold_starts=np.append(0, np.cumsum(room)),
        thresholds=np.empty(room.sum()),
        table_starts=np.zeros(len(columns) + 1, np.int64),
        tables=np.empty(0, np.uint8),
    )
    sample = Sample(
        values=values,
        starts=starts,
        more_zeros=matrix.shape[0] - counts - has_zeros,
        features=np.arange(len(columns)),
        counts=np.empty(counts.max() + 1, np.int64),
        coding=coding,
        only_values=np.empty(room.sum()),
    )
    choose_thresholds(sample, max_bin)
    return coding


def _code(matrix: Any, coding: Coding, team: Team) -> Bins:
    entries = Entries(
        column_starts=matrix.indptr.astype(np.int64),
        rows=matrix.indices.astype(np.uint32),
        codes=np.empty(matrix.nnz, np.uint8),
        zero_codes=np.empty(matrix.shape[1], np.uint8),
    )
    bins = Bins(
        coding=coding,
        by_column=np.empty((1, matrix.shape[0]), np.uint8),
        by_row=np.empty((0, 0), np.uint8),
        tile=matrix.shape[1],
        stride=0,
        entries=entries,
        spread=spread_column.address,
    )
    n_tasks = _TASKS_PER_THREAD * team.threads
    codes = aligned_zeros((team.threads, BLOCK), np.int64)
    coder = EntryCoder(bins=bins, values=matrix.data, codes=codes, n_tasks=n_tasks)
    team.run(code_entries, coder, n_tasks)
    return bins


def list_by_row(bins: Bins, n_rows: int) -> None:
    entries, runs = bins.entries, run_starts(bins.coding)
    row_starts, places = [], []
    for first in range(0, len(runs) - 1, bins.tile):
        starts = entries.column_starts[first : first + bins.tile + 1]
        span, n_features = slice(starts[0], starts[-1]), len(starts) - 1
        offsets = (runs[first : first + n_features] - runs[first]).astype(np.uint32)
        cells = np.repeat(offsets, np.diff(starts)) + entries.codes[span]
        parts = cells, entries.rows[span].view(np.int32), starts - starts[0]
        by_row = scipy.sparse.csc_array(parts, (n_rows, n_features)).tocsr()
        row_starts.append(by_row.indptr + starts[0])
        places.append(by_row.data)
    entries.row_starts, entries.places = np.array(row_starts, np.int64), np.concatenate(places)
