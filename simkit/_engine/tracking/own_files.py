"""Tells the files that components write themselves, such as logs, from their inputs."""

from __future__ import annotations

from collections import Counter

# A file that changes in this many turns in a row is taken to be written by the calls.
_TURNS_OF_CHANGE = 3
# A few files that are written once are a cache. Any more are one for each replicate.
_MOST_PRODUCTS = 100


class OwnFiles:
    """The files that calls have been seen to write, by name."""

    def __init__(self) -> None:
        self.scratch: set[str] = set()
        """Written again and again, so that reading them means nothing."""
        self.products: set[str] = set()
        """Written once, as a cache on the disk is. From then on they are inputs."""
        self._turns_of_change: Counter[str] = Counter()

    def note_writing(self, name: str) -> None:
        """Note that Python has opened a file for writing."""
        if name in self.products or len(self.products) >= _MOST_PRODUCTS:
            self.scratch.add(name)
        else:
            self.products.add(name)

    def note_turn(self, name: str, *, changed: bool) -> None:
        """Note whether a file changed while calls used it, as when they have a program write it."""
        if changed:
            self._turns_of_change[name] += 1
        else:
            self._turns_of_change[name] = 0
        if self._turns_of_change[name] >= _TURNS_OF_CHANGE:
            self.scratch.add(name)
