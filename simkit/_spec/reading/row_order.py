"""Refuses pandas objects whose rows would be paired wrongly, since numpy pairs them by position."""

from collections import Counter
from typing import Any

from simkit._spec.reading.frames import is_from, is_labelled


def check_row_order(values: Any, other: Any, name: str, other_name: str) -> None:
    """Refuse two pandas objects that have the same row labels in different orders.

    One may have been sorted by accident or permuted by design, so neither reading is safe.
    """
    if not (is_labelled(values) and is_labelled(other)) or values.index.equals(other.index):
        return
    if len(values) != len(other) or Counter(values.index) != Counter(other.index):
        return
    if values.index.is_unique:
        by_label = f"To pair the rows by label, use {name}.loc[{other_name}.index]"
    else:
        by_label = (
            "Labels that repeat cannot pair the rows, so give each row its own before any "
            "sorting, as pd.concat(..., ignore_index=True) does"
        )
    raise ValueError(
        f"{name} and {other_name} have the same row labels in different orders. {by_label}; to "
        f"pair them by position, use {name}.to_numpy()."
    )


def check_predicted_rows(prediction: Any, rows: Any, name: str) -> None:
    """Refuse predictions that are labelled as the test rows are, but come in another order."""
    if is_labelled(prediction) and not _has_default_index(prediction):
        check_row_order(prediction, rows, "prediction", name)


def _has_default_index(values: Any) -> bool:
    """Whether pandas numbered the rows itself, so that their labels say nothing about them.

    A Series that is made from an array has a RangeIndex. Shuffled labels that were sorted back
    into 0 .. n - 1 are the same numbers, but in an ordinary Index.
    """
    index = values.index
    return is_from(index, "pandas", "RangeIndex") and index.start == 0 and index.step == 1
