"""Rows in small blocks, shared between threads: memory stays flat and Ctrl-C prompt."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nboost.data.features import Features, SparseFeatures
from nboost.kernels.team import thread_count

Block = tuple[int, NDArray[np.float64]]

_CACHED_VALUES = 1 << 15  # a dense block is read once for each tree, so it should stay in the cache
_SPREAD_VALUES = 1 << 18  # separate columns cost a call each, for every block
_SPARSE_VALUES = 1 << 20  # most of a sparse block is never touched
_MIN_DENSE_ROWS = 32
_FLOAT64 = np.dtype(np.float64)


def share_rows(
    work: Callable[[int, int], None], n_rows: int, step: int, n_jobs: int | None
) -> None:
    """Call work(start, stop) for each `step` rows."""
    if n_rows <= step:
        work(0, n_rows)
        return
    starts = iter(range(0, n_rows, step))
    threads = min(thread_count(n_jobs), -(-n_rows // step))

    def take_turns() -> None:
        try:
            for start in starts:
                work(start, min(start + step, n_rows))
        finally:
            for _ in starts:  # after a failure or Ctrl-C, leave nothing for the others to begin
                pass

    with ThreadPoolExecutor(threads) as pool:
        helpers = [pool.submit(take_turns) for _ in range(threads - 1)]
        take_turns()
        for helper in helpers:
            helper.result()


def dense_blocks(
    features: Features, columns: NDArray[np.int64], start: int, stop: int
) -> Iterator[Block]:
    """(first row, its block of the sorted `columns`), each valid until the next is drawn."""
    if isinstance(features, SparseFeatures):
        yield from _sparse_blocks(features.values, columns, start, stop)
        return
    values = features.values
    size = _CACHED_VALUES if isinstance(values, np.ndarray) else _SPREAD_VALUES
    step = max(size // features.n_columns, _MIN_DENSE_ROWS)
    for first in range(start, stop, step):
        last = min(first + step, stop)
        if isinstance(values, np.ndarray):
            yield first, matrix_block(values[first:last], columns)
        else:
            yield first, _stack([values[column][first:last] for column in columns], last - first)


def matrix_block(matrix: NDArray[Any], columns: NDArray[np.int64]) -> NDArray[np.float64]:
    """A copy of the sorted `columns`, so that one compiled kernel serves every type and layout."""
    if len(columns) == matrix.shape[1]:
        return matrix.astype(_FLOAT64, "C")
    return matrix.take(columns, 1).astype(_FLOAT64, copy=False)


def _stack(columns: list[NDArray[Any]], n_rows: int) -> NDArray[np.float64]:
    block = np.empty((n_rows, len(columns)))
    for slot, column in enumerate(columns):
        block[:, slot] = (
            column if column.dtype.kind == "f" else np.where(column < 0, np.nan, column)
        )
    return block


def _sparse_blocks(
    matrix: Any, columns: NDArray[np.int64], start: int, stop: int
) -> Iterator[Block]:
    """One block of zeros is written and wiped again, so the cost follows the stored entries."""
    step = max(min(_SPARSE_VALUES // (len(columns) + 1), stop - start, 1024), 1)
    block = np.zeros((step, len(columns)))
    with_end = np.append(columns, -1)
    for first in range(start, stop, step):
        bounds = matrix.indptr[first : min(first + step, stop) + 1]
        entries = slice(bounds[0], bounds[-1])
        slots = np.searchsorted(columns, matrix.indices[entries])
        is_read = with_end[slots] == matrix.indices[entries]
        rows = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
        cells = rows[is_read], slots[is_read]
        block[cells] = matrix.data[entries][is_read]
        yield first, block[: len(bounds) - 1]
        block[cells] = 0.0
