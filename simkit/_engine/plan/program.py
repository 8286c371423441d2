"""A study reduced to what a worker needs: its seed, its factors and its stages."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from simkit._engine.plan.cells import Levels
from simkit._engine.plan.components import Component, read_component, with_settings
from simkit._engine.plan.simulated import AllRepeats, SimulatedAt, read_simulated
from simkit._engine.plan.stages import Stage, Stages, connect, exact_title
from simkit._spec import roles
from simkit._spec.declaring.grid import Factor, Plain
from simkit._spec.declaring.simulated import Simulated
from simkit._spec.declaring.study import Study
from simkit._spec.decorators import BLOCK, name_of
from simkit._spec.roles import Role

Titles = tuple[str, ...]

# A series' version hashes its stages in this order. Changing it would discard stored results.
_ORDER_IN_A_VERSION = (
    roles.DRAW,
    roles.SETUP,
    roles.STEP,
    roles.ESTIMATOR,
    roles.SCORE,
    roles.KNOWN,
)


@dataclass(frozen=True)
class Program:
    """Everything that decides a replicate's values. A label that the study lacks is ""."""

    seed: int
    factors: dict[str, Factor]
    stages: dict[str, Stages]
    """By the label of the dgp."""
    estimators: dict[str, Component]
    score: Component | None
    timed: bool
    """Whether the calls of estimators and steps are timed, which is no part of a version."""
    means: Mapping[SimulatedAt, Any] | None = None
    """Of the simulated values that the score takes. Where a program is only being examined this is
    None, and one call of the function stands in for each."""

    def with_means_of(self, repeats: AllRepeats) -> Program:
        """Return this program, with those means of some repeats that its score takes."""
        taken = {
            stage.title
            for stages in self.stages.values()
            for name, stage in stages.exact.items()
            if stage.is_simulated and stages.is_taken_by_score(name)
        }
        return replace(
            self, means={at: each.mean() for at, each in repeats.items() if at.title in taken}
        )

    def _every_stage(self) -> list[Stage]:
        return [stage for stages in self.stages.values() for stage in stages.all_stages()]

    @property
    def components(self) -> list[Component]:
        """Every function, once."""
        by_title = {stage.title: stage.component for stage in self._every_stage()}
        return [component for component in by_title.values() if component is not None]

    @property
    def replicates_per_call(self) -> int:
        """The most replicates that one call of any component handles."""
        return BLOCK if any(component.batched for component in self.components) else 1

    def to_fingerprint(self) -> dict[str, Any]:
        """Return, by title, each component, constant and mean, and each level that is an object.

        Any other level is a number or a text, and is itself part of a series' key.
        """
        by_title: dict[str, Any] = {}
        for stage in self._every_stage():
            if component := stage.component:
                by_title[stage.title] = component.function, component.batched, component.swept
                if stage.role == roles.STEP:  # Its name decides its stream, and is in no key.
                    by_title[stage.title] += (stage.name,)
                if component.common:  # These decide streams too.
                    by_title[stage.title] += (sorted(component.common),)
            else:
                by_title[stage.title] = stage.constant
        for name, factor in self.factors.items():
            if factor.of_objects:
                by_title |= zip(self._all_level_titles([name]), factor.values, strict=True)
        return by_title | {self._mean_title(at): mean for at, mean in (self.means or {}).items()}

    def titles(self, stage: Stage, levels: Levels) -> Titles:
        """Return those titles in `to_fingerprint` that a stage depends on at some levels."""
        lineage = sorted(stage.lineage, key=lambda s: (_ORDER_IN_A_VERSION.index(s.role), s.name))
        simulated = [SimulatedAt.of(earlier, levels) for earlier in lineage if earlier.is_simulated]
        means = [self._mean_title(at) for at in simulated if at in (self.means or {})]
        return *(earlier.title for earlier in lineage), *self._level_titles(levels), *means

    def _mean_title(self, at: SimulatedAt) -> str:
        return f"the value of {at.title}{self.describe_levels(at.levels)}"

    def titles_within(self, component: Component) -> Titles:
        """Return a component's title, and those of the levels that it may be handed."""
        return component.title, *self._all_level_titles(component.factors)

    def _level_titles(self, levels: Iterable[tuple[str, int]]) -> list[str]:
        """Return the titles of those levels that are objects, and so may hold code."""
        return [
            f"level {self.factors[name].keys[code]!r} of {name}"
            for name, code in levels
            if self.factors[name].of_objects
        ]

    def _all_level_titles(self, factors: Iterable[str]) -> list[str]:
        return self._level_titles(
            (name, code) for name in factors for code in range(len(self.factors[name].keys))
        )

    def keys(self, levels: Levels) -> dict[str, Plain]:
        """Return what identifies some levels, whatever their place in the grid."""
        return {name: self.factors[name].keys[code] for name, code in levels}

    def values(self, levels: Levels) -> dict[str, Any]:
        """Return some levels as components receive them."""
        return {name: self.factors[name].values[code] for name, code in levels}

    def describe_levels(self, levels: Levels) -> str:
        """Return some levels for a message, as in " at n=10, k=3", or "" if there are none."""
        listed = ", ".join(f"{name}={key!r}" for name, key in self.keys(levels).items())
        return f" at {listed}" if listed else ""


def _itself(data: Any) -> Any:
    """Stand in for the estimator of a study that has none. Its name is in stored versions."""
    return data


def _paired(part: Any, common: Iterable[str]) -> Any:
    """Return a part of a dgp with the common factors that it names, if it is a component."""
    if not isinstance(part, Component):
        return part
    return replace(part, common=part.factors.intersection(common))


def compile_study(study: Study) -> Program:
    """Read the signatures of a study's functions, and connect them."""

    def read(title: str, function: Callable[..., Any], role: Role) -> Component:
        component = read_component(title, function, role, study.design.factors)
        return with_settings(component, function, study) if role.data_first else component

    def read_exact(name: str, draw_title: str, value: Any) -> Any:
        if isinstance(value, Simulated):
            title = exact_title(f"simulated {name}", draw_title)
            return read_simulated(title, value, study.design.factors)
        return read(exact_title(name, draw_title), value, roles.KNOWN) if callable(value) else value

    if study.estimators:
        estimators = {
            label: read(f"estimator {label!r}", function, roles.ESTIMATOR)
            for label, function in study.estimators.items()
        }
    else:
        estimators = {"": Component("the dgp", _itself)}
    steps = {
        name: read(roles.step_title(name), function, roles.STEP)
        for name, function in (study.steps or {}).items()
    }
    score = read("the score", study.score, roles.SCORE) if study.score else None
    stages = {}
    for label, dgp in study.dgps.items():
        title = f"dgp {label or name_of(dgp.draw)!r}"
        draw = read(title, dgp.draw, roles.DRAW)
        setup = read(f"the setup of {title}", dgp.setup, roles.SETUP) if dgp.setup else None
        exact = {name: read_exact(name, title, value) for name, value in dgp.exact.items()}
        draw, setup = _paired(draw, dgp.common), _paired(setup, dgp.common)
        exact = {name: _paired(value, dgp.common) for name, value in exact.items()}
        stages[label] = connect(setup, draw, exact, steps, estimators, score)
    return Program(int(study.seed), study.design.factors, stages, estimators, score, study.timed)
