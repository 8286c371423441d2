"""The process-wide state that a call can read or disturb: generators, warning filters, errstate."""

from __future__ import annotations

import functools
import os
import random
import sys
import types
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from simkit._engine.isolation.streams import globals_restored, seed_globals

# These concern code and not results, and most are raised once in a process, on any replicate.
_UNCOUNTED = (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning)


@functools.cache
def _own_random_module() -> types.ModuleType:
    twin, generator = types.ModuleType("random"), random.Random()
    vars(twin).update(vars(random))
    vars(twin).update({n: getattr(generator, n) for n in random.__all__ if hasattr(generator, n)})
    return twin


def _keep_dask_off_globals() -> None:
    """Give dask's and tornado's modules a ``random`` of their own.

    They draw from the global one in other threads, to time heartbeats and to sample sizes. In the
    middle of a call, that would shift the numbers of a component that uses ``random``.
    """
    for name, module in list(sys.modules.items()):
        if name.startswith(("dask.", "distributed.", "tornado.")):
            members = vars(module)
            if members.get("random") is random:
                members["random"] = _own_random_module()
            if members.get("randint") is random.randint:
                members["randint"] = _own_random_module().randint


class GlobalState:
    """Notices when calls touch that state, so that only code that does is given it afresh.

    Each global generator has a twin in the same state, and a pair's next draws differ once anything
    else has drawn or seeded. That state is unpredictable, so a use that slips past fails the run's
    repeat check.
    """

    def __init__(self) -> None:
        self._numpy, self._python = np.random.RandomState(0), random.Random(0)
        self.caught: list[warnings.WarningMessage] = []

    @contextmanager
    def entered(self, *, record: bool) -> Iterator[None]:
        """Make the state the same in every process, and restore the caller's after."""
        _keep_dask_off_globals()
        with (
            globals_restored(),
            np.errstate(all="warn", under="ignore"),
            warnings.catch_warnings(record=record) as caught,
        ):
            warnings.resetwarnings()
            warnings.simplefilter("always")
            compiler = sys.modules.get("numba.core.errors")
            for category in (*_UNCOUNTED, *([compiler.NumbaWarning] if compiler else [])):
                warnings.simplefilter("ignore", category)
            self.caught = [] if caught is None else caught
            self._filters, self._errors = list(warnings.filters), np.geterr()
            self.arm()
            yield

    def _restore_settings(self) -> None:
        if warnings.filters != self._filters or np.geterr() != self._errors:
            warnings.resetwarnings()
            warnings.filters.extend(self._filters)  # type: ignore[attr-defined]
            np.seterr(**self._errors)

    def prepare(self, state: bytes) -> None:
        """Set the state for one call, from its stream."""
        self._restore_settings()
        seed_globals(state)

    def arm(self) -> None:
        """Start watching."""
        self._restore_settings()
        seed = int.from_bytes(os.urandom(4), "little")
        for reseed in (np.random.seed, self._numpy.seed, random.seed, self._python.seed):
            reseed(seed)

    def disturbed(self) -> bool:
        """Whether anything has touched the state since `arm`."""
        return (
            np.random.random() != self._numpy.random()
            or random.random() != self._python.random()
            or warnings.filters != self._filters
            or np.geterr() != self._errors
        )
