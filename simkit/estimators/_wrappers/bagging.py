"""Bootstrap aggregation."""

import functools
import numbers
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simkit._spec.annotations import signature_of
from simkit._spec.binding import fixed_arguments
from simkit._spec.decorators import name_of
from simkit._spec.describing.makers import current_call, made_by
from simkit._spec.marks import marks_of
from simkit._spec.reading.frames import stack_rows, take_rows
from simkit._spec.train_test import TrainTest
from simkit.estimators._checks import Seed, matched_test_points, one_of
from simkit.estimators._wrappers.combining import COMBINERS, Ensemble, member_counts
from simkit.estimators._wrappers.members import Member, read_member
from simkit.estimators._wrappers.wrapping import (
    Component,
    Learner,
    as_estimator,
    as_rows,
    own_stream,
    row_count,
    trained_on,
)

Rows = NDArray[np.intp]
Fit = Callable[[Rows, Any], Member]
"""Fits the learner to some rows, given the labels of its first fit."""
_DEFAULT_FRACTIONS = {"bootstrap": 1.0, "subsample": 0.5}
_INDICES_AT_ONCE = 2**15


def bagged(
    learner: Component,
    *,
    combine: str,
    B: int | None = None,
    resampling: str | None = None,
    fraction: float | None = None,
    out_of_bag: bool = False,
) -> Component:
    """Return an estimator that combines a learner's fits to B resamples (Breiman, 1996).

    With resamples D*_1 .. D*_B of the rows, it gives ``mean(learner(D*_b))`` or the commonest
    ``learner(D*_b)``. It sweeps ``B``, each level using the first B resamples, and it takes and
    sweeps whatever the learner does.

    Parameters
    ----------
    learner : callable
        An estimator of a `TrainTest`, an array or a DataFrame. Its ``prediction``, or else its
        ``estimate``, is combined, and its other outputs are dropped.
    combine : {"mean", "vote"}
        Tied votes are settled at random.
    B : int, default 100
    resampling : {"bootstrap", "subsample"}, default "bootstrap"
        With or without replacement.
    fraction : float, default 1 for the bootstrap and 0.5 for subsamples
        A resample has ``round(fraction * n)`` rows, and at least one.
    out_of_bag : bool
        Also return ``oob_error``: the squared error ("mean") or error rate ("vote") at the
        training rows, each predicted by the members that left it out. Rows that were never left
        out do not count, and with no others it is NaN.

    Returns
    -------
    callable
        ``estimator(data, *, B, resampling, fraction, rng=None, ...)``. Those of its options that
        are given here are fixed, and the others can be factors.

    Notes
    -----
    A learner can share work between resamples through an attribute ``simkit_on_counts``. It is
    called once, with the data and the learner's other arguments except ``rng``, and returns
    ``fit(counts, rng)``: the prediction from a sample that holds row i ``counts[i]`` times.

    Examples
    --------
    >>> import simkit as sk
    >>> data = sk.TrainTest(X=[1, 2, 3, 7, 8, 9], y=list("aaabbb"), X_test=[0, 10])
    >>> forest = sk.estimators.bagged(sk.estimators.tree_classifier, combine="vote")
    >>> forest(data, B=[25, 50], max_depth=1, rng=0)["prediction"].tolist()
    [['a', 'b'], ['a', 'b']]
    """
    one_of(combine, COMBINERS, "combine")
    base = Learner(learner, "bagged")
    if out_of_bag and base.gives_probabilities:
        raise ValueError(
            "out_of_bag=True needs one prediction for each row, but the learner gives "
            "probabilities. Use cross_validated, with loss='brier_score' or 'log_loss'."
        )
    on_counts = _on_counts(learner)

    def estimator(
        data: Any,
        *,
        B: Any = 100,
        resampling: str = "bootstrap",
        fraction: float | None = None,
        rng: Seed = None,
        **arguments: Any,
    ) -> dict[str, NDArray[Any]]:
        levels = member_counts(B, "B")
        data = as_rows(data)
        n = row_count(data)
        rng = np.random.default_rng(rng)
        resamples = _resamples(n, max(levels), resampling, fraction, own_stream(rng))
        asked = _also_at_training_rows(data) if out_of_bag else data
        fit = _fitter(base, on_counts, asked, base.with_classes(arguments, data), own_stream(rng))
        ensemble = Ensemble(combine, levels, len(base.swept), rng)
        if out_of_bag:
            return _with_out_of_bag_error(ensemble, fit, resamples, data)
        for rows in resamples:
            member = fit(rows, ensemble.like)
            ensemble.add(member)
        return {member.name: ensemble.results()}

    fixed = {"B": B, "resampling": resampling, "fraction": fraction}
    base.pass_settings_to(estimator, own=fixed)
    base.pass_probabilities_to(estimator, combine)
    name = f"bagged_{name_of(learner)}"
    result = as_estimator(estimator, name, base.parameters(), ("B", *base.swept), fixed)
    return made_by(current_call(), result)


