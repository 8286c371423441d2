"""Where a noisy curve crosses a target, and which levels to try in order to find out."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from numpy.polynomial import Polynomial

from simkit._analysis.uncertainty.arrays import Array
from simkit._spec.declaring.grid import is_number
from simkit._spec.errors import StudyError

_CLEAR, _NEAR = 4, 10
"""The ends of a window lie between this many MCSEs from the target: far enough to fix the slope,
and near enough for a parabola to fit."""
_POINTS = 7
"""Levels are added until the window has about this many."""
_PAIRED_POINTS = 4
"""Levels with common random numbers share their error, so further ones would not average it out."""
_REACH = 64
"""Unless bounds are given, levels go up to this many times beyond the study's own."""
_FINEST = 1e-4
"""The smallest relative gap between levels that are not whole numbers."""
_DIGITS = 9
"""A ratio this close to a whole number is one but for rounding, as 0.3 / 0.1 is."""


@dataclass(frozen=True)
class Scale:
    """The levels that may be tried."""

    lowest: float
    highest: float
    step: float | None
    """Every level is a multiple of it, and an int if it is one. None allows any level."""

    @classmethod
    def of(
        cls,
        levels: list[Any],
        bounds: tuple[float, float] | None,
        integer: bool | None,
        step: float | None,
    ) -> "Scale":
        """Return the scale for a study's own levels, filling in what the user left open."""
        if step is not None:
            step = _checked_step(step, integer)
        elif integer or (integer is None and all(float(level).is_integer() for level in levels)):
            step = 1
        if bounds is None:
            bounds = _default_bounds(min(levels), max(levels), integer=isinstance(step, int))
        if np.shape(bounds) != (2,) or not -math.inf < bounds[0] < bounds[1] < math.inf:
            raise StudyError(f"solve: bounds must be finite (lowest, highest), but are {bounds!r}.")
        unrounded = cls(bounds[0], bounds[1], step)
        lowest, highest = (
            unrounded.rounded(bounds[0], math.ceil),
            unrounded.rounded(bounds[1], math.floor),
        )
        if lowest >= highest:
            raise StudyError(
                f"solve: the bounds {bounds[0]:g} and {bounds[1]:g} must have two multiples of "
                f"{step} between them. Widen bounds=."
            )
        return cls(lowest, highest, step)

    def rounded(self, number: float, to_whole: Callable[[float], int]) -> float:
        """Return a multiple of the step. `to_whole` is `math.ceil`, `math.floor` or `round`."""
        if self.step is None:
            return float(number)
        multiple = to_whole(round(number / self.step, _DIGITS)) * self.step
        return multiple if isinstance(self.step, int) else float(f"{multiple:.12g}")

    @property
    def logarithmic(self) -> bool:
        """Whether levels are spaced, and fitted, on a log scale."""
        return self.lowest > 0

    def level(self, number: float) -> float:
        """Return the nearest level that may be tried."""
        return self.rounded(min(max(number, self.lowest), self.highest), round)

    def between(self, low: float, high: float) -> set[float]:
        """Return a level between two others, if there is room for one."""
        middle = math.sqrt(low * high) if self.logarithmic else (low + high) / 2
        if self.step is None:
            size = high if self.logarithmic else self.highest - self.lowest
            if high - low <= _FINEST * size:
                return set()
            middle = float(f"{middle:.6g}")  # It becomes a label, so it should print briefly.
        middle = self.level(middle)
        return {middle} if low < middle < high else set()

    def beyond(self, levels: Array, *, upward: bool) -> set[float]:
        """Return a level past one end of those tried, if the bounds leave room."""
        end = levels[-1] if upward else levels[0]
        if self.logarithmic:
            further = end * 2 if upward else end / 2
        else:
            further = end + self._stride(levels) if upward else end - self._stride(levels)
        return {self.level(further)} - {end}

    def _stride(self, levels: Array) -> float:
        """Return how far to go on a linear scale: the range so far, if there is one."""
        if levels[-1] > levels[0]:
            return float(levels[-1] - levels[0])
        stride = (self.highest - self.lowest) / _REACH
        return max(stride, self.step or 0)


def _checked_step(step: Any, integer: bool | None) -> float:
    """Return a step as an int if the levels are to be integers, and else as a float."""
    if not is_number(step) or not 0 < step < math.inf:
        raise StudyError(f"solve: step must be a positive number, such as 2, but is {step!r}.")
    is_whole = float(step).is_integer()
    if integer and not is_whole:
        raise StudyError(f"solve: with integer=True, step must be a whole number, not {step!r}.")
    return int(step) if is_whole and integer is not False else float(step)


def _default_bounds(least: float, most: float, *, integer: bool) -> tuple[float, float]:
    """Widen the range of a study's levels, at whichever of its ends are positive."""
    lowest = least / _REACH if least > 0 else least
    if integer and least > 0:  # It is likely a sample size, for which 1 is often too few.
        lowest = max(lowest, min(least, 2))
    highest = most * _REACH if most > 0 else most
    return lowest, highest


