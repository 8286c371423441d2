"""Names the paths in a project by their place in it, so that the project's folder can move."""

import os
from pathlib import Path

_MARK = "<project>"
_PARENTS = 2  # As in Path(__file__).parent.parent / "data", and one more.


class Project:
    """The folder of the user's code, with what lies near it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self._homes = [
            (os.path.join(home, ""), spelling)  # noqa: PTH118 - it must end in a separator.
            for spelling in dict.fromkeys((self.folder, self.folder.resolve()))
            for home in (spelling, *spelling.parents[:_PARENTS])
            if home.name
        ]

    def relative(self, path: str) -> str:
        """Return an absolute path near the project from its folder, and any other text as it is."""
        for home, folder in self._homes:
            if (path + os.sep).startswith(home) and "\0" not in path:
                ending = os.sep if path.endswith(os.sep) else ""
                return f"{_MARK}{os.sep}{os.path.relpath(path, folder)}{ending}"
        return path

    def absolute(self, name: str) -> str:
        """Undo `relative`."""
        if name.startswith(_MARK):
            return os.path.normpath(f"{self.folder}{name.removeprefix(_MARK)}")
        return name


def shown(name: str) -> str:
    """Return a path as a message gives it."""
    return name.removeprefix(_MARK + os.sep)