def _resamples(
    n: int, count: int, resampling: str, fraction: Any, rng: np.random.Generator
) -> Iterator[Rows]:
    one_of(resampling, _DEFAULT_FRACTIONS, "resampling")
    fraction = _DEFAULT_FRACTIONS[resampling] if fraction is None else fraction
    most = 1 if resampling == "subsample" else 1000
    if not (isinstance(fraction, numbers.Real) and 0 < float(fraction) <= most):
        raise ValueError(f"fraction must be in (0, {most}] for a {resampling}, not {fraction!r}.")
    size = max(1, round(float(fraction) * n))
    if resampling == "subsample":
        return (rng.choice(n, size, replace=False) for _ in range(count))
    # One call draws many resamples, since a call costs more than a small resample does.
    at_once = max(1, _INDICES_AT_ONCE // size)
    tables = (
        rng.integers(n, size=(min(at_once, count - done), size))
        for done in range(0, count, at_once)
    )
    return (rows for table in tables for rows in table)


def _on_counts(learner: Component) -> Component | None:
    """Return the learner's fast path, if it has one, with the learner's defaults filled in."""
    function = learner
    while isinstance(function, functools.partial) and not function.args:
        function = function.func
    prepare = getattr(function, "simkit_on_counts", None)
    # functools.wraps copies the attribute to wrappers, whose own work the fast path would skip.
    inherited = getattr(getattr(function, "__wrapped__", None), "simkit_on_counts", None)
    if prepare is None or prepare == inherited or "rng" in fixed_arguments(learner):
        return None
    _, *parameters = signature_of(learner).parameters.values()
    defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
    # A setting at its default stays out, so that it is no part of the fingerprint.
    for name in ("rng", *marks_of(learner).settings):
        defaults.pop(name, None)
    return functools.partial(prepare, **defaults | fixed_arguments(learner))


def _fitter(
    base: Learner,
    on_counts: Component | None,
    data: Any,
    arguments: Mapping[str, Any],
    rng: np.random.Generator,
) -> Fit:
    """Return the function that fits one member, by the learner's fast path if it has one."""

    def on_rows(rows: Rows, like: Any) -> Member:
        return base(take_rows(data, rows), arguments, rng, like)

    def on_training_rows(rows: Rows, like: Any) -> Member:
        resample = trained_on(data, take_rows(data.X, rows), take_rows(data.y, rows))
        return base(resample, arguments, rng, like)

    if not isinstance(data, TrainTest):
        return on_rows
    if on_counts is None:
        return on_training_rows
    fit = on_counts(data, **arguments)

    def on_row_counts(rows: Rows, like: Any) -> Member:
        prediction = fit(np.bincount(rows, minlength=len(data.X)), rng)
        return read_member("prediction", prediction, like, data.X_test)

    return on_row_counts


def _also_at_training_rows(data: Any) -> TrainTest:
    if not isinstance(data, TrainTest) or len(data.y.shape) != 1:
        raise TypeError("out_of_bag=True needs data in an sk.TrainTest with one y for each row.")
    X_test = matched_test_points(data)
    if X_test is None or X_test.shape[1:] != data.X.shape[1:]:
        raise ValueError(
            f"data.X_test must have the columns of data.X, which has shape {data.X.shape}, "
            f"but has shape {np.shape(data.X_test)}."
        )
    return TrainTest(data.X, data.y, stack_rows(data.X, X_test))


def _with_out_of_bag_error(
    ensemble: Ensemble,
    fit: Fit,
    resamples: Iterator[Rows],
    data: TrainTest,
) -> dict[str, NDArray[Any]]:
    """Fill the ensemble from members that predict at the training rows, then the test points."""
    y = np.asarray(data.y)
    n = len(data.y)
    ever_out = np.zeros(n, bool)
    errors = {}
    for count, rows in enumerate(resamples, start=1):
        member = fit(rows, None).values
        if member.shape[ensemble.swept :] != (n + len(data.X_test),):
            raise ValueError(
                "out_of_bag=True needs one prediction for each row of X_test, but the learner "
                f"returned shape {member.shape} for {n + len(data.X_test)} rows."
            )
        ensemble.add(Member("prediction", member[..., n:]))
        if count == 1:
            left_out = ensemble.combiner_for(member[..., :n])
        out = np.bincount(rows, minlength=n) == 0
        left_out.add(member[..., :n], where=out)
        ever_out |= out
        if count in ensemble.wanted:
            total = np.where(ever_out, left_out.losses(y), 0).sum(axis=-1)
            judged = np.count_nonzero(ever_out)
            errors[count] = total / (judged if judged else np.nan)
    return {
        "prediction": ensemble.results(),
        "oob_error": np.array([errors[level] for level in ensemble.levels]),
    }
