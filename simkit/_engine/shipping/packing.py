"""Packs a program so that a worker needs none of the user's files."""

from __future__ import annotations

import importlib
import io
import os
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from simkit._engine.fingerprints.libraries import library_version
from simkit._engine.plan.program import Program
from simkit._engine.plan.versions import Versions
from simkit._engine.shipping.hints import hints_of
from simkit._engine.shipping.pickling import Pickler, bound
from simkit._engine.shipping.settings import current_settings
from simkit._engine.tracking.reads import TrackingHints
from simkit._engine.usercode.modules import user_folders
from simkit._spec.errors import RunError, StudyError, describe


class Contents(NamedTuple):
    """What a parcel holds."""

    program: Program
    hints: TrackingHints
    settings: dict[str, Any]
    sources: dict[str, bytes]
    """Files that components may import by name, for a worker that lacks them."""
    classes: list[type]
    """Kept here, because a class holds its subclasses only weakly."""


class PickledProgram(NamedTuple):
    """A pickled program. `payload` is left out for workers that have it already."""

    id: str
    """New for each run, so that no run meets what an earlier one left on a worker."""
    libraries: dict[str, str]
    folders: list[str]
    """Where the user's modules are imported from."""
    is_whole: bool
    """Whether every member of a module that it could use has been packed."""
    global_state: tuple[str, dict[str, str]] | None
    """The working directory and the environment, for workers that this process has started."""
    payload: bytes | None


def _dump(value: object, versions: Versions, *, tolerant: bool) -> tuple[bytes, bool]:
    """Pickle a value after all that the program may look up by name. Say if nothing is missing."""
    subjects = versions.fingerprinted.values()
    formula_names = frozenset().union(*(f.formula_names for s in subjects for f in s.reached))
    stream = io.BytesIO()
    imports = any(each.lookups.imports for each in subjects)
    arrays = [array for each in subjects for found in each.reachable for array in found.arrays]
    pickler = Pickler(
        stream,
        versions.functions,
        formula_names,
        arrays=arrays,
        tolerant=tolerant,
        whole_modules=imports,
    )
    # Classes are made first, so that they list their subclasses in the order of definition.
    classes = [pickler.empty_class(cls) for each in subjects for cls in each.lookups.classes]
    members = [pickler.binding(*binding) for each in subjects for binding in each.lookups.bindings]
    pickler.dump((classes, bound(members), value))
    return stream.getvalue(), not pickler.left_out


def pack(
    program: Program, versions: Versions, *, with_surroundings: bool = False
) -> PickledProgram:
    """Pickle a program as it was declared."""
    subjects = versions.fingerprinted.values()
    reached = {name for each in subjects for found in each.reachable for name in found.libraries}
    contents = Contents(
        program,
        hints_of(program, versions),
        current_settings(reached),
        {path: source for each in subjects for path, source in each.lookups.sources.items()},
        [cls for each in subjects for cls in each.lookups.classes],
    )
    with versions.state.as_declared():
        try:
            payload, is_whole = _dump(contents, versions, tolerant=False)
        except Exception:
            # Trying each member alone takes longer, so it is done only now.
            payload, is_whole = _dump_what_is_needed(contents, versions)
    global_state = (str(Path.cwd()), dict(os.environ)) if with_surroundings else None
    libraries, folders = versions.libraries, user_folders()
    return PickledProgram(uuid.uuid4().hex, libraries, folders, is_whole, global_state, payload)


def _dump_what_is_needed(contents: Contents, versions: Versions) -> tuple[bytes, bool]:
    try:
        return _dump(contents, versions, tolerant=True)
    except Exception as error:
        culprit = next(_unsendable(contents.program, versions), "a level or a truth")
        raise StudyError(
            f"{culprit} reaches something that cannot be sent to a worker ({describe(error)}). "
            "Make it inside the function or in setup, or use workers=0."
        ) from error


def _unsendable(program: Program, versions: Versions) -> Iterator[str]:
    for component in program.components:
        try:
            _dump(component, versions, tolerant=True)
        except Exception:
            yield component.title


def check_libraries(wanted: dict[str, str], worker: str) -> None:
    """Refuse to work with other library versions than the client's, which may give other values."""
    differences = []
    for name, version in wanted.items():
        if library_version(name) is None:
            with suppress(ImportError):
                importlib.import_module(name)
        if (found := library_version(name)) != version:
            differences.append(f"{name} {found or 'missing'} (here {version})")
    if differences:
        raise RunError(
            f"The worker {worker} is refused, because it has other libraries than this machine: "
            f"{', '.join(differences)}. Give every worker the same environment."
        )
