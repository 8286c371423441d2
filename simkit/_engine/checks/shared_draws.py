"""Finds a batched dgp that shares a draw across its block, where results are too few to show it.

The analysis compares a study's blocks with each other. With a single one it cannot, so the data of
a few more are drawn here.
"""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from simkit._engine.checks.direct_calls import draw, program_here
from simkit._engine.plan.plan import Plan
from simkit._engine.plan.work import DataCell
from simkit._engine.replicate.values import leaves_of
from simkit._spec.decorators import BLOCK

_BLOCKS, _SECONDS = 6, 1.0
_FALSE_ALARM = 1e-7  # For each test.


def dgps_that_share_draws(plan: Plan, counts: Sequence[int]) -> list[str]:
    """Return the labels of those that have a single block of replicates, and are found to."""
    found = []
    for label, stages in plan.program.stages.items():
        own = [(c, n) for c, n in zip(plan.data_cells, counts, strict=True) if c.dgp == label]
        has_one_block = max((count for _, count in own), default=0) <= BLOCK
        # With a timeout a call may hang, and here nothing could stop it.
        if stages.draw.batched and has_one_block and plan.study.timeout is None:
            deadline = time.monotonic() + _SECONDS
            in_time = (cell for cell, _ in reversed(own) if time.monotonic() < deadline)
            if any(_blocks_differ(plan, cell) for cell in in_time):
                found.append(label)
    return found


def _numbers(stacked: Any) -> Iterator[np.ndarray]:
    """Yield the first value and the mean of each array in a block of data, by replicate."""
    for leaf in leaves_of(stacked):
        with suppress(TypeError, ValueError, IndexError):  # Text, or rows of unequal length.
            rows = np.asarray(leaf, dtype=float).reshape(BLOCK, -1)
            yield from (rows[:, 0], rows.mean(axis=1))


def _blocks_differ(plan: Plan, cell: DataCell) -> bool:
    from scipy import stats

    blocks = []
    with program_here(plan) as binder:
        for start in range(0, _BLOCKS * BLOCK, BLOCK):
            if (data := draw(binder, cell, range(start, start + BLOCK))).replicates:
                blocks.append(list(_numbers(data.stacked())))
    for variable in map(np.array, zip(*blocks, strict=False)) if len(blocks) > 1 else ():
        # A shared draw shifts a block's values, or scales them.
        for values in (variable, np.abs(variable - np.median(variable))):
            varies = np.isfinite(values).all() and np.ptp(values) > 0
            if varies and stats.kruskal(*values).pvalue < _FALSE_ALARM:
                return True
    return False
