"""A component, constant or level, with all of the user's code and objects that it can reach."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable
from typing import Any

from simkit._engine.fingerprints.fingerprint import Fingerprint
from simkit._engine.fingerprints.lookups import Lookups
from simkit._engine.usercode.holders import StateHolder
from simkit._spec.errors import StudyError


class Fingerprinted:
    """One entry of `Program.to_fingerprint`. `texts` are the study's labels and string levels."""

    def __init__(self, value: Any, title: str, texts: set[str]) -> None:
        self.fingerprint = Fingerprint(value, title)
        self.lookups = Lookups(self.fingerprint, texts)
        self.located_digest = self.fingerprint.digest
        """Its part of `Version.located_digest`."""
        if self.fingerprint.made_portable:
            with contextlib.suppress(StudyError):
                self.located_digest = Fingerprint(value, title, portable=False).digest

        self.reached = [self.fingerprint, *self.fingerprint.pinned]
        """What its code refers to."""
        self.reachable = [*self.reached, *self.lookups.members.values()]
        """That, and what it may find by name as it runs."""

        self.holders: dict[Hashable, StateHolder] = {}
        """The places where it could find something that a call has left, by their keys."""
        self.writable: set[Hashable] = set()
        """The keys of those in which it could leave something itself."""
        for fingerprint in self.reachable:
            self.holders |= fingerprint.holders
            self.writable |= fingerprint.writable
        for namespace, name in self.lookups.bindings:
            for holder in (StateHolder(namespace), StateHolder(namespace, name)):
                self.holders[holder.key] = holder
                self.writable.add(holder.key)
