"""A summary, with what it takes to give errors to its expressions without the study's code."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

import numpy as np
import xarray as xr

from simkit._analysis.summary.calling.arguments import Levels
from simkit._analysis.summary.custom import Custom
from simkit._analysis.summary.ownership import Owned, Ownership, distinct_positions
from simkit._analysis.summary.shifting import Retransform
from simkit._analysis.summary.standard import Standard
from simkit._analysis.uncertainty.arrays import Array, with_trailing_axes
from simkit._analysis.uncertainty.traits import Trait, has
from simkit._spec.declaring.claim import Claim
from simkit._spec.stating.quantity import Quantity

COUNTS = ("completed", "failed", "warned")
"""The counts of replicates that all results have."""
ALL_COUNTS = (*COUNTS, "excluded")
_UNSEEN_ERROR = 2
"""With no event in R replicates, p may be up to 3.7 / R, whose MCSE is just below this over R."""
_FACT_PREFIX = "fact_"


class CellFact(Enum):
    """Something that is known of each cell. The values are names in the exports."""

    DEPENDENT = "dependent"
    """Whether the replicates of a block are dependent."""
    SAFETY = "safety"
    """How much wider an interval from whole blocks would be, or 0: see `examine_blocks`."""
    CONDITIONAL = "conditional"
    """Whether its setup is random, and was drawn once."""
    FAMILY = "data_cell"
    """The number of the least data cell with which it is paired, plus one: see `families`."""
    PLACE_IN_FAMILY = "place_in_family"
    """The rank of its data cell among those with which it is paired, from 0."""
    SCORED_WITH_SIMULATED = "scored_with_simulated"
    """Whether the score made its outputs from a simulated value."""
    TRANSFORMED_WITH_SIMULATED = "transformed_with_simulated"
    """Whether the transform made some of them from one."""


class MetricFact(Enum):
    """Something that is known of each element of a metric. The values are names in the exports."""

    TRAITS = "traits"
    LIMITS = "limits"
    OUTLIER_STEP = "step"
    LACKING = "lacking"
    """How many completed replicates lack what it is computed from."""
    LACKING_IN_HALVES = "halflacking"
    """The same by half-sample, for a user's metric."""
    REPEATS = "repeats"
    """Of a simulated value, as in `Record.repeats`."""
    MOVES = "moves"
    """How far a metric or known value moves with each shift of the simulated values."""
    REPLICATE_MCSE = "replicate_mcse"
    """For a metric that moves so, the part of its MCSE that comes from the replicates."""
    UNRESOLVED = "unresolved"
    """By cell, whether those shifts are too coarse to show how a proportion moves."""
    UNFOLLOWED = "unfollowed"
    """By cell, whether it uses outputs that those shifts would move, but cannot be applied to."""


