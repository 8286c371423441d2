"""Cross-validation of any learner."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simkit._spec.decorators import name_of
from simkit._spec.reading.frames import take_rows
from simkit._spec.reading.labels import misclassified
from simkit._spec.train_test import TrainTest
from simkit.estimators._checks import Seed, one_of, refuse_masked, whole
from simkit.estimators._wrappers.wrapping import (
    Component,
    Learner,
    as_estimator,
    as_rows,
    own_stream,
    row_count,
)

Loss = Callable[[NDArray[Any], NDArray[Any]], Any]


def _squared_error(prediction: NDArray[Any], y: NDArray[Any]) -> Any:
    return np.subtract(prediction, y, dtype=np.float64) ** 2


def _error_rate(prediction: NDArray[Any], y: NDArray[Any]) -> Any:
    return misclassified(prediction, y, "y")


_LOSSES: dict[str, Loss] = {"squared_error": _squared_error, "error_rate": _error_rate}


def cross_validated(
    learner: Component,
    *,
    loss: str | Loss,
    folds: int | str | None = None,
    standard_error: bool = False,
) -> Component:
    """Return an estimator of a learner's risk, by K-fold or leave-one-out cross-validation.

    The training rows are dealt at random into folds whose sizes differ by one at most. The
    ``estimate`` is ``mean(loss(prediction for row i without its fold, y_i))`` over all rows. It
    takes and sweeps whatever the learner does, on the same folds. The test points are not used.

    Parameters
    ----------
    learner : callable
        Takes a `TrainTest` and predicts at its ``X_test``.
    loss : {"squared_error", "error_rate"} or callable
        A function ``loss(prediction, y)`` works element by element.
    folds : int or "loo", default 10
        Fixes the number of folds, which can otherwise be a factor. "loo" leaves one row out.
    standard_error : bool
        Also return the customary ``se``, ``sd(losses) / sqrt(n)``. It treats the losses as
        independent, which they are not.

    Returns
    -------
    callable
        ``estimator(data, *, folds, rng=None, ...)``.

    Examples
    --------
    >>> import simkit as sk
    >>> data = sk.TrainTest(X=[0, 1, 3, 7], y=list("aabb"), X_test=None)
    >>> risk = sk.estimators.cross_validated(sk.estimators.tree_classifier, loss="error_rate")
    >>> float(risk(data, folds="loo")["estimate"])
    0.25
    """
    if not callable(loss):
        one_of(loss, _LOSSES, "loss")
    base = Learner(learner, "cross_validated")

    def estimator(
        data: TrainTest, *, folds: int | str = 10, rng: Seed = None, **arguments: Any
    ) -> dict[str, NDArray[Any]]:
        if not isinstance(data, TrainTest):
            raise TypeError(f"data must be an sk.TrainTest, not {type(data).__name__}.")
        data = as_rows(data)
        rng = np.random.default_rng(rng)
        refuse_masked(data.y, "data.y")
        n = row_count(data)
        y = np.asarray(data.y)
        if y.ndim != 1:
            raise ValueError(f"data.y must have shape ({n},), one for each row, not {y.shape}.")
        count = _fold_count(folds, n)
        fold_of = rng.permutation(n) % count
        fitting = own_stream(rng)
        predictions = []
        for fold in range(count):
            kept, out = np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)
            split = TrainTest(
                take_rows(data.X, kept), take_rows(data.y, kept), take_rows(data.X, out)
            )
            prediction = base(split, arguments, fitting).values
            _require_one_for_each_row(prediction, len(base.swept), len(out), "the learner")
            predictions.append(prediction)
        measure = loss if callable(loss) else _LOSSES[loss]
        measured = measure(np.concatenate(predictions, axis=-1), y[fold_of.argsort(kind="stable")])
        losses = np.asarray(measured, dtype=np.float64, order="C")
        _require_one_for_each_row(losses, len(base.swept), n, "loss")
        se = {"se": losses.std(axis=-1, ddof=1) / np.sqrt(n)} if standard_error else {}
        return {"estimate": losses.mean(axis=-1), **se}

    name = f"cross_validated_{name_of(learner)}"
    return as_estimator(estimator, name, base.parameters(), base.swept, {"folds": folds})


def _fold_count(folds: int | str, n: int) -> int:
    if isinstance(folds, str):
        one_of(folds, ["loo"], "folds")
    count = n if folds == "loo" else whole(folds, "folds", least=2)
    if not 2 <= count <= n:
        raise ValueError(f"folds={folds!r} needs {max(count, 2)} rows, but data.X has {n}.")
    return count


def _require_one_for_each_row(values: NDArray[Any], swept: int, rows: int, source: str) -> None:
    if values.shape[swept:] != (rows,):
        raise ValueError(
            f"{source} must return one value for each of {rows} rows, "
            f"not shape {values.shape[swept:]}."
        )
