"""Expressions of the replicates themselves, such as how often one estimator beats another."""

import math
import zlib

import numpy as np
import xarray as xr

from simkit._analysis.expressions.calling import (
    Expression,
    agree,
    call,
    call_or_explain,
    values_like,
)
from simkit._analysis.expressions.variants import (
    HALF_ROWS,
    METRIC_PROBES,
    Variants,
    largest_finite,
    nudged,
    nudged_to_tails,
    wild_values,
)
from simkit._analysis.uncertainty.examining import Findings, Symptoms, examine
from simkit._analysis.uncertainty.halves import (
    HALVES,
    Array,
    Spread,
    half_samples,
    half_sums,
    resolution,
    size_factor,
)
from simkit._analysis.uncertainty.order import SCORES
from simkit._analysis.uncertainty.statistic import Statistic
from simkit._analysis.uncertainty.traits import Trait, has
from simkit._spec.errors import StudyError
from simkit._spec.record import Status

_EACH = "_each_replicate"


def rows_on_replicates(
    expression: Expression, variants: Variants, subject: str
) -> tuple[xr.DataArray, Array]:
    """Return an expression of the replicates, and its value on the equivalent of every row."""
    cells = variants.cells
    first = call_or_explain(expression, cells.replicates, subject)
    if "replicate" in first.dims:
        raise StudyError(f"{subject} must reduce over 'replicate', as with .mean('replicate').")
    trial = _Trial(expression, variants, first)
    value = first.values.astype(float)
    rows = np.zeros((variants.size, *value.shape))
    for probe, where in variants.probes.items():
        if probe not in METRIC_PROBES:
            rows[variants.probe_rows(probe)] = trial.probed(where, only_nan=probe == "undefined")
    unmoved = agree(rows, value)
    random = ~unmoved[variants.probe_rows("any")].all(axis=0)

    step, proportion = np.zeros(value.shape), np.zeros(value.shape, bool)
    traits, limits = (
        np.zeros(value.shape, np.uint8),
        np.full((2, len(SCORES), *value.shape), np.nan),
    )
    blocks = trial.blocks(~unmoved[variants.probe_rows("dependent")]) if cells.blocks.any() else 0
    for kept, elements in trial.replicates_by_element():
        whole, halves = trial.sampled(kept, blocks)
        counts = half_sums(kept, blocks).reshape(HALVES, *[1] * value.ndim)
        moves, binary = resolution(whole, halves, kept.sum(), counts)
        found, ends, outlier = trial.examined(kept, whole, halves, binary, dependent=blocks > 0)
        traits, limits = np.where(elements, found, traits), np.where(elements, ends, limits)
        moves = np.where(np.abs(outlier) > np.abs(moves), outlier, moves)
        rows[0], rows[HALF_ROWS] = (
            np.where(elements, whole, rows[0]),
            np.where(elements, halves, rows[HALF_ROWS]),
        )
        step, proportion = np.where(elements, moves, step), np.where(elements, binary, proportion)
    probes = slice(variants.tail_rows.stop, None)
    rows[probes] = np.where(unmoved[probes], rows[0], rows[probes])
    # The checksum keeps the two sides of a claim from stepping together.
    codes = np.arange(value.size).reshape(value.shape) + zlib.crc32(subject.encode())
    rows[variants.step_rows] = variants.stepped(rows[0], step, codes)
    variants.fill_limits(rows, traits, limits, codes)
    # Nothing is known of what the expression is made of, beyond whether it is a proportion.
    moved = {
        "proportion": proportion,
        "unbounded": random & ~proportion,
        "squares": random,
        "endless": has(traits, Trait.TAIL),
    }
    for probe in {*METRIC_PROBES} & {*variants.probes}:
        far = rows[0] + (1 + np.abs(rows[0])) * (1 + codes % 1009)
        rows[variants.probe_rows(probe)] = np.where(moved.get(probe, False), far, rows[0])
    wild = np.multiply.outer([1.0, 2.0, 3.0], 1 + codes)
    rows[variants.probe_rows("nudge")] = nudged(
        rows[0], rows[HALF_ROWS], np.asarray(variants.most_replicates), wild
    )
    mcse = Spread.of(rows[0], rows[HALF_ROWS]).mcse
    rows[variants.probe_rows("tail_nudge")] = nudged_to_tails(rows[0], mcse, traits)
    if not cells.wanted.all():
        left_out = ~random & trial.moved_by(~cells.wanted)
        rows = np.where(left_out, np.nan, rows)
    return first, rows


