"""Computes one replicate in this process, for a figure or a debugger."""

from __future__ import annotations

import contextlib
import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from threadpoolctl import threadpool_limits

from simkit._engine.plan.plan import Cell, kept_cells, restricted
from simkit._engine.plan.program import Program, compile_study
from simkit._engine.plan.versions import Versions
from simkit._engine.plan.work import DataCell, Series
from simkit._engine.replicate.arguments import CellArguments, FixedValues
from simkit._engine.replicate.calls import Caller
from simkit._engine.replicate.columns import StageValues
from simkit._engine.replicate.estimating import EstimatorGroup
from simkit._engine.replicate.execute import DataStage, block_of
from simkit._engine.replicate.known import Known
from simkit._engine.replicate.tracking import Tracker, TrackingHints
from simkit._engine.shipping.loading import Modules
from simkit._spec.errors import StudyError, did_you_mean
from simkit._spec.grid import Label, key_of
from simkit._spec.study import Study


@dataclass(frozen=True)
class Replay:
    """One replicate of one cell.

    Attributes
    ----------
    data, setup, truth
        As the run had them; None where the dgp has no setup or truth.
    known : dict
        The other exact values. One that depends on a factor that was not given is left out, and
        such a truth is None.
    outputs : dict
        By estimator, the dict of outputs that it returned, before any score. With no estimators,
        the dgp's outputs themselves.
    scores : dict
        What the score made of each of those, or nothing if the study has no score.
    """

    data: Any
    setup: Any
    truth: Any
    known: dict[str, Any]
    outputs: dict[str, Any]
    scores: dict[str, Any]


def _position(name: str, given: Any, labels: Sequence[Label]) -> int:
    try:
        key = key_of(given)
    except TypeError:
        key = str(given)
    if isinstance(key, str) and not isinstance(labels[0], str):  # From the command line.
        with contextlib.suppress(ValueError):
            key = int(key) if key.isdigit() else float(key)
    for position, label in enumerate(labels):
        if label in (key, str(key)):
            return position
    shown = ", ".join(map(repr, labels[:12])) + (", ..." if len(labels) > 12 else "")
    raise StudyError(f"{name} has no level {given!r}. Its levels: {shown}.")


def _matching_cells(
    study: Study, program: Program, given: dict[str, Any]
) -> tuple[list[Cell], set[str]]:
    """Return one cell for each estimator and the factors left open, or say which is needed."""
    coords = study.cell_coords | {name: f.labels for name, f in program.factors.items()}
    for name in given:
        if name not in coords:
            raise StudyError(
                f"Study {study.name!r} has no factor {name!r}.{did_you_mean(name, coords)}"
            )
    chosen = {name: _position(name, value, coords[name]) for name, value in given.items()}
    dgps, estimators = list(program.sources), list(program.estimators)
    scenarios = len(study.design.scenarios) or 1
    by_estimator: dict[str, Cell] = {}
    unsettled: set[str] = set()
    for cell in kept_cells(study):
        codes = dict(
            cell.levels, dgp=dgps.index(cell.dgp), estimator=estimators.index(cell.estimator)
        )
        codes["scenario"] = cell.position // len(estimators) % scenarios
        if any(codes[name] != position for name, position in chosen.items()):
            continue
        first = next(iter(by_estimator.values()), cell)
        own = by_estimator.setdefault(cell.estimator, cell)
        unsettled.update(name for name, _ in set(cell.levels) - set(first.levels))
        needed = program.measured_by(cell.dgp, cell.estimator)
        open_names = [n for n, c in cell.levels if n in needed and (n, c) not in own.levels]
        open_names += [
            n
            for n, c in restricted(cell.levels, program.sources[cell.dgp].factors)
            if (n, c) not in first.levels
        ]
        for name in ["dgp"] * (cell.dgp != first.dgp) + open_names:
            raise StudyError(f"Say which {name} to replay, as in {name}={coords[name][0]!r}.")
    if not by_estimator:
        raise StudyError(f"Study {study.name!r} has no cell with {given}.")
    return list(by_estimator.values()), unsettled | (
        {"estimator"} if len(by_estimator) > 1 else set()
    )


def replay(study: Study, replicate: int = 0, **cell: Any) -> Replay:
    """Compute one replicate exactly as a run does, in this process. Errors are raised.

    It takes the same time for any replicate, and needs no stored results.

    Parameters
    ----------
    study : Study
    replicate : int
        Counted from 0.
    **cell
        The label of each factor, and of ``dgp`` or ``scenario``. Those with one level, or that
        do not matter, may be left out. ``estimator`` replays that one alone.

    Examples
    --------
    >>> import simkit as sk
    >>> study = sk.Study(
    ...     "demo",
    ...     grid={"n": [5, 50]},
    ...     dgp=lambda rng, n: rng.normal(size=n),
    ...     estimators={"mean": lambda x: x.mean()},
    ... )
    >>> one = sk.replay(study, replicate=7, n=5)
    >>> bool(one.outputs["mean"]["estimate"] == one.data.mean())
    True
    """
    if not isinstance(replicate, numbers.Integral) or not 0 <= replicate < 2**62:
        raise StudyError(f"replicate must be a whole number, 0 or more, not {replicate!r}.")
    replicate, program = int(replicate), compile_study(study)
    cells, unsettled = _matching_cells(study, program, cell)
    source, caller = (
        program.sources[cells[0].dgp],
        Caller(Tracker(TrackingHints({}, {})), raising=True),
    )
    data_cell = DataCell(cells[0].dgp, restricted(cells[0].levels, source.factors))
    cell_arguments = CellArguments(
        FixedValues(program, caller.tracker, caller.streams.rng), data_cell
    )

    def one(column: StageValues) -> Any:
        return column.between(replicate, replicate + 1).rows()[0]

    with contextlib.ExitStack() as stack, threadpool_limits(1), caller.active():
        with contextlib.suppress(StudyError):
            versions = Versions(study.name, program)
            stack.callback(lambda: versions.remember_running(caller.tracker.titles_that_keep()))
        stack.enter_context(Modules().installed())
        drawer = DataStage(cell_arguments, caller)

        def data_for(batched: bool) -> StageValues:
            return drawer.draw(block_of(replicate) if batched else range(replicate, replicate + 1))[
                0
            ]

        exact = {}
        for name, value in source.exact.items():
            own = restricted(cells[0].levels, source.names_for(name))
            if source.names_for(name) & unsettled:
                continue
            if source.varies(name):
                label = cells[0].estimator if "estimator" in value.names else ""
                exact[name] = one(
                    Known(cell_arguments, caller, name, own, label).values(data_for(value.batched))[
                        0
                    ]
                )
            else:
                exact[name] = cell_arguments.fixed(name, cells[0].levels, cells[0].estimator)
        outputs, scores = {}, {}
        for _, dgp, levels, label in cells:
            series = Series(0, label, restricted(levels, program.measured_by(dgp, label)))
            group = EstimatorGroup(cell_arguments, caller, [series])
            outputs[label], score = group.explain(data_for(group.batched), replicate)
            if score is not None:
                scores[label] = score
        data = one(data_for(False))
    if not study.estimators:
        outputs, scores = outputs[""], scores.get("", {})
    return Replay(data, cell_arguments.setup, exact.pop("truth", None), exact, outputs, scores)
