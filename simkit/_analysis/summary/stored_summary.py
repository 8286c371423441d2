"""A summary, with what it takes to give errors to its expressions without the study's code."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr

from simkit._analysis.summary.custom import Custom
from simkit._analysis.summary.standard import Standard
from simkit._analysis.uncertainty.halves import Array
from simkit._analysis.uncertainty.traits import Trait, has

COUNTS = ("completed", "failed", "warned")
HALF = "_half"
UNSEEN_ERROR = 2
"""With no event in R replicates, p may be up to 3.7 / R, whose MCSE is just below this over R."""
_FACT = "fact_"


@dataclass
class Summary:
    """The values of a study's metrics, and what lies behind their errors.

    Attributes
    ----------
    defined
        For each metric, whether each element has the inputs for it.
    standard
        The built-in measures, whose half-samples come from the replicates when they are needed.
    halves
        The half-samples of the other metrics. A metric in neither uses no replicates.
    facts
        Arrays that are left out when they are all zero, as they are from older results: each
        metric's `traits` and `limits`, and those that `by_cell` describes.
    custom
        The study's own metrics, for as long as its process lasts. They are never stored.
    """

    values: xr.Dataset
    defined: dict[str, xr.Variable] = field(default_factory=dict)
    standard: dict[str, Standard] = field(default_factory=dict)
    halves: dict[str, xr.Variable] = field(default_factory=dict)
    facts: dict[str, xr.Variable] = field(default_factory=dict)
    custom: dict[str, Custom] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"custom": {}}

    @staticmethod
    def facts_among(stored: Mapping[Any, xr.Variable]) -> dict[str, xr.Variable]:
        """Return the `facts` among the variables of a file."""
        return {name: each for name, each in stored.items() if name.startswith(_FACT)}

    def keep(self, fact: str, variable: xr.Variable) -> None:
        """Add to the facts."""
        if variable.values.any():
            self.facts[_FACT + fact] = variable

    def by_cell(self, fact: str) -> Array:
        """Return a fact about each cell.

        ``dependent`` and ``safety`` are from `examine_blocks`. ``conditional`` is whether its setup
        is random, and ``data_cell`` is that of the `Record` plus one.
        """
        if _FACT + fact not in self.facts:
            return np.zeros(self.values.variables["completed"].size)
        return np.asarray(self.facts[_FACT + fact].values.ravel())

    def traits(self, name: str) -> Array:
        """Return the `Trait` bits of each element of a variable."""
        if (found := self.facts.get(f"{_FACT}traits_{name}")) is None:
            return np.zeros(self.values.variables[name].shape, np.uint8)
        return np.asarray(found.values)

    def fragile(self, name: str) -> Array:
        """Return where a few replicates carry a variable, or its variance looks infinite."""
        return has(self.traits(name), Trait.TAIL)

    def mcse_bound(self, name: str) -> Array:
        """Return a bound on the error of each proportion that never varied, and 0 elsewhere."""
        variables = self.values.variables
        value = variables[name].values
        if name not in self.standard and name not in self.halves:
            return np.zeros(value.shape)
        count = variables["completed"].values
        if name in self.standard and self.standard[name].over == "attempted":
            count = count + variables["failed"].values
        count = count.reshape(count.shape + (1,) * (value.ndim - count.ndim))
        unvaried = (variables[f"{name}_mcse"].values == 0) & ((value == 0) | (value == 1))
        unvaried &= ~has(self.traits(name), Trait.UNITS | Trait.QUANTILE)
        return np.where(unvaried, UNSEEN_ERROR / np.maximum(count, 1), 0)

    def outlier_step(self, name: str) -> Array:
        """Return how far one unseen outlier would move each element of a steep metric, else 0."""
        if (found := self.facts.get(f"{_FACT}step_{name}")) is None:
            return np.zeros(self.values.variables[name].shape)
        return np.asarray(found.values)

    def limits(self, name: str, shape: tuple[int, ...]) -> Array | None:
        """Return a metric's limits, as in `order`, with its elements in some shape."""
        found = self.facts.get(f"{_FACT}limits_{name}")
        return None if found is None else found.values.reshape(*found.shape[:2], *shape)
