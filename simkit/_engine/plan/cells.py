"""The cells of a study, and the levels that locate them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from simkit._engine.garbage import collector_paused
from simkit._spec.declaring.study import Study
from simkit._spec.errors import StudyError, user_traceback
from simkit._spec.reading.text import text_of
from simkit._spec.roles import WHERE, label_arguments
from simkit._spec.whole_floats import explain_whole_floats

Levels = tuple[tuple[str, int], ...]
"""Factor names, sorted, each with the code of a level: its position among that factor's levels."""


class Cell(NamedTuple):
    """One dgp, scenario and estimator. A label that the study does not have is ""."""

    position: int
    """Its index in the flattened array of all cells, including those that are left out."""
    dgp: str
    levels: Levels
    estimator: str


def restricted(levels: Levels, factors: Collection[str]) -> Levels:
    """Return the levels of some factors only."""
    for name, _ in levels:
        if name not in factors:
            return tuple([level for level in levels if level[0] in factors])
    return levels  # Sharing it saves a wide study much memory.


def kept_cells(study: Study) -> list[Cell]:
    """Return the cells that `where` keeps, with the estimator varying fastest."""
    factors = [text_of(name) for name in study.design.factors]
    with collector_paused():
        scenarios = [tuple(sorted(zip(factors, row, strict=True))) for row in study.design.rows()]
        combinations = itertools.product(study.dgps, scenarios, study.estimators or [""])
        cells = [Cell(position, *combination) for position, combination in enumerate(combinations)]
    if study.design.only_cells is not None:
        cells = [cell for cell in cells if cell.position in study.design.only_cells]
    if study.where is None:
        return cells
    names = WHERE.parameters(study.where).names
    kept = [cell for cell in cells if _is_kept(cell, study, study.where, names)]
    if not kept:
        raise StudyError(f"Study {study.name!r}: where leaves out every cell.")
    return kept


def _is_kept(cell: Cell, study: Study, where: Callable[..., Any], names: tuple[str, ...]) -> bool:
    factors = study.design.factors
    levels = {name: factors[name].values[code] for name, code in restricted(cell.levels, names)}
    labels = WHERE.supply(names, label_arguments(cell.dgp, cell.estimator))
    try:
        return bool(where(**levels, **labels))
    except Exception as error:
        details = f"{user_traceback(error)}\n{explain_whole_floats(error, levels)}"
        raise StudyError(f"where raised:\n{details.rstrip()}") from error
