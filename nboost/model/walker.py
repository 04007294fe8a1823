"""A forest made ready for the kernels that follow one row at a time."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nboost.data.features import Features
from nboost.kernels.routing import LEAF, NO_SET
from nboost.kernels.struct import Floats2
from nboost.kernels.walk import STEP, Leaves, Routes, walk
from nboost.model.blocks import dense_blocks, matrix_block, share_rows
from nboost.model.forest import Forest

FEW_ROWS = 32
_WALKS_IN_A_TASK = 1 << 16  # about a millisecond, which repays starting a thread
_MAX_USUAL_DEPTH = 12  # the counts of rows in a model file may be anything
_ALWAYS_LEFT = {"slot": LEAF, "code_set": NO_SET, "threshold": np.inf, "detail": True}


class Walker:
    def __init__(self, forest: Forest) -> None:
        nodes = forest.nodes
        is_split = nodes["feature"] != LEAF
        read = forest.feature_columns[nodes["feature"][is_split]]
        self.columns, slots = np.unique(read, return_inverse=True)
        steps = np.empty(len(nodes), STEP)
        steps["threshold"], steps["code_set"] = nodes["threshold"], nodes["code_set"]
        steps["slot"][is_split] = slots
        steps["left"] = nodes["left"] + forest.node_roots
        is_numeric = nodes["code_set"] == NO_SET
        steps["detail"] = np.where(is_numeric, nodes["missing_left"], nodes["feature"])
        leaves = np.flatnonzero(~is_split)
        for name, value in _ALWAYS_LEFT.items():
            steps[name][leaves] = value
        steps["left"][leaves] = leaves
        shared = "tree_starts", "tree_scores", "values", "code_sets", "table_starts", "tables"
        arrays = {name: np.ascontiguousarray(getattr(forest, name)) for name in shared}
        usual_depth = _usual_depth(forest, is_split) if len(self.columns) else 0
        self.routes = Routes(steps=steps, usual_depth=usual_depth, **arrays)
        self._task_rows = max(_WALKS_IN_A_TASK // (forest.n_trees + 1), FEW_ROWS)

    def run(self, features: Features, n_jobs: int | None, scores: Floats2, leaves: Leaves) -> None:
        """Add the trees to `scores`, or if that is empty fill `leaves`."""
        values = features.values
        if 0 < features.n_rows <= FEW_ROWS and isinstance(values, np.ndarray):
            self.run_few(values, scores, leaves)
        else:
            work = functools.partial(self._run_rows, features, scores, leaves)
            share_rows(work, features.n_rows, self._task_rows, n_jobs)

    def run_few(self, matrix: NDArray[Any], scores: Floats2, leaves: Leaves) -> None:
        """As `run`, for 1 to FEW_ROWS rows: they need no blocks and no threads."""
        walk(self.routes.address, matrix_block(matrix, self.columns), 0, scores, leaves)

    def _run_rows(
        self, features: Features, scores: Floats2, leaves: Leaves, start: int, stop: int
    ) -> None:
        for first, rows in dense_blocks(features, self.columns, start, stop):
            walk(self.routes.address, rows, first, scores, leaves)


def _usual_depth(forest: Forest, is_split: NDArray[np.bool_]) -> int:
    """The mean length of the training rows' walks. It sets the speed alone, never the result."""
    rows = forest.nodes["rows"]
    mean = int(rows[is_split].sum()) / max(int(rows[forest.tree_starts[:-1]].sum()), 1)
    return min(max(round(mean), 1), _MAX_USUAL_DEPTH)
