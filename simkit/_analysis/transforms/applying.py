"""Adds what a transform makes in each cell to a record."""

import dataclasses
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from simkit._analysis.summary.availability import Availability
from simkit._analysis.summary.calling.arguments import Levels, place_of
from simkit._analysis.summary.cells import Cells
from simkit._analysis.summary.parts import Part, PartMaker
from simkit._analysis.transforms.bound_function import BoundFunction
from simkit._analysis.transforms.calling import outputs_made
from simkit._analysis.transforms.placing import placed
from simkit._analysis.uncertainty.arrays import Array
from simkit._spec.about import About
from simkit._spec.errors import StudyError
from simkit._spec.names import level_dimension, name_mistake
from simkit._spec.outputs.nominal import declared_level
from simkit._spec.outputs.text_outputs import is_text, with_categories_first
from simkit._spec.reading.text import is_text_type, text_of
from simkit._spec.record import Record
from simkit._spec.roles import TRANSFORM


class Transformed(NamedTuple):
    """A record after a transform, and what a reader should know of that."""

    record: Record
    notes: list[str]


def transformed(record: Record, transform: Callable[..., Any], levels: Levels) -> Transformed:
    """Return a record with the outputs that a transform makes, in place of any of their names."""
    cells = Cells.of(record)
    availability = Availability(record, cells)
    bound = BoundFunction(transform, TRANSFORM, "The transform", availability, levels)
    parts_of: dict[str, list[Part]] = {}
    maker = PartMaker(cells)
    set_of_cell = np.full(cells.size, -1)
    skipped = cells.completed_count > 0
    for number, copies in enumerate(bound.sets_of_copies()):
        skipped[copies] = False
        earlier = [name for name, flags in record.added.items() if flags.values.flat[copies[0]]]
        for rows, made in outputs_made(bound, copies[0], earlier):
            for name, values in made.items():
                gap = "" if values.dtype.kind == "U" else np.nan
                parts_of.setdefault(name, []).append(maker.part(copies, rows, values, gap))
                set_of_cell[copies] = number

    replicates, returned = record.replicates.copy(), record.returned.copy()
    added, partly_made = dict(record.added), []
    for name, parts in parts_of.items():
        _check_name(name, record)
        replicates[name], returned[name], inner = placed(name, parts, bound)
        new_labels = {dim: np.arange(size) for dim, size in inner.items() if dim not in replicates}
        replicates = replicates.assign_coords(new_labels)
        returned = returned.assign_coords(new_labels)
        is_made, had_it = _cells_of(parts, cells), _cells_with(name, availability)
        added[name] = cells.variable(is_made & ~had_it) | added.get(name, False)
        if (had_it & ~is_made & (cells.completed_count > 0)).any():
            partly_made.append(name)
    about = _with_sources(record.about, parts_of, partly_made, [*bound.inputs, *bound.factors])
    if "lower" in parts_of:
        about["transform_level"] = declared_level(transform, about["factors"])
    result = dataclasses.replace(
        record,
        replicates=replicates,
        returned=returned,
        series=cells.series_told_apart(set_of_cell),
        about=about,
        added=added,
    )
    return Transformed(result, _on_two_scales(parts_of, skipped, bound))


def _on_two_scales(made: Collection[str], skipped: Array, transform: BoundFunction) -> list[str]:
    """Name the outputs that a transform remakes from themselves, but cannot in every cell."""
    cells, notes = transform.cells, []
    for name in (name for name in transform.required if name in made):
        unchanged = np.flatnonzero(skipped & _cells_with(name, transform.availability))
        if unchanged.size:
            notes.append(
                f"The transform replaces {name!r}, but not where one of its other inputs is "
                f"missing, as{place_of(cells, unchanged[0])}. The values may thus be on two "
                "scales. To replace them all, give those other parameters the default None."
            )
    return notes


def with_listed_categories(record: Record, coords: Mapping[str, Sequence[Any]]) -> Record:
    """Give the text that a transform made the categories that `coords` lists, before any others."""
    listed = {}
    for name in record.added:
        variable = record.replicates.variables[name]
        if is_text(variable) and level_dimension(name) in coords:
            labels = coords[level_dimension(name)]
            first = [text_of(x) if is_text_type(type(x)) else str(x) for x in labels]
            listed[name] = with_categories_first(variable, first)
    if not listed:
        return record
    return dataclasses.replace(record, replicates=record.replicates.assign(listed))


def _check_name(name: str, record: Record) -> None:
    if mistake := name_mistake(name, "output"):
        raise StudyError(f"In the transform, {mistake}")
    if name in record.replicates.variables and name not in record.returned.data_vars:
        raise StudyError(
            f"In the transform, the output {name!r} has the name of a factor, dimension or known "
            "value. Rename it."
        )


def _cells_of(parts: list[Part], cells: Cells) -> Array:
    return np.isin(np.arange(cells.size), np.concatenate([part.cells for part in parts]))


def _cells_with(name: str, availability: Availability) -> Array:
    if name not in availability.outputs:
        return np.zeros(availability.cells.size, bool)
    return availability.by_cell([name])[name]


def _with_sources(
    about: About, made: Collection[str], partly_made: Collection[str], named: list[str]
) -> About:
    """Record what some outputs were made from, directly or through those of an earlier transform.

    Those that are only `partly_made` keep their earlier sources too, since some cells do.
    """
    earlier, unfollowed = about.get("transform_uses", {}), set(about.get("unfollowed", ()))
    uses, still_unfollowed = dict(earlier), unfollowed - set(made)
    for name in made:
        sources = [*named, name] if name in partly_made else named
        indirect = [each for source in sources for each in earlier.get(source, ())]
        uses[name] = list(dict.fromkeys([*named, *indirect]))
        if unfollowed.intersection(sources):
            still_unfollowed.add(name)
    about = about | {"transform_uses": uses}
    return about | {"unfollowed": sorted(still_unfollowed)} if unfollowed else about
