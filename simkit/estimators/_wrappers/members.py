"""One fit of a wrapped learner: its numbers, and the labels that say what each of them is."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simkit._spec.reading.frames import is_labelled, match_labels
from simkit._spec.reading.returns import holds_labels
from simkit._spec.reading.row_order import check_predicted_rows


class Member(NamedTuple):
    """A learner's main output, with a leading axis for each swept factor."""

    name: str
    values: NDArray[Any]
    like: Any = None
    """A pandas object with the labels of the last axes, if they have any."""


def read_member(name: str, value: Any, like: Any = None, X_test: Any = None) -> Member:
    """Return an output as an array. If it has labels, they take the order of those of `like`."""
    if not holds_labels(value):
        return Member(name, np.asarray(value))
    if not is_labelled(value):  # A sweep returned a list, with a pandas object for each level.
        like = read_member(name, value[0], like, X_test).like
        by_level = [read_member(name, level, like, X_test).values for level in value]
        return Member(name, np.array(by_level), like)
    if name == "prediction" and np.shape(X_test)[:1] == (len(value),):
        check_predicted_rows(value, X_test, "data.X_test")
        if value.ndim == 1:
            return Member(name, np.asarray(value))
        value = value.reset_index(drop=True)
    if like is None:
        return Member(name, np.asarray(value), value)
    value = match_labels(value, like.axes, "the learner's output", "its first output")
    return Member(name, np.asarray(value), like)


def with_labels(values: NDArray[Any], like: Any) -> Any:
    """Give an array's last axes the labels of `like`, in a list for each axis before them."""
    if like is None:
        return values
    if values.ndim > like.ndim:
        return [with_labels(part, like) for part in values]
    import pandas as pd

    return pd.Series(values, like.index) if like.ndim == 1 else pd.DataFrame(values, *like.axes)
