"""Judges all of a study's claims, and gathers the tables of verdicts and of contrasts."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simkit._analysis.claims.contrasts import contrasts_of
from simkit._analysis.claims.distributed.columns import distance_columns
from simkit._analysis.claims.distributed.measuring import measure_distances
from simkit._analysis.claims.distributed.samples import samples_of
from simkit._analysis.claims.distributed.verdicts import verdict_on_distances
from simkit._analysis.claims.doubts import Uses
from simkit._analysis.claims.measuring import measure
from simkit._analysis.claims.naming import CellNames, Labels, cell_names, joined
from simkit._analysis.claims.selecting import refuse_no_cells
from simkit._analysis.claims.sides import SIDE_TYPES, side_columns
from simkit._analysis.claims.verdicts import INCONCLUSIVE, Verdict, verdict_on
from simkit._analysis.expressions.calling import UnknownLabel, UnknownName
from simkit._analysis.expressions.evaluating import variants_for
from simkit._analysis.expressions.probes import InCells
from simkit._analysis.expressions.reading import Reading
from simkit._analysis.expressions.variants import Variants
from simkit._analysis.setting_aside import Shelf
from simkit._analysis.uncertainty.arrays import Array
from simkit._spec.declaring.claim import Claim
from simkit._spec.errors import StudyError
from simkit._spec.outputs.text_outputs import TEXT_DTYPE
from simkit._spec.record import Record

_ALPHA = 0.01
"""The chance that any interval of a claim misses, over all its cells and looks."""

_NUMBERS = dict.fromkeys(("value", "mcse", "lower", "upper", "margin"), "float64")
_CONTRAST_TYPES = {
    "claim": "str",
    "cell": "str",
    **_NUMBERS,
    "relation": "str",
    "verdict": "str",
    **SIDE_TYPES,
}
_VERDICT_TYPES = {
    **dict.fromkeys(("claim", "verdict", "expected", "cell"), "str"),
    **_NUMBERS,
    "relation": "str",
    "cells": "int64",
    "identity": "bool",
    "relative": "bool",
    "replicates_needed": "float64",
    **dict.fromkeys(("reason", "scope", "contrast", "along"), "str"),
    **SIDE_TYPES,
}
_BLANK_BY_TYPE = {"str": "", "float64": math.nan, "int64": 0, "bool": False}

Columns = Mapping[str, Sequence[Any]]


class Judged(NamedTuple):
    """The outcome of all the claims."""

    verdicts: pd.DataFrame
    contrasts: pd.DataFrame
    held_by_heavy_tail: bool
    """Whether a heavy tail is all that keeps some claim from being decided."""


class _JudgedClaim(NamedTuple):
    verdict_row: dict[str, Any]
    contrast_columns: Columns
    held_by_heavy_tail: bool = False


def judge(
    claims: Sequence[Claim], variants: Variants, looks: float, record: Record, shelf: Shelf
) -> Judged:
    """Judge some claims. `looks` is how many times that may be done as the study grows.

    Only a claim about a distribution needs the `record` that the variants were made from.
    A claim that the `shelf` takes has no verdict.
    """
    verdicts: dict[str, list[Any]] = {name: [] for name in _VERDICT_TYPES}
    contrasts: dict[str, list[Any]] = {name: [] for name in _CONTRAST_TYPES}
    held_by_heavy_tail = False
    for claim in claims:
        if shelf.takes_selection("claim", claim.name, claim.select):
            continue
        try:
            judged = _judge_or_leave_open(claim, variants, looks, record)
        except StudyError as error:
            if shelf.takes("claim", claim.name, error, [claim.left, claim.right], variants):
                continue
            raise
        for name, column in verdicts.items():
            column.append(judged.verdict_row[name])
        for name, column in contrasts.items():
            column.extend(judged.contrast_columns[name])
        held_by_heavy_tail |= judged.held_by_heavy_tail
    return Judged(verdicts_table(verdicts), contrasts_table(contrasts), held_by_heavy_tail)


def _judge_or_leave_open(
    claim: Claim, variants: Variants, looks: float, record: Record
) -> _JudgedClaim:
    """Judge a claim, unless it names something that later replicates may yet bring."""
    try:
        if claim.contrast == "distance":
            return _judge_distribution(claim, variants, looks, record)
        return _judge_claim(claim, variants, looks)
    except UnknownName as error:
        if not variants.cells.outputs_unknown:
            raise
        return _left_open(claim, f"part of the study has no completed replicate. {error}")
    except UnknownLabel as error:
        if not variants.cells.may_gain_labels(error.dim):
            raise
        return _awaiting_label(claim, error, variants)


def verdicts_table(columns: Columns) -> pd.DataFrame:
    """Return `Results.verdicts` from its columns."""
    if not columns["claim"]:
        return _NO_VERDICTS.copy(deep=False)
    return _typed(columns, _VERDICT_TYPES).set_index("claim")


def contrasts_table(columns: Columns) -> pd.DataFrame:
    """Return `Results.contrasts` from its columns."""
    if not columns["claim"]:
        return _NO_CONTRASTS.copy(deep=False)
    return _typed(columns, _CONTRAST_TYPES)


def _typed(columns: Columns, types: Mapping[str, str]) -> pd.DataFrame:
    """Return a table whose columns have the same types however many rows it has.

    A column that is not given is blank, as the sides are in exports of format 1.
    """
    typed: dict[str, Any] = {}
    for name, dtype in types.items():
        values = columns.get(name, [_BLANK_BY_TYPE[dtype]] * len(columns["claim"]))
        typed[name] = pd.array(values, TEXT_DTYPE) if dtype == "str" else np.array(values, dtype)
    return pd.DataFrame(typed)


# To copy a table takes a tenth as long as to make one, which a small run without claims notices.
_NO_VERDICTS = _typed({"claim": []}, _VERDICT_TYPES).set_index("claim")
_NO_CONTRASTS = _typed({"claim": []}, _CONTRAST_TYPES)


@np.errstate(all="ignore")
def _judge_claim(claim: Claim, variants: Variants, looks: float) -> _JudgedClaim:
    """Take one claim from its expressions to its verdict and its entries in the two tables.

    The chance of error is shared among the `looks` and the distinct contrasts, so that all of the
    claim's intervals cover together.
    """
    variants = variants_for(variants, claim.left, claim.right)
    contrasts = contrasts_of(claim, variants, _ALPHA / looks)
    all_contrasts = Reading(contrasts.stacked, variants)
    kept = _distinct(all_contrasts)
    if not kept.size:
        refuse_no_cells(claim)
    # An output that is itself a rounding error gives no scale but the margin.
    rounding = contrasts.rounding[kept] + min(1e-12, 1e-3 * claim.margin)
    reading = Reading(contrasts.stacked[:, kept], variants, rounding)
    measured = measure(claim, reading, _ALPHA / (looks * len(kept)))
    doubts = [doubt._replace(where=doubt.where[kept]) for doubt in contrasts.doubts]
    verdict, decisions = verdict_on(measured, doubts, _skipped(contrasts.labels, all_contrasts))
    names = cell_names(contrasts.labels, kept, claim.along, variants)

    columns: Columns = {
        "value": measured.value.tolist(),
        "mcse": measured.mcse.tolist(),
        "lower": measured.lower.tolist(),
        "upper": measured.upper.tolist(),
        "verdict": decisions.tolist(),
        **side_columns(contrasts.left, contrasts.right, kept, measured),
    }
    judged = _entered(claim, verdict, names, columns, reading.depends_on)
    judged.verdict_row["identity"] = bool(measured.is_identity.all())
    return judged


@np.errstate(all="ignore")
def _judge_distribution(
    claim: Claim, variants: Variants, looks: float, record: Record
) -> _JudgedClaim:
    """Like `_judge_claim`, for a claim about an output's whole distribution."""
    samples = samples_of(claim, variants, record)
    distances = measure_distances(claim, samples, variants, _ALPHA / (looks * len(samples.cell)))
    verdict, decisions = verdict_on_distances(distances)
    columns = {**distance_columns(distances), "verdict": decisions.tolist()}
    return _entered(claim, verdict, samples.names, columns, distances.depends_on)


