"""Loads a parcel as a program of its own, whose modules exist only while it runs."""

from __future__ import annotations

import importlib
import os
import pickle
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import ModuleType

import cloudpickle

from simkit._engine.plan.work import Piece, Task
from simkit._engine.replicate.calls import Watch
from simkit._engine.replicate.execute import Executor
from simkit._engine.shipping.packing import Contents, PickledProgram
from simkit._engine.shipping.settings import settings_made
from simkit._engine.usercode.modules import (
    SOURCES_PREFIX,
    STUDY_MODULE_PREFIX,
    is_user_module,
    loaded_user_modules,
)
from simkit._spec.errors import RunError, describe


class LoadingError(RunError):
    """A parcel cannot be unpickled."""


class Modules:
    """The user's modules that belong to one program, including those that it imports as it runs.

    No other program meets them, so none can run with what an earlier one has imported or changed.
    """

    def __init__(self, folders: Iterable[str] = ()) -> None:
        self.folders = list(folders)
        self._own: dict[str, ModuleType] = {}
        importlib.invalidate_caches()

    @contextmanager
    def installed(self, *, loading: bool = False) -> Iterator[None]:
        """Put them in ``sys.modules`` for a while. If `loading`, they are still to be made."""
        before, added = dict(sys.modules), [f for f in self.folders if f not in sys.path]
        sys.path += added
        # Python's bytecode cache misses an edit of the same length within the same second.
        sys.dont_write_bytecode, writing = True, sys.dont_write_bytecode
        sys.modules.update(self._own)
        _link(self._own, before, attach=True)
        try:
            with by_value(self._own.values()):
                yield
        finally:
            sys.dont_write_bytecode = writing
            sys.path[:] = [entry for entry in sys.path if entry not in added]
            new = [
                name
                for name, module in sys.modules.copy().items()
                if before.get(name) is not module
            ]
            self._own |= loaded_user_modules(new)
            if loading:  # A notebook's module has no file.
                self._own |= {name: sys.modules[name] for name in new if _was_sent(name)}
            _link(self._own, before, attach=False)
            for name in self._own:
                sys.modules.pop(name, None)
            sys.modules.update({name: before[name] for name in self._own.keys() & before.keys()})


def _was_sent(name: str) -> bool:
    module = sys.modules[name]
    return "__builtins__" in getattr(module, "__dict__", ()) and is_user_module(module.__name__)


def _link(own: dict[str, ModuleType], others: dict[str, ModuleType], *, attach: bool) -> None:
    """Add some modules to the packages of theirs that are not the program's own, or remove them."""
    for name, module in own.items():
        package, _, last = name.rpartition(".")
        if package in others and package not in own:
            if attach:
                setattr(others[package], last, module)
            else:
                vars(others[package]).pop(last, None)


@contextmanager
def by_value(modules: Iterable[ModuleType]) -> Iterator[None]:
    """Have joblib send a study file's functions to its processes as it would a script's."""
    with ExitStack() as stack:
        for module in set(modules):
            is_registered = module.__name__ in cloudpickle.list_registry_pickle_by_value()
            if module.__name__.startswith(STUDY_MODULE_PREFIX) and not is_registered:
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        yield


class Copy:
    """One load of a parcel."""

    def __init__(self, pickled: PickledProgram) -> None:
        assert pickled.payload is not None
        if pickled.global_state is not None:
            os.chdir(pickled.global_state[0])
            os.environ.update(pickled.global_state[1])
        self._modules = Modules(pickled.folders)
        try:
            with self._modules.installed(loading=True):
                self._contents: Contents = pickle.loads(pickled.payload)[-1]
        except Exception as error:
            raise LoadingError(f"A worker cannot load the study: {describe(error)}") from error
        if self._contents.sources:
            # Last on the path, so that they serve only where the originals are out of reach.
            self._sources = tempfile.TemporaryDirectory(prefix=SOURCES_PREFIX)
            self._modules.folders.append(self._sources.name)
            for path, source in self._contents.sources.items():
                file = Path(self._sources.name, path)
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(source)
        self._executor = Executor(self._contents.program, self._contents.hints)

    def run(self, task: Task, watch: Watch | None) -> Iterator[list[Piece]]:
        """Do a task, as `Executor.run` does."""
        with self._modules.installed(), settings_made(self._contents.settings):
            yield from self._executor.run(task, watch)


class Runner:
    """Does each work of a task in the copy of the program that it asks for. It holds one copy."""

    def __init__(self) -> None:
        self._held: tuple[tuple[str, str], Copy] | None = None

    def _copy(self, pickled: PickledProgram, name: str) -> Copy:
        if self._held is None or self._held[0] != (pickled.id, name):
            self._held = None  # Its memory is free before the next one needs it.
            self._held = (pickled.id, name), Copy(pickled)
        return self._held[1]

    def run(
        self, pickled: PickledProgram, task: Task, watch: Watch | None = None
    ) -> Iterator[list[Piece]]:
        """Yield pieces as they are finished."""
        deadline = time.monotonic() + task.seconds
        for number, (name, part) in enumerate(task.by_copy()):
            if number and not part.works[0].follows and time.monotonic() > deadline:
                return
            yield from self._copy(pickled, name).run(part, watch)
