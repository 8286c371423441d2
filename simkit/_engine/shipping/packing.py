"""Packs a program so that a worker needs none of the user's files."""

from __future__ import annotations

import importlib
import io
import os
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from simkit._engine.fingerprints.libraries import library_version
from simkit._engine.plan.program import Program
from simkit._engine.plan.versions import Versions
from simkit._engine.shipping.hints import hints_of
from simkit._engine.shipping.members import Members
from simkit._engine.shipping.pickled_modules import bind
from simkit._engine.shipping.pickling import Pickler, try_pickling
from simkit._engine.shipping.settings import current_settings
from simkit._engine.shipping.stand_ins import StandIn, StandIns
from simkit._engine.tracking.reads import TrackingHints
from simkit._engine.usercode.modules import user_folders
from simkit._spec.errors import RunError, StudyError, describe


class ShippedProgram(NamedTuple):
    """A program, with all else that a worker needs in order to run it as the client would."""

    program: Program
    hints: TrackingHints
    settings: dict[str, Any]
    sources: dict[str, bytes]
    """Files that components may import by name, for a worker that lacks them."""
    classes: list[type]
    """Those that ``__subclasses__`` may list. A class holds its subclasses only weakly."""


class Environment(NamedTuple):
    """A process's working directory and environment variables."""

    directory: str
    variables: dict[str, str]


class PickledProgram(NamedTuple):
    """A pickled `ShippedProgram`, with what a worker must know before it loads that."""

    id: str
    """New for each run, so that no run meets what an earlier one left on a worker."""
    libraries: dict[str, str]
    """The version of each on the client."""
    folders: list[str]
    """Where the user's modules are imported from."""
    is_whole: bool
    """Whether every member of a module that it could use has been packed."""
    environment: Environment | None
    """The client's, for workers that it has started on its own machine."""
    payload: bytes | None
    """The pickle. A large one is left out of tasks, and workers fetch it from the scheduler."""


class _Pickle(NamedTuple):
    payload: bytes
    is_whole: bool


def pack(program: Program, versions: Versions, *, with_environment: bool = False) -> PickledProgram:
    """Pickle a program as it was declared."""
    shipped = _shipped(program, versions)
    with versions.state.as_declared():
        try:
            pickled = _pickle(shipped, versions, tolerant=False)
        except Exception:
            # Trying each member alone takes longer, so that is done only after a failure.
            pickled = _pickle_what_is_needed(shipped, versions)
    return PickledProgram(
        id=uuid.uuid4().hex,
        libraries=versions.libraries,
        folders=user_folders(),
        is_whole=pickled.is_whole,
        environment=Environment(str(Path.cwd()), dict(os.environ)) if with_environment else None,
        payload=pickled.payload,
    )


def _shipped(program: Program, versions: Versions) -> ShippedProgram:
    """Gather what a worker needs beside the program: hints, settings, files and classes."""
    libraries: set[str] = set()
    sources: dict[str, bytes] = {}
    classes: list[type] = []
    for subject in versions.fingerprinted.values():
        libraries.update(*(fingerprint.libraries for fingerprint in subject.reachable))
        sources |= subject.lookups.sources
        classes += subject.lookups.classes
    hints = hints_of(program, versions)
    return ShippedProgram(program, hints, current_settings(libraries), sources, classes)


def _pickle(value: object, versions: Versions, *, tolerant: bool) -> _Pickle:
    """Pickle a value after all that the program may look up by name.

    If `tolerant`, a member that cannot be pickled is left out, unless it is known to be used.
    """
    subjects = versions.fingerprinted.values()
    reached = [fingerprint for subject in subjects for fingerprint in subject.reached]
    reachable = [fingerprint for subject in subjects for fingerprint in subject.reachable]
    stand_ins = StandIns()
    members = Members(
        stand_ins,
        needed=versions.functions,
        formula_names=[name for fingerprint in reached for name in fingerprint.formula_names],
        whole_modules=any(subject.lookups.may_import for subject in subjects),
        try_member=try_pickling if tolerant else None,
    )
    classes, bindings = [], []
    for subject in subjects:
        classes += [stand_ins.empty_class(cls) for cls in subject.lookups.classes]
        bindings += [members.binding(*variable) for variable in subject.lookups.bindings]
    arrays = [array for fingerprint in reachable for array in fingerprint.arrays]
    file = io.BytesIO()
    # Classes are made first, so that they list their subclasses in the order of definition.
    Pickler(file, stand_ins, members, arrays).dump((classes, StandIn(bind, bindings), value))
    return _Pickle(file.getvalue(), is_whole=not members.left_out)


def _pickle_what_is_needed(shipped: ShippedProgram, versions: Versions) -> _Pickle:
    try:
        return _pickle(shipped, versions, tolerant=True)
    except Exception as error:
        raise StudyError(
            f"{_first_unsendable(shipped.program, versions)} reaches something that cannot be sent "
            f"to a worker ({describe(error)}). "
            "Make it inside the function or in setup, or use workers=0."
        ) from error


def _first_unsendable(program: Program, versions: Versions) -> str:
    """Name the part of a program that cannot be pickled."""
    for component in program.components:
        try:
            _pickle(component, versions, tolerant=True)
        except Exception:
            return component.title
    return "a level or a truth"


def check_libraries(wanted: dict[str, str], worker: str) -> None:
    """Refuse to work with other library versions than the client's, which may give other values."""
    differences = []
    for name, clients_version in wanted.items():
        if library_version(name) is None:
            with suppress(ImportError):
                importlib.import_module(name)
        version = library_version(name)
        if version != clients_version:
            differences.append(f"{name} {version or 'missing'} (here {clients_version})")
    if differences:
        raise RunError(
            f"The worker {worker} is refused, because it has other libraries than this machine: "
            f"{', '.join(differences)}. Give every worker the same environment."
        )
