"""The stages of a replicate, as a graph in which each stage names those that it takes.

    setup -> draw -> steps -> estimator -> score
      |        |                            ^
      +--------+---------> exact value -----+

The factors that a series depends on, its version, the arguments of each call and `sk.replay` all
follow from the graph. docs/architecture.md lists what a new kind of stage needs besides.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from simkit._engine.plan.components import Component
from simkit._spec import roles
from simkit._spec.roles import Role


@dataclass(frozen=True, eq=False)
class Stage:
    """One link in the chain from a seed to what is stored, for one dgp."""

    role: Role
    name: str
    """The name of the exact value or step, or the label of the estimator that it is or scores.

    It is part of the key of the stage's random stream, so stored results depend on it.
    """
    title: str
    component: Component | None
    """None for an exact value that was given as a `constant`."""
    inputs: Mapping[str, Stage] = field(default_factory=dict)
    """The stages whose values it takes, by the name of the parameter that gets each."""
    scored_estimator: Stage | None = None
    """For a score, the estimator whose outputs it takes, each by its own name."""
    constant: Any = None

    @functools.cached_property
    def names(self) -> tuple[str, ...]:
        """The parameters of its function."""
        return self.component.names if self.component else ()

    @functools.cached_property
    def batched(self) -> bool:
        return self.component is not None and self.component.batched

    @property
    def is_simulated(self) -> bool:
        """Whether it is an exact value that is the mean of stored repeats."""
        return self.component is not None and self.component.repeats is not None

    @property
    def draws_for_a_block(self) -> bool:
        """Whether it is batched and may draw, so that a block's replicates could share a draw."""
        # A dgp that does not take `rng` draws from the global generators, which simkit seeds.
        return self.batched and ("rng" in self.names or self.role == roles.DRAW)

    @functools.cached_property
    def lineage(self) -> tuple[Stage, ...]:
        """This stage and all that it depends on, each after its own inputs."""
        direct = [*self.inputs.values(), self.scored_estimator]
        earlier = [stage for each in direct if each is not None for stage in each.lineage]
        return tuple(dict.fromkeys([*earlier, self]))

    @functools.cached_property
    def per_replicate(self) -> bool:
        """Whether it depends on the data. Any other stage is fixed, and is computed once."""
        return any(stage.role == roles.DRAW for stage in self.lineage)

    @functools.cached_property
    def factors(self) -> frozenset[str]:
        """The factors that its value depends on."""
        components = [stage.component for stage in self.lineage if stage.component]
        return frozenset().union(*(component.factors for component in components))

    @functools.cached_property
    def stream_factors(self) -> frozenset[str]:
        """Those of its factors that are not common. Each of their levels has its own stream."""
        components = [stage.component for stage in self.lineage if stage.component]
        return self.factors.difference(*(component.common for component in components))

    @functools.cached_property
    def needs_blocks(self) -> bool:
        """Whether it can be computed only for a whole block of replicates at a time.

        A batched draw does not count, since its block is kept and handed out in parts.
        """
        return any(stage.batched for stage in self.lineage if stage.role != roles.DRAW)

    @functools.cached_property
    def runs_on_blocks(self) -> bool:
        """Whether its own calls must cover a whole block, and not only the replicates wanted.

        A batched step does not count, since its block is kept and handed out in parts too.
        """
        return any(s.batched for s in self.lineage if s.role not in (roles.DRAW, roles.STEP))

    @functools.cached_property
    def steps(self) -> tuple[Stage, ...]:
        """The steps in its lineage."""
        return tuple(stage for stage in self.lineage if stage.role == roles.STEP)

    @functools.cached_property
    def named_steps(self) -> dict[str, Stage]:
        """The steps that it takes itself."""
        return {name: stage for name, stage in self.inputs.items() if stage.role == roles.STEP}

    @functools.cached_property
    def first_input(self) -> str | None:
        """Which of `inputs` goes to its first parameter, by position."""
        if self.component is None or not self.role.data_first:
            return None
        return self.component.first if self.component.first in self.named_steps else "data"

    @functools.cached_property
    def swept_together(self) -> frozenset[str]:
        """The factors whose levels one call of an estimator can serve.

        A step has another value at each of its levels, so those need a call each.
        """
        swept = self.component.swept if self.component else ()
        return frozenset(swept).difference(*(step.factors for step in self.steps))

    def label_seen(self, estimator: str) -> str:
        """Return an estimator's label if this exact value names ``estimator``, and else ""."""
        return estimator if "estimator" in self.names else ""