def _entered(
    claim: Claim, verdict: Verdict, names: CellNames, measurements: Columns, uses: Uses
) -> _JudgedClaim:
    """Return a claim's entries in the two tables, given what was found in each of its cells."""
    cell_count = len(names.cells)
    columns: Columns = {
        "claim": [claim.name] * cell_count,
        "cell": names.cells,
        "margin": [claim.margin] * cell_count,
        "relation": [claim.relation] * cell_count,
        **measurements,
    }
    reason = verdict.reason
    if uses(InCells.EXCLUDED).any():
        reason += "; about the kept replicates only, since some are excluded"
    if uses(InCells.CONDITIONAL).any():
        reason += "; conditional on one draw of the random setup"
    verdict_row = {name: column[verdict.contrast] for name, column in columns.items()} | {
        "verdict": verdict.verdict,
        "expected": claim.expect,
        "cells": cell_count,
        "identity": False,
        "relative": claim.is_relative,
        "replicates_needed": verdict.replicates_needed,
        "reason": reason,
        "scope": names.scope,
        "contrast": claim.contrast,
        "along": claim.along,
    }
    return _JudgedClaim(verdict_row, columns, verdict.held_by_heavy_tail)


def _distinct(reading: Reading) -> Array:
    """Return the contrasts that exist, with only the first of any broadcast copies."""
    present = np.flatnonzero(~reading.absent())
    keys = reading.signatures()
    comparable = np.nan_to_num(keys[:, present], nan=np.pi)  # NaN would never equal itself.
    _, first = np.unique(comparable.T, axis=0, return_index=True)
    return np.asarray(present[np.sort(first)])


def _skipped(labels: Labels, reading: Reading) -> int:
    """Count the cells that have no value. Copies share a name, and one value serves them all."""
    cells = joined(labels, reading.value.size)
    with_value = set(itertools.compress(cells, ~reading.absent()))
    return len(set(cells) - with_value)


def _awaiting_label(claim: Claim, error: UnknownLabel, variants: Variants) -> _JudgedClaim:
    """Leave open a claim about a category or term that a later replicate may yet bring."""
    reason = f"no replicate has what it is about. {error}"
    if error.dim in variants.cells.categories:
        reason += f' To give it a share of 0, list it in coords={{"{error.dim}": [...]}}.'
    judged = _left_open(claim, reason)
    judged.verdict_row["replicates_needed"] = 2.0 * variants.largest_count
    return judged


def _left_open(claim: Claim, reason: str) -> _JudgedClaim:
    """Return no verdict on a claim that names what a function has not returned yet."""
    blank_row = {name: _BLANK_BY_TYPE[dtype] for name, dtype in _VERDICT_TYPES.items()}
    verdict_row = blank_row | {
        "claim": claim.name,
        "verdict": INCONCLUSIVE,
        "expected": claim.expect,
        "margin": claim.margin,
        "relation": claim.relation,
        "reason": reason,
    }
    return _JudgedClaim(verdict_row, dict.fromkeys(_CONTRAST_TYPES, ()))
