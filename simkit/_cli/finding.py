"""Finds study files, and loads the studies in them."""

from __future__ import annotations

import ast
import dataclasses
import importlib
import sys
import tempfile
import traceback
import types
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

import simkit
from simkit._engine.usercode.modules import (
    SOURCES_PREFIX,
    STUDY_MODULE_PREFIX,
    StopLoading,
    is_user_module,
    loading_file,
)
from simkit._spec.errors import StudyError, did_you_mean, user_traceback

if TYPE_CHECKING:
    from simkit._spec.study import Study

# Lets a process that a component spawns import the study's file by its private name.
_STUB = """
import contextlib
from simkit._cli.finding import StopLoading, execute
with contextlib.suppress(StopLoading):
    execute({file!r}, globals())
"""


class Found(NamedTuple):
    """A study, and its file as the user would name it."""

    study: Study
    file: str


def _python_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*.py") if not path.name.startswith(("_", ".")))


def shipped() -> dict[str, Path]:
    """Return the shipped studies: in the package if it came as a wheel, or else in the checkout."""
    package = Path(simkit.__file__).parent
    folder = package / "studies" if (package / "studies").is_dir() else package.parent / "studies"
    return {path.stem: path for path in _python_files(folder)}


def list_shipped() -> str:
    """Return each shipped study's name, with the first line of its docstring."""
    studies = shipped()
    width = max(map(len, studies), default=0)
    lines = ["Run a file or folder of your own, or one of these by name, as in `simkit run NAME`:"]
    for name, path in studies.items():
        summary = (ast.get_docstring(ast.parse(path.read_bytes())) or "").partition("\n")[0]
        lines.append(f"  {name:<{width}}  {summary}")
    return "\n".join(lines)


def files_of(path: str) -> list[Path]:
    """Return the Python files that an argument names; none if it names nothing."""
    given = Path(path)
    if given.is_dir() and (files := _python_files(given)):
        return files
    if given.is_file():
        return [given]
    return [shipped()[path]] if path in shipped() else []


def execute(file: str, namespace: dict[str, Any]) -> None:
    """Run a study file in a namespace. Its own call of `sk.run` raises `StopLoading`."""
    namespace["__file__"] = file
    token = loading_file.set(True)
    try:
        exec(compile(Path(file).read_bytes(), file, "exec", dont_inherit=True), namespace)
    finally:
        loading_file.reset(token)


def _load(file: Path, stubs: Path) -> list[Study]:
    # Under a private name, so that a study called coverage.py shadows no library.
    module = types.ModuleType(f"{STUDY_MODULE_PREFIX}{zlib.crc32(bytes(file.resolve())):x}")
    sys.modules[module.__name__] = module
    if file.suffix != ".py":
        raise StudyError(f"{file} is not a Python file.")
    stub = _STUB.format(file=str(file.absolute()))
    (stubs / f"{module.__name__}.py").write_text(stub, "utf-8")
    try:
        execute(str(file.absolute()), vars(module))
    except StopLoading as stop:
        click.echo(f"{file}: read up to its own call of sk.run, which is not made.", err=True)
        vars(module)["study that it runs"] = stop.args[0]
    except StudyError as error:
        frames = traceback.extract_tb(error.__traceback__)
        line = next(frame.lineno for frame in frames if frame.filename == module.__file__)
        raise StudyError(f"{file}, line {line}: {error}") from None
    except (Exception, SystemExit) as error:
        raise StudyError(f"{file} raised an error:\n{user_traceback(error)}") from None
    members = [
        item
        for value in vars(module).values()
        for item in (value if isinstance(value, list | tuple) else [value])
    ]
    # A study that the file imported from a sibling belongs to that file.
    siblings = (sys.modules.get(path.stem) for path in _python_files(file.parent))
    imported = {id(value) for sibling in siblings if sibling for value in vars(sibling).values()}
    studies = [member for member in members if isinstance(member, simkit.Study)]
    return [study for study in studies if id(study) not in imported]


@contextmanager
def _importable(folder: Path) -> Iterator[Path]:
    """Let studies import their siblings, which another folder's may share names with.

    Yield an empty folder that is on the path too.
    """
    before, own = set(sys.modules), {path.stem for path in folder.iterdir()}
    stubs = tempfile.TemporaryDirectory(prefix=SOURCES_PREFIX)
    sys.path += [str(folder), stubs.name]
    # Python's bytecode cache misses an edit of the same length within the same second.
    sys.dont_write_bytecode, writing = True, sys.dont_write_bytecode
    importlib.invalidate_caches()
    try:
        yield Path(stubs.name)
    finally:
        sys.dont_write_bytecode = writing
        loaded = [name for name in set(sys.modules) - before if name.partition(".")[0] in own]
        for name in list(filter(is_user_module, loaded)):
            del sys.modules[name]
        sys.path.remove(str(folder))
        sys.path.remove(stubs.name)
        stubs.cleanup()


def _by_folder(paths: Sequence[str]) -> dict[Path, dict[Path, tuple[str, str]]]:
    """Return each file, with how to name it and the argument that it came from."""
    folders: dict[Path, dict[Path, tuple[str, str]]] = {}
    for path in paths:
        files = files_of(path)
        if not files and Path(path).is_dir():
            raise StudyError(f"The folder {path} has no Python files.")
        if not files:
            near = [*shipped(), *map(str, _python_files(Path(path).parent))]
            raise StudyError(
                f"There is no file, folder or shipped study {path!r}.{did_you_mean(path, near)}"
            )
        for file in files:
            shown = str(file) if file.is_relative_to(path) else path
            folders.setdefault(file.resolve().parent, {}).setdefault(file.resolve(), (shown, path))
    return folders


def _one_at_a_time(studies: list[Found]) -> Iterator[Found]:
    """Yield studies, so that what running one does to an object does not reach the next."""
    from simkit._engine.shipping.loading import by_value
    from simkit._engine.usercode.holders import undo_running

    files = [module for name, module in sys.modules.items() if name.startswith(STUDY_MODULE_PREFIX)]
    with by_value(files):
        for found in studies:
            yield found
            undo_running()


def studies_in(paths: Sequence[str], names: Sequence[str] = (), **changes: Any) -> Iterator[Found]:
    """Yield each study, while its siblings can be imported. `changes` that are not None apply."""
    changes = {field: value for field, value in changes.items() if value is not None}
    seen: dict[str, Found] = {}
    for folder, files in _by_folder(paths).items():
        with _importable(folder) as stubs:
            # A whole folder is loaded first, so that a mistake shows before hours of work.
            loaded = {
                file: _load(Path(shown) if Path(shown).is_file() else file, stubs)
                for file, (shown, _) in files.items()
            }
            for argument in {argument for _, argument in files.values()}:
                if not any(loaded[file] for file in files if files[file][1] == argument):
                    raise StudyError(
                        f"{argument} declares no study. "
                        "Assign one at module level: study = sk.Study(...)."
                    )
            fresh = []
            for file, studies in loaded.items():
                for study in studies:
                    found = Found(study, files[file][0])
                    other = seen.setdefault(study.name, found)
                    if other is found:
                        fresh.append(found)
                    elif other.study is not study:
                        raise StudyError(
                            f"Two studies are named {study.name!r}, in {other.file} and "
                            f"{found.file}, and would share a folder. Rename one."
                        )
            wanted = [found for found in fresh if not names or found.study.name in names]
            yield from _one_at_a_time(
                [Found(dataclasses.replace(study, **changes), shown) for study, shown in wanted]
            )
    for name in names:
        if name not in seen:
            raise StudyError(f"There is no study {name!r}. The studies: {', '.join(seen)}.")
