"""From raw scores to predictions. A link is data, so a model file can hold one safely."""

import contextvars
import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from nboost.autodiff.evaluate import Evaluator
from nboost.autodiff.graph import CLASS, SCORES, Node, apply, constant, substitute, variables, walk
from nboost.autodiff.operations import OPERATIONS
from nboost.autodiff.storage import from_data, to_data
from nboost.autodiff.trace import Outputs
from nboost.losses.core.declaration import LINKS, column_variable, score_variable
from nboost.losses.core.domains import Array, Column, Domain, refuse_unknown_columns

_ODDS = apply("exp", SCORES - apply("class_shift", SCORES))
STANDARD: dict[str, Node] = {
    "identity": score_variable(0),
    "log": apply("exp", score_variable(0)),
    "logit": apply("sigmoid", score_variable(0)),
    "softmax": _ODDS / apply("class_sum", _ODDS),
}
_MAX_SCORES = _MAX_NODES = 100_000
_BLOCK_VALUES = 2**20  # held at once by all the nodes together, so that they stay in the cache
_FLOAT64 = np.dtype(np.float64)
# NumPy keeps its error state in the context. Entering a copy of this is quicker than np.errstate.
_QUIET = contextvars.Context()
_QUIET.run(np.seterr, all="ignore")


@dataclass(frozen=True)
class Link:
    outputs: Outputs
    n_scores: int  # 0 for one score to a class
    columns: tuple[Column, ...] = ()  # all that the loss takes; `predict` reads those it needs

    @classmethod
    def standard(cls, name: str, n_scores: int = 1) -> "Link":
        return cls((STANDARD[name],), 0 if name == "softmax" else n_scores)

    def __reduce__(self) -> tuple[Any, ...]:
        return Link.from_json, (self.to_json(),)

    def __repr__(self) -> str:
        return f"Link({self.name!r})"

    @functools.cached_property
    def _without_columns(self) -> Outputs:
        optional = [column for column in self.columns if column.default is not None]
        defaults = {column_variable(c.name): constant(c.default or 0) for c in optional}
        return tuple(substitute(node, defaults) for node in self.outputs)

    @functools.cached_property
    def name(self) -> str:
        """What `predict` computes from the first score (or all the classes') given no columns."""
        return next((n for n in LINKS if self._without_columns == (STANDARD[n],)), "custom")

    @functools.cached_property
    def used_columns(self) -> tuple[Column, ...]:
        used = variables(self.outputs)
        return tuple(c for c in self.columns if column_variable(c.name).value in used)

    @functools.cached_property
    def _plain_plan(self) -> "_Plan":
        return _Plan(self._without_columns, self)

    @functools.cached_property
    def _full_plan(self) -> "_Plan":
        return _Plan(self.outputs, self)

    def predict(self, raw: Array, columns: Mapping[str, Any] | None = None) -> Array:
        """Predictions of shape (n,), or (n, m) for several, from raw scores of shape (K, n)."""
        if raw.ndim != 2 or len(raw) != (self.n_scores or len(raw)):
            raise ValueError(f"expected raw scores of shape ({self.n_scores}, n), got {raw.shape}")
        if columns is None:
            return self._plain_plan.run(raw, None)
        refuse_unknown_columns(columns, [column.name for column in self.columns])
        return self._full_plan.run(raw, columns)

    def raw(self, value: Any) -> Array:
        """The raw scores, of shape (K,), whose prediction is `value`. Free scores are left at 0."""
        wanted = np.atleast_1d(np.asarray(value, np.float64))
        size = len(self.outputs) if self.n_scores else max(wanted.size, 2)
        if wanted.shape != (size,):
            expected = f"{size} number(s)" if self.n_scores else "a probability for each class"
            raise ValueError(f"a prediction of this loss is {expected}, got {value!r}")
        with np.errstate(all="ignore"):
            scores = self._invert(wanted) if np.isfinite(wanted).all() else wanted
        if np.isfinite(scores).all():
            reached = self.predict(scores[:, None]).ravel()
            if np.allclose(reached, wanted, rtol=1e-6, atol=0 if wanted.all() else 1e-12):
                return scores
        raise ValueError(f"{value!r} is out of the range of predictions of the {self.name} link")

    def _invert(self, wanted: Array) -> Array:
        scores = np.zeros(self.n_scores or len(wanted))
        inverses = {"identity": np.array, "log": np.log, "softmax": np.log, "logit": _logit}
        if self.name in inverses:
            scores[: len(wanted)] = inverses[self.name](wanted)  # type: ignore[operator]
            return scores

        def miss(first: Any) -> Array:
            scores[: np.size(first)] = first
            return self.predict(scores[:, None]).ravel() - wanted

        if len(wanted) > 1:
            miss(scipy.optimize.least_squares(miss, scores.copy(), gtol=1e-15, xtol=1e-15).x)
            return scores
        at_zero = np.sign(miss(0.0)[0])
        for end in (side * 2.0**power for power in range(-4, 200) for side in (1, -1)):
            if np.sign(miss(end)[0]) * at_zero < 0 or at_zero == 0:
                miss(scipy.optimize.brentq(lambda f: miss(f)[0], 0.0, end, xtol=1e-300, disp=False))
                return scores
        return scores + np.nan

    def to_json(self) -> dict[str, Any]:
        columns = [
            [name, [text, str(float(low)), str(float(high)), closed, whole], default]
            for name, (text, low, high, closed, whole), default in self.columns
        ]
        return {"scores": self.n_scores, "columns": columns, "formula": to_data(self.outputs)}

    @classmethod
    def from_json(cls, data: Any) -> "Link":
        match data:
            case {
                "scores": int(count),
                "columns": list(entries),
                "formula": {"nodes": list(nodes)},
            } if 0 <= count <= _MAX_SCORES and len(nodes) <= _MAX_NODES:
                link = cls(from_data(data["formula"]), count, tuple(map(_read_column, entries)))
            case _:
                raise ValueError("a link needs 'scores', 'columns' and a 'formula' of a sane size")
        allowed = {score_variable(k) for k in range(count)} or {SCORES, CLASS}
        allowed |= {column_variable(column.name) for column in link.columns}
        for node in walk(link.outputs):
            if node.op == "risk_logsumexp" or (node.op == "variable" and node not in allowed):
                raise ValueError(f"a link cannot use {node.value or node.op!r:.80}")
        if not 0 < len(link.outputs) <= _MAX_SCORES or not (
            count or [n.per_class for n in link.outputs] == [True]
        ):
            raise ValueError("the link's formula has the wrong outputs")
        return link


