"""The level of a factor at which an expression reaches a target."""

import dataclasses
import functools
import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np
import xarray as xr

from simkit._analysis.derived.inlining import inlined
from simkit._analysis.expressions.evaluating import takes_replicates
from simkit._analysis.expressions.variants import VARIANT
from simkit._analysis.results import Results
from simkit._analysis.solving.crossing import Curve, Scale
from simkit._analysis.solving.curves import place
from simkit._api.simulating import simulate
from simkit._api.solving.search import Round, Search
from simkit._engine.pools.session import Session
from simkit._spec.declaring.study import Study
from simkit._spec.declaring.until import Until
from simkit._spec.errors import StudyError, did_you_mean, require_one_of
from simkit._spec.stating.quantity import Quantity


@dataclass(frozen=True, repr=False)
class Solution:
    """What `solve` found.

    Attributes
    ----------
    value, mcse, lower, upper : xarray.DataArray
        The level, its Monte Carlo error and a 95% interval, over the expression's other
        dimensions. The level is interpolated.
    size : xarray.DataArray
        The level to use: `value` rounded to the step, on the side where the target is met. It
        equals `value` if any level is allowed.
    results : Results
        The study at every level that was tried. Cells that were not needed are left out.
    """

    along: str
    value: xr.DataArray
    mcse: xr.DataArray
    lower: xr.DataArray
    upper: xr.DataArray
    size: xr.DataArray
    results: Results

    def __repr__(self) -> str:
        return "\n".join(map(self._line, np.ndindex(self.value.shape)))

    def _line(self, at: tuple[int, ...]) -> str:
        line = (
            f"{self.along} = {self.value[at]:.4g} ± {self.mcse[at]:.2g} "
            f"(95%: {self.lower[at]:.4g} to {self.upper[at]:.4g}){place(self.value, at)}"
        )
        is_rounded = self.size[at].notnull() and self.size[at] != self.value[at]
        return f"{line}; use {self.size[at]:.12g}" if is_rounded else line


def solve(
    study: Study,
    expr: Quantity,
    *,
    along: str,
    target: float,
    bounds: tuple[float, float] | None = None,
    integer: bool | None = None,
    step: float | None = None,
    met: Literal["above", "below"] = "above",
    root: str | os.PathLike[str] | None = "outputs",
    workers: int | None = None,
    client: Any = None,
    replicates: int | Until | None = None,
    progress: bool = True,
    cluster: str | None = None,
) -> Solution:
    """Find the level of a factor at which an expression equals a target.

    Starting from the study's own levels, it adds levels until about seven lie closely around the
    first crossing, and returns where a parabola through them meets the target. All of them go in
    the study's journal, so nothing is run twice. The study's exports are left as they are. Only
    the cells that the expression uses are run.

    If every dgp lists `along` in ``common``, about four levels are enough. The error is then
    larger, since it is that of a single level, where independent ones average theirs.

    Parameters
    ----------
    study : Study
    expr : quantity
        As in `Results.evaluate`. It must keep the factor `along`. If it keeps others too, each
        of their combinations is solved, with levels of its own.
    along : str
        A factor whose levels are numbers.
    target : float
    bounds : (float, float), optional
        The lowest and highest level to try. By default, positive levels may go 64 times beyond the
        study's own, and whole numbers down to 2.
    integer : bool, optional
        Whether levels must be whole numbers. By default they must if the study's all are. If those
        are written as floats, fractions are tried too where whole numbers prove too far apart.
    step : float, optional
        Every level tried is a multiple of it, such as 2 for a size that must be even.
    met : {"above", "below"}
        Whether the target is met at levels above the crossing, as with a sample size, or below it,
        as with the most dropouts that a design can bear. It decides which way ``size`` is rounded.
    root, workers, client, replicates, progress, cluster
        As in `run`.

    Raises
    ------
    StudyError
        If the expression does not clearly cross the target within the bounds.

    Examples
    --------
    >>> import tempfile, simkit as sk
    >>> def rolls(rng, n):
    ...     return {"sixes": (rng.integers(1, 7, size=n) == 6).sum()}
    >>> study = sk.Study("dice", grid={"n": [10]}, dgp=rolls, replicates=4000)
    >>> with tempfile.TemporaryDirectory() as root:
    ...     found = sk.solve(
    ...         study, lambda s: s.sixes, along="n", target=3, root=root, workers=0, progress=False
    ...     )
    >>> round(found.value.item())
    18
    """
    levels = _starting_levels(study, along, target)
    scale = Scale.of(levels, bounds, integer, step)
    require_one_of("solve: met", met, ("above", "below"))
    rule = replicates or study.replicates
    if isinstance(rule, Until) and rule.decided:
        raise StudyError("solve judges no claims, so give it replicates= a count or an MCSE.")
    expr = inlined(expr, study.derived or {}, "solve: expr")
    # Derived quantities are left out, since they may select levels that the search does not run.
    study = dataclasses.replace(study, derived=None)
    with Session(
        root, workers=workers, client=client, cluster=cluster, progress=progress
    ) as session:

        def search(scale: Scale) -> tuple[Round, dict[str, Curve]]:
            run = functools.partial(simulate, session=session, replicates=replicates)
            return Search(study, expr, along, target, scale, run).finish()

        last, curves = search(scale)
        # Levels such as 1.0 and 2.0 may be whole by chance. To interpolate across a gap that is too
        # wide would give a bias that the interval does not show.
        is_whole_by_default = integer is None and step is None and scale.step is not None
        written = study.design.factors[along].values
        has_floats = any(isinstance(x, float | np.floating) for x in written)
        if is_whole_by_default and has_floats and any(map(Curve.is_coarse, curves.values())):
            scale = Scale.of(levels, bounds, integer=False, step=None)
            last, curves = search(scale)

    answer = last.results.evaluate(_crossings(expr, target, last, curves))
    sizes = np.full(answer["value"].shape, np.nan)
    for name, curve in curves.items():
        at = last.curves.by_place[name].at
        sizes[at] = curve.size(answer["value"].values[at], above=met == "above")
    size = answer["value"].copy(data=sizes).rename("size")
    if isinstance(scale.step, int) and size.notnull().all():
        size = size.astype(int)
    return Solution(
        along, answer["value"], answer["mcse"], answer["lower"], answer["upper"], size, last.results
    )


