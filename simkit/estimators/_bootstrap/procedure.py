"""The steps of a bootstrap, which serve one replicate or many at once."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from simkit._compiled.bootstrap.resampling import Seeds
from simkit._compiled.bootstrap.statistics import all_finite
from simkit.estimators._bootstrap.design.reading import Design, read_design
from simkit.estimators._bootstrap.jackknife import accelerations
from simkit.estimators._bootstrap.options import Options, wanted
from simkit.estimators._bootstrap.output_order import OrderCheck, could_change_order
from simkit.estimators._bootstrap.samples import Chunk, read
from simkit.estimators._bootstrap.schemes import resampled, scheme_for
from simkit.estimators._bootstrap.statistics.binding import bound_statistic, name_of
from simkit.estimators._bootstrap.statistics.functions import Function
from simkit.estimators._bootstrap.statistics.statistic import Statistic
from simkit.estimators._bootstrap.studentized import studentized_limits
from simkit.estimators._bootstrap.summarising import bias_of, components_last, summarised
from simkit.estimators._bootstrap.units import (
    check_intervals,
    over_units,
    scheme_under,
    under_design,
)
from simkit.estimators._checks import MOST, Floats

OnNonFinite = Callable[[Floats, str], None]
"""Is given values with replicates first, of which some are not finite, and what they are from."""


class Bound(NamedTuple):
    """The statistic of some replicates' data."""

    statistic: Statistic
    order_check: OrderCheck | None
    chunk: Chunk | None
    """Those data, unless they are the procedure's own."""


class Procedure:
    """The bootstrap's arguments, checked against one replicate's data."""

    def __init__(self, x: Any, options: Options) -> None:
        self.options = options
        self.asked = wanted(
            tuple(options.B.tolist()),
            tuple(options.interval.tolist()),
            tuple(options.level.tolist()),
        )
        self.samples = self._measured = read(x, options.paired)
        self.design: Design | None = None
        name = options.resampling
        settings = options.resample_size, options.block_length, options.convergence_rate
        if options.strata is None and options.clusters is None and name != "bootknife":
            self.scheme = scheme_for(name, self.samples.sizes, *settings)
        else:
            self.design = read_design(x, self.samples, options.strata, options.clusters)
            self.scheme = scheme_under(self.design, name, *settings)
            self.samples = self._measured = self.design.samples
            if name_of(options, self.samples):
                self._measured = self.design.measurements()

    def bound(self, chunk: Chunk | None = None) -> Bound:
        """Bind the statistic to the procedure's own data, or to a chunk of data like them."""
        scheme, asked = self.scheme, self.asked
        of_rows = bound_statistic(self.options, self._measured, chunk)
        statistic = under_design(of_rows, self.design)
        if scheme.strata:
            check_intervals(scheme, asked.intervals)
        self._check_combination(components=statistic.estimate.shape[1])
        rows_drawn = scheme.drawn if self.design is None else self.samples.sizes
        order_check = OrderCheck(of_rows) if could_change_order(of_rows, rows_drawn) else None
        return Bound(statistic, order_check, chunk)

    def _check_combination(self, components: int) -> None:
        """Refuse arguments that are each valid, but do not go together."""
        scheme, asked = self.scheme, self.asked
        if scheme.drawn != scheme.sizes and "bca" in asked.intervals:
            raise ValueError(
                f"interval='bca' needs resamples of all {scheme.sizes[0]} rows, or clusters, but "
                f"resample_size is {scheme.drawn[0]}. Try interval='basic'."
            )
        if self.options.return_draws and len(asked.counts) > 1:
            raise ValueError(
                f"return_draws needs a single B, not {list(asked.counts)}. The draws for a smaller "
                "B are the first of those for a larger."
            )
        if asked.most * components > MOST:
            raise ValueError(
                f"B times the statistic's size must be at most {MOST:,}, not {asked.most:,} times "
                f"{components:,}."
            )

    def outputs(self, bound: Bound, seeds: Seeds, on_non_finite: OnNonFinite) -> dict[str, Floats]:
        """Return the bootstrap's outputs, with replicates first."""
        scheme, asked, statistic = self.scheme, self.asked, bound.statistic
        estimate, shape = statistic.estimate, statistic.shape
        by_shortcut = self._draws_by_shortcut(statistic, seeds)
        draws = by_shortcut or self._draws_by_rows(bound, seeds)
        if by_shortcut is None or statistic.shortcut_needs_check:
            longest = draws[asked.counts.index(asked.most)]
            if not all_finite(longest.ravel()):
                on_non_finite(longest, "resamples")
        if "bca" in asked.intervals:
            acceleration = accelerations(statistic, scheme, seeds)
            if math.isnan(sum(acceleration.ravel().tolist())):
                on_non_finite(acceleration, "jackknife samples")
        else:
            acceleration = np.zeros(estimate.shape)
        errors, ends = summarised(estimate, acceleration, scheme, asked, draws)
        if "studentized" in asked.intervals:
            studentized = self._studentized(bound, draws, seeds)
            for position, interval in enumerate(asked.intervals):
                if interval == "studentized":
                    ends[..., position, :] = studentized

        outputs = {
            "estimate": estimate.reshape(-1, 1, 1, 1, *shape) if shape else estimate[:, 0],
            "se": components_last(errors, shape),
            "lower": components_last(ends[:, :, :, 0], shape),
            "upper": components_last(ends[:, :, :, 1], shape),
        }
        if self.options.return_bias:
            bias = bias_of(estimate, scheme, draws)
            outputs["bootstrap_bias"] = components_last(bias[..., None, None], shape)
        if self.options.return_draws:
            outputs["draws"] = components_last(draws[0][:, :, None, None, None], shape)
        return outputs

    def _draws_by_shortcut(self, statistic: Statistic, seeds: Seeds) -> list[Floats] | None:
        draws = statistic.shortcut(self.scheme, self.asked.most, seeds)
        if draws is None:
            return None
        return [np.ascontiguousarray(draws[:, :, :count]) for count in self.asked.counts]

    def _draws_by_rows(self, bound: Bound, seeds: Seeds) -> list[Floats]:
        if bound.order_check is None:
            return bound.statistic.draws(self.scheme, self.asked.counts, seeds)
        evaluate = over_units(bound.order_check.evaluate, self.design)
        return resampled(evaluate, self.scheme, self.asked.counts, bound.statistic.width, seeds)

    def _studentized(self, bound: Bound, draws: list[Floats], seeds: Seeds) -> Floats:
        """Return the studentized limits, with the user's standard error if there is one."""
        options, statistic = self.options, bound.statistic
        standard_error = None
        if options.standard_error is not None:
            given = Function(
                options.standard_error,
                self.samples,
                options.vectorized,
                "standard_error",
                order=statistic.labels,
                chunk=bound.chunk,
            )
            standard_error = under_design(given, self.design)
        return studentized_limits(
            statistic, standard_error, self.scheme, self.asked, draws, options.inner_B, seeds
        )
