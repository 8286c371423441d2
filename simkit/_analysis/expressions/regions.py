"""The replicates that an expression of them needs in memory, a region of the cells at a time.

An expression is called hundreds of times, on numpy arrays. Of lazy replicates, it gets only the
variables that it uses. If each part of its result comes from its own cells, it gets only those.
Both are guessed from the first replicates, and then confirmed on them all.
"""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import xarray as xr

from simkit._analysis import lazy
from simkit._analysis.expressions.calling import Expression, call, call_or_explain, values_like
from simkit._analysis.expressions.variants import Variants
from simkit._analysis.lazy import BYTES_TO_WORK_ON_A_VALUE, is_lazy, loaded, require_memory
from simkit._analysis.summary.cells import Cells
from simkit._analysis.uncertainty.arrays import Array
from simkit._spec.errors import StudyError

_SPLIT_SUMS = 1e-9
"""The relative difference that adding up in another order may make."""

Selection = dict[str, slice]


class Region(NamedTuple):
    """Some cells in memory, and the part of an expression's result that comes from them."""

    cells: Cells
    numbers: Array
    """Those that its cells have in the whole study."""
    result: xr.DataArray
    place: tuple[slice, ...]
    """Where that lies in the whole result."""


def result_and_regions(
    expression: Expression, variants: Variants, subject: str
) -> tuple[xr.DataArray, Iterable[Region]]:
    """Return an expression of the replicates, and regions that cover that result between them."""
    cells = variants.cells
    if cells.is_lazy:
        unused = unused_variables(expression, cells.replicates, subject)
        if (in_parts := _in_parts(expression, variants, unused)) is not None:
            return in_parts
        data = _read(cells.replicates, unused, subject)
    else:
        data, unused = cells.replicates, []
    with lazy.reading_here(data):
        result = loaded(call_or_explain(expression, data, subject))
    _require_reduced(result, subject)
    if cells.is_lazy:
        without = data.drop_vars(unused)
        data = without if _gives(result, expression, without) else _read(data, [], subject)
        cells = Cells(data, cells.series, dependent=cells.dependent)
    return result, [Region(cells, np.arange(cells.size), result, ())]


def _require_reduced(result: xr.DataArray, subject: str) -> None:
    if "replicate" in result.dims:
        raise StudyError(f"{subject} must reduce over 'replicate', as with .mean('replicate').")


def unused_variables(expression: Expression, data: xr.Dataset, subject: str) -> list[str]:
    """Return the lazy variables that an expression does without, on the first replicates."""
    names = [str(name) for name in data if name != "status" and is_lazy(data[name])]
    first = lazy.first_replicates(data)
    try:
        result = call(expression, first)
    except Exception:  # They may be too few for it. Any mistake is explained on them all.
        return []
    _require_reduced(result, subject)
    unused: list[str] = []
    for name in names:
        try:
            other = call(expression, first.drop_vars([*unused, name]))
        except Exception:
            continue
        if other.identical(result):
            unused.append(name)
    return unused


def _read(data: xr.Dataset, unused: list[str], subject: str) -> xr.Dataset:
    """Return some replicates, in which only the `unused` variables are still lazy."""
    used = data.drop_vars(unused)
    require_memory(
        BYTES_TO_WORK_ON_A_VALUE * _values_in(used),
        f"{subject} is a function of the replicates, and to resample those that it combines",
        "Make its terms in a transform or a score, and write it as a function of their means.",
    )
    return data.assign(loaded(used).data_vars.variables)


def _values_in(data: xr.Dataset) -> int:
    """Return the size of the variables beside ``status``, or of that if it is alone."""
    others = data.drop_vars("status").data_vars.variables.values()
    return max(data.variables["status"].size, sum(variable.size for variable in others))


def _gives(result: xr.DataArray, expression: Expression, data: xr.Dataset) -> bool:
    """Return whether an expression has some result on other data too."""
    return is_close(values_like(result, expression, data), result.values)


def is_close(first: Array, second: Array) -> bool:
    """Return whether two results have the same elements, but for the order of their sums."""
    return np.allclose(first.ravel(), second.ravel(), rtol=_SPLIT_SUMS, atol=0, equal_nan=True)


def unread_result(expression: Expression, replicates: xr.Dataset) -> xr.DataArray | None:
    """Return an expression of lazy replicates with nothing read, if it can be had that way."""
    try:
        with lazy.reading_here(replicates, refuse=True):
            return call(expression, replicates)
    except Exception:  # It asks for the values, or for something that dask cannot do.
        return None


def _in_parts(
    expression: Expression, variants: Variants, unused: list[str]
) -> tuple[xr.DataArray, Iterator[Region]] | None:
    """Return `result_and_regions` with several regions, if that is both needed and right."""
    cells = variants.cells
    data = cells.replicates.drop_vars(unused)
    # Shifts of simulated values, and the choice of errors from whole blocks, are for all cells.
    dependent = cells.for_variables(data).dependent[cells.wanted]
    if variants.shifts.size or dependent.any() != dependent.all():
        return None
    if _values_in(data) <= lazy.VALUES_READ_AT_ONCE:
        return None
    if (unread := unread_result(expression, cells.replicates)) is None:
        return None
    selections = _selections(unread, cells, _values_in(data))
    if "replicate" in unread.dims or selections == [{}]:
        return None
    result = loaded(unread)

    def regions() -> Iterator[Region]:
        numbers = cells.variable(np.arange(cells.size))
        for selection in selections:
            chosen = numbers.isel(selection).values.ravel()
            part = _read(data.isel(selection), [], "The expression")
            own = Cells(part, cells.series.isel(selection), dependent=cells.dependent[chosen])
            place = tuple(selection.get(str(dim), slice(None)) for dim in result.dims)
            yield Region(own, chosen, result[place], place)

    if all(_gives(each.result, expression, each.cells.replicates) for each in regions()):
        return result, regions()
    return None


def _selections(result: xr.DataArray, cells: Cells, values: int) -> list[Selection]:
    """Cut the cells along the dimensions that a result keeps, and at any label that it selects."""
    fixed: Selection = {}
    for dim in cells.dims:
        if dim in result.coords and not result[dim].ndim:
            (matches,) = np.nonzero(cells.series[dim].values == result[dim].values)
            if len(matches) == 1:
                fixed[dim] = slice(matches[0], matches[0] + 1)
    sizes = cells.series.sizes
    kept = [dim for dim in cells.dims if result.sizes.get(dim) == sizes[dim]]
    least_values = max(1, values // math.prod(sizes[dim] for dim in (*fixed, *kept)))
    room, cuts = lazy.VALUES_READ_AT_ONCE // least_values, {}
    for dim in reversed(kept):
        length = max(1, room)
        if length < sizes[dim]:
            cuts[dim] = [slice(start, start + length) for start in range(0, sizes[dim], length)]
        room //= sizes[dim]
    return [
        fixed | dict(zip(cuts, each, strict=True)) for each in itertools.product(*cuts.values())
    ]
