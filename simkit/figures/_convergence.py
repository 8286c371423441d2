"""A metric as the replicates accumulate."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simkit._analysis.results import Results
from simkit._analysis.summary.cells import Cells
from simkit._analysis.uncertainty.traits import Trait, has
from simkit._present.frames import (
    FRAGILE,
    MCSE,
    VALUE,
    Selection,
    categories,
    check_selection,
    require,
    require_results,
    selected,
    tidy,
)
from simkit._present.words import axis_label
from simkit._spec.errors import StudyError
from simkit.figures._layout.roles import assign
from simkit.figures._layout.theme import theme
from simkit.figures._layout.theory import Theory, theory_frames
from simkit.figures._lines import draw_lines

_POINTS = 36


@theme()
def convergence(
    results: Results,
    metric: str,
    *,
    hue: str | None = None,
    row: str | None = None,
    col: str | None = None,
    select: Selection = None,
    theory: Theory = None,
    labels: Mapping[str, str] | None = None,
    title: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw a metric of the first R replicates against R, with ±1.96 Monte Carlo errors.

    A band that jumps, and does not narrow like ``R ** -0.5``, betrays heavy tails.

    Parameters
    ----------
    results : Results
    metric : str
        A measure from `simkit.metrics`, or the mean of an output. Results do not hold the code of
        a study's own metrics, so those cannot be recomputed.
    theory : number, str, callable or dict, optional
        The value that the metric should approach, in any of the forms of `lines`.
    hue, row, col, select, labels, title, ax
        As in `lines`.

    Examples
    --------
    >>> import pandas as pd, simkit as sk
    >>> table = pd.DataFrame({"run": range(100), "estimate": [0.0, 2.0] * 50})
    >>> results = sk.from_dataframe(table, replicate="run", estimator=None, truth=1)
    >>> figure = sk.figures.convergence(results, "bias", theory=0)
    """
    require_results(results)
    summary = results._variants.summary
    require("metric", metric, results.metrics)
    if metric not in summary.standard:
        raise StudyError(
            f"Convergence needs a built-in measure or the mean of an output, but {metric!r} is the "
            f"study's own function. It can draw: {', '.join(summary.standard)}."
        )
    whole, series = results.summary[metric], results.series
    numbers = series.copy(data=np.arange(series.size).reshape(series.shape))
    attempted = results.summary["completed"] + results.summary["failed"]
    columns = {"_cell": numbers, "_attempted": attempted}
    frame = tidy(whole, columns | {VALUE: whole, MCSE: results.summary[f"{metric}_mcse"]})
    check_selection(select, results, frame)
    frame = selected(frame[summary.defined[metric].values.ravel()], select)
    frame = frame[frame["_attempted"] > 1]
    if frame.empty:
        raise StudyError(
            f"There is nothing to draw: no selected cell has two replicates of {metric}."
        )
    references = theory_frames(results, theory, frame, None, select)
    roles = assign(frame, [], hue=hue, row=row, col=col)
    frame, wanted = roles.frame, np.isin(np.arange(series.size), roles.frame["_cell"])
    most = frame["_attempted"].max()
    counts = np.geomspace(max(2, min(20, most // 10)), most, _POINTS).round().astype(int)
    prefixes, dependent = [], results._variants.cells.dependent
    for count in np.union1d(counts, frame["_attempted"].unique()[:_POINTS]):
        cells = Cells(results.replicates.isel(replicate=slice(count)), series, (), dependent)
        value, mcse, traits = (
            a.ravel()[frame.index] for a in summary.standard[metric].summarise(cells, wanted)
        )
        # Only the end of a line is marked, as that is the value in the summary.
        fragile = has(traits, Trait.TAIL) & (frame["_attempted"] == count)
        prefix = frame.assign(replicates=count, **{VALUE: value, MCSE: mcse, FRAGILE: fragile})
        prefixes.append(prefix[(frame["_attempted"] >= count) & np.isfinite(value)])
    frame = pd.concat(prefixes, ignore_index=True)
    if frame.empty:
        raise StudyError(f"There is nothing to draw: {metric} has no finite value.")
    frame["replicates"] = categories(frame["replicates"])
    return draw_lines(
        results,
        replace(roles, frame=frame),
        "replicates",
        select=select,
        references=references,
        logx=True,
        markers=False,
        ylabel=axis_label(metric, labels),
        labels=labels,
        title=title,
        ax=ax,
    )