@dataclass
class Summary:
    """The values of a study's metrics, and what lies behind their errors.

    Attributes
    ----------
    ownership
        The factors that each component names, which tell a cell from its broadcast copies.
    defined
        For each metric, whether each element has the inputs for it.
    standard
        The built-in measures, whose half-samples come from the replicates when they are needed.
    measures
        For each other metric that is a function of `sk.metrics`, that function's name.
    halves
        The half-samples of the other metrics. A metric in neither uses no replicates.
    derived
        Each derived quantity on every variant of the summary, or None if it is the same on all.
    facts
        Each `CellFact` and `MetricFact` by its name in the exports. One that is zero throughout is
        left out, so results from before a fact existed read as having none.
    custom
        The study's own metrics, for as long as its process lasts. They are never stored.
    retransform
        Likewise the study's transform, if it takes a simulated value.
    levels, quantities
        Likewise the levels as they were written, and the definitions of the derived quantities.
    claims_about_laws
        Likewise the claims about distributions, whose laws the report draws.
    counts
        By its name in the summary, each count of replicates. Only a reanalysis has ``excluded``.
    """

    values: xr.Dataset
    ownership: Ownership
    defined: dict[str, xr.Variable] = field(default_factory=dict)
    standard: dict[str, Standard] = field(default_factory=dict)
    measures: dict[str, str] = field(default_factory=dict)
    halves: dict[str, xr.Variable] = field(default_factory=dict)
    derived: dict[str, xr.Variable | None] = field(default_factory=dict)
    facts: dict[str, xr.Variable] = field(default_factory=dict)
    custom: dict[str, Custom] = field(default_factory=dict)
    retransform: Retransform | None = None
    levels: Levels = field(default_factory=dict)
    quantities: Mapping[str, Quantity] = field(default_factory=dict)
    claims_about_laws: tuple[Claim, ...] = ()
    counts: dict[str, str] = field(default_factory=lambda: {name: name for name in COUNTS})

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {
            "custom": {},
            "retransform": None,
            "levels": {},
            "quantities": {},
            "claims_about_laws": (),
        }

    @property
    def metric_names(self) -> list[str]:
        """The names of the metrics, in the order in which they were computed."""
        return list(self.defined)

    def derived_by_variant(self) -> dict[str, xr.Variable]:
        """Return those derived quantities that have a Monte Carlo error."""
        return {name: each for name, each in self.derived.items() if each is not None}

    def where_defined(self, name: str) -> Array:
        """Return where a metric has its inputs, or a derived quantity has a value."""
        if name in self.derived:
            return np.asarray(self.values.variables[name].notnull().values)
        return np.asarray(self.defined[name].values)

    @staticmethod
    def facts_among(stored: Mapping[Any, xr.Variable]) -> dict[str, xr.Variable]:
        """Return the `facts` among the variables of a file."""
        return {name: stored[name] for name in stored if name.startswith(_FACT_PREFIX)}

    def keep_cell_fact(self, fact: CellFact, variable: xr.Variable) -> None:
        """Add a fact about each cell."""
        if variable.values.any():
            self.facts[_FACT_PREFIX + fact.value] = variable

    def keep_metric_fact(self, fact: MetricFact, name: str, variable: xr.Variable) -> None:
        """Add a fact about each element of a metric."""
        if variable.values.any():
            self.facts[_key(fact, name)] = variable

    def by_cell(self, fact: CellFact) -> Array:
        """Return a fact about each cell."""
        stored = self.facts.get(_FACT_PREFIX + fact.value)
        if stored is None:
            return np.zeros(self.values.variables["completed"].size)
        return np.asarray(stored.values.ravel())

    def _by_element(self, fact: MetricFact, name: str, dtype: type) -> Array:
        stored = self.facts.get(_key(fact, name))
        if stored is None:
            return np.zeros(self.values.variables[name].shape, dtype)
        return np.asarray(stored.values)

    def metric_facts(self, fact: MetricFact) -> dict[str, xr.Variable]:
        """Return one fact about each of the variables that have it, by their names."""
        prefix = _key(fact, "")
        return {
            key.removeprefix(prefix): variable
            for key, variable in self.facts.items()
            if key.startswith(prefix)
        }

    def repeats(self) -> dict[str, xr.Variable]:
        """Return `Record.repeats`."""
        return self.metric_facts(MetricFact.REPEATS)

    def unresolved(self, name: str) -> Array:
        """Return a variable's `MetricFact.UNRESOLVED`."""
        stored = self.facts.get(_key(MetricFact.UNRESOLVED, name))
        if stored is None:
            return np.zeros(self.values.variables["completed"].size, bool)
        return np.asarray(stored.values.ravel())

    def replicate_mcse(self, name: str) -> Array:
        """Return a metric's MCSE without the error of any simulated value."""
        if _key(MetricFact.MOVES, name) in self.facts:
            return self._by_element(MetricFact.REPLICATE_MCSE, name, float)
        return np.asarray(self.values.variables[f"{name}_mcse"].values)

    def traits(self, name: str) -> Array:
        """Return the `Trait` bits of each element of a variable."""
        return self._by_element(MetricFact.TRAITS, name, np.uint8)

    def outlier_step(self, name: str) -> Array:
        """Return how far one unseen outlier would move each element of a steep metric, else 0."""
        return self._by_element(MetricFact.OUTLIER_STEP, name, float)

    def lacking(self, name: str) -> Array:
        """Return how many completed replicates each element of a variable has to do without."""
        return self._by_element(MetricFact.LACKING, name, int)

    def lacking_in_halves(self, name: str) -> Array:
        """Return `lacking` by half-sample, for a user's metric that has any."""
        return np.asarray(self.facts[_key(MetricFact.LACKING_IN_HALVES, name)].values)

    @property
    def metrics_with_lacking(self) -> list[str]:
        """The metrics of which some element has fewer replicates than its cell completed."""
        return [name for name in self.defined if _key(MetricFact.LACKING, name) in self.facts]

    def limits(self, name: str, shape: tuple[int, ...]) -> Array | None:
        """Return a metric's limits, as in `order`, with its elements in some shape."""
        stored = self.facts.get(_key(MetricFact.LIMITS, name))
        return None if stored is None else stored.values.reshape(*stored.shape[:2], *shape)

    def any_metric_has(self, trait: Trait) -> bool:
        """Return whether any element of any metric has a trait."""
        return any(has(self.traits(name), trait).any() for name in self.metric_names)

    def heavy_tail(self, name: str) -> Array:
        """Return where a few replicates carry a variable, or its variance looks infinite."""
        return has(self.traits(name), Trait.HEAVY_TAIL)

    def owned(self, present: xr.DataArray, names: Collection[str]) -> Owned:
        """Return where each factor is a cell's own, as far as some variables are concerned.

        Older results do not say what their truths and metrics name, so the values are compared too.
        """
        inputs = [each for name in names for each in self.ownership.by_metric.get(name, ())]
        compared = [*names, *(f"{name}_mcse" for name in names)]
        # An input that has a metric's name is an output, and that metric is its mean.
        compared += [name for name in inputs if name not in self.defined]
        if set(self.values["completed"].dims) <= set(present.dims):
            compared += self.counts
        variables = self.values.data_vars.variables
        contents = {name: variables[name] for name in compared if name in variables}
        # The half-samples of copies may be rounded differently, so errors agree only this far.
        for name in contents.keys() & {f"{name}_mcse" for name in names}:
            with np.errstate(over="ignore"):
                rounded = contents[name].values.astype(np.float32)
            contents[name] = xr.Variable(contents[name].dims, rounded)
        return self.ownership.owned(present, names, contents.values())

    def distinct_cells(self, series: xr.DataArray, metrics: Collection[str] = ()) -> Array:
        """Return the flat positions of the cells that differ in their outputs or some metrics."""
        wanted = series >= 0
        return distinct_positions(wanted, self.owned(wanted, metrics))

    def averaged_over(self, name: str) -> str:
        """Return the name of the count of replicates that a variable averages over."""
        if name in self.standard:
            return self.standard[name].averaged_over
        names_status = "status" in self.ownership.by_metric.get(name, ())
        return "attempted" if name in self.counts or names_status else "completed"

    def count(self, kind: str) -> xr.DataArray:
        """Return one of the `counts` by cell, whatever its name is, or their sum "attempted"."""
        if kind == "attempted":
            return self.count("completed") + self.count("excluded") + self.count("failed")
        names = [name for name, counted in self.counts.items() if counted == kind]
        return self.values[names[0]] if names else xr.zeros_like(self.values["completed"])

    def takes_retransformed(self, name: str) -> bool:
        """Return whether a metric's error rests on running a transform with shifted values."""
        sources = self.ownership.by_output
        inputs = self.ownership.by_metric.get(name, ())
        is_made = any(self.repeats().keys() & sources.get(each, ()) for each in inputs)
        return is_made and name not in self.metric_facts(MetricFact.UNFOLLOWED)

    def mcse_bound(self, name: str) -> Array:
        """Return about the largest true MCSE of each proportion that never varied, else 0.

        A proportion of 0 or 1 has an estimated MCSE of zero, which would pass for an exact value.
        Displays show this bound in its place.
        """
        variables = self.values.variables
        value = variables[name].values
        if name not in self.standard and name not in self.halves:
            return np.zeros(value.shape)
        count = self.count(self.averaged_over(name)).values
        count = with_trailing_axes(count, value.ndim) - self.lacking(name)
        unvaried = (variables[f"{name}_mcse"].values == 0) & ((value == 0) | (value == 1))
        unvaried &= ~has(self.traits(name), Trait.UNITS | Trait.QUANTILE)
        return np.where(unvaried, _UNSEEN_ERROR / np.maximum(count, 1), 0)


def _key(fact: MetricFact, name: str) -> str:
    return f"{_FACT_PREFIX}{fact.value}_{name}"
