"""The record and the metrics that `reanalyse` summarises, from those of earlier results."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

from simkit import metrics as builtin
from simkit._analysis.reanalysis.excluding import excluding, unmatched, with_exclusions_of
from simkit._analysis.reanalysis.keeping import rejected_by
from simkit._analysis.summary.calling.stored_levels import levels_stored_in, notes_on_labels
from simkit._analysis.summary.cells import Cells
from simkit._analysis.summary.shifting import made_from_simulated
from simkit._analysis.summary.standard import Standard
from simkit._analysis.summary.stored_summary import CellFact, Summary
from simkit._analysis.transforms.prepared import Prepared
from simkit._spec.about import About, AboutReanalysis
from simkit._spec.marks import marks_of
from simkit._spec.record import Record
from simkit._spec.roles import KEEP
from simkit._spec.stating.missing import DEFAULT_MEASURES

Function = Callable[..., Any]


def revised(
    record: Record,
    summary: Summary,
    *,
    transform: Function | None,
    keep: Function | None,
    common: bool,
    metrics: Mapping[str, Function],
) -> Prepared:
    """Apply a transform, then `keep`, then `common` to the record that a summary was made of."""
    levels = {**levels_stored_in(record), **summary.levels}
    functions = [
        function for function in (transform, keep, *metrics.values()) if function is not None
    ]
    notes = notes_on_labels(record.about, levels, functions)
    # The user may alter the new results' arrays, which must leave the earlier ones as they are.
    record = dataclasses.replace(
        record,
        replicates=record.replicates.copy(deep=True),
        failures=record.failures.copy(),
        about=_with_what_is_known(record, summary),
    )
    prepared = Prepared(record, levels, summary.retransform).through(transform)
    record = prepared.record
    notes += _notes_on_unused_level(transform, record)

    cells = Cells.of(record)
    excluded, rules = None, []
    if keep is not None:
        excluded, notes_on_keep = rejected_by(keep, record, levels)
        notes += notes_on_keep
        rules.append(f"keep({', '.join(KEEP.parameters(keep).names)})")
    if common:
        excluded = unmatched(cells, record.data_cell.values.ravel(), cells.wanted, excluded)
        rules.append("common=True")
    record = _noting(record if excluded is None else excluding(record, excluded), rules, notes)
    retransform = with_exclusions_of(record, prepared.retransform)
    notes = [*record.about["reanalysis"]["notes"], *_notes_on_own_measures(summary, metrics)]
    return Prepared(record, levels, retransform, tuple(notes))


def _notes_on_unused_level(transform: Function | None, record: Record) -> list[str]:
    """Say if `sk.wald` made no interval, since the stored ones would pass for its own."""
    level = None if transform is None else marks_of(transform).interval_level
    if level is None or "lower" in record.added or "lower" not in record.returned:
        return []
    return [
        f"No interval was made at the level {level:g}: the estimators have their own, which stay. "
        'To replace those of a table, read it with outputs=["estimate", "se"].'
    ]


def _noting(record: Record, rules: list[str], notes: list[str]) -> Record:
    """Add the rules and notes of one reanalysis to those of any earlier ones."""
    earlier = record.about.get("reanalysis", AboutReanalysis(rules=[], notes=[]))
    reanalysis = AboutReanalysis(
        rules=[*earlier["rules"], *rules], notes=list(dict.fromkeys([*earlier["notes"], *notes]))
    )
    return dataclasses.replace(record, about=record.about | {"reanalysis": reanalysis})


def _with_what_is_known(record: Record, summary: Summary) -> About:
    """Return a record's `about`, with the doubts that its summary has, or can no longer lift.

    Blocks that were found to be dependent stay so, though fewer replicates might not show it.
    """
    about, cells = record.about.copy(), Cells.of(record)
    about.pop("set_aside", None)  # A reanalysis has claims of its own, and none of the study's.
    dependent = summary.by_cell(CellFact.DEPENDENT) > 0
    if dgps := [label for label in about["uses"] if dependent[cells.of_dgps([label])].any()]:
        about["shared_draws"] = dgps
        about["batched"] = list(dict.fromkeys([*about.get("batched", ()), *dgps]))
    if summary.retransform is None and (outputs := made_from_simulated(record)):
        about["unfollowed"] = outputs
    return about


def redefined_measures(summary: Summary) -> dict[str, Function]:
    """Return the standard measures that a study gave other options, such as a test's level."""
    return {
        name: functools.partial(getattr(builtin, standard.measure), **standard.options)
        for name, standard in summary.standard.items()
        if name in DEFAULT_MEASURES and _is_redefined(name, standard)
    }


def _is_redefined(name: str, standard: Standard) -> bool:
    is_as_usual = standard.measure == name and not standard.options
    return "output" not in standard.inputs and not is_as_usual


def _notes_on_own_measures(summary: Summary, metrics: Mapping[str, Function]) -> tuple[str, ...]:
    """Say which names meant a metric of the study's own, and would pass for the same thing."""
    return tuple(
        f"The earlier results had a {name!r} of their own. Any here is the standard measure. "
        "To use that one, pass it in metrics=."
        for name in summary.halves
        if name in DEFAULT_MEASURES and name not in metrics
    )
