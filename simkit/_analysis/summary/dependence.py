"""Whether the replicates within a block of a batched component are independent.

They are not if the component shares a draw across its block, or spreads its draws on purpose, as
antithetic and Sobol sampling do. Errors must then come from whole blocks. That leaves few degrees
of freedom, so it is done only for the dgps whose replicates show the need.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from simkit._analysis.summary.block_tests import BlockEvidence, Excess
from simkit._analysis.summary.cells import Cells, row_ranges
from simkit._analysis.summary.families import families
from simkit._analysis.uncertainty.arrays import Array
from simkit._spec.decorators import BLOCK
from simkit._spec.outputs.volatile import is_volatile
from simkit._spec.record import Record

_MOST_BLOCKS = 512
_MOST_VALUES, _FEWEST_CELLS = 2**18, 16
"""Of each variable. A dgp's cells all run the same code, so a sample of them will do."""
_CLAIM_LEVEL = 0.9975
"""The quantile at which a claim of a few cells has its limits."""
_UNSEEN_SHARED_DRAW = 3
"""One block cannot show a shared draw, so one of this many standard deviations is allowed for."""


class Dependence(NamedTuple):
    """What the blocks of each cell show."""

    dependent: Array
    """Whether errors must come from whole blocks."""
    safety: Array
    """Few blocks cannot show a weak dependence. Where none was found, this is how many times as
    wide an interval from whole blocks would be, and a decision has to survive that."""


def examine_blocks(record: Record, cells: Cells) -> Dependence:
    """Test the replicates of each dgp that has a batched component."""
    about = record.about
    dependent, safety = np.zeros(cells.size, bool), np.ones(cells.size)
    for label in about.get("batched", ()):
        of_dgp = cells.of_dgps([label])
        with_results = np.flatnonzero(of_dgp & (cells.completed_count > 0))
        if not with_results.size:
            continue
        evidence = _gather_evidence(cells, with_results, families(record))
        if evidence.dependent or label in about.get("shared_draws", ()):
            dependent[of_dgp] = True
        elif label in about.get("drawn_in_blocks", ()):
            safety[of_dgp] = _safety_factor(evidence.excess, cells, of_dgp)
    return Dependence(dependent, safety)


def _safety_factor(excess: Excess, cells: Cells, of_dgp: Array) -> float:
    """Return the `Dependence.safety` of a dgp in which no dependence was found."""
    if excess.degrees:
        t_over_z = special.stdtrit(excess.degrees, _CLAIM_LEVEL) / special.ndtri(_CLAIM_LEVEL)
        return float(max(1, t_over_z * math.sqrt(excess.ratio)))
    if cells.count("attempted")[of_dgp].max() <= BLOCK:
        return _UNSEEN_SHARED_DRAW * math.sqrt(cells.completed_count[of_dgp].max())
    return 1.0


@np.errstate(all="ignore")
def _gather_evidence(cells: Cells, candidates: Array, family: Array) -> BlockEvidence:
    """Test each variable for dependence within blocks, in a sample of the `candidates` cells."""
    distinct = cells.distinct(candidates).cells
    length = min(int(cells.count("attempted")[distinct].max()), _MOST_BLOCKS * BLOCK)
    most_cells = max(_FEWEST_CELLS, _MOST_VALUES // length)
    chosen = np.random.default_rng(0).permutation(distinct)[:most_cells]
    evidence = BlockEvidence()
    for values in _variables_to_test(cells, chosen, length):
        evidence.test(values, family[chosen])
    return evidence


def _variables_to_test(cells: Cells, chosen: Array, length: int) -> Iterator[Array]:
    """Yield numbers by cell and replicate, with NaN in the gaps.

    Failing counts as a variable. An array is represented by its first element, and by its sum.
    """
    rows = slice(0, length)
    failed = cells.counted("failed", chosen, rows)
    if failed.any():
        yield np.where(cells.counted("attempted", chosen, rows), failed, np.nan)
    for name, variable in cells.replicates.data_vars.variables.items():
        if name == "status" or not cells.varies(str(name)) or not variable.size:
            continue
        if is_volatile(variable.attrs):
            continue  # A timing drifts from block to block, whatever the other outputs do.
        first_elements, sums = np.empty((2, len(chosen), length))
        is_array = math.prod(cells.inner_sizes(str(name)).values()) > 1
        for index, cell in enumerate(chosen):
            for part, values in _first_replicates(cells, str(name), cell, length):
                first_elements[index, part] = values[:, 0]
                if is_array:
                    sums[index, part] = np.nansum(values, axis=1)
        yield first_elements
        if is_array:
            yield np.where(np.isfinite(first_elements), sums, np.nan)


def _first_replicates(
    cells: Cells, name: str, cell: int, length: int
) -> Iterator[tuple[slice, Array]]:
    """Yield ranges of one cell's first replicates, with a variable by replicate and element."""
    width = math.prod(cells.inner_sizes(name).values())
    for rows in row_ranges(length, width):
        values = cells.take(cells.numbers(name), np.array([cell]), rows).reshape(-1, width)
        yield rows, np.where(values < 0, np.nan, values) if cells.is_text(name) else values
