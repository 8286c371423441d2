"""Adds levels to each curve until it has enough around its crossing."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from simkit._analysis.expressions.calling import Expression
from simkit._analysis.results import Results
from simkit._analysis.solving.crossing import Curve, Scale, gaps_and_noise
from simkit._analysis.solving.curves import Curves
from simkit._analysis.solving.usage import StandIn, swayed_by
from simkit._analysis.uncertainty.arrays import Array
from simkit._api.solving.grids import Extended, Grids, Point, Setting
from simkit._spec.declaring.study import Study
from simkit._spec.errors import StudyError


class Round(NamedTuple):
    """The results at the levels so far, and the expression on them, by flat element."""

    extended: Extended
    results: Results
    curves: Curves
    gaps: Array
    noise: Array


class Search:
    """One search for where an expression meets a target. `run` computes what a study lacks."""

    def __init__(
        self,
        study: Study,
        expression: Expression,
        along: str,
        target: float,
        scale: Scale,
        run: Callable[[Study], Results],
    ) -> None:
        self._expression, self._along, self._target = expression, along, target
        self._scale, self._run = scale, run
        self._known = {"truth", *(name for dgp in study.dgps.values() for name in dgp.known or ())}
        self._is_paired = all(along in dgp.common for dgp in study.dgps.values())
        self._grids = Grids(study, along, scale.level)
        self._chosen: set[Point] = set()
        """The cells to run."""
        self._tried: dict[str, set[float]] = defaultdict(set)
        """The levels of each curve, by its place."""
        self._settings: dict[str, set[Setting]] = {}
        """What each curve needs at a new level. One that has no entry needs every setting."""

    def finish(self) -> tuple[Round, dict[str, Curve]]:
        """Return the last round, and each curve that has any value, by its place."""
        latest = self._first_round()
        starting_levels = {point.level for point in self._grids.starts}
        self._settings = self._settings_used(latest.results)
        count = len(self._chosen)
        for place, elements in latest.curves.by_place.items():
            self._choose(place, starting_levels & elements.by_level.keys())
        if len(self._chosen) > count:  # A mean over a table's rows needs them all at each level.
            latest = self._round()
        while True:
            if self._lacks_cells(latest):
                self._choose_everything()
            else:
                curves = self._curves_with_values(latest)
                if not self._choose_new_levels(curves):
                    return latest, curves
            latest = self._round()

    def _round(self) -> Round:
        extended = self._grids.extended(self._chosen)
        results = self._run(extended.narrowed(self._chosen))
        evaluated = results.evaluate(self._expression)
        curves = Curves(evaluated["value"], self._along)
        return Round(extended, results, curves, *gaps_and_noise(evaluated, self._target))

    def _first_round(self) -> Round:
        """Run those of the study's own cells that the expression uses."""
        starts = self._grids.starts
        extended = self._grids.extended(())
        stand_in = StandIn(self._expression, extended.cells(), self._known)
        if stand_in.result is not None:
            cells = np.flatnonzero([point in starts for point in extended.points])
            self._chosen = {extended.points[cell] for cell in stand_in.cells_used(cells)}
        if self._chosen and self._chosen != starts:
            try:
                return self._round()
            except StudyError:
                # A metric, or a target of `until`, may name an output that only other cells have.
                # Any other mistake is raised again below.
                pass
        self._chosen = set(starts)
        return self._round()

    def _settings_used(self, like: Results) -> dict[str, set[Setting]]:
        """Return the settings that each curve uses at a level that is none of the study's own."""
        spare = self._grids.spare_level()
        extended = self._grids.extended(Point(each, spare) for each in self._grids.settings)
        stand_in = StandIn(self._expression, extended.cells(), self._known, like)
        if stand_in.result is None:
            return {}
        curves = Curves(stand_in.result, self._along).by_place
        place_of = {each.by_level.get(spare): place for place, each in curves.items()}
        cells = np.flatnonzero([point.level == spare for point in extended.points])
        settings = defaultdict(set)
        for cell, elements in stand_in.users(cells):
            for element in place_of.keys() & elements.tolist():
                settings[place_of[element]].add(extended.points[cell].setting)
        return dict(settings)

    def _withheld(self, extended: Extended) -> Array:
        """Return which cells the search has left out, although the study has them or could."""
        levels = {point.level for point in (*self._chosen, *self._grids.starts)}
        return np.array([p not in self._chosen and p.level in levels for p in extended.points])

    def _lacks_cells(self, latest: Round) -> bool:
        """Whether, on the real results, a curve depends on cells that have not been run."""
        withheld = self._withheld(latest.extended)
        if not withheld.any():
            return False
        swayed = swayed_by(self._expression, latest.results, withheld)
        return any(
            swayed[latest.curves.positions(place, levels)].any()
            for place, levels in self._tried.items()
        )

    def _choose(self, place: str, levels: set[float]) -> None:
        """Give one curve some more levels, and choose the cells that it uses there."""
        settings = self._settings.get(place, self._grids.settings)
        self._chosen |= {Point(setting, level) for setting in settings for level in levels}
        self._tried[place] |= levels

    def _choose_everything(self) -> None:
        """Run every setting at every level, from here on."""
        levels = {point.level for point in (*self._chosen, *self._grids.starts)}
        self._chosen = {Point(each, level) for each in self._grids.settings for level in levels}
        self._settings = {}

    def _curves_with_values(self, latest: Round) -> dict[str, Curve]:
        curves = {}
        for place, tried in self._tried.items():
            levels = np.array(sorted(tried))
            at = latest.curves.positions(place, levels.tolist())
            if not np.isnan(latest.gaps[at]).all():
                goal = f"{self._target:g}{place}"
                gaps, noise = latest.gaps[at], latest.noise[at]
                curves[place] = Curve(levels, gaps, noise, self._scale, goal, self._is_paired)
        if not curves:
            raise StudyError(
                f"solve: the expression or its error is NaN at every level of {self._along!r}."
            )
        return curves

    def _choose_new_levels(self, curves: dict[str, Curve]) -> bool:
        """Choose the cells of the new levels that each curve wants. Return whether any does."""
        is_growing = False
        for place, curve in curves.items():
            levels = curve.wanted() - self._tried[place]
            self._choose(place, levels)
            is_growing = is_growing or bool(levels)
        return is_growing
