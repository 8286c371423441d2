"""The variants of a summary on which an expression is evaluated.

An expression is a black box, so all that we know of it comes from its value on variants of its
input, one a row. Row 0 is the summary itself and the next rows are its half-samples, which give
the error. *Step* rows move discrete metrics by a few events, which shows how much unseen ones
could matter. A *probe* is three rows with wild values in some cells, which shows what depends on
those cells: on the ones with failures, say. The *nudge* moves each metric as much as one ordinary
replicate would, which gives a scale to differences that have not varied at all. The *signature*
moves each element by amounts of its own, which shows what is a linear function of just one.
*Limit* and *tail* rows put elements at the ends of their own intervals, where half-samples cannot.
"""

import zlib
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import xarray as xr

from simkit._analysis.summary.cells import Cells
from simkit._analysis.summary.stored_summary import COUNTS, Summary
from simkit._analysis.uncertainty.halves import HALVES, Array, resolution
from simkit._analysis.uncertainty.order import rung
from simkit._analysis.uncertainty.traits import Trait, has
from simkit._spec.decorators import BLOCK

ROW = "_row"
HALF_ROWS = slice(1, 1 + HALVES)
STEP_EVENTS = 8
"""A step row adds this many events: about as many as a claim's interval allows to be unseen."""
UNBOUNDED = 1e60
"""Stands for an infinite limit, in rows where infinity itself would make NaNs."""
METRIC_PROBES = (
    "proportion",
    "unbounded",
    "nudge",
    "signature",
    "uncorrected",
    "squares",
    "units",
    "endless",
    "tail_nudge",
)
"""The probes that choose or move elements by what their metric is, and not only by their cell."""

_LIMIT_RUNG = rung(5e-5)
"""Rows are built before a claim's cells are counted, so their limits serve a claim of 200."""
_SHARE_TAIL_ERRORS = 300
"""The heavy tail of outputs within [0, 1] is allowed `STEP_EVENTS` unseen replicates of size 1, and
at least this many MCSEs, in case the outputs are small only because of their units."""
_PLAIN_MEANS = ("mean", "bias", "relative_bias", "width")
_ROOTS = ("empirical_se", "rmse", "model_se")
"""Square roots of means: at zero, one event moves them by 1/sqrt(R) and not by 1/R."""


class Sampled(NamedTuple):
    """A variable of the summary by cell and its own dimensions. Also see `standard.Details`."""

    value: Array
    halves: Array
    step: Array
    proportion: Array
    bounded: Array
    """Whether it is made of events of one size."""
    uncorrected: Array


def wild_values(name: str, cells: Cells, own_shape: tuple[int, ...], largest: float) -> Array:
    """Return three rows by cell: huge, hugely negative and small. Only copies of a cell agree."""
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    jitter = (1 + rng.random((cells.numbers.max(initial=0) + 1, *own_shape)))[cells.numbers]
    huge = 100 * (1 + largest) * jitter
    return np.stack([huge, -huge, 0.01 / jitter])


def nudged(value: Array, halves: Array, count: Array, wild: Array) -> Array:
    """Return three rows that move each value by about one replicate's worth, unevenly."""
    with np.errstate(all="ignore"):
        typical = np.nan_to_num(
            np.sqrt(((halves[:32] - value) ** 2).mean(axis=0) / count), posinf=0
        )
    return np.asarray(value + 2 * typical * np.sin(1e3 * np.log(np.abs(wild)) + np.sign(wild)))


def nudged_to_tails(value: Array, mcse: Array, traits: Array) -> Array:
    """Return three rows: with upper tails one MCSE up, with lower ones one down, and with both."""
    up = np.where(has(traits, Trait.UPPER_TAIL), np.nan_to_num(mcse), 0)
    down = np.where(has(traits, Trait.LOWER_TAIL), np.nan_to_num(mcse), 0)
    return np.stack([value + up, value - down, value + up - down])


class Unproven(NamedTuple):
    """The probe of cells whose blocks are too few to show independence, and equally so."""

    to_refute: float
    to_hold: float


def largest_finite(values: Array) -> float:
    """Return the largest finite magnitude, or 0."""
    return float(np.abs(values).max(where=np.isfinite(values), initial=0))


