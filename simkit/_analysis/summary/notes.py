"""What a reader must be told about the replicates behind a summary."""

from typing import NamedTuple

import numpy as np

from simkit._analysis.summary.cells import Cells, describe
from simkit._analysis.summary.ownership import Owned, Ownership, distinct_positions
from simkit._analysis.summary.stored_summary import Summary
from simkit._analysis.uncertainty.arrays import Array
from simkit._spec.about import About
from simkit._spec.decorators import BLOCK
from simkit._spec.errors import counted, first_few
from simkit._spec.outputs.volatile import SECONDS

_CONSEQUENCES = {
    "NaN": "The metrics that use it there are NaN.",
    "infinite": "The metrics that average it there are infinite or NaN.",
}
_MOST_NAMED = 6
"""A note names at most this many metrics or outputs."""


class _Place(NamedTuple):
    """The distinct cells that a note is about, and words for where the first one is."""

    cells: Array
    first_at: str


def _place(cells: Cells, where: Array, owned: Owned) -> _Place:
    """Return the cells that `where` marks, with only the first of any broadcast copies."""
    marked = cells.labelled(where & cells.wanted)
    chosen = distinct_positions(marked, owned)
    lacking = [name for name, flags in owned.items() if not cells.take(flags, chosen[:1]).any()]
    labels = {name: label for name, label in cells.labels(chosen[0]).items() if name not in lacking}
    return _Place(chosen, f", first at {describe(labels)}" if labels else "")


def on_output(name: str, kind: str, counts: Array, cells: Cells, ownership: Ownership) -> list[str]:
    """Say in how many replicates an output is "NaN" or "infinite", from `counts` by cell."""
    if not counts.any():
        return []
    owned = ownership.owned(cells.labelled(cells.wanted), [name], [cells.variable(counts)])
    chosen, first_at = _place(cells, counts > 0, owned)
    return [
        f"The output {name!r} is {kind} in {counted(counts[chosen].sum(), 'completed replicate')}"
        f"{first_at}. {_CONSEQUENCES[kind]}"
    ]


def on_lacking(names: list[str], cells: Cells, ownership: Ownership) -> list[str]:
    """Say which variables some completed replicates lack, wholly or in some terms."""
    gaps = {name: lacking for name in names if (lacking := cells.lacking(name)) is not None}
    if not gaps:
        return []
    counts = np.zeros(cells.size, int)
    for slab in cells.slabs(gaps):
        completed = cells.counted("completed", *slab)
        lacks_any = np.zeros(completed.shape, bool)
        for lacking in gaps.values():
            lacks_any |= cells.take(lacking, *slab).reshape(*lacks_any.shape, -1).any(axis=2)
        counts[slab.cells] += (lacks_any & completed).sum(axis=1)
    counts = counts[cells.originals(gaps)]
    if not counts.any():
        return []
    owned = ownership.owned(cells.labelled(cells.wanted), contents=[cells.variable(counts)])
    chosen, first_at = _place(cells, counts > 0, owned)
    return [
        f"All or part of {first_few(list(map(repr, gaps)), _MOST_NAMED)} is lacking in "
        f"{counted(counts[chosen].sum(), 'completed replicate')}{first_at}. "
        "Each value of a metric is over the replicates that have its inputs, which may be a biased "
        "selection. The summary counts them in <metric>_completed, and tables as R."
    ]


def on_exclusions(about: About, cells: Cells, ownership: Ownership) -> list[str]:
    """Say how many replicates a reanalysis has excluded, by which rules, and where most."""
    if "reanalysis" not in about or not about["reanalysis"]["rules"]:
        return []
    rules = ", then ".join(about["reanalysis"]["rules"])
    excluded = cells.count("excluded")
    if not excluded.any():
        return [f"Reanalysed with {rules}, which excludes no replicate."]
    before = excluded + cells.completed_count
    owned = ownership.owned(cells.labelled(cells.wanted), contents=[cells.variable(excluded)])
    distinct = _place(cells, cells.wanted, owned).cells
    share = excluded / np.maximum(cells.count("attempted"), 1)
    worst = _place(cells, share == share.max(), owned)
    remarks = [
        f"Reanalysed with {rules}, which excludes {excluded[distinct].sum():,} of "
        f"{counted(before[distinct].sum(), 'completed replicate')}: up to "
        f"{100 * share.max():.3g}% in a cell{worst.first_at}. The metrics are about the kept "
        "replicates, but failure_rate is still over all that were attempted."
    ]
    is_emptied = (excluded > 0) & (cells.completed_count == 0)
    if is_emptied.any():
        emptied, first_at = _place(cells, is_emptied, owned)
        remarks.append(
            f"No replicate is left in {counted(len(emptied), 'cell')}{first_at}. If that "
            "is not meant, look for an estimator that always fails, or for a NaN or an absent "
            "term in what keep uses: a comparison with NaN is False."
        )
    return remarks


def on_blocks(cells: Cells, ownership: Ownership) -> list[str]:
    """Say where errors come from whole blocks."""
    if not cells.dependent.any():
        return []
    chosen, first_at = _place(cells, cells.dependent, ownership.owned(cells.labelled(cells.wanted)))
    fewest = cells.blocks[chosen].min()
    how_many = f"a cell has as few as {fewest}" if fewest > 1 else "one block gives none"
    return [
        f"The replicates within a block of {BLOCK} are dependent in {counted(len(chosen), 'cell')}"
        f"{first_at}. Errors there come from whole blocks, and {how_many}. "
        "Unless that is meant, look for a draw without size= in a batched function."
    ]


def on_shared_calls(about: About) -> list[str]:
    """Say where levels or replicates share the call that was timed."""
    if not about.get("timed"):
        return []
    remarks = [
        f"The levels of {' and '.join(factors)} share one call of estimator {label!r}, so each has "
        f"the {SECONDS!r} of that whole call, with all the levels that were computed in it. "
        "To compare the times of its levels, do without sk.sweeps."
        for label, factors in about.get("swept_together", {}).items()
    ]
    batched = dict.fromkeys(label for _, label in about.get("computed_by_block", ()))
    remarks += [
        f"The {BLOCK} replicates of a block share one batched call of estimator {label!r} or its "
        f"steps, so each has an equal share of that in {SECONDS!r}. Errors of that output come "
        "from whole blocks, and one block gives none."
        for label in batched
    ]
    return remarks


def on_tails(summary: Summary, cells: Cells) -> list[str]:
    """Name the metrics whose errors cannot be trusted."""
    places = []
    for name in summary.metric_names:
        heavy_tail = np.asarray(summary.heavy_tail(name).reshape(cells.size, -1).any(axis=1))
        if heavy_tail.any():
            owned = summary.owned(cells.labelled(cells.wanted), [name])
            chosen, first_at = _place(cells, heavy_tail, owned)
            places.append(f"{name} ({counted(len(chosen), 'cell')}{first_at})")
    if not places:
        return []
    if len(places) > _MOST_NAMED:
        places[_MOST_NAMED:] = [f"and {counted(len(places) - _MOST_NAMED, 'other metric')}"]
    return [
        f"Heavy tails: a few replicates carry {'; '.join(places)}, or the variance looks "
        "infinite. The true value may be far from the one shown, and its MCSE far too small."
    ]
