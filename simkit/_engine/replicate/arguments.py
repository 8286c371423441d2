"""Gives a stage the arguments that all its replicates share: levels, the setup and fixed values."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from simkit._engine.isolation.copying import copy, is_container
from simkit._engine.isolation.streams import globals_restored, seed_globals, stream_key
from simkit._engine.plan.cells import Levels, restricted
from simkit._engine.plan.program import Program
from simkit._engine.plan.simulated import SimulatedAt
from simkit._engine.plan.stages import Stage
from simkit._engine.plan.work import DataCell
from simkit._engine.replicate.call import Call
from simkit._engine.replicate.calls import Caller
from simkit._engine.replicate.setups import Setup, Setups
from simkit._engine.replicate.sweeps import Sweep
from simkit._spec import roles
from simkit._spec.decorators import BLOCK
from simkit._spec.errors import StudyError, user_traceback
from simkit._spec.whole_floats import explain_whole_floats


class Coordinates(NamedTuple):
    """Where in a study a stage is computed. `levels` may hold more than the stage depends on."""

    dgp: str
    levels: Levels
    estimator: str = ""


class Binder:
    """Computes the fixed stages of a program, and turns its other stages into calls."""

    def __init__(self, program: Program, caller: Caller) -> None:
        self.program = program
        self.caller = caller
        self.setups = Setups(caller.tracker, caller.lender)
        self._rng_and_size: dict[Stage, dict[str, Any]] = {}
        """Those of the two that each stage names."""

    def setup(self, cell: DataCell) -> Setup:
        """Return a data cell's setup, whose value is None if its dgp has none."""
        stage = self.program.stages[cell.dgp].setup
        if stage is None:
            return Setup(value=None, reads=set(), seconds=0.0)
        at = Coordinates(cell.dgp, restricted(cell.levels, stage.factors))
        # A setup that sets a module's variable has to be the latest one run whenever it is used.
        can_be_kept = not self.caller.tracker.can_pass_on(stage.title)
        return self.setups.get(at, lambda: self._call_once(stage, at), keep=can_be_kept)

    def fixed(self, stage: Stage, at: Coordinates) -> Any:
        """Return the value of a stage that does not depend on the data."""
        if stage.component is None:
            return stage.constant
        if stage.role == roles.SETUP:
            return self.setup(DataCell(at.dgp, at.levels)).value
        if stage.is_simulated and self.program.means is not None:
            return self.program.means[SimulatedAt.of(stage, at.levels)]
        return self._call_once(stage, at)

    def call(self, stage: Stage, at: Coordinates, sweep: Sweep | None = None) -> Call:
        """Return the call that computes a stage on each replicate."""
        assert stage.component is not None
        draw = self.program.stages[at.dgp].draw
        if "setup" in stage.component.required and "setup" not in stage.inputs:
            raise StudyError(f"{stage.title} needs 'setup', but {draw.title} has none.")
        if stage not in self._rng_and_size:
            size = {"size": BLOCK} if stage.batched else {}
            available = {"rng": self.caller.streams.rng} | size
            self._rng_and_size[stage] = stage.role.supply(stage.names, available)
        arguments = self._shared_arguments(stage, at) | self._rng_and_size[stage]
        levels: dict[str, object] = dict(restricted(at.levels, stage.factors))
        if sweep is not None:
            arguments |= sweep.arguments
            levels |= sweep.codes
        # Only the data's levels are in the key, so that every k or B sees the same stream.
        data_keys = self.program.keys(restricted(at.levels, draw.stream_factors))
        key = stream_key(self.program.seed, at.dgp, data_keys, stage.role.name, stage.name)
        identity = at.dgp, stage.role.name, stage.name, stage.label_seen(at.estimator), levels
        return Call(stage.component, stage.role, arguments, key, identity)

    def _shared_arguments(self, stage: Stage, at: Coordinates) -> dict[str, Any]:
        """Return the levels, labels and fixed inputs that a stage names."""
        arguments = self.program.values(restricted(at.levels, stage.names))
        for name, earlier in stage.inputs.items():
            if not earlier.per_replicate:
                value = self.fixed(earlier, at)
                if name in stage.names:
                    arguments[name] = value
        if "dgp" in stage.names or "estimator" in stage.names:
            labels = roles.label_arguments(
                _as_declared(at.dgp, self.program.stages),
                _as_declared(at.estimator, self.program.estimators),
            )
            arguments |= stage.role.supply(stage.names, labels)
        return arguments

    def _call_once(self, stage: Stage, at: Coordinates) -> Any:
        """Call a fixed stage. It is part of no one replicate, so its failure ends the run."""
        assert stage.component is not None
        levels = restricted(at.levels, stage.factors)
        level_keys = self.program.keys(restricted(levels, stage.stream_factors))
        key = stream_key(self.program.seed, stage.name, level_keys)
        arguments = {
            name: copy(value) if name == "setup" or is_container(value) else value
            for name, value in self._shared_arguments(stage, at).items()
        }
        # A plain exact value cannot require one, but its optional rng must not be left unseeded.
        if "rng" in stage.names:
            arguments["rng"] = np.random.Generator(np.random.SFC64(np.random.SeedSequence(key)))
        with globals_restored():
            seed_globals(np.array(key, dtype=np.uint64).tobytes())
            self.caller.tracker.begin(stage.title)
            try:
                return stage.component.function(**arguments)
            except (Exception, SystemExit) as error:
                named_levels = self.program.values(restricted(levels, stage.names))
                details = f"{user_traceback(error)}\n{explain_whole_floats(error, named_levels)}"
                raise StudyError(
                    f"{stage.title} raised{self.program.describe_levels(levels)}:\n"
                    f"{details.rstrip()}"
                ) from error
            finally:
                self.caller.tracker.end()


def _as_declared(label: str, declared: Iterable[str]) -> str:
    """Return the user's own object for a label, which may be a member of a string enum."""
    return next((own for own in declared if own == label), label)
