"""Makes a run's manifest from its plan. That computes the exact values that are fixed."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

from simkit._engine.plan.cells import restricted
from simkit._engine.plan.plan import LEFT_OUT, Plan
from simkit._engine.plan.program import Program
from simkit._engine.plan.repeats_plan import RepeatsPlan
from simkit._engine.plan.simulated import Repeats, SimulatedAt
from simkit._engine.plan.stages import Stage
from simkit._engine.replicate.arguments import Binder, Coordinates
from simkit._engine.replicate.calls import Caller
from simkit._engine.replicate.returned.columns import as_numbers, is_numeric, term_labels
from simkit._engine.shipping.loading import Modules
from simkit._engine.store.manifest import NO_ENTRY, ExactTable, FixedValue, Manifest, slots_of
from simkit._spec.about import About, AboutCommon, AboutSimulated, new_about
from simkit._spec.declaring.grid import Factor, Plain
from simkit._spec.declaring.level_texts import texts_of_levels
from simkit._spec.declaring.study import Study
from simkit._spec.declaring.until import Until
from simkit._spec.names import is_level_dimension
from simkit._spec.outputs.nominal import declared_level
from simkit._spec.paths import shareable_file, without_local_paths
from simkit._spec.reading.frames import is_from
from simkit._spec.reading.text import is_text_type, text_of
from simkit._spec.roles import SCORE


def describe_run(plan: Plan, ids: Sequence[int], file: str | None) -> Manifest:
    """Return a manifest whose `counts` are still empty. `ids` has each series' id, by number."""
    study, program = plan.study, plan.program
    about = _about(plan, file)
    if simulated := _about_simulated(plan.study):
        about["simulated"] = simulated
    if common := _about_common(program):
        about["common"] = common
    if study.other_levels is not None:
        given = study.other_levels.given
        about["set_levels"] = {name: texts_of_levels(study, name) for name in given}
    return Manifest(
        about=about,
        cell_coords={dim: list(labels) for dim, labels in study.cell_coords.items()},
        scenario_columns=study.design.scenario_columns,
        whole_floats={name: _whole_floats(factor) for name, factor in program.factors.items()},
        series=[LEFT_OUT if n == LEFT_OUT else ids[n] for n in plan.series_of_cell.tolist()],
        data_cell=plan.data_cell_of_cell.tolist(),
        exact=_exact_tables(plan, ids),
        dims={
            output: [dims] if isinstance(dims, str) else list(dims)
            for output, dims in (study.dims or {}).items()
        },
        coords={
            dim: list(term_labels(_as_declared(dim, labels), f"coords[{dim!r}]"))
            for dim, labels in (study.coords or {}).items()
        },
        counts=[],
    )


def _as_declared(dim: str, labels: Any) -> Any:
    """Return a dimension's labels, with an enum's members named as a text output names them."""
    if not is_level_dimension(dim):
        return labels
    return [text_of(label) if is_text_type(type(label)) else label for label in labels]


def _whole_floats(factor: Factor) -> list[Plain]:
    levels = zip(factor.keys, factor.values, strict=True)
    return [key for key, value in levels if type(key) is int and type(value) is float]


def _about(plan: Plan, file: str | None) -> About:
    """Record the facts about a study that the analysis and the report need without its code."""
    study, program = plan.study, plan.program
    rule = study.replicates
    replicates = dataclasses.asdict(rule) if isinstance(rule, Until) else int(rule)
    random_setups, batched, drawn_in_blocks = [], [], []
    for dgp, stages in program.stages.items():
        if stages.setup and "rng" in stages.setup.names:
            random_setups.append(dgp)
        if any(stage.batched for stage in stages.all_stages()):
            batched.append(dgp)
        if any(stage.draws_for_a_block for stage in stages.all_stages()):
            drawn_in_blocks.append(dgp)
    return new_about(study.name, list(program.factors), _factors_used(program), replicates) | {
        "description": study.description and without_local_paths(study.description),
        "statement": without_local_paths(study.statement or ""),
        "labels": dict(study.labels or {}),
        "seed": program.seed,
        "versions": plan.versions.libraries,
        "file": file and shareable_file(file),
        "known_uses": _factors_of_exact_values(program),
        "conditional": bool(random_setups),
        "random_setups": random_setups,
        "batched": batched,
        "drawn_in_blocks": drawn_in_blocks,
        "shared_draws": [],
        "timed": study.timed,
        "volatile": list(study.volatile),
        "swept_together": _swept_together(program),
        "computed_by_block": _computed_by_block(program),
        "interval_levels": _interval_levels(study, list(program.factors)),
    }


def _interval_levels(study: Study, factors: list[str]) -> dict[str, float | str]:
    """Return the confidence level of each estimator that declares one."""
    estimators = study.estimators or {}
    levels = {label: declared_level(estimators[label], factors) for label in estimators}
    return {label: level for label, level in levels.items() if level is not None}


def _factors_of_exact_values(program: Program) -> dict[str, dict[str, list[str]]]:
    """Return, by dgp and name, the factors that each exact value depends on."""
    return {
        dgp: {name: sorted(stage.factors) for name, stage in stages.exact.items()}
        for dgp, stages in program.stages.items()
    }


def _swept_together(program: Program) -> dict[str, list[str]]:
    """Return, for each estimator that has any, the factors whose levels share its calls."""
    varied = [name for name, factor in program.factors.items() if len(factor.keys) > 1]
    by_estimator = {}
    for label in program.estimators:
        swept = set[str]()
        for stages in program.stages.values():
            swept |= stages.estimator(label).swept_together - stages.draw.factors
        if names := [name for name in varied if name in swept]:
            by_estimator[label] = names
    return by_estimator


