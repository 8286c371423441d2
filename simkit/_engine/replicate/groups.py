"""Sorts the series of a data cell into groups, each of which one call serves."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from simkit._engine.plan.cells import Levels, restricted
from simkit._engine.plan.work import Series
from simkit._engine.replicate.arguments import Binder, Coordinates
from simkit._engine.replicate.bound_stage import BoundStage
from simkit._engine.replicate.estimating import EstimatorGroup
from simkit._engine.replicate.returned.columns import is_numeric
from simkit._engine.replicate.returned.outputs import Computed, Numbers, to_numbers
from simkit._engine.replicate.steps import SharedSteps, StepAt
from simkit._engine.replicate.values import StageValues


class KnownGroup:
    """The one series of an exact value that depends on the data. It acts as an `EstimatorGroup`."""

    def __init__(self, binder: Binder, dgp: str, series: Series, name: str) -> None:
        stages = binder.program.stages[dgp]
        stage = stages.exact[name]
        self.series = (series,)
        self.title = stage.title
        self.needs_blocks = stage.needs_blocks
        self.runs_on_blocks = stage.runs_on_blocks
        self.steps: dict[int, list[StepAt]] = {series.number: []}
        self.bytes_per_replicate = 0
        self._name = name
        self._is_taken_by_score = stages.is_taken_by_score(name)
        self._bound_stage = BoundStage(
            binder, stage, Coordinates(dgp, series.levels, series.estimator)
        )

    def compute(self, data: StageValues, wanted: range, *, owns_data: bool) -> Iterator[Computed]:
        """Yield the series' values on the `wanted` replicates."""
        values, incidents = self._bound_stage.run(data)
        yield Computed(self.series[0], self._to_store(values.within(wanted)), incidents)

    def _to_store(self, values: StageValues) -> Numbers | None:
        """Turn an exact value into arrays for the journal, or None if no replicate completed.

        It is stored as one output under its own name, and so must be numeric. The exception is a
        value that the score takes, which may be any object, such as a function.
        """
        if not values.replicates:
            return None
        if self._is_taken_by_score and not is_numeric(values.row(values.replicates[0])):
            # An object cannot be stored, so the series records only which replicates completed.
            return Numbers(values.replicates, arrays={}, labels={}, categories={})
        if values.is_stacked:
            named = StageValues(values.replicates, stacked={self._name: values.stacked()})
        else:
            named = StageValues(values.replicates, [{self._name: row} for row in values.rows()])
        return to_numbers(named, self.title)


Group = KnownGroup | EstimatorGroup


def groups_of(
    binder: Binder, steps: SharedSteps, dgp: str, wanted: Sequence[Series]
) -> list[Group]:
    """Return the groups of some series of one data cell, with the exact values first.

    Groups that need the same steps are neighbours, so that few steps are held at once.
    """
    groups: list[Group] = []
    by_call: dict[tuple[str, Levels], list[Series]] = {}
    for series in wanted:
        if series.known is not None:
            groups.append(KnownGroup(binder, dgp, series, series.known))
        else:
            estimator = binder.program.stages[dgp].estimator(series.estimator)
            unswept = restricted(series.levels, estimator.factors - estimator.swept_together)
            by_call.setdefault((series.estimator, unswept), []).append(series)
    groups += [EstimatorGroup(binder, steps, dgp, series) for series in by_call.values()]
    if len(groups) == 1:
        return groups
    by_steps: dict[frozenset[StepAt], list[Group]] = {}
    for group in groups:
        by_steps.setdefault(_steps_of(group), []).append(group)
    return [group for alike in by_steps.values() for group in alike]


def _steps_of(group: Group) -> frozenset[StepAt]:
    return frozenset().union(*group.steps.values())


def last_uses(groups: Sequence[Group]) -> dict[Group, list[StepAt]]:
    """Return, for each group, the steps that no later one needs."""
    last_user: dict[StepAt, Group] = {}
    for group in groups:
        for steps in group.steps.values():
            last_user |= dict.fromkeys(steps, group)
    by_group: dict[Group, list[StepAt]] = defaultdict(list)
    for step, group in last_user.items():
        by_group[group].append(step)
    return by_group
