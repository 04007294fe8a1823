"""Rows with their current raw scores, and the loss at those scores."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from nboost.data.cluster import Cluster, sample_part
from nboost.kernels.jit import routine
from nboost.kernels.loss_batch import LossBatch
from nboost.kernels.rows import LossPass, apply_loss
from nboost.kernels.struct import aligned_zeros
from nboost.kernels.team import Team
from nboost.losses import Loss
from nboost.training.dataset import Dataset

_MIN_SHARD_ROWS = 1024
_TASKS_PER_THREAD = 8  # groups differ in size


def even_cuts(count: int, parts: int) -> NDArray[np.int64]:
    return np.arange(parts + 1) * count // parts


class Scored:
    def __init__(
        self, data: Dataset, loss: Loss, n_scores: int, team: Team, cluster: Cluster
    ) -> None:
        self.data, self.loss, self.team, self.cluster = data, loss, team, cluster
        self.first_row, self.total_rows = cluster.locate(data.n_rows)
        self.pointwise, self.is_quadratic, self.link = (
            loss.scope == "row",
            loss.is_quadratic,
            loss.link,
        )
        self.total_weight: float = self.total_rows
        if data.weights is not None:
            self.total_weight = cluster.total(data.weights, self.total_rows)
        self.scores = np.zeros((n_scores, data.n_rows))
        self.n_shards = max(1, min(team.threads, data.n_rows // _MIN_SHARD_ROWS))
        self.cuts = task_cuts = even_cuts(data.n_rows, self.n_shards)
        self.compiled = loss.compile()
        self.derivatives, self.value = self.compiled.derivatives, self.compiled.value
        if self.pointwise:
            self.batch = self.compiled.batch(data.y, self.scores, data.columns)
        else:
            starts = data.group_starts
            self.batch = self.compiled.batch(
                data.y, self.scores, data.columns, starts, data.weights
            )
            n_groups = len(starts) - 1
            task_cuts = even_cuts(n_groups, min(n_groups, _TASKS_PER_THREAD * team.threads))
        self._pass = LossPass(batch=self.batch, cuts=task_cuts)

    @cached_property
    def is_in_units_of_y(self) -> bool:
        """Of the first score."""
        return self.loss.task == "regression" and self.link.name == "identity"

    @cached_property
    def sample(self) -> NDArray[np.int64] | slice:
        return sample_part(self.first_row, self.total_rows, self.data.n_rows)

    def blank_batch(self, n_rows: int) -> LossBatch:
        """Room to try the loss on copies of some rows. A loss over groups has no use for it."""
        if not self.pointwise:
            return self.batch
        blocks = [np.zeros((len(part), n_rows)) for part in (self.scores, self.data.columns)]
        return self.compiled.batch(np.zeros(n_rows), *blocks)

    def size_outputs(self, n_rows: int) -> None:
        """Room for the loss's value, g and h: for all the rows, or for none until a run."""
        batch, shape = self.batch, (len(self.scores), n_rows)
        if batch.g.shape != shape:
            batch.value = aligned_zeros(n_rows, np.float64)
            batch.g, batch.h = (aligned_zeros(shape, np.float64) for _ in "gh")

    def start_from(self, base_scores: NDArray[np.float64]) -> None:
        self.scores[:] = base_scores[:, None]
        if self.data.margin is not None:
            self.scores += self.data.margin

    def run(self, task: routine) -> None:
        """Run one of the loss's routines on every row."""
        self.size_outputs(self.data.n_rows)
        self._pass.loss = task.address
        self.team.run(apply_loss, self._pass, len(self._pass.cuts) - 1)

    def total(self, values: NDArray[np.float64]) -> float:
        """The weighted sum over all machines."""
        return self.cluster.total(self.data.weighted(values), self.total_rows)

    def mean_loss(self) -> float:
        self.run(self.value)
        if self.pointwise:
            return self.total(self.batch.value) / self.total_weight
        return self.cluster.total(self.batch.value, self.total_rows) / self.total_weight

    def predict(self) -> NDArray[np.float64]:
        names = (column.name for column in self.link.columns)
        return self.link.predict(self.scores, dict(zip(names, self.data.columns, strict=True)))

    def first_non_finite(self) -> str | None:
        """A description of the first row whose derivatives are NaN or infinite."""
        batch, data = self.batch, self.data
        wrong = np.flatnonzero(~(np.isfinite(batch.g) & np.isfinite(batch.h)).all(axis=0))
        if not len(wrong):
            return None
        row = wrong[0]
        shown = {"y": data.y[None], "f": self.scores, "g": batch.g, "h": batch.h}
        shown |= {c.name: v[None] for c, v in zip(self.link.columns, data.columns, strict=True)}
        values = ", ".join(f"{name} = {part[:, row].squeeze()}" for name, part in shown.items())
        place = self.first_row + row if data.row_ids is None else data.row_ids[row]
        return f"row {place} has {values}"
