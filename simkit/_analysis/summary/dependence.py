"""Whether the replicates within a block of a batched component are independent.

They are not if the component shares a draw across its block, or spreads its draws on purpose, as
antithetic and Sobol sampling do. Errors must then come from whole blocks. That leaves few degrees
of freedom, so it is done only for the dgps whose replicates show the need.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy import fft, special

from simkit._analysis.summary.cells import Cells
from simkit._analysis.uncertainty.halves import Array
from simkit._spec.decorators import BLOCK
from simkit._spec.record import Record

_FALSE_ALARM = 1e-5
_MOST_BLOCKS = 512
_MOST_VALUES = 2**18
"""Of each variable. A dgp's cells all run the same code, so a sample of them will do."""
_MOST_KURTOSIS = 25
"""With more, a block's mean is too far from normal to be tested."""
_LAG_SCORE = 6
_CLAIM_LEVEL = 0.9975
_UNSEEN_SHARED_DRAW = 3
"""One block cannot show a shared draw, so one of this many standard deviations is allowed for."""


@dataclass
class _Evidence:
    """The tests made on one dgp.

    Attributes
    ----------
    ratio, degrees
        The variance between blocks over what independence implies, for the variable in which that
        is largest, and its degrees of freedom.
    """

    p_values: list[float] = field(default_factory=list)
    ratio: float = 0.0
    degrees: float = 0.0

    def add(self, p_values: Array) -> None:
        """Add a family of tests, as its Bonferroni bound."""
        if p_values.size:
            self.p_values.append(float(p_values.min()) * p_values.size)

    @property
    def dependent(self) -> bool:
        """Whether any test rejects independence."""
        return min(self.p_values, default=1) * max(len(self.p_values), 1) < _FALSE_ALARM


def examine_blocks(record: Record, cells: Cells) -> tuple[Array, Array]:
    """Return, by cell, whether errors must come from whole blocks, and else a safety factor.

    Few blocks cannot show a weak dependence. The factor is how much wider an interval from whole
    blocks would be, and a refutation has to survive it.
    """
    dependent, factor = np.zeros(cells.size, bool), np.ones(cells.size)
    for label in record.about.get("batched", ()):
        own = cells.of_dgps([label])
        if not (own & (cells.completed_count > 0)).any():
            continue
        with np.errstate(all="ignore"):
            evidence = _gather(cells, own, record.data_cell.values.ravel())
        dependent[own] = evidence.dependent or label in record.about.get("shared_draws", ())
        if dependent[own].any() or label not in record.about.get("drawn_in_blocks", ()):
            continue
        if evidence.degrees:
            wider = special.stdtrit(evidence.degrees, _CLAIM_LEVEL) / special.ndtri(_CLAIM_LEVEL)
            factor[own] = max(1, wider * math.sqrt(evidence.ratio))
        elif cells.count("attempted")[own].max() <= BLOCK:
            factor[own] = _UNSEEN_SHARED_DRAW * np.sqrt(cells.completed_count[own].max())
    return dependent, factor


