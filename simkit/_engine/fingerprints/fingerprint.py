"""The hash of everything of the user's that a component reaches."""

from __future__ import annotations

from contextlib import suppress

from simkit._engine.fingerprints.code_hashing import CodeHasher
from simkit._engine.fingerprints.findings import Findings
from simkit._spec.errors import StudyError


class Fingerprint(Findings):
    """The hash of one component, and what was met on the way. Library code counts by name alone.

    `title` names the component in the `StudyError` for something that cannot be hashed.

    A `portable` hash stays the same in another process, and after the project's folder has moved.
    Format 1 of the journal knows results by the other kind.

    `followed` has the ids of the pinned functions that outer fingerprints have already looked into.
    Pinned functions may call each other, so without it this would never end.
    """

    def __init__(
        self,
        component: object,
        title: str,
        *,
        portable: bool = True,
        followed: set[int] | None = None,
    ) -> None:
        super().__init__()
        hasher = CodeHasher(self, title, portable=portable)
        self.digest = hasher.hash_component(component)
        self.pinned: list[Fingerprint] = []
        """What its pinned functions reach. That is no part of the digest, but workers need it."""
        followed = set() if followed is None else followed
        for function in hasher.pinned_functions:
            if id(function) not in followed:
                followed.add(id(function))
                with suppress(StudyError):  # It may have been pinned because it cannot be hashed.
                    inner = Fingerprint(function, title, followed=followed)
                    self.pinned += [inner, *inner.pinned]
