"""Notes where the time of a work goes, and shares it out so that its pieces add up to the whole."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from time import perf_counter
from typing import NamedTuple

from simkit._engine.plan.work import THE_DGP
from simkit._engine.replicate.groups import Group
from simkit._engine.replicate.returned.outputs import Computed
from simkit._engine.replicate.steps import SharedSteps, StepAt


class Cost(NamedTuple):
    """The fields `seconds` and `shared_seconds` of a piece."""

    seconds: float
    shared_seconds: dict[str, float]


class Ledger:
    """The seconds that each group and step has taken since the ledger `began`."""

    def __init__(self, steps: SharedSteps) -> None:
        self.began = perf_counter()
        self._steps = steps
        self._by_group: dict[Group, float] = defaultdict(float)
        self._by_step: dict[StepAt, float] = defaultdict(float)

    def charged(self, group: Group, results: Iterator[Computed]) -> list[Computed]:
        """Compute a group's results, and charge it their time, less that of any steps that run."""
        began = perf_counter()
        try:
            return list(results)
        finally:
            self._by_group[group] += perf_counter() - began
            for step, seconds in self._steps.take_seconds().items():
                self._by_step[step] += seconds
                self._by_group[group] -= seconds

    def costs(self, spans: Mapping[Group, range]) -> dict[int, Cost]:
        """Return the cost of each series of some groups, by its number.

        A group's time is divided equally among its series, and a step's among those that need it.
        What is left went into drawing the data, which all of them needed.
        """
        users: dict[StepAt, int] = defaultdict(int)
        charged, results = 0.0, 0
        for group, span in spans.items():
            charged += self._by_group[group]
            results += len(group.series) * len(span)
            for step in itertools.chain.from_iterable(group.steps.values()):
                users[step] += 1
        for step in users:
            charged += self._by_step[step]
        drawing_per_result = (perf_counter() - self.began - charged) / results
        costs = {}
        for group, span in spans.items():
            own = self._by_group[group] / len(group.series)
            for number, steps in group.steps.items():
                shared = {THE_DGP: drawing_per_result * len(span)}
                for step in steps:
                    shared[step.stage.title] = self._by_step[step] / users[step]
                costs[number] = Cost(own + sum(shared.values()), shared)
        return costs
