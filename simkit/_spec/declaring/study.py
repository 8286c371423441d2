"""A study: a declaration that has passed its checks."""

from __future__ import annotations

import html
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from simkit._spec.declaring.authors import note_author
from simkit._spec.declaring.changing import fields_at
from simkit._spec.declaring.checking.common_factors import mistakes_in_common_factors
from simkit._spec.declaring.checking.steps import check_steps
from simkit._spec.declaring.checking.timing import check_timing
from simkit._spec.declaring.checking.validation import check_functions, check_options
from simkit._spec.declaring.checking.wiring import check_wiring, names_in_use
from simkit._spec.declaring.declaration import Declaration
from simkit._spec.declaring.designs.reading import read_grid
from simkit._spec.declaring.grid import MAX_CELLS, Grid
from simkit._spec.describing.docstrings import docstring_of_declaring_file
from simkit._spec.errors import raise_all

_DICTS = ("dgp", "steps", "estimators", "metrics", "derived", "figures", "labels", "dims", "coords")


@dataclass(frozen=True, eq=False, repr=False)
class Study(Declaration):
    """A simulation study: what to draw, what to compute on it, and what should come out.

    Declaring a study runs nothing. Its mistakes are reported together, in one `StudyError`.
    Make variants with `with_levels` or `dataclasses.replace`.

    Parameters
    ----------
    name : str
        Also names the study's folder of results.
    grid : dict or DataFrame
        Each factor's levels, fully crossed; a dict of label to object for levels that are objects.
        A DataFrame, of pandas or polars, lists the scenarios, one to a row. A column ``scenario``
        or a labelled index names them.
    dgp : callable, DGP or dict of them
        Draws one data set. A dict adds a ``dgp`` dimension.
    steps : dict, optional
        Work that estimators share, by name, such as an imputation. A step takes the data first,
        runs once on each replicate, and goes to the estimators, score and later steps that name it.
    estimators : dict, optional
        Functions of the data, by label. Without them, what the dgp returns is the outputs.
    score : callable, optional
        Turns an estimator's outputs into the dict that is stored in their place.
    transform : callable, optional
        Makes further outputs from one cell's stored ones, as `wald` does. It reruns no fit.
    metrics : dict, optional
        Functions of one cell's stored outputs, added to the standard measures.
    derived : dict, optional
        Quantities by name, such as ``{"scaled": lambda mse, n: n * mse}``. They join the summary
        with their errors, and may use each other.
    claims : sequence, optional
        Statements from `simkit.claims`, each of which gets a verdict.
    figures : sequence or dict of callable, optional
        Functions of ``results`` and ``replay`` that return a matplotlib Figure. A dict names them.
    labels : dict, optional
        The words for factors, metrics and other names, in all figures, tables and the report.
        ``$...$`` is mathematics.
    replicates : int or until
        Data sets in each cell.
    seed : int
        The root of every random stream.
    where : callable, optional
        A function of factors, ``dgp`` and ``estimator`` that is false for cells to leave out.
    timeout : float, optional
        Seconds after which one call of a component is stopped and recorded as a failure.
    timed : bool
        Adds the output ``seconds``: the time of each estimator's call and of the steps that it
        needs, without imports or compilation.
    volatile : sequence of str, optional
        Outputs that need not repeat, such as a timing. They are stored and summarised, and no
        check compares them. ``seconds`` is always one.
    dims, coords : dict, optional
        The dimension names of each array output, and the labels along each such dimension.
    description : str, optional
        This study's aim, shown in the report. ``$...$`` is mathematics.
    statement : str, optional
        The theorem or question, which opens the report. By default it is the docstring of the file
        that declares the study.
    other_levels : optional
        What `with_levels` has changed. It is not for giving by hand.

    Examples
    --------
    >>> import simkit as sk
    >>> def exponential(rng, n):
    ...     return rng.exponential(size=n)
    >>> sk.Study(
    ...     "skewed_mean",
    ...     grid={"n": [10, 30]},
    ...     dgp=sk.DGP(exponential, truth=1.0),
    ...     estimators={"mean": lambda x: x.mean()},
    ... )
    Study 'skewed_mean'
      n           10, 30
      estimator   mean
      replicates  1000
      seed        0
    """

    def __post_init__(self) -> None:
        if self.statement is None:
            object.__setattr__(self, "statement", docstring_of_declaring_file())
        mistakes: list[str] = []
        # Which columns of a design table are factors depends on what the functions name.
        object.__setattr__(self, "design", Grid({}))
        object.__setattr__(self, "design", read_grid(self.grid, names_in_use(self), mistakes))
        is_grid_unreadable = bool(mistakes) and not self.design.factors
        # Copies, so that a later edit to the caller's containers cannot slip past the checks.
        for name in _DICTS:
            if isinstance(getattr(self, name), Mapping):
                object.__setattr__(self, name, dict(getattr(self, name)))
        for name in ("claims", "figures", "volatile"):
            if isinstance(getattr(self, name), list):
                object.__setattr__(self, name, tuple(getattr(self, name)))
        if self.other_levels is not None:
            object.__setattr__(self, "other_levels", self.other_levels.at(self.labels_by_name))
        mistakes += check_options(self) + check_timing(self)
        unusable = check_functions(self)
        mistakes += unusable
        if not is_grid_unreadable:  # Otherwise every factor would be reported as missing.
            mistakes += check_wiring(self, complete=not unusable)
            mistakes += check_steps(self, complete=not unusable)
            mistakes += mistakes_in_common_factors(self)
        cells = math.prod(len(labels) for labels in self.cell_coords.values())
        if cells > MAX_CELLS:
            mistakes.append(
                f"it has {cells:,} cells, and the limit is {MAX_CELLS:,}. "
                "List the scenarios that you want in a design table."
            )
        raise_all(self.name, mistakes)
        note_author(self)

    def with_levels(self, /, **levels: Any) -> Study:
        """Return the same study at other levels. It keeps its name, and so reuses stored results.

        A claim, derived quantity or figure whose cells are gone is set aside, and the notes of the
        results say so. The other claims are judged at the new levels.

        Parameters
        ----------
        **levels
            For a factor, its levels or one level. For ``dgp``, ``estimator`` or a factor of
            objects, the labels to keep, or a dict of new ones. In a design table, the levels or
            the ``scenario`` of the rows to keep. A factor takes new levels there only if it is
            crossed with the other columns, and the rows have no names.

        Examples
        --------
        >>> import simkit as sk
        >>> def toss(rng, n):
        ...     return {"heads": rng.binomial(n, 0.5)}
        >>> sk.Study("coin", grid={"n": [10, 100]}, dgp=toss).with_levels(n=[50, 500])
        Study 'coin'
          n           50, 500
          replicates  1000
          seed        0
        """
        return replace(self, **fields_at(self, levels))

    def _outline(self) -> dict[str, str]:
        outline = {}
        for name, labels in self.cell_coords.items():
            shown = labels if len(labels) <= 8 else (*labels[:6], "...", labels[-1])
            outline[name] = ", ".join(map(str, shown))
        if self.design.table is not None:
            outline["factors"] = ", ".join(self.design.factors)
        if self.steps:
            outline["steps"] = ", ".join(self.steps)
        outline |= {"replicates": str(self.replicates), "seed": str(self.seed)}
        if self.claims:
            outline["claims"] = "; ".join(claim.name for claim in self.claims)
        return outline

    def __repr__(self) -> str:
        outline = self._outline()
        width = max(map(len, outline))
        lines = (f"\n  {name:<{width}}  {text}" for name, text in outline.items())
        return f"Study {self.name!r}{''.join(lines)}"

    def _repr_html_(self) -> str:
        rows = "".join(
            f"<tr><th>{html.escape(name)}</th>"
            f'<td style="text-align:left">{html.escape(text)}</td></tr>'
            for name, text in self._outline().items()
        )
        aim = f"<p>{html.escape(self.description)}</p>" if self.description else ""
        return f"<strong>Study {html.escape(self.name)}</strong>{aim}<table>{rows}</table>"
