"""The version of each series: a hash of the code and objects that its values come from."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from simkit._engine.fingerprints.fingerprint import Fingerprint
from simkit._engine.fingerprints.hashing import digest_of
from simkit._engine.fingerprints.jitted import recompile_edited
from simkit._engine.fingerprints.libraries import CORE, is_other_library, library_version
from simkit._engine.fingerprints.lookups import Lookups
from simkit._engine.plan.program import Component, Program
from simkit._engine.usercode import holders
from simkit._spec.errors import StudyError, raise_all


class Version(NamedTuple):
    """A hash, and the hashes that it is made of: by component, then by function or constant."""

    digest: str
    parts: dict[str, dict[str, str]]
    located: str
    """The hash with paths as they are, and objects as they pickle. It is nearly always `digest`.

    Format 1 of the journal has this one. It also outlasts a move of the project away from its data.
    """


class Fingerprinted:
    """A component, exact value or level object, with all that it reaches or may look up."""

    def __init__(self, value: Any, title: str, levels: set[str]) -> None:
        self.fingerprint = Fingerprint(value, title)
        self.lookups = Lookups(self.fingerprint, levels)
        self.located = self.fingerprint.digest
        if self.fingerprint.made_portable:
            with contextlib.suppress(StudyError):
                self.located = Fingerprint(value, title, portable=False).digest
        self.reached = [self.fingerprint, *self.fingerprint.pinned]
        """What it reaches by its code."""
        self.reachable = [*self.reached, *self.lookups.members.values()]
        """That, and what it may find by name."""
        self.holders = {
            key: holder for each in self.reachable for key, holder in each.holders.items()
        }
        self.writable: set[Hashable] = set().union(*(each.writable for each in self.reachable))
        for namespace, name in self.lookups.bindings:
            for holder in (holders.StateHolder(namespace), holders.StateHolder(namespace, name)):
                self.holders[holder.key] = holder
                self.writable.add(holder.key)


class Versions:
    """The fingerprints of a program, as it was before any run in this process changed it."""

    def __init__(self, name: str, program: Program) -> None:
        self._program, self._leftovers = program, holders.leftovers()
        self._read(name, program)
        # What another study's code left behind is, for this one, simply how things are.
        digests = {subject.fingerprint.digest for subject in self.subjects.values()}
        within_reach = [each for each in self._leftovers if each.before.holder.key in self._holders]
        self._leftovers = [each for each in within_reach if each.writers & digests]
        if len(self._leftovers) < len(within_reach):
            self._read(name, program)
        self._versions: dict[tuple[str, ...], Version] = {}
        reached = [each for subject in self.subjects.values() for each in subject.reached]
        self.functions = [function for each in reached for function in each.functions]
        """The user's functions that components are known to reach."""
        self.uses_sets = any(each.uses_sets for each in reached)
        used = {library for each in reached for library in each.libraries}
        names = [*CORE, *sorted(filter(is_other_library, used))]
        self.libraries = {name: version for name in names if (version := library_version(name))}
        self.project = next(
            (each.project for each in reached if each.functions), reached[0].project
        )

    def _read(self, name: str, program: Program) -> None:
        values = (value for factor in program.factors.values() for value in factor.values)
        labels = [*program.sources, *program.estimators]
        levels = {value for value in (*values, *labels) if isinstance(value, str)}
        self.subjects: dict[str, Fingerprinted] = {}
        mistakes = []
        with self.as_declared():
            for title, value in program.subjects().items():
                try:
                    self.subjects[title] = Fingerprinted(value, title, levels)
                except StudyError as error:
                    mistakes.append(str(error))
            raise_all(name, mistakes)
            self._holders = {
                k: s for each in self.subjects.values() for k, s in each.holders.items()
            }
            self._declared = holders.save(self._holders.values())

    def parts_of(self, component: Component) -> list[Fingerprinted]:
        """Return a component with the levels that are objects, and do their work within it."""
        titles = (component.title, *self._program.level_titles(component.factors))
        return [self.subjects[title] for title in titles]

    def as_declared(self) -> contextlib.AbstractContextManager[None]:
        """Return a context in which the program is free of what earlier runs left in it."""
        return holders.undone(self._leftovers)

    @contextlib.contextmanager
    def without_a_trace(self) -> Iterator[None]:
        """Return a context in which to call the program as declared, and leave it as it was."""
        with holders.restored(self._holders.values()), self.as_declared():
            self.clear_caches()
            yield

    def clear_caches(self) -> None:
        """Empty the user's ``functools`` caches, and renew numba's, which may be out of date."""
        for subject in self.subjects.values():
            for fingerprint in subject.reachable:
                for cache in fingerprint.caches:
                    cache.cache_clear()
                recompile_edited(fingerprint.jitted)

    def are_changed(self) -> bool:
        """Whether anything within the components' reach is not as it was declared."""
        return not all(saved.holder.holds(saved.contents) for saved in self._declared)

    def remember_running(self, readers: set[str]) -> None:
        """Note what running in this process has done to the program.

        What `readers` have kept is taken back, since it came from files that may change. So is a
        variable that was set to a level or a constant, since the user's assigning that same value
        afterwards could not be told from it.
        """
        reading = [each for each in self._program.components if each.title in readers]
        from_files = set().union(*(s.writable for each in reading for s in self.parts_of(each)))
        changed = [saved for saved in self._declared if not saved.holder.holds(saved.contents)]
        at_hand = self._values_at_hand() if changed else set()
        for saved in changed:
            key = saved.holder.key
            if key in from_files or not at_hand.isdisjoint(map(id, saved.newly_assigned())):
                saved.restore()
            elif not saved.holder.holds(saved.contents):
                reaching = [each for each in self.subjects.values() if key in each.holders]
                writers = [each for each in reaching if key in each.writable] or reaching
                digests = frozenset(each.fingerprint.digest for each in writers)
                holders.remember(holders.Leftover(saved, saved.holder.read(), digests))

    def _values_at_hand(self) -> set[int]:
        """Return the ids of the levels, constants and other objects from before a run."""
        values = [value for factor in self._program.factors.values() for value in factor.values]
        values += [constant for each in self.functions for constant in each.__code__.co_consts]
        values += [value for saved in self._declared for value in saved.contents]
        return set(map(id, [*values, None, True, False]))

    def of(self, titles: tuple[str, ...]) -> Version:
        """Return the version of the series that come from some subjects."""
        if titles not in self._versions:
            prints = {title: self.subjects[title].fingerprint for title in titles}
            self._versions[titles] = Version(
                digest_of(*(found.digest for found in prints.values())),
                {title: {"": found.digest, **found.parts} for title, found in prints.items()},
                digest_of(*(self.subjects[title].located for title in prints)),
            )
        return self._versions[titles]


def what_changed(before: dict[str, dict[str, str]], after: dict[str, dict[str, str]]) -> str:
    """Say how two versions of a series differ."""
    reasons = []
    for title, parts in after.items():
        if any(old[""] == parts[""] for old in before.values()):
            continue
        old = before.get(title, parts)
        names = [name for name in parts if name and old.get(name) != parts[name]]
        listing = ", ".join(names[:4]) + (", ..." if len(names) > 4 else "")
        reasons.append(f"{title} changed" + (f" ({listing})" if names else ""))
    return "; ".join(reasons) or "a setup or score was removed"
