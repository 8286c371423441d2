"""The process-wide state that a call can read or disturb: generators, warning filters, errstate."""

from __future__ import annotations

import os
import random
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from simkit._engine.isolation.streams import globals_restored, seed_globals
from simkit._engine.patches.dask_random import keep_dask_off_the_global_generator


def _ignored_warnings() -> list[type[Warning]]:
    """Return the warnings that concern code and not results.

    Most are raised once in a process, so counting them would blame whichever replicate came first.
    """
    ignored = [DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning]
    if numba_errors := sys.modules.get("numba.core.errors"):
        ignored.append(numba_errors.NumbaWarning)
    return ignored


class GlobalState:
    """Notices when calls touch that state, so that only code that does has it set for each call.

    Each global generator is seeded together with a reference generator. The next draws of the two
    differ once anything else has drawn from the global one, or seeded it. The seed is
    unpredictable, so a use that goes unnoticed here fails the run's repeat check.
    """

    def __init__(self) -> None:
        self._numpy_reference = np.random.RandomState(0)
        self._python_reference = random.Random(0)
        self.caught: list[warnings.WarningMessage] = []
        """The warnings that calls have raised. Whoever reads them clears the list."""

    @contextmanager
    def entered(self, *, record: bool) -> Iterator[None]:
        """Make the state the same in every process, and restore the caller's afterwards."""
        keep_dask_off_the_global_generator()
        with (
            globals_restored(),
            np.errstate(all="warn", under="ignore"),
            warnings.catch_warnings(record=record) as caught,
        ):
            warnings.resetwarnings()
            warnings.simplefilter("always")
            for category in _ignored_warnings():
                warnings.simplefilter("ignore", category)
            self.caught = [] if caught is None else caught
            self._filters = list(warnings.filters)
            self._error_handling = np.geterr()
            self.start_watching()
            yield

    def _settings_changed(self) -> bool:
        return warnings.filters != self._filters or np.geterr() != self._error_handling

    def _restore_settings(self) -> None:
        if self._settings_changed():
            warnings.resetwarnings()
            warnings.filters.extend(self._filters)  # type: ignore[attr-defined]
            np.seterr(**self._error_handling)

    def prepare(self, stream_state: bytes) -> None:
        """Set the state for one call, from the start of its stream."""
        self._restore_settings()
        seed_globals(stream_state)

    def start_watching(self) -> None:
        """Reset the state, so that `disturbed` tells of what happens from here on."""
        self._restore_settings()
        seed = int.from_bytes(os.urandom(4), "little")
        np.random.seed(seed)
        self._numpy_reference.seed(seed)
        random.seed(seed)
        self._python_reference.seed(seed)

    def disturbed(self) -> bool:
        """Whether anything has touched the state since `start_watching`."""
        return (
            np.random.random() != self._numpy_reference.random()
            or random.random() != self._python_reference.random()
            or self._settings_changed()
        )
