"""Runs an estimator on a chunk of data, and shares its results out among series."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from simkit._engine.isolation.copying import copy, is_immutable, weight
from simkit._engine.plan.work import Series
from simkit._engine.replicate.arguments import CellArguments
from simkit._engine.replicate.calls import Caller
from simkit._engine.replicate.columns import StageValues
from simkit._engine.replicate.known import KnownGroup
from simkit._engine.replicate.outputs import (
    Incidents,
    Measured,
    as_outputs,
    needs_rows,
    tabulate,
    with_names_read,
)
from simkit._engine.replicate.scoring import Scorer
from simkit._spec.errors import StudyError
from simkit._spec.reading.returns import at_levels, spread


class EstimatorGroup:
    """The series that one call of an estimator serves: each swept level, and each score of it."""

    def __init__(
        self, cell_arguments: CellArguments, caller: Caller, series: Sequence[Series]
    ) -> None:
        self._cell_arguments, self._caller, self.series, self.weight = (
            cell_arguments,
            caller,
            tuple(series),
            0,
        )
        program, label = cell_arguments.program, series[0].estimator
        self._estimator = estimator = program.estimators[label]
        codes = [dict(one.levels) for one in series]
        # Sorted by key, so that the order of declaration cannot reach the function.
        swept = {
            name: sorted(
                {own[name] for own in codes},
                key=lambda code, keys=program.factors[name].keys: _order(keys[code]),  # type: ignore[misc]
            )
            for name in estimator.axes
            if name in estimator.factors
        }
        self._counts = [len(swept.get(name, [0])) for name in estimator.axes]
        self._positions = [
            tuple(swept[name].index(own[name]) if name in swept else 0 for name in estimator.axes)
            for own in codes
        ]
        levels = tuple(
            level for level in series[0].levels if level[0] in estimator.factors - swept.keys()
        )
        self._call = cell_arguments.call(estimator, ("estimator", label), levels, label, swept)
        self._scorers = (
            [Scorer(cell_arguments, caller, one) for one in series] if program.score else []
        )
        self._alone: dict[tuple[int, ...], EstimatorGroup] = {}
        followers = [call for scorer in self._scorers[:1] for call in scorer.calls]
        self.batched = any(call.component.batched for call in (self._call, *followers))
        self.title = f"the score of {estimator.title}" if program.score else estimator.title

    def estimate(
        self, data: StageValues, *, owns_data: bool = False
    ) -> tuple[StageValues, Incidents]:
        """Return the estimator's own results."""
        if not self.series[0].estimator:  # No estimators: the data are the outputs.
            return data, []
        items = data.inputs(batched=self._call.component.batched)
        results, incidents = self._caller.run(
            self._call, data.replicates, items if owns_data else map(copy, items)
        )
        return with_names_read(results, self._estimator.title, len(self._counts)), incidents

    def measure(self, data: StageValues, span: range, *, owns_data: bool) -> Iterator[Measured]:
        """Yield each series' completed replicates within `span`, with its notes."""
        several = max(self._counts, default=1) > 1
        needed_later = several or bool(self._scorers)
        results, incidents = self.estimate(data, owns_data=owns_data and not needed_later)
        if results.replicates and not results.is_stacked:
            self.weight = weight(results.rows()[0])
        if several and incidents:
            # An error or warning may be one level's, and must not mark the others.
            troubled = {replicate for replicate, _ in incidents}
            if self.batched:
                troubled = set(data.replicates)
            for group in self._groups_alone():
                yield from group.measure(data.only(troubled), span, owns_data=False)
            results, incidents = results.only(set(results.replicates) - troubled), []
        if not results.replicates:
            yield from ((series, None, incidents) for series in self.series)
        elif self._scorers:
            yield from self._scored(results, data, span, incidents)
        else:
            yield from self._unscored(results.between(span.start, span.stop), incidents)

    def explain(
        self, data: StageValues, replicate: int
    ) -> tuple[dict[str, Any], dict[str, Any] | None]:
        """Return one replicate of a lone series as it came: its outputs, and its score if any."""
        results, _ = self.estimate(data)
        result = results.between(replicate, replicate + 1).rows()[0]
        if not self.series[0].estimator and self._scorers and not isinstance(result, Mapping):
            result = {}
        outputs = {
            name: self._at_level(name, value, self._positions[0])
            for name, value in as_outputs(result, self._estimator.title).items()
        }
        if not self._scorers:
            return outputs, None
        results, pick = self._for_score(results, self._positions[0], copied=True)
        scores, _ = self._scorers[0].score(results, data, None, pick)
        return outputs, dict(
            as_outputs(scores.between(replicate, replicate + 1).rows()[0], self.title)
        )

    def _groups_alone(self) -> list[EstimatorGroup]:
        if not self._alone:
            members: dict[tuple[int, ...], list[Series]] = {}
            for series, position in zip(self.series, self._positions, strict=True):
                members.setdefault(position, []).append(series)
            self._alone = {
                p: EstimatorGroup(self._cell_arguments, self._caller, s) for p, s in members.items()
            }
        return list(self._alone.values())

    def _spread(self, name: str, value: Any, skip: int) -> Any:
        try:
            return spread(value, skip, self._counts, name)
        except StudyError as error:
            raise StudyError(f"in {self._estimator.title}, {error}") from None

    def _at_level(self, name: str, value: Any, position: tuple[int, ...]) -> Any:
        """Return one level of one replicate's output, with the labels that it has there."""
        swept = {factor: self._call.arguments[factor] for factor in self._estimator.axes}
        try:
            return at_levels(value, swept, position, name)
        except StudyError as error:
            raise StudyError(f"in {self._estimator.title}, {error}") from None

    def _sweeps_labels(self, results: StageValues) -> bool:
        return bool(self._counts) and needs_rows(results, self._estimator.title)

    def _one_level(self, results: StageValues, position: tuple[int, ...]) -> StageValues:
        """Return the results that the estimator would give at one level if it did not sweep."""
        score = self._cell_arguments.program.score
        rows = [
            {
                # What the score does not take is not stored, so it may have any shape.
                name: None
                if score and name not in score.names
                else self._at_level(name, value, position)
                for name, value in as_outputs(row, self._estimator.title).items()
            }
            for row in results.rows()
        ]
        return StageValues(results.replicates, rows)

    def _unscored(self, results: StageValues, incidents: Incidents) -> Iterator[Measured]:
        if not results.replicates:
            yield from ((series, None, incidents) for series in self.series)
            return
        if self._sweeps_labels(results):
            for series, position in zip(self.series, self._positions, strict=True):
                yield series, tabulate(self._one_level(results, position), self.title), incidents
            return
        table = tabulate(results, self.title, len(self._counts))
        arrays = {name: self._spread(name, array, 1) for name, array in table.arrays.items()}
        for series, position in zip(self.series, self._positions, strict=True):
            own = {name: array[:, *position] for name, array in arrays.items()}
            yield series, table._replace(arrays=own), incidents

    def _for_score(
        self, results: StageValues, position: tuple[int, ...], *, copied: bool
    ) -> tuple[StageValues, Callable[[str, Any], Any]]:
        """Return the results to score, and the function that takes one level out of an output."""
        if self._sweeps_labels(results):
            return self._one_level(results, position), lambda name, value: copy(value)
        skip, counts = int(self._scorers[0].call.component.batched), tuple(self._counts)
        index, axes = (slice(None),) * skip + position, slice(skip, skip + len(counts))

        def pick(name: str, value: Any) -> Any:
            if counts:
                if type(value) is not np.ndarray or value.shape[axes] != counts:
                    if skip:
                        return copy(self._spread(name, value, skip)[index])
                    return copy(self._at_level(name, value, position))
                value = value[index]
            return copy(value) if copied else value

        return results, pick

    def _scored(
        self, results: StageValues, data: StageValues, span: range, incidents: Incidents
    ) -> Iterator[Measured]:
        score = self._scorers[0].call.component
        shared = None
        if "data" in score.names and len(self.series) > 1 and not score.batched:
            protect = self._caller.lender(score)
            if is_immutable(protect(data.rows()[0])):
                shared = StageValues(data.replicates, [protect(row) for row in data.rows()])
        reused = len(set(self._positions)) < len(self.series) or not self.series[0].estimator
        for series, position, scorer in zip(
            self.series, self._positions, self._scorers, strict=True
        ):
            own, pick = self._for_score(results, position, copied=reused)
            scores, noted = scorer.score(own, data, shared, pick)
            scores = scores.between(span.start, span.stop)
            yield (
                series,
                tabulate(scores, self.title) if scores.replicates else None,
                incidents + noted,
            )


def _order(key: Any) -> tuple[bool, Any]:
    return (False, key) if isinstance(key, int | float) else (True, str(key))


def groups_of(
    cell_arguments: CellArguments, caller: Caller, wanted: Sequence[Series]
) -> list[KnownGroup | EstimatorGroup]:
    """Sort the series of one data cell by the call that serves them."""
    groups: list[KnownGroup | EstimatorGroup] = []
    members: dict[object, list[Series]] = {}
    for series in wanted:
        if series.known is not None:
            groups.append(KnownGroup(cell_arguments, caller, series, series.known))
            continue
        estimator = cell_arguments.program.estimators[series.estimator]
        own = tuple(
            (name, code)
            for name, code in series.levels
            if name in estimator.factors and name not in estimator.axes
        )
        members.setdefault((series.estimator, own), []).append(series)
    return groups + [EstimatorGroup(cell_arguments, caller, series) for series in members.values()]
