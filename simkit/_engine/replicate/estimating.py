"""Runs an estimator on a chunk of data, and shares its results out among series."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from simkit._engine.isolation.copying import copy
from simkit._engine.isolation.sharing import is_immutable
from simkit._engine.plan.work import Series
from simkit._engine.replicate.arguments import Binder, Coordinates
from simkit._engine.replicate.bound_stage import BoundStage, Supplied
from simkit._engine.replicate.incidents import Incidents
from simkit._engine.replicate.returned.outputs import (
    Computed,
    Times,
    as_outputs,
    holds_labelled_values,
    to_numbers,
    with_names_read,
)
from simkit._engine.replicate.scoring import Scorer, TakeLevel
from simkit._engine.replicate.steps import SharedSteps
from simkit._engine.replicate.sweeps import Position, Sweep
from simkit._engine.replicate.values import StageValues
from simkit._spec.chunked import is_chunked
from simkit._spec.errors import StudyError
from simkit._spec.outputs.volatile import SECONDS, own_seconds_mistake


class EstimatorGroup:
    """The series that one call of an estimator serves: each swept level, and each score of it."""

    def __init__(
        self, binder: Binder, steps: SharedSteps, dgp: str, series: Sequence[Series]
    ) -> None:
        program, label = binder.program, series[0].estimator
        stored = program.stages[dgp].outputs[label]
        estimator = program.stages[dgp].estimator(label)
        self.series = tuple(series)
        self.title = (
            f"the score of {estimator.title}" if stored.scored_estimator else estimator.title
        )
        self.needs_blocks = stored.needs_blocks
        self.runs_on_blocks = stored.runs_on_blocks
        self.steps = {one.number: steps.register(stored, one.levels) for one in series}
        """By the number of each series, the steps that it needs."""
        self.bytes_per_replicate = 0
        """The size of the estimator's latest result."""
        self._binder = binder
        self._shared_steps = steps
        self._dgp = dgp
        self._estimator_title = estimator.title
        self._has_estimator = bool(label)
        self._sweep = Sweep(program.estimators[label], program.factors, series)
        places = [Coordinates(dgp, one.levels, label) for one in series]
        self._estimator = BoundStage(binder, estimator, places[0], self._sweep)
        self._scorers = (
            [Scorer(binder, steps, stored, at) for at in places] if stored.scored_estimator else []
        )
        self._single_level_groups: list[EstimatorGroup] = []

    def compute(self, data: StageValues, wanted: range, *, owns_data: bool) -> Iterator[Computed]:
        """Yield each series' results on the `wanted` replicates, of which `data` may hold more.

        If it `owns_data`, no other group will use them, so the estimator may not need a copy.
        """
        may_need_data_again = self._sweep.has_several_levels or bool(self._scorers)
        steps = self._step_inputs()
        results, incidents = self._estimate(
            data, steps, owns_data=owns_data and not may_need_data_again
        )
        if results.replicates and not self._estimator.stage.batched:
            self.bytes_per_replicate = results.bytes_per_replicate()
        if self._sweep.has_several_levels and (own := _own_incidents(incidents, steps)):
            # An error or warning may come from one level, and must not mark the others. So those
            # replicates are computed again, one level at a time.
            troubled = set(data.replicates) if self.runs_on_blocks else {r for r, _ in own}
            for group in self._groups_of_one_level():
                yield from group.compute(data.only(troubled), wanted, owns_data=False)
            results = results.only(set(results.replicates) - troubled)
            incidents = [(r, incident) for r, incident in incidents if r not in troubled]
        if results.replicates and self._scorers:
            computed = self._scored(results, data, wanted, incidents)
        else:
            computed = self._unscored(results.within(wanted), incidents)
        if self._binder.caller.timed:
            times = self._times(results.within(wanted))
            computed = (of_one_series._replace(times=times) for of_one_series in computed)
        yield from computed

    def _times(self, results: StageValues) -> Times:
        """Return the time of the calls that led to each of the estimator's latest results."""
        if results.replicates:
            first = results.row(results.replicates[0])
            if isinstance(first, Mapping) and SECONDS in first:
                raise StudyError(own_seconds_mistake(self._estimator_title))
        of_steps = self._shared_steps.call_seconds(self._estimator.stage, self.series[0].levels)
        seconds = np.zeros(len(results.replicates))
        for by_replicate in (self._estimator.call.seconds, *of_steps):
            seconds += [by_replicate[replicate] for replicate in results.replicates]
        return Times(np.array(results.replicates, dtype=np.int64), seconds)

    def replay(
        self, data: StageValues, replicate: int
    ) -> tuple[dict[str, Any], dict[str, Any] | None]:
        """Return one replicate of a lone series as it came: its outputs, and its score if any."""
        [position] = self._sweep.positions
        results, _ = self._estimate(data, self._step_inputs(), owns_data=False)
        result = results.row(replicate)
        if self._scorers and not self._has_estimator and not isinstance(result, Mapping):
            result = {}  # These data are for the score alone, and need not be numbers.
        outputs = {
            name: self._sweep.value_at(position, name, value)
            for name, value in as_outputs(result, self._estimator_title).items()
        }
        if not self._scorers:
            return outputs, None
        results, take_level = self._for_the_score(results, position, copied=True)
        scores, _ = self._scorers[0].score(results, take_level, data, safe_data=None)
        return outputs, dict(as_outputs(scores.row(replicate), self.title))

    def _step_inputs(self) -> dict[str, Supplied]:
        return self._shared_steps.inputs_of(self._estimator.stage, self.series[0].levels)

    def _estimate(
        self, data: StageValues, steps: dict[str, Supplied], *, owns_data: bool
    ) -> tuple[StageValues, Incidents]:
        if not self._has_estimator:
            return data, []
        results, incidents = self._estimator.run(
            data, steps=steps, safe_data=data if owns_data else None
        )
        return with_names_read(results, self._estimator_title, len(self._sweep.shape)), incidents

    def _groups_of_one_level(self) -> list[EstimatorGroup]:
        if not self._single_level_groups:
            by_position: dict[Position, list[Series]] = {}
            for series, position in zip(self.series, self._sweep.positions, strict=True):
                by_position.setdefault(position, []).append(series)
            self._single_level_groups = [
                EstimatorGroup(self._binder, self._shared_steps, self._dgp, series)
                for series in by_position.values()
            ]
        return self._single_level_groups

    def _sweeps_labelled_values(self, results: StageValues) -> bool:
        """Whether the levels have to be taken out replicate by replicate, to keep labels."""
        return bool(self._sweep.shape) and holds_labelled_values(results, self._estimator_title)

    def _one_level(self, results: StageValues, position: Position) -> StageValues:
        """Return the results that the estimator would give at one level if it did not sweep."""
        score = self._binder.program.score

        def at_level(name: str, value: Any) -> Any:
            # A bare result has the name "estimate", and may be the score's prediction.
            if score is not None and name not in (*score.names, "estimate"):
                return None  # It is not stored, so it may have any shape.
            return self._sweep.value_at(position, name, value)

        outputs = [as_outputs(result, self._estimator_title) for result in results.rows()]
        rows = [{name: at_level(name, value) for name, value in row.items()} for row in outputs]
        return StageValues(results.replicates, rows)

    def _unscored(self, results: StageValues, incidents: Incidents) -> Iterator[Computed]:
        """Give each series its own level of the estimator's results, as numbers to store.

        This serves a study without a score, and a chunk in which nothing completed to be scored.
        """
        located = zip(self.series, self._sweep.positions, strict=True)
        if not results.replicates:
            for series in self.series:
                yield Computed(series, None, incidents)
        elif not self._sweep.shape:
            numbers = to_numbers(results, self.title)
            for series in self.series:
                yield Computed(series, numbers, incidents)
        elif self._sweeps_labelled_values(results):
            for series, position in located:
                numbers = to_numbers(self._one_level(results, position), self.title)
                yield Computed(series, numbers, incidents)
        else:
            numbers = to_numbers(results, self.title, len(self._sweep.shape))
            swept = {name: self._sweep.spread(name, a) for name, a in numbers.arrays.items()}
            for series, position in located:
                arrays = {name: array[:, *position] for name, array in swept.items()}
                yield Computed(series, numbers._replace(arrays=arrays), incidents)

    def _scored(
        self, results: StageValues, data: StageValues, wanted: range, incidents: Incidents
    ) -> Iterator[Computed]:
        """Score each series' own level of the estimator's results, and yield numbers to store."""
        positions = self._sweep.positions
        safe_data = self._data_for_every_score(data, results)
        # A score may write to its arguments, so it gets copies of any that are used again.
        used_again = len(set(positions)) < len(positions) or not self._has_estimator
        for series, position, scorer in zip(self.series, positions, self._scorers, strict=True):
            to_score, take_level = self._for_the_score(results, position, copied=used_again)
            scores, score_incidents = scorer.score(to_score, take_level, data, safe_data)
            scores = scores.within(wanted)
            numbers = to_numbers(scores, self.title) if scores.replicates else None
            yield Computed(series, numbers, incidents + score_incidents)

    def _data_for_every_score(self, data: StageValues, results: StageValues) -> StageValues | None:
        """Return the data protected once for all the series' scores, if they can share that."""
        call = self._scorers[0].call
        takes_chunks = results.is_stacked and is_chunked(call.component.function)
        may_not_need_rows = call.component.batched or call.is_compiled or takes_chunks
        if len(self.series) == 1 or may_not_need_rows or "data" not in call.component.names:
            return None
        protect = self._binder.caller.protector(call)
        if not is_immutable(protect(data.rows()[0])):
            return None
        return StageValues(data.replicates, [protect(row) for row in data.rows()])

    def _for_the_score(
        self, results: StageValues, position: Position, *, copied: bool
    ) -> tuple[StageValues, TakeLevel]:
        """Return the results to score, and the function that takes one level out of an output."""
        sweep = self._sweep
        if self._sweeps_labelled_values(results):
            return self._one_level(results, position), lambda name, value, _: copy(value)
        if not sweep.shape:
            return results, lambda name, value, _: copy(value) if copied else value
        in_a_row: tuple[Any, slice] = position, slice(0, len(position))
        in_a_block: tuple[Any, slice] = (slice(None), *position), slice(1, 1 + len(position))

        def take_level(name: str, value: Any, is_stacked: bool) -> Any:
            index, swept_axes = in_a_block if is_stacked else in_a_row
            if type(value) is np.ndarray and value.shape[swept_axes] == sweep.shape:
                return copy(value[index]) if copied else value[index]
            # The output ignores an axis, so its levels share their values.
            if is_stacked:
                return copy(sweep.spread(name, value)[index])
            return copy(sweep.value_at(position, name, value))

        return results, take_level


def _own_incidents(incidents: Incidents, steps: Mapping[str, Supplied]) -> Incidents:
    """Return those of an estimator's incidents that did not come from its steps."""
    inherited = {each for supplied in steps.values() for each in supplied.incidents}
    return [each for each in incidents if each not in inherited]
