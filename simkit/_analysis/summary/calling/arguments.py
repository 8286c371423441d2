"""One cell's replicates and levels, as a metric, a transform or `keep` gets them."""

import math
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from simkit._analysis.lazy import BYTES_TO_WORK_ON_A_VALUE, require_memory
from simkit._analysis.summary.calling.status_codes import StatusCodes
from simkit._analysis.summary.cells import Cells, describe
from simkit._analysis.uncertainty.arrays import Array
from simkit._spec.outputs.text_outputs import categories_of

Levels = Mapping[str, Mapping[Any, object]]
"""By factor and label, the object that a function which names the factor receives."""


class Inputs(NamedTuple):
    """The stored variables that a function gets in one cell."""

    per_replicate: dict[str, Array]
    """Those that have a value for each completed replicate."""
    fixed: dict[str, Array]


def inputs_in(
    cells: Cells, cell: int, present: Mapping[str, Array], rows: slice | None = None
) -> Inputs:
    """Return those of some variables that one cell has. `present` says, by cell, which do.

    They are on the completed replicates among some `rows`, or else on all.
    """
    names = [name for name, by_cell in present.items() if by_cell[cell]]
    if rows is None:
        require_room_for(cells, cell, names)
    inputs = Inputs({}, {})
    for name in names:
        if cells.varies(name):
            inputs.per_replicate[name] = _on_completed(cells, name, cell, rows)
        else:
            inputs.fixed[name] = known_value_in(cells, name, cell)
    return inputs


def require_room_for(cells: Cells, cell: int, names: Iterable[str]) -> None:
    """Refuse to give a function a whole cell of some lazy variables, if memory cannot hold that."""
    if not cells.is_lazy:
        return
    varying = list(filter(cells.varies, names))
    width = sum(math.prod(cells.inner_sizes(name).values()) for name in varying)
    require_memory(
        BYTES_TO_WORK_ON_A_VALUE * width * int(cells.completed_count[cell]),
        f"A function of all the replicates of {', '.join(map(repr, varying))}"
        f"{place_of(cells, cell)}",
        "The built-in measures that are made of means, and transforms, need no such room. So make "
        "the terms in a transform and take their mean, or use a machine with more memory.",
    )


def known_value_in(cells: Cells, name: str, cell: int) -> Array:
    """Return the truth or a known value in one cell."""
    (value,) = cells.take(cells.replicates.variables[name], np.array([cell]))
    return value  # type: ignore[no-any-return]


def levels_in(cells: Cells, cell: int, factors: Collection[str], levels: Levels) -> dict[str, Any]:
    """Return one cell's level of each of some factors, as it was written in the grid."""
    labels = cells.labels(cell) if factors else {}
    return {name: levels.get(name, {}).get(labels[name], labels[name]) for name in factors}


def place_of(cells: Cells, cell: int) -> str:
    """Return where a cell is, such as " at n=10", or "" if it is the only one."""
    labels = cells.labels(cell)
    return f" at {describe(labels)}" if labels else ""


def gaps_in(
    cells: Cells, names: Iterable[str], cell: int, rows: slice | None = None
) -> dict[str, Array]:
    """Return `lacking` on one cell's completed replicates, for the variables that have gaps."""
    gaps = {}
    for name in names:
        if (lacking := cells.lacking(name)) is not None:
            gaps[name] = of_completed(cells, lacking, cell, rows)
    return {name: flags for name, flags in gaps.items() if flags.any()}


def _on_completed(cells: Cells, name: str, cell: int, rows: slice | None) -> Array:
    """Return a variable on one cell's completed replicates, as a user's function gets it."""
    values = of_completed(cells, cells.numbers(name), cell, rows)
    if cells.is_text(name):  # The position -1 picks the empty text at the end.
        return np.array([*categories_of(cells.replicates.variables[name]), ""])[values]
    return values.view(StatusCodes) if name == "status" else values


def of_completed(
    cells: Cells, variable: xr.Variable, cell: int, rows: slice | None = None
) -> Array:
    """Return a variable on one cell's completed replicates: those among some `rows`, or all."""
    rows = rows or cells.planned_in(cell)
    (values,) = cells.take(variable, np.array([cell]), rows)
    return np.asarray(values[cells.completed_in(cell, rows)])
