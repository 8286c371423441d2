"""Calls the user's own objects in this process, outside any run."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from simkit._engine.isolation.threads import one_thread
from simkit._engine.plan.declared_state import DeclaredState
from simkit._engine.plan.program import Program
from simkit._engine.replicate.arguments import Binder
from simkit._engine.replicate.calls import Caller
from simkit._engine.shipping.loading import Modules
from simkit._spec.declaring.study import Study
from simkit._spec.errors import StudyError


@contextlib.contextmanager
def running_here(study: Study, program: Program) -> Iterator[Binder]:
    """Yield a binder whose calls raise their errors, and change nothing that looks like an edit."""
    caller = Caller(raising=True)
    try:
        state = DeclaredState(study.name, program)
    except StudyError:  # A study that cannot be fingerprinted cannot be run, but can be replayed.
        state = None
    if state is not None:
        state.clear_caches()
    try:
        with one_thread(), Modules().installed(), caller.active():
            yield Binder(program, caller)
    finally:
        if state is not None:
            state.remember_running(caller.tracker.titles_that_keep())
