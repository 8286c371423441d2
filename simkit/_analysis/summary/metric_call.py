"""A user's metric in one cell: calling it on some replicates, and examining it there."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from simkit._analysis.uncertainty.arrays import Array
from simkit._analysis.uncertainty.examining import Findings, Symptoms, examine
from simkit._analysis.uncertainty.statistic import Statistic
from simkit._analysis.uncertainty.traits import Trait, has, marked

_MADE_UP_REPLICATES = 50


@dataclass(frozen=True)
class MetricCall:
    """A metric's function, and the arrays that it takes in one cell."""

    function: Callable[..., Array]
    varying: dict[str, Array]
    """The arguments that have a value for each completed replicate."""
    fixed: dict[str, Array]
    count: int

    def on(self, positions: Array) -> Array:
        """Return the metric on some of the cell's completed replicates."""
        chosen = {name: values.take(positions, axis=0) for name, values in self.varying.items()}
        return self._on_arrays(chosen)

    def _on_arrays(self, varying: dict[str, Array]) -> Array:
        # Every call gets copies, since a metric may well sort its arguments in place.
        fixed = {name: values.copy() for name, values in self.fixed.items()}
        return self.function(**varying, **fixed)

    def examine(
        self, value: Array, symptoms: Symptoms, *, is_total: bool, dependent: bool
    ) -> Findings:
        """Return what is unusual about the metric, whose `value` in this cell is known."""
        if not self.varying:
            return Findings.none(value.shape)
        totals = value * self.count
        events = np.abs(totals - np.round(totals)) < 1e-6
        with_units = np.zeros(value.shape, bool)
        if not is_total:
            events &= (value >= 0) & (value <= 1)
            if events.any() and self._has_units(value.shape):
                with_units, events = events, np.zeros(value.shape, bool)
        findings = examine(
            self._statistic(value), symptoms, events=events, is_total=is_total, dependent=dependent
        )
        with_units &= ~has(findings.traits, Trait.QUANTILE | Trait.COARSE)
        return findings._replace(traits=findings.traits | marked(with_units, Trait.UNITS))

    def _statistic(self, value: Array) -> Statistic:
        def on_inputs(inputs: dict[str, Array]) -> Array:
            arrays = {name: inputs[name].reshape(self.varying[name].shape) for name in inputs}
            return _or_nan(lambda: self._on_arrays(arrays), value.shape)

        return Statistic(
            value,
            self.count,
            inputs={name: x.reshape(self.count, 1, -1) for name, x in self.varying.items()},
            on=lambda positions: _or_nan(lambda: self.on(positions), value.shape),
            on_inputs=on_inputs,
            likely_terms=lambda: self._likely_terms(value.shape),
        )

    def _has_units(self, shape: tuple[int, ...]) -> bool:
        """Return whether huge inputs take the metric outside [0, 1], unlike a proportion."""
        rng = np.random.default_rng(0)
        count = min(self.count, _MADE_UP_REPLICATES)
        huge = {
            name: 1e9 * (1 + rng.random((count, *values.shape[1:]))) ** 9
            for name, values in self.varying.items()
        }
        result = _or_nan(lambda: self._on_arrays(huge), shape)
        return bool(((result < 0) | (result > 1)).any())

    def _likely_terms(self, shape: tuple[int, ...]) -> list[Array]:
        """Return what a quantile is usually taken of: an input or a difference, or its size."""
        candidates = list(self.varying.values())
        pairs = itertools.product(self.varying.items(), (self.varying | self.fixed).items())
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
