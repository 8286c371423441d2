"""``simkit new``: writes a study file to edit."""

from __future__ import annotations

import ast
import json
from collections.abc import Iterator
from pathlib import Path

import click

from simkit._cli.finding import shipped
from simkit._spec.errors import RunError, StudyError, require_one_of
from simkit._spec.platforms import command_line

_FIRST_STUDY = Path(__file__).with_name("first_study.txt")


def write_new(file: Path, like: str | None) -> None:
    """Write a first study, or a copy of a shipped one, with its studies named after the file."""
    if file.is_dir() or file.suffix != ".py":
        example = file / "mine.py" if file.is_dir() else file.with_suffix(".py")
        raise StudyError(f"A study is a Python file, such as {example}, and {file} is not.")
    original = _FIRST_STUDY
    if like is not None:
        like = like.removesuffix(".py")
        require_one_of("--like", like, shipped())
        original = shipped()[like]
    # A study of the same name as a shipped one would share its folder of results.
    name = f"my_{file.stem}" if file.stem in shipped() else file.stem
    source = _renamed(original.read_bytes(), original.stem, name)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        _write_unless_present(file, source)
    except OSError as error:
        raise RunError(f"Cannot write {file}: {error.strerror}.") from error
    command = command_line(["simkit", "run", str(file)])
    click.echo(f"Wrote {file}. Edit it, or run it as it is:\n  {command}")


def _write_unless_present(file: Path, content: bytes) -> None:
    try:
        with file.open("xb") as opened:
            opened.write(content)
    except FileExistsError:
        raise StudyError(f"{file} exists already, and is untouched. Choose another name.") from None


def _renamed(source: bytes, old: str, new: str) -> bytes:
    """Return a file in which the study `old` is called `new`, and "old_rate" is "new_rate".

    Only the names are replaced. The same word may be a label too, which is part of a stream.
    """
    lines = source.splitlines(keepends=True)
    names = sorted(_names_of_studies(source), key=lambda node: (node.lineno, node.col_offset))
    for node in reversed(names):
        name = str(node.value)
        renamed = new + name.removeprefix(old) if name.startswith(old) else f"{new}_{name}"
        literal = json.dumps(renamed, ensure_ascii=False).encode(errors="backslashreplace")
        line = lines[node.lineno - 1]
        lines[node.lineno - 1] = line[: node.col_offset] + literal + line[node.end_col_offset :]
    return b"".join(lines)


def _names_of_studies(source: bytes) -> Iterator[ast.Constant]:
    """Yield the texts that name a study in a call of `Study` or of `dataclasses.replace`."""
    for node in ast.walk(ast.parse(source)):
        if not isinstance(node, ast.Call):
            continue
        _, _, function = ast.unparse(node.func).rpartition(".")
        names = [keyword.value for keyword in node.keywords if keyword.arg == "name"]
        if function == "Study":
            names += node.args[:1]
        if function in ("Study", "replace"):
            yield from (name for name in names if isinstance(name, ast.Constant))
