"""One stage's values for a run of replicates, held one by one or stacked."""

from __future__ import annotations

import copy
import dataclasses
import functools
import sys
from bisect import bisect_left
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from simkit._engine.isolation.copying import approximate_bytes
from simkit._engine.replicate.incidents import Incidents
from simkit._engine.replicate.stacking import contiguous_block, stack_rows
from simkit._spec.decorators import BLOCK
from simkit._spec.errors import StudyError
from simkit._spec.reading.frames import (
    check_single_feature,
    column_names,
    is_frame,
    is_from,
    match_columns,
    take_rows,
)
from simkit._spec.reading.row_order import check_row_order
from simkit._spec.train_test import TrainTest


def block_of(replicate: int) -> range:
    """Return the block of a batched component that holds a replicate."""
    start = replicate - replicate % BLOCK
    return range(start, start + BLOCK)


def leafwise(function: Callable[..., Any], *values: Any) -> Any:
    """Apply a function to the matching leaves of some values that have the same structure.

    The leaves are whatever tuples, dicts and dataclasses hold, which is usually arrays.
    """
    first = values[0]
    if type(first) is np.ndarray:  # The usual leaf, which need not wait for the tests below.
        return function(*values)
    if first is None:
        return None
    if isinstance(first, Mapping):
        return {key: leafwise(function, *(value[key] for value in values)) for key in first}
    if isinstance(first, tuple):
        parts = (leafwise(function, *items) for items in zip(*values, strict=True))
        return getattr(type(first), "_make", tuple)(parts)
    if dataclasses.is_dataclass(first) and not isinstance(first, type):
        fields = [{f.name: getattr(v, f.name) for f in dataclasses.fields(first)} for v in values]
        # The constructor would run __post_init__ on values that it has already processed.
        twin = copy.copy(first)
        for name, value in leafwise(function, *fields).items():
            object.__setattr__(twin, name, value)
        return twin
    return function(*values)


def leaves_of(value: Any) -> list[Any]:
    """Return the arrays within tuples, dicts and dataclasses."""
    leaves: list[Any] = []
    leafwise(leaves.append, value)
    return leaves


def _take(stacked: Any, index: int | slice | list[int]) -> Any:
    """Return one row of a block, or a smaller block."""

    def rows_of(leaf: Any) -> Any:
        if type(leaf) is np.ndarray:
            return leaf[index]
        if isinstance(leaf, list):  # Its items may differ in length.
            return [leaf[row] for row in index] if isinstance(index, list) else leaf[index]
        if is_from(leaf, "pandas", "DataFrame"):
            return leaf.iloc[index]
        if not isinstance(index, int) and is_frame(leaf):
            return take_rows(leaf, np.arange(len(leaf))[index])
        return np.asanyarray(leaf)[index]

    return leafwise(rows_of, stacked)


def _stack(*leaves: Any) -> Any:
    """Return the matching leaves of several replicates as one, with a row for each."""
    if is_from(leaves[0], "pandas", "Series"):
        return as_frame(list(leaves))
    names = column_names(leaves[0])
    if names is not None:
        # An array has no column names. Putting a block's columns in one order would not do, since
        # the next block could start with another.
        for other in map(column_names, leaves):
            if other != names:
                raise ValueError(
                    f"a block has no names, and the columns are {names}, then {other}."
                )
    if isinstance(leaves[0], np.ma.MaskedArray):
        return np.ma.stack(leaves)  # type: ignore[no-untyped-call,unused-ignore]
    return np.stack(leaves)


def _paired_by_position(row: Any) -> Any:
    """Return a `TrainTest` whose parts still match once a block has dropped their labels."""
    if not isinstance(row, TrainTest):
        return row
    check_row_order(row.y, row.X, "data.y", "data.X")
    check_row_order(row.y_test, row.X_test, "data.y_test", "data.X_test")
    check_row_order(row.mean_test, row.X_test, "data.mean_test", "data.X_test")
    check_single_feature(row.X_test, row.X)
    names, test_names = column_names(row.X), column_names(row.X_test)
    if names is not None and test_names is not None and len(names) == len(test_names):
        row = row._replace(X_test=match_columns(row.X_test, names, "data.X_test", "data.X"))
    # Series would be aligned by label across replicates, while the rows of a table are not.
    return row._make(
        part.reset_index(drop=True) if is_from(part, "pandas", "Series") else part for part in row
    )


def _check_pairing(rows: list[Any]) -> None:
    """Refuse a Series that aligning by label would part from an array of the same length."""
    leaves = leaves_of(rows[0])
    lengths = {leaf.shape[:1] for leaf in leaves if type(leaf) is np.ndarray or is_frame(leaf)}
    for position, leaf in enumerate(leaves):
        if not is_from(leaf, "pandas", "Series") or leaf.shape not in lengths:
            continue
        if not all(leaf.index.equals(leaves_of(row)[position].index) for row in rows):
            raise ValueError(
                "a Series has other labels on each, so a block cannot keep it paired with the "
                "array or table beside it. Return it as an array, with .to_numpy()."
            )


