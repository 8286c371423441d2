"""The forms that the bootstrap's data can take."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simkit._spec.reading.frames import column_names, in_column_order, is_frame_or_series
from simkit._spec.reading.row_order import check_row_order
from simkit._spec.train_test import TrainTest
from simkit.estimators._checks import looks_like_samples, refuse_masked

Chunk = tuple[NDArray[Any], ...]
"""Each part of the data of many replicates, as an array with the replicates first."""


class Samples(NamedTuple):
    """Data as arrays, tables or Series whose rows are observations."""

    parts: tuple[Any, ...]
    names: tuple[str, ...]
    """What messages call each part."""
    sizes: tuple[int, ...]
    """The rows of each independent sample: one number if all parts share their rows."""
    train_test: TrainTest | None = None
    cluster_columns: tuple[str | None, ...] = ()
    """The column of each part that labels its clusters, or nothing if there are no clusters."""


def _rows(values: Any, name: str) -> Any:
    """Return one sample as a table or an array, having checked that it has rows to resample."""
    if type(values) is not np.ndarray and not is_frame_or_series(values):
        refuse_masked(values, name)
        kind = type(values).__name__
        try:
            values = np.asarray(values)
        except ValueError:
            raise ValueError(
                f"the rows of {name} differ in length. Several samples go in a tuple."
            ) from None
        if not values.ndim:
            raise TypeError(
                f"{name} must be an array, a DataFrame, an sk.TrainTest or a tuple of samples, "
                f"not {kind}."
            )
    if not values.shape or len(values) < 2 or 0 in values.shape:
        raise ValueError(f"{name} must have at least 2 rows of data, not shape {values.shape}.")
    return values


def _holds_samples(x: Any, paired: bool | None) -> bool:
    """Tell several samples from the rows of one, and refuse what could be either."""
    if isinstance(x, tuple):
        return bool(x) and not np.isscalar(x[0])
    if isinstance(x, list) and x and np.ndim(x[0]):
        # A long list of short rows is paired already.
        if paired is not None and (not paired or len(x) <= len(x[0])):
            return True
        if looks_like_samples(x):
            raise ValueError(
                f"x is a list of {len(x)} long things, which could be samples or rows. Several "
                "samples go in a tuple, and rows in np.array(x)."
            )
        return False
    shape: tuple[int, ...] = () if paired is None else np.shape(x)
    if len(shape) > 1 and (looks_like_samples(x) or (not paired and shape[1] > 1)):
        raise ValueError(
            f"paired={paired} is about several samples, but x is one table of shape {shape}, "
            "whose rows are resampled whole. Several samples go in a tuple."
        )
    return False


def read(x: Any, paired: bool | None) -> Samples:
    """Split the data into the parts that are resampled."""
    if paired not in (None, True, False):
        raise ValueError(f"paired must be True, False or None, not {paired!r}.")
    if not _holds_samples(x, paired):
        x = _rows(x, "x")
        return Samples((x,), ("x",), (len(x),))
    supervised = None
    if isinstance(x, TrainTest):
        if paired is not None and not paired:
            raise ValueError("paired=False cannot part the X and y of an sk.TrainTest.")
        supervised = x._replace(X_test=in_column_order(x.X_test, column_names(x.X)))
    names = ("x.X", "x.y") if supervised else tuple(f"x[{i}]" for i in range(len(x)))
    columns = column_names(x[0])
    parts = tuple(
        _rows(in_column_order(part, columns), name) for part, name in zip(x, names, strict=False)
    )
    sizes = tuple(map(len, parts))
    equal = len(set(sizes)) == 1
    if supervised or paired:
        if not equal:
            raise ValueError(f"{' and '.join(names)} must have equally many rows, not {sizes}.")
        for part, name in zip(parts[1:], names[1:], strict=True):
            check_row_order(part, parts[0], name, names[0])
        return Samples(parts, names, sizes[:1], supervised)
    if paired is None and equal and len(parts) > 1:
        raise ValueError(
            f"x holds {len(parts)} samples of {sizes[0]} rows each. Pass paired=True if their rows "
            "belong together, or paired=False if the samples are independent."
        )
    return Samples(parts, names, sizes)
