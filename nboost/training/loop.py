"""The boosting loop."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from nboost.data.cluster import Cluster
from nboost.kernels.bins import Bins
from nboost.kernels.line_search import REACH
from nboost.kernels.rows import FLAT, LARGEST_G, LARGEST_H
from nboost.kernels.team import Team, thread_count
from nboost.losses import Loss
from nboost.metrics import Metric
from nboost.model.forest import Forest
from nboost.training.backend import make_backend
from nboost.training.builder import ForestBuilder
from nboost.training.config import Config
from nboost.training.dataset import Dataset
from nboost.training.evaluation import Evaluation, History
from nboost.training.first_run import prepare_kernels
from nboost.training.fitter import TreeFitter
from nboost.training.growth import BAG, draw_features, draw_key
from nboost.training.resuming import as_in_training, joined
from nboost.training.scored import Scored
from nboost.training.start import Units, best_constant, measure_units

COUNTS = ("trees", "leaves", "leaves_searched", "trees_without_curvature", "stalled_trees")
_WEIGHT_SPAN = 1e15


class NonFiniteError(FloatingPointError, ValueError):
    """A derivative or a leaf weight is NaN or infinite."""


class StalledWarning(UserWarning):
    """Trees could not split, because the loss gave them too little curvature."""


@dataclass(frozen=True)
class Round:
    """What a callback is told after each round. It returns True to stop the fit."""

    index: int  # from 0
    n_rounds: int  # the most that will run
    metrics: dict[str, dict[str, float]]  # by evaluation set, then by name


Callback = Callable[[Round], bool | None]


@dataclass(frozen=True)
class Trained:
    """A model, and all that training needs to carry on from it."""

    forest: Forest
    units: Units
    memory: NDArray[np.float64]  # the safeguard's
    history: History
    counts: dict[str, int]
    watched_rounds: int = 0  # of an interrupted fit: the last rounds, which early stopping has seen

    @property
    def n_rounds(self) -> int:
        return self.forest.n_trees // self.forest.n_scores


@dataclass(frozen=True)
class Job:
    """What to train on. `config` must give the rounds and the rate."""

    config: Config
    loss: Loss
    n_scores: int
    data: Dataset
    eval_sets: dict[str, Dataset] = field(default_factory=dict)
    metrics: Sequence[Metric] = ()
    callbacks: Sequence[Callback] = ()
    base_scores: NDArray[np.float64] | None = None
    previous: Trained | None = None  # to carry on from
    bins: Bins | None = None  # of `data`, if they are already made
    cluster: Cluster = field(default_factory=Cluster)
    # After each round that no callback stops, it gets a function for the model up to that round.
    keep: Callable[["Job", Callable[[], Trained]], None] | None = None


def train(job: Job) -> Trained:
    with Team(thread_count(job.config.n_jobs)) as team:
        if team.threads > 1 and job.cluster.size == 1:
            prepare_kernels(job.config, job.loss)
        trained = Booster(job, team).run()
    if stalled := trained.counts["stalled_trees"]:
        message = (
            f"{stalled} of {trained.counts['trees']} trees could not split, because the hessian of "
            f"the {job.loss.name} loss was zero, negative, or small beside min_child_weight and "
            "reg_lambda. Leave those two at their defaults and safeguard=True, or use "
            "method='gbdt'."
        )
        job.cluster.warn(StalledWarning(message), stacklevel=4)
    return trained


def _warn_of_lost_rows(job: Job, units: Units) -> None:
    if (weights := job.data.weights) is not None:
        heaviest = job.cluster.max(weights.max(initial=0.0, keepdims=True))[0]
        if heaviest > _WEIGHT_SPAN * units.weight:
            message = (
                f"The largest sample_weight is over {_WEIGHT_SPAN:g} times the median, so most "
                "rows may be lost in rounding."
            )
            job.cluster.warn(RuntimeWarning(message), stacklevel=2)


class Booster:
    def __init__(self, job: Job, team: Team) -> None:
        self._job, previous = job, job.previous
        self._train, *watched = (
            Scored(data, job.loss, job.n_scores, team, job.cluster)
            for data in (job.data, *job.eval_sets.values())
        )
        if previous:
            base, self._units = previous.forest.base_scores, previous.units
            self._memory = previous.memory.copy()
            self._train.start_from(base)
        else:
            base = best_constant(self._train) if job.base_scores is None else job.base_scores
            for scored in (self._train, *watched):
                scored.start_from(base)
            self._units, self._memory = measure_units(self._train), np.zeros((job.n_scores, 3))
            self._memory[:, REACH] = 1.0
        _warn_of_lost_rows(job, self._units)
        self._backend = make_backend(self._train, job.config, job.bins)
        if previous:  # not sooner: levels are coded by the gradients at the base scores
            for scored in (self._train, *watched):
                data, bins = scored.data, self._backend.bins if scored is self._train else None
                forest, features = as_in_training(previous.forest, data.features, bins)
                predictor = self._backend.predictor(forest)
                scored.scores[:] = predictor.raw(features, team.threads, data.margin)
        for scored in watched:
            self._backend.watch(scored)
        self._fitter = TreeFitter(self._backend, job.config, self._units, self._memory)
        self._builder = ForestBuilder(base, self._backend.coding)
        self.watched = dict(zip(job.eval_sets, watched, strict=True))
        self._evaluation = Evaluation(self.watched, job.metrics)
        self._first_round = self._next_round = previous.n_rounds if previous else 0
        self._first_watched = self._first_round - (previous.watched_rounds if previous else 0)
        if previous:
            self._evaluation.recall(previous.history, previous.watched_rounds)

    def run(self) -> Trained:
        config, evaluation = self._job.config, self._evaluation
        n_rounds, patience = config.n_estimators or 0, config.early_stopping_rounds
        while self._next_round < n_rounds and evaluation.rounds_since_best < (patience or math.inf):
            report = Round(self._next_round, n_rounds, self.step())
            stops = [callback(report) for callback in self._job.callbacks]
            if any(stops):
                break
            if self._job.keep:
                self._job.keep(self._job, partial(self._up_to, *self._snapshot()))
        trained = self.so_far(keep_best=bool(patience))
        if not np.isfinite(trained.forest.values).all():
            self._refuse_non_finite()
        return trained

    def step(self) -> dict[str, dict[str, float]]:
        """Run one round, and return the metrics after it."""
        self._boost(self._next_round)
        self._next_round += 1
        return self._evaluation.record()

    def _boost(self, round_index: int) -> None:
        config, backend, fitter = self._job.config, self._backend, self._fitter
        if (config.subsample or 1.0) < 1:
            backend.draw_bag(draw_key(config.random_state, BAG, round_index))
        extremes = self._job.cluster.max(backend.derive())
        for score, found in enumerate(extremes.view(np.float64).tolist()):
            largest_g, largest_h = found[LARGEST_G], found[LARGEST_H]
            if not (math.isfinite(largest_g) and math.isfinite(largest_h)):
                backend.store_derivatives()  # so that the error can name a row
                self._refuse_non_finite()
            draw_features(backend.tree.choice, config, round_index * len(extremes) + score)
            fitter.fit(round_index, score, largest_g, largest_h, bool(extremes[score, FLAT]))
            self._builder.add(fitter.leaves, config.learning_rate or 1.0)
            backend.add_tree(score)

    def so_far(self, keep_best: bool = False) -> Trained:
        trained, best = self._up_to(*self._snapshot()), self._evaluation.best_rounds
        forest = trained.forest
        if keep_best and best:
            forest = forest.first_trees((self._first_watched + best) * forest.n_scores)
        return replace(trained, forest=forest, watched_rounds=0)

    def _snapshot(self) -> tuple[int, NDArray[np.float64], dict[str, int]]:
        """All that later rounds overwrite. Trees and curves are only added to."""
        return self._next_round, self._memory.copy(), dict(self._fitter.counts)

    def _up_to(self, end: int, memory: NDArray[np.float64], counts: dict[str, int]) -> Trained:
        previous, n_rounds = self._job.previous, end - self._first_round
        forest = self._builder.forest(n_rounds)
        counts = dict.fromkeys(COUNTS, 0) | counts
        counts.update(trees=forest.n_trees, leaves=(len(forest.nodes) + forest.n_trees) // 2)
        history = {
            name: {metric: values[:n_rounds] for metric, values in curves.items()}
            for name, curves in self._evaluation.history.items()
        }
        if previous:
            forest = joined(previous.forest, forest)
            counts = {name: count + previous.counts[name] for name, count in counts.items()}
            for name, curves in history.items():
                earlier = previous.history.get(name, {})
                for metric in curves or earlier:
                    curves.setdefault(metric, [])[:0] = earlier.get(metric, [])[: previous.n_rounds]
        return Trained(forest, self._units, memory, history, counts, end - self._first_watched)

    def _refuse_non_finite(self) -> NoReturn:
        faults = self._job.cluster.gather(self._train.first_non_finite())
        raise NonFiniteError(
            f"The {self._job.loss.name} loss is not finite after {self._next_round} rounds: "
            f"{next(filter(None, faults), 'a leaf weight overflowed')}. Check the loss with "
            "nb.check_loss; if the scores have run away, lower the rate or set safeguard=True."
        )
