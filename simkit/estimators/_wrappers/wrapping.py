"""What every wrapper of a learner needs: its signature, its output and rows of its data."""

import copy
import functools
import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from simkit._spec.annotations import signature_of
from simkit._spec.binding import parameters_of, settings_of
from simkit._spec.decorators import name_of, sweeps
from simkit._spec.marks import add_marks, marks_of
from simkit._spec.reading.classes import classes_in
from simkit._spec.reading.frames import (
    PLAIN,
    column_names,
    in_column_order,
    is_frame,
    is_frame_or_series,
    is_labelled,
)
from simkit._spec.reading.returns import named_outputs
from simkit._spec.reading.row_order import check_row_order
from simkit._spec.train_test import TrainTest
from simkit.estimators._checks import looks_like_samples, matched_test_points
from simkit.estimators._wrappers.members import Member, read_member

Component = Callable[..., Any]


def free_parameters(component: Component, *, data_first: bool) -> list[inspect.Parameter]:
    """Return what a wrapper passes on by name: all but the data, ``rng`` and what is fixed."""
    names = parameters_of(component, data_first=data_first).names
    return [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=_signature(component)[name].default
        )
        for name in names
        if name != "rng"
    ]


def _signature(component: Component) -> Mapping[str, inspect.Parameter]:
    return signature_of(component).parameters


def names_to_hold(component: Component, *, data_first: bool) -> tuple[str, ...]:
    """Return a component's parameters without its settings, which stay out of fingerprints."""
    settings = marks_of(component).settings
    names = parameters_of(component, data_first=data_first).names
    return tuple(name for name in names if name not in settings)


class Learner:
    """A learner, with what a wrapper must know to call it."""

    def __init__(self, function: Component, wrapper: str) -> None:
        if not callable(function) or not parameters_of(function, data_first=True).takes_data:
            advice = " Wrap it in from_sklearn." if hasattr(function, "fit") else ""
            raise TypeError(
                f"{wrapper}: learner must be a function whose first argument is the data, "
                f"not {function!r}.{advice}"
            )
        self.function = function
        self.names = names_to_hold(function, data_first=True)
        self.swept = tuple(name for name in marks_of(function).sweeps if name in self.names)
        self.batched = marks_of(function).batched
        self.random = "rng" in self.names

    def parameters(self) -> list[inspect.Parameter]:
        """Return the parameters that the wrapper takes on the learner's behalf."""
        return free_parameters(self.function, data_first=True)

    @property
    def gives_probabilities(self) -> bool:
        return marks_of(self.function).probabilities

    def with_classes(self, arguments: Mapping[str, Any], data: Any) -> Mapping[str, Any]:
        """Add the classes of the whole data for a learner of probabilities: a part may lack one."""
        if self.gives_probabilities and "class_labels" not in arguments:
            return {**arguments, "class_labels": classes_in(data)}
        return arguments

    def pass_settings_to(self, wrapper: Component, own: Collection[str]) -> None:
        """Let factors reach the learner's settings through a wrapper with options of its `own`."""
        if settings := tuple(name for name in settings_of(self.function) if name not in own):
            add_marks(wrapper, settings=settings)
        if withheld := marks_of(self.function).withheld:
            add_marks(wrapper, withheld=withheld)

    def pass_probabilities_to(self, ensemble: Component, combine: str) -> None:
        """Mark an ensemble as giving probabilities if the learner does, and refuse a vote then."""
        if not self.gives_probabilities:
            return
        if combine != "mean":
            raise ValueError(
                f"combine={combine!r} needs labels, but the learner gives probabilities. "
                "Use combine='mean'."
            )
        add_marks(ensemble, probabilities=True)

    def __call__(
        self, data: Any, arguments: Mapping[str, Any], rng: np.random.Generator, like: Any = None
    ) -> Member:
        """Return the main output. Any labels that it has take the order of those of `like`."""
        # Each call gets a stream of its own, since a sweep may draw more numbers for more levels.
        stream = {"rng": rng.spawn(1)[0]} if self.random else {}
        X_test = data.X_test if isinstance(data, TrainTest) else None
        if self.batched:
            if isinstance(data, TrainTest):
                data = data._replace(X_test=matched_test_points(data))
            data = each_array(data, lambda array: np.asarray(array)[None])
        name, result = self._main_output(self.function(data, **arguments, **stream))
        if name is None:
            predicts = isinstance(data, TrainTest) and np.ndim(result) > len(self.swept)
            name = "prediction" if predicts else "estimate"
        return read_member(name, result, like, X_test)

    def _main_output(self, result: Any) -> tuple[str | None, Any]:
        """Return the prediction or else the estimate, with its name if the learner gave one."""
        if type(result) not in PLAIN and not _is_one_output(result):
            result = named_outputs(result, 1 if self.batched else 0)
        name = None
        if isinstance(result, Mapping):
            name = "prediction" if "prediction" in result else "estimate"
            if name not in result:
                raise ValueError(
                    f"the learner {name_of(self.function)} must return a 'prediction' or an "
                    f"'estimate', but returned {list(result)}."
                )
            result = result[name]
        if result is None:
            raise ValueError(f"the learner {name_of(self.function)} returned None.")
        return name, _only_replicate(result) if self.batched else result