def _computed_by_block(program: Program) -> list[list[str]]:
    """Return the labels of each dgp and estimator whose outputs come from a call for a block."""
    return [
        [dgp, label]
        for dgp, stages in program.stages.items()
        for label in program.estimators
        if stages.estimator(label).needs_blocks or (not label and stages.draw.batched)
    ]


def _factors_used(program: Program) -> dict[str, dict[str, list[str]]]:
    """Return, by dgp and estimator, the factors that the outputs depend on, in the grid's order."""

    def used_by(stage: Stage) -> list[str]:
        return [factor for factor in program.factors if factor in stage.factors]

    return {
        dgp: {estimator: used_by(stage) for estimator, stage in stages.outputs.items()}
        for dgp, stages in program.stages.items()
    }


def _about_common(program: Program) -> dict[str, AboutCommon]:
    draws = {dgp: stages.draw for dgp, stages in program.stages.items()}
    return {
        dgp: AboutCommon(
            paired=sorted(draw.factors - draw.stream_factors),
            independent=sorted(draw.stream_factors),
        )
        for dgp, draw in draws.items()
        if draw.factors != draw.stream_factors
    }


def _about_simulated(study: Study) -> list[AboutSimulated]:
    return [
        AboutSimulated(
            dgp=label, name=name, repeats=int(value.repeats), scored=_is_scored(study, name)
        )
        for label, dgp in study.dgps.items()
        for name, value in dgp.simulated.items()
    ]


def _is_scored(study: Study, name: str) -> bool:
    return study.score is not None and name in SCORE.parameters(study.score).names


def _exact_tables(plan: Plan, ids: Sequence[int]) -> dict[str, ExactTable]:
    """Return the table of the truth and of each known value."""
    names = dict.fromkeys(name for stages in plan.program.stages.values() for name in stages.exact)
    if isinstance(plan, RepeatsPlan):
        return {name: _table_of_repeats(plan, name, ids) for name in names}
    binder = Binder(plan.program, Caller())
    with plan.versions.state.without_a_trace(), Modules().installed():
        return {name: _exact_table(plan, name, ids, binder) for name in names}


def _table_of_repeats(plan: RepeatsPlan, name: str, ids: Sequence[int]) -> ExactTable:
    """List the series of a value that is being simulated. No cell has it yet."""
    series = [ids[wanted.series.number] for wanted in plan.wanted if wanted.series.known == name]
    return ExactTable(
        dims=[], entries=[], series=series, values=[], scored=_is_scored(plan.study, name)
    )


def _exact_dims(plan: Plan, name: str) -> list[str]:
    """Return the cell dimensions along which an exact value can differ."""
    stages = [graph.exact[name] for graph in plan.program.stages.values() if name in graph.exact]
    factors = {factor for stage in stages for factor in stage.factors}
    dims = {"dgp", *factors}
    if factors:
        dims.add("scenario")
    if any("estimator" in stage.names for stage in stages):
        dims.add("estimator")
    return [dim for dim in plan.study.cell_coords if dim in dims]


def _exact_table(plan: Plan, name: str, ids: Sequence[int], binder: Binder) -> ExactTable:
    """Record where a truth or known value is to be found for each cell, for the manifest.

    A value that is the same on every replicate is computed here, and goes in the table itself. For
    one that depends on the data, the table has the id of the series that holds it.
    """
    dims = _exact_dims(plan, name)
    slot_of_cell = slots_of(plan.study.cell_coords, dims)
    slots = slot_of_cell.max() + 1
    table = ExactTable(
        dims=dims,
        entries=[NO_ENTRY] * slots,
        series=[NO_ENTRY] * slots,
        values=[],
        scored=_is_scored(plan.study, name),
    )
    series_of_cell = plan.known_series.get(name, {})
    entry_at: dict[Coordinates, int] = {}
    one_cell_per_slot = {slot_of_cell[cell.position]: cell for cell in plan.cells}
    for slot, cell in one_cell_per_slot.items():
        stage = plan.program.stages[cell.dgp].exact.get(name)
        if cell.position in series_of_cell:
            table["series"][slot] = ids[series_of_cell[cell.position]]
        elif stage is not None:
            levels = restricted(cell.levels, stage.factors)
            at = Coordinates(cell.dgp, levels, stage.label_seen(cell.estimator))
            if at not in entry_at and stage.is_simulated:
                entry_at[at] = _add_repeats(table, plan.repeats[SimulatedAt.of(stage, levels)])
            elif at not in entry_at:
                entry_at[at] = _add_value(table, binder.fixed(stage, at), stage.title)
            table["entries"][slot] = entry_at[at]
    return table


def _add_repeats(table: ExactTable, repeats: Repeats) -> int:
    """Add a simulated value to a table, and return its entry."""
    fixed = FixedValue(
        value=repeats.values.mean(axis=0).tolist(),
        labels=None if repeats.labels is None else list(repeats.labels),
        repeats=repeats.values.tolist(),
        series=repeats.series_id,
    )
    table["values"].append(fixed)
    return len(table["values"]) - 1


def _add_value(table: ExactTable, value: Any, title: str) -> int:
    """Add a fixed value to a table, and return its entry."""
    if table["scored"] and not is_numeric(value):
        return NO_ENTRY
    labels = list(term_labels(value.index, title)) if is_from(value, "pandas", "Series") else None
    table["values"].append(FixedValue(value=as_numbers(value, title).tolist(), labels=labels))
    return len(table["values"]) - 1
