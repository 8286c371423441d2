"""What a run returns."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import xarray as xr

from simkit._analysis.claims.judging import judge
from simkit._analysis.claims.unexpected import why_unexpected
from simkit._analysis.derived.adding import add_derived
from simkit._analysis.expressions.evaluating import Evaluation, without_idle_mark
from simkit._analysis.expressions.variants import Variants
from simkit._analysis.fits.table import table_of_fits
from simkit._analysis.glance import Glance
from simkit._analysis.reanalysis import revising
from simkit._analysis.reanalysis.arguments import mistakes_in_arguments
from simkit._analysis.reanalysis.best import best
from simkit._analysis.reanalysis.comparing import compare
from simkit._analysis.reanalysis.contrasting import compare_quantity
from simkit._analysis.scenarios.arrays import selectable
from simkit._analysis.setting_aside import Shelf
from simkit._analysis.summary import tables
from simkit._analysis.summary.summarise import summarise
from simkit._analysis.transforms.prepared import Prepared
from simkit._spec.about import About
from simkit._spec.declaring.claim import Claim
from simkit._spec.errors import raise_all, require_one_of
from simkit._spec.paths import without_local_paths
from simkit._spec.record import Record
from simkit._spec.stating.missing import require_available
from simkit._spec.stating.quantity import Quantity


class Internals(NamedTuple):
    """What lies behind some results. Code outside the analysis reads it through `io.display`."""

    variants: Variants
    record: Record
    """What the results were made from, after any transform and exclusions."""
    held_by_heavy_tail: bool = False
    """Whether a heavy tail is all that keeps some claim open. Only a run needs this, to decide
    whether to go on, so it is not stored."""


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """The results of a study: a frozen record that holds none of its code.

    Attributes
    ----------
    replicates : xarray.Dataset
        The outputs and ``status``, over the factors, ``estimator`` and ``replicate``.
    summary : xarray.Dataset
        Each metric, ``<metric>_mcse``, the fixed truths, and the counts ``completed`` (which
        includes ``warned``) and ``failed``. After `reanalyse` there is also ``excluded``.
    failures : pandas.DataFrame
        Errors and warnings, grouped by message, each with a cell and replicate to replay.
    verdicts : pandas.DataFrame
        By claim: ``verdict``, ``expected``, the deciding ``cell`` with its ``value``, ``mcse``,
        ``lower`` and ``upper``, and ``margin``, ``relation``, the number of ``cells``,
        ``identity``, ``replicates_needed`` (NaN if decided, or if more would not help), ``reason``.
        ``scope`` has the labels that all its cells share. The sides are ``left`` and ``right``,
        each with ``_mcse``, ``_heavy_tail``, ``_name``, and the labels that it alone is ``_at``.
    contrasts : pandas.DataFrame
        The sides, interval and verdict of each claim in each of its cells.
    series : xarray.DataArray
        A number for each cell, -1 if it is left out. Broadcast copies share a number.
    about : dict
        The study's name and seed, the run's id, library versions and the like.
    notes : tuple of str
        Things that the reader should know, such as how many outputs were NaN.
    internals
        For simkit's own use, and no part of the public interface.
    folder : pathlib.Path or None
        Where the files are.
    """

    replicates: xr.Dataset
    summary: xr.Dataset
    failures: pd.DataFrame
    verdicts: pd.DataFrame
    contrasts: pd.DataFrame
    series: xr.DataArray
    about: About
    notes: tuple[str, ...]
    internals: Internals
    folder: Path | None = None

    def __post_init__(self) -> None:
        for name in ("replicates", "summary", "series"):
            object.__setattr__(self, name, selectable(getattr(self, name)))
        object.__setattr__(self, "notes", tuple(map(without_local_paths, self.notes)))

    @property
    def name(self) -> str:
        """The study's name."""
        return str(self.about["name"])

    @property
    def metrics(self) -> tuple[str, ...]:
        """The names of the metrics in the summary."""
        return tuple(self.internals.variants.summary.metric_names)

    @property
    def derived(self) -> tuple[str, ...]:
        """The names of the derived quantities in the summary."""
        return tuple(self.internals.variants.summary.derived)

    def evaluate(self, expr: Quantity, *, level: float = 0.95) -> xr.Dataset:
        """Compute any quantity, with a Monte Carlo error that respects pairing.

        Parameters
        ----------
        expr : quantity
            A name in the summary, a function of such names, or a function of the summary ``s``. It
            returns a number or a DataArray. If its parameter is named ``replicates``, it gets that
            Dataset instead, and must reduce over ``replicate``.
        level : float
            The confidence level of each interval.

        Returns
        -------
        xarray.Dataset
            ``value``, ``mcse``, ``lower`` and ``upper``. A linear function of one metric keeps
            that metric's MCSE. Any other is the root mean square deviation of `expr` over balanced
            half-samples of the replicates. A limit is infinite where a heavy tail points. If any
            value rests on a metric with such a tail, a fifth variable ``heavy_tail`` says which.

        Examples
        --------
        >>> import pandas as pd, simkit as sk
        >>> table = pd.DataFrame({"run": range(100), "estimate": [0.0, 2.0] * 50})
        >>> results = sk.from_dataframe(table, replicate="run", estimator=None, truth=0)
        >>> print(results.evaluate(lambda bias, mse: bias**2 / mse).value.item())
        0.5
        """
        evaluation = Evaluation(expr, self.internals.variants, level)
        return without_idle_mark(evaluation.to_dataset())

    def compare(
        self,
        metric: Quantity,
        *,
        reference: object,
        along: str = "estimator",
        ratio: bool = False,
        level: float = 0.95,
    ) -> xr.Dataset:
        """Compare every estimator with one of them, on the same data sets.

        Both of a pair are measured on the replicates that both completed, and that both keep.
        So are two levels of a factor that a dgp lists in ``common``.

        Parameters
        ----------
        metric : quantity
            A metric's name, or any other quantity that keeps the levels of `along`.
        reference : label
            The estimator to compare with, or a level of `along`.
        along : str
            The dimension to compare along, or a factor of a design table. Each row is then compared
            with the one that differs in this factor alone, and is left out if there is none.
        ratio : bool
            Return ``metric / reference`` in place of ``metric - reference``.
        level : float
            The confidence level of each interval.

        Returns
        -------
        xarray.Dataset
            As from `evaluate`, with the number of replicates used as the coordinate ``completed``.

        Examples
        --------
        >>> import pandas as pd, simkit as sk
        >>> table = pd.DataFrame({"run": [0, 0, 1, 1], "by": [*"abab"], "estimate": [1, 2, -1, -2]})
        >>> results = sk.from_dataframe(table, replicate="run", estimator="by", truth=0)
        >>> print(results.compare("mse", reference="a", ratio=True).value.values)
        [1. 4.]
        """
        dims = dict.fromkeys(map(str, [*self.summary.sizes, *self.series.coords]))
        if isinstance(metric, str):
            require_available("metric", metric, self.summary.variables)
        require_one_of("along", along, dims)
        require_one_of("reference", reference, dict.fromkeys(self.summary[along].values.tolist()))
        variants = self.internals.variants
        if isinstance(metric, str) and metric in self.metrics:
            return compare(variants, metric, along, reference, ratio=ratio, level=level)
        return compare_quantity(
            variants, self.internals.record, metric, along, reference, ratio=ratio, level=level
        )

    def best(self, quantity: Quantity, *, along: str, largest: bool = False) -> xr.Dataset:
        """Find the best level, and the levels that Monte Carlo error leaves in doubt.

        Levels that share their data sets, or have common random numbers, are measured on the
        replicates that all of them completed.

        Parameters
        ----------
        quantity : quantity
            As for `evaluate`.
        along : str
            The dimension to choose along, or a factor of a design table.
        largest : bool
            Whether the largest value is best, as for power.

        Returns
        -------
        xarray.Dataset
            ``level`` is the best one in this run, and the first of any that tie. ``plausible`` is
            false where a level is left out, or another beats it in a paired one-sided test at
            ``0.05 / (levels - 1)``. So a level that is truly best is plausible in 95% of runs.

        Examples
        --------
        >>> import numpy as np, pandas as pd, simkit as sk
        >>> loss = np.random.default_rng(0).normal([1.0, 1.02, 2.0], size=(200, 3))
        >>> table = pd.DataFrame(loss, columns=[*"abc"]).reset_index().melt("index", value_name="y")
        >>> results = sk.from_dataframe(table, replicate="index", estimator="variable")
        >>> print(results.best("y", along="estimator").plausible.values)
        [ True  True False]
        """
        internals = self.internals
        return best(internals.variants, internals.record, quantity, along, largest=largest)

    def reanalyse(
        self,
        *,
        keep: Callable[..., Any] | None = None,
        common: bool = False,
        transform: Callable[..., Any] | None = None,
        metrics: Mapping[str, Callable[..., Any]] | None = None,
        derived: Mapping[str, Quantity] | None = None,
        claims: Sequence[Claim] = (),
    ) -> "Results":
        """Return new results from the same replicates, with no fit run and no file changed.

        They have the standard measures and what is given here. Their count ``excluded`` is of the
        completed replicates that do not count. Earlier exclusions and transforms' outputs stay.

        Parameters
        ----------
        keep : callable, optional
            Names outputs, ``truth``, known values, ``status``, factors, ``dgp`` or ``estimator``.
            It gets one cell's completed replicates, and returns True for each that counts.
        common : bool
            Keep only the data sets on which every estimator completed, and is kept by `keep`.
        transform, metrics, derived, claims
            As in `Study`. The transform runs before `keep`.

        Examples
        --------
        >>> import pandas as pd, simkit as sk
        >>> table = pd.DataFrame({"run": range(4), "estimate": [1.0, 2.0, 3.0, 900.0]})
        >>> results = sk.from_dataframe(table, replicate="run", estimator=None, truth=0)
        >>> summary = results.reanalyse(keep=lambda estimate: abs(estimate) < 10).summary
        >>> print(summary.bias.item(), summary.completed.item(), summary.excluded.item())
        2.0 3 1
        """
        mistakes = mistakes_in_arguments(
            self.about["factors"],
            keep=keep,
            common=common,
            transform=transform,
            metrics=metrics,
            derived=derived,
            claims=claims,
        )
        raise_all(self.name, list(mistakes))
        record, summary = self.internals.record, self.internals.variants.summary
        metrics = {**revising.redefined_measures(summary), **(metrics or {})}
        prepared = revising.revised(
            record, summary, transform=transform, keep=keep, common=common, metrics=metrics
        )
        return results_of(prepared, metrics, derived or {}, claims)

    def assert_claims(self) -> None:
        """Raise `AssertionError`, with the reasons, unless every claim got its expected verdict.

        Results without any claim raise it too, since a test that checks nothing should not pass.

        Examples
        --------
        >>> import pandas as pd, simkit as sk
        >>> table = pd.DataFrame({"run": range(400), "loss": [0.0, 2.0] * 200})
        >>> claims = [sk.claims.at_most("small", lambda s: s.loss, 5, margin=0.1)]
        >>> sk.from_dataframe(table, replicate="run", estimator=None, claims=claims).assert_claims()
        """
        __tracebackhide__ = True  # pytest then shows the line of the user's test.
        if failure := why_unexpected(self.name, self.verdicts):
            raise AssertionError(failure)

    def to_dataframe(self, *, replicates: bool = False) -> pd.DataFrame:
        """Return the summary in tidy form, with a row for each distinct cell and metric.

        The columns are the cell's labels, ``metric``, ``value``, ``mcse`` and the counts.
        A factor that a row does not depend on is missing there. Cells that are left out, or that
        lack a metric's inputs, have no row for it. If a few replicates carry any value, or its
        variance looks infinite, ``heavy_tail`` says which. If
        any replicates lack a term, ``lacking`` counts them, and ``completed`` leaves them out.

        Parameters
        ----------
        replicates : bool
            Return the fits instead: a row for each, or for each of its terms, with its labels,
            ``replicate``, ``status``, outputs, ``message`` and known values. `from_dataframe`
            reads that table back.

        Examples
        --------
        >>> import pandas as pd, simkit as sk
        >>> table = pd.DataFrame({"run": [0, 1], "loss": [1.0, 3.0]})
        >>> sk.from_dataframe(table, replicate="run", estimator=None).to_dataframe()
                 metric  value  mcse  completed  failed  warned
        0          loss    2.0   1.0          2       0       0
        1  failure_rate    0.0   0.0          2       0       0
        """
        if replicates:
            return table_of_fits(self.internals.variants, self.internals.record)
        return tables.tidy(self.internals.variants.summary)

    def _glance(self) -> Glance:
        summary = self.internals.variants.summary
        return Glance.of(self.name, summary, self.series, self.verdicts, self.notes)

    def __repr__(self) -> str:
        return self._glance().as_text()

    def _repr_html_(self) -> str:
        return self._glance().as_html()