def _gather(cells: Cells, own: Array, data_cell: Array) -> _Evidence:
    chosen, _ = cells.distinct(np.flatnonzero(own & (cells.completed_count > 0)), ())
    length = min(int(cells.count("attempted")[chosen].max()), _MOST_BLOCKS * BLOCK)
    chosen = np.random.default_rng(0).permutation(chosen)[: max(16, _MOST_VALUES // length)]
    evidence = _Evidence()
    for values in _variables(cells, chosen, length):
        _test(evidence, values, data_cell[chosen])
    return evidence


def _variables(cells: Cells, chosen: Array, length: int) -> Iterator[Array]:
    """Yield numbers by cell and replicate, NaN in the gaps. An array gives two such numbers."""
    failed = cells.counted("failed")[chosen, :length]
    if failed.any():
        yield np.where(cells.counted("attempted")[chosen, :length], failed, np.nan)
    for name, variable in cells.replicates.data_vars.variables.items():
        if name == "status" or not cells.varies(str(name)) or not variable.size:
            continue
        start = variable.isel(replicate=slice(length))
        each = [cells.take(start, chosen[[i]]).reshape(length, -1) for i in range(len(chosen))]
        yield np.stack([values[:, 0] for values in each])
        if each[0].shape[1] > 1:
            yield np.stack([np.nansum(values, axis=1) + 0 * values[:, 0] for values in each])


def _test(evidence: _Evidence, values: Array, data_cell: Array) -> None:
    """Test one variable: its level and spread between blocks, and its order within them."""
    padded = np.pad(values, ((0, 0), (0, -values.shape[1] % BLOCK)), constant_values=np.nan)
    blocks = padded.reshape(len(values), -1, BLOCK)
    seen = np.isfinite(blocks)
    step = 1 + values.shape[1] // 4096 * 2  # Odd, so that it takes both members of a pair.
    sample = np.sort(np.where(seen, blocks, np.nan).reshape(padded.shape)[:, ::step], axis=1)
    sampled = np.isfinite(sample).sum(axis=1, keepdims=True)
    places = (sampled * [0.05, 0.5, 0.95]).astype(int)
    low, median, high = np.take_along_axis(sample, places, axis=1).T[..., None, None]

    # A variable that is nearly always the same is dependent if a block is mostly something else.
    unusual = (seen & (blocks != median)).sum(axis=2).max(axis=1)
    if ((low == high).ravel() & (unusual > BLOCK // 2)).any():
        evidence.add(np.zeros(1))

    clipped = np.clip(blocks, low, high) - median
    statistic, degrees = _between_blocks(clipped, seen)
    ratio, pooled_degrees = _test_excess(evidence, statistic, degrees, data_cell)
    if ratio > evidence.ratio or not evidence.degrees:
        evidence.ratio, evidence.degrees = ratio, pooled_degrees
    _test_excess(evidence, *_between_blocks(np.abs(clipped), seen), data_cell)

    # Stratified draws make whole blocks agree too well. With ties they may do so by chance.
    continuous = (np.diff(sample, axis=1) > 0).sum(axis=1) > 0.9 * sampled.ravel()
    statistic, degrees = _between_blocks(clipped, seen & seen.all(axis=2, keepdims=True))
    tested = continuous & (degrees > 0)
    evidence.add(special.chdtr(degrees[tested], statistic[tested]))

    if _largest_lag_score(clipped[:16, :8], seen[:16, :8]) > _LAG_SCORE:
        evidence.add(np.zeros(1))


def _centred(blocks: Array, seen: Array) -> tuple[Array, Array]:
    """Return each cell's deviations in units of their own size, and their kurtosis."""
    count = seen.sum(axis=(1, 2), keepdims=True)
    blocks = np.where(seen, blocks, 0)
    deviations = np.where(seen, blocks - blocks.sum(axis=(1, 2), keepdims=True) / count, 0)
    squares = deviations * deviations
    variance = squares.sum(axis=(1, 2), keepdims=True) / count
    variance[variance < 1e-20 * np.abs(blocks).max(axis=(1, 2), keepdims=True) ** 2] = np.nan
    kurtosis = np.einsum("cbr,cbr->c", squares, squares) / (count * variance**2).ravel()
    return deviations / np.sqrt(variance), kurtosis


def _between_blocks(blocks: Array, seen: Array) -> tuple[Array, Array]:
    """Return each cell's chi-squared statistic, and its degrees of freedom: 0 if untestable."""
    scores, kurtosis = _centred(blocks, seen)
    sizes = seen.sum(axis=2)
    statistic = (scores.sum(axis=2) ** 2 / np.maximum(sizes, 1)).sum(axis=1)
    return statistic, np.where(kurtosis < _MOST_KURTOSIS, (sizes > 0).sum(axis=1) - 1, 0)


def _test_excess(
    evidence: _Evidence, statistic: Array, degrees: Array, data_cell: Array
) -> tuple[float, float]:
    """Test for blocks that differ too much. Return the pooled variance ratio and its degrees."""
    tested = degrees > 0
    if not tested.any():
        return 0.0, 0.0
    statistic, degrees = statistic[tested], degrees[tested]
    evidence.add(special.chdtrc(degrees, statistic))
    # Estimators that share their data count as one cell between them.
    weights = 1 / np.bincount(data_cell[tested])[data_cell[tested]]
    pooled, pooled_degrees = float(weights @ statistic), float(weights @ degrees)
    evidence.add(np.atleast_1d(special.chdtrc(pooled_degrees, pooled)))
    return pooled / pooled_degrees, pooled_degrees


def _largest_lag_score(blocks: Array, seen: Array) -> float:
    """Return the strongest sign that being above the median carries over within a block."""
    scores, kurtosis = _centred(np.sign(blocks), seen)
    balanced = kurtosis < 3

    def lagged(values: Array) -> Array:
        power = np.abs(fft.rfft(values[balanced], 2 * BLOCK)) ** 2
        return np.asarray(fft.irfft(power.sum(axis=1))[:, 1 : BLOCK // 2 + 1])

    pairs = lagged(seen)
    return float(np.abs(lagged(scores) / np.sqrt(pairs)).max(where=pairs > 50, initial=0))
