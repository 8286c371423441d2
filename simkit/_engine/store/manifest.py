"""Describes a run in plain JSON, so that its journal can be read without the study's code."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sized
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simkit._engine.isolation.copying import is_pandas
from simkit._engine.plan.cells import restricted
from simkit._engine.plan.plan import Plan
from simkit._engine.plan.work import Output
from simkit._engine.replicate.arguments import Binder, Coordinates
from simkit._engine.replicate.calls import Caller
from simkit._engine.replicate.outputs import as_numbers, is_numeric, term_labels
from simkit._engine.shipping.loading import Modules
from simkit._spec.about import About, new_about
from simkit._spec.grid import Plain
from simkit._spec.until import Until

Manifest = dict[str, Any]


def slots_of(coords: Mapping[str, Sized], dims: list[str]) -> NDArray[np.int64]:
    """Return each cell's position in an array that has only some of the cell dimensions."""
    shape = [len(labels) if dim in dims else 1 for dim, labels in coords.items()]
    slots = np.arange(math.prod(shape)).reshape(shape)
    return np.broadcast_to(slots, [len(labels) for labels in coords.values()]).ravel()


def _exact_dims(plan: Plan, name: str) -> list[str]:
    """Return the cell dimensions along which an exact value can differ."""
    stages = [graph.exact[name] for graph in plan.program.stages.values() if name in graph.exact]
    named = {factor for stage in stages for factor in stage.factors}
    if named:
        named.add("scenario")
    if any("estimator" in stage.names for stage in stages):
        named.add("estimator")
    return [dim for dim in plan.study.cell_coords if dim in named or dim == "dgp"]


def _exact(plan: Plan, name: str, ids: list[int], binder: Binder) -> dict[str, Any]:
    """Tabulate an exact value: each entry indexes `values`, or is a series in `series`."""
    coords, dims = plan.study.cell_coords, _exact_dims(plan, name)
    slots = slots_of(coords, dims)
    size = slots[-1] + 1
    entries, series = [-1] * size, [-1] * size
    values: list[dict[str, Any]] = []
    computed: dict[object, int] = {}
    scored = plan.program.score is not None and name in plan.program.score.names
    varying = plan.known_series.get(name, {})
    for cell in {slots[cell.position]: cell for cell in plan.cells}.values():
        stages, slot = plan.program.stages[cell.dgp], slots[cell.position]
        if cell.position in varying:
            series[slot] = ids[varying[cell.position]]
        elif name in stages.exact:
            stage = stages.exact[name]
            levels = restricted(cell.levels, stage.factors)
            key = Coordinates(cell.dgp, levels, stage.label_seen(cell.estimator))
            if key not in computed:
                value, what = binder.fixed(stage, key), stage.title
                computed[key] = -1
                if not scored or is_numeric(value):
                    labels = term_labels(value.index, what) if is_pandas(value, "Series") else None
                    computed[key] = len(values)
                    values.append({"value": as_numbers(value, what).tolist(), "labels": labels})
            entries[slot] = computed[key]
    return {"dims": dims, "entries": entries, "series": series, "values": values, "scored": scored}


def _about(plan: Plan, file: str | None) -> About:
    study, program = plan.study, plan.program
    rule = study.replicates
    uses = {
        dgp: {
            estimator: [
                f for f in program.factors if f in program.stages[dgp].outputs[estimator].factors
            ]
            for estimator in program.estimators
        }
        for dgp in program.stages
    }
    batched = {
        dgp: [stage for stage in stages.every() if stage.batched]
        for dgp, stages in program.stages.items()
    }
    random_setups = [d for d, s in program.stages.items() if s.setup and "rng" in s.setup.names]
    replicates = dataclasses.asdict(rule) if isinstance(rule, Until) else int(rule)
    return new_about(study.name, list(program.factors), uses, replicates) | {
        "description": study.description,
        "seed": program.seed,
        "versions": plan.versions.libraries,
        "file": file,
        "conditional": bool(random_setups),
        "random_setups": random_setups,
        "batched": [dgp for dgp, stages in batched.items() if stages],
        "drawn_in_blocks": [
            dgp for dgp, stages in batched.items() if any("rng" in each.names for each in stages)
        ],
        "shared_draws": [],
    }


def whole_floats(plan: Plan) -> dict[str, list[Plain]]:
    """Return the levels that components get as 1.0 and not as 1, which their keys do not tell."""
    return {
        name: [
            k for k, v in zip(f.keys, f.values, strict=True) if type(k) is int and type(v) is float
        ]
        for name, f in plan.program.factors.items()
    }


def describe_run(plan: Plan, ids: list[int], file: str | None) -> Manifest:
    """Return all but the replicate counts. `ids` has the journal's id for each series."""
    study, grid = plan.study, plan.study.design
    columns = {}
    if grid.table is not None:
        for (name, factor), codes in zip(
            grid.factors.items(), zip(*grid.table, strict=True), strict=True
        ):
            columns[name] = [factor.labels[code] for code in codes]
    names = dict.fromkeys(name for stages in plan.program.stages.values() for name in stages.exact)
    binder = Binder(plan.program, Caller())
    with plan.versions.state.without_a_trace(), Modules().installed():
        exact = {name: _exact(plan, name, ids, binder) for name in names}
    return {
        "about": _about(plan, file),
        "cell_coords": {dim: list(labels) for dim, labels in study.cell_coords.items()},
        "scenario_columns": columns,
        "whole_floats": whole_floats(plan),
        "series": np.array([*ids, -1])[plan.series_of_cell].tolist(),
        "data_cell": plan.data_cell_of_cell.tolist(),
        "exact": exact,
        "dims": {
            output: [dims] if isinstance(dims, str) else list(dims)
            for output, dims in (study.dims or {}).items()
        },
        "coords": {
            dim: list(term_labels(labels, f"coords[{dim!r}]"))
            for dim, labels in (study.coords or {}).items()
        },
    }


def renumbered(manifest: Manifest, ids: Mapping[int, int]) -> Manifest:
    """Return a manifest in which each series has another id."""

    def replaced(part: dict[str, Any]) -> dict[str, Any]:
        return part | {"series": [ids.get(id_, id_) for id_ in part["series"]]}

    exact = {name: replaced(table) for name, table in manifest["exact"].items()}
    return replaced(manifest) | {"exact": exact}


def fixed_values(manifest: Manifest, name: str) -> Iterator[tuple[Output, NDArray[np.float64]]]:
    """Yield the `values` of an exact value."""
    for entry in manifest["exact"][name]["values"]:
        value, labels = np.asarray(entry["value"], dtype=float), entry["labels"]
        yield Output(name, value.shape, None if labels is None else tuple(labels)), value


def series_in(manifest: Manifest) -> set[int]:
    """Return the journal's ids of all the series that a run uses."""
    known = (exact["series"] for exact in manifest["exact"].values())
    return set(manifest["series"]).union(*known) - {-1}
