"""One data cell: its setup, its exact values, and the arguments of the calls made in it."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from simkit._engine.isolation.copying import copy, is_container
from simkit._engine.isolation.streams import globals_restored, seed_globals, stream_key
from simkit._engine.plan.program import Component, Levels, Program
from simkit._engine.plan.work import DataCell
from simkit._engine.replicate.calls import Call
from simkit._engine.replicate.setups import Setup, Setups
from simkit._engine.replicate.tracking import Tracker
from simkit._spec.decorators import BLOCK, level_array
from simkit._spec.errors import StudyError, user_traceback
from simkit._spec.whole_floats import explain_whole_floats


class FixedValues:
    """Makes the setups of scenes, and their other values that are the same on every replicate."""

    def __init__(
        self, program: Program, tracker: Tracker, rng: np.random.Generator | None = None
    ) -> None:
        self.program, self.rng, self.setups = program, rng, Setups(tracker)
        self._tracker = tracker

    def setup(self, cell: DataCell) -> Setup:
        """Return the cell's setup, whose value is None if it has none."""
        setup = self.program.sources[cell.dgp].setup
        if setup is None:
            return Setup(None, set(), 0.0)
        levels = tuple(level for level in cell.levels if level[0] in setup.factors)
        return self.setups.get(
            (cell.dgp, levels),
            lambda: self.call_once(setup, "setup", levels, self.level_values(setup, levels)),
            # One that sets a module's variable must be the latest to have run when it is used.
            keep=not self._tracker.can_pass_on(setup.title),
        )

    def level_values(self, component: Component, levels: Levels) -> dict[str, Any]:
        """Return the levels that a component names."""
        factors = self.program.factors
        return {name: factors[name].values[c] for name, c in levels if name in component.factors}

    def call_once(
        self, component: Component, name: str, levels: Levels, arguments: dict[str, Any]
    ) -> Any:
        """Call a function that is no part of any one replicate, so that its failure is fatal."""
        key = stream_key(self.program.seed, name, self.program.keys(levels))
        arguments = {
            n: copy(v) if n == "setup" or is_container(v) else v for n, v in arguments.items()
        }
        if "rng" in component.names:
            arguments["rng"] = np.random.Generator(np.random.SFC64(np.random.SeedSequence(key)))
        with globals_restored():
            seed_globals(np.array(key, dtype=np.uint64).tobytes())
            self._tracker.begin(component.title)
            try:
                return component.function(**arguments)
            except (Exception, SystemExit) as error:
                at = "".join(f", {n}={key!r}" for n, key in self.program.keys(levels).items())
                explanation = explain_whole_floats(error, self.level_values(component, levels))
                details = f"{user_traceback(error)}\n{explanation}".rstrip()
                raise StudyError(
                    f"{component.title} raised{at.replace(',', ' at', 1)}:\n{details}"
                ) from error
            finally:
                self._tracker.end()


class CellArguments:
    """Supplies arguments by name within one data cell."""

    def __init__(self, fixed_values: FixedValues, cell: DataCell) -> None:
        self._fixed_values, self.program, self.cell = fixed_values, fixed_values.program, cell
        self.source = self.program.sources[cell.dgp]

    @functools.cached_property
    def setup(self) -> Any:
        return self._fixed_values.setup(self.cell).value

    def arguments(self, component: Component, levels: Levels, estimator: str) -> dict[str, Any]:
        """Return what a component names, apart from what varies by replicate."""
        arguments = self._fixed_values.level_values(component, levels)
        if "setup" in component.names and self.source.setup:
            arguments["setup"] = self.setup
        if component is self.source.draw or component is self.program.estimators.get(estimator):
            offered: dict[str, Any] = {"rng": self._fixed_values.rng}
            if component is self.source.draw and component.batched:
                offered["size"] = BLOCK
        else:
            offered = {"dgp": self.cell.dgp or None, "estimator": estimator or None}
        return arguments | {name: offered[name] for name in component.names if name in offered}

    def fixed(self, name: str, levels: Levels, estimator: str) -> Any:
        """Return an exact value that does not depend on the data."""
        value = self.source.exact[name]
        if not isinstance(value, Component):
            return value
        own = tuple(level for level in levels if level[0] in self.source.names_for(name))
        return self._fixed_values.call_once(value, name, own, self.arguments(value, own, estimator))

    def call(
        self,
        component: Component,
        stream: tuple[str, str],
        levels: Levels,
        estimator: str = "",
        swept: Mapping[str, Sequence[int]] | None = None,
    ) -> Call:
        """Bind a component. `stream` is its role and name; `swept` has the codes to sweep."""
        program, cell = self.program, self.cell
        arguments = self.arguments(component, levels, estimator)
        if "setup" in component.required and "setup" not in arguments:
            raise StudyError(
                f"{component.title} needs 'setup', but {self.source.draw.title} has none."
            )
        for name, codes in (swept or {}).items():
            arguments[name] = level_array([program.factors[name].values[code] for code in codes])
        arguments |= {name: level_array([level]) for name, level in component.lone_levels.items()}
        # No level of the component's own factors is in the key: every k or B sees the same stream.
        key = stream_key(program.seed, cell.dgp, program.keys(cell.levels), *stream)
        prefix = "" if stream[0] == "estimator" else f"in {component.title}: "
        return Call(
            component,
            arguments,
            key,
            (cell, stream, levels, estimator, swept),
            prefix,
            stream[0] == "dgp",
        )
