"""A user's metric in all cells, gathered from the samples that it was computed on."""

from typing import Any, NamedTuple

import numpy as np

from simkit._analysis.summary.cells import Cells
from simkit._analysis.uncertainty.arrays import Array, with_trailing_axes
from simkit._analysis.uncertainty.examining import Findings
from simkit._analysis.uncertainty.halves import half_sums


class Computed(NamedTuple):
    """A user's metric, by cell and then its `inner` dimensions."""

    inner: tuple[str, ...]
    value: Array
    halves: Array
    findings: Findings
    lacking: Array
    """How many completed replicates each element does without, since they lack what it uses."""
    lacking_in_halves: Array | None = None
    """The same by half-sample, on the scale of the whole, if there are any."""


class Sample(NamedTuple):
    """The replicates of one cell on which some elements of a metric are computed."""

    cell: int
    kept: Array
    """Among the cell's completed replicates."""
    elements: Array
    """A mask of the metric's elements, or a single True for all."""


class Resampled(NamedTuple):
    """A metric on one sample."""

    value: Array
    doubled: Array
    """With every replicate repeated, which shows whether it is a total."""
    halves: Array
    replicate_halves: Array
    """On half-samples of single replicates. These are `halves` unless blocks are dependent."""


def fill(
    computed: Computed, cells: Cells, sample: Sample, resampled: Resampled, found: Findings
) -> None:
    """Write what was computed on a sample into the elements of its cell that use that sample."""
    cell = sample.cell
    pairs: list[tuple[Array, Any]] = [
        (computed.value[cell, ...], resampled.value),
        (computed.halves[:, cell], resampled.halves),
        (computed.findings.traits[cell, ...], found.traits),
        (computed.findings.limits[:, :, cell], found.limits),
        (computed.findings.step[cell, ...], found.step),
        (computed.lacking[cell, ...], np.count_nonzero(~sample.kept)),
    ]
    if computed.lacking_in_halves is not None:
        left_out = cells.completed_in(cell)
        left_out[left_out.copy()] = ~sample.kept
        in_halves = half_sums(left_out, int(cells.blocks[cell]))
        pairs.append(
            (
                computed.lacking_in_halves[:, cell],
                with_trailing_axes(in_halves, resampled.halves.ndim),
            )
        )
    for target, source in pairs:
        np.copyto(target, source, casting="unsafe", where=sample.elements)


def copy_cells(computed: Computed, copies: Array, originals: Array) -> None:
    """Give each of some cells the results of the cell that it is a copy of."""
    findings = computed.findings
    for by_cell in (computed.value, computed.lacking, findings.traits, findings.step):
        by_cell[copies] = by_cell[originals]
    for by_half in (computed.halves, computed.lacking_in_halves):
        if by_half is not None:
            by_half[:, copies] = by_half[:, originals]
    findings.limits[:, :, copies] = findings.limits[:, :, originals]
