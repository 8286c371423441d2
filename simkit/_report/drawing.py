"""Calls figure functions and renders what they return. An error in one spares the others."""

import contextlib
import dataclasses
import functools
import io
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import seaborn  # noqa: F401 - Every figure needs it, and the command loads this module ahead.
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from simkit import figures
from simkit._analysis.results import Results
from simkit._analysis.setting_aside import Shelf, note_on
from simkit._engine.patches.font_tables import layout_tables_dropped
from simkit._engine.replay import replay
from simkit._present.words import clipped, one_line
from simkit._report.defaults import default_figures
from simkit._report.picture import DPI, Picture
from simkit._spec.declaring.level_texts import levels_set_in, with_typed_levels
from simkit._spec.declaring.study import Study
from simkit._spec.decorators import name_of
from simkit._spec.describing.docstrings import docstring_of
from simkit._spec.errors import StudyError, describe
from simkit._spec.names import file_name
from simkit._spec.paths import without_local_paths
from simkit._spec.roles import FIGURE
from simkit.figures import theme

_MOST_PIXELS = 6000
"""Along either side. A larger figure is rendered at a lower resolution."""
_LONGEST_NAME = 250
"""File systems allow 255 bytes, which must include the suffix."""
_LONGEST_ERROR = 1000


def draw_all(results: Results, study: Study | None) -> list[Picture]:
    """Return the study's own figures, or default ones if it has none, or all are set aside."""
    own = [] if study is None else _own_figures(results, _at_levels_of(results, study))
    if not all(picture.set_aside for picture in own):
        return own
    return own + [
        _picture(results.name, figure.name, figure.caption, figure.draw, Shelf(None))
        for figure in default_figures(results, study.claims if study else ())
    ]


def _at_levels_of(results: Results, study: Study) -> Study:
    """Return a study at the levels that were set for some results, if it can still take them."""
    typed = levels_set_in(results.about)
    if typed and study.other_levels is None:
        with contextlib.suppress(StudyError):
            return with_typed_levels(study, typed)
    return study


def _own_figures(results: Results, study: Study) -> list[Picture]:
    """Draw a study's figures, but for those that the run has set aside and has a note on."""
    shelf = Shelf(study.other_levels, results.about.get("set_aside", []))
    gone = {entry["name"] for entry in shelf.entries if entry["kind"] == "figure"}
    pictures = []
    for name, function in study.named_figures:
        if name not in gone:
            draw = functools.partial(_call_figure_function, function, results, study)
            pictures.append(_picture(results.name, name, _caption_of(function), draw, shelf))
    return pictures


def _caption_of(function: Callable[..., Any]) -> str:
    """Return a figure function's docstring, unless that is the manual of one of simkit's own."""
    docstring = docstring_of(function)
    manual = getattr(figures, name_of(function), None)
    return "" if manual is not None and docstring == docstring_of(manual) else docstring


def _call_figure_function(function: Callable[..., Any], results: Results, study: Study) -> Any:
    # It gets a copy, so that its edits reach neither the next figure nor the tables.
    copied = dataclasses.replace(results, summary=results.summary.copy(deep=True))
    offered = {"results": copied, "replay": functools.partial(replay, study)}
    return function(**FIGURE.supply(FIGURE.parameters(function).names, offered))


def _picture(
    study_name: str, name: str, caption: str, draw: Callable[[], Any], shelf: Shelf
) -> Picture:
    """Draw and render one figure, or report its error. Close what it leaves open in pyplot."""
    open_before = set(plt.get_fignums())
    try:
        if len(file_name(name).encode()) > _LONGEST_NAME:
            raise StudyError(f"its name is too long for a file: over {_LONGEST_NAME} bytes.")
        with theme(), plt.ioff():
            figure = _figure_of(draw())
            png, pdf = _render(figure)
        return Picture(name, getattr(figure, "caption", "") or caption, png, pdf)
    except (Exception, SystemExit) as error:
        if isinstance(error, Exception) and shelf.takes_function("figure", name, error):
            note = one_line(note_on(shelf.entries[-1]))
            print(f"{study_name}: {note}", file=sys.stderr)
            return Picture(name, caption, set_aside=note)
        lines = [one_line(clipped(describe(error), _LONGEST_ERROR)), *_users_line(error)]
        details = "\n  ".join(lines)
        print(f"Study {study_name!r}: figure {name!r} was not drawn. {details}", file=sys.stderr)
        return Picture(name, caption, error=without_local_paths("\n".join(lines)))
    finally:
        for number in set(plt.get_fignums()) - open_before:
            plt.close(number)


def _users_line(error: BaseException) -> list[str]:
    """Return the last line that ran in the file of the user's function, if there is one."""
    simkit_internals = str(Path(__file__).parent.parent / "_")
    frames = traceback.extract_tb(error.__traceback__)
    outside = [frame for frame in frames if not frame.filename.startswith(simkit_internals)]
    if not outside:
        return []
    users_file = outside[0].filename
    last = next(frame for frame in reversed(outside) if frame.filename == users_file)
    return [one_line(f"{Path(last.filename).name}, line {last.lineno}: {last.line}")]


def _figure_of(returned: Any) -> Figure:
    """Return the figure of a figure, axes, a seaborn grid or the pair that subplots returns."""
    if isinstance(returned, np.ndarray | tuple) and len(returned):
        returned = returned.flat[0] if isinstance(returned, np.ndarray) else returned[0]
    # Axes may belong to a subfigure, whose own figure is the whole one. A Figure's is itself.
    figure = getattr(getattr(returned, "figure", None), "figure", None)
    if not isinstance(figure, Figure):
        kind = "None" if returned is None else f"a {type(returned).__name__}"
        raise StudyError(f"a figure function must return a matplotlib Figure, but returned {kind}.")
    return figure


def _render(figure: Figure) -> tuple[bytes, bytes]:
    """Return the contents of a figure's PNG and PDF files."""
    dpi = min(DPI, _MOST_PIXELS / max(figure.get_size_inches()))
    engine = figure.get_layout_engine()
    if isinstance(engine, ConstrainedLayoutEngine):
        # Laying out costs as much as drawing, and would otherwise be done for each file.
        engine.execute(figure)
        figure.set_layout_engine(None)
        box = None
    else:
        box = "tight"
    png, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=dpi, bbox_inches=box)
    with layout_tables_dropped():
        figure.savefig(pdf, format="pdf", dpi=dpi, bbox_inches=box, metadata={"CreationDate": None})
    return png.getvalue(), pdf.getvalue()
