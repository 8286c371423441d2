"""Tables of pandas, polars and Arrow: their names and rows, with none of those libraries imported.

numpy reads a table by position, so whatever turns two of them into arrays matches them here first.
"""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

PLAIN = frozenset({np.ndarray, dict, float, int, bool, np.float64, np.int64, np.bool_, type(None)})
"""The usual types of data and results. Ruling them out first keeps small calls quick."""


def is_from(value: object, library: str, *kinds: str) -> bool:
    """Whether a value is of one of a library's types.

    If nobody has imported the library, the value cannot be, so simkit need not import it either.
    """
    module = sys.modules.get(library)
    return module is not None and isinstance(value, tuple(getattr(module, kind) for kind in kinds))


def is_labelled(value: object) -> bool:
    """Whether a value has labels along each of its axes, as those of pandas have."""
    return type(value) not in PLAIN and is_from(value, "pandas", "Series", "DataFrame")


def is_frame(value: object) -> bool:
    """Whether a value is a table of named columns."""
    return type(value) not in PLAIN and (
        is_from(value, "pandas", "DataFrame")
        or is_from(value, "polars", "DataFrame")
        or is_from(value, "pyarrow", "Table")
    )


def is_frame_or_series(value: object) -> bool:
    """Whether a value is a table or a column, with methods of its own that an array lacks."""
    if type(value) in PLAIN:
        return False
    return is_frame(value) or is_labelled(value) or is_from(value, "polars", "Series")


def is_numbered_from_zero(labels: Any) -> bool:
    """Whether labels are just 0, 1, ..., as pandas gives to what was made from an array."""
    return list(labels) == list(range(len(labels)))


def column_names(value: Any) -> list[Any] | None:
    """Return the names of a table's columns, or None for anything that has none."""
    if type(value) in PLAIN:
        return None
    if is_from(value, "pyarrow", "Table"):
        return list(value.column_names)
    if is_frame(value):
        return list(value.columns)
    if is_from(value, "xarray", "DataArray") and value.ndim == 2 and value.dims[1] in value.indexes:
        return list(value.indexes[value.dims[1]])
    return None


def columns_of(frame: Any) -> dict[Any, Any]:
    """Return a table's columns by name: Series for pandas, which labels its rows, else arrays."""
    names = column_names(frame) or []
    if len(set(names)) < len(names):
        raise ValueError(f"a table repeats the name of a column: {names}.")
    if is_labelled(frame):
        return dict(frame.items())
    return {name: np.asarray(frame[name]) for name in names}


def take_rows(values: Any, rows: NDArray[np.intp]) -> Any:
    """Return a copy of some rows.

    A pandas object gets a new index. A resample repeats rows, and arithmetic on repeated labels
    would pair each row with all its copies.
    """
    if isinstance(values, np.ndarray):
        return values.take(rows, axis=0)
    if is_labelled(values):
        return values.take(rows).reset_index(drop=True)
    return values.take(rows) if is_from(values, "pyarrow", "Table") else values[rows]


def stack_rows(first: Any, second: Any) -> Any:
    """Return the rows of one table and then another's: a table if one library made both."""
    if is_labelled(first) and is_labelled(second):
        return sys.modules["pandas"].concat([first, second], ignore_index=True)
    if all(is_from(part, "polars", "DataFrame") for part in (first, second)):
        return sys.modules["polars"].concat([first, second], how="vertical_relaxed")
    if all(is_from(part, "pyarrow", "Table") for part in (first, second)):
        return sys.modules["pyarrow"].concat_tables([first, second], promote_options="permissive")
    return np.concatenate([first, second])


def positions_of(wanted: Sequence[Any], labels: Sequence[Any]) -> list[int] | None:
    """Return where each wanted label is among `labels`, or None unless they match one to one."""
    if list(wanted) == list(labels):
        return list(range(len(labels)))
    position_of = {label: position for position, label in enumerate(labels)}
    labels_repeat = len(position_of) < len(labels)
    if labels_repeat or len(wanted) != len(labels) or position_of.keys() != set(wanted):
        return None
    return [position_of[label] for label in wanted]


def in_column_order(table: Any, wanted: Sequence[Any] | None) -> Any:
    """Reorder a table that has the wanted columns. Anything else is returned as it is."""
    if wanted is None:
        return table
    names = column_names(table)
    if names is None or names == list(wanted):
        return table
    positions = positions_of(wanted, names)
    if positions is None:
        return table
    if is_from(table, "pyarrow", "Table"):
        return table.select(positions)
    return table.iloc[:, positions] if is_labelled(table) else table[:, positions]


def match_columns(table: Any, wanted: Sequence[Any] | None, name: str, source: str) -> Any:
    """Put a table's columns in the order of those of `source`, and refuse names that differ.

    If either has no names, the columns can only go by position.
    """
    if wanted is None:
        return table
    table = in_column_order(table, wanted)
    names = column_names(table)
    if names is not None and names != list(wanted):
        raise ValueError(mismatch(names, wanted, name, source))
    return table


def mismatch(labels: Sequence[Any], wanted: Sequence[Any], name: str, source: str) -> str:
    """Say why the names that `name` has cannot be matched with those of `source`."""
    label_set, wanted_set = set(labels), set(wanted)
    faults = []
    if lacking := [label for label in wanted if label not in label_set]:
        faults.append(f"lacks {lacking!r:.200}")
    if extra := [label for label in labels if label not in wanted_set]:
        faults.append(f"has {extra!r:.200}, which {source} does not")
    if faults:
        reason = f"it {' and '.join(faults)}"
    else:
        reason = f"a name is repeated in {list(labels)!r:.200}"
    return f"{name} is matched with {source} by name, but {reason}."


def match_labels(value: Any, axes: Sequence[Any], name: str, source: str) -> Any:
    """Put a pandas object in the order of `axes`, the labels of `source`, and refuse any others."""
    for axis, (labels, wanted) in enumerate(zip(value.axes, axes, strict=False)):
        if list(labels) != list(wanted):
            positions = positions_of(wanted, labels)
            if positions is None:
                raise ValueError(mismatch(labels, wanted, name, source))
            value = value.take(positions, axis=axis)
    return value


def check_single_feature(X_test: Any, X: Any) -> None:
    """Refuse test inputs of one feature whose name is not that of the one training feature."""
    trained, tested = _single_feature_name(X), _single_feature_name(X_test)
    if trained is None or tested is None or trained == tested:
        return
    if is_labelled(X_test) and list(X_test.index) == [trained]:
        return  # This is one row of a table, and its name is that row's label.
    raise ValueError(
        f"{mismatch([tested], [trained], 'data.X_test', 'data.X')} If they are the same feature, "
        "give them one name, or pass data.X_test as an array."
    )


def _single_feature_name(values: Any) -> str | None:
    """Return the name of a Series or of a table's only column, if it was given one."""
    if is_from(values, "pandas", "Series") or is_from(values, "polars", "Series"):
        names = [values.name]
    else:
        names = column_names(values) or []
    # Without a given name, pandas has None or a number, and polars has "" or "column_0".
    if len(names) == 1 and isinstance(names[0], str) and names[0] not in ("", "column_0"):
        return names[0]
    return None


def is_old_pandas() -> bool:
    """Whether the loaded pandas is from before 3, with no copy-on-write and no dtype for text."""
    return bool(sys.modules["pandas"].__version__.startswith("2."))


def is_text_of_objects(column: Any) -> bool:
    """Whether a pandas Series or Index has the dtype object, and only strings or missing values."""
    return bool(
        column.dtype == object and sys.modules["pandas"].api.types.infer_dtype(column) == "string"
    )
