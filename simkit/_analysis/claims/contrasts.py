"""From a claim to its contrasts: the numbers, one a cell, that it compares with zero."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, assert_never

import numpy as np
import xarray as xr

from simkit._analysis.claims.doubts import Doubt
from simkit._analysis.claims.slopes import log_log_slopes
from simkit._analysis.expressions.calling import UNNAMED
from simkit._analysis.expressions.evaluating import on_variants
from simkit._analysis.expressions.variants import ROW, Variants
from simkit._analysis.summary.cells import broadcast
from simkit._analysis.uncertainty.arrays import Array
from simkit._analysis.uncertainty.halves import ROUNDING
from simkit._spec.declaring.claim import Claim
from simkit._spec.errors import StudyError, did_you_mean

_MOST_CONTRASTS = 200_000
_ROUNDING_OF_SCATTER = 1e-8
"""A side may be a small difference of large numbers, so its scatter also sets a scale."""


class Contrasts(NamedTuple):
    """The contrasts of one claim."""

    stacked: Array
    """By row and contrast."""
    cells: list[str]
    """The name of each."""
    rounding: Array
    """The size below which each is only rounding error."""
    doubts: Sequence[Doubt] = ()


class _Curves(NamedTuple):
    """An expression along a factor, once for each combination of its other labels."""

    stacked: Array
    """By row, level and curve."""
    levels: Array
    names: list[str]


def contrasts_of(claim: Claim, variants: Variants, alpha: float) -> Contrasts:
    """Evaluate a claim's sides, and contrast them. `alpha` is for any test that raises a doubt."""
    match claim.contrast:
        case "difference":
            return _differences(claim, variants)
        case "change":
            return _changes(claim, variants)
        case "slope":
            return _slopes(claim, variants, alpha)
        case _:
            assert_never(claim.contrast)


def _contrasted(left: Array, right: Array, cells: list[str], variants: Variants) -> Contrasts:
    """Return left minus right, each of which is by row and contrast."""
    rounding = np.zeros(len(cells))
    for side in map(variants.layout.split, (left, right)):
        scatter = np.abs(side.halves - side.value).max(axis=0)
        of_side = ROUNDING * np.abs(side.value) + _ROUNDING_OF_SCATTER * scatter
        rounding += np.nan_to_num(of_side, posinf=0)
    return Contrasts(left - right, cells, rounding)


def _differences(claim: Claim, variants: Variants) -> Contrasts:
    sides = {"left": claim.left, "right": claim.right}
    evaluated = {
        name: on_variants(side, variants, f"Claim {claim.name!r}: its {name} side")
        for name, side in sides.items()
        if callable(side)
    }
    if len(evaluated) == 2:
        evaluated["left"], evaluated["right"] = _joined(claim, *evaluated.values())
        # Subtracting drops the labels on which the sides disagree, such as each one's estimator.
        template = (evaluated["left"] - evaluated["right"]).isel({ROW: 0})
    else:
        (only_side,) = evaluated.values()
        template = only_side.isel({ROW: 0})
    shape = (variants.layout.size, template.size)
    left, right = (
        evaluated[name].values.reshape(shape) if callable(side) else np.full(shape, float(side))
        for name, side in sides.items()
    )
    return _contrasted(left, right, _cell_names(template), variants)


def _changes(claim: Claim, variants: Variants) -> Contrasts:
    stacked, levels, names = _curves(claim, variants)
    _require_few(claim, len(names) * math.comb(len(levels), 2))
    earlier, later = np.triu_indices(len(levels), 1)
    cells = []
    for start, end in zip(levels[earlier], levels[later], strict=True):
        change = f"{claim.along}={start} to {end}"
        cells += [f"{change}, {name}" if name else change for name in names]
    shape = (variants.layout.size, len(cells))
    after, before = stacked[:, later].reshape(shape), stacked[:, earlier].reshape(shape)
    return _contrasted(after, before, cells, variants)


def _slopes(claim: Claim, variants: Variants, alpha: float) -> Contrasts:
    stacked, levels, names = _curves(claim, variants)
    if levels.dtype.kind not in "iuf" or not (np.isfinite(levels) & (levels > 0)).all():
        raise StudyError(
            f"Claim {claim.name!r}: the levels of {claim.along!r} must be positive numbers, but "
            f"are {levels.tolist()!s:.80}."
        )
    slopes, doubts = log_log_slopes(stacked, levels, variants, claim.margin, alpha)
    exponent = np.full(slopes.shape, claim.right)
    return _contrasted(slopes, exponent, names, variants)._replace(doubts=doubts)