def results_of(
    prepared: Prepared,
    metrics: Mapping[str, Callable[..., Any]],
    derived: Mapping[str, Quantity],
    claims: Sequence[Claim],
    looks: int = 1,
    shelf: Shelf | None = None,
) -> Results:
    """Summarise some replicates, and judge claims that may be judged `looks` times in all.

    The `shelf` takes what a study at other levels has no cells for.
    """
    record, shelf = prepared.record, shelf or Shelf(None)
    excuses = functools.partial(shelf.takes_function, "metric")
    summary, notes = summarise(record, metrics, prepared.levels, prepared.retransform, excuses)
    summary.claims_about_laws = tuple(claim for claim in claims if claim.contrast == "distance")
    variants = Variants(summary, record.replicates, record.series, with_limits=bool(derived))
    notes += add_derived(derived, variants, shelf)
    summary.quantities = {name: derived[name] for name in derived if not shelf.why_missing(name)}
    judged = judge(claims, variants, looks, record, shelf)
    return Results(
        replicates=record.replicates,
        summary=summary.values.copy(deep=True),  # The user may alter this one.
        failures=record.failures,
        verdicts=judged.verdicts,
        contrasts=judged.contrasts,
        series=record.series,
        about=record.about,
        notes=(*notes, *prepared.notes),
        internals=Internals(variants, record, judged.held_by_heavy_tail),
    )
