"""Users' metrics: plain functions, called on each cell and on each of its half-samples."""

import itertools
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from simkit._analysis.summary.cells import Cells, describe
from simkit._analysis.uncertainty.custom_traits import Arguments, examine
from simkit._analysis.uncertainty.halves import HALVES, Array, half_samples, size_factor
from simkit._analysis.uncertainty.order import SCORES
from simkit._spec.errors import StudyError
from simkit._spec.whole_floats import explain_whole_floats


class Computed(NamedTuple):
    """A user's metric, by cell and then its `own` dimensions."""

    own: tuple[str, ...]
    value: Array
    halves: Array
    traits: Array
    limits: Array | None
    """As in `order`, if any element has them."""


@dataclass(frozen=True)
class Custom:
    """A user's metric, with what it is given."""

    name: str
    function: Callable[..., Any]
    inputs: dict[str, Array]
    """For each variable that it names, whether each cell has that."""
    factors: tuple[str, ...]
    levels: Mapping[str, Mapping[Any, object]]

    def compute(self, cells: Cells, where: Array) -> Computed:
        """Return the metric in some cells, and NaN in the others."""
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            return self._compute(cells, where)

    def _compute(self, cells: Cells, where: Array) -> Computed:
        random = any(map(cells.varies, self.inputs))
        chosen = np.flatnonzero(where & (cells.completed_count > 0) if random else where)
        distinct, inverse = cells.distinct(chosen, [*self.inputs, *self.factors])
        each = [self._in_cell(cells, cell) for cell in distinct]
        shapes = {rows.shape[1:] for rows in each}
        if len(shapes) > 1:
            raise StudyError(
                f"Metric {self.name!r} must return one shape in every cell, but returned "
                f"{' and '.join(map(str, sorted(shapes)[:2]))}. It should reduce over replicates."
            )
        shape = shapes.pop() if shapes else ()
        own = self._dims_of(cells, shape)
        rows = np.full((HALVES + 2, cells.size, *shape), np.nan)
        if each:
            rows[:, chosen] = np.stack(each, axis=1)[:, inverse]
        factor = size_factor(rows[0], rows[1])
        value, halves = rows[0], rows[2:] * factor
        traits, limits = np.zeros(value.shape, np.uint8), None
        if random and each:
            found, ends = examine(
                value[distinct],
                halves[:, distinct],
                lambda index: self._arguments(cells, distinct[index]),
                counts=cells.completed_count[distinct],
                regular=(cells.blocks[distinct] == 0) & (factor == 1),
            )
            traits[chosen] = found[inverse]
            if ends is not None:
                limits = np.full((2, len(SCORES), *value.shape), np.nan)
                limits[:, :, chosen] = ends[:, :, inverse]
        return Computed(own, value, halves, traits, limits)

    def _levels_in(self, cells: Cells, cell: int) -> dict[str, Any]:
        labels = cells.labels(cell)
        return {f: self.levels.get(f, {}).get(labels[f], labels[f]) for f in self.factors}

    def _arguments(self, cells: Cells, cell: int) -> Arguments:
        levels = self._levels_in(cells, cell)
        varying, fixed = {}, {}
        for name, available in self.inputs.items():
            if available[cell]:
                values = cells.take(cells.replicates.variables[name], np.array([cell]))[0]
                if cells.varies(name):
                    varying[name] = values[cells.completed[cell]]
                else:
                    fixed[name] = values
        return Arguments(
            lambda **arrays: self._as_numbers(self.function(**arrays, **levels)), varying, fixed
        )

    def _in_cell(self, cells: Cells, cell: int) -> Array:
        """Return the metric on all the replicates, on all of them twice, and on each half."""
        arguments = self._arguments(cells, cell)
        on, varying = arguments.on, arguments.varying
        completed = np.flatnonzero(cells.completed[cell])
        everything = np.arange(len(completed))
        try:
            value = on(everything)
        except StudyError:
            raise
        except Exception as error:
            labels = cells.labels(cell)
            place = f" at {describe(labels)}" if labels else ""
            message = f"Metric {self.name!r} raised {type(error).__name__}{place}: {error}"
            explanation = explain_whole_floats(error, self._levels_in(cells, cell))
            raise StudyError(f"{message}\n{explanation}".rstrip()) from error
        self._dims_of(cells, value.shape)
        rows = np.full((HALVES + 2, *value.shape), np.nan if varying else value)
        rows[0] = value
        if varying and len(completed) > 1:
            halves = half_samples(completed, int(cells.blocks[cell]))
            for row, positions in enumerate(itertools.chain([np.tile(everything, 2)], halves), 1):
                try:
                    rows[row] = on(positions) if len(positions) else np.nan
                except Exception:  # Too few replicates for it, say. The error allows for gaps.
                    continue
        return rows

    def _as_numbers(self, result: object) -> Array:
        array = np.asarray(result)
        if array.dtype.kind not in "biuf":
            raise StudyError(
                f"Metric {self.name!r} must return a number or an array of numbers, but returned "
                f"{result!r:.60}."
            )
        return array.astype(float)

    def _dims_of(self, cells: Cells, shape: tuple[int, ...]) -> tuple[str, ...]:
        """Return the dimensions of an input that a result of this shape must be over."""
        if not shape:
            return ()
        for name in sorted(self.inputs, key=lambda name: not cells.varies(name)):
            own = cells.own_sizes(name)
            choices = itertools.combinations(own, len(shape))
            fits = [dims for dims in choices if tuple(own[dim] for dim in dims) == shape]
            if len(fits) == 1:
                return fits[0]
        sizes = {name: own for name in self.inputs if (own := cells.own_sizes(name))}
        expected = f"a number or an array with the dimensions in {sizes}" if sizes else "a number"
        raise StudyError(
            f"Metric {self.name!r} must return {expected}, but returned shape {shape}. "
            "It should reduce over the replicates, which are the first axis."
        )
