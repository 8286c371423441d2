"""From a claim to its contrasts: the numbers, one a cell, that it compares with zero."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr

from simkit._analysis.expressions.calling import UNNAMED
from simkit._analysis.expressions.evaluating import on_variants
from simkit._analysis.expressions.intervals import Intervals
from simkit._analysis.expressions.reading import Reading
from simkit._analysis.expressions.variants import HALF_ROWS, ROW, Variants
from simkit._analysis.summary.cells import broadcast
from simkit._analysis.uncertainty.halves import ROUNDING, Array
from simkit._spec.claim import Claim
from simkit._spec.errors import StudyError, did_you_mean

_MOST_CONTRASTS = 200_000
_CLEAR_OF_ZERO = 5
"""A logarithm is trusted if its argument is this many MCSEs above zero."""


@dataclass(frozen=True)
class Contrasts:
    """The contrasts of one claim.

    Attributes
    ----------
    rows
        By variant and contrast.
    sides
        What they were computed from, likewise, which sets the scale of rounding errors.
    doubts
        For each reason that a contrast cannot be trusted, whether it applies.
    """

    rows: Array
    cells: list[str]
    sides: Sequence[Array]
    doubts: dict[str, Array] = field(default_factory=dict)

    def rounding(self) -> Array:
        """Return the size below which each contrast is only rounding error."""
        total = np.zeros(self.rows.shape[1])
        for side in self.sides:
            scatter = np.abs(side[HALF_ROWS] - side[0]).max(axis=0)
            total += np.nan_to_num(ROUNDING * np.abs(side[0]) + 1e-8 * scatter, posinf=0)
        return total


def contrasts_of(claim: Claim, variants: Variants, alpha: float) -> Contrasts:
    """Evaluate a claim's sides, and contrast them."""
    if claim.contrast == "difference":
        return _difference(claim, variants)
    assert callable(claim.left)
    rows = on_variants(claim.left, variants, f"Claim {claim.name!r}: its expression")
    rows = _along(claim, rows)
    levels = rows[claim.along].values
    template = rows.isel({ROW: 0, claim.along: 0}, drop=True)
    series = rows.values.reshape(variants.size, len(levels), -1)
    if claim.contrast == "slope":
        return _slopes(claim, variants, series, levels, _cell_names(template), alpha)
    _require_few(claim, template.size * math.comb(len(levels), 2))
    earlier, later = np.triu_indices(len(levels), 1)
    others = _cell_names(template)
    cells = [
        ", ".join(filter(None, [f"{claim.along}={levels[i]} to {levels[j]}", rest]))
        for i, j in zip(earlier, later, strict=True)
        for rest in others
    ]
    sides = [series[:, index].reshape(variants.size, -1) for index in (later, earlier)]
    return Contrasts(sides[0] - sides[1], cells, sides)


def _cell_names(template: xr.DataArray) -> list[str]:
    coords = template.coords.variables
    labels = {dim: xr.Variable(dim, np.arange(n)) for dim, n in template.sizes.items()} | dict(
        coords
    )
    columns = [
        [f"{name}={label}" for label in broadcast(each, template.sizes).ravel().tolist()]
        for name, each in labels.items()
    ]
    return [", ".join(row).replace(UNNAMED, "dim_") for row in zip(*columns, strict=True)] or [
        ""
    ] * template.size


def _require_few(claim: Claim, contrasts: int) -> None:
    if contrasts > _MOST_CONTRASTS:
        raise StudyError(
            f"Claim {claim.name!r} makes {contrasts:,} comparisons, but the limit is "
            f"{_MOST_CONTRASTS:,}. Select fewer cells, or average over a dimension."
        )


def _difference(claim: Claim, variants: Variants) -> Contrasts:
    sides = [
        on_variants(side, variants, f"Claim {claim.name!r}: its {name} side")
        for name, side in (("left", claim.left), ("right", claim.right))
        if callable(side)
    ]
    if len(sides) == 2:
        both = _joined(claim, *sides)
        template = (both[0] - both[1]).isel({ROW: 0})
        left, right = (side.values.reshape(variants.size, -1) for side in both)
    else:
        template = sides[0].isel({ROW: 0})
        rows = sides[0].values.reshape(variants.size, -1)
        left, right = (
            rows if callable(side) else np.full(rows.shape, float(side))
            for side in (claim.left, claim.right)
        )
    return Contrasts(left - right, _cell_names(template), (left, right))


