"""The Loss type."""

import contextlib
import copy
import inspect
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from nboost.losses.core.arrays import equals_squared_error, evaluate
from nboost.losses.core.declaration import Declaration
from nboost.losses.core.domains import Array, refuse_unknown_columns
from nboost.losses.core.link import Link
from nboost.losses.core.prediction import make_link
from nboost.losses.core.program import Functions, Program, record

if TYPE_CHECKING:
    from nboost.losses.core.compiled import CompiledLoss


class Loss:
    """A formula and the values of its settings. `@nb.loss` makes one; call it to change them."""

    def __init__(self, declaration: Declaration, formula: Callable[..., Any]) -> None:
        self.declaration = declaration
        self.__doc__ = inspect.getdoc(formula)
        self._settings = {setting.name: setting.default for setting in declaration.settings}
        self._source: Functions | Program = {"value": formula}  # a Program once frozen

    def __call__(self, *args: Any, **settings: float) -> "Loss":
        if args:
            raise TypeError(
                f"{self.name}(...) takes settings; its value is {self.name}.value(y, f)"
            )
        known = {setting.name: setting for setting in self.declaration.settings}
        for name, value in settings.items():
            if name not in known:
                raise TypeError(
                    f"{self.name} has no setting {name!r}; it has {list(known) or 'none'}. "
                    "Settings are the arguments after `*` in its formula"
                )
            known[name].check(value)
        changed = copy.copy(self)
        changed._settings = self._settings | settings
        return changed

    @property
    def name(self) -> str:
        return self.declaration.name

    @property
    def settings(self) -> dict[str, float]:
        return dict(self._settings)

    @property
    def task(self) -> str:
        """One of "regression", "binary", "multiclass" and "ranking"."""
        return self.declaration.task

    @property
    def scope(self) -> str:
        """What one term of the loss sees: its "row", its "query", or "all" the rows."""
        return self.program.scope

    @property
    def program(self) -> Program:
        """The formulas as they stand now: a global that they read may have changed."""
        source = self._source
        return source if isinstance(source, Program) else record(self.declaration, source)

    def frozen(self) -> "Loss":
        """A copy that keeps the formulas as they stand now, and so need not record them again."""
        twin = copy.copy(self)
        twin._source = self.program
        return twin

    @property
    def link(self) -> Link:
        return make_link(self.program, self._values)

    @property
    def is_quadratic(self) -> bool:
        return self.program.is_quadratic

    @property
    def is_squared_error(self) -> bool:
        return equals_squared_error(self.program, self._values)

    @property
    def _values(self) -> tuple[float, ...]:
        return tuple(map(float, self._settings.values()))

    def derivatives(self, function: Callable[..., Any]) -> "Loss":
        """Decorates a function with the formula's arguments that gives (g, h) by hand."""
        return self._attach("derivatives", function)

    def curvature(self, function: Callable[..., Any]) -> "Loss":
        """Decorates a function that gives what training uses for h, such as Fisher information."""
        return self._attach("curvature", function)

    def prediction(self, function: Callable[..., Any]) -> "Loss":
        """Decorates a function of f, and any columns and settings, that gives the prediction."""
        return self._attach("prediction", function)

    def _attach(self, role: str, function: Callable[..., Any]) -> "Loss":
        if isinstance(self._source, Program):
            raise TypeError(f"{self.name} was unpickled or frozen, so its formulas cannot change")
        if not inspect.isfunction(function):
            raise TypeError(f"@{self.name}.{role} decorates a function, got {function!r:.80}")
        self._source = {**self._source, role: function}
        return self

    def value(self, y: Any, f: Any, **columns: Any) -> Array:
        """Each row's loss. With several scores, f has shape (n, K). A ranking loss takes `qid`."""
        return evaluate(self.program, self._values, "value", y, f, columns)

    def gradient(self, y: Any, f: Any, **columns: Any) -> Array:
        return evaluate(self.program, self._values, "gradient", y, f, columns)

    def hessian(self, y: Any, f: Any, **columns: Any) -> Array:
        """The true second derivative by each score."""
        return evaluate(self.program, self._values, "hessian", y, f, columns)

    def working_curvature(self, y: Any, f: Any, **columns: Any) -> Array:
        """What training uses for h: the loss's own curvature, or else the hessian."""
        return evaluate(self.program, self._values, "working_curvature", y, f, columns)

    def n_scores(self, n_classes: int) -> int:
        return n_classes if self.task == "multiclass" else len(self.declaration.score_variables)

    def check_target(self, y: Any) -> None:
        self.declaration.target.check(np.asarray(y, np.float64), f"for the {self.name} loss, y")

    def stack_columns(self, columns: Mapping[str, Any] | None, n_rows: int) -> Array:
        """The checked per-row data, of shape (C, n), in the order of the formula's arguments."""
        declared = self.declaration.columns
        refuse_unknown_columns(columns, [column.name for column in declared])
        return np.array([c.read(columns, n_rows) for c in declared]).reshape(len(declared), n_rows)

    def start_guess(self, mean_y: float, class_shares: Array | None, n_scores: int) -> Array:
        """Finite scores that predict the mean of y, or the classes' shares, where there are any."""
        link = self.link
        if self.task == "multiclass":
            shares = np.ones(n_scores) if class_shares is None else np.maximum(class_shares, 1e-12)
            logs = np.log(shares)
            return logs - logs.mean()
        if self.task == "binary" or link.name == "logit":
            mean_y = min(max(mean_y, 1e-12), 1 - 1e-12)
        elif link.name == "log" and mean_y <= 0:
            mean_y = 1e-12
        declared = Link.standard(self.declaration.link, n_scores)
        for candidate in (link, declared):
            with contextlib.suppress(ValueError):
                return candidate.raw(mean_y)
        return np.zeros(n_scores)

    def compile(self) -> "CompiledLoss":
        from nboost.losses.core.compiled import CompiledLoss  # imports Numba

        return CompiledLoss(self.program, self._values)

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value}" for name, value in self._settings.items())
        return f"{self.name}({settings})" if settings else self.name

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Loss):
            return NotImplemented
        return self._settings == other._settings and self.program == other.program

    def __hash__(self) -> int:
        return hash((self.name, self._values))

    def __copy__(self) -> "Loss":
        twin = object.__new__(Loss)
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: Any) -> "Loss":
        return copy.copy(self)  # its parts are replaced, never changed

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_source": self.program}
