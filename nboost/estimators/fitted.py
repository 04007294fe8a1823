"""What every estimator that holds a forest can do with it."""

import functools
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from nboost.data.features import Features
from nboost.data.schema import Schema
from nboost.data.targets import as_margin
from nboost.losses import Link
from nboost.model.file import FilePath
from nboost.model.forest import Forest
from nboost.model.importance import importances
from nboost.model.predictor import Predictor
from nboost.model.walker import FEW_ROWS
from nboost.training.config import check_n_jobs

if TYPE_CHECKING:
    import pandas as pd

Array = NDArray[Any]

_check_int_n_jobs = functools.cache(check_n_jobs)  # it is slow beside one row's prediction


class ForestEstimator(BaseEstimator):
    """A subclass's `fit` ends with `_adopt`, so that a fit that fails changes nothing."""

    n_jobs: int | None

    def _adopt(self, forest: Forest, schema: Schema, link: Link) -> None:
        self.forest_, self.schema_, self.link_ = forest, schema, link
        self.n_features_in_, self._predictor = schema.n_columns, Predictor(forest)
        self._origin: dict[str, Any] = {}  # the command line notes here how it read the file
        self.__dict__.pop("feature_names_in_", None)
        if schema.names is not None:
            self.feature_names_in_ = np.array(schema.names, object)

    def _saved_state(self) -> dict[str, Any]:
        """JSON data for whatever else `fit` learnt."""
        return {}

    def _restore_state(self, state: dict[str, Any]) -> None:
        """The inverse of `_saved_state`, called after `_adopt`. It must distrust the data."""

    def _shrinkage(self) -> float:
        return 1.0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _fitted(self) -> Forest:
        if not hasattr(self, "forest_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")
        return self.forest_

    def _check_ready(self) -> None:
        self._fitted()
        if type(self.n_jobs) is int:
            _check_int_n_jobs(self.n_jobs)
        elif self.n_jobs is not None:
            check_n_jobs(self.n_jobs)

    def _encode(self, X: Any) -> Features:
        self._check_ready()
        return self.schema_.encode(X, type(self).__name__)

    def _encode_with_margin(self, X: Any, base_margin: Any) -> tuple[Features, Array | None]:
        features = self._encode(X)
        return features, as_margin(base_margin, features.n_rows, self.forest_.n_scores)

    def _raw(self, X: Any, base_margin: Any = None) -> Array:
        self._check_ready()
        if base_margin is None and self.schema_.takes_as_is(X) and len(X) <= FEW_ROWS:
            return self._predictor.raw_of_few(X)  # serving, where every call counts
        features, margin = self._encode_with_margin(X, base_margin)
        return self._predictor.raw(features, self.n_jobs, margin)

    def predict_raw(self, X: Any, *, base_margin: Any = None) -> Array:
        """The scores before the link: shape (n,), or (n, K) if there are several."""
        raw = self._raw(X, base_margin)
        return raw[0] if len(raw) == 1 else raw.T

    def apply(self, X: Any) -> Array:
        """Shape (n, trees): the node that each row reaches, as in `trees_to_dataframe`."""
        features = self._encode(X)
        return self._predictor.leaves(features, self.n_jobs)

    def predict_contributions(self, X: Any) -> Array:
        """Exact SHAP values of the raw scores, bias last: (n, columns + 1), or (n, K, ...)."""
        from nboost.model.contributions import contributions

        features = self._encode(X)
        values = contributions(self.forest_, features, self.n_jobs)
        return values[:, 0] if values.shape[1] == 1 else values

    def importances(self, kind: str = "gain") -> Array:
        """Each column's share of the total "gain", "splits" or "cover"."""
        return importances(self._fitted(), self.n_features_in_, kind)

    @property
    def feature_importances_(self) -> Array:
        return self.importances()

    def trees_to_dataframe(self) -> "pd.DataFrame":
        from nboost.model.views import trees_to_dataframe

        return trees_to_dataframe(self._fitted(), *self._legend())

    def tree_to_text(self, tree: int = 0, max_depth: int | None = None) -> str:
        from nboost.model.views import tree_to_text

        return tree_to_text(self._fitted(), tree, *self._legend(), max_depth)

    def plot_tree(self, tree: int = 0, max_depth: int | None = 3, ax: Any = None) -> Any:
        from nboost.model.plots import plot_tree

        return plot_tree(self._fitted(), tree, *self._legend(), max_depth, ax=ax)

    def plot_importances(self, kind: str = "gain", max_columns: int = 20, ax: Any = None) -> Any:
        from nboost.model.plots import plot_importances

        values = self.importances(kind)
        return plot_importances(values, self.schema_.names, max_columns, f"share of {kind}", ax=ax)

    def _legend(self) -> tuple[Any, Any, float]:
        return self.schema_.names, self.schema_.levels, self._shrinkage()

    def save(self, path: FilePath) -> None:
        """Write a file that `nboost.load` opens in any process. It holds no code."""
        from nboost.estimators.saving import save

        self._fitted()
        save(self, path)

    def to_xgboost(self, path: FilePath, *, raw: bool = False) -> None:
        """Write XGBoost's JSON. With `raw`, it predicts the raw scores, whatever the link."""
        from nboost.model.xgboost_json import write_xgboost_json

        forest, schema = self._fitted(), self.schema_
        link, levels = self.link_.name, schema.declared_levels
        write_xgboost_json(path, forest, link=link, names=schema.names, levels=levels, raw=raw)
