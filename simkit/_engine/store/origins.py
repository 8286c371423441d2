"""Works out the origin of each new piece, and compares stored origins with how things are today.

An origin lists the inputs that a piece was computed from, such as files and libraries, each with
its state: a hash, or a version.
"""

from __future__ import annotations

import functools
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
from simkit._engine.plan.program import Titles
from simkit._engine.plan.work import Piece

Survey = Callable[[list[Input]], dict[Input, str]]
"""Returns the states of some files, folders and variables on one machine."""


class Change(NamedTuple):
    """The inputs of a stored piece that have another state today."""

    decisive: frozenset[Input]
    """Any of these makes the piece stale."""
    doubtful: frozenset[Input]
    """With these the piece may well be the same, which only computing it again can show."""


def _version_states(libraries: Iterable[str]) -> dict[Input, str]:
    versions = {name: library_version(name) for name in libraries}
    return {Input(Kind.VERSION, name): version for name, version in versions.items() if version}


def _library_states(subject: Fingerprinted) -> dict[Input, str]:
    """Return the states of the libraries that a component may use."""
    used = {library for fingerprint in subject.reachable for library in fingerprint.libraries}
    libraries = with_dependencies(used)
    installations = {Input(Kind.INSTALLATION, name): installation_of(name) for name in libraries}
    return _version_states([*CORE, *libraries]) | installations


def _name_states(subject: Fingerprinted, hash_source: Callable[[bytes], str]) -> dict[Input, str]:
    """Return the states of all that a component may look up by name as it runs."""
    lookups = subject.lookups
    states = {label: member.digest for label, member in lookups.members.items()}
    for path, source in lookups.sources.items():
        states[file_label(path)] = hash_source(source)
    if states:
        # Code may go through all the names, so the list of them is an input too.
        states[f"{subject.fingerprint.digest}:"] = digest_of(*sorted(states))
    for module, file in lookups.other_module_files.items():
        status = Path(file).stat()
        states[f"loaded:{module}"] = f"{status.st_size} {status.st_mtime_ns}"
    return {Input(Kind.NAME, label): state for label, state in states.items()}


