"""Features as one-byte codes."""

import numpy as np

from nboost.kernels.simd import LANES
from nboost.kernels.struct import Bytes, Bytes2, Floats, Indices, Ints, Ints2, Struct

MAX_BINS = 256
MAX_TILE = 32  # features whose histograms are built in one pass over the rows
ORDERED, SET, DOUBTED_SET = range(3)  # the last has so many levels that its gain is discounted


class Coding(Struct):
    """How each feature's values become codes. Missing values take the feature's last code."""

    columns: Ints
    n_bins: Ints
    has_missing_bin: Bytes  # if not, missing values share the bin of the largest values
    is_set: Bytes  # ORDERED, or else its codes have no order and splits are sets of them
    threshold_starts: Ints  # (features + 1,): each has room for whole stretches (binning.py)
    thresholds: Floats  # a feature's code b holds values up to its b-th; padded with inf
    table_starts: Ints  # as in a Forest
    tables: Bytes


def run_starts(coding: Coding) -> Ints:
    """Where each feature's bins start in a histogram, when they are padded to whole vectors."""
    return np.append(0, np.cumsum(-(-coding.n_bins // LANES) * LANES))


class Entries(Struct):
    """A sparse matrix's entries, or a dense one's unusual codes, by column and by row."""

    column_starts: Ints = np.empty(0, np.int64)
    rows: Indices = np.empty(0, np.uint32)
    codes: Bytes = np.empty(0, np.uint8)
    zero_codes: Bytes = np.empty(0, np.uint8)  # by feature: the code of rows with no entry
    row_starts: Ints2 = np.empty((0, 0), np.int64)  # (tile, rows + 1), in `places`
    places: Indices = np.empty(0, np.uint32)  # each entry's bin, counted from the tile's first


class Bins(Struct):
    """The codes, twice: by column to route rows, and by row or as entries for histograms."""

    coding: Coding
    by_column: Bytes2  # (feature, row)
    by_row: Bytes2  # (tile, row * stride + feature in the tile); no tiles if not needed
    tile: int  # features in a tile
    stride: int
    entries: Entries = Entries()
    spread: int = 0  # for sparse features, the routine that puts one of them in by_column[0]
