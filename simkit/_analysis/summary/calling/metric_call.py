"""A user's metric in one cell: calling it on some replicates, and examining it there."""

import itertools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from simkit._analysis.uncertainty.arrays import Array, positions_by_key
from simkit._analysis.uncertainty.examining import Findings, Symptoms, examine
from simkit._analysis.uncertainty.statistic import Statistic
from simkit._analysis.uncertainty.traits import Trait, has, marked

_MADE_UP_REPLICATES = 50
_MOST_VALUES_SIDE_BY_SIDE = 4096
"""With more, a call for each sample costs no more than one for all, and takes less memory."""


@dataclass(frozen=True)
class MetricCall:
    """A metric's function, and the arrays that it takes in one cell."""

    function: Callable[[dict[str, Array]], Array]
    per_replicate: dict[str, Array]
    """The arguments that have a value for each completed replicate."""
    fixed: dict[str, Array]
    """The arguments that are the same in every replicate, such as a fixed truth."""
    replicate_count: int
    """How many replicates the cell completed."""
    is_elementwise: bool = False
    """Whether it is known to reduce the first axis, and to treat each element on its own."""

    def on_replicates(self, replicate_indices: Array) -> Array:
        """Return the metric on a subset or resample of the cell's completed replicates.

        `replicate_indices` count among the completed replicates only, and may repeat.
        """
        arguments = {}
        for name, values in self.per_replicate.items():
            arguments[name] = values.take(replicate_indices, axis=0)
        # Every call gets copies, since a metric may well sort its arguments in place.
        for name, values in self.fixed.items():
            arguments[name] = values.copy()
        return self.function(arguments)

    def on_each(self, samples: Iterable[Array], shape: tuple[int, ...]) -> Array:
        """Return the metric by sample, in an array of some shape, with NaN where it fails."""
        results = np.full(shape, np.nan)
        if self._takes_samples_side_by_side(shape[1:]):
            samples = list(samples)
            for alike in positions_by_key(np.array([len(sample) for sample in samples])):
                side_by_side = np.array([samples[index] for index in alike]).T
                if side_by_side.size:
                    results[alike] = self.on_replicates(side_by_side)
            return results
        for index, sample in enumerate(samples):
            if not len(sample):
                continue
            try:
                results[index] = self.on_replicates(sample)
            except Exception:  # A sample may be too small for the metric. The MCSE allows for gaps.
                continue
        return results

    def _takes_samples_side_by_side(self, shape: tuple[int, ...]) -> bool:
        """Return whether samples can pass for one more dimension of a metric of some shape."""
        return (
            self.is_elementwise
            and all(values.shape[1:] == shape for values in self.per_replicate.values())
            and all(values.ndim <= len(shape) for values in self.fixed.values())
            and self.replicate_count * math.prod(shape) <= _MOST_VALUES_SIDE_BY_SIDE
        )

    def or_nan(self, shape: tuple[int, ...]) -> Array:
        """Return the metric on all the replicates, or NaN in some shape if it refuses them."""
        return _or_nan(lambda: self.on_replicates(np.arange(self.replicate_count)), shape)

    @property
    def _numeric(self) -> dict[str, Array]:
        """The arguments other than text and ``status``, which have no outliers or quantiles."""
        return {name: x for name, x in self.per_replicate.items() if x.dtype.kind == "f"}

    def _call_function(self, per_replicate: dict[str, Array]) -> Array:
        """Return the metric on other values of some arguments, and copies of the rest."""
        given = self.per_replicate | self.fixed
        copies = {name: given[name].copy() for name in given.keys() - per_replicate.keys()}
        return self.function(per_replicate | copies)

    def examine(
        self, value: Array, symptoms: Symptoms, *, is_total: bool, dependent: bool
    ) -> Findings:
        """Look for what half-samples would misjudge in the metric: quantiles, jumps and tails.

        `value` is the metric in this cell, and the options are those of `examining.examine`. A
        value that looks like a count of events over the replicates is treated as one, unless it
        turns out to have units.
        """
        if not self.per_replicate or not self.replicate_count:
            return Findings.none(value.shape)
        totals = value * self.replicate_count
        events = np.abs(totals - np.round(totals)) < 1e-6
        with_units = np.zeros(value.shape, bool)
        if not is_total:
            events &= (value >= 0) & (value <= 1)
            if events.any() and self._has_units(value.shape):
                with_units, events = events, np.zeros(value.shape, bool)
        findings = examine(
            self._as_statistic(value),
            symptoms,
            events=events,
            is_total=is_total,
            dependent=dependent,
        )
        with_units &= ~has(findings.traits, Trait.QUANTILE | Trait.COARSE)
        return findings._replace(traits=findings.traits | marked(with_units, Trait.UNITS))

    def _as_statistic(self, value: Array) -> Statistic:
        """Wrap the metric in the form that `examine` takes. `value` is its result in this cell.

        `examine` looks for quantiles, jumps and heavy tails by calling the metric on chosen
        replicates, and on inputs with made-up outliers. A metric may refuse those, so its errors
        become NaN.
        """

        def with_altered_inputs(inputs: dict[str, Array]) -> Array:
            arrays = {name: inputs[name].reshape(self.per_replicate[name].shape) for name in inputs}
            return _or_nan(lambda: self._call_function(arrays), value.shape)

        # A `Statistic` has its inputs by replicate, cell and element. A metric sees only one cell.
        by_replicate_cell_element = (self.replicate_count, 1, -1)
        return Statistic(
            value,
            self.replicate_count,
            inputs={
                name: values.reshape(by_replicate_cell_element)
                for name, values in self._numeric.items()
            },
            on_replicates=lambda replicate_indices: _or_nan(
                lambda: self.on_replicates(replicate_indices), value.shape
            ),
            with_altered_inputs=with_altered_inputs,
            guess_terms=lambda: self._guess_terms(value.shape),
        )

    def _has_units(self, shape: tuple[int, ...]) -> bool:
        """Return whether huge inputs take the metric outside [0, 1], unlike a proportion."""
        rng = np.random.default_rng(0)
        count = min(self.replicate_count, _MADE_UP_REPLICATES)
        huge = {
            name: 1e9 * (1 + rng.random((count, *values.shape[1:]))) ** 9
            for name, values in self._numeric.items()
        }
        first = {name: values[:count].copy() for name, values in self.per_replicate.items()}
        result = _or_nan(lambda: self._call_function(first | huge), shape)
        return bool(((result < 0) | (result > 1)).any())

    def _guess_terms(self, shape: tuple[int, ...]) -> list[Array]:
        """Guess what the metric would give on each replicate alone, in case it is a quantile.

        A quantile's interval needs those values, its terms, and finding them costs a call for each
        replicate. A quantile is usually of an input or a difference of two, or of the absolute
        value or square of one of these, so a guess that fits a few calls saves the rest.
        """
        candidates = list(self._numeric.values())
        pairs = itertools.product(self._numeric.items(), (self._numeric | self.fixed).items())
        for (name, first), (other_name, second) in pairs:
            if name != other_name and np.shape(second) in (first.shape, first.shape[1:], ()):
                candidates.append(first - second)
        guesses = []
        for candidate in candidates:
            if candidate.shape[1:] == shape:
                guesses += [candidate, np.abs(candidate), candidate**2]
        return guesses


def _or_nan(call: Callable[[], Array], shape: tuple[int, ...]) -> Array:
    """Return the result of a call on made-up inputs, which a metric is free to refuse."""
    try:
        return np.broadcast_to(call(), shape)
    except Exception:
        return np.full(shape, np.nan)
