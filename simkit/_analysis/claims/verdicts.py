"""Judging claims: one interval for each contrast, and one table of decisions."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from simkit._analysis.claims.contrasts import contrasts_of
from simkit._analysis.claims.safeguards import withheld
from simkit._analysis.expressions.calling import UnknownName
from simkit._analysis.expressions.evaluating import variants_for
from simkit._analysis.expressions.intervals import Intervals
from simkit._analysis.expressions.reading import Reading
from simkit._analysis.expressions.variants import Variants
from simkit._analysis.uncertainty.halves import Array
from simkit._spec.claim import Claim
from simkit._spec.errors import StudyError

ALPHA = 0.01
"""The chance that any interval of a claim misses, over all its cells and looks."""
FEWEST_REPLICATES = 10
HEAVY_TAIL = (
    "a heavy tail could overturn it: a few replicates carry a value, or its variance looks infinite"
)

CONTRAST_TYPES = {
    "claim": "str",
    "cell": "str",
    **dict.fromkeys(("value", "mcse", "lower", "upper", "margin"), "float64"),
    "relation": "str",
    "verdict": "str",
}
VERDICT_TYPES = {
    **dict.fromkeys(("claim", "verdict", "expected", "cell"), "str"),
    **dict.fromkeys(("value", "mcse", "lower", "upper", "margin"), "float64"),
    "relation": "str",
    "cells": "int64",
    "identity": "bool",
    "replicates_needed": "float64",
    "reason": "str",
}

# Why no cell of a claim can be trusted, most fundamental first.
_BLOCKING = {
    "pending": "some of its replicates have not run yet",
    "failed": "some of its replicates failed; allow_failures=True judges those that completed",
    "undefined": "its value, or a metric that it uses, is NaN or infinite",
}
# Why one cell cannot be, with the factor by which more replicates might help.
_DOUBTS = {
    "few": (f"fewer than {FEWEST_REPLICATES} replicates completed", 4.0),
    "one block": ("its replicates are dependent, and one block gives no error", 8.0),
    "faint": ("a value is not clearly positive, so its logarithm is unreliable", 4.0),
    "unstable": ("the expression is undefined on some halves of the replicates", 4.0),
    "bent": ("the points bend away from a power law (pre-asymptotic)", math.nan),
}


def judge(
    claims: Sequence[Claim], variants: Variants, looks: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the table of verdicts, and that of each claim's contrasts."""
    with np.errstate(all="ignore"):
        judged = [_judged(claim, variants, looks) for claim in claims]
    verdicts, contrasts = [each[0] for each in judged], [each[1] for each in judged]
    by_claim = {name: [row[name] for row in verdicts] for name in VERDICT_TYPES}
    by_cell = {name: [x for table in contrasts for x in table[name]] for name in CONTRAST_TYPES}
    return typed(by_claim, VERDICT_TYPES).set_index("claim"), typed(by_cell, CONTRAST_TYPES)


def _judged(
    claim: Claim, variants: Variants, looks: int
) -> tuple[dict[str, Any], dict[str, Sequence[Any]]]:
    """Return a claim's row of verdicts, and its columns of contrasts."""
    try:
        judgement = _Judgement(claim, variants, looks)
    except UnknownName as error:
        if not variants.cells.outputs_unknown:
            raise
        row = dict.fromkeys(VERDICT_TYPES, math.nan) | {"cell": "", "cells": 0, "identity": False}
        return row | {
            "claim": claim.name,
            "verdict": "inconclusive",
            "expected": claim.expect,
            "margin": claim.margin,
            "relation": claim.relation,
            "reason": f"part of the study has no completed replicate. {error}",
        }, dict.fromkeys(CONTRAST_TYPES, ())
    return judgement.verdict(), judgement.table()


def typed(columns: dict[str, list[Any]], types: dict[str, str]) -> pd.DataFrame:
    """Return a table whose columns have the same types however many rows it has."""
    return pd.DataFrame({name: pd.Series(columns[name], dtype=types[name]) for name in types})


def _excess(relation: str, lower: Array, upper: Array) -> tuple[Array, Array]:
    """Return the least and the most by which an interval is on the wrong side of zero."""
    if relation in ("at_most", "less_than"):
        return lower, upper
    if relation in ("at_least", "greater_than"):
        return -upper, -lower
    return np.maximum(lower, -upper), np.maximum(upper, -lower)


