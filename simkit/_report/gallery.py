"""A study's figures as files, and the list of those that simkit made."""

import dataclasses
import json
from pathlib import Path
from typing import NamedTuple

from simkit._analysis.results import Results
from simkit._engine.fingerprints.hashing import digest_of
from simkit._engine.tracking.tracker import Tracker
from simkit._report.drawn_from import drawn_from
from simkit._report.files import write_file
from simkit._report.picture import Picture
from simkit._spec.declaring.study import Study
from simkit._spec.files import require_own_name

_LIST_FILE = ".figures.json"
"""What the last report made. Any other file in the folder of figures is the user's."""


class _FigureList(NamedTuple):
    pictures: list[Picture]
    run_id: str | None
    """The run that they show, if it takes the study's code to draw them."""
    seal: str | None = None
    """A hash of their files and of all that they were drawn from, if that is known."""


def update_figures(
    results: Results, study: Study | None, folder: Path, *, keep_current: bool = False
) -> list[Picture]:
    """Draw and save the figures, and remove those of an earlier report that are not made again.

    Without the study, its own figures cannot be drawn. They are kept if they show these results.
    With `keep_current`, they are also kept if drawing them again would give the same.
    """
    figures_folder = folder / "figures"
    # A reanalysis has the id of its run, but other numbers.
    run_id = None if "reanalysis" in results.about else results.about["run_id"]
    earlier = _read_list(folder)
    earlier_files = {name for picture in earlier.pictures for name in picture.files}
    reusable = study is None and earlier.pictures and run_id and earlier.run_id == run_id
    if reusable and all((figures_folder / name).is_file() for name in earlier_files):
        return [_with_contents(picture, figures_folder) for picture in earlier.pictures]

    own_of = run_id if study and _draws_with_code(study) else None
    source = drawn_from(results, study) if keep_current and study else None
    if source and (current := _still_current(earlier, source, figures_folder)):
        _write_list(folder, earlier._replace(run_id=own_of))
        return current

    pictures, read_nothing = _draw(results, study)
    drawn = [picture for picture in pictures if picture.files]
    files = {name: content for picture in drawn for name, content in picture.files.items()}
    # Old and new files are listed first, so that an interruption leaves no file unlisted.
    _write_list(folder, _FigureList([*earlier.pictures, *drawn], None))
    for name in earlier_files - files.keys():
        (figures_folder / name).unlink(missing_ok=True)
    for name, content in files.items():
        require_own_name(figures_folder / name, "figure")
        write_file(figures_folder / name, content)
    listed = [picture for picture in pictures if not picture.error]
    # A figure that was not made has a message to print, which takes drawing it again.
    can_be_kept = read_nothing and len(drawn) == len(pictures)
    seal = _seal(source, pictures) if source and can_be_kept else None
    _write_list(folder, _FigureList(listed, own_of, seal))
    return pictures


def _draw(results: Results, study: Study | None) -> tuple[list[Picture], bool]:
    """Return the figures, and whether they were drawn without reading any file or variable."""
    from simkit._report.drawing import draw_all  # It imports matplotlib, which is slow to load.

    tracker = Tracker()
    with tracker.active():
        tracker.begin("the figures")
        pictures = draw_all(results, study)
    return pictures, not tracker.take_reads()


def _seal(source: str, pictures: list[Picture]) -> str:
    parts = (part for each in pictures for part in (each.name, each.caption, each.png, each.pdf))
    return digest_of(source, *parts)


def _still_current(earlier: _FigureList, source: str, figures_folder: Path) -> list[Picture]:
    """Return the earlier figures if they are intact and were drawn from a source, or else none."""
    try:
        pictures = [_with_contents(picture, figures_folder) for picture in earlier.pictures]
    except OSError:
        return []
    return pictures if _seal(source, pictures) == earlier.seal else []


def _draws_with_code(study: Study) -> bool:
    """Whether a study has figures or laws, which its stored results could not draw again."""
    return bool(study.figures) or any(claim.contrast == "distance" for claim in study.claims)


def first_figure(folder: Path) -> bytes | None:
    """Return the PNG of the first figure in a folder's report, or None if it has none."""
    for picture in _read_list(folder).pictures:
        if picture.set_aside:
            continue
        png, _ = (folder / "figures" / name for name in picture.files)
        if png.is_file():
            return png.read_bytes()
    return None


def stored_figures(folder: Path) -> list[Picture]:
    """Return the figures of a folder's report, with their captions, and draw nothing."""
    drawn = [picture for picture in _read_list(folder).pictures if picture.files]
    return [_with_contents(picture, folder / "figures") for picture in drawn]


def _with_contents(picture: Picture, figures_folder: Path) -> Picture:
    if picture.set_aside:
        return picture
    png, pdf = ((figures_folder / name).read_bytes() for name in picture.files)
    return dataclasses.replace(picture, png=png, pdf=pdf)


def _read_list(folder: Path) -> _FigureList:
    """Return what the last report made, or nothing if its list is missing or damaged."""
    try:
        stored = json.loads((folder / _LIST_FILE).read_text("utf-8"))
        pictures = [Picture(name, caption) for name, caption in stored["figures"]]
        pictures += [
            Picture(name, "", set_aside=note) for name, note in stored.get("set_aside", [])
        ]
        return _FigureList(pictures, stored.get("own_of"), stored.get("seal"))
    except (OSError, ValueError, KeyError, TypeError):
        return _FigureList([], None)


def _write_list(folder: Path, listed: _FigureList) -> None:
    stored = {
        "own_of": listed.run_id,
        "seal": listed.seal,
        "figures": [(each.name, each.caption) for each in listed.pictures if not each.set_aside],
        "set_aside": [(each.name, each.set_aside) for each in listed.pictures if each.set_aside],
    }
    write_file(folder / _LIST_FILE, json.dumps(stored).encode())
