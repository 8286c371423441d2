"""Calls figure functions and renders what they return. One that raises costs nothing else."""

import dataclasses
import functools
import inspect
import io
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from simkit._analysis.results import Results
from simkit._engine.replay import replay
from simkit._present.words import clipped, printable
from simkit._report.defaults import default_figures
from simkit._report.gallery import Picture
from simkit._spec.decorators import name_of
from simkit._spec.errors import StudyError, describe
from simkit._spec.names import file_name
from simkit._spec.roles import FIGURE
from simkit._spec.study import Study
from simkit.figures._layout.theme import theme

DPI = 200
_MOST_PIXELS = 6000
_LONGEST_NAME = 250


def draw_all(results: Results, study: Study | None) -> list[Picture]:
    """Return the study's own figures, or sensible ones if it names none."""
    if study is None or not study.figures:
        return [_picture(results.name, *each) for each in default_figures(results)]

    def call(function: Callable[..., Any]) -> Any:
        # A copy, so that one figure's edits reach neither the next nor the tables.
        own = dataclasses.replace(results, summary=results.summary.copy(deep=True))
        offered = {"results": own, "replay": functools.partial(replay, study)}
        return function(**FIGURE.supply(FIGURE.parameters(function).names, offered))

    return [
        _picture(results.name, name_of(each), _caption(each), functools.partial(call, each))
        for each in study.figures
    ]


def _caption(function: object) -> str:
    while isinstance(function, functools.partial) and "__doc__" not in vars(function):
        function = function.func
    return inspect.cleandoc(function.__doc__ or "")


def _picture(study: str, name: str, caption: str, draw: Callable[[], Any]) -> Picture:
    opened = set(plt.get_fignums())
    try:
        if len(file_name(name).encode()) > _LONGEST_NAME:
            raise StudyError(f"its name is too long for a file: over {_LONGEST_NAME} bytes.")
        with theme(), plt.ioff():
            return Picture(name, caption, *_render(_figure_of(draw())))
    except (Exception, SystemExit) as error:
        lines = [printable(clipped(describe(error), 1000)), *_users_line(error)]
        told = f"Study {study!r}: figure {name!r} was not drawn. " + "\n  ".join(lines)
        print(told, file=sys.stderr)
        return Picture(name, caption, error="\n".join(lines))
    finally:
        for number in set(plt.get_fignums()) - opened:
            plt.close(number)


def _users_line(error: BaseException) -> list[str]:
    """Return the last line that ran in the file of the user's function."""
    own = str(Path(__file__).parent.parent / "_")
    frames = traceback.extract_tb(error.__traceback__)
    outside = [frame for frame in frames if not frame.filename.startswith(own)]
    if not outside:
        return []
    last = [frame for frame in outside if frame.filename == outside[0].filename][-1]
    return [printable(f"{last.filename}, line {last.lineno}: {last.line}")]


def _figure_of(returned: Any) -> Figure:
    """Return the figure of a figure, axes, a seaborn grid or the pair that subplots returns."""
    if isinstance(returned, np.ndarray | tuple) and len(returned):
        returned = returned.flat[0] if isinstance(returned, np.ndarray) else returned[0]
    figure = getattr(getattr(returned, "figure", None), "figure", None)
    if not isinstance(figure, Figure):
        kind = "None" if returned is None else f"a {type(returned).__name__}"
        raise StudyError(f"a figure function must return a matplotlib Figure, but returned {kind}.")
    return figure


def _render(figure: Figure) -> tuple[bytes, bytes]:
    dpi = min(DPI, _MOST_PIXELS / max(figure.get_size_inches()))
    engine, box = figure.get_layout_engine(), None
    if isinstance(engine, ConstrainedLayoutEngine):
        # Laying out costs as much as drawing, and would otherwise be done for each file.
        engine.execute(figure)
        figure.set_layout_engine(None)
    else:
        box = "tight"
    png, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=dpi, bbox_inches=box)
    figure.savefig(pdf, format="pdf", dpi=dpi, bbox_inches=box, metadata={"CreationDate": None})
    return png.getvalue(), pdf.getvalue()
