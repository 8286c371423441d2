"""Tells the reader of some results what `with_levels` changed, and what that has cost."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import xarray as xr

from simkit._analysis.lazy import broadcast
from simkit._analysis.results import Results
from simkit._analysis.setting_aside import Shelf, note_on
from simkit._spec.binding import fixed_arguments
from simkit._spec.declaring.other_levels import LabelsByName, OtherLevels, levels_text
from simkit._spec.declaring.study import Study
from simkit._spec.declaring.until import Until
from simkit._spec.stating.quantity import names_in


def shelf_for(study: Study, series: xr.DataArray) -> Shelf:
    """Return an empty shelf, to which a level that `where` leaves out altogether is gone too."""
    levels = study.other_levels
    return Shelf(None if levels is None else levels.at(_labels_in_cells(levels, series)))


def with_notes_on_levels(results: Results, study: Study, shelf: Shelf) -> Results:
    """Return results that say what is set aside, or left out, at the levels that were set."""
    is_being_solved = study.design.only_cells is not None  # It then picks its own cells.
    if study.other_levels is None or is_being_solved:
        return results
    for name, function in study.named_figures:
        _set_aside_if_lacking(name, function, shelf)
    for name in study.replicates.mcse if isinstance(study.replicates, Until) else ():
        if name not in (*results.metrics, *results.derived):
            shelf.put("MCSE target", name, shelf.why_not_returned(name))
    about = results.about.copy()
    if shelf.entries:
        about["set_aside"] = shelf.entries
    results = dataclasses.replace(results, about=about)
    return dataclasses.replace(results, notes=(*notes_on_levels(results, study), *results.notes))


def notes_on_levels(results: Results, study: Study) -> list[str]:
    """Return a line for the levels that were left out, and for each thing that is set aside."""
    if study.other_levels is None:
        return []
    set_aside = map(note_on, results.about.get("set_aside", []))
    return [*_levels_left_out(results, study.other_levels), *set_aside]


def without_targets_set_aside(rule: Until, results: Results) -> Until:
    """Return a stopping rule without the targets for what the results cannot have."""
    entries = results.about.get("set_aside", [])
    gone = {entry["name"] for entry in entries if entry["kind"] == "MCSE target"}
    targets = {name: target for name, target in rule.mcse.items() if name not in gone}
    return dataclasses.replace(rule, mcse=targets)


def _set_aside_if_lacking(name: str, figure: Callable[..., Any], shelf: Shelf) -> None:
    """Set aside a figure whose fixed arguments show what it lacks. Others show it when drawn."""
    arguments = fixed_arguments(figure)
    select = arguments.get("select")
    if isinstance(select, Mapping) and shelf.takes_selection("figure", name, select):
        return
    for argument in arguments.values():
        for quantity in argument if isinstance(argument, list | tuple) else [argument]:
            for used in names_in(quantity):
                if shelf.put("figure", name, shelf.why_missing(used)):
                    return


def _levels_left_out(results: Results, levels: OtherLevels) -> Iterator[str]:
    """Yield a note for each factor with a level that is in no cell."""
    for name, in_cells in _labels_in_cells(levels, results.series).items():
        if left_out := sorted(set(levels.current[name]) - set(in_cells)):
            yield (
                f"Nothing was run at {levels_text(name, left_out)}: the study's where= leaves out "
                "every cell there."
            )


def _labels_in_cells(levels: OtherLevels, series: xr.DataArray) -> LabelsByName:
    """Return the labels that are in some cell which `where` keeps."""
    is_kept = series.values >= 0
    in_cells = {}
    for name, labels in levels.current.items():
        present = set(broadcast(series[name].variable, series.sizes)[is_kept].tolist())
        in_cells[name] = tuple(label for label in labels if label in present)
    return in_cells
