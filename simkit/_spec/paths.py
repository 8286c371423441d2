"""Keeps the absolute paths of the author's machine out of results, which get shared."""

import functools
import os
import re
import sysconfig
from pathlib import Path, PureWindowsPath

_ELIDED = "..."
"""Stands for the folders of a path that is in no known place."""
# A share is \\server\name. A repr doubles each backslash, and TeX such as \\alpha\\beta is neither.
_SHARE = r"(?<!\\)(?:\\{2}(?=[\w.-]+\\\w)|\\{4}(?=[\w.-]+\\{2}\w))"
_ROOT = rf"(?:/|[A-Za-z]:[\\/]+|{_SHARE})"
_ABSOLUTE_PATH = re.compile(
    rf"""
      (?<=["']) {_ROOT} [\w.] [^"'<>\n\\/]* [\\/] [^"'<>\n]* (?=["'])  # Quoted, it may have spaces.
    | \A {_ROOT} [^\n]* (?=:\d+\Z)  # So may the "file:line" of a warning.
    # Any other must not look like part of a word, a URL, a tag or a quotient.
    | (?: (?<![\w.~<)\]}}/*-]) | (?<=file://) ) {_ROOT} [\w.] [\w.@+-]+ (?: [\\/]+ [\w.@~+=-]+ )+
    """,
    re.VERBOSE,
)
_HOMES = ("home", "Users")
_LIBRARY_FOLDER = re.compile(r"[\\/](?=(?:site|dist)-packages[\\/])")
_KNOWN_FOLDER_ENDS = r"""(?:(?P<separator>[\\/]+)|(?![^\s"',;:)\]]))"""
_TEXTS_CACHED = 4096
"""One message usually comes with many stored pieces."""


def home_folder() -> Path:
    """Return the user's home folder, or "~" where there is none, as in some containers."""
    return Path(os.path.expanduser("~"))  # noqa: PTH111 - Path.home would raise there.


def without_local_paths(text: str, project: Path | None = None) -> str:
    """Return a message or a traceback with each absolute path shortened.

    A path in the `project`, which by default is the working directory, counts from there. Others
    start with "site-packages", "python", "simkit" or "~", or else keep only their last name.
    """
    if "/" not in text and "\\" not in text:
        return text
    return _shortened(text, project or Path.cwd(), home_folder())


@functools.lru_cache(maxsize=_TEXTS_CACHED)
def _shortened(text: str, project: Path, home: Path) -> str:
    # Libraries come first, since their environment is often within the project or the home folder.
    text = _ABSOLUTE_PATH.sub(lambda path: _from_library_folder(path[0]), text)
    for folder, name in _known_folders(project, home):
        text = _with_folder_named(text, folder, name)
    return _ABSOLUTE_PATH.sub(lambda path: _last_name(path[0]), text)


def _last_name(path: str) -> str:
    """Return a path without its folders. The last name of a home folder is its owner's."""
    parsed = PureWindowsPath(path)  # It splits at either kind of slash.
    is_a_home = parsed.parent.name in _HOMES
    return "~" if is_a_home else f"{_ELIDED}/{parsed.name}"


def _from_library_folder(path: str) -> str:
    return str(_LIBRARY_FOLDER.split(path)[-1])


@functools.cache
def _known_folders(project: Path, home: Path) -> list[tuple[str, str]]:
    """Return folders with their short names, each before any that it lies in."""
    names = {
        home: "~",
        project: ".",
        Path(sysconfig.get_path("stdlib")): "python",
        Path(__file__).parents[1]: "simkit",
    }
    spellings = {
        str(spelling): name
        for folder, name in names.items()
        for spelling in (folder, folder.resolve())
        if spelling.is_absolute() and spelling.name  # Every path lies below the root.
    }
    return [(folder, spellings[folder]) for folder in sorted(spellings, key=len, reverse=True)]


def _with_folder_named(text: str, folder: str, name: str) -> str:
    """Replace a folder wherever a path starts with it. The name "." is left off before a file's."""

    def named(match: re.Match[str]) -> str:
        separator = match["separator"] or ""
        return "" if name == "." and separator else name + separator

    return re.sub(rf"(?<![\w.~]){re.escape(folder)}{_KNOWN_FOLDER_ENDS}", named, text)


def shareable_file(file: str) -> str:
    """Return a study's file as results name it: from the working directory, if it is near that.

    A file that is further away keeps only its name, since the way there would spell out the
    author's folders.
    """
    path = Path(file)
    if not path.is_absolute() and os.pardir not in path.parts:
        return file
    path, here = path.parent.resolve() / path.name, Path.cwd()
    meeting_point = next((folder for folder in path.parents if here.is_relative_to(folder)), None)
    above_home = home_folder().resolve().parents
    if meeting_point is None or not meeting_point.name or meeting_point in above_home:
        return path.name
    return os.path.relpath(path, here)
