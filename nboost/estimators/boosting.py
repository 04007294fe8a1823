"""The boosting estimators."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from nboost.data.targets import (
    as_target,
    classes_from_json,
    classes_to_json,
    group_rows,
    learn_classes,
)
from nboost.estimators.base import Boosting
from nboost.estimators.fitted import Array
from nboost.estimators.residuals import residual_loss
from nboost.estimators.rows import Extras, Reader
from nboost.losses import Loss, builtin_loss
from nboost.metrics import get_metric
from nboost.training.config import Config
from nboost.training.loop import Trained

MAX_CLASSES = 10_000
_ESTIMATORS = {
    "regression": "BoostingRegressor",
    "binary": "BoostingClassifier",
    "multiclass": "BoostingClassifier",
    "ranking": "BoostingRanker",
}


def _refuse_other_tasks(loss: Loss, *tasks: str) -> None:
    if loss.task not in tasks:
        raise ValueError(
            f"{loss.name} is a {loss.task} loss: use it with {_ESTIMATORS[loss.task]}. "
            "A loss's task follows from the `target` in its @nb.loss."
        )


def _refuse_residuals(config: Config, loss: Loss) -> None:
    if config.rule.on_residuals and not loss.is_squared_error:
        raise ValueError(
            f"method='residual' fits y - F, which is the gradient of the squared loss alone. "
            f"For the {loss.name} loss, use method='gradient'."
        )


class _OnRows(Boosting):
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        columns: Any = None,
        base_margin: Any = None,
        eval_set: Any = None,
        sample_weight_eval_set: Any = None,
        columns_eval_set: Any = None,
        base_margin_eval_set: Any = None,
    ) -> Self:
        """`columns` maps names to the loss's per-row data; `base_margin` is added to raw scores.

        `eval_set` is a list of (X, y). The last three arguments have an entry for each of them.
        """
        eval_extras = Extras(sample_weight_eval_set, columns_eval_set, base_margin_eval_set)
        return self._fit(X, y, Extras(sample_weight, columns, base_margin), eval_set, eval_extras)


class _PredictsNumbers(Boosting):
    def predict(self, X: Any, *, columns: Any = None, base_margin: Any = None) -> Array:
        """The raw scores through the loss's link."""
        return self._predict(X, columns, base_margin)

    def staged_predict(
        self, X: Any, *, columns: Any = None, base_margin: Any = None
    ) -> Iterator[Array]:
        """What `predict` gives after each round."""
        return self._stages(X, columns, base_margin)


class BoostingRegressor(RegressorMixin, _OnRows, _PredictsNumbers):
    """Gradient-boosted trees for a number. The default loss is "squared"."""

    def _resolve_loss(self, config: Config, classes: Array | None) -> Loss:
        loss = self._given_loss() or builtin_loss("squared")
        _refuse_other_tasks(loss, "regression", "binary")  # the latter, for a share as target
        _refuse_residuals(config, loss)
        return loss


class BoostingClassifier(ClassifierMixin, _OnRows):
    """Gradient-boosted trees for classes. The default loss is "logloss" or "softmax"."""

    def _target(self, y: Any, n_rows: int) -> tuple[Array | None, Array]:
        classes, codes = learn_classes(y, n_rows)
        if len(classes) < 2:
            raise ValueError(f"y has only one class, {classes.tolist()[0]!r}; two are needed.")
        if len(classes) > MAX_CLASSES:
            raise ValueError(f"y has {len(classes):,} classes; the limit is {MAX_CLASSES:,}.")
        return classes, codes

    def _resolve_loss(self, config: Config, classes: Any) -> Loss:
        loss, binary = self._given_loss(), len(classes) == 2
        if loss is not None:
            _refuse_residuals(config, loss)
        if config.rule.on_residuals or (loss is not None and loss.is_squared_error):
            return residual_loss(binary)
        loss = loss or builtin_loss("logloss" if binary else "softmax")
        if loss.task != "regression" or loss.link.name != "logit":
            _refuse_other_tasks(loss, "binary", "multiclass")
        if loss.task != "multiclass" and not binary:
            raise ValueError(f"The {loss.name} loss is for two classes, but y has {len(classes)}.")
        return loss

    def _finish(self, reader: Reader, trained: Trained, config: Config) -> None:
        super()._finish(reader, trained, config)
        self.classes_: Any = reader.classes

    def _saved_state(self) -> dict[str, Any]:
        return super()._saved_state() | {"classes": classes_to_json(self.classes_)}

    def _restore_state(self, state: dict[str, Any]) -> None:
        super()._restore_state(state)
        self.classes_ = classes_from_json(state["classes"])
        if len(self.classes_) != (2 if self.link_.n_scores else self.forest_.n_scores):
            raise ValueError("its classes do not fit its trees")

    def predict_proba(self, X: Any, *, columns: Any = None, base_margin: Any = None) -> Array:
        """A column for each of `classes_`."""
        return by_class(self._predict(X, columns, base_margin))

    def predict(self, X: Any, *, columns: Any = None, base_margin: Any = None) -> Array:
        return self._likeliest(self._predict(X, columns, base_margin))

    def staged_predict_proba(
        self, X: Any, *, columns: Any = None, base_margin: Any = None
    ) -> Iterator[Array]:
        return map(by_class, self._stages(X, columns, base_margin))

    def staged_predict(
        self, X: Any, *, columns: Any = None, base_margin: Any = None
    ) -> Iterator[Array]:
        return map(self._likeliest, self._stages(X, columns, base_margin))

    def _likeliest(self, p: Array) -> Array:
        if p.ndim == 2:
            return self.classes_.take(p.argmax(axis=1))
        return self.classes_.take([p.item() > 0.5] if len(p) == 1 else (p > 0.5).view(np.uint8))


def by_class(p: Array) -> Array:
    """A column for each class, from those or from the probability of the second of two."""
    if p.ndim == 2:
        return p
    both = np.empty((len(p), 2))
    if len(p) == 1:  # a number is several times as quick as an array of one
        both[0, 1] = second = p.item()
        both[0, 0] = 1.0 - second
    else:
        both[:, 1] = p
        np.subtract(1.0, p, out=both[:, 0])
    return both


class BoostingRanker(_PredictsNumbers):
    """Gradient-boosted trees that order the rows of a query. The default loss is "lambdarank"."""

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        qid: Any = None,
        columns: Any = None,
        base_margin: Any = None,
        eval_set: Any = None,
        eval_qid: Any = None,
        sample_weight_eval_set: Any = None,
        columns_eval_set: Any = None,
        base_margin_eval_set: Any = None,
    ) -> Self:
        """`qid` names each row's query; they need not be sorted. The rest is as for a regressor."""
        extras = Extras(sample_weight, columns, base_margin, qid)
        others = Extras(sample_weight_eval_set, columns_eval_set, base_margin_eval_set, eval_qid)
        return self._fit(X, y, extras, eval_set, others)

    def score(self, X: Any, y: Any, qid: Any = None) -> float:
        """The mean NDCG@10 of the queries."""
        scores = self.predict(X)
        order, starts = group_rows(qid, len(scores))
        rows = slice(None) if order is None else order
        return get_metric("ndcg@10")(as_target(y, len(scores))[rows], scores[rows], None, starts)

    def _resolve_loss(self, config: Config, classes: Array | None) -> Loss:
        loss = self._given_loss() or builtin_loss("lambdarank")
        _refuse_other_tasks(loss, "ranking")
        _refuse_residuals(config, loss)
        return loss

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _default_metrics(self) -> list[Any]:
        return ["ndcg@10"]
