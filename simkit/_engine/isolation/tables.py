"""Copies of pandas frames and Series, which pandas' own copy would leave parts of shared.

A shallow copy is safe from pandas' methods, but not from a write to a column's ``.array``, or to a
categorical's ``.values``. Even a deep one shares the lists and other objects in its cells.
"""

import io
import pickle
from collections.abc import Callable
from typing import Any

import numpy as np

from simkit._engine.isolation.sharing import SCALARS
from simkit._spec.reading.frames import is_from, is_old_pandas, is_text_of_objects

LARGE_TABLE_CELLS = 2000
"""Fewer are copied in about the time that a shallow copy takes."""


def is_table(value: object) -> bool:
    """Whether a value is a pandas frame or Series."""
    return is_from(value, "pandas", "DataFrame", "Series")


def columns_of_objects(table: Any) -> dict[int, Any]:
    """Return the columns whose dtype is object, by their positions."""
    if table.ndim == 1:
        return {0: table} if table.dtype == object else {}
    positions = np.flatnonzero(table.dtypes.to_numpy() == np.dtype(object))
    return {position: table.iloc[:, position] for position in positions.tolist()}


def copy_table(table: Any, copy_cell: Callable[[Any], Any], *, lending: bool) -> Any:
    """Copy a table, and the objects in its cells. If `lending`, a large one shares the rest."""
    may_share = lending and table.size >= LARGE_TABLE_CELLS and not is_old_pandas()
    copied = table.copy(deep=not may_share)
    for position, column in columns_of_objects(table).items():
        if is_text_of_objects(column):
            continue
        # `Series.map` would infer a dtype, and so turn integers beside a None into floats.
        cells = (cell if type(cell) in SCALARS else copy_cell(cell) for cell in column.to_numpy())
        new_column = column.copy()
        new_column.array[:] = np.fromiter(cells, object, len(column))
        if table.ndim == 1:
            return new_column
        copied.isetitem(position, new_column)
    return copied


def read_only_table(table: Any) -> Any:
    """Return a table over read-only views of another's arrays. Its shallow copies can be lent.

    pandas' methods copy what they write to, as long as this table exists. Any other write raises
    an error. Pickling is the public way to reach the arrays of every kind of column.
    """
    arrays: list[Any] = []

    class Packer(pickle.Pickler):
        def persistent_id(self, part: Any) -> int | None:
            if type(part) is not np.ndarray:
                return None
            arrays.append(part.view())
            arrays[-1].setflags(write=False)
            return len(arrays) - 1

    class Unpacker(pickle.Unpickler):
        def persistent_load(self, position: Any) -> Any:
            return arrays[position]

    packed = io.BytesIO()
    Packer(packed).dump(table)
    packed.seek(0)
    return Unpacker(packed).load()
