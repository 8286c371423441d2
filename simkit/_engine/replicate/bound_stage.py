"""Computes a stage on a chunk of data, after the stages that it takes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from simkit._engine.isolation.copying import copy
from simkit._engine.plan.stages import Stage
from simkit._engine.replicate.arguments import Binder, Coordinates
from simkit._engine.replicate.incidents import Incidents
from simkit._engine.replicate.loops.compiled_stage import CompiledStage
from simkit._engine.replicate.loops.offered_chunks import OfferedChunks
from simkit._engine.replicate.stacking import UnstackableError, contiguous_block
from simkit._engine.replicate.sweeps import Sweep
from simkit._engine.replicate.values import StageValues, with_the_rest
from simkit._spec import roles
from simkit._spec.chunked import is_chunked

Keywords = dict[str, Any]

_FEWEST_TO_SCORE_AT_ONCE = 6  # A chunk costs as much to set up as so many ordinary scores.


class ToScore(NamedTuple):
    """An estimator's results, and the function that turns one of them into a score's arguments."""

    results: StageValues
    as_arguments: Callable[[Any], Keywords]
    as_stacked_arguments: Callable[[Any], Keywords]
    """The same for all the results at once, if they are stacked."""


class Supplied(NamedTuple):
    """The values of a stage that another takes, and what happened in computing them."""

    values: StageValues
    incidents: Incidents


class _Given(NamedTuple):
    """All that a stage takes from earlier ones. `BoundStage.run` explains the parts."""

    data: StageValues
    inputs: Mapping[str, Supplied]
    safe_data: StageValues | None
    to_score: ToScore | None


class BoundStage:
    """A stage that follows the draw, at one place in the study.

    Steps, estimators, scores and the exact values that depend on the data all run through this.
    """

    def __init__(
        self, binder: Binder, stage: Stage, at: Coordinates, sweep: Sweep | None = None
    ) -> None:
        self.stage = stage
        self.call = binder.call(stage, at, sweep)
        self.call.returns_outputs = stage.role in (roles.ESTIMATOR, roles.SCORE)
        self._caller = binder.caller
        self.inputs = {
            name: BoundStage(binder, earlier, at)
            for name, earlier in stage.inputs.items()
            if earlier.per_replicate and name != "data" and name not in stage.named_steps
        }
        """The exact values that it takes, which are computed for it alone."""
        self._takes_data = stage.first_input == "data" or "data" in stage.names
        takes_only_data = self._takes_data and not (self.inputs or stage.named_steps)
        offers_chunks = (
            takes_only_data and not stage.batched and is_chunked(self.call.component.function)
        )
        self._chunks = OfferedChunks(self._caller, self.call) if offers_chunks else None
        can_loop = self.call.is_compiled and not stage.batched
        self._compiled = CompiledStage(self._caller, self.call) if can_loop else None
        self._first_name = self.call.component.first or ""

    def run(
        self,
        data: StageValues,
        *,
        steps: Mapping[str, Supplied] | None = None,
        safe_data: StageValues | None = None,
        to_score: ToScore | None = None,
    ) -> tuple[StageValues, Incidents]:
        """Return the values of the replicates that completed, and what happened on any.

        `steps` has those that the stage names. `safe_data` is the same data in a form that needs no
        protection from this stage, because it cannot be written to or because nothing will use it
        afterwards.
        """
        replicates = data.replicates if to_score is None else to_score.results.replicates
        incidents: Incidents = []
        inputs = {name: Supplied(*earlier.run(data)) for name, earlier in self.inputs.items()}
        inputs |= steps or {}
        for supplied, new_incidents in inputs.values():
            if new_incidents:
                # Those on other replicates would be noted or not by where a chunk happens to end.
                needed = set(replicates)
                incidents += [(r, incident) for r, incident in new_incidents if r in needed]
                replicates = sorted(needed.intersection(supplied.replicates))
        if not replicates:
            return StageValues(replicates=[], rows=[]), incidents

        given = _Given(data, inputs, safe_data, to_score)
        computed, new_incidents = with_the_rest(
            self._all_at_once(given, replicates),
            replicates,
            lambda rest: self._caller.run(self.call, rest, *self._arguments(given, rest)),
        )
        if self._compiled is not None:
            self._compiled.check_outputs(computed)
        return computed, incidents + new_incidents

    def _all_at_once(self, given: _Given, replicates: Sequence[int]) -> StageValues | None:
        """Return the values of any replicates that a single call can complete."""
        if self._compiled is not None:
            return self._compiled.compute(
                replicates,
                columns=lambda: self._columns(given, replicates),
                example=lambda: self._arguments_of_one(given, replicates[0]),
            )
        if self._chunks is None:
            return None
        if given.to_score is None:
            return self._chunks.compute(given.data)
        if len(replicates) < _FEWEST_TO_SCORE_AT_ONCE or not given.to_score.results.is_stacked:
            return None
        try:
            data_and_outputs = tuple(self._columns(given, replicates).values())
            return self._chunks.compute(StageValues(replicates, stacked=data_and_outputs))
        except UnstackableError:
            return None

    def _columns(self, given: _Given, replicates: Sequence[int]) -> Keywords:
        """Return the arguments that vary, as columns. Raise `UnstackableError` if one has none."""
        by_name = {name: supplied.values for name, supplied in given.inputs.items()}
        if self._takes_data:
            by_name["data"] = given.data
        span = _span_of(given.data)
        columns = {name: v.within(span).only(replicates).columns for name, v in by_name.items()}
        if self.stage.first_input:
            columns[self._first_name] = columns.pop(self.stage.first_input)
        if given.to_score is not None:
            results = given.to_score.results.only(replicates)
            if not results.is_stacked:
                raise UnstackableError
            outputs = given.to_score.as_stacked_arguments(results.stacked())
            columns |= {name: contiguous_block(output) for name, output in outputs.items()}
        return columns

    def _arguments_of_one(self, given: _Given, replicate: int) -> Keywords:
        """Return the arguments that vary, as the ordinary call on one replicate would get them."""
        first, keywords = self._arguments(given, [replicate])
        [arguments] = keywords or [{}]
        if first is not None:
            [arguments[self._first_name]] = first
        return arguments

    def _arguments(
        self, given: _Given, replicates: Sequence[int]
    ) -> tuple[Iterable[Any] | None, Iterable[Keywords] | None]:
        """Return the positional argument of each ordinary call, and the keywords that vary."""
        data, inputs, safe_data, to_score = given
        by_name: dict[str, Iterable[Any]] = {
            name: self._per_call(inputs[name].values, replicates) for name in self.inputs
        }
        for name in self.stage.named_steps:
            by_name[name] = self._protected(inputs[name].values.within(_span_of(data)), replicates)
        if self._takes_data:
            by_name["data"] = self._data_per_call(data, safe_data, replicates)
        first = by_name.pop(self.stage.first_input) if self.stage.first_input else None
        keywords: Iterable[Keywords] | None = None
        if to_score is not None:
            results = self._per_call(to_score.results, replicates)
            keywords = [to_score.as_arguments(result) for result in results]
        for name, values in by_name.items():
            keywords = _with_argument(keywords, name, values)
        return first, keywords

    def _per_call(self, values: StageValues, replicates: Sequence[int]) -> list[Any]:
        """Return an argument for each call: one a replicate, or just one if they are batched."""
        values = values.only(replicates)
        return [values.stacked()] if self.stage.batched else values.rows()

    def _data_per_call(
        self, data: StageValues, safe_data: StageValues | None, replicates: Sequence[int]
    ) -> Iterable[Any]:
        if safe_data is not None:
            return self._per_call(safe_data, replicates)
        return self._protected(data, replicates)

    def _protected(self, shared: StageValues, replicates: Sequence[int]) -> Iterable[Any]:
        """Return an argument for each call, through which it cannot alter shared values."""
        # Estimators often sort or centre their data in place, so they get copies from the start.
        protect = copy if self.stage.role.data_first else self._caller.protector(self.call)
        return map(protect, self._per_call(shared, replicates))


def _span_of(values: StageValues) -> range:
    return range(values.replicates[0], values.replicates[-1] + 1)


def _with_argument(
    keywords: Iterable[Keywords] | None, name: str, values: Iterable[Any]
) -> Iterable[Keywords]:
    """Add an argument to each call's keywords, lazily, so that one copy exists at a time."""
    if keywords is None:
        return ({name: value} for value in values)
    return (others | {name: value} for others, value in zip(keywords, values, strict=True))
