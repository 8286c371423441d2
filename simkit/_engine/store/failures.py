"""Groups a study's incidents by message and estimator, for `Results.failures`."""

from __future__ import annotations

from array import array
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from simkit._engine.plan.work import Incident
from simkit._spec.declaring.grid import Label
from simkit._spec.paths import without_local_paths
from simkit._spec.record import FAILURE_COLUMNS, FAILURE_KINDS, Status

if TYPE_CHECKING:
    import pandas as pd


class Failure(NamedTuple):
    """All the incidents with one status and message, in the cells of one estimator."""

    incident: Incident
    """The first of them, which happened in `cell` on `replicate`."""
    occurrences: int
    estimator: str | None
    """None if the study has no estimators."""
    cell: dict[str, Label]
    replicate: int


class _Group(NamedTuple):
    status: Status
    message: str
    estimator: str | None


class _Occurrence(NamedTuple):
    """The order of the fields makes the least of these the first in the study."""

    position: int
    replicate: int
    incident: Incident


def shareable(incident: Incident, project: Path | None) -> Incident:
    """Return an incident with no absolute path in its message or its traceback."""
    return incident._replace(
        message=without_local_paths(incident.message, project),
        traceback=without_local_paths(incident.traceback, project),
    )


def cell_at(cell_coords: dict[str, list[Label]], position: int) -> dict[str, Label]:
    """Return the labels of the cell at a position."""
    if not cell_coords:
        return {}
    indices = np.unravel_index(position, [len(labels) for labels in cell_coords.values()])
    return {dim: cell_coords[dim][index] for dim, index in zip(cell_coords, indices, strict=True)}


def estimator_at(cell_coords: dict[str, list[Label]], position: int) -> str | None:
    """Return the estimator of the cell at a position. It is the dimension that varies fastest."""
    estimators = cell_coords.get("estimator")
    return str(estimators[position % len(estimators)]) if estimators else None


class FailureTally:
    """Counts incidents as pieces are read, in any order."""

    def __init__(self, cell_coords: dict[str, list[Label]], project: Path | None) -> None:
        self._cell_coords = cell_coords
        self._project = project
        self._replicates: dict[_Group, dict[int, array[int]]] = {}
        """By group and cell. An exact value's incident comes twice: with it, and with the score."""
        self._counts: Counter[_Group] = Counter()
        self._first: dict[_Group, _Occurrence] = {}

    def shareable(self, incident: Incident) -> Incident:
        """Return an incident as it is shown. Those of earlier releases may hold absolute paths."""
        return shareable(incident, self._project)

    def add(self, incident: Incident, position: int, replicates: list[int]) -> None:
        """Count an incident on some replicates of the cell at a position."""
        incident = self.shareable(incident)
        group = _Group(incident.status, incident.message, estimator_at(self._cell_coords, position))
        occurrence = _Occurrence(position, min(replicates), incident)
        self._replicates.setdefault(group, {}).setdefault(position, array("q")).extend(replicates)
        self._first[group] = min(self._first.get(group, occurrence), occurrence)

    def settle(self) -> None:
        """Keep only the counts of the replicates so far, none of which will be added again."""
        for group, by_cell in self._replicates.items():
            self._counts[group] += sum(len(set(replicates)) for replicates in by_cell.values())
        self._replicates.clear()

    def commonest_first(self) -> list[Failure]:
        """Return the groups. Those of equal size come in an order that the study alone decides."""
        self.settle()
        counts = self._counts

        def order(group: _Group) -> tuple[int, int, int, str, str]:
            position, replicate, incident = self._first[group]
            return -counts[group], position, replicate, incident.traceback, group.message

        failures = []
        for group in sorted(counts, key=order):
            position, replicate, incident = self._first[group]
            cell = cell_at(self._cell_coords, position)
            failures.append(Failure(incident, counts[group], group.estimator, cell, replicate))
        return failures


def as_frame(failures: list[Failure]) -> pd.DataFrame:
    """Return failures with the columns of `Results.failures`."""
    import pandas as pd  # `simkit status` uses this module too, and pandas would double its time.

    rows = [
        (FAILURE_KINDS[first.status], first.message, count, estimator, cell, at, first.traceback)
        for first, count, estimator, cell, at in failures
    ]
    return pd.DataFrame(rows, columns=list(FAILURE_COLUMNS))
