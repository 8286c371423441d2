"""Calls a transform on one cell's replicates, and checks what it returns."""

import contextlib
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from simkit._analysis.summary.calling.arguments import gaps_in, place_of
from simkit._analysis.transforms.bound_function import BoundFunction
from simkit._analysis.transforms.comparisons import Arrays
from simkit._analysis.transforms.lacking import with_lacking_marked, with_nan_passed_on
from simkit._analysis.uncertainty.arrays import Array
from simkit._spec.errors import StudyError
from simkit._spec.reading.text import as_array, as_categories

_REPLICATES_REPEATED = 16
_EXAMPLES = 64
_ROUNDING = 1e-9
"""The relative difference that vectorised arithmetic may make between a whole and its part."""


class _Given(NamedTuple):
    """What a transform gets of some completed replicates, and the gaps of the inputs with any."""

    per_replicate: Arrays
    fixed: Arrays
    lacking: Arrays
    length: int

    @classmethod
    def of(cls, transform: BoundFunction, cell: int, rows: slice) -> "_Given":
        per_replicate, fixed = transform.inputs_in(cell, rows)
        lacking = gaps_in(transform.cells, per_replicate, cell, rows)
        count = np.count_nonzero(transform.cells.completed_in(cell, rows))
        return cls(per_replicate, fixed, lacking, int(count))

    def _gaps(self, name: str) -> Array:
        return self.lacking.get(name, np.zeros(self.per_replicate[name].shape, bool))

    def followed_by(self, other: "_Given") -> "_Given":
        return _Given(
            {
                name: np.concatenate([values, other.per_replicate[name]])
                for name, values in self.per_replicate.items()
            },
            self.fixed,
            {
                name: np.concatenate([self._gaps(name), other._gaps(name)])
                for name in self.lacking | other.lacking
            },
            self.length + other.length,
        )

    def examples(self) -> "_Given":
        """Return the first few replicates, and the first that has each term of each input."""
        with_terms = [gaps.argmin(axis=0).ravel() for gaps in self.lacking.values()]
        rows = np.unique(np.concatenate([np.arange(min(self.length, _EXAMPLES)), *with_terms]))
        per_replicate = {name: values[rows] for name, values in self.per_replicate.items()}
        lacking = {name: gaps[rows] for name, gaps in self.lacking.items() if gaps[rows].any()}
        return _Given(per_replicate, self.fixed, lacking, len(rows))


def outputs_made(
    transform: BoundFunction, cell: int, added_earlier: Collection[str]
) -> Iterator[tuple[slice, Arrays]]:
    """Yield ranges of one cell's replicates, with what a transform makes of the completed ones.

    `added_earlier` are the outputs that the cell has only from an earlier transform. One that this
    transform can do without, and then makes itself, is kept from it. So `sk.wald` does not take
    limits of another level for the estimator's own.
    """
    ranges = transform.ranges_in(cell)
    # Other replicates stand in for the gaps, and a range by itself may have none that can.
    examples = _examples(transform, cell, ranges) if len(ranges) > 1 else None
    for rows in ranges:
        own = _Given.of(transform, cell, rows)
        if own.length:
            given = own if examples is None else examples.followed_by(own)
            made = _made_of(given, transform, cell, added_earlier)
            yield rows, {name: values[-own.length :] for name, values in made.items()}


def _examples(transform: BoundFunction, cell: int, ranges: list[slice]) -> _Given | None:
    """Return `_Given.examples` of a whole cell, reading no further than it takes."""
    examples = None
    for rows in ranges:
        given = _Given.of(transform, cell, rows)
        if given.length:
            examples = (given if examples is None else examples.followed_by(given)).examples()
            if not any(gaps.all(axis=0).any() for gaps in examples.lacking.values()):
                break
    return examples


def _made_of(
    given: _Given, transform: BoundFunction, cell: int, added_earlier: Collection[str]
) -> Arrays:
    per_replicate, fixed = given.per_replicate, given.fixed

    def make(inputs: Arrays) -> Arrays:
        return _checked_call(transform, cell, inputs, fixed, given.length)

    def without(names: Collection[str]) -> Arrays:
        return {name: values for name, values in per_replicate.items() if name not in names}

    optional = (per_replicate.keys() & added_earlier) - set(transform.required)
    if optional:
        with contextlib.suppress(StudyError):  # It needs them after all.
            per_replicate = without(optional & make(without(optional)).keys())
    made = make(per_replicate)
    if lacking := {name: gaps for name, gaps in given.lacking.items() if name in per_replicate}:
        made = with_lacking_marked(made, per_replicate, lacking, make)
    return with_nan_passed_on(made, per_replicate, lacking, fixed, make)


def _checked_call(
    transform: BoundFunction, cell: int, per_replicate: Arrays, fixed: Arrays, count: int
) -> Arrays:
    """Return what a transform makes of the inputs of `count` replicates.

    Errors are found by resampling replicates, which is right only if each made value comes from its
    own replicate alone. So the transform is called again on a few of them, and has to agree.
    """
    place = place_of(transform.cells, cell)

    def on(rows: Array) -> Arrays:
        arrays = {name: values[rows] for name, values in per_replicate.items()}
        return _as_outputs(transform.call(cell, arrays | fixed), len(rows), place)

    every = np.arange(count)
    few = every[::-2][:_REPLICATES_REPEATED]
    made, again = on(every), on(few)
    for name, values in made.items():
        if name not in again or not _agree(values[few], again[name]):
            raise StudyError(
                f"The transform gives another {name!r}{place} when it gets only some of the "
                "replicates. It must make each replicate's outputs from that replicate alone, and "
                "draw nothing. Compute what combines replicates in a metric."
            )
    return made


def _as_outputs(result: object, count: int, place: str) -> Arrays:
    """Return a transform's result as arrays of floats or text, with a row for each replicate."""
    if callable(result):
        raise StudyError(
            "The transform returned a function. If it makes transforms, call it, as in "
            "transform=sk.wald()."
        )
    if not isinstance(result, Mapping):
        raise StudyError(
            'The transform must return a dict of arrays, such as {"z": estimate / se}, but '
            f"returned {type(result).__name__}{place}."
        )
    made = {}
    for name, value in result.items():
        made[name] = _numbers_or_text(value, f"The transform's {name!r}", place)
        if made[name].shape[:1] != (count,):
            raise StudyError(
                f"The transform's {name!r} needs a row for each of the {count} replicates{place}, "
                f"but has shape {made[name].shape}. What reduces over replicates is a metric."
            )
    return made


def _numbers_or_text(value: object, title: str, place: str) -> Array:
    array = as_array(value)
    if array.dtype.kind in "biuf":
        return array.astype(float)
    text = as_categories(array, title)
    if text is None:
        raise StudyError(f"{title} must hold numbers or text, but is {value!r:.60}{place}.")
    codes, categories = text
    return np.asarray(np.array(categories)[codes.astype(int)])


def _agree(first: Array, second: Array) -> bool:
    if first.shape != second.shape:
        return False
    is_equal = np.array_equal(first, second)
    if is_equal or "U" in (first.dtype.kind, second.dtype.kind):
        return is_equal
    scale = np.abs(first[np.isfinite(first)]).max(initial=0)
    return bool(np.allclose(first, second, rtol=0, atol=_ROUNDING * scale, equal_nan=True))
