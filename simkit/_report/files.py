"""Writes the files of a report."""

from pathlib import Path

from simkit._spec.errors import RunError
from simkit._spec.files import replace_files


def write_file(path: Path, content: bytes) -> None:
    """Replace a file in one step, or raise a `RunError` that names it."""
    try:
        replace_files(path.parent, {path.name: lambda temporary: temporary.write_bytes(content)})
    except OSError as error:
        raise RunError(f"Cannot write {path}: {error.strerror or error}.") from error