def _crossings(
    expr: Callable[..., Any], target: float, last: Round, curves: dict[str, Curve]
) -> Callable[..., xr.DataArray]:
    """Return the crossings as an expression, so that `evaluate` gives them an error."""
    template = last.curves.template
    positions = {name: last.curves.positions(name, curves[name].levels) for name in curves}

    def of_summary(data: xr.Dataset) -> xr.DataArray:
        result = expr(data)
        # `evaluate` first tries all the variants in one call, which saves calling `expr` on each.
        variants = {VARIANT: result.sizes[VARIANT]} if VARIANT in result.dims else {}
        by_variant = result.transpose(*variants, ...).values.reshape(
            *variants.values(), last.gaps.size
        )
        roots = np.full((*variants.values(), *template.shape), np.nan)
        for variant in np.ndindex(*variants.values()):
            for name, curve in curves.items():
                gaps = by_variant[variant][positions[name]] - target
                roots[*variant, *last.curves.by_place[name].at] = curve.crossing(gaps)
        return template.expand_dims(variants).copy(data=roots)

    def of_replicates(replicates: xr.Dataset) -> xr.DataArray:
        return of_summary(replicates)

    return of_replicates if takes_replicates(expr) else of_summary


def _is_finite_number(value: object) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


def _starting_levels(study: Study, along: str, target: float) -> list[Any]:
    """Check the arguments of `solve`, and return the study's own levels."""
    if not isinstance(study, Study):
        raise StudyError(f"solve needs an sk.Study, not {type(study).__name__}.")
    factors = study.design.factors
    if along not in factors:
        raise StudyError(
            f"solve: along must be one of the factors {list(factors)}, but is {along!r}."
            f"{did_you_mean(along, factors)}"
        )
    levels = list(factors[along].labels)
    if factors[along].of_objects or not all(map(_is_finite_number, levels)):
        raise StudyError(f"solve: the levels of {along!r} must be numbers, but are {levels!s:.80}.")
    if not _is_finite_number(target):
        raise StudyError(f"solve: target must be a number, but is {target!r}.")
    return levels
