"""The columns that a model was trained on. Fit, evaluation and predict all read through it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nboost.data.column import FLOATS, to_floats
from nboost.data.containers import (
    Opened,
    is_sparse,
    open_table,
    read_column,
    sparse_of_columns,
    to_csr,
)
from nboost.data.features import DenseFeatures, Features, SparseFeatures
from nboost.data.field import EMPTY, NUMBER, Field
from nboost.data.levels import object_array

_FLOATS = frozenset(FLOATS)  # to compare unequal dtypes is slow


@dataclass(frozen=True)
class Schema:
    """`labels` are a frame's column labels: all strings, all integers, or None for an array."""

    fields: tuple[Field, ...]
    labels: tuple[str, ...] | tuple[int, ...] | None = None

    @property
    def n_columns(self) -> int:
        return len(self.fields)

    @cached_property
    def names(self) -> tuple[str, ...] | None:
        return tuple(map(str, self.labels or ())) if _are_names(self.labels) else None

    @cached_property
    def levels(self) -> tuple[NDArray[Any] | None, ...]:
        """For each column, an object array of its category values, or None if it is numeric."""
        return tuple(object_array(field.levels) if field.levels else None for field in self.fields)

    @property
    def declared_levels(self) -> tuple[NDArray[Any] | None, ...]:
        """`levels`, then those of the training frame's dtype that no row had."""
        return tuple(object_array(f.levels + f.spare) if f.levels else None for f in self.fields)

    @cached_property
    def ordered(self) -> tuple[bool, ...]:
        return tuple(field.ordered for field in self.fields)

    @cached_property
    def _all_numbers(self) -> bool:
        return all(field.kind in ("number", "empty") for field in self.fields)

    @staticmethod
    def learn(X: Any) -> tuple["Schema", Features]:
        if isinstance(X, DenseFeatures):  # a matrix of numbers that only a device can read
            return Schema((NUMBER,) * X.n_columns), X
        table = open_table(X)
        labels = _labels(table)
        _refuse_repeats(labels if _are_names(labels) else ())
        if labels is not None and len(set(labels)) < len(labels):
            labels = None
        whole = _whole_matrix(table.data)
        if whole is not None:
            fields = [NUMBER] * whole.n_columns
            if isinstance(whole, DenseFeatures):
                for index in np.flatnonzero(np.isnan(whole.values[0])).tolist():
                    fields[index] = EMPTY if np.isnan(whole.column(index)).all() else NUMBER
            return Schema(tuple(fields), labels), whole
        learnt = _each_column(table.data, labels, [Field.learn] * table.shape[1])
        schema = Schema(tuple(field for field, _ in learnt), labels)
        return schema, DenseFeatures([values for _, values in learnt])

    def takes_as_is(self, X: Any) -> bool:
        """Whether X is a matrix of floats that needs no converting and no further check."""
        if type(X) is not np.ndarray or X.ndim != 2 or X.dtype not in _FLOATS:
            return False
        n_rows, n_columns = X.shape
        return (
            n_rows > 0 and n_columns == len(self.fields) and X.flags.aligned and self._all_numbers
        )

    def encode(self, X: Any, owner: str = "nboost") -> Features:
        """Read X as the training data was read. `owner` is who errors say expects the columns."""
        if self.takes_as_is(X):
            return DenseFeatures(X)
        if isinstance(X, DenseFeatures):
            if not self._all_numbers:
                raise ValueError(f"{owner} was trained with categories or times. Pass a frame.")
            return self._select(Opened(X, (X.n_rows, X.n_columns)), owner)
        data = self._select(open_table(X), owner)
        if self._all_numbers and (whole := _whole_matrix(data)) is not None:
            return whole
        if is_sparse(data):
            raise ValueError(
                f"X is sparse, but {owner} was trained with categories or times. Pass a frame."
            )
        readers = [field.encode for field in self.fields]
        return DenseFeatures(_each_column(data, self.labels, readers))

    def _select(self, table: Opened, owner: str) -> Any:
        """The model's columns: by label where both sides have them, or else by position."""
        given, wanted = _labels(table), self.labels
        if given is not None and wanted is not None and given != wanted:
            position = {label: index for index, label in enumerate(given)}
            missing = [label for label in wanted if label not in position]
            if not missing:
                used = set(wanted)
                _refuse_repeats([label for label in given if label in used])
                return [table.data[position[label]] for label in wanted]
            if _are_names(given) and _are_names(wanted):
                raise ValueError(f"X lacks columns that {owner} was trained on: {_some(missing)}.")
        if table.shape[1] != self.n_columns:
            raise ValueError(
                f"X has {table.shape[1]} features, but {owner} is expecting "
                f"{self.n_columns} features as input."
            )
        return table.data

    def __reduce__(self) -> tuple[Any, ...]:
        return Schema, (self.fields, self.labels)  # without what is cached

    def to_json(self) -> dict[str, Any]:
        return {
            "labels": None if self.labels is None else list(self.labels),
            "columns": [field.to_json() for field in self.fields],
        }

    @staticmethod
    def from_json(obj: Any) -> "Schema":
        match obj:
            case {"labels": None | list() as labels, "columns": [_, *_] as columns}:
                fields = tuple(map(Field.from_json, columns))
            case _:
                raise ValueError("a schema needs its labels and a list of columns")
        if labels is None:
            return Schema(fields)
        one_type = set(map(type, labels)) in ({str}, {int})
        if not one_type or not len(set(labels)) == len(labels) == len(fields):
            raise ValueError("a schema needs one distinct label for each column")
        return Schema(fields, tuple(labels))


def _labels(table: Opened) -> tuple[Any, ...] | None:
    if table.labels is None:
        return None
    keep = set(map(type, table.labels)) in ({str}, {int})
    return tuple(table.labels if keep else map(str, table.labels))


def _are_names(labels: Sequence[Any] | None) -> bool:
    return labels is not None and isinstance(labels[0], str)


def _refuse_repeats(labels: Sequence[Any] | None) -> None:
    if repeated := [label for label, count in Counter(labels).items() if count > 1]:
        raise ValueError(f"X has more than one column named {_some(repeated)}.")


def _some(labels: list[Any]) -> str:
    more = f" and {len(labels) - 10} more" if len(labels) > 10 else ""
    return ", ".join(map(repr, labels[:10])) + more


def _whole_matrix(data: Any) -> Features | None:
    """Features, if the data is one block of numbers and need not be read column by column."""
    if isinstance(data, np.ndarray):
        return DenseFeatures(to_floats(data)) if data.dtype.kind in "fbiu" else None
    sparse = sparse_of_columns(data) if isinstance(data, list) else data
    return None if sparse is None else SparseFeatures(to_csr(sparse))


def _each_column(
    data: Any, labels: Sequence[Any] | None, readers: Sequence[Callable[[Any], Any]]
) -> list[Any]:
    results: list[Any] = []
    try:
        for read, column in zip(readers, data if isinstance(data, list) else data.T, strict=True):
            results.append(read(read_column(column)))
    except (ValueError, TypeError, OverflowError) as error:
        label = labels[len(results)] if labels else len(results)
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"Column {label!r} of X: {error}.") from None
    return results
