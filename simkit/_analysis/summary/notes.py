"""What a reader must be told about the replicates behind a summary."""

import numpy as np

from simkit._analysis.summary.cells import Cells, describe
from simkit._analysis.summary.stored_summary import Summary
from simkit._analysis.uncertainty.arrays import Array
from simkit._spec.decorators import BLOCK
from simkit._spec.errors import counted

_CONSEQUENCES = {
    "NaN": "The metrics that use it there are NaN.",
    "infinite": "The metrics that average it there are infinite or NaN.",
}
_MOST_NAMED = 6
"""The note on heavy tails names at most this many metrics."""


def _first_at(cells: Cells, cell: int) -> str:
    place = describe(cells.labels(cell))
    return f", first at {place}" if place else ""


def _distinct(cells: Cells, where: Array) -> Array:
    """Return some cells in order, with only the first of any broadcast copies."""
    return np.sort(cells.distinct(np.flatnonzero(where & cells.wanted)).cells)


def on_output(name: str, kind: str, where: Array, cells: Cells) -> list[str]:
    """Count the replicates in which an output is "NaN" or "infinite", as `where` shows by cell."""
    counts = where.any(axis=tuple(range(2, where.ndim))).sum(axis=1)
    if not counts.any():
        return []
    chosen = _distinct(cells, counts > 0)
    return [
        f"The output {name!r} is {kind} in {counted(counts[chosen].sum(), 'completed replicate')}"
        f"{_first_at(cells, chosen[0])}. {_CONSEQUENCES[kind]}"
    ]


def on_blocks(cells: Cells) -> list[str]:
    """Say where errors come from whole blocks."""
    if not cells.dependent.any():
        return []
    chosen = _distinct(cells, cells.dependent)
    fewest = cells.blocks[chosen].min()
    how_many = f"a cell has as few as {fewest}" if fewest > 1 else "one block gives none"
    return [
        f"The replicates within a block of {BLOCK} are dependent in {counted(len(chosen), 'cell')}"
        f"{_first_at(cells, chosen[0])}. Errors there come from whole blocks, and {how_many}. "
        "Unless that is meant, look for a draw without size= in a batched function."
    ]


def on_tails(summary: Summary, cells: Cells) -> list[str]:
    """Name the metrics whose errors cannot be trusted."""
    places = []
    for name in summary.metric_names:
        heavy_tail = np.asarray(summary.heavy_tail(name).reshape(cells.size, -1).any(axis=1))
        if heavy_tail.any():
            chosen = _distinct(cells, heavy_tail)
            places.append(f"{name} ({counted(len(chosen), 'cell')}{_first_at(cells, chosen[0])})")
    if not places:
        return []
    if len(places) > _MOST_NAMED:
        places[_MOST_NAMED:] = [f"and {counted(len(places) - _MOST_NAMED, 'other metric')}"]
    return [
        f"Heavy tails: a few replicates carry {'; '.join(places)}, or the variance looks "
        "infinite. The true value may be far from the one shown, and its MCSE far too small."
    ]
