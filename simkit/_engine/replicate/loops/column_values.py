"""The values that a loop has computed, which later stages cannot tell from an ordinary call's."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from simkit._engine.replicate.stacking import Ragged
from simkit._engine.replicate.values import StageValues, leafwise, leaves_of
from simkit._spec.train_test import TrainTest


class ColumnValues(StageValues):
    """Values in columns. Their rows hold Python's own numbers, as numba's functions return.

    If they `are_outputs`, the fields of a named tuple or dict are stored each under its name.
    """

    def __init__(self, replicates: Sequence[int], columns: Any, *, are_outputs: bool) -> None:
        super().__init__(replicates)
        self.columns = columns
        self._are_outputs = are_outputs
        # A tuple of columns that was stored as one output would have its replicates last.
        outputs: Iterable[Any] = [columns]
        if are_outputs and isinstance(columns, dict):
            outputs = columns.values()
        elif are_outputs and hasattr(columns, "_fields"):
            outputs = columns
        self.is_stacked = all(map(_is_block, outputs))
        if self.is_stacked:
            self._stacked = columns

    def bytes_per_replicate(self) -> int:
        return sum(column.nbytes for column in leaves_of(self.columns)) // len(self.replicates)

    def stacked(self) -> Any:
        # The parts of a TrainTest are checked as its rows are stacked.
        if self._stacked is not None or isinstance(self.columns, TrainTest):
            return super().stacked()
        return self.columns if all(map(_is_block, leaves_of(self.columns))) else super().stacked()

    def rows(self) -> list[Any]:
        if self._rows is None:
            self._rows = column_rows(self.columns, len(self.replicates))
        return self._rows

    def restacked(self, stacked: Any) -> StageValues:
        return ColumnValues(self.replicates, stacked, are_outputs=self._are_outputs)

    def _subset(self, replicates: Sequence[int], index: slice | list[int]) -> StageValues:
        if len(replicates) == len(self.replicates):
            return self
        if not replicates:
            return StageValues(replicates, rows=[])
        return ColumnValues(replicates, rows_in(self.columns, index), are_outputs=self._are_outputs)


def _simplified(column: Any) -> Any:
    return column.simplified() if isinstance(column, Ragged) else column


def _is_block(column: Any) -> bool:
    return isinstance(column, np.ndarray) and column.dtype != object


def rows_in(columns: Any, index: slice | list[int]) -> Any:
    """Return the columns of some of the rows."""
    return leafwise(lambda column: _simplified(column[index]), columns)


def column_rows(columns: Any, count: int) -> list[Any]:
    """Return each of the `count` rows of some columns.

    Each array is a copy, since one from an ordinary call is no view, and can be resized.
    """
    if columns is None:
        return [None] * count
    if isinstance(columns, Ragged):
        return [row.copy() for row in columns.rows()]
    if isinstance(columns, np.ndarray):
        return list(columns.tolist()) if columns.ndim == 1 else [row.copy() for row in columns]
    fields = columns.values() if isinstance(columns, dict) else columns
    by_field = [column_rows(field, count) for field in fields]
    by_row = zip(*by_field, strict=True) if by_field else itertools.repeat((), count)
    if isinstance(columns, dict):
        return [dict(zip(columns, row, strict=True)) for row in by_row]
    return list(map(getattr(type(columns), "_make", tuple), by_row))
