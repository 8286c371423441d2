"""Tells whether the latest run's results are those of a study as it is declared today."""

from __future__ import annotations

import json

from simkit._engine.fingerprints.inputs import Input, Kind, listing, states_of
from simkit._engine.plan.plan import Plan
from simkit._engine.plan.versions import what_changed
from simkit._engine.store.inventory import Inventory
from simkit._engine.store.journal import Journal
from simkit._engine.store.manifest import series_in
from simkit._engine.store.origins import Origins
from simkit._spec.errors import StudyError, counted
from simkit._spec.study import Study


def not_of_this_study(study: Study, journal: Journal) -> str | None:
    """Return a message if the stored results come from other code, files, cells or seed."""
    manifest = journal.manifest()
    if manifest is None:
        return None
    try:
        reasons = _differences(Plan(study), journal, series_in(manifest))
    except StudyError as error:
        return f"The stored results cannot be compared with this file: {error}"
    if not reasons:
        return None
    file = manifest["about"]["file"]
    source = f" They came from a run of {file}." if file else ""
    return f"The stored results are not those of this file: {'; '.join(reasons)}.{source}"


def _differences(plan: Plan, journal: Journal, used: set[int]) -> list[str]:
    stored = {key: (id_, version) for id_, key, version, _ in journal.series() if id_ in used}
    seed = json.loads(next(iter(stored)))["seed"] if stored else plan.program.seed
    if seed != plan.program.seed:
        return [f"they have the seed {seed}, and it has {plan.program.seed}"]
    edits, ids = {}, []
    current = journal.ids_of(plan.keys_and_versions())
    for (_, _, key, version, _), same in zip(plan.wanted, current, strict=True):
        id_, digest = stored.get(key, (same, version.digest))
        is_edited = id_ != same and digest != version.digest
        if is_edited and (digest, version.digest) not in edits:
            edits[digest, version.digest] = what_changed(journal.parts_of(digest), version.parts)
        ids.append(0 if is_edited else id_)
    reasons = list(dict.fromkeys(edits.values()))
    keys = {wanted.key for wanted in plan.wanted}
    if lacking := len(keys - stored.keys()):
        reasons.append(f"they lack {counted(lacking, 'cell')} of it")
    if spare := len(stored.keys() - keys):
        reasons.append(f"they have {counted(spare, 'cell')} that it has not")
    origins, origin_of = Origins(plan), journal.origins()
    origins.survey(origin_of.values(), states_of)
    changed: set[Input] = set()
    for number, blocks in enumerate(Inventory(plan, journal, ids).blocks):
        for origin in {block.origin for block in blocks}:
            decisive, doubtful = origins.change(number, origin_of[origin])
            changed |= decisive | {input_ for input_ in doubtful if input_.kind is Kind.VARIABLE}
    return [*reasons, f"{listing(changed)} changed"] if changed else reasons
