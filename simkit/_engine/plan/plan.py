"""Lists the series that a study wants, and which cells each one fills."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simkit._engine.plan.program import Levels, Program, Titles, compile_study
from simkit._engine.plan.versions import Version, Versions
from simkit._engine.plan.work import DataCell, Series, Work
from simkit._spec.binding import parameters_of
from simkit._spec.errors import StudyError, user_traceback
from simkit._spec.marks import marks_of
from simkit._spec.study import Study
from simkit._spec.whole_floats import explain_whole_floats


class WantedSeries(NamedTuple):
    """A series, with what the journal knows it by."""

    series: Series
    data_cell: int
    key: str
    version: Version
    titles: Titles


class Cell(NamedTuple):
    """A cell that `where` keeps, and its place in the flattened array of cells."""

    position: int
    dgp: str
    levels: Levels
    estimator: str


class Plan:
    """A study's cells, data cells and series. A series' number is its index in `wanted`."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.program: Program = compile_study(study)
        self.versions = Versions(study.name, self.program)
        self.cells = kept_cells(study)
        _check_pairs(study, self.cells)
        self.data_cells: list[DataCell] = []
        self.wanted: list[WantedSeries] = []
        size = math.prod(map(len, study.cell_coords.values()))
        self.series_of_cell = np.full(size, -1)
        self.data_cell_of_cell = np.full(size, -1)
        self.known_series: dict[str, dict[int, int]] = {}
        """For each known value that varies by replicate, its series at each cell's position."""
        self._titles: dict[Titles, Titles] = {}
        self._data_numbers: dict[DataCell, int] = {}
        self._numbers: dict[tuple[int, str, Levels, str | None], int] = {}
        program = self.program
        data_factors = {label: source.factors for label, source in program.sources.items()}
        measured = {
            (d, e): program.measured_by(d, e) for d in program.sources for e in program.estimators
        }
        varying = {
            label: {name: source.names_for(name) for name in source.exact if source.varies(name)}
            for label, source in program.sources.items()
        }
        for position, dgp, levels, estimator in self.cells:
            data = self._data_cell(DataCell(dgp, restricted(levels, data_factors[dgp])))
            own = restricted(levels, measured[dgp, estimator])
            self.data_cell_of_cell[position] = data
            self.series_of_cell[position] = self._series(data, estimator, own, None)
            for name, names in varying[dgp].items():
                label = estimator if "estimator" in names else ""
                number = self._series(data, label, restricted(levels, names), name)
                self.known_series.setdefault(name, {})[position] = number

    def _data_cell(self, cell: DataCell) -> int:
        if cell not in self._data_numbers:
            self._data_numbers[cell] = len(self.data_cells)
            self.data_cells.append(cell)
        return self._data_numbers[cell]

    def _series(self, data: int, estimator: str, levels: Levels, known: str | None) -> int:
        number = self._numbers.setdefault((data, estimator, levels, known), len(self.wanted))
        if number == len(self.wanted):
            series, cell = Series(number, estimator, levels, known), self.data_cells[data]
            # A factor that moves from the estimator to the dgp changes the data, and so the key.
            key = json.dumps(
                {
                    "seed": self.program.seed,
                    "dgp": cell.dgp,
                    "data_factors": [name for name, _ in cell.levels],
                    "levels": self.program.keys(levels),
                    "estimator": estimator,
                    "known": known,
                }
            )
            titles = self.program.titles(cell.dgp, estimator, known, levels)
            titles = self._titles.setdefault(titles, titles)  # One copy, for all its series.
            self.wanted.append(WantedSeries(series, data, key, self.versions.of(titles), titles))
        return number

    def keys_and_versions(self) -> list[tuple[str, Version]]:
        """Return what the journal knows each series by."""
        return [(wanted.key, wanted.version) for wanted in self.wanted]

    def work(self, numbers: Sequence[int], replicates: range) -> Work:
        """Return the work of some replicates, for series of one data cell."""
        cell = self.data_cells[self.wanted[numbers[0]].data_cell]
        series = tuple(self.wanted[number].series for number in numbers)
        return Work(cell, series, replicates.start, replicates.stop)

    def component(self, number: int) -> tuple[str, str, str | None]:
        """Return the dgp, estimator and known value whose code a series comes from."""
        series, data, *_ = self.wanted[number]
        return self.data_cells[data].dgp, series.estimator, series.known

    def title(self, number: int) -> str:
        """Name the component that a series comes from, and its dgp if there are several."""
        series, data, *_ = self.wanted[number]
        source = self.program.sources[self.data_cells[data].dgp]
        if series.known is not None:
            return source.title_of(series.known)
        if not series.estimator:
            return source.draw.title
        title = self.program.estimators[series.estimator].title
        return f"{title} on {source.draw.title}" if len(self.program.sources) > 1 else title

    def place(self, number: int) -> str:
        """Name a series' component and levels."""
        levels = self.program.keys(self.wanted[number].series.levels)
        at = ", ".join(f"{name}={key!r}" for name, key in levels.items())
        return f"{self.title(number)} at {at}" if at else self.title(number)


def _check_pairs(study: Study, cells: list[Cell]) -> None:
    for label, estimator in (study.estimators or {}).items():
        if marks_of(estimator).one_dgp and len({c.dgp for c in cells if c.estimator == label}) > 1:
            raise StudyError(
                f"Study {study.name!r}: estimator {label!r} draws more data from one dgp, but "
                "would run on several. Give each dgp its own estimator, and pair them with where=."
            )


def restricted(levels: Levels, names: frozenset[str]) -> Levels:
    """Return the levels of some factors only."""
    return tuple([level for level in levels if level[0] in names])


def kept_cells(study: Study) -> list[Cell]:
    """Return the cells that `where` keeps, in C order."""
    factors = study.design.factors
    rows = [tuple(sorted(zip(factors, codes, strict=True))) for codes in study.design.rows()]
    every = ((d, row, e) for d in study.dgps for row in rows for e in study.estimators or [""])
    cells = [Cell(position, *cell) for position, cell in enumerate(every)]
    if study.where is None:
        return cells
    names = parameters_of(study.where).names
    kept = []
    for cell in cells:
        offered = {name: factors[name].values[code] for name, code in cell.levels}
        offered |= {"dgp": cell.dgp or None, "estimator": cell.estimator or None}
        try:
            if study.where(**{name: offered[name] for name in names if name in offered}):
                kept.append(cell)
        except Exception as error:
            levels = {name: offered[name] for name in names if name in factors}
            details = f"{user_traceback(error)}\n{explain_whole_floats(error, levels)}"
            raise StudyError(f"where raised:\n{details.rstrip()}") from error
    if not kept:
        raise StudyError(f"Study {study.name!r}: where leaves out every cell.")
    return kept