def _logit(p: Array) -> Array:
    return np.log(p) - np.log1p(-p)


def _read_column(entry: Any) -> Column:
    match entry:
        case [str(name), [str(text), str(low), str(high), bool(closed), bool(whole)], default] if (
            default is None or (isinstance(default, float) and math.isfinite(default))
        ):
            return Column(name, Domain(text, float(low), float(high), closed, whole), default)
    raise ValueError(f"a link holds a damaged column: {entry!r:.80}")


def _only_step(outputs: Outputs) -> Callable[[Array], Array] | None:
    """Most links are at most one operation on the first score, and need no graph to be run."""
    first = score_variable(0)
    if outputs == (first,):
        return np.ndarray.copy
    if len(outputs) == 1 and outputs[0].args == (first,):
        return OPERATIONS[outputs[0].op].on_arrays
    return None


class _Plan:
    """Evaluates a link's outputs, a block of rows at a time."""

    def __init__(self, outputs: Outputs, link: Link) -> None:
        self._evaluate = Evaluator(outputs)
        used = self._evaluate.inputs
        self._scores = {name: int(name[6:]) for name in used if name.startswith("score:")}
        named = {column_variable(column.name).value: column for column in link.columns}
        self._columns = {name: column for name, column in named.items() if name in used}
        self._width = len(outputs) if link.n_scores else 0
        self._nodes = len(walk(outputs))
        self._only_step = _only_step(outputs)

    def run(self, raw: Array, columns: Mapping[str, Any] | None) -> Array:
        if self._only_step is not None and raw.dtype == _FLOAT64:
            return _QUIET.copy().run(self._only_step, raw[0])
        n_scores, n = raw.shape
        # Arithmetic on NumPy's scalars rounds as on arrays, and is far quicker for one row.
        rows = 0 if n == 1 else slice(None)
        inputs = {name: raw[k, rows] for name, k in self._scores.items()}
        for name, column in self._columns.items():
            inputs[name] = column.read(columns, n)[rows]
        if not self._width:
            inputs["scores"] = raw[:, rows]
        if n == 1:
            values = self._values(inputs)
            return np.array(values if self._width <= 1 else [values], np.float64)
        result = np.empty(n if self._width == 1 else (n, self._width or n_scores))
        step = _BLOCK_VALUES // (max(self._nodes, 64) * (1 if self._width else n_scores)) + 256
        if n <= step:
            self._fill(result, inputs)
            return result
        for start in range(0, n, step):
            rows = slice(start, start + step)
            self._fill(result[rows], {name: values[..., rows] for name, values in inputs.items()})
        return result

    def _values(self, inputs: dict[str, Array]) -> list[Array]:
        if not self._width and "class" in self._evaluate.inputs:
            inputs["class"] = np.indices(inputs["scores"].shape, np.float64)[0]
        return self._evaluate(inputs)

    def _fill(self, result: Array, inputs: dict[str, Array]) -> None:
        values = self._values(inputs)
        if self._width <= 1:
            result.T[...] = values[0]
        else:
            for index, value in enumerate(values):
                result[:, index] = value
