"""Computes the exact values that are functions of the data."""

from __future__ import annotations

from collections.abc import Iterator

from simkit._engine.plan.program import Levels
from simkit._engine.plan.work import Series
from simkit._engine.replicate.arguments import CellArguments
from simkit._engine.replicate.calls import Caller
from simkit._engine.replicate.columns import StageValues
from simkit._engine.replicate.outputs import Incidents, Measured, Table, is_numeric, tabulate


class Known:
    """An exact value that is a function of the data."""

    def __init__(
        self,
        cell_arguments: CellArguments,
        caller: Caller,
        name: str,
        levels: Levels,
        estimator: str,
    ) -> None:
        self._caller, self._name = caller, name
        self.call = cell_arguments.call(
            cell_arguments.source.exact[name], ("known", name), levels, estimator
        )

    def values(self, data: StageValues) -> tuple[StageValues, Incidents]:
        protect = self._caller.lender(self.call.component)
        named = (
            {"data": protect(item)} for item in data.inputs(batched=self.call.component.batched)
        )
        return self._caller.run(self.call, data.replicates, named=named)


class KnownGroup:
    """The one series that stores a `Known`."""

    def __init__(
        self, cell_arguments: CellArguments, caller: Caller, series: Series, name: str
    ) -> None:
        self.series, self._name, self.weight = (series,), name, 0
        self._known = Known(cell_arguments, caller, name, series.levels, series.estimator)
        self._scored = name in cell_arguments.program.scored_exact(cell_arguments.cell.dgp)
        component = self._known.call.component
        self.batched, self.title = component.batched, component.title

    def measure(self, data: StageValues, span: range, *, owns_data: bool) -> Iterator[Measured]:
        values, incidents = self._known.values(data)
        values = values.between(span.start, span.stop)
        table = None
        if values.replicates and self._scored and not is_numeric(values.rows()[0]):
            table = Table(values.replicates, {}, {})  # Of use to the score alone.
        elif values.replicates:
            if values.is_stacked:
                named = StageValues(values.replicates, stacked={self._name: values.stacked()})
            else:
                named = StageValues(values.replicates, [{self._name: row} for row in values.rows()])
            table = tabulate(named, self.title)
        yield self.series[0], table, incidents