def _cell_names(template: xr.DataArray) -> list[str]:
    """Return a name such as "n=10, estimator=t" for each element. Positions stand in for labels."""
    labels = {dim: xr.Variable(dim, np.arange(size)) for dim, size in template.sizes.items()}
    labels.update(template.coords.variables)
    if not labels:
        return [""]
    columns = []
    for name, variable in labels.items():
        by_element = broadcast(variable, template.sizes).ravel().tolist()
        columns.append([f"{name}={label}" for label in by_element])
    return [", ".join(parts).replace(UNNAMED, "dim_") for parts in zip(*columns, strict=True)]


def _require_few(claim: Claim, contrasts: int) -> None:
    if contrasts > _MOST_CONTRASTS:
        raise StudyError(
            f"Claim {claim.name!r} makes {contrasts:,} comparisons, but the limit is "
            f"{_MOST_CONTRASTS:,}. Select fewer cells, or average over a dimension."
        )


def _is_plain_array(side: xr.DataArray) -> bool:
    return any(str(dim).startswith(UNNAMED) for dim in side.dims)


def _joined(
    claim: Claim, left: xr.DataArray, right: xr.DataArray
) -> tuple[xr.DataArray, xr.DataArray]:
    """Broadcast the two sides against each other."""
    both_are_arrays = left.ndim > 1 and right.ndim > 1  # Each has the rows as one dimension.
    if both_are_arrays and (_is_plain_array(left) or _is_plain_array(right)):
        if left.shape != right.shape:
            raise StudyError(
                f"Claim {claim.name!r}: a side without labels must have the shape of the other, "
                f"but they have {left.shape[1:]} and {right.shape[1:]}. "
                "xarray.apply_ufunc(function, s.n) keeps the labels."
            )
        labelled = right if _is_plain_array(left) else left
        return labelled.copy(data=left.values), labelled.copy(data=right.values)
    for dim in (set(left.dims) & set(right.dims)) - {ROW}:
        left_labels, right_labels = left[dim].values.tolist(), right[dim].values.tolist()
        if left_labels != right_labels:
            raise StudyError(
                f"Claim {claim.name!r}: its sides must have the same labels along {dim!r}, but "
                f"the left has {left_labels!s:.80} and the right has {right_labels!s:.80}."
            )
    sizes = {**left.sizes, **right.sizes}
    _require_few(claim, math.prod(sizes.values()) // sizes[ROW])
    return xr.broadcast(left, right)


def _curves(claim: Claim, variants: Variants) -> _Curves:
    """Return a claim's expression along its factor, with numeric levels in ascending order."""
    assert callable(claim.left)
    by_row = on_variants(claim.left, variants, f"Claim {claim.name!r}: its expression")
    along = claim.along
    if along not in by_row.dims and along in by_row.coords and by_row[along].ndim == 1:
        by_row = _with_own_dimension(by_row, along)
    if along not in by_row.dims:
        dims = [str(dim) for dim in by_row.dims[1:]]
        raise StudyError(
            f"Claim {claim.name!r}: along={along!r} must be a dimension of its expression, which "
            f"has {', '.join(dims) or 'none'}.{did_you_mean(along, dims)}"
        )
    if by_row.sizes[along] < 2:
        raise StudyError(f"Claim {claim.name!r} needs two or more levels of {along!r}.")
    declared = by_row[along].values
    if declared.dtype.kind in "iuf" and (np.diff(declared.astype(float)) < 0).any():
        by_row = by_row.sortby(along)
    by_row = by_row.transpose(ROW, along, ...)
    names = _cell_names(by_row.isel({ROW: 0, along: 0}, drop=True))
    stacked = by_row.values.reshape(variants.layout.size, by_row.sizes[along], -1)
    return _Curves(stacked, by_row[along].values, names)


def _with_own_dimension(by_row: xr.DataArray, factor: str) -> xr.DataArray:
    """Make a dimension of a factor that is a column of a design table."""
    table = str(by_row[factor].dims[0])
    if len(np.unique(by_row[factor])) == by_row.sizes[table]:
        return by_row.swap_dims({table: factor}).reset_coords(drop=True)
    # Its levels recur, so each curve is of the scenarios that differ in this factor alone.
    columns = [str(name) for name, coord in by_row.coords.items() if coord.dims == (table,)]
    index: dict[Any, Any] = {table: [name for name in columns if name != table]}
    declared_order = list(dict.fromkeys(by_row[factor].values.tolist()))
    indexed = by_row.drop_vars(table, errors="ignore").set_index(index)
    return indexed.unstack(table).sel({factor: declared_order})
