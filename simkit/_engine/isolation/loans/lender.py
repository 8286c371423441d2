"""Gives each call a setup as `lend` would, without copying its large parts.

The small parts are rebuilt for each call. Each large one has a stand-in: a private mapping of an
array, a shallow copy of a table, a watched twin of a container, or one copy of a fitted tree. All
but the mappings share memory between calls, so those that are not read-only are checked afterwards,
and a component that has altered one is computed again without a loan.
"""

import contextlib
from time import perf_counter
from typing import Any

from simkit._engine.isolation.copying import lend, lend_table
from simkit._engine.isolation.loans.mapped_arrays import MappedArrays
from simkit._engine.isolation.loans.parts import LargeParts
from simkit._engine.isolation.watched import Watched

_WORTH_MAPPING = 2**20  # Fewer bytes than this, in all, are quicker to copy.


class Loan:
    """One setup, ready to be lent to many calls."""

    def __init__(self, setup: Any) -> None:
        self._setup = setup
        self._parts = parts = LargeParts(setup)
        self._mapped: MappedArrays | None = None
        if sum(array.nbytes for array in parts.arrays) >= _WORTH_MAPPING:
            with contextlib.suppress(OSError):  # With no room for the file, they are copied.
                self._mapped = MappedArrays(parts.arrays)
        self._checksum = parts.checksum()
        if self._checksum is None:
            parts.tables, parts.trees = {}, {}
            self._checksum = parts.checksum()
        self._shared = parts.twins | parts.trees
        self._alterations = Watched.alterations
        tables = parts.tables | parts.read_only_tables
        self.saves_copying = bool(self._mapped or self._shared or tables)

    def lend(self) -> Any:
        """Return the setup for one call."""
        if Watched.alterations != self._alterations:  # The call might never end on what is left.
            return lend(self._setup)
        tables = (self._parts.tables | self._parts.read_only_tables).items()
        stand_ins = self._shared | {key: lend_table(table) for key, table in tables}
        if self._mapped is not None:
            stand_ins |= self._mapped.copies()
        return lend(self._setup, stand_ins)

    def was_altered(self) -> bool:
        """Whether a call has changed something that later calls would see."""
        parts = self._parts
        return (
            Watched.alterations != self._alterations
            or parts.containers.differ()
            or parts.checksum() != self._checksum
        )


class Lender:
    """Keeps the loan of the latest setup."""

    def __init__(self) -> None:
        self.seconds = 0.0
        """The time spent so far in making and checking loans, which no replicate accounts for."""
        self.checking_seconds = 0.0
        """The part of that which went on checks, and so comes again with each chunk."""
        self._setup: Any = None
        self._loan: Loan | None = None

    def loan_of(self, setup: Any) -> Loan | None:
        """Return the loan of a setup, or None if it has no part that is costly to copy."""
        if setup is not self._setup:
            began = perf_counter()
            self.forget()
            loan = Loan(setup)
            self._setup = setup
            self._loan = loan if loan.saves_copying else None
            self.seconds += perf_counter() - began
        return self._loan

    def is_intact(self, loan: Loan) -> bool:
        """Whether a loan is as it was made, after some calls."""
        began = perf_counter()
        is_intact = not loan.was_altered()
        seconds = perf_counter() - began
        self.seconds += seconds
        self.checking_seconds += seconds
        return is_intact

    def forget(self) -> None:
        """Release the setup and its copy."""
        self._setup = self._loan = None