@dataclass(frozen=True)
class Stages:
    """The graph of one dgp."""

    setup: Stage | None
    draw: Stage
    exact: dict[str, Stage]
    """The truth and the known values, by name."""
    outputs: dict[str, Stage]
    """By estimator, the stage whose values are stored: the score, or else the estimator."""

    def all_stages(self) -> list[Stage]:
        """Return all the stages, each after those that it takes."""
        last = [*self.outputs.values(), *self.exact.values()]
        return list(dict.fromkeys(stage for each in last for stage in each.lineage))

    def last_stage(self, estimator: str, known: str | None) -> Stage:
        """Return the last stage of a series, which holds a `known` value or else outputs."""
        return self.outputs[estimator] if known is None else self.exact[known]

    def estimator(self, label: str) -> Stage:
        """Return the stage of an estimator itself, whether or not a score follows it."""
        return self.outputs[label].scored_estimator or self.outputs[label]

    def sharing_steps_with(self, labels: Iterable[str]) -> set[str]:
        """Return some estimators, and all that must run beside them for each step to run once."""
        sharing = set(labels)
        while True:
            steps = {step for label in sharing for step in self.outputs[label].steps}
            users = {
                label for label, last in self.outputs.items() if steps.intersection(last.steps)
            }
            if users <= sharing:
                return sharing
            sharing |= users

    @functools.cached_property
    def run_by_the_block(self) -> set[str]:
        """The estimators that need whole blocks, or share a step with one that does."""
        return self.sharing_steps_with(
            label for label, last in self.outputs.items() if last.needs_blocks
        )

    def is_taken_by_score(self, name: str) -> bool:
        """Whether the score takes an exact value."""
        return any(self.exact[name] in stage.lineage for stage in self.outputs.values())


def exact_title(name: str, draw_title: str) -> str:
    """Name one of a dgp's exact values."""
    return f"the {name} of {draw_title}"


def connect(
    setup: Component | None,
    draw: Component,
    exact: Mapping[str, Any],
    steps: Mapping[str, Component],
    estimators: Mapping[str, Component],
    score: Component | None,
) -> Stages:
    """Return the graph of one dgp. Each exact value is a `Component` or a constant."""
    available: dict[str, Stage] = {}

    def named_by(component: Component) -> dict[str, Stage]:
        return {name: available[name] for name in component.names if name in available}

    if setup is not None:
        available["setup"] = Stage(roles.SETUP, "setup", setup.title, setup)
    # The setup comes before the draw even if the draw does not name it: it may set a variable.
    available["data"] = Stage(
        roles.DRAW, name="", title=draw.title, component=draw, inputs=dict(available)
    )

    exact_stages = {}
    for name, value in exact.items():
        if isinstance(value, Component):
            exact_stages[name] = Stage(roles.KNOWN, name, value.title, value, named_by(value))
        else:
            title = exact_title(name, draw.title)
            exact_stages[name] = Stage(roles.KNOWN, name, title, component=None, constant=value)

    def on_the_data(role: Role, name: str, component: Component) -> Stage:
        inputs = named_by(component) | {"data": available["data"]}
        if component.first is not None and component.first in steps:
            inputs[component.first] = available[component.first]
        return Stage(role, name, component.title, component, inputs)

    for name, step in steps.items():
        available[name] = on_the_data(roles.STEP, name, step)
    outputs = {
        label: on_the_data(roles.ESTIMATOR, label, estimator)
        for label, estimator in estimators.items()
    }

    if score is not None:
        available |= exact_stages  # Only the score may name these.
        outputs = {
            label: Stage(
                roles.SCORE, label, score.title, score, named_by(score), scored_estimator=stage
            )
            for label, stage in outputs.items()
        }
    return Stages(available.get("setup"), available["data"], exact_stages, outputs)