class Variants:
    """Builds the rows for one summary when they are first needed, and keeps them.

    There are limit and tail rows only if the summary calls for them, or if `with_limits` is set.
    """

    def __init__(
        self,
        summary: Summary,
        replicates: xr.Dataset,
        series: xr.DataArray,
        *,
        with_limits: bool = False,
    ) -> None:
        self.summary = summary
        self.cells = Cells(replicates, series, dependent=summary.by_cell("dependent") > 0)
        self.random = [*summary.standard, *summary.halves, *COUNTS]
        self.with_limits = with_limits or any(
            has(summary.traits(name), Trait.TAIL | Trait.COARSE).any() for name in summary.defined
        )
        self._skews: dict[str, Array] = {}
        self._rows: dict[str, xr.Variable] = {}
        self._stacks: dict[tuple[str, ...], xr.Dataset] = {}
        self._singles: dict[tuple[tuple[str, ...], int], xr.Dataset] = {}
        self._counts: dict[str, tuple[Array, Array]] = {}

    @cached_property
    def for_replicates(self) -> "Variants":
        """These variants, with room for the limits that an expression of the replicates has."""
        if self.with_limits:
            return self
        return Variants(self.summary, self.cells.replicates, self.cells.series, with_limits=True)

    def flat(self, variable: xr.Variable) -> Array:
        """Return a metric's values by cell and its own dimensions."""
        return variable.values.reshape(self.cells.size, *variable.shape[len(self.cells.dims) :])

    def counts(self, name: str) -> tuple[Array, Array]:
        """Return one of the counts by cell, and by half-sample and cell."""
        if name not in self._counts:
            self._counts[name] = self.cells.count(name), self.cells.half_counts(name)
        return self._counts[name]

    @cached_property
    def probes(self) -> dict[str | int | Unproven, Array]:
        """The cells of each probe. A number stands for cells with at least that many replicates."""
        cells = self.cells
        always = ("any", "proportion", "unbounded", "squares", "nudge", "signature", "uncorrected")
        probes: dict[str | int | Unproven, Array] = dict.fromkeys(always, cells.wanted)
        for fact in ("dependent", "conditional"):
            if (marked := cells.wanted & (self.summary.by_cell(fact) > 0)).any():
                probes[fact] = marked
        safety = np.where(cells.wanted, self.summary.by_cell("safety"), 0)
        few = cells.count("attempted") <= 2 * BLOCK
        to_hold = np.where(few, np.minimum(safety, 3), 1)
        for pair in sorted({*zip(safety[safety > 0], to_hold[safety > 0], strict=True)}):
            probes[Unproven(*pair)] = (safety == pair[0]) & (to_hold == pair[1])
        if any(has(self.summary.traits(name), Trait.UNITS).any() for name in self.summary.defined):
            probes["units"] = cells.wanted
        if self.with_limits:
            probes["endless"] = probes["tail_nudge"] = cells.wanted
        for trouble in ("failed", "pending"):
            if (troubled := cells.count(trouble) > 0).any():
                probes[trouble] = troubled
        values, defined = self.summary.values.variables, self.summary.defined
        if any((np.isnan(values[name].values) & defined[name].values).any() for name in defined):
            probes["undefined"] = cells.wanted
        completed = self.counts("completed")[0]
        octave = np.where(cells.wanted, np.frexp(completed)[1], -1)
        # Whatever depends on none of the smaller counts has the largest, so that needs no probe.
        for each in np.unique(octave[octave > 0])[:-1]:
            probes[int(completed[octave == each].min())] = octave == each
        return probes

    @cached_property
    def most_replicates(self) -> int:
        """The replicate count of whatever depends on no numbered probe."""
        completed = self.counts("completed")[0]
        octave = np.frexp(completed)[1]
        return int(completed[octave == octave.max()].min())

    @cached_property
    def _first_codes(self) -> dict[str, int]:
        sizes = [self.summary.values.variables[name].size for name in self.random]
        return dict(zip([*self.random, ""], np.cumsum([0, *sizes]).tolist(), strict=True))

    @cached_property
    def step_rows(self) -> slice:
        """One row with every step, then enough to tell any two elements apart."""
        return slice(HALF_ROWS.stop, HALF_ROWS.stop + 1 + self._first_codes[""].bit_length())

    @cached_property
    def limit_rows(self) -> slice:
        """Two for each step row, if there are any."""
        size = 2 * (self.step_rows.stop - self.step_rows.start) if self.with_limits else 0
        return slice(self.step_rows.stop, self.step_rows.stop + size)

    @cached_property
    def tail_rows(self) -> slice:
        """As many as the limit rows."""
        return slice(self.limit_rows.stop, 2 * self.limit_rows.stop - self.limit_rows.start)

    def probe_rows(self, probe: str | int | Unproven) -> slice:
        """Return the rows of a probe."""
        start = self.tail_rows.stop + 3 * list(self.probes).index(probe)
        return slice(start, start + 3)

    @property
    def size(self) -> int:
        """The number of rows."""
        return int(self.tail_rows.stop) + 3 * len(self.probes)

    def _spelled(self, codes: Array) -> Array:
        """Return, for each step row, whether it is among those that spell a code in binary."""
        bits = np.arange(self.step_rows.stop - self.step_rows.start).reshape(-1, *[1] * codes.ndim)
        return np.asarray((2 * codes + 1) >> bits & 1 == 1)

    def stepped(self, value: Array, step: Array, codes: Array) -> Array:
        """Return the step rows. Each element moves in the rows that spell its code."""
        return np.where(self._spelled(codes), value + STEP_EVENTS * step, value)

    def fill_limits(
        self,
        rows: Array,
        traits: Array,
        limits: Array | None,
        codes: Array,
        tail: Array | float = UNBOUNDED,
    ) -> None:
        """Fill the limit and tail rows. Any two elements meet there at every pair of their ends.

        `tail` is how far a heavy tail could move each element.
        """
        if not self.with_limits:
            return
        value, spelled = rows[0], self._spelled(codes)
        at_upper = np.concatenate([spelled, ~spelled])
        rows[self.limit_rows] = value
        if limits is not None:
            ends = limits[:, _LIMIT_RUNG].clip(-UNBOUNDED, UNBOUNDED)
            lower, upper = np.where(has(traits, Trait.COARSE), ends, value)
            rows[self.limit_rows] = np.where(at_upper, upper, lower)
        heavy = np.where(has(traits, Trait.QUANTILE), 0, traits)
        lower = np.where(has(heavy, Trait.LOWER_TAIL), value - tail, value)
        upper = np.where(has(heavy, Trait.UPPER_TAIL), value + tail, value)
        rows[self.tail_rows] = np.where(at_upper, upper, lower)

    def sampled(self, name: str) -> Sampled:
        """Return a variable with what its intervals need."""
        summary = self.summary
        value = self.flat(summary.values.variables[name])
        uncorrected, event = value, np.zeros(value.shape)
        if name in COUNTS:
            blank = np.where(self.cells.wanted, 0, np.nan)
            value, halves = value + blank, self.counts(name)[1] + blank
            rare = self.cells.wanted & (name != "completed")
            return Sampled(value, halves, rare * 1.0, rare, self.cells.wanted, value)
        if name in summary.standard:
            halves, uncorrected, event = summary.standard[name].details(self.cells, self._has(name))
        else:
            halves = summary.halves[name].values.reshape(HALVES, *value.shape)
        halves = np.where(np.isnan(value), np.nan, halves)
        count, half_counts = self.counts(self.over(name))
        own = (1,) * (value.ndim - 1)
        counts = count.reshape(count.shape + own), half_counts.reshape(half_counts.shape + own)
        step, proportion = resolution(value, halves, *counts)
        if name in summary.standard and summary.standard[name].measure in _ROOTS:
            step = np.where(value == 0, np.sqrt(np.abs(step)) / 2, step)
        traits = summary.traits(name).reshape(value.shape)
        proportion &= (value == 0) | ~has(traits, Trait.UNITS | Trait.QUANTILE)
        step = np.where(event > 0, np.copysign(event, step), step)
        step = np.where(has(traits, Trait.QUANTILE), 0, step)
        outlier = summary.outlier_step(name).reshape(value.shape)
        step = np.where(np.abs(outlier) > np.abs(step), outlier, step)
        # A standard measure shows by its terms whether it is made of events.
        bounded = event > 0 if name in summary.standard else proportion
        constant = ~(halves != value).any(axis=0)
        unseen_block = constant & self.cells.dependent.reshape(counts[0].shape)
        step = np.where(unseen_block, BLOCK * step, step)
        uncorrected = np.where(np.isfinite(value), uncorrected, value)
        return Sampled(value, halves, step, proportion, bounded | constant, uncorrected)

    def skews(self, name: str) -> Array:
        """Return a metric's skewness and the error of that. NaN if only half-samples can tell."""
        if name not in self.summary.standard:
            return np.full((2, *self.flat(self.summary.defined[name]).shape), np.nan)
        if name not in self._skews:
            self._skews[name] = self.summary.standard[name].skews(self.cells, self._has(name))
        return self._skews[name]

    def _has(self, name: str) -> Array:
        """Return the cells that have any element of a metric."""
        return np.asarray(
            self.summary.defined[name].values.reshape(self.cells.size, -1).any(axis=1)
        )

    def over(self, name: str) -> str:
        """Return the count of replicates that a variable averages over."""
        if name in self.summary.standard:
            return self.summary.standard[name].over
        return "attempted" if name in COUNTS else "completed"

    def _tail(self, name: str, traits: Array) -> Array | float:
        """Return how far a heavy tail could move each element of a variable."""
        if not has(traits, Trait.SHARE).any():
            return UNBOUNDED
        value, mcse = (self.flat(self.summary.values.variables[n]) for n in (name, f"{name}_mcse"))
        count = self.counts("completed")[0].reshape((-1,) + (1,) * (value.ndim - 1))
        events = STEP_EVENTS / np.maximum(count, 1)
        if self.summary.standard[name].measure not in _ROOTS:
            return np.asarray(np.maximum(_SHARE_TAIL_ERRORS * mcse, events))
        of_square = np.maximum(_SHARE_TAIL_ERRORS * 2 * value * mcse, events)
        return np.asarray(np.sqrt(value**2 + of_square) - value)

    def _rows_of(self, name: str) -> xr.Variable:
        value, halves, step, proportion, bounded, uncorrected = self.sampled(name)
        own_shape = value.shape[1:]
        rows = np.empty((self.size, *value.shape))
        rows[0], rows[HALF_ROWS] = value, halves
        elements = value[0].size
        by_cell = (-1,) + (1,) * len(own_shape)
        codes = self.cells.numbers.reshape(by_cell) * elements
        codes = self._first_codes[name] + codes + np.arange(elements).reshape(own_shape)
        rows[self.step_rows] = self.stepped(value, step, codes)
        traits = self.summary.traits(name).reshape(value.shape)
        self.fill_limits(
            rows, traits, self.summary.limits(name, value.shape), codes, self._tail(name, traits)
        )
        largest = largest_finite(value)
        wild = wild_values(name, self.cells, own_shape, largest)
        standard = self.summary.standard.get(name)
        if name in COUNTS:
            defined = self.cells.wanted & (name != "completed")
        else:
            defined = self.flat(self.summary.defined[name])
        narrowed: dict[str | int | Unproven, Array | bool] = {
            "proportion": proportion,
            "unbounded": ~bounded,
            "squares": standard is None or standard.measure not in _PLAIN_MEANS,
            "units": has(traits, Trait.UNITS) & (value == 0),
            "endless": has(traits, Trait.TAIL) & ~has(traits, Trait.SHARE),
            "undefined": np.isnan(value),
            "failed": self.over(name) == "completed",
        }
        for probe, where in self.probes.items():
            chosen = defined & where.reshape(by_cell) & narrowed.get(probe, True)
            rows[self.probe_rows(probe)] = np.where(chosen, wild, value)
        count = self.counts(self.over(name))[0].reshape(by_cell)
        rows[self.probe_rows("nudge")] = nudged(value, halves, count, wild)
        rows[self.probe_rows("uncorrected")] = uncorrected
        if self.with_limits:
            mcse = self.summary.values.variables.get(f"{name}_mcse")
            errors = np.zeros(value.shape) if mcse is None else self.flat(mcse)
            rows[self.probe_rows("tail_nudge")] = nudged_to_tails(value, errors, traits)
        amounts = 1 + np.random.default_rng(zlib.crc32(name.encode())).random((3, *value.shape))
        amounts[2] *= -1
        rows[self.probe_rows("signature")] = value + 100 * (largest or 1) * amounts
        own = map(str, self.summary.values.variables[name].dims[len(self.cells.dims) :])
        # Last, so that positional indexing in an expression means what it does on the summary.
        return self.cells.variable(rows, own, (ROW,)).transpose(..., ROW)

    def built(self) -> dict[str, Array]:
        """Return, by row and element, the metrics whose rows have been needed so far."""
        return {
            name: np.moveaxis(rows.values, -1, 0).reshape(self.size, -1)
            for name, rows in self._rows.items()
            if name not in COUNTS
        }

    def stack(self, names: Iterable[str]) -> xr.Dataset:
        """Return the summary with all the rows of the random variables in `names`."""
        key = tuple(names)
        if key not in self._stacks:
            for name in set(key) - set(self._rows):
                self._rows[name] = self._rows_of(name)
            stack = self.summary.values.copy(deep=True).assign({n: self._rows[n] for n in key})
            for variable in stack.data_vars.variables.values():
                variable.values.flags.writeable = False  # It is too large to copy for each call.
            self._stacks[key] = stack
        return self._stacks[key]

    def single(self, names: Iterable[str], row: int) -> xr.Dataset:
        """Return one row of `stack`."""
        key = (tuple(names), row)
        if key not in self._singles:
            self._singles[key] = self.stack(key[0]).isel({ROW: row})
        return self._singles[key]