class _Judgement:
    """One claim's distinct contrasts, each with its interval and decision."""

    def __init__(self, claim: Claim, variants: Variants, looks: int) -> None:
        self.claim = claim
        variants = variants_for(variants, claim.left, claim.right)
        contrasts = contrasts_of(claim, variants, ALPHA / looks)
        every = Reading(contrasts.rows, variants)
        kept, self.skipped = _distinct(every), int(every.absent().sum())
        if not kept.size:
            raise StudyError(
                f"Claim {claim.name!r} is about no cells: its selection is empty, or has only "
                "cells that are left out or that lack the metric."
            )
        self.cells = [contrasts.cells[index] for index in kept]
        self.alpha = ALPHA / (looks * len(kept))
        # An output that is itself a rounding error gives no scale but the margin.
        rounding = contrasts.rounding()[kept] + min(1e-12, 1e-3 * claim.margin)
        reading = Reading(contrasts.rows[:, kept], variants, rounding)
        self._measure(reading)
        found = self.intervals
        self.doubts = {
            "pending": reading.depends_on("pending"),
            "failed": reading.depends_on("failed") & (not claim.allow_failures),
            "undefined": reading.depends_on("undefined") | ~np.isfinite(self.value),
            "few": (self.random | ~self.exact) & (found.count < FEWEST_REPLICATES),
            "one block": ~self.exact & (found.parts == 1),
            **{name: applies[kept] for name, applies in contrasts.doubts.items()},
            "unstable": np.isnan(self.lower) | np.isnan(self.upper),
        }
        self.conditional = bool(reading.depends_on("conditional").any())
        self.least, self.most = _excess(claim.relation, self.lower, self.upper)
        self.allowed = claim.margin if claim.relation == "approximately" else 0.0
        refuted, holds = self._outcomes(1.0)
        self.withheld = withheld(reading, found, self._outcomes, ~self.exact)
        doubted = np.any([*self.doubts.values(), *(each.where for each in self.withheld)], axis=0)
        self.decisions = np.select(
            [doubted, refuted, holds], ["inconclusive", "refuted", "holds"], "inconclusive"
        )

    def _measure(self, reading: Reading) -> None:
        """Set each contrast's value and interval, and whether it is an identity."""
        # Sides that differ only by a divisor of R - 1 for R estimate the very same number.
        vanishes = np.abs(reading.value) <= reading.rounding
        by_divisor = ~vanishes & (np.abs(reading.uncorrected) <= reading.rounding)
        by_divisor &= reading.spread().mcse < np.abs(reading.value)
        self.value = np.where(vanishes | by_divisor, 0.0, reading.value)
        self.steady = reading.steady() | by_divisor
        self.random = reading.depends_on("any") | ~self.steady
        nudge = reading.nudge()
        self.step = np.maximum(reading.step(), np.where(self.steady, nudge, 0))
        self.intervals = found = Intervals(reading, self.alpha, self.step)
        # Proportions that agree so far may yet differ, and a median of counts may yet jump, so
        # neither is taken for an identity.
        jump = reading.extent(reading.variants.limit_rows).max(axis=0)
        may_jump = (found.ordered | (jump > 0)) & np.isfinite(jump) & (nudge == 0)
        self.identity = self.steady & (self.value == 0) & ~may_jump
        self.identity &= ~reading.depends_on("proportion")
        # One replicate yet to come could make a strict inequality true.
        self.exact = (self.identity & (self.claim.margin > 0)) | (~self.random & (self.step == 0))
        self.mcse = np.where(self.exact, 0.0, found.mcse)
        self.below, self.above = np.where(self.exact, 0.0, [found.below, found.above])
        self.lower, self.upper = self.value - self.below, self.value + self.above

    def _outcomes(self, widening: Array | float) -> tuple[Array, Array]:
        """Return where intervals that are so many times as wide refute, and where they hold."""
        claim = self.claim
        lower, upper = self.value - widening * self.below, self.value + widening * self.above
        least, most = _excess(claim.relation, lower, upper)
        if claim.margin:
            return least > self.allowed, most <= claim.margin
        return least >= 0, most < 0

    def table(self) -> dict[str, Sequence[Any]]:
        """Return the columns of `Results.contrasts`."""
        claim = self.claim
        shared = {"claim": claim.name, "margin": claim.margin, "relation": claim.relation}
        return {
            **{name: [value] * len(self.cells) for name, value in shared.items()},
            **{name: getattr(self, name).tolist() for name in ("value", "mcse", "lower", "upper")},
            "cell": self.cells,
            "verdict": self.decisions.tolist(),
        }

    def verdict(self) -> dict[str, Any]:
        """Return the row of `Results.verdicts`."""
        verdict, index, reason, needed = self._decide()
        if self.conditional:
            reason += "; conditional on one draw of the random setup"
        return {name: column[index] for name, column in self.table().items()} | {
            "verdict": verdict,
            "expected": self.claim.expect,
            "cells": len(self.cells),
            "identity": bool(self.identity.all()),
            "replicates_needed": needed,
            "reason": reason,
        }

    def _decide(self) -> tuple[str, int, str, float]:
        """Return the verdict, the cell that decides it, why, and the replicates it would take."""
        for doubt, reason in _BLOCKING.items():
            if self.doubts[doubt].any():
                return "inconclusive", int(self.doubts[doubt].argmax()), reason, math.nan
        size = len(self.cells)
        if (refuted := self.decisions == "refuted").any():
            index = int(np.where(refuted, self.least, -np.inf).argmax())
            reason = f"contradicted in {refuted.sum()} of {size} cells" if size > 1 else ""
            if self.identity[index]:
                reason = "an identity: the sides are equal in every replicate"
            return "refuted", index, reason or "the interval contradicts it", math.nan
        if (self.decisions == "holds").all():
            return "holds", int(self.most.argmax()), self._why_it_holds(), math.nan
        count = self.intervals.count
        for doubt, (reason, growth) in _DOUBTS.items():
            if doubt in self.doubts and self.doubts[doubt].any():
                index = int(self.doubts[doubt].argmax())
                return "inconclusive", index, reason, max(growth * count[index], 100)
        for where, reason, enough in self.withheld:
            if where.any():
                index = int(where.argmax())
                return "inconclusive", index, reason, float(max(enough, 2 * count[index]))
        if (blocked := self._blocked_by_tail()).any():
            return "inconclusive", int(blocked.argmax()), HEAVY_TAIL, math.nan
        index, needed = self._needed()
        reason = "the interval is too wide"
        if self.steady[index]:
            reason = "no variation was seen: an identity, or an event too rare to have occurred yet"
        return (
            "inconclusive",
            index,
            f"{reason}; about {needed:,.0f} replicates would decide",
            needed,
        )

    def _blocked_by_tail(self) -> Array:
        """Return the contrasts that would be decided, or might be, but for a heavy tail."""
        reach = np.where(self.intervals.heavy, np.inf, [self.below, self.above])
        least, most = _excess(self.claim.relation, self.value - reach[0], self.value + reach[1])
        against = _excess(self.claim.relation, self.value, self.value)[0] > self.allowed
        blocked = np.isinf(most) | (against & np.isinf(least))
        return np.asarray(blocked & (self.decisions == "inconclusive"))

    def _why_it_holds(self) -> str:
        if self.identity.all():
            return "an identity: the sides agree to rounding throughout, so this is not evidence"
        claim, size = self.claim, len(self.cells)
        strictly = claim.relation not in ("equal", "approximately") and (self.most < 0).all()
        reason = "strictly" if strictly else f"within {claim.margin:g}"
        reason += f" in all {size} cells" if size > 1 else ""
        if identities := self.identity.sum():
            reason += f" (an identity in {identities})"
        if not self.random.any():
            reason += "; neither side uses the replicates"
        elif self.steady.all() and not self.intervals.ordered.all():
            reason += "; no variation was seen, so it may be an identity"
        if self.skipped:
            reason += f"; {self.skipped} with no value skipped"
        return reason

    def _needed(self) -> tuple[int, float]:
        """Return the cell that holds the claim up, and the replicates for 90% power to decide."""
        claim, undecided = self.claim, self.decisions == "inconclusive"
        excess = _excess(claim.relation, self.value, self.value)[0]
        if claim.expect == "refuted" or not claim.margin:
            gap = np.abs(excess - self.allowed)
        elif claim.relation == "approximately":
            gap = np.abs(claim.margin - np.maximum(excess - 2 * self.mcse, 0))
        else:  # Suppose that the claim is true, and that what excess there is, is noise.
            gap = claim.margin - np.minimum(excess, 0)
        # A gap much smaller than its own error is not known well enough to plan on.
        gap = np.maximum(gap, claim.margin / 4 or np.maximum(self.mcse, self.step) / 4)
        z = -ndtri(self.alpha / 2) - ndtri(0.05 / undecided.sum())
        growth = np.maximum((z * self.mcse / gap) ** 2, self.step * np.log(2 / self.alpha) / gap)
        # Skew, a plug-in bias or few blocks make an interval longer than its MCSE would.
        toward = np.where(excess > self.allowed, excess - self.least, self.most - excess)
        growth = np.fmax(growth, toward / gap)
        needed = self.intervals.count * np.maximum(growth, 1.5)
        if claim.expect == "refuted" and (wrong := undecided & (excess > self.allowed)).any():
            index = int(np.where(wrong, needed, np.inf).argmin())
        else:
            index = int(np.where(undecided, needed, -np.inf).argmax())
        unit = 10.0 ** np.floor(np.log10(needed[index]) - 1)
        return index, float(np.ceil(needed[index] / unit) * unit)


def _distinct(reading: Reading) -> Array:
    """Return the contrasts that exist, with only the first of any broadcast copies."""
    present = np.flatnonzero(~reading.absent())
    wild = reading.rows[reading.variants.probe_rows("any")]
    keys = np.vstack([reading.value, wild, reading.rows[1].astype(np.float32)])[:, present]
    first = np.unique(np.nan_to_num(keys, nan=np.pi).T, axis=0, return_index=True)[1]
    return np.asarray(present[np.sort(first)])
