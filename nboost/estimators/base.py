"""What the boosting estimators share: their settings, and the way from arguments to a model."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from nboost.data.schema import Schema
from nboost.data.targets import as_target, encode_classes
from nboost.estimators.fitted import Array, ForestEstimator
from nboost.estimators.progress import progress_bar
from nboost.estimators.rows import Extras, Reader
from nboost.estimators.saving import AbsentLoss
from nboost.estimators.settings import make_config
from nboost.losses import Link, Loss, get_loss
from nboost.metrics import Metric, get_metric
from nboost.settings import Settings
from nboost.training.config import Config, check_choice, check_real
from nboost.training.defaults import train_with_defaults
from nboost.training.loop import COUNTS, Callback, Job, Trained
from nboost.training.start import Units

_CHOSEN = (
    "n_estimators",
    "learning_rate",
    "max_depth",
    "max_leaves",
    "min_samples_leaf",
    "reg_lambda_rows",
    "split_slack",
    "subsample",
    "colsample_bytree",
    "colsample_bylevel",
    "colsample_bynode",
)


class Boosting(Settings, ForestEstimator):
    def _target(self, y: Any, n_rows: int) -> tuple[Array | None, Array]:
        """The classes, if there are any, and y as numbers."""
        return None, as_target(y, n_rows)

    def _resolve_loss(self, config: Config, classes: Array | None) -> Loss:
        raise NotImplementedError

    def _default_metrics(self) -> list[Any]:
        return []

    def _given_loss(self) -> Loss | None:
        if isinstance(self.loss, AbsentLoss):
            raise ValueError(
                f"This model was loaded from a file, which does not hold the formula of "
                f"{self.loss.name}. Pass it again, with set_params(loss=...), to train."
            )
        return None if self.loss is None else get_loss(self.loss)

    def _fit(self, X: Any, y: Any, extras: Extras, eval_set: Any, eval_extras: Extras) -> Self:
        make_job = self._make_cuda_job if self.device == "cuda" else self._make_job
        reader, job = make_job(X, y, extras, eval_set, eval_extras)
        with progress_bar(self.verbose) as bar:
            job = dataclasses.replace(job, callbacks=[*job.callbacks, *bar])
            trained, config = train_with_defaults(job, bar)
        self._finish(reader, trained, config)
        return self

    def _make_cuda_job(
        self, X: Any, y: Any, extras: Extras, eval_set: Any, eval_extras: Extras
    ) -> tuple[Reader, Job]:
        from nboost.cuda import inputs

        reader, job = self._make_job(
            inputs.as_features(X),
            inputs.on_host(y),
            Extras(*map(inputs.on_host, extras)),
            inputs.as_eval_set(eval_set),
            Extras(*map(inputs.each_on_host, eval_extras)),
        )
        inputs.check_job(job)
        return reader, job

    def _make_job(
        self,
        X: Any,
        y: Any,
        extras: Extras,
        eval_set: Any,
        eval_extras: Extras,
        agreed: tuple[Schema, Array | None] | None = None,
    ) -> tuple[Reader, Job]:
        """Check everything. Nothing is compiled, and the estimator is not changed.

        Where X is one machine's part of the rows, `agreed` is the schema and the classes of all.
        """
        check_choice("warm_start", self.warm_start, (True, False))
        owner, resuming = type(self).__name__, self.warm_start and "forest_" in vars(self)
        if resuming:
            agreed = self.schema_, vars(self).get("classes_")
        schema, features = (agreed[0], agreed[0].encode(X, owner)) if agreed else Schema.learn(X)
        config = make_config(vars(self), schema)
        if agreed and (classes := agreed[1]) is not None:
            target = encode_classes(y, classes, features.n_rows)
        else:
            classes, target = self._target(y, features.n_rows)
        loss = self._resolve_loss(config, classes).frozen()
        reader = Reader(schema, loss, classes, owner)
        job = Job(
            config=config,
            loss=loss,
            n_scores=reader.n_scores,
            data=reader.dataset(features, target, extras),
            eval_sets=reader.eval_sets(eval_set, eval_extras),
            metrics=self._metrics(loss),
            callbacks=self._callbacks(),
            base_scores=self._base_scores(loss.link, reader.n_scores),
            previous=self._trained if resuming else None,
        )
        if config.early_stopping_rounds and not job.eval_sets:
            raise ValueError("early_stopping_rounds needs an eval_set to watch.")
        if resuming:
            self._check_resumable(job)
        return reader, job

    def _callbacks(self) -> list[Callback]:
        if not all(map(callable, callbacks := as_list(self.callbacks))):
            raise TypeError(f"callbacks must be a list of functions; got {self.callbacks!r}")
        return callbacks

    def _check_resumable(self, job: Job) -> None:
        wanted, done = job.config.n_estimators, self.n_estimators_
        if wanted is None or wanted < done:
            raise ValueError(
                f"With warm_start, n_estimators is the total, and must be at least the {done} "
                f"rounds that the model has; got {wanted}."
            )
        if job.loss.link.name != self.link_.name or job.n_scores != self.forest_.n_scores:
            raise ValueError(
                f"warm_start cannot go on with the {job.loss.name} loss: its raw scores do not "
                "mean what the model's do."
            )

    def _metrics(self, loss: Loss) -> list[Metric]:
        names = self._default_metrics() if self.eval_metric is None else self.eval_metric
        metrics = [get_metric(name) for name in as_list(names)]
        for metric in metrics:
            if loss.task not in metric.tasks:
                raise ValueError(f"The eval_metric {metric.name} is not for a {loss.task} task.")
        return metrics

    def _base_scores(self, link: Link, n_scores: int) -> Array | None:
        if self.base_score is None:
            return None
        try:
            if link.n_scores == 0 and np.ndim(self.base_score) == 0:
                raise ValueError(f"give a probability for each of the {n_scores} classes")
            scores = link.raw(self.base_score)
        except (ValueError, TypeError) as error:
            raise ValueError(f"base_score is on the scale of predictions: {error}") from None
        if len(scores) != n_scores:
            raise ValueError(f"base_score needs {n_scores} probabilities; got {len(scores)}")
        return scores

    def _finish(self, reader: Reader, trained: Trained, config: Config) -> None:
        self._adopt(trained.forest, reader.schema, reader.loss.link)
        self._keep(trained, {name: getattr(config, name) for name in _CHOSEN})

    def _keep(self, trained: Trained, settings: dict[str, Any]) -> None:
        self._trained, self.settings_, self.n_estimators_ = trained, settings, trained.n_rounds
        self.history_, self.diagnostics_ = trained.history, trained.counts

    def _shrinkage(self) -> float:
        return self.settings_["learning_rate"]

    def _saved_state(self) -> dict[str, Any]:
        trained = self._trained
        return {
            "settings": self.settings_,
            "history": trained.history,
            "diagnostics": trained.counts,
            "units": trained.units,
            "safeguard": trained.memory.tolist(),
        }

    def _restore_state(self, state: dict[str, Any]) -> None:
        forest, (weight, *by_score) = self.forest_, state["units"]
        by_score = np.array(by_score, np.float64).reshape(3, forest.n_scores).tolist()
        if not all(0 < unit < math.inf for unit in (weight, *by_score[0])):
            raise ValueError("its units are not positive")
        check_real("learning_rate", state["settings"]["learning_rate"], above_zero=True)
        trained = Trained(
            forest=forest,
            units=Units(float(weight), *map(tuple, by_score)),
            memory=np.array(state["safeguard"], np.float64).reshape(forest.n_scores, 3),
            history={name: dict(curves) for name, curves in state["history"].items()},
            counts={name: int(state["diagnostics"].get(name, 0)) for name in COUNTS},
        )
        self._keep(trained, dict(state["settings"]))

    def _raw(self, X: Any, base_margin: Any = None) -> Array:
        if self.device != "cuda":
            return super()._raw(X, base_margin)
        from nboost.cuda.inputs import as_features, on_host
        from nboost.cuda.predictor import CudaPredictor

        features, margin = self._encode_with_margin(as_features(X), on_host(base_margin))
        return CudaPredictor(self.forest_).raw(features, self.n_jobs, margin)

    def _predict(self, X: Any, columns: Any, base_margin: Any) -> Array:
        raw = self._raw(X, base_margin)
        return self.link_.predict(raw, columns)

    def _stages(self, X: Any, columns: Any, base_margin: Any) -> Iterator[Array]:
        features, margin = self._encode_with_margin(X, base_margin)
        stages = self._predictor.staged(features, self.n_jobs, margin)
        return (self.link_.predict(raw, columns) for raw in stages)

    def plot_history(self, metric: str | None = None, ax: Any = None) -> Any:
        """Draw the learning curves of the evaluation sets, and return the axes."""
        from nboost.model.plots import plot_history

        self._fitted()
        return plot_history(self.history_, metric, ax=ax)


def as_list(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]
