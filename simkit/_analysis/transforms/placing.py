"""Lays out one of a transform's outputs, made cell by cell, as the variables of a record."""

import functools
from typing import NamedTuple

import numpy as np
import xarray as xr

from simkit._analysis.summary.cells import Cells
from simkit._analysis.summary.parts import Filler, Part
from simkit._analysis.transforms.bound_function import BoundFunction
from simkit._analysis.transforms.comparisons import is_null
from simkit._analysis.uncertainty.arrays import Array
from simkit._spec.errors import StudyError
from simkit._spec.names import level_dimension
from simkit._spec.outputs.text_outputs import categories_of, text_variable
from simkit._spec.outputs.volatile import is_volatile, producers_by_block, volatile_attributes
from simkit._spec.reading.text import check_categories, positions_among, text_is_mixed


class Placed(NamedTuple):
    """An output's variables in `Record.replicates` and `Record.returned`, and its own sizes."""

    values: xr.Variable
    returned: xr.Variable
    inner: dict[str, int]


def placed(name: str, parts: list[Part], transform: BoundFunction) -> Placed:
    """Return a made output. Other cells keep any output of that name that they have."""
    cells = transform.cells
    inner = _dimensions_of(name, parts, transform)
    categories = _categories_of(name, parts, cells)
    encode = np.asarray if categories is None else functools.partial(_coded, categories=categories)
    slab_of = functools.partial(_slab_of, cells, name, inner, Filler(parts, encode))
    variable = cells.made_by(slab_of, inner, float)
    if categories is not None:
        variable = text_variable(variable.dims, variable.data, categories)
    returned = np.zeros((cells.size, *inner.values()), bool)
    if name in cells.outputs:
        returned[...] = cells.flat(transform.availability.present[name])
    has_inputs = _where_inputs_exist(inner, transform)
    is_made = np.concatenate([part.cells for part in parts])
    returned[is_made] = False if categories else has_inputs[is_made]
    for part in parts:
        # A term that an estimator does not have arrives as NaN, and stays absent.
        if not returned[part.cells].all():
            returned[part.cells] |= ~is_null(part.values[:]).all(axis=0)
    # What is made from a timing is one too, and a block may share it likewise.
    for source in transform.inputs:
        if is_volatile(attributes := cells.replicates.variables[source].attrs):
            variable.attrs |= volatile_attributes(producers_by_block(attributes))
    return Placed(variable, cells.variable(returned, inner), inner)


def _slab_of(
    cells: Cells, name: str, inner: dict[str, int], filler: Filler, chosen: Array, rows: slice
) -> Array:
    """Return some replicates of a made output, laid over any that were stored under its name."""
    values = np.full((len(chosen), rows.stop - rows.start, *inner.values()), np.nan)
    if name in cells.outputs:
        values[...] = cells.take(cells.numbers(name), chosen, rows)
    return filler.filled(values, chosen, rows)


def _dimensions_of(name: str, parts: list[Part], transform: BoundFunction) -> dict[str, int]:
    """Return a made output's own dimensions: those of an input of its shape, or new ones."""
    cells = transform.cells
    shapes = {part.values.shape[1:] for part in parts}
    if name in cells.outputs:
        shapes.add(tuple(cells.inner_sizes(name).values()))
    if len(shapes) > 1:
        one, other, *_ = sorted(shapes)
        raise StudyError(
            f"The transform's {name!r} must have one shape on every replicate of every "
            f"estimator, but has {one} and {other}."
        )
    (shape,) = shapes
    if name in cells.outputs:
        return cells.inner_sizes(name)
    for source in sorted(transform.inputs, key=cells.varies, reverse=True):
        if tuple(cells.inner_sizes(source).values()) == shape:
            return cells.inner_sizes(source)
    return {f"{name}_dim_{axis}": size for axis, size in enumerate(shape)}


def _categories_of(name: str, parts: list[Part], cells: Cells) -> list[str] | None:
    """Return the categories of a made output, after any that it had. None if it holds numbers."""
    is_text = {part.values.dtype.kind == "U" for part in parts}
    if name in cells.outputs:
        is_text.add(cells.is_text(name))
    if not any(is_text):
        return None
    title = f"The output {name!r}, as the transform leaves it,"
    if not all(is_text):
        raise text_is_mixed(title, "text", "numbers")
    if level_dimension(name) in {*cells.replicates.variables, *cells.replicates.sizes}:
        raise StudyError(
            f"The transform's text {name!r} needs the name {level_dimension(name)!r} for its "
            "categories, but that is taken. Rename one of the two."
        )
    earlier = categories_of(cells.replicates.variables[name]) if name in cells.outputs else []
    made = {text for part in parts for text in np.unique(part.values[:]).tolist()}
    categories = [*earlier, *sorted(made - {"", *earlier})]
    check_categories(categories, title)
    return categories


def _coded(text: Array, categories: list[str]) -> Array:
    """Return positions among the categories, with NaN for the empty text, which marks a gap."""
    codes = np.full(text.shape, np.nan)
    codes[text != ""] = positions_among(categories, text[text != ""].tolist())
    return codes


def _where_inputs_exist(inner: dict[str, int], transform: BoundFunction) -> Array:
    """Return, by cell and along some dimensions, where all the required inputs exist."""
    cells = transform.cells
    if not all(dim in cells.replicates.sizes for dim in inner):
        return np.ones((cells.size, *inner.values()), bool)
    return transform.availability.defined(transform.required, tuple(inner))
