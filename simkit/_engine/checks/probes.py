"""Tries each component on one replicate before the bulk of the work, so that mistakes show soon."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from simkit._engine.checks.comparing import difference, disagreement, result_at
from simkit._engine.plan.cells import Levels
from simkit._engine.plan.plan import Plan
from simkit._engine.plan.work import AGAIN, Piece, Work, results_in
from simkit._engine.pools.dispatch import Dispatcher
from simkit._spec.errors import StudyError

_FIRST, _ALONE = "first", "alone"
_LEVELS_CHECKED = 6


class Probe(NamedTuple):
    """Series that one call serves, and the replicate on which to check them."""

    numbers: tuple[int, ...]
    replicate: int


def choose(plan: Plan, candidates: Iterable[tuple[int, int]]) -> list[Probe]:
    """Return each component's call that sweeps the most levels, from series with a replicate."""
    calls: dict[object, dict[tuple[int, int, Levels], list[int]]] = {}
    for number, replicate in candidates:
        series, data, *_ = plan.wanted[number]
        axes = () if series.known else plan.program.estimators[series.estimator].swept
        call = replicate, data, tuple(level for level in series.levels if level[0] not in axes)
        calls.setdefault(plan.producer(number), {}).setdefault(call, []).append(number)
    chosen = (max(found.items(), key=lambda item: len(item[1])) for found in calls.values())
    return [Probe(tuple(numbers), call[0]) for call, numbers in chosen]


def _widened(plan: Plan, numbers: Sequence[int]) -> list[int]:
    """Return the series of a sweep whose level is an integer, but arrives among floats."""
    factors, types = plan.program.factors, {}
    for number in numbers:
        levels = plan.wanted[number].series.levels
        types[number] = {(name, type(factors[name].values[code])) for name, code in levels}
    with_floats = {name for own in types.values() for name, kind in own if kind is float}
    return [n for n in numbers if any((name, int) in types[n] for name in with_floats)]


def _works_of(plan: Plan, probe: Probe) -> list[Work]:
    """Return a call, its repeat, and some of its swept levels alone, all for one process."""
    numbers, replicate = probe
    calls = [(_FIRST, numbers), (AGAIN, numbers)]
    if len(numbers) > 1:
        spaced = np.unique(np.linspace(0, len(numbers) - 1, _LEVELS_CHECKED).astype(int))
        alone = [*(numbers[place] for place in spaced), *_widened(plan, numbers)[:_LEVELS_CHECKED]]
        calls += [(_ALONE, (number,)) for number in dict.fromkeys(alone)]
    return [
        plan.work(some, range(replicate, replicate + 1))._replace(tag=tag, follows=tag != _FIRST)
        for tag, some in calls
    ]


def run_probes(plan: Plan, dispatcher: Dispatcher, probes: list[Probe]) -> Iterator[list[Piece]]:
    """Check that each probe repeats and obeys the sweep rule, and then yield its results."""
    works = {probe: _works_of(plan, probe) for probe in probes}
    probe_of = {number: probe for probe in probes for number in probe.numbers}
    arrived: dict[Probe, list[Piece]] = {probe: [] for probe in probes}
    for pieces in dispatcher.run(work for own in works.values() for work in own):
        passed = []
        for piece in pieces:
            probe = probe_of[piece.series]
            arrived[probe].append(piece)
            if len(arrived[probe]) == results_in(works[probe]):
                passed += _checked(plan, arrived[probe], probe.replicate)
        yield passed


def _checked(plan: Plan, pieces: list[Piece], replicate: int) -> list[Piece]:
    """Return a probe's first results, if its others agree with them."""
    firsts, repeats, alone = (
        {piece.series: piece for piece in pieces if piece.tag == tag}
        for tag in (_FIRST, AGAIN, _ALONE)
    )
    # Repeats first: code that does not repeat would seem to break the sweep rule too.
    for number, piece in repeats.items():
        one, other = result_at(firsts[number], replicate), result_at(piece, replicate)
        if isinstance(one, dict) and isinstance(other, dict) and (found := difference(one, other)):
            raise StudyError(
                f"Replicate {replicate} of {plan.title_with_levels(number)} is not reproducible: "
                f"on two runs, {found}. Draw only from the 'rng' parameter. The usual causes are "
                "np.random.default_rng() without a seed, numba's or torch's own generator, "
                "the clock, state that is kept between calls, and writing to a setup."
            )
    for number, piece in alone.items():
        found = disagreement(firsts[number], piece, replicate)
        if found and disagreement(repeats[number], piece, replicate):
            cause = "A random draw whose size or place depends on the levels is the usual cause."
            if number in _widened(plan, list(firsts)):
                cause += " Also, this level is an integer alone, but a float in an array of floats."
            raise StudyError(
                f"{plan.title_with_levels(number)} breaks the rule of @sk.sweeps, that a level's "
                f"value does not depend on the other levels: swept and alone, {found} "
                f"(replicate {replicate}). {cause}"
            )
    return list(firsts.values())
