"""The levels that one call of an estimator sweeps, and how to take one of them from its outputs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from simkit._engine.plan.components import Component
from simkit._engine.plan.work import Series
from simkit._spec.declaring.grid import Factor
from simkit._spec.decorators import level_array
from simkit._spec.errors import StudyError
from simkit._spec.reading.returns import at_levels, spread

Position = tuple[int, ...]
"""An index on each swept axis. It is empty for an estimator that sweeps nothing."""


class Sweep:
    """The swept levels of some series that one call serves."""

    def __init__(
        self, estimator: Component, factors: dict[str, Factor], series: Sequence[Series]
    ) -> None:
        self._title = estimator.title
        self.codes: dict[str, list[int]] = {}
        """For each swept factor, the codes of its levels in this call."""
        self.arguments: dict[str, Any] = {}
        """The array that each swept parameter gets."""
        levels = [dict(one.levels) for one in series]
        for name in estimator.swept:
            if name in estimator.factors:
                # Sorted by value, so that the order of the grid cannot change results.
                self.codes[name] = sorted(
                    {series_levels[name] for series_levels in levels}, key=factors[name].rank
                )
                values = [factors[name].values[code] for code in self.codes[name]]
            else:
                values = [estimator.swept_defaults[name]]
            self.arguments[name] = level_array(values)
        self.shape = tuple(map(len, self.arguments.values()))
        self.has_several_levels = max(self.shape, default=1) > 1
        self.positions = self._positions_of(levels)
        """Where each series lies."""

    def _positions_of(self, levels: list[dict[str, int]]) -> list[Position]:
        """Return the position of each series, given its levels."""
        positions: list[Position] = [()] * len(levels)
        for name in self.arguments:
            if name in self.codes:
                index_of = {code: index for index, code in enumerate(self.codes[name])}
                indices = [index_of[series_levels[name]] for series_levels in levels]
            else:
                indices = [0] * len(levels)
            positions = [(*start, index) for start, index in zip(positions, indices, strict=True)]
        return positions

    def spread(self, name: str, stacked: Any) -> Any:
        """Return an output of many replicates as an array with a full axis for each swept name."""
        try:
            return spread(stacked, 1, self.shape, name)
        except StudyError as error:
            raise StudyError(f"in {self._title}, {error}") from None

    def value_at(self, position: Position, name: str, value: Any) -> Any:
        """Return one level of one replicate's output, with the labels that it has there."""
        try:
            return at_levels(value, self.arguments, position, name)
        except StudyError as error:
            raise StudyError(f"in {self._title}, {error}") from None
