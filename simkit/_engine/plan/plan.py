"""Lists the series that a study wants, and which cells each one fills."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simkit._engine.garbage import collector_paused
from simkit._engine.plan.cells import Cell, Levels, kept_cells, restricted
from simkit._engine.plan.program import Program, Titles, compile_study
from simkit._engine.plan.simulated import AllRepeats
from simkit._engine.plan.stages import Stage
from simkit._engine.plan.versions import Version, Versions
from simkit._engine.plan.work import DataCell, Series, Work
from simkit._spec.declaring.study import Study
from simkit._spec.errors import StudyError
from simkit._spec.marks import marks_of
from simkit._spec.outputs.volatile import SECONDS
from simkit._spec.reading.text import text_of

LEFT_OUT = -1
"""In place of the number of a series or data cell, for a cell that `where` leaves out."""


class WantedSeries(NamedTuple):
    """A series, with what the journal knows it by."""

    series: Series
    data_cell: int
    """An index into `Plan.data_cells`."""
    key: str
    """Which series it is: its seed, labels and levels, as JSON."""
    version: Version
    """Which code computes it."""
    titles: Titles
    """What its version is made of."""


class Producer(NamedTuple):
    """The code that computes a series, whatever its levels."""

    dgp: str
    estimator: str
    known: str | None


class Plan:
    """A study's cells, data cells and series. A series' number is its index in `wanted`.

    `repeats` are those of its simulated values. Without them, such a study cannot be run.
    """

    def __init__(self, study: Study, repeats: AllRepeats | None = None) -> None:
        self.study = study
        self.repeats = repeats or {}
        self.program = self._compile()
        self.versions = Versions(study.name, self.program)
        self.volatile = frozenset({SECONDS, *study.volatile})
        """The outputs that no check compares."""
        self.cells = kept_cells(study)
        _check_one_dgp(study, self.cells)
        self.data_cells: list[DataCell] = []
        self.wanted: list[WantedSeries] = []
        size = math.prod(map(len, study.cell_coords.values()))
        self.series_of_cell = np.full(size, LEFT_OUT)
        """By a cell's position, the number of the series that holds its outputs."""
        self.data_cell_of_cell = np.full(size, LEFT_OUT)
        self.known_series: dict[str, dict[int, int]] = {}
        """For each exact value that varies by replicate, its series at each cell's position."""
        self._data_cell_numbers: dict[DataCell, int] = {}
        self._series_numbers: dict[tuple[int, str, Levels, str | None], int] = {}
        self._titles: dict[tuple[Stage, Levels], Titles] = {}
        # The levels of other factors are part of a series' key, and leave its version alone.
        self._factors_in_versions = {
            name for name, f in self.program.factors.items() if f.of_objects
        }
        self._factors_in_versions |= {
            name for at in self.program.means or {} for name, _ in at.levels
        }
        with collector_paused():
            for cell in self.cells:
                self._add_cell(cell)

    def _compile(self) -> Program:
        return compile_study(self.study).with_means_of(self.repeats)

    def _add_cell(self, cell: Cell) -> None:
        """Find or add the data cell of a cell, and the series of its outputs and exact values."""
        stages = self.program.stages[cell.dgp]
        data_levels = restricted(cell.levels, stages.draw.factors)
        data = self._add_data_cell(DataCell(text_of(cell.dgp), data_levels))
        self.data_cell_of_cell[cell.position] = data
        self.series_of_cell[cell.position] = self._add_series(
            data, cell, cell.estimator, known=None
        )
        for name, stage in stages.exact.items():
            if stage.per_replicate:
                number = self._add_series(data, cell, stage.label_seen(cell.estimator), name)
                self.known_series.setdefault(name, {})[cell.position] = number

    def _add_data_cell(self, data_cell: DataCell) -> int:
        number = self._data_cell_numbers.setdefault(data_cell, len(self.data_cells))
        if number == len(self.data_cells):
            self.data_cells.append(data_cell)
        return number

    def _add_series(self, data: int, cell: Cell, estimator: str, known: str | None) -> int:
        """Return the number of a series, which all cells that differ in no factor of it share."""
        stage = self.program.stages[cell.dgp].last_stage(estimator, known)
        levels = restricted(cell.levels, stage.factors)
        number = self._series_numbers.setdefault((data, estimator, levels, known), len(self.wanted))
        if number == len(self.wanted):
            series = Series(number, text_of(estimator), levels, known and text_of(known))
            key, titles = self._key(series, self.data_cells[data]), self._titles_of(stage, levels)
            self.wanted.append(WantedSeries(series, data, key, self.versions.of(titles), titles))
        return number

    def _key(self, series: Series, data_cell: DataCell) -> str:
        """Return the text by which the journal recognises a series in every later run."""
        # A factor that moves from the estimator to the dgp changes the data, and so the key.
        return json.dumps(
            {
                "seed": self.program.seed,
                "dgp": data_cell.dgp,
                "data_factors": [name for name, _ in data_cell.levels],
                "levels": self.program.keys(series.levels),
                "estimator": series.estimator,
                "known": series.known,
            }
        )

    def _titles_of(self, stage: Stage, levels: Levels) -> Titles:
        """Return `Program.titles`, as one tuple for the many series that have the same."""
        levels = restricted(levels, self._factors_in_versions)
        if (stage, levels) not in self._titles:
            self._titles[stage, levels] = self.program.titles(stage, levels)
        return self._titles[stage, levels]

    def keys_and_versions(self) -> list[tuple[str, Version]]:
        """Return what the journal knows each series by."""
        return [(wanted.key, wanted.version) for wanted in self.wanted]

    def work(self, series_numbers: Sequence[int], replicates: range) -> Work:
        """Return the work of some replicates, for series of one data cell."""
        cell = self.data_cells[self.wanted[series_numbers[0]].data_cell]
        series = tuple(self.wanted[number].series for number in series_numbers)
        return Work(cell, series, replicates.start, replicates.stop)

    def producer(self, number: int) -> Producer:
        """Return whose code a series comes from."""
        wanted = self.wanted[number]
        dgp = self.data_cells[wanted.data_cell].dgp
        return Producer(dgp, wanted.series.estimator, wanted.series.known)

    def title(self, number: int) -> str:
        """Name the component that a series comes from, and its dgp if there are several."""
        dgp, estimator, known = self.producer(number)
        stages = self.program.stages[dgp]
        if known is not None:
            return stages.exact[known].title
        if not estimator:
            return stages.draw.title
        title = self.program.estimators[estimator].title
        return f"{title} on {stages.draw.title}" if len(self.program.stages) > 1 else title

    def title_with_levels(self, number: int) -> str:
        """Name a series, as in "estimator 'mean' at n=10"."""
        return self.title(number) + self.program.describe_levels(self.wanted[number].series.levels)


def _check_one_dgp(study: Study, cells: list[Cell]) -> None:
    """Refuse an estimator that has a dgp of its own, if it would run on the data of several."""
    for label, estimator in (study.estimators or {}).items():
        if not marks_of(estimator).one_dgp:
            continue
        if len({cell.dgp for cell in cells if cell.estimator == label}) > 1:
            raise StudyError(
                f"Study {study.name!r}: estimator {label!r} draws more data from one dgp, but "
                "would run on several. Give each dgp its own estimator, and pair them with where=."
            )