def gaps_and_noise(evaluated: xr.Dataset, target: float) -> tuple[Array, Array]:
    """Return each flat element's distance from the target, NaN if it is unusable, and its error."""
    # A 95% interval is about four errors wide, and allows for unseen events where the MCSE is zero.
    noise = (evaluated["upper"] - evaluated["lower"]).values / 4
    noise = np.where(np.isinf(noise), evaluated["mcse"].values, noise)
    value = evaluated["value"].values
    return np.where(np.isfinite(value + noise), value - target, np.nan).ravel(), noise.ravel()


@dataclass(frozen=True)
class Curve:
    """One cell's distance from the target, at each level tried."""

    levels: Array
    gaps: Array
    noise: Array
    scale: Scale
    goal: str
    """The target and the cell, in words."""
    is_paired: bool = False
    """Whether its levels have common random numbers."""

    @property
    def clear(self) -> Array:
        """The positions of the levels that are clearly off target."""
        return np.flatnonzero(np.abs(self.gaps) > _CLEAR * self.noise)

    @property
    def far(self) -> Array:
        """Whether each level is too far off target for a parabola to reach it."""
        return np.asarray(np.abs(self.gaps) > _NEAR * self.noise)

    def is_coarse(self) -> bool:
        """Return whether an end of the window is far, as it stays if the step is too large."""
        window = self.window()
        assert window is not None
        return bool(self.far[window[[0, -1]]].any())

    def window(self) -> Array | None:
        """Return the levels from the last one clearly on one side to the first on the other."""
        for first, last in itertools.pairwise(self.clear):
            if self.gaps[first] * self.gaps[last] < 0:
                return np.asarray(first + np.flatnonzero(np.isfinite(self.gaps[first : last + 1])))
        return None

    def wanted(self) -> set[float]:
        """Return the levels to try next. There are none when the window is good enough."""
        window = self.window()
        if window is None:
            return self._outward()
        pairs = list(itertools.pairwise(self.levels[window].tolist()))
        far = self.far[window]
        # First the ends are brought near the target, and then the window is filled in.
        wanted: set[float] = set()
        if far[0]:
            wanted |= self.scale.between(*pairs[0])
        if far[-1]:
            wanted |= self.scale.between(*pairs[-1])
        enough = _PAIRED_POINTS if self.is_paired else _POINTS
        if not wanted and len(window) < enough:
            for low, high in pairs:
                wanted |= self.scale.between(low, high)
        return wanted

    def _outward(self) -> set[float]:
        """Return levels beyond those tried, for a curve that has not crossed the target yet."""
        known = np.flatnonzero(np.isfinite(self.gaps))
        first, last = known[0], known[-1]
        progress = abs(self.gaps[first]) - abs(self.gaps[last])
        sure = abs(progress) > _CLEAR * math.hypot(self.noise[first], self.noise[last])
        # Go on from the end that is nearer the target, or from both if that is not yet clear.
        wanted: set[float] = set()
        if not sure or progress > 0:
            wanted |= self.scale.beyond(self.levels, upward=True)
        if not sure or progress < 0:
            wanted |= self.scale.beyond(self.levels, upward=False)
        if not wanted:
            raise StudyError(
                f"solve: the expression does not clearly cross {self.goal} between the levels "
                f"{self.levels[first]:g} and {self.levels[last]:g}, where it is off by "
                f"{self.gaps[first]:+.3g} and {self.gaps[last]:+.3g}. "
                "Widen bounds=, or add replicates."
            )
        return wanted

    def crossing(self, gaps: Array) -> float:
        """Return where a line or parabola, fitted to `gaps` in the window, is zero."""
        window = self.window()
        assert window is not None
        logarithmic = self.scale.logarithmic
        x = np.log(self.levels[window]) if logarithmic else self.levels[window]
        if not np.isfinite(gaps[window]).all():
            return math.nan
        degree = 2 if len(window) > 3 else 1
        roots = Polynomial.fit(x, gaps[window], degree).roots()
        roots = roots[roots.imag == 0].real
        if not roots.size:
            return math.nan
        nearest = roots[np.abs(roots - x.mean()).argmin()]
        return float(np.exp(nearest) if logarithmic else nearest)

    def size(self, crossing: float, *, above: bool) -> float:
        """Return the nearest level that may be tried, on one side of the crossing."""
        window = self.window()
        assert window is not None
        if math.isnan(crossing) or self.scale.step is None:
            return crossing
        # The fit may stray past an end of the window, but there the target is clearly met or not.
        margin = self.scale.step / 2
        inside = np.clip(
            crossing, self.levels[window[0]] + margin, self.levels[window[-1]] - margin
        )
        return self.scale.rounded(float(inside), math.ceil if above else math.floor)
