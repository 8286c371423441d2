"""A study reduced to what a worker needs: its functions, and which arguments each takes."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from simkit._spec.binding import parameters_of
from simkit._spec.decorators import BLOCK, name_of
from simkit._spec.grid import Factor, Plain
from simkit._spec.marks import beneath_sweeps, marks_of
from simkit._spec.study import Study

Levels = tuple[tuple[str, int], ...]
"""Factor names with the codes of their levels, sorted by name."""
Titles = tuple[str, ...]


@dataclass(frozen=True)
class Component:
    """One of the user's functions, with its signature read."""

    title: str
    function: Callable[..., Any]
    names: tuple[str, ...]
    required: tuple[str, ...]
    factors: frozenset[str]
    batched: bool
    axes: tuple[str, ...] = ()
    """The swept parameters, each of which gives the outputs a leading axis."""
    lone_levels: dict[str, Any] = field(default_factory=dict)
    """The value of each swept parameter that is not a factor."""


@dataclass(frozen=True)
class Source:
    """A dgp and its exact values."""

    draw: Component
    setup: Component | None
    exact: dict[str, Any]
    """The truth and known values: a `Component` for each that is a function."""

    @property
    def factors(self) -> frozenset[str]:
        """The factors that the data depend on."""
        return self.draw.factors | (self.setup.factors if self.setup else frozenset())

    def title_of(self, name: str) -> str:
        """Name one of the exact values."""
        return f"the {name} of {self.draw.title}"

    def varies(self, name: str) -> bool:
        """Whether an exact value is a function of the data."""
        return isinstance(self.exact[name], Component) and "data" in self.exact[name].names

    def names_for(self, name: str) -> frozenset[str]:
        """Return the factors that an exact value depends on, and "estimator" if it names that."""
        value = self.exact[name]
        if not isinstance(value, Component):
            return frozenset()
        names = value.factors | {"estimator"}.intersection(value.names)
        if self.varies(name):
            return names | self.factors
        return names | self.setup.factors if self.setup and "setup" in value.names else names


@dataclass(frozen=True)
class Program:
    """Everything that decides a replicate's values. A missing label is ""."""

    seed: int
    factors: dict[str, Factor]
    sources: dict[str, Source]
    estimators: dict[str, Component]
    score: Component | None

    @property
    def components(self) -> list[Component]:
        """Every function."""
        found = [self.score, *self.estimators.values()]
        for source in self.sources.values():
            found += [source.draw, source.setup, *source.exact.values()]
        return [each for each in found if isinstance(each, Component)]

    @property
    def block(self) -> int:
        """The most replicates that one call of any component handles."""
        return BLOCK if any(component.batched for component in self.components) else 1

    def needs_blocks(self, dgp: str, estimator: str, known: str | None) -> bool:
        """Whether a series can be computed only a whole block at a time."""
        exact = self.sources[dgp].exact
        stages = [exact[name] for name in ([known] if known else self.scored_exact(dgp))]
        stages += [] if known else [self.estimators[estimator], self.score]
        return any(isinstance(stage, Component) and stage.batched for stage in stages)

    def subjects(self) -> dict[str, Any]:
        """Return everything that has a fingerprint of its own, by title."""
        found: dict[str, Any] = {}
        for source in self.sources.values():
            found |= {source.title_of(name): value for name, value in source.exact.items()}
        found |= {each.title: (each.function, each.batched, each.axes) for each in self.components}
        for name, factor in self.factors.items():
            if factor.of_objects:
                found |= zip(self.level_titles([name]), factor.values, strict=True)
        return found

    def level_titles(self, factors: Iterable[str]) -> list[str]:
        """Return the titles of all the levels of some factors that are objects."""
        every = ((name, code) for name in factors for code in range(len(self.factors[name].keys)))
        return self._object_levels(every)

    def _object_levels(self, levels: Iterable[tuple[str, int]]) -> list[str]:
        factors = self.factors
        return [f"level {factors[n].keys[c]!r} of {n}" for n, c in levels if factors[n].of_objects]

    def titles(self, dgp: str, estimator: str, known: str | None, levels: Levels) -> Titles:
        """Return the subjects that a series' values come from."""
        source = self.sources[dgp]
        components = [source.draw, source.setup]
        if known is None:
            components += [self.estimators[estimator], self.score]
        exact = self.scored_exact(dgp) if known is None else [known]
        return (
            *(component.title for component in components if component),
            *(source.title_of(name) for name in sorted(exact)),
            *self._object_levels(levels),
        )

    def keys(self, levels: Levels) -> dict[str, Plain]:
        """Return what identifies some levels, whatever their place in the grid."""
        return {name: self.factors[name].keys[code] for name, code in levels}

    def scored_exact(self, dgp: str) -> list[str]:
        """Return the names of the exact values that the score takes."""
        names = self.score.names if self.score else ()
        return [name for name in names if name in self.sources[dgp].exact]

    def measured_by(self, dgp: str, estimator: str) -> frozenset[str]:
        """Return the factors that an estimator's stored outputs depend on."""
        source = self.sources[dgp]
        factors = source.factors | self.estimators[estimator].factors
        factors |= self.score.factors if self.score else frozenset()
        return factors.union(*map(source.names_for, self.scored_exact(dgp))) - {"estimator"}


def _beneath_sweeps(function: Callable[..., Any]) -> Callable[..., Any] | None:
    if type(function) is functools.partial:
        inner = _beneath_sweeps(function.func)
        return inner and functools.partial(inner, *function.args, **function.keywords)
    return beneath_sweeps(function)


def _component(
    title: str, function: Callable[..., Any], study: Study, *, data_first: bool = False
) -> Component:
    names, required, _ = parameters_of(function, data_first=data_first)
    factors = frozenset(names).intersection(study.design.factors)
    swept = marks_of(function).sweeps
    batched = marks_of(function).batched
    # The decorator's wrapper only shapes arguments and outputs, which is done once a chunk here.
    inner = _beneath_sweeps(function) if swept else None
    if inner is None:
        axes = tuple(name for name in swept if name in factors)
        return Component(title, function, names, required, factors, batched, axes)
    declared = inspect.signature(function).parameters
    lone = {name: declared[name].default for name in swept if name not in factors}
    return Component(title, inner, names, required, factors, batched, swept, lone)


def _itself(data: Any) -> Any:
    return data


def compile_study(study: Study) -> Program:
    """Read the signatures of a study's functions."""
    sources = {}
    for label, dgp in study.dgps.items():
        title = f"dgp {label or name_of(dgp.draw)!r}"
        sources[label] = Source(
            _component(title, dgp.draw, study),
            _component(f"the setup of {title}", dgp.setup, study) if dgp.setup else None,
            {
                name: _component(f"the {name} of {title}", value, study)
                if callable(value)
                else value
                for name, value in dgp.exact.items()
            },
        )
    estimators = {
        label: _component(f"estimator {label!r}", function, study, data_first=True)
        for label, function in (study.estimators or {}).items()
    }
    return Program(
        int(study.seed),
        study.design.factors,
        sources,
        estimators or {"": Component("the dgp", _itself, (), (), frozenset(), batched=False)},
        _component("the score", study.score, study) if study.score else None,
    )
