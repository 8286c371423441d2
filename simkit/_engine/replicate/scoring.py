"""Matches an estimator's outputs with the parameters of the score, and calls it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from simkit._engine.plan.stages import Stage
from simkit._engine.replicate.arguments import Binder, Coordinates
from simkit._engine.replicate.bound_stage import BoundStage, ToScore
from simkit._engine.replicate.incidents import Incidents
from simkit._engine.replicate.returned.outputs import as_outputs
from simkit._engine.replicate.steps import SharedSteps
from simkit._engine.replicate.values import StageValues
from simkit._spec.errors import StudyError, did_you_mean
from simkit._spec.stating.missing import BUILT_IN_KNOWN_VALUES

TakeLevel = Callable[[str, Any, bool], Any]
"""Takes an output's name, its value and whether that is stacked, and returns it at one level."""


class Scorer:
    """The score, at the levels of one series."""

    def __init__(self, binder: Binder, steps: SharedSteps, stage: Stage, at: Coordinates) -> None:
        assert stage.scored_estimator is not None
        self._bound = BoundStage(binder, stage, at)
        self._steps = steps
        self._levels = at.levels
        self.call = self._bound.call
        self._estimator_title = stage.scored_estimator.title
        self._has_estimator = bool(at.estimator)
        self._names_from_simkit = {*self.call.arguments, *self._bound.inputs, *stage.named_steps}
        """The score's parameters that simkit fills itself, such as factors and known values."""
        self._names_from_estimator = [
            n for n in stage.names if n != "data" and n not in self._names_from_simkit
        ]
        """Its other parameters, each of which gets the estimator's output of the same name."""

    def score(
        self,
        results: StageValues,
        take_level: TakeLevel,
        data: StageValues,
        safe_data: StageValues | None,
    ) -> tuple[StageValues, Incidents]:
        """Score an estimator's results. `BoundStage.run` explains `safe_data`."""
        is_batched = self.call.component.batched
        to_score = ToScore(
            results,
            lambda result: self._arguments_from(result, take_level, is_batched),
            lambda stacked: self._arguments_from(stacked, take_level, True),
        )
        steps = self._steps.inputs_of(self._bound.stage, self._levels)
        return self._bound.run(data, steps=steps, safe_data=safe_data, to_score=to_score)

    def _arguments_from(
        self, result: Any, take_level: TakeLevel, is_stacked: bool
    ) -> dict[str, Any]:
        """Return the score's arguments that come from one result of the estimator.

        Each is the output of the same name, cut down to this series' swept level. Raise
        `StudyError` if the score requires an output that is missing, or if an output has the name
        of an argument that simkit gives, since it would be unclear which of the two is meant.
        """
        if not self._names_from_estimator:
            return {}
        outputs = as_outputs(result, self._estimator_title)
        # With no estimators the outputs are the data, which may well hold their own truth.
        if self._has_estimator and not self._names_from_simkit.isdisjoint(outputs):
            raise StudyError(
                f"{self._estimator_title} returns "
                f"{min(self._names_from_simkit & outputs.keys())!r}, but "
                "the score gets a factor, step or known value by that name. Rename the output."
            )
        arguments = {}
        for name in self._names_from_estimator:
            if name in outputs:
                arguments[name] = take_level(name, outputs[name], is_stacked)
            elif name == "prediction" and self._is_bare_prediction(outputs):
                arguments[name] = take_level("estimate", outputs["estimate"], is_stacked)
            elif name in self.call.component.required:
                raise StudyError(
                    f"the score needs {name!r}, which is no factor or known value here, and "
                    f"{self._estimator_title} returns only {list(outputs)}."
                    + _how_to_supply(name, outputs)
                )
        return arguments

    def _is_bare_prediction(self, outputs: Mapping[str, Any]) -> bool:
        """Whether a learner returned just an array, which `as_outputs` has called an estimate."""
        return list(outputs) == ["estimate"] and "estimate" not in self._names_from_estimator


def _how_to_supply(name: str, outputs: Mapping[str, Any]) -> str:
    """Return the next step for a parameter of the score that nothing fills."""
    if name == "truth":
        return " The dgp lacks it: give it, as in sk.DGP(draw, truth=...)."
    from_dgp = f'sk.DGP(draw, known={{"{name}": ...}})'
    if name in BUILT_IN_KNOWN_VALUES:
        return f" The dgp lacks this known value: give it, as in {from_dgp}."
    return did_you_mean(name, outputs) or (
        f' If it is an output, return a dict with "{name}" in it. If it is a known value, give '
        f"it to the dgp, as in {from_dgp}."
    )