def _joined(claim: Claim, left: xr.DataArray, right: xr.DataArray) -> tuple[xr.DataArray, ...]:
    """Broadcast the two sides against each other."""
    plain = [any(str(dim).startswith(UNNAMED) for dim in side.dims) for side in (left, right)]
    if any(plain) and min(left.ndim, right.ndim) > 1:
        if left.shape != right.shape:
            raise StudyError(
                f"Claim {claim.name!r}: a side without labels must have the shape of the other, "
                f"but they have {left.shape[1:]} and {right.shape[1:]}. "
                "xarray.apply_ufunc(function, s.n) keeps the labels."
            )
        labelled = right if plain[0] else left
        return labelled.copy(data=left.values), labelled.copy(data=right.values)
    for dim in set(left.dims) & set(right.dims) - {ROW}:
        mine, theirs = left[dim].values.tolist(), right[dim].values.tolist()
        if mine != theirs:
            raise StudyError(
                f"Claim {claim.name!r}: its sides must have the same labels along {dim!r}, but "
                f"the left has {mine!s:.80} and the right has {theirs!s:.80}."
            )
    sizes = {**left.sizes, **right.sizes}
    _require_few(claim, math.prod(sizes.values()) // sizes[ROW])
    return xr.broadcast(left, right)


def _along(claim: Claim, rows: xr.DataArray) -> xr.DataArray:
    """Return `rows` over variant, the claim's factor in order, and then the rest."""
    along = claim.along
    if along not in rows.dims and along in rows.coords and rows[along].ndim == 1:
        table = str(rows[along].dims[0])
        factors = [
            str(n) for n, each in rows.coords.items() if each.dims == (table,) and n != table
        ]
        if len(np.unique(rows[along])) == rows.sizes[table]:
            rows = rows.swap_dims({table: along}).reset_coords(drop=True)
        else:  # A design table: compare the scenarios that differ in this factor alone.
            index: dict[Any, Any] = {table: factors}
            order = list(dict.fromkeys(rows[along].values.tolist()))
            rows = rows.drop_vars(table, errors="ignore").set_index(index)
            rows = rows.unstack(table).sel({along: order})
    if along not in rows.dims:
        dims = [str(dim) for dim in rows.dims[1:]]
        raise StudyError(
            f"Claim {claim.name!r}: along={along!r} must be a dimension of its expression, which "
            f"has {', '.join(dims) or 'none'}.{did_you_mean(along, dims)}"
        )
    if rows.sizes[along] < 2:
        raise StudyError(f"Claim {claim.name!r} needs two or more levels of {along!r}.")
    levels = rows[along].values
    if levels.dtype.kind in "iuf" and (np.diff(levels.astype(float)) < 0).any():
        rows = rows.sortby(along)
    return rows.transpose(ROW, along, ...)


def _fit(x: Array, y: Array, used: Array) -> tuple[Array, Array]:
    """Return the slope and residuals of `y` (variant, level, series) at the `used` levels."""
    x = np.where(used, x - (used * x).sum(axis=0) / used.sum(axis=0), 0)
    y = np.where(used, y, 0)
    y = np.where(used, y - y.sum(axis=1, keepdims=True) / used.sum(axis=0), 0)
    slope = (x * y).sum(axis=1) / (x * x).sum(axis=0)
    return slope, y - slope[:, None] * x


def _slopes(
    claim: Claim, variants: Variants, series: Array, levels: Array, cells: list[str], alpha: float
) -> Contrasts:
    if levels.dtype.kind not in "iuf" or not (np.isfinite(levels) & (levels > 0)).all():
        raise StudyError(
            f"Claim {claim.name!r}: the levels of {claim.along!r} must be positive numbers, but "
            f"are {levels.tolist()!s:.80}."
        )
    points = Reading(series, variants)
    used = ~points.absent()
    x = np.log(levels.astype(float))[:, None]
    # Sizes, so that a probe's negative rows stay finite. Negative values are caught as doubts.
    y = np.log(np.abs(series))
    slope, residuals = _fit(x, y, used)

    def clearly_beyond(rows: Array, limit: Array | float) -> Array:
        reading = Reading(rows.reshape(variants.size, -1), variants)
        found = Intervals(reading, alpha / reading.value.size)
        beyond = np.abs(reading.value) > np.maximum(np.maximum(found.below, found.above), limit)
        return np.asarray(beyond.reshape(rows.shape[1:]))

    rank, total = used.cumsum(axis=0), used.sum(axis=0)
    early, late = used & (rank <= (total + 1) // 2), used & (rank > total // 2)
    bent = clearly_beyond(_fit(x, y, late)[0] - _fit(x, y, early)[0], claim.margin)
    bent |= clearly_beyond(residuals, claim.margin * np.diff(x[:, 0]).mean()).any(axis=0)
    faint = used & ~(points.value > _CLEAR_OF_ZERO * points.spread().mcse)
    exponent = np.full(slope.shape, claim.right)
    doubts = {"faint": np.asarray(faint.any(axis=0)), "bent": bent}
    return Contrasts(slope - exponent, cells, (slope, exponent), doubts)