class Origins:
    """The inputs of one plan's series."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._project = plan.versions.project
        # Many components can reach the same files, and parsing one is slow.
        hash_source = functools.cache(state_of_source)
        self._known_from_code = {
            title: _library_states(subject) | _name_states(subject, hash_source)
            for title, subject in plan.versions.fingerprinted.items()
        }
        """By title, the inputs that can be told without running anything."""
        self._today: dict[Input, str] = {}
        for states in self._known_from_code.values():
            self._today |= states
        self._states_during_run: dict[Input, set[str]] = {}
        self._scratch_files: set[str] = set()
        self._product_files: set[str] = set()
        # Thousands of series share a few origins, so the answers about those are kept.
        self._origins: dict[tuple[Titles, States], States] = {}
        self._changed_inputs: dict[States, frozenset[Input]] = {}

    def record(self, number: int, reads: States) -> States:
        """Take note of what a series' calls were seen to read, and return their origin."""
        titles = self._plan.wanted[number].titles
        if (titles, reads) not in self._origins:
            states: dict[Input, str] = {}
            for title in titles:
                states |= self._known_from_code[title]
            for input_, _ in reads:
                if input_.kind is Kind.INSTALLATION and is_other_library(input_.name):
                    states[input_] = installation_of(input_.name)
            on_the_worker = self.as_stored(reads)
            for input_, state in on_the_worker:
                self._states_during_run.setdefault(input_, set()).add(state)
            self._origins[titles, reads] = frozenset(states.items()) | on_the_worker
        return self._origins[titles, reads]

    def as_stored(self, reads: States) -> States:
        """Return the files, folders and variables among some reads, as the journal names them."""
        return frozenset(
            (input_._replace(name=self._project.stored_name(input_.name)), state)
            for input_, state in reads
            if input_.kind in ON_THE_WORKER
        )

    def note_written_files(self, piece: Piece) -> None:
        """Take note of the files that the components turn out to write themselves."""
        if piece.scratch or piece.products:
            self._scratch_files.update(map(self._project.stored_name, piece.scratch))
            self._product_files.update(map(self._project.stored_name, piece.products))

    def without_scratch(self, origin: States) -> States:
        """Return an origin without the files that have turned out to be no inputs."""
        return frozenset(
            (input_, state)
            for input_, state in origin
            if not (input_.kind is Kind.FILE and input_.name in self._scratch_files)
        )

    def changed_during_run(self) -> list[Input]:
        """Return the files that have had several states, though no component writes them."""
        written = self._scratch_files | self._product_files
        return [
            input_
            for input_, states in self._states_during_run.items()
            if input_.kind is Kind.FILE and len(states) > 1 and input_.name not in written
        ]

    def survey(self, origins: Iterable[States], look_up: Survey) -> None:
        """Find out today's state of every input of some origins."""
        inputs = {input_ for origin in origins for input_, _ in origin}
        # One file may have two names, if an earlier release stored its absolute path.
        located = {
            input_: input_._replace(name=self._project.absolute(input_.name))
            for input_ in inputs
            if input_.kind in ON_THE_WORKER
        }
        states = look_up(list(set(located.values()))) if located else {}
        for input_, absolute in located.items():
            if absolute in states:
                self._today[input_] = states[absolute]
                self._states_during_run[input_] = {states[absolute]}
        for input_ in inputs - self._today.keys():
            if input_.kind is Kind.INSTALLATION:
                self._today[input_] = installation_of(input_.name)
            elif input_.kind is Kind.VERSION and input_.name in sys.modules:
                self._today |= _version_states([input_.name])
        self._changed_inputs.clear()

    def changed_inputs(self, origin: States) -> frozenset[Input]:
        """Return those of an origin's inputs that differ today. `survey` must come first."""
        if origin not in self._changed_inputs:
            self._changed_inputs[origin] = frozenset(
                input_ for input_, state in origin if self._differs_today(input_, state)
            )
        return self._changed_inputs[origin]

    def change(self, number: int, origin: States) -> Change:
        """Compare the origin of a series' stored piece with today."""
        changed = self.changed_inputs(origin)
        # A file that is gone decides nothing, since it may be a cache, or on another machine.
        present = [input_ for input_ in changed if self._today.get(input_, MISSING) != MISSING]
        decisive = {input_ for input_ in present if input_.kind is Kind.FILE}
        if names := [input_ for input_ in present if input_.kind is Kind.NAME]:
            likely = self._likely_names(number)
            decisive.update(input_ for input_ in names if input_.name in likely)
        return Change(frozenset(decisive), changed - decisive)

    def _differs_today(self, input_: Input, state: str) -> bool:
        if input_.kind is Kind.VERSION and input_ not in self._today:
            # The library is not loaded here. Any change still shows in its installation.
            return False
        return self._today.get(input_, MISSING) != state

    def _likely_names(self, number: int) -> set[str]:
        """Return the names that a series' code, labels and levels could spell."""
        plan = self._plan
        wanted = plan.wanted[number]
        producer = plan.producer(number)
        subjects = [plan.versions.fingerprinted[title] for title in wanted.titles]
        texts: set[object] = {producer.dgp, producer.estimator}
        texts.update(plan.program.keys(wanted.series.levels).values())
        # A level that is an object, such as a dict of options, may hold the name.
        texts.update(*(subject.fingerprint.texts for subject in subjects))
        return set().union(*(subject.lookups.likely(texts) for subject in subjects))

    def renewed(self, number: int, origin: States, reads: States) -> States:
        """Return the origin, as of today, of a stored piece that has been found to reproduce.

        It keeps the inputs that it had, since the replicates that were repeated may not meet all.
        """
        states = {
            input_: self._today.get(input_, state)
            for input_, state in origin
            if input_.kind not in (Kind.NAME, Kind.UNKNOWN)
        }
        states.update(self.record(number, reads))
        return frozenset(states.items())
