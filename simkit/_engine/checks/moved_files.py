"""Finds data files that are read from another folder than the stored results watch.

The journal names a file by its place in the project, so that the project can move. Which files move
with it is a guess. Where that is wrong for a copied project, origins go on watching the original's
file, and would miss an edit of the copy's.
"""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from simkit._engine.fingerprints.inputs import MISSING, Input, Kind, States
from simkit._engine.store.origins import Change


class RecordedFiles:
    """The files in some origins."""

    def __init__(self, origins: Iterable[States]) -> None:
        self._inputs: set[Input] = set()
        self._states_by_file_name: dict[str, set[str]] = {}
        for origin in origins:
            for input_, state in origin:
                if input_.kind is Kind.FILE:
                    self._inputs.add(input_)
                    self._states_by_file_name.setdefault(Path(input_.name).name, set()).add(state)

    def compare(self, reads: States) -> Change:
        """Return the files that were just read, but that are recorded only in other folders.

        One with other contents is decisive. One with the same is doubtful, which gets it recorded.
        """
        changed, moved = set(), set()
        for input_, state in reads:
            if input_.kind is not Kind.FILE or input_ in self._inputs or state == MISSING:
                continue
            old_states = self._states_by_file_name.get(Path(input_.name).name, set())
            if state in old_states:
                moved.add(input_)
            elif old_states:
                changed.add(input_)
        return Change(decisive=frozenset(changed), doubtful=frozenset(moved))
