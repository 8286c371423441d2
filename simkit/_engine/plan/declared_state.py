"""Keeps a run in this process from counting as an edit of the user's program.

With ``workers=0``, calls change the user's own objects: a counter goes up, or a cache fills. The
next run must not take that for new code. So each change is remembered as a leftover, and the
program is fingerprinted and packed with its leftovers undone.
"""

from __future__ import annotations

import contextlib
from collections.abc import Hashable, Iterator, Mapping

from simkit._engine.fingerprints.jitted import recompile_edited
from simkit._engine.plan.fingerprinted import Fingerprinted
from simkit._engine.plan.program import Program
from simkit._engine.usercode import holders
from simkit._spec.errors import StudyError, raise_all


def _fingerprint_all(study: str, program: Program) -> dict[str, Fingerprinted]:
    """Fingerprint each component, constant and object level, and return them by title.

    All that cannot be hashed are reported in one error, so that the user can fix them together.
    """
    levels = [value for factor in program.factors.values() for value in factor.values]
    labels = [*program.stages, *program.estimators]
    texts = {value for value in (*levels, *labels) if isinstance(value, str)}
    by_title, mistakes = {}, []
    for title, value in program.to_fingerprint().items():
        try:
            by_title[title] = Fingerprinted(value, title, texts)
        except StudyError as error:
            mistakes.append(str(error))
    raise_all(study, mistakes)
    return by_title


def _holders_of(by_title: Mapping[str, Fingerprinted]) -> dict[Hashable, holders.StateHolder]:
    return {key: holder for subject in by_title.values() for key, holder in subject.holders.items()}


class DeclaredState:
    """A program's fingerprints and objects, as they were before any run in this process."""

    def __init__(self, study: str, program: Program) -> None:
        self._program = program
        self._leftovers = holders.leftovers()
        self._read(study)
        # What another study's code left behind is, for this study, simply how things are. Whose
        # code it was can be told only from the fingerprints, which then have to be made again.
        digests = {subject.fingerprint.digest for subject in self.fingerprinted.values()}
        in_reach = [
            leftover for leftover in self._leftovers if leftover.before.holder.key in self._holders
        ]
        self._leftovers = [leftover for leftover in in_reach if leftover.writers & digests]
        if len(self._leftovers) < len(in_reach):
            self._read(study)

    def _read(self, study: str) -> None:
        with self.as_declared():
            self.fingerprinted = _fingerprint_all(study, self._program)
            self._holders = _holders_of(self.fingerprinted)
            self._declared = holders.save(self._holders.values())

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
        for subject in self.fingerprinted.values():
            for fingerprint in subject.reachable:
                for cache in fingerprint.caches:
                    cache.cache_clear()
                recompile_edited(fingerprint.jitted)

    def _changed(self) -> list[holders.SavedState]:
        return [saved for saved in self._declared if not saved.holder.holds(saved.contents)]

    def has_changed(self) -> bool:
        """Whether anything within the components' reach is not as it was declared."""
        return bool(self._changed())

    def remember_running(self, readers: set[str]) -> None:
        """Remember what running in this process has done to the program, or else undo it now.

        `readers` are the titles of the components that have read files. What they have kept is
        undone, since the files may change.

        So is a variable that a call has set to a level or a constant. Say a dgp leaves
        ``model.BETA = 5``, and the user then types that same assignment. It is an edit, but it
        would look exactly like the leftover, and be ignored.
        """
        changed = self._changed()
        if not changed:
            return
        filled_from_files = self._writable_by(readers)
        assignable = self._ids_of_declared_values()
        for saved in changed:
            key = saved.holder.key
            is_ambiguous = any(id(value) in assignable for value in saved.newly_assigned())
            if key in filled_from_files or is_ambiguous:
                saved.restore()
            elif not saved.holder.holds(saved.contents):  # Restoring another may have restored it.
                holders.remember(holders.Leftover(saved, saved.holder.read(), self._writers(key)))

    def _writable_by(self, titles: set[str]) -> set[Hashable]:
        writable: set[Hashable] = set()
        for component in self._program.components:
            if component.title in titles:
                for title in self._program.titles_within(component):
                    writable |= self.fingerprinted[title].writable
        return writable

    def _writers(self, key: Hashable) -> frozenset[str]:
        """Return the digests of the components that may have changed a holder."""
        reaching = [subject for subject in self.fingerprinted.values() if key in subject.holders]
        writing = [subject for subject in reaching if key in subject.writable]
        return frozenset(subject.fingerprint.digest for subject in writing or reaching)

    def _ids_of_declared_values(self) -> set[int]:
        """Return the ids of the levels, constants and other objects from before a run."""
        values: list[object] = [None, True, False]
        for factor in self._program.factors.values():
            values += factor.values
        for subject in self.fingerprinted.values():
            for fingerprint in subject.reached:
                for function in fingerprint.functions:
                    values += function.__code__.co_consts
        for saved in self._declared:
            values += saved.contents
        return set(map(id, values))
