"""Scores a chunk of replicates at once, through `_spec.chunked`.

The ordinary score is first called on the example, which checks the types and shapes.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simkit._compiled.label_risks import label_risks
from simkit._spec.chunked import ChunkFunction, mark_chunked
from simkit._spec.train_test import TrainTest

_Scored = tuple[TrainTest, NDArray[Any]]
_Scores = tuple[NDArray[np.float64], NDArray[np.bool_]]
_OfRows = Callable[[NDArray[Any], NDArray[Any]], _Scores]
"""Takes predictions and their targets, a row a replicate. Returns scores, and which are right."""


def offer_chunks(score: Callable[..., Any], field: str, of_rows: _OfRows) -> None:
    """Mark a score that compares a prediction of the same shape with ``data.<field>``."""

    def of_chunk(scored: _Scored, _: object) -> tuple[dict[str, Any], NDArray[np.bool_]]:
        data, prediction = scored
        rows = (values.reshape(len(values), -1) for values in (prediction, getattr(data, field)))
        scores, is_complete = of_rows(*rows)
        return {score.__name__: scores}, is_complete

    def prepare(example: _Scored) -> ChunkFunction | None:
        data, prediction = example
        score(data, prediction)
        return of_chunk if np.shape(prediction) == np.shape(getattr(data, field)) else None

    mark_chunked(score, prepare)


def error_rates(predicted: NDArray[Any], labels: NDArray[Any]) -> _Scores:
    """Score labels of one kind. Missing labels and fractions are left to the ordinary score."""
    is_plain = np.full(len(labels), predicted.dtype.kind == labels.dtype.kind)
    if labels.dtype.kind not in "biu":
        is_plain &= ((np.rint(predicted) == predicted) & ~np.isnan(labels)).all(axis=1)
    return np.count_nonzero(predicted != labels, axis=1) / labels.shape[1], is_plain


def mean_squares(predicted: NDArray[Any], target: NDArray[Any]) -> _Scores:
    errors = np.subtract(predicted, target, dtype=np.float64)
    squares = np.vecdot(errors, errors)
    return squares / errors.shape[1], ~np.isinf(squares)  # The ordinary score may warn of those.


def risks(predicted: NDArray[Any], eta: NDArray[Any], *, excess: bool) -> _Scores:
    """Return the mean chances of error for two classes, or their excess over the Bayes rule's."""
    rows = map(label_risks, predicted.astype(np.float64), eta.astype(np.float64))
    whole, above_bayes, is_valid = map(np.array, zip(*rows, strict=True))
    return above_bayes if excess else whole, is_valid
