"""Raw scores and leaves for rows of features."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nboost.data.features import DenseFeatures, Features
from nboost.kernels.walk import Leaves
from nboost.model.fences import MAX_TREE_NODES
from nboost.model.forest import Forest
from nboost.model.sieve import Sieve
from nboost.model.walker import Walker

Scores = NDArray[np.float64]

_NO_SCORES, _NO_LEAVES = np.empty((0, 0)), np.empty((0, 0), np.int32)
_STAGED_TREES = 32  # read the rows once for this many trees
_FEWEST_SIEVE_ROWS = 64, 256  # for small and for large trees: it always works on whole blocks
_COLUMNS_PER_TREE = 10  # past this, binning a matrix's columns costs more than the walks
_LARGE_ROWS, _LARGE_WALKS = 10_000, 1_000_000  # in one call or in many


class Predictor:
    """Keep one for each forest. It prepares on first use, and any number of threads may call it.

    A score is the base score, plus the margin, plus each tree in order. So a row gets the same
    bits alone or in a batch, on any number of threads.
    """

    def __init__(self, forest: Forest) -> None:
        self.forest, self._base = forest, forest.base_scores[:, None]
        self._n_columns = int(forest.feature_columns.max(initial=-1)) + 1
        leaves_per_tree = len(forest.nodes) // (2 * forest.n_trees or 1)
        self._fewest_rows = int(np.clip(leaves_per_tree, *_FEWEST_SIEVE_ROWS))
        self._rows = 0  # so far, in batches that the sieve could take

    def raw(self, features: Features, n_jobs: int | None, margin: Scores | None = None) -> Scores:
        """Shape (K, n), as `margin` is."""
        scores = self._start(features, margin)
        self._add_trees(features, n_jobs, scores, _NO_LEAVES)
        return scores

    def raw_of_few(self, matrix: NDArray[Any]) -> Scores:
        """As `raw`, for 1 to FEW_ROWS rows of floats that have all the model's columns."""
        scores = self._base.copy() if len(matrix) == 1 else self._base.repeat(len(matrix), 1)
        self._walker.run_few(matrix, scores, _NO_LEAVES)
        return scores

    def leaves(self, features: Features, n_jobs: int | None) -> NDArray[np.int32]:
        """Shape (n, trees): the node that each row reaches, counted from its tree's root."""
        leaves = np.empty((features.n_rows, self.forest.n_trees), np.int32)
        self._add_trees(features, n_jobs, _NO_SCORES, leaves)
        return leaves

    def staged(
        self, features: Features, n_jobs: int | None, margin: Scores | None = None
    ) -> Iterator[Scores]:
        """A new (K, n) array after each round."""
        forest, scores = self.forest, self._start(features, margin)
        width = forest.values.shape[1]
        for first in range(0, forest.n_trees, _STAGED_TREES):
            part = forest.trees(first, first + _STAGED_TREES)
            leaves = Predictor(part).leaves(features, n_jobs)
            for tree, score in enumerate(part.tree_scores):
                values = part.values[part.tree_starts[tree] :]
                scores[score : score + width] += values.take(leaves[:, tree], 0).T
                if (first + tree + 1) % forest.trees_per_round == 0:
                    yield scores.copy()

    def __reduce__(self) -> tuple[type, tuple[Forest]]:
        return Predictor, (self.forest,)  # what it has prepared holds addresses

    def _start(self, features: Features, margin: Scores | None) -> Scores:
        scores = self._base.repeat(features.n_rows, 1)
        if margin is not None:
            scores += margin
        return scores

    def _add_trees(
        self, features: Features, n_jobs: int | None, scores: Scores, leaves: Leaves
    ) -> None:
        if features.n_columns < self._n_columns:
            raise ValueError(f"the model reads {self._n_columns} columns, not {features.n_columns}")
        is_batch = features.n_rows >= self._fewest_rows
        if is_batch and isinstance(features, DenseFeatures) and self._sieve_pays(features):
            self._sieve.run(features, n_jobs, scores, leaves)
        else:
            self._walker.run(features, n_jobs, scores, leaves)

    def _sieve_pays(self, features: DenseFeatures) -> bool:
        """The sieve is many times as fast, but must be prepared, and at first compiled."""
        forest = self.forest
        most_read = min(len(forest.feature_columns), len(forest.nodes) // 2)
        if (
            isinstance(features.values, np.ndarray)
            and most_read > _COLUMNS_PER_TREE * forest.n_trees
        ):
            return False
        self._rows += features.n_rows
        enough_walks = max(_LARGE_WALKS, 8 * len(forest.nodes))
        if self._rows < _LARGE_ROWS or self._rows * forest.n_trees < enough_walks:
            return False
        return bool(np.diff(forest.tree_starts).max() <= MAX_TREE_NODES)

    @cached_property
    def _walker(self) -> Walker:
        return Walker(self.forest)

    @cached_property
    def _sieve(self) -> Sieve:
        return Sieve(self.forest)