def as_frame(value: Any) -> Any:
    """Return a list of Series as a DataFrame's rows, aligned by label; anything else as it is."""
    if type(value) in (list, tuple) and value and is_from(value[0], "pandas", "Series"):
        return sys.modules["pandas"].DataFrame(list(value)).reset_index(drop=True)
    return value


def check_block(stacked: Any, size: int, title: str) -> None:
    """Refuse what a batched function returned unless every array has a row for each replicate."""

    def check(leaf: Any) -> None:
        shape = (len(leaf),) if isinstance(leaf, list) else np.shape(leaf)
        if shape[:1] != (size,):
            raise StudyError(
                f"{title} is batched, so each array that it returns needs a leading axis of "
                f"{size} replicates, but one has shape {shape}."
            )

    leafwise(check, stacked)


class StageValues:
    """Values for ascending replicates. Plain components read `rows`, and batched ones `stacked`.

    It is made in one of those forms, and makes the other when that is first asked for.
    """

    def __init__(
        self, replicates: Sequence[int], rows: list[Any] | None = None, stacked: Any = None
    ) -> None:
        self.replicates = replicates
        self.is_stacked = rows is None
        """Whether it was made from a block."""
        self._rows = rows
        self._stacked = stacked

    def rows(self) -> list[Any]:
        """Return the value of each replicate."""
        if self._rows is None:
            if isinstance(self._stacked, np.ndarray):
                self._rows = list(self._stacked)
            else:
                self._rows = [_take(self._stacked, row) for row in range(len(self.replicates))]
        return self._rows

    def row(self, replicate: int) -> Any:
        """Return the value of one replicate."""
        return self.within(range(replicate, replicate + 1)).rows()[0]

    def bytes_per_replicate(self) -> int:
        """Return about how large one replicate's value is, or 0 if there is none."""
        if not self.replicates:
            return 0
        if type(self._stacked) is np.ndarray:
            return self._stacked.nbytes // len(self.replicates)
        return approximate_bytes(self.row(self.replicates[0]))

    def stacked(self) -> Any:
        """Return one value whose arrays have a leading axis of replicates."""
        if self._stacked is None and self.rows():
            try:
                rows = list(map(_paired_by_position, self.rows()))
            except ValueError as error:
                raise StudyError(str(error)) from None
            try:
                stacked = leafwise(_stack, *rows)
                _check_pairing(rows)
            except (ValueError, TypeError, KeyError) as error:
                raise StudyError(
                    "a batched function needs inputs with the same shape on every replicate, "
                    f"but replicates {self.replicates[0]} to {self.replicates[-1]} differ: {error}"
                ) from None
            self._stacked = stacked
        return self._stacked

    @functools.cached_property
    def columns(self) -> Any:
        """The values as a compiled loop reads them. It raises `UnstackableError` if none can."""
        return contiguous_block(self._stacked) if self.is_stacked else stack_rows(self.rows())

    def restacked(self, stacked: Any) -> StageValues:
        """Return the same arrays, which were stacked, in another structure."""
        return StageValues(self.replicates, stacked=stacked)

    def joined(self, others: StageValues) -> StageValues:
        """Return these values together with those of some other replicates."""
        if not others.replicates:
            return self
        by_replicate = dict(zip(self.replicates, self.rows(), strict=True))
        by_replicate.update(zip(others.replicates, others.rows(), strict=True))
        replicates = sorted(by_replicate)
        return StageValues(replicates, [by_replicate[replicate] for replicate in replicates])

    def within(self, span: range) -> StageValues:
        """Return those of the replicates that lie in a range."""
        if self.replicates == span:
            return self
        start = bisect_left(self.replicates, span.start)
        stop = bisect_left(self.replicates, span.stop)
        return self._subset(self.replicates[start:stop], slice(start, stop))

    def only(self, wanted: Collection[int]) -> StageValues:
        """Return some of the replicates, all of which must be here."""
        if len(wanted) == len(self.replicates):
            return self
        replicates = sorted(wanted)
        return self._subset(replicates, [bisect_left(self.replicates, r) for r in replicates])

    def _subset(self, replicates: Sequence[int], index: slice | list[int]) -> StageValues:
        if len(replicates) == len(self.replicates):
            return self
        if self.is_stacked:
            return StageValues(replicates, stacked=_take(self._stacked, index))
        rows = self.rows()
        if isinstance(index, slice):
            return StageValues(replicates, rows[index])
        return StageValues(replicates, [rows[row] for row in index])


def with_the_rest(
    completed: StageValues | None,
    replicates: Sequence[int],
    call_each: Callable[[Sequence[int]], tuple[StageValues, Incidents]],
) -> tuple[StageValues, Incidents]:
    """Make the ordinary calls on those replicates that a shortcut has not `completed`."""
    if completed is None:
        return call_each(replicates)
    if len(completed.replicates) == len(replicates):
        return completed, []
    computed, incidents = call_each(sorted(set(replicates).difference(completed.replicates)))
    return completed.joined(computed), incidents
