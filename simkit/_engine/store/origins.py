"""Records what each block was computed from, and compares that with how things are today."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from simkit._engine.fingerprints.hashing import digest_of
from simkit._engine.fingerprints.inputs import (
    MISSING,
    ON_THE_WORKER,
    Input,
    Kind,
    States,
    state_of_source,
)
from simkit._engine.fingerprints.libraries import (
    CORE,
    installation_of,
    is_other_library,
    library_version,
    with_dependencies,
)
from simkit._engine.fingerprints.lookups import file_label
from simkit._engine.plan.fingerprinted import Fingerprinted
from simkit._engine.plan.plan import Plan
from simkit._engine.plan.work import Piece

Survey = Callable[[list[Input]], dict[Input, str]]
"""Returns the states of some files, folders and variables on one machine."""


class Change(NamedTuple):
    """The inputs of a block that are no longer what they were."""

    decisive: frozenset[Input]
    """The block is stale."""
    doubtful: frozenset[Input]
    """The block may well be the same, which only computing it again can show."""


def _version_states(libraries: Iterable[str]) -> dict[Input, str]:
    versions = ((name, library_version(name)) for name in libraries)
    return {Input(Kind.VERSION, name): version for name, version in versions if version}


def _stamp_of(file: str) -> str:
    status = Path(file).stat()
    return f"{status.st_size} {status.st_mtime_ns}"


def _states_known_here(subject: Fingerprinted) -> dict[Input, str]:
    """Return the inputs of a subject that can be told without running it."""
    reached = {library for each in subject.reachable for library in each.libraries}
    libraries = with_dependencies(reached)
    states = _version_states([*CORE, *libraries])
    states |= {Input(Kind.INSTALLATION, name): installation_of(name) for name in libraries}
    names = {label: member.digest for label, member in subject.lookups.members.items()}
    for path, source in subject.lookups.sources.items():
        names[file_label(path)] = state_of_source(source)
    if names:
        # A new name can matter too, to code that goes through all of them.
        names[f"{subject.fingerprint.digest}:"] = digest_of(*sorted(names))
    names |= {f"loaded:{name}": _stamp_of(file) for name, file in subject.lookups.others.items()}
    return states | {Input(Kind.NAME, label): state for label, state in names.items()}


class Origins:
    """The inputs of one plan's series."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._project = plan, plan.versions.project
        self._of_subject = {
            title: _states_known_here(subject)
            for title, subject in plan.versions.fingerprinted.items()
        }
        self._today = {k: v for states in self._of_subject.values() for k, v in states.items()}
        self._complete: dict[tuple[tuple[str, ...], States], States] = {}
        self._changed: dict[States, frozenset[Input]] = {}
        self._seen: dict[Input, set[str]] = {}
        self._scratch: set[str] = set()
        self._products: set[str] = set()

    def of(self, number: int, reads: States) -> States:
        """Return the origin of a new piece, from what a worker saw its calls read."""
        key = self._plan.wanted[number].titles, reads
        if key not in self._complete:
            states = {k: v for title in key[0] for k, v in self._of_subject[title].items()}
            for input_, _ in reads:
                if input_.kind is Kind.INSTALLATION and is_other_library(input_.name):
                    states[input_] = installation_of(input_.name)
            on_the_worker = self.portable(reads)
            for input_, state in on_the_worker:
                self._seen.setdefault(input_, set()).add(state)
            self._complete[key] = frozenset(states.items()) | on_the_worker
        return self._complete[key]

    def portable(self, reads: States) -> States:
        """Return the files, folders and variables among some reads, as the journal names them."""
        return frozenset(
            (input_._replace(name=self._project.relative(input_.name)), state)
            for input_, state in reads
            if input_.kind in ON_THE_WORKER
        )

    def note_own_files(self, piece: Piece) -> None:
        """Note the files that the components turn out to write themselves."""
        self._scratch.update(map(self._project.relative, piece.scratch))
        self._products.update(map(self._project.relative, piece.products))

    def without_scratch(self, origin: States) -> States:
        """Return an origin without the files that have turned out to be no inputs."""
        return frozenset(
            (input_, state)
            for input_, state in origin
            if not (input_.kind is Kind.FILE and input_.name in self._scratch)
        )

    def changed_meanwhile(self) -> list[Input]:
        """Return the files that have had more than one state during this run."""
        own = self._scratch | self._products
        return [
            input_
            for input_, states in self._seen.items()
            if input_.kind is Kind.FILE and len(states) > 1 and input_.name not in own
        ]

    def survey(self, origins: Iterable[States], look: Survey) -> None:
        """Find out today's state of every input of some origins."""
        inputs = {input_ for origin in origins for input_, _ in origin}
        there = {
            input_._replace(name=self._project.absolute(input_.name)): input_
            for input_ in inputs
            if input_.kind in ON_THE_WORKER
        }
        for asked, state in (look(list(there)) if there else {}).items():
            self._today[there[asked]] = state
            self._seen[there[asked]] = {state}
        for input_ in inputs - self._today.keys():
            if input_.kind is Kind.INSTALLATION:
                self._today[input_] = installation_of(input_.name)
            elif input_.kind is Kind.VERSION and input_.name in sys.modules:
                self._today |= _version_states([input_.name])
        self._changed.clear()

    def _differs(self, input_: Input, state: str) -> bool:
        # A library that is not loaded here has no version to compare, but has its installation.
        return self._today.get(input_, state if input_.kind is Kind.VERSION else MISSING) != state

    def change(self, number: int, origin: States) -> Change:
        """Compare the origin of a series' block with today, which `survey` has looked at."""
        if origin not in self._changed:
            self._changed[origin] = frozenset(i for i, state in origin if self._differs(i, state))
        changed = self._changed[origin]
        # A file that is gone has not changed: it may be a cache, or on another machine.
        present = [input_ for input_ in changed if self._today.get(input_, MISSING) != MISSING]
        decisive = {input_ for input_ in present if input_.kind is Kind.FILE}
        if names := [input_ for input_ in present if input_.kind is Kind.NAME]:
            likely = self._likely_names(number)
            decisive.update(input_ for input_ in names if input_.name in likely)
        return Change(frozenset(decisive), changed - decisive)

    def _likely_names(self, number: int) -> set[str]:
        """Return what a series' code and levels could name."""
        plan = self._plan
        series, data, *_, titles = plan.wanted[number]
        texts: set[object] = {plan.data_cells[data].dgp, series.estimator}
        texts.update(plan.program.keys(series.levels).values())
        subjects = [plan.versions.fingerprinted[title] for title in titles]
        # A level that is an object, such as a dict of options, may hold the name.
        texts.update(*(subject.fingerprint.texts for subject in subjects))
        return set().union(*(subject.lookups.likely(texts) for subject in subjects))

    def renewed(self, number: int, origin: States, reads: States) -> States:
        """Return the origin of a block that has been found to reproduce today."""
        kept = {
            input_: self._today.get(input_, state)
            for input_, state in origin
            if input_.kind not in (Kind.NAME, Kind.UNKNOWN)
        }
        return frozenset((kept | dict(self.of(number, reads))).items())
