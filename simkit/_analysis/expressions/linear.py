"""Quantities that are a linear function of one element of one metric.

They keep that element's own error: the formula of a standard measure, or the order statistics of a
quantile. So a coverage has the same precision as a share and as a percentage.
"""

from typing import NamedTuple

import numpy as np

from simkit._analysis.expressions.reading import Reading
from simkit._analysis.expressions.variants import HALF_ROWS
from simkit._analysis.uncertainty.halves import Array, slopes_between
from simkit._analysis.uncertainty.order import rung
from simkit._analysis.uncertainty.traits import Trait, has
from simkit.metrics import RECIPES


class Inherited(NamedTuple):
    """What some quantities have from their elements. It is NaN where there is nothing."""

    mcse: Array
    skew: Array
    skew_error: Array
    replicates: Array
    """The count behind a standard measure."""
    reach: Array
    """How far a quantile's interval extends below and above it."""
    share_reach: Array
    """How far below and above it lie the values that go with a proportion of 0 and of 1."""


def inherited(reading: Reading, alpha: float) -> Inherited:
    """Find which of a flat array of quantities are linear in one element, and what follows."""
    variants, size = reading.variants, reading.value.size
    summary, signature = variants.summary, variants.probe_rows("signature")
    mcse, skew, skew_error, count = np.full((4, size), np.nan)
    reach, share_reach = np.full((2, 2, size), np.nan)
    moves = reading.rows[signature] - reading.value
    for name, rows in variants.built().items():
        own_moves = rows[signature] - rows[0]
        element = _nearest(own_moves[0] / own_moves[1], moves[0] / moves[1])
        slope = slopes_between(moves, own_moves[:, element])
        which = np.flatnonzero(np.isfinite(slope))
        if not which.size:
            continue
        element, slope = element[which], slope[which]
        # The other side of a claim may be an expression of the replicates, which has no signature.
        scatter = reading.rows[HALF_ROWS, which] - reading.value[which]
        misfit = np.abs(scatter - slope * (rows[HALF_ROWS, element] - rows[0, element]))
        slack = 1e-6 * np.abs(scatter).max(axis=0) + 1e-12 * np.abs(reading.value[which])
        fits = ~(misfit > slack).any(axis=0)
        which, element, slope = which[fits], element[fits], slope[fits]

        mcse[which] = np.abs(slope) * summary.values.variables[f"{name}_mcse"].values.flat[element]
        skew[which], skew_error[which] = variants.skews(name).reshape(2, -1)[:, element]
        skew[which] *= np.sign(slope)
        cell = element // (rows.shape[1] // variants.cells.size)
        replicates = variants.counts(variants.over(name))[0][cell]
        count[which] = np.where(np.isnan(skew[which]), np.nan, replicates)
        if name in summary.standard and RECIPES[summary.standard[name].measure].error == "binomial":
            ends = slope * (np.array([[0], [1]]) - rows[0, element])
            share_reach[:, which] = np.abs(np.sort(ends, axis=0))
        if (limits := summary.limits(name, (-1,))) is not None:
            ends = np.sort(slope * (limits[:, rung(alpha), element] - rows[0, element]), axis=0)
            exact = has(summary.traits(name).flat[element], Trait.QUANTILE)
            reach[:, which] = np.where(exact, np.abs(ends), np.nan)
    return Inherited(mcse, skew, skew_error, count, reach, share_reach)


def _nearest(keys: Array, wanted: Array) -> Array:
    """Return the position of the key that is nearest to each wanted one."""
    keys = np.where(np.isfinite(keys), keys, 0)
    order = keys.argsort()
    return np.asarray(order[np.searchsorted((keys[order[1:]] + keys[order[:-1]]) / 2, wanted)])
