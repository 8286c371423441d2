"""Reads from a program's code what tracking its calls cannot see."""

from __future__ import annotations

from simkit._engine.plan.fingerprinted import Fingerprinted
from simkit._engine.plan.program import Program
from simkit._engine.plan.versions import Versions
from simkit._engine.shipping.named_files import named_inputs
from simkit._engine.tracking.reads import TrackingHints


def hints_of(program: Program, versions: Versions) -> TrackingHints:
    """Return which components can pass things to which, and which files each one names."""
    inputs = {}
    for component in program.components:
        subjects = versions.within(component)
        reached = [fingerprint for subject in subjects for fingerprint in subject.reached]
        keys = [key for name in component.factors for key in program.factors[name].keys]
        text_levels = {key for key in keys if isinstance(key, str)}
        inputs[component.title] = named_inputs(reached, text_levels)
    return TrackingHints(keepers_of(program, versions), inputs)


def keepers_of(program: Program, versions: Versions) -> dict[str, frozenset[str]]:
    """Return, for each component, those that can keep something where it will find it."""
    code = {component.title: versions.within(component) for component in program.components}
    return {
        finder: frozenset(keeper for keeper in code if _can_pass(code[keeper], code[finder]))
        for finder in code
    }


def _can_pass(keeper: list[Fingerprinted], finder: list[Fingerprinted]) -> bool:
    """Whether what some code keeps between calls can reach some other code, or itself."""
    if _may_import(keeper) and _may_import(finder):
        return True  # They could meet in any module.
    writable = set().union(*(subject.writable for subject in keeper))
    return any(not writable.isdisjoint(subject.holders) for subject in finder)


def _may_import(code: list[Fingerprinted]) -> bool:
    return any(subject.lookups.may_import for subject in code)
