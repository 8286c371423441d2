"""Finds the dgps that could set something for later stages where no holder shows it."""

from __future__ import annotations

from collections.abc import Iterable

from simkit._engine.fingerprints.fingerprint import Fingerprint
from simkit._engine.fingerprints.libraries import CORE
from simkit._engine.plan.plan import Plan
from simkit._engine.plan.stages import Stage
from simkit._spec.reading.text import text_of

# The global generators and the warning filters are set for each call that uses them.
_WITHOUT_SETTINGS = {
    *CORE,
    *("builtins", "cmath", "collections", "copyreg", "functools", "itertools", "math"),
    *("operator", "random", "statistics", "time", "warnings"),
}


def dgps_without_side_effects(plan: Plan) -> frozenset[str]:
    """Return the dgps that use no library with settings, and share no array with a later stage.

    Any other may set a precision, or fill in a vector of parameters, for its cell's estimators.
    """
    found = set()
    for dgp, stages in plan.program.stages.items():
        draw = stages.draw
        later = [s for s in stages.all_stages() if s.per_replicate and s is not draw]
        assert draw.component is not None
        libraries = {
            library
            for subject in plan.versions.within(draw.component)
            for fingerprint in subject.reachable
            for library in fingerprint.libraries
        }
        shares_an_array = _arrays_of(plan, [draw]) & _arrays_of(plan, later)
        if libraries <= _WITHOUT_SETTINGS and not shares_an_array:
            found.add(text_of(dgp))
    return frozenset(found)


def _arrays_of(plan: Plan, stages: Iterable[Stage]) -> set[int]:
    """Return the ids of the arrays that the code of some stages reaches, or has views of."""
    fingerprints: list[Fingerprint] = []
    for stage in stages:
        fingerprints += plan.versions.fingerprinted[stage.title].reachable
    return {
        id(array if array.base is None else array.base)
        for fingerprint in fingerprints
        for array in fingerprint.arrays
    }
