"""Calls the score on an estimator's results."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from simkit._engine.plan.work import Series
from simkit._engine.replicate.arguments import CellArguments
from simkit._engine.replicate.calls import Caller
from simkit._engine.replicate.columns import StageValues
from simkit._engine.replicate.known import Known
from simkit._engine.replicate.outputs import Incidents, as_outputs
from simkit._spec.errors import StudyError, did_you_mean


class Scorer:
    """The score, at the levels of one series."""

    def __init__(self, cell_arguments: CellArguments, caller: Caller, series: Series) -> None:
        score, source = cell_arguments.program.score, cell_arguments.source
        assert score is not None
        self._caller, self._estimator = caller, cell_arguments.program.estimators[series.estimator]
        self.call = cell_arguments.call(
            score, ("score", series.estimator), series.levels, series.estimator
        )
        self._has_estimator = bool(series.estimator)
        self.known = {}
        for name in cell_arguments.program.scored_exact(cell_arguments.cell.dgp):
            if source.varies(name):
                self.known[name] = Known(
                    cell_arguments, caller, name, series.levels, series.estimator
                )
            else:
                self.call.arguments[name] = cell_arguments.fixed(
                    name, series.levels, series.estimator
                )
        self.calls = [self.call, *(known.call for known in self.known.values())]
        self._supplied = {*self.call.arguments, *self.known}
        self._wanted = [name for name in score.names if name not in {"data", *self._supplied}]

    def _outputs(self, result: Any, pick: Callable[[str, Any], Any]) -> dict[str, Any]:
        if not self._wanted:
            return {}
        outputs = as_outputs(result, self._estimator.title)
        # With no estimators the outputs are the data, which may well hold their own truth.
        if self._has_estimator and not self._supplied.isdisjoint(outputs):
            raise StudyError(
                f"{self._estimator.title} returns {min(self._supplied & outputs.keys())!r}, but "
                "the score gets a factor or known value by that name. Rename the output."
            )
        named = {name: pick(name, outputs[name]) for name in self._wanted if name in outputs}
        if len(named) < len(self._wanted):
            for name in self.call.component.required:
                if name in self._wanted and name not in named:
                    raise StudyError(
                        f"the score needs {name!r}, which is no factor or known value here, and "
                        f"{self._estimator.title} returns only {list(outputs)}."
                        + did_you_mean(name, outputs)
                    )
        return named

    def score(
        self,
        results: StageValues,
        data: StageValues,
        shared: StageValues | None,
        pick: Callable[[str, Any], Any],
    ) -> tuple[StageValues, Incidents]:
        """Score the results. `shared` is the data, if in a form that no call can alter."""
        incidents: Incidents = []
        columns = {}
        for name, known in self.known.items():
            columns[name], noted = known.values(data)
            incidents += noted
            if noted:
                results = results.only({*results.replicates} & {*columns[name].replicates})
        if not results.replicates:
            return results, incidents
        named = [
            self._outputs(item, pick)
            for item in results.inputs(batched=self.call.component.batched)
        ]
        for name, column in columns.items():
            for own, item in zip(
                named,
                column.only(results.replicates).inputs(batched=self.call.component.batched),
                strict=True,
            ):
                own[name] = item
        keywords: Any = named
        if "data" in self.call.component.names:
            items: Any = (
                (shared or data)
                .only(results.replicates)
                .inputs(batched=self.call.component.batched)
            )
            if shared is None:
                items = map(self._caller.lender(self.call.component), items)
            keywords = (own | {"data": item} for own, item in zip(named, items, strict=True))
        scores, noted = self._caller.run(self.call, results.replicates, named=keywords)
        return scores, incidents + noted
