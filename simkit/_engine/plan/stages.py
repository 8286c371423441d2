"""The stages of a replicate, as a graph in which each stage names those that it takes.

    setup -> draw -> estimator -> score
      |        |                   ^
      +--------+---> exact value --+

The factors that a series depends on, its version, the arguments of each call and `sk.replay` all
follow from the graph. docs/architecture.md lists what a new kind of stage needs besides.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from simkit._engine.plan.components import Component
from simkit._spec import roles
from simkit._spec.roles import Role


@dataclass(frozen=True, eq=False)
class Stage:
    """One step on the way from a seed to what is stored, for one dgp."""

    role: Role
    name: str
    """The exact value's name, or the label of the estimator that it is or scores.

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

    @property
    def names(self) -> tuple[str, ...]:
        """The parameters of its function."""
        return self.component.names if self.component else ()

    @property
    def batched(self) -> bool:
        return self.component is not None and self.component.batched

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
    def needs_blocks(self) -> bool:
        """Whether it can be computed only for a whole block of replicates at a time.

        A batched draw does not count, since its block is kept and handed out in parts.
        """
        return any(stage.batched for stage in self.lineage if stage.role != roles.DRAW)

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
        title = exact_title(name, draw.title)
        if isinstance(value, Component):
            exact_stages[name] = Stage(roles.KNOWN, name, title, value, named_by(value))
        else:
            exact_stages[name] = Stage(roles.KNOWN, name, title, component=None, constant=value)

    outputs = {}
    for label, estimator in estimators.items():
        inputs = named_by(estimator) | {"data": available["data"]}
        outputs[label] = Stage(roles.ESTIMATOR, label, estimator.title, estimator, inputs)

    if score is not None:
        available |= exact_stages  # Only the score may name these.
        outputs = {
            label: Stage(
                roles.SCORE, label, score.title, score, named_by(score), scored_estimator=stage
            )
            for label, stage in outputs.items()
        }
    return Stages(available.get("setup"), available["data"], exact_stages, outputs)
