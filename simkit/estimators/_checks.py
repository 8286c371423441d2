"""Checks of the arguments that the built-in learners share."""

import numbers
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simkit._spec.allocator import keep_freed_memory
from simkit._spec.errors import require_one_of
from simkit._spec.reading.frames import check_single_feature, column_names, match_columns
from simkit._spec.reading.row_order import check_row_order
from simkit._spec.train_test import TrainTest

Floats = NDArray[np.float64]
Seed = int | np.random.Generator | np.random.SeedSequence | None
MOST = 10**8
"""The largest count that a built-in takes: of draws, rows in a resample or members."""
_FEWEST_WIDE_ROWS = 10
"""This many items or more are taken as rows, however long each is."""
_COUNTED_LABELS = 256
"""Labels from 0 up to this are found by counting, which is quicker than sorting."""

keep_freed_memory()  # The built-ins may be called without the engine, which does this too.


def finite(values: Any, name: str) -> Floats:
    """Return `values` as a C-ordered float64 array with no NaN or infinity."""
    if type(values) is not np.ndarray:
        refuse_masked(values, name)
    try:
        array = np.asarray(values, np.float64, "C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers: {error}") from None
    if count := array.size - np.count_nonzero(np.isfinite(array)):
        raise ValueError(f"{name} must be finite, but {count} of its values are NaN or infinite.")
    # numba would compile every kernel again for a read-only array.
    return array if array.flags.writeable else array.copy()


def refuse_masked(values: Any, name: str) -> None:
    """Refuse an array with masked values, since converting it would drop the mask."""
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise ValueError(f"{name} has masked values, which would be used like the rest.")


def looks_like_samples(values: Any) -> bool:
    """Whether a list or array is a few long things, which are likelier samples than rows."""
    if not isinstance(values, list | np.ndarray) or not 1 < len(values) < _FEWEST_WIDE_ROWS:
        return False
    return all(np.ndim(item) > 0 and len(item) > len(values) for item in values)


def _matrix(values: Any, name: str) -> Floats:
    array = finite(values, name)
    if array.ndim == 2:
        return array
    if array.ndim != 1:
        raise ValueError(f"{name} must have shape (rows, features) or (rows,), not {array.shape}.")
    return array[:, None]


def matched_test_points(data: TrainTest) -> Any:
    """Return the test inputs, with the training columns in their order if both have names."""
    if type(data.X) is np.ndarray:
        return data.X_test
    X_test = match_columns(data.X_test, column_names(data.X), "data.X_test", "data.X")
    check_single_feature(X_test, data.X)
    return X_test


def inputs(data: TrainTest) -> tuple[Floats, Floats]:
    """Return the training and test inputs as matrices with the same columns."""
    if not isinstance(data, TrainTest):
        raise TypeError(f"data must be an sk.TrainTest, not {type(data).__name__}.")
    X, X_test = _matrix(data.X, "data.X"), _matrix(matched_test_points(data), "data.X_test")
    if not X.size:
        raise ValueError(f"data.X must have at least one row and one column, not shape {X.shape}.")
    if X.shape[1] != X_test.shape[1]:
        raise ValueError(f"data.X_test has {X_test.shape[1]} columns, but data.X has {X.shape[1]}.")
    return X, X_test


def _one_per_row(data: TrainTest, y: NDArray[Any], rows: int) -> None:
    if type(data.y) is not np.ndarray:
        refuse_masked(data.y, "data.y")
        check_row_order(data.y, data.X, "data.y", "data.X")
    if y.shape != (rows,):
        raise ValueError(f"data.y must have shape ({rows},), one for each row, not {y.shape}.")


def responses(data: TrainTest, rows: int) -> Floats:
    """Return the training responses of a regression."""
    y = finite(data.y, "data.y")
    _one_per_row(data, y, rows)
    return y


def classes(data: TrainTest, rows: int) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Return the distinct labels in order, and each training row's index into them."""
    y = np.asarray(data.y)
    _one_per_row(data, y, rows)
    return label_codes(y)


def label_codes(y: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Return the distinct labels in a vector, in order, and each item's index into them."""
    if y.dtype.kind in "iub" and len(y):
        codes = y.astype(np.intp)
        if 0 <= np.bitwise_or.reduce(codes) < _COUNTED_LABELS:  # One pass bounds every label.
            (labels,) = np.bincount(codes).nonzero()
            consecutive = labels[-1] == len(labels) - 1
            return labels.astype(y.dtype), codes if consecutive else labels.searchsorted(codes)
    try:
        if missing := np.count_nonzero(y != y):
            raise ValueError(f"data.y has {missing} missing labels.")
        return np.unique(y, return_inverse=True)
    except TypeError as error:
        raise ValueError(f"data.y must hold labels of one kind, none missing: {error}") from None


def whole(value: Any, name: str, least: int = 1, most: int = MOST) -> int:
    """Return a count as an int. A grid may give 5.0 for 5."""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and least <= value <= most and value % 1 == 0):
        shown = value.item() if isinstance(value, np.generic) else value
        raise ValueError(f"{name} must be a whole number from {least} to {most:,}, not {shown!r}.")
    return int(value)


def one_of(value: object, options: Collection[str], name: str) -> None:
    """Refuse a name that is not among `options`, as a failure of the call and not of the study."""
    # This runs in every replicate, so the passing case avoids the list that the helper builds.
    if not (isinstance(value, str) and value in options):
        require_one_of(name, value, options, ValueError)
