"""The bootstrap of a whole chunk of a study's replicates, with the results of single calls."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simkit._compiled.bootstrap.resampling import Seeds
from simkit._compiled.sfc64 import first_words
from simkit._spec.chunked import ChunkFunction
from simkit.estimators._bootstrap.jackknife import MOST_GROUPS
from simkit.estimators._bootstrap.options import Options
from simkit.estimators._bootstrap.procedure import Procedure
from simkit.estimators._bootstrap.samples import Chunk
from simkit.estimators._bootstrap.schemes import batch_size
from simkit.estimators._bootstrap.statistics.functions import Function
from simkit.estimators._bootstrap.statistics.statistic import Statistic
from simkit.estimators._checks import Floats
from simkit.estimators._chunks import Flags, are_finite

NUMBERS_AT_ONCE = 2**20
"""How many draws or indices replicates may have together. Python's share is then small."""


def prepare(example: Any, **arguments: Any) -> ChunkFunction | None:
    """Check a cell's arguments, and return what computes its chunks if that would save time."""
    parts = example if isinstance(example, tuple) else (example,)
    if not all(type(part) is np.ndarray and part.dtype.kind in "biuf" for part in parts):
        return None
    procedure = Procedure(example, Options(**arguments))
    if procedure.design is not None or procedure.samples.train_test:
        return None
    statistic, order_check, _ = procedure.bound()
    is_slow = isinstance(statistic, Function) and not statistic.takes_batches
    together = NUMBERS_AT_ONCE // _numbers_of_one_replicate(procedure, statistic)
    if is_slow or order_check is not None or together < 2:
        return None
    return _Chunks(procedure, together, statistic)


def _numbers_of_one_replicate(procedure: Procedure, statistic: Statistic) -> int:
    """Return the size of the largest array that one replicate needs: of draws, or of indices."""
    scheme, asked = procedure.scheme, procedure.asked
    resamples, rows = asked.most, max(sum(scheme.sizes), sum(scheme.drawn))
    draws = sum(asked.counts) * statistic.estimate.size
    has_shortcut = statistic.shortcut(scheme, 1, np.zeros(1, np.int64)) is not None
    if "studentized" in asked.intervals:
        resamples = max(resamples, int(procedure.options.inner_B))
    elif has_shortcut:
        return max(draws, rows * statistic.estimate.size)
    if "bca" in asked.intervals:
        resamples = max(resamples, min(rows, MOST_GROUPS))
    return max(draws, min(resamples, batch_size(rows, statistic.width)) * rows * statistic.width)


def _zeros_like_each(output: Floats, count: int) -> Floats:
    """Return `count` rows that each lie in memory as a copy of one replicate's output does.

    A score that sums or multiplies an output rounds according to that order.
    """
    strides = output.nbytes, *np.empty_like(output).strides
    memory = np.zeros(count * output.size)
    return np.ndarray((count, *output.shape), buffer=memory, strides=strides)


class _Chunks:
    """Computes chunks, some replicates at a time, and leaves out those that need a single call."""

    def __init__(self, procedure: Procedure, together: int, of_example: Statistic) -> None:
        self._procedure = procedure
        self._together = together
        self._needs_finite_data = not isinstance(of_example, Function)
        self._shape = of_example.shape

    def __call__(self, data: Any, streams: NDArray[np.uint64]) -> tuple[dict[str, Floats], Flags]:
        parts = data if isinstance(data, tuple) else (data,)
        seeds = (first_words(streams) >> 1).astype(np.int64)
        completed = are_finite(*parts) if self._needs_finite_data else np.ones(len(seeds), bool)
        usable = np.flatnonzero(completed)
        results: dict[str, Floats] = {}
        for start in range(0, len(usable), self._together):
            some = usable[start : start + self._together]
            chunk = tuple(part[some] for part in parts)
            outputs, completed[some] = self._outputs(chunk, seeds[some])
            for name, values in outputs.items():
                if name not in results:
                    results[name] = _zeros_like_each(values[0, ...], len(seeds))
                results[name][some] = values
        return results, completed

    def _outputs(self, chunk: Chunk, seeds: Seeds) -> tuple[dict[str, Floats], Flags]:
        """Return the outputs of some replicates, and which of them a single call would give."""
        bound = self._procedure.bound(chunk)
        completed = np.ones(len(seeds), bool)
        if bound.statistic.needs_own_call is not None:
            completed[bound.statistic.needs_own_call] = False
        if bound.statistic.shape != self._shape or not completed.any():
            return {}, np.zeros(len(seeds), bool)

        def leave_out(values: Floats, where: str) -> None:
            completed[~are_finite(values)] = False

        return self._procedure.outputs(bound, seeds, leave_out), completed
