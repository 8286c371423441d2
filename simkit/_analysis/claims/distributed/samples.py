"""The cells of a claim about a distribution: one for each distinct sample and law."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import xarray as xr

from simkit._analysis.claims.naming import CellNames, cell_names, joined, labels_of
from simkit._analysis.claims.selecting import labels_selected, refuse_no_cells
from simkit._analysis.expressions.calling import UnknownName
from simkit._analysis.expressions.variants import Variants
from simkit._analysis.laws.by_cell import LawByCell
from simkit._analysis.lazy import BYTES_TO_WORK_ON_A_VALUE, broadcast, require_memory
from simkit._analysis.scenarios.arrays import selectable
from simkit._analysis.summary.availability import Availability
from simkit._analysis.summary.calling.arguments import of_completed, place_of
from simkit._analysis.summary.cells import Cells
from simkit._analysis.summary.ownership import distinct_positions
from simkit._analysis.uncertainty.arrays import Array, positions_by_key
from simkit._spec.declaring.claim import Claim
from simkit._spec.errors import StudyError, did_you_mean
from simkit._spec.record import Record
from simkit._spec.stating.missing import next_step

_VALUES_HELD = 2**24


class ClaimedSamples(NamedTuple):
    """Where a claim's samples are.

    Attributes
    ----------
    positions
        Of each sample, along the cell dimensions and then the output's own.
    cell, element
        The same, as a flat cell number and a flat position within the output.
    skipped
        How many selected cells lack the output, or a known value of the law.
    """

    output: str
    law: LawByCell
    positions: Array
    cell: Array
    element: Array
    names: CellNames
    skipped: int


def samples_of(claim: Claim, variants: Variants, record: Record) -> ClaimedSamples:
    """Find the selected cells that have a claim's output and its law, without their copies."""
    cells, output = variants.cells, str(claim.left)
    _check_output(claim, cells)
    inner = tuple(cells.inner_sizes(output))
    has_output = cells.variable(Availability(record, cells).defined([output], inner), inner)
    coords = cells.replicates[output].drop_vars("replicate", errors="ignore").coords
    template = selectable(xr.DataArray(has_output, coords))
    subject = f"Claim {claim.name!r}: its law"
    law = LawByCell(claim.right, subject, cells.replicates, template.sizes, variants.summary.levels)

    selected = _selected(claim, template)
    is_present = selected & has_output.values.ravel() & law.exists()
    present = template.copy(data=is_present.reshape(template.shape))
    laws = template.variable.copy(data=law.arguments.numbers.reshape(template.shape))
    contents = [cells.series.variable, cells.variable(cells.completed_count), laws]
    owned = variants.summary.ownership.owned(present, [output, *law.arguments.variables], contents)
    positions = distinct_positions(present, owned)
    if not positions.size:
        refuse_no_cells(claim)

    labels = labels_of(template, owned)
    every_name = np.array(joined(labels, template.size), object)
    skipped = len(set(every_name[selected]) - set(every_name[is_present]))
    cell, element = np.divmod(positions, template.size // cells.size)
    names = cell_names(labels, positions, "", variants)
    return ClaimedSamples(output, law, positions, cell, element, names, skipped)


def values_of(claim: Claim, samples: ClaimedSamples, cells: Cells) -> Iterator[Array]:
    """Yield each sample's values in the completed replicates. One read serves several elements."""
    variable = cells.numbers(samples.output)
    width = math.prod(cells.inner_sizes(samples.output).values())
    for of_cell in positions_by_key(samples.cell):
        cell, elements = samples.cell[of_cell[0]], samples.element[of_cell]
        count = int(cells.completed_count[cell])
        if cells.is_lazy:
            require_memory(
                BYTES_TO_WORK_ON_A_VALUE * count,
                f"Claim {claim.name!r} sorts the replicates{place_of(cells, cell)}, which",
                "Make a claim about a few probabilities, or use a machine with more memory.",
            )
        at_once = max(1, _VALUES_HELD // max(1, count))
        for start in range(0, len(elements), at_once):
            chosen = elements[start : start + at_once]
            parts = [
                of_completed(cells, variable, cell, rows).reshape(-1, width)[:, chosen]
                for rows in cells.ranges_of(np.array([cell]), width)
            ]
            yield from np.concatenate(parts).T


def _check_output(claim: Claim, cells: Cells) -> None:
    """Refuse an output that is not a number in each replicate."""
    output = str(claim.left)
    stored = [str(name) for name in cells.replicates.data_vars if name != "status"]
    outputs = list(filter(cells.varies, stored))
    if output not in outputs:
        raise UnknownName(
            f"Claim {claim.name!r} is about the output {output!r}, which the replicates do not "
            f"have.{next_step(output, outputs)} They have: {', '.join(outputs)}.",
            output,
        )
    if cells.is_text(output):
        raise StudyError(
            f"Claim {claim.name!r}: the output {output!r} is text, which has no distribution "
            "function. Make a claim about the shares of its categories, with sk.claims.equal."
        )


def _selected(claim: Claim, template: xr.DataArray) -> Array:
    """Return, by position, whether a claim's ``select`` keeps it."""
    selected = np.ones(template.size, bool)
    names = [str(name) for name in (*template.dims, *template.coords)]
    for factor, wanted in (claim.select or {}).items():
        if factor not in names:
            raise StudyError(
                f"Claim {claim.name!r} selects {factor!r}, which the output {claim.left!r} does "
                f"not have.{did_you_mean(factor, names)}"
            )
        coordinate = template[factor].variable
        labels = coordinate.values.tolist()
        chosen = labels_selected(claim, factor, wanted, set(labels))
        is_chosen = xr.Variable(coordinate.dims, [label in chosen for label in labels])
        selected &= broadcast(is_chosen, template.sizes).ravel()
    return selected
