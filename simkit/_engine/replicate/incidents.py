"""Describes what went wrong in a call, in the words that are stored and shown to the user."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

from simkit._engine.plan.components import Component
from simkit._engine.plan.work import Incident
from simkit._spec import roles
from simkit._spec.errors import describe, printable, user_traceback
from simkit._spec.record import Status
from simkit._spec.roles import Role
from simkit._spec.whole_floats import explain_whole_floats

Incidents = list[tuple[int, Incident]]
"""Each with the replicate that it happened on."""

_LONGEST_MESSAGE = 1000
_MOST_TRACEBACKS_KEPT = 1000


class KnownToCrashError(Exception):
    """Raised by a `Watch` in place of a call that is known to hang or crash."""

    def __init__(self, incident: Incident) -> None:
        super().__init__(incident)
        self.incident = incident


class IncidentWriter:
    """Makes the incidents of one component in one role."""

    def __init__(self, component: Component, role: Role) -> None:
        self._factors = component.factors
        self._in_dgp = role == roles.DRAW
        # Failures are listed by estimator, so the message of any other component has to name it.
        self._prefix = "" if role == roles.ESTIMATOR else f"in {component.title}: "
        # Formatting a traceback is slow, and one error may come on every replicate.
        self._tracebacks: dict[str, str] = {}

    def of_error(self, error: BaseException, arguments: Mapping[str, Any]) -> Incident:
        """Describe an exception from a call that had some `arguments`."""
        if isinstance(error, KnownToCrashError):
            message = self._prefix + error.incident.message
            return error.incident._replace(message=message, in_dgp=self._in_dgp)
        message = self._prefix + describe(error)[:_LONGEST_MESSAGE]
        levels = {name: value for name, value in arguments.items() if name in self._factors}
        if explanation := explain_whole_floats(error, levels):
            message = f"{message.rstrip('.')}. {explanation}"
        if message not in self._tracebacks:
            if len(self._tracebacks) > _MOST_TRACEBACKS_KEPT:
                self._tracebacks.clear()
            self._tracebacks[message] = user_traceback(error)
        # Running out of memory depends on the machine, so like a crash it is worth a retry.
        status = Status.CRASH if isinstance(error, MemoryError) else Status.ERROR
        return Incident(
            status,
            message,
            self._tracebacks[message],
            in_dgp=self._in_dgp,
            from_system=isinstance(error, OSError),
        )

    def of_warning(self, warning: warnings.WarningMessage) -> Incident:
        """Describe a warning, with its file and line in place of a traceback."""
        message = f"{self._prefix}{warning.category.__name__}: {warning.message}"
        return Incident(
            Status.WARNED,
            printable(message[:_LONGEST_MESSAGE]),
            printable(f"{warning.filename}:{warning.lineno}"),
            in_dgp=self._in_dgp,
        )
