"""Dense features that hold one value in most rows, as one-hot columns do.

Histograms are quicker to build from the other values alone, and come out the same.
"""

import numpy as np

from nboost.data.sparse_binning import list_by_row
from nboost.kernels.bins import Bins, Entries, run_starts

_SAMPLE_ROWS = 255
_TILE_BINS = 2**15  # their cells fit a core's own cache
_ENTRY_COST, _TILE_COST = 6.0, 16.0  # for each row, where adding a dense code costs 1


def skip_usual_codes(bins: Bins, column_share: float, threads: int) -> Bins:
    """Bins that list only unusual codes by row, if that pays when a tree has this share of them."""
    (n_features, n_rows), n_bins = bins.by_column.shape, int(run_starts(bins.coding)[-1])
    n_tiles = 1 if n_bins <= _TILE_BINS else threads * -(-n_bins // (_TILE_BINS * threads))
    most_entries = (column_share * n_features - _TILE_COST * n_tiles) / _ENTRY_COST
    if most_entries < 1 or n_rows < _SAMPLE_ROWS:
        return bins
    rows = np.random.default_rng(0).integers(n_rows, size=_SAMPLE_ROWS)
    sample = np.sort(bins.by_column[:, rows], kind="stable")
    usual = sample[:, _SAMPLE_ROWS // 2].copy()  # a code that most rows have is the median
    if np.count_nonzero(sample != usual[:, None]) > most_entries * _SAMPLE_ROWS:
        return bins
    listed = Bins(
        coding=bins.coding,
        by_column=bins.by_column,
        by_row=np.empty((0, 0), np.uint8),
        tile=-(-n_features // n_tiles),
        stride=0,
        entries=_unusual(bins, usual),
    )
    list_by_row(listed, n_rows)
    return listed


def _unusual(bins: Bins, usual: np.ndarray) -> Entries:
    columns = zip(bins.by_column, usual, strict=True)
    rows = [np.flatnonzero(codes != code).astype(np.uint32) for codes, code in columns]
    return Entries(
        column_starts=np.cumsum([0, *map(len, rows)]),
        rows=np.concatenate(rows),
        codes=np.concatenate(list(map(np.take, bins.by_column, rows))),
        zero_codes=usual,
    )
