"""Tells whether the latest run's results are those of a study as it is declared today.

It computes nothing, so that ``simkit status`` and ``simkit report`` can ask.
"""

from __future__ import annotations

import json

from simkit._engine.fingerprints.inputs import Input, Kind, listing, states_of
from simkit._engine.plan.plan import Plan
from simkit._engine.plan.repeats_plan import RepeatsPlan
from simkit._engine.plan.versions import what_changed
from simkit._engine.store.inventory import Inventory
from simkit._engine.store.journal import Journal
from simkit._engine.store.manifest import Manifest, series_in, simulated_series_in
from simkit._engine.store.origins import Origins
from simkit._engine.store.series_table import NO_ID
from simkit._engine.store.simulated import stored_repeats
from simkit._spec.declaring.level_texts import set_options
from simkit._spec.declaring.study import Study
from simkit._spec.errors import StudyError, counted
from simkit._spec.platforms import command_line


def why_not_of_study(study: Study, journal: Journal) -> str | None:
    """Return a message if the stored results come from other code, files, cells or seed."""
    manifest = journal.manifest()
    if manifest is None:
        return None
    try:
        plan = Plan(study, stored_repeats(study, journal))
        reasons = _differences(plan, journal, series_in(manifest) - simulated_series_in(manifest))
        reasons += _differences_in_simulated_values(study, journal, manifest)
    except StudyError as error:
        return f"The stored results cannot be compared with this file: {error}"
    if not reasons:
        return None
    file = manifest["about"]["file"]
    options = set_options(manifest["about"])
    command = f"{file} {command_line(options)}" if options else file
    source = f" They came from a run of {command}." if file else ""
    distinct = "; ".join(dict.fromkeys(reasons))
    return f"The stored results are not those of this file: {distinct}.{source}"


def _differences_in_simulated_values(
    study: Study, journal: Journal, manifest: Manifest
) -> list[str]:
    """Return a phrase for each way in which a run's simulated values differ from a study's."""
    stored = {
        (each["dgp"], each["name"]): each["repeats"]
        for each in manifest["about"].get("simulated", [])
    }
    declared = {
        (label, name): value.repeats
        for label, dgp in study.dgps.items()
        for name, value in dgp.simulated.items()
    }
    if stored != declared:
        return ["they have other simulated values, or another number of repeats"]
    if not declared:
        return []
    return _differences(RepeatsPlan(study), journal, simulated_series_in(manifest))


def _differences(plan: Plan, journal: Journal, used_ids: set[int]) -> list[str]:
    """Return a phrase for each way in which a run differs from the study as it is today.

    `used_ids` are the ids of the run's series. Another seed changes everything, so it is the only
    reason given. Otherwise the reasons are edits, cells that only one side has, and changed inputs.
    """
    used = {row.key: row for row in journal.series.rows() if row.id in used_ids}
    if used:
        seed = json.loads(next(iter(used)))["seed"]  # Every key of one run has the same.
        if seed != plan.program.seed:
            return [f"they have the seed {seed}, and it has {plan.program.seed}"]

    edits: dict[tuple[str, str], str] = {}
    unedited_ids = []
    todays_ids = journal.series.ids_of(plan.keys_and_versions())
    for wanted, todays_id in zip(plan.wanted, todays_ids, strict=True):
        row = used.get(wanted.key)
        if row is None:
            unedited_ids.append(todays_id)
        elif row.id == todays_id or row.digest == wanted.version.digest:
            unedited_ids.append(row.id)
        else:
            unedited_ids.append(NO_ID)
            edit = row.digest, wanted.version.digest
            if edit not in edits:
                edits[edit] = what_changed(
                    journal.series.parts_of(row.digest), wanted.version.parts
                )

    reasons = list(dict.fromkeys(edits.values()))
    keys = {wanted.key for wanted in plan.wanted}
    if lacking := keys - used.keys():
        reasons.append(f"they lack {counted(len(lacking), 'cell')} of it")
    if extra := used.keys() - keys:
        reasons.append(f"they have {counted(len(extra), 'cell')} that it has not")
    if changed := _changed_inputs(Inventory(plan, journal, unedited_ids)):
        reasons.append(f"{listing(changed)} changed")
    return reasons


def _changed_inputs(inventory: Inventory) -> set[Input]:
    """Return the changed inputs that are likely to matter. Another library version seldom does."""
    origins = Origins(inventory.plan)
    origin_by_id = inventory.journal.origins()
    origins.survey(origin_by_id.values(), states_of)
    changed: set[Input] = set()
    for number, stored_pieces in enumerate(inventory.stored):
        for id_ in {stored.origin for stored in stored_pieces}:
            change = origins.change(number, origin_by_id[id_])
            changed |= change.decisive
            changed |= {input_ for input_ in change.doubtful if input_.kind is Kind.VARIABLE}
    return changed