class _Trial:
    """Tries one expression on altered replicates."""

    def __init__(self, expression: Expression, variants: Variants, first: xr.DataArray) -> None:
        self.expression = expression
        self.first = first
        self.cells = cells = variants.cells
        self.data = cells.replicates
        layout = (*cells.dims, "replicate")
        self.outputs = [
            str(name)
            for name, variable in self.data.data_vars.items()
            if name != "status" and variable.dims[: len(layout)] == layout
        ]
        # Variables that the expression does without would only be copied, many times over.
        for name in [*self.outputs, "status"]:
            without = self.data.drop_vars(name)
            if "replicate" in without.dims and agree(self.on(without), first.values).all():
                self.data = without
        self.outputs = [name for name in self.outputs if name in self.data]

    def on(self, data: xr.Dataset) -> Array:
        return values_like(self.first, self.expression, data)

    def probed(self, where: Array, *, only_nan: bool = False) -> Array:
        """Return the expression with wild outputs in some cells, in each of the three ways."""
        cells = self.cells
        altered: list[dict[str, xr.Variable]] = [{}, {}, {}]
        for name in self.outputs:
            variable = self.data.variables[name]
            own_shape = tuple(cells.own_sizes(name).values())
            values = variable.values.reshape(*cells.status.shape, *own_shape)
            by_replicate = cells.status.shape + (1,) * len(own_shape)
            completed = cells.completed.reshape(by_replicate)
            # An output that a working estimator never returns stays absent.
            returned = ~np.isnan(values).all(axis=1, keepdims=True)
            returned |= ~completed.any(axis=1, keepdims=True)
            chosen = where.reshape(-1, *[1] * (values.ndim - 1)) & returned
            if only_nan:
                chosen = chosen & np.isnan(values) & completed
            wild = wild_values(name, cells, own_shape, largest_finite(values))
            for variables, each in zip(altered, wild, strict=True):
                replaced = np.where(chosen, each[:, None], values)
                variables[name] = variable.copy(data=replaced.reshape(variable.shape))
        return np.stack([self.on(self.data.assign(variables)) for variables in altered])

    def moved_by(self, where: Array) -> Array:
        """Return which elements of the result use any of some cells."""
        if not self.outputs:
            return np.zeros(self.first.shape, bool)
        return np.asarray(~agree(self.probed(where), self.first.values).all(axis=0))

    def replicates_by_element(self) -> list[tuple[Array, Array]]:
        """Return sets of replicates, each with the elements of the result that should use it.

        ``a > b`` is False where a replicate is missing, so its mean would be too low. If gaps
        affect the expression like that, an element uses the replicates that all its cells have.
        """
        cells, shape = self.cells, self.first.shape
        everything = np.ones(cells.status.shape[1], bool)
        gapped = cells.wanted & ~cells.completed.all(axis=1)
        if not gapped.any() or "status" in self.data or self._ignores_gaps():
            return [(everything, np.ones(shape, bool))]
        patterns, pattern_of = np.unique(cells.completed, axis=0, return_inverse=True)
        uses = np.stack([self.moved_by(gapped & (pattern_of == i)) for i in range(len(patterns))])
        mixes, mix_of = np.unique(uses.reshape(len(patterns), -1).T, axis=0, return_inverse=True)
        return [
            (patterns[mix].all(axis=0), (mix_of == i).reshape(shape)) for i, mix in enumerate(mixes)
        ]

    def _ignores_gaps(self) -> bool:
        count = self.data.sizes["replicate"]
        fill = {"status": int(Status.ABSENT)}
        padded = self.data.reindex(replicate=np.arange(2 * count), fill_value=fill)
        finite = np.isfinite(self.first.values)
        unchanged = agree(self.on(padded), self.first.values).all()
        # Zero stays zero however it is diluted, so it is no evidence.
        return bool(unchanged and finite.any() and (self.first.values[finite] != 0).any())

    def blocks(self, uses_dependent: Array) -> int:
        """Return the number of blocks if errors must come from whole ones, and else 0."""
        return int(self.cells.blocks.max()) if uses_dependent.any() else 0

    def among(self, positions: Array) -> Array:
        """Return the expression on some replicates."""
        if not len(positions):
            return np.full(self.first.shape, np.nan)
        return self.on(self.data.isel(replicate=positions))

    def sampled(self, kept: Array, blocks: int) -> tuple[Array, Array]:
        """Return the expression on the `kept` replicates, and on each half-sample of them."""
        positions = np.flatnonzero(kept)
        whole = self.among(positions)
        halves = np.stack([self.among(positions[half]) for half in half_samples(positions, blocks)])
        return whole, halves * size_factor(whole, self.among(np.tile(positions, 2)))

    def examined(
        self, kept: Array, whole: Array, halves: Array, proportion: Array, *, dependent: bool
    ) -> Findings:
        """Return what is unusual about the expression on the `kept` replicates."""
        positions = np.flatnonzero(kept)
        if not len(positions):
            return Findings.none(whole.shape)
        if dependent:
            _, halves = self.sampled(kept, 0)
        return examine(
            self._statistic(positions, whole),
            Symptoms.of(whole, halves),
            events=proportion,
            is_total=size_factor(whole, self.among(np.tile(positions, 2))) != 1,
            dependent=dependent,
        )

    def _statistic(self, positions: Array, value: Array) -> Statistic:
        data = self.data.isel(replicate=positions)
        variables, inputs = {}, {}
        for name, variable in data.data_vars.variables.items():
            if name != "status" and "replicate" in variable.dims:
                cell_dims = [dim for dim in self.cells.dims if dim in variable.dims]
                ordered = variables[str(name)] = variable.transpose("replicate", *cell_dims, ...)
                cell_count = math.prod(variable.sizes[dim] for dim in cell_dims)
                inputs[str(name)] = ordered.values.reshape(len(positions), cell_count, -1)

        def on_inputs(altered: dict[str, Array]) -> Array:
            replaced = {
                name: variable.copy(data=altered[name].reshape(variable.shape)).transpose(
                    *data[name].dims
                )
                for name, variable in variables.items()
            }
            return self.on(data.assign(replaced))

        def on(chosen: Array) -> Array:
            return self.among(positions[chosen])

        return Statistic(value, len(positions), inputs, on, on_inputs, self._terms(positions))

    def _terms(self, positions: Array) -> Array | None:
        """Return the expression on each replicate alone, if one call can give them all."""
        side_by_side = self.data.isel(replicate=positions).drop_vars("replicate")
        side_by_side = side_by_side.rename_dims(replicate=_EACH)
        for name, variable in side_by_side.data_vars.items():
            if _EACH in variable.dims:
                side_by_side[name] = variable.expand_dims("replicate")
        try:
            result = call(self.expression, side_by_side)
            terms = result.transpose(_EACH, *self.first.dims).values.astype(float)
        except Exception:  # It works on bare arrays, say. Its half-samples must then do.
            return None
        fits = terms.shape[1:] == self.first.shape and len(terms) > 0
        return terms if fits and agree(terms[-1], self.among(positions[-1:])).all() else None
