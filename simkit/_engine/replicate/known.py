"""Computes the exact values that are functions of the data."""

from __future__ import annotations

from collections.abc import Iterator

from simkit._engine.plan.program import Levels
from simkit._engine.plan.work import Series
from simkit._engine.replicate.arguments import Scene
from simkit._engine.replicate.calls import Caller
from simkit._engine.replicate.columns import Column
from simkit._engine.replicate.outputs import Measured, Notes, Table, is_numeric, tabulate


class Known:
    """An exact value that is a function of the data."""

    def __init__(
        self, scene: Scene, caller: Caller, name: str, levels: Levels, estimator: str
    ) -> None:
        self._caller, self._name = caller, name
        self.call = scene.call(scene.source.exact[name], ("known", name), levels, estimator)

    def values(self, data: Column) -> tuple[Column, Notes]:
        protect = self._caller.lender(self.call.component)
        named = (
            {"data": protect(item)} for item in data.inputs(batched=self.call.component.batched)
        )
        return self._caller.run(self.call, data.replicates, named=named)


class KnownGroup:
    """The one series that stores a `Known`."""

    def __init__(self, scene: Scene, caller: Caller, series: Series, name: str) -> None:
        self.series, self._name, self.weight = (series,), name, 0
        self._known = Known(scene, caller, name, series.levels, series.estimator)
        self._scored = name in scene.program.scored_exact(scene.cell.dgp)
        component = self._known.call.component
        self.batched, self.title = component.batched, component.title

    def measure(self, data: Column, span: range, *, owns_data: bool) -> Iterator[Measured]:
        values, notes = self._known.values(data)
        values = values.between(span.start, span.stop)
        table = None
        if values.replicates and self._scored and not is_numeric(values.rows()[0]):
            table = Table(values.replicates, {}, {})  # Of use to the score alone.
        elif values.replicates:
            if values.is_stacked:
                named = Column(values.replicates, stacked={self._name: values.stacked()})
            else:
                named = Column(values.replicates, [{self._name: row} for row in values.rows()])
            table = tabulate(named, self.title)
        yield self.series[0], table, notes