def _is_one_output(result: Any) -> bool:
    """Whether a result is a table that is itself the output, such as a matrix of correlations."""
    return is_frame(result) and {"prediction", "estimate"}.isdisjoint(column_names(result) or ())


def _only_replicate(block: Any) -> Any:
    if is_labelled(block):
        return block.iloc[0]
    return block[0] if isinstance(block, list) else np.asarray(block)[0, ...]


def as_estimator(
    function: Component,
    name: str,
    passed_on: Sequence[inspect.Parameter],
    swept: Sequence[str],
    fixed: Mapping[str, Any],
) -> Component:
    """Give a wrapper a signature that names what it passes on, in place of its ``**arguments``.

    The options in `fixed` that are not None are fixed as by `functools.partial`.
    """
    declared = [p for p in _signature(function).values() if p.kind is not p.VAR_KEYWORD]
    declared_names = {parameter.name for parameter in declared}
    for parameter in passed_on:
        if parameter.name in declared_names:
            raise ValueError(
                f"{name}: the wrapper and what it wraps both take {parameter.name!r}. Fix the "
                f"inner one with functools.partial(..., {parameter.name}=...)."
            )
    function.__name__ = function.__qualname__ = name
    vars(function)["__signature__"] = inspect.Signature([*declared, *passed_on])
    estimator = sweeps(*swept)(function) if swept else function
    given = {option: value for option, value in fixed.items() if value is not None}
    return functools.partial(estimator, **given) if given else estimator


def own_stream(rng: np.random.Generator) -> np.random.Generator:
    """Return a generator whose draws and children leave `rng` alone."""
    return np.random.Generator(np.random.SFC64(rng.integers(2**32, size=4, dtype=np.uint32)))


def each_array(data: Any, change: Callable[[Any], Any]) -> Any:
    """Apply `change` to plain data, or to each field that a TrainTest has."""
    if isinstance(data, TrainTest):
        return TrainTest(*(None if field is None else change(field) for field in data))
    return change(data)


def as_rows(data: Any) -> Any:
    """Return data from which rows can be taken, having checked what taking them would hide."""
    if isinstance(data, TrainTest):
        check_row_order(data.y, data.X, "data.y", "data.X")
        data = data._replace(X_test=in_column_order(data.X_test, column_names(data.X)))
    elif isinstance(data, list) and looks_like_samples(data):
        raise TypeError(
            f"data is a list of {len(data)} long things, which look like samples, but only rows "
            "can be resampled. Pass a DataFrame with a column for each, or np.array(data) if they "
            "are rows."
        )
    return each_array(data, _table_or_array)


def _table_or_array(values: Any) -> Any:
    if isinstance(values, Mapping) or (isinstance(values, tuple) and any(map(np.ndim, values))):
        raise TypeError(
            "data must be an sk.TrainTest, or an array or DataFrame whose rows are observations, "
            f"not a {type(values).__name__} of several things."
        )
    return values if is_frame_or_series(values) else np.asanyarray(values)


def row_count(data: Any) -> int:
    """Return how many observations there are in data that have been through `as_rows`."""
    name, values = ("data.X", data.X) if isinstance(data, TrainTest) else ("data", data)
    if not np.shape(values) or not len(values):
        raise ValueError(f"{name} must be an array with at least one row, not {values!r}.")
    if isinstance(data, TrainTest) and np.shape(data.y)[:1] != (len(values),):
        raise ValueError(
            f"data.y must have {len(values)} rows, as data.X has, not shape {np.shape(data.y)}."
        )
    return len(values)


def trained_on(data: TrainTest, X: Any, y: Any) -> TrainTest:
    """Return `data` with another training set, and a copy of the rest for the learner to alter."""
    return TrainTest(
        X, y, copy.copy(data.X_test), copy.copy(data.y_test), copy.copy(data.mean_test)
    )
