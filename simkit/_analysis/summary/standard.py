"""The built-in measures, from sums, for many cells at once."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from simkit import metrics as builtin
from simkit._analysis.summary.cells import Cells
from simkit._analysis.summary.portions import Portion, portions
from simkit._analysis.uncertainty.arrays import Array, with_gaps_filled, with_trailing_axes
from simkit._analysis.uncertainty.halves import HALVES
from simkit._analysis.uncertainty.spread import Skew
from simkit._analysis.uncertainty.terms import Estimate, Stretch, Terms
from simkit._analysis.uncertainty.traits import Trait, has, marked
from simkit._spec.errors import StudyError
from simkit._spec.names import level_dimension
from simkit.metrics import RECIPES, Recipe

_PLAIN_MEANS = ("mean", "bias", "relative_bias", "width")
_ROOTS = ("empirical_se", "rmse", "model_se")
_RELATIVE = ("relative_bias", "model_se_error")

SHARE = "share"
"""The measure of a text output: the share of the replicates in each of its categories."""
_RECIPES = RECIPES | {
    SHARE: Recipe(
        lambda output, category: (output == category,), lambda count, mean: mean, "binomial"
    )
}


class Details(NamedTuple):
    """What intervals need to know of a measure, beyond its value and MCSE."""

    halves: Array
    uncorrected: Array
    """Its value without corrections for the count, such as the divisor R - 1."""
    event_size: Array
    """How far one replicate moves it if its terms take only two values, and else 0."""


@dataclass(frozen=True)
class Standard:
    """A built-in measure bound to stored variables. It is plain data, so that it can be saved."""

    measure: str
    inputs: dict[str, str]
    """The variable or factor for each parameter."""
    options: dict[str, float]

    @property
    def averaged_over(self) -> str:
        """The name of the count of replicates that the measure averages over."""
        return "attempted" if "status" in self.inputs else "completed"

    @property
    def is_proportion(self) -> bool:
        """Whether it is a share of the replicates."""
        return _RECIPES[self.measure].error == "binomial"

    @property
    def is_plain_mean(self) -> bool:
        """Whether it is a mean of terms that are linear in the outputs."""
        return self.measure in _PLAIN_MEANS

    @property
    def is_root(self) -> bool:
        """Whether it is the square root of a mean."""
        return self.measure in _ROOTS

    def inner_sizes(self, cells: Cells) -> dict[str, int]:
        """Return the measure's inner dimensions, which are those of its widest input."""
        if self.measure == SHARE:
            # The categories come first, since a large cell is split along its first dimension.
            dim = level_dimension(self.inputs["output"])
            return {dim: cells.size_of(dim), **cells.inner_sizes(self.inputs["output"])}
        sizes_of = {name: cells.inner_sizes(name) for name in self.inputs.values()}
        widest = max(sizes_of, key=lambda name: len(sizes_of[name]))
        for name, sizes in sizes_of.items():
            matches_by_name = sizes.keys() <= sizes_of[widest].keys()
            matches_by_shape = list(sizes.values()) == list(sizes_of[widest].values())
            if not matches_by_name and not matches_by_shape:
                raise StudyError(
                    f"{self.measure} needs {widest!r} and {name!r} to have the same shape, "
                    f"but they have {sizes_of[widest]} and {sizes}."
                )
        return sizes_of[widest]

    def _shape(self, cells: Cells) -> tuple[int, ...]:
        return (cells.size, *self.inner_sizes(cells).values())

    def summarise(self, cells: Cells, where: Array) -> Estimate:
        """Return the measure, its MCSE and its traits, by cell. Cells outside `where` are NaN."""
        value, mcse = np.full((2, *self._shape(cells)), np.nan)
        traits = np.zeros(value.shape, np.uint8)
        chosen = np.flatnonzero(where)
        distinct, copy_of = cells.distinct(chosen, self.inputs.values())
        with np.errstate(all="ignore"):
            for place, terms in self._terms(cells, distinct):
                value[place], mcse[place], traits[place] = terms.estimate()
        for result in (value, mcse, traits):
            result[chosen] = result[distinct[copy_of]]

        always_zero = (value == 0) & (mcse == 0)
        if always_zero.any() and self._has_units(cells):
            traits |= marked(always_zero, Trait.UNITS)
        heavy_tail = has(traits, Trait.HEAVY_TAIL)
        if heavy_tail.any() and self._is_of_shares(cells):
            traits |= marked(heavy_tail, Trait.SHARE)
        return Estimate(value, mcse, traits)

    def values(self, cells: Cells, where: Array) -> Array:
        """Return just the measure by cell, which is much quicker than to `summarise` it."""
        value = np.full(self._shape(cells), np.nan)
        chosen = np.flatnonzero(where)
        distinct, copy_of = cells.distinct(chosen, self.inputs.values())
        with np.errstate(all="ignore"):
            for place, terms in self._terms(cells, distinct):
                value[place] = terms.recipe.combine(terms.count, *terms.means)
        value[chosen] = value[distinct[copy_of]]
        return value

    def _is_of_shares(self, cells: Cells) -> bool:
        """Return whether the measure has the scale of its inputs, and those all lie in [0, 1]."""
        if self.measure in _RELATIVE:
            return False
        return not any(
            cells.anywhere(name, lambda values: (values < 0) | (values > 1))
            for name in filter(cells.varies, self.inputs.values())
        )

    def _has_units(self, cells: Cells) -> bool:
        """Return False for a proportion, or the mean of an output that may be an indicator."""
        if self.measure != "mean":
            return not self.is_proportion
        (name,) = self.inputs.values()
        return name == "estimate" or not is_indicator(cells, name)

    def details(self, cells: Cells, where: Array) -> Details:
        """Return the measure's details by cell, and its half-samples by half-sample and cell."""
        shape = self._shape(cells)
        halves = np.full((HALVES, *shape), np.nan)
        uncorrected, event_size = np.full((2, *shape), np.nan)
        with np.errstate(all="ignore"):
            for place, terms in self._terms(cells, np.flatnonzero(where)):
                halves[:, *place] = terms.on_halves()
                uncorrected[place] = terms.uncorrected()
                event_size[place] = terms.event_size()
        return Details(halves, uncorrected, event_size)

    def skew(self, cells: Cells, where: Array) -> Skew:
        """Return the measure's skewness by cell."""
        skew = Skew.unknown(self._shape(cells))
        with np.errstate(all="ignore"):
            for place, terms in self._terms(cells, np.flatnonzero(where)):
                skew.value[place], skew.error[place] = terms.skew()
        return skew

    def lacking(self, cells: Cells, where: Array) -> Array:
        """Return how many completed replicates lack an input of each element, by cell."""
        lacking = np.zeros(self._shape(cells), int)
        if any(cells.lacking(name) is not None for name in self.inputs.values()):
            completed = with_trailing_axes(cells.completed_count, lacking.ndim)
            with np.errstate(all="ignore"):
                for (portion, *part), terms in self._terms(cells, np.flatnonzero(where)):
                    lacking[portion, *part] = completed[portion] - terms.count
        return lacking

    def half_counts(self, cells: Cells, where: Array) -> Array:
        """Return the replicates behind each element by half-sample, on the scale of the whole."""
        counts = np.zeros((HALVES, *self._shape(cells)))
        with np.errstate(all="ignore"):
            for place, terms in self._terms(cells, np.flatnonzero(where)):
                counts[:, *place] = terms.half_counts()
        return counts

    def _terms(self, cells: Cells, chosen: Array) -> Iterator[tuple[tuple[Any, ...], Terms]]:
        """Yield places in the result, each with its terms, in portions of a modest size."""
        cells = cells.for_variables(self.inputs.values())
        recipe, inner = _RECIPES[self.measure], self.inner_sizes(cells)
        for portion in portions(cells, chosen, self.averaged_over, inner):
            blocks = int(cells.blocks[portion.chosen[0]])
            terms = Terms(recipe, functools.partial(self._stretches, portion), blocks)
            yield (portion.chosen, *portion.part), terms

    def _stretches(self, portion: Portion) -> Iterator[Stretch]:
        """Yield a portion's terms, a range of replicates at a time."""
        cells, recipe = portion.cells, _RECIPES[self.measure]
        varying = [parameter for parameter, name in self.inputs.items() if cells.varies(name)]
        first: _FirstUsed | None = None
        for rows, counted in portion.ranges():
            used, arguments = counted, self._arguments(portion, rows)
            for parameter, name in self.inputs.items():
                if cells.is_text(name):
                    used = used & (arguments[parameter] >= 0)
                elif (lacking := cells.lacking(name)) is not None:
                    used = used & ~portion.arranged(lacking, rows)
            # A recipe may measure its terms from the first replicate, so each range starts with it.
            led = used if first is None else _stacked(first.exists, used)
            for parameter in varying:
                if first is not None:
                    arguments[parameter] = _stacked(first.values[parameter], arguments[parameter])
                arguments[parameter] = with_gaps_filled(arguments[parameter], led)
            terms = recipe.terms(**arguments, **self.options)
            yield Stretch(tuple(term[-len(used) :] for term in terms), used, rows.start)
            if cells.is_lazy:
                values = {parameter: arguments[parameter][:1].copy() for parameter in varying}
                first = _FirstUsed(np.asarray(led.any(axis=0, keepdims=True)), values)

    def _arguments(self, portion: Portion, rows: slice) -> dict[str, Array]:
        """Return the arrays that the recipe takes."""
        cells = portion.cells
        variables = {parameter: cells.numbers(name) for parameter, name in self.inputs.items()}
        if self.measure == SHARE:
            dim = level_dimension(self.inputs["output"])
            variables["category"] = xr.Variable(dim, np.arange(cells.size_of(dim)))
        return {parameter: portion.arranged(each, rows) for parameter, each in variables.items()}


class _FirstUsed(NamedTuple):
    """The first replicate that each element of a portion uses, if one has been read yet."""

    exists: Array
    values: dict[str, Array]


def _stacked(first: Array, rest: Array) -> Array:
    """Join two arrays along the first axis, and broadcast them along the others."""
    shape = np.broadcast_shapes(first.shape[1:], rest.shape[1:])
    return np.concatenate([np.broadcast_to(each, (len(each), *shape)) for each in (first, rest)])


def is_indicator(cells: Cells, name: str) -> bool:
    """Return whether an output is 0 or 1 wherever it is a number."""
    return not cells.anywhere(
        name, lambda values: (values != 0) & (values != 1) & ~np.isnan(values)
    )


def measure_name(quantity: object) -> str | None:
    """Return the name of a function of `sk.metrics`, or of a partial of one. Otherwise None."""
    function = quantity.func if isinstance(quantity, functools.partial) else quantity
    return next((name for name in builtin.__all__ if getattr(builtin, name) is function), None)
