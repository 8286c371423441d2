"""The built-in measures, from sums, for many cells at once."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from simkit._analysis.summary.cells import Cells
from simkit._analysis.uncertainty.halves import HALVES, Array
from simkit._analysis.uncertainty.terms import Terms
from simkit._analysis.uncertainty.traits import Trait, has, marked
from simkit._spec.errors import StudyError
from simkit.metrics import RECIPES

_BLOCK = 2**16
"""Values handled at once: few enough for the temporaries to stay in cache."""
_LARGEST_BLOCK = 2**21
"""A cell with more values than this is split along its outputs' first dimension."""


class Details(NamedTuple):
    """What intervals need to know of a measure, beyond its value and MCSE."""

    halves: Array
    uncorrected: Array
    """Its value without corrections for the count, such as the divisor R - 1."""
    event: Array
    """How far one replicate moves it if its terms take only two values, and else 0."""


@dataclass(frozen=True)
class Standard:
    """A built-in measure bound to stored variables. It is plain data, so that it can be saved."""

    measure: str
    inputs: dict[str, str]
    """The variable or factor for each parameter."""
    options: dict[str, float]

    @property
    def over(self) -> str:
        """The count of replicates that the measure averages over."""
        return "attempted" if "status" in self.inputs else "completed"

    def own_sizes(self, cells: Cells) -> dict[str, int]:
        """Return the measure's dimensions beyond the cell's: those of its widest input."""
        each = {name: cells.own_sizes(name) for name in self.inputs.values()}
        widest = max(each, key=lambda name: len(each[name]))
        for name, own in each.items():
            if not (
                own.keys() <= each[widest].keys() or [*own.values()] == [*each[widest].values()]
            ):
                raise StudyError(
                    f"{self.measure} needs {widest!r} and {name!r} to have the same shape, "
                    f"but they have {each[widest]} and {own}."
                )
        return each[widest]

    def summarise(self, cells: Cells, where: Array) -> tuple[Array, Array, Array]:
        """Return the measure, its MCSE and its traits, by cell. Cells outside `where` are NaN."""
        value, mcse = np.full((2, cells.size, *self.own_sizes(cells).values()), np.nan)
        traits = np.zeros(value.shape, np.uint8)
        chosen = np.flatnonzero(where)
        distinct, inverse = cells.distinct(chosen, self.inputs.values())
        with np.errstate(all="ignore"):
            for index, terms in self._terms(cells, distinct):
                value[index], mcse[index], traits[index] = terms.estimate()
        for each in (value, mcse, traits):
            each[chosen] = each[distinct[inverse]]
        if (zero := (value == 0) & (mcse == 0)).any() and self._has_units(cells):
            traits |= marked(zero, Trait.UNITS)
        if (heavy := has(traits, Trait.TAIL)).any() and self._of_shares(cells):
            traits |= marked(heavy, Trait.SHARE)
        return value, mcse, traits

    def _of_shares(self, cells: Cells) -> bool:
        """Return whether the measure has the scale of its inputs, and those all lie in [0, 1]."""
        inputs = [cells.replicates.variables[n] for n in self.inputs.values() if cells.varies(n)]
        return self.measure not in ("relative_bias", "model_se_error") and not any(
            (each.values < 0).any() or (each.values > 1).any() for each in inputs
        )

    def _has_units(self, cells: Cells) -> bool:
        """Return False for a proportion, or the mean of an output that may be an indicator."""
        if self.measure != "mean":
            return RECIPES[self.measure].error != "binomial"
        (name,) = self.inputs.values()
        values = cells.replicates.variables[name].values
        return name == "estimate" or bool((np.abs(values * (1 - values)) > 0).any())

    def details(self, cells: Cells, where: Array) -> Details:
        """Return the measure's details by cell, and its half-samples by half-sample and cell."""
        shape = (cells.size, *self.own_sizes(cells).values())
        found = Details(np.full((HALVES, *shape), np.nan), *np.full((2, *shape), np.nan))
        with np.errstate(all="ignore"):
            for index, terms in self._terms(cells, np.flatnonzero(where)):
                found.halves[:, *index] = terms.on_halves()
                found.uncorrected[index] = terms.uncorrected()
                found.event[index] = terms.event()
        return found

    def skews(self, cells: Cells, where: Array) -> Array:
        """Return the measure's skewness and the error of that, each by cell."""
        skews = np.full((2, cells.size, *self.own_sizes(cells).values()), np.nan)
        with np.errstate(all="ignore"):
            for index, terms in self._terms(cells, np.flatnonzero(where)):
                skews[:, *index] = terms.skew()
        return skews

    def _terms(self, cells: Cells, chosen: Array) -> Iterator[tuple[tuple[Any, ...], Terms]]:
        """Yield places in the result, each with its terms."""
        own = self.own_sizes(cells)
        counted = cells.counted(self.over)
        chosen = np.intersect1d(chosen, np.flatnonzero(counted.any(axis=1)))
        per_cell = max(1, counted.shape[1] * math.prod(own.values()))
        parts: list[tuple[slice, ...]] = [()]
        if own and per_cell > _LARGEST_BLOCK:
            length = next(iter(own.values()))
            stride = max(1, length * _LARGEST_BLOCK // per_cell)
            parts = [(slice(start, start + stride),) for start in range(0, length, stride)]
        together = max(1, _BLOCK // per_cell)
        recipe = RECIPES[self.measure]
        for some in _portions(chosen, cells.blocks, together):
            used = counted[some].T
            if not used[-1].any():
                used = used[: np.flatnonzero(used.any(axis=1))[-1] + 1]
            for part in parts:
                arguments = {
                    parameter: _fetch(cells, name, some, used, own, part)
                    for parameter, name in self.inputs.items()
                }
                terms = recipe.terms(**arguments, **self.options)
                spread_out = used.reshape(used.shape + (1,) * len(own))
                yield (some, *part), Terms(recipe, terms, spread_out, int(cells.blocks[some[0]]))


def _portions(chosen: Array, blocks: Array, most: int) -> Iterator[Array]:
    """Yield the chosen cells, at most `most` at a time, and only ones with as many blocks."""
    for count in np.unique(blocks[chosen]):
        alike = chosen[blocks[chosen] == count]
        for start in range(0, len(alike), most):
            yield alike[start : start + most]


def _fetch(
    cells: Cells, name: str, some: Array, used: Array, own: dict[str, int], part: tuple[slice, ...]
) -> Array:
    """Return a variable by replicate, cell and the measure's own dimensions, ready to broadcast."""
    variable = cells.replicates.variables[name]
    mine = list(cells.own_sizes(name))
    places = [list(own).index(d) for d in mine] if set(mine) <= set(own) else list(range(len(own)))
    if part and 0 in places:
        variable = variable.isel({mine[places.index(0)]: part[0]})
    values = cells.take(variable, some)
    values = values.swapaxes(0, 1)[: len(used)] if cells.varies(name) else values[None]
    if cells.varies(name) and not used.all():
        # The gaps get a completed replicate's values, which are finite and of the right size.
        filler = values[used.argmax(axis=0), np.arange(len(some))]
        values = np.where(used.reshape(used.shape + (1,) * len(mine)), values, filler)
    values = values.reshape(values.shape + (1,) * (len(own) - len(mine)))
    return np.moveaxis(values, range(2, 2 + len(mine)), [2 + place for place in places])
