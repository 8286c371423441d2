"""What `Results` shows at the prompt and in a notebook."""

import html
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from simkit._analysis.summary import tables
from simkit._analysis.summary.stored_summary import Summary
from simkit._spec.errors import counted

_SHOWN_ROWS = 24


class Glance(NamedTuple):
    """A headline, the summary's first rows and any verdicts, and the notes."""

    headline: str
    tables: list[pd.DataFrame]
    notes: list[str]

    @classmethod
    def of(
        cls,
        name: str,
        summary: Summary,
        series: xr.DataArray,
        verdicts: pd.DataFrame,
        notes: Sequence[str],
    ) -> "Glance":
        """Choose what to show of some results."""
        first_rows, on_other_rows = _first_rows_of(summary)
        shown = [first_rows]
        if len(verdicts):
            shown.append(verdicts[["verdict", "expected", "cell", "reason"]].reset_index())
        return cls(_headline(name, summary, series), shown, [*notes, *on_other_rows])

    def as_text(self) -> str:
        """Return it for the prompt."""
        texts = [table.to_string(index=False, line_width=100, na_rep="") for table in self.tables]
        return "\n\n".join([self.headline, *texts, *self.notes])

    def as_html(self) -> str:
        """Return it for a notebook."""
        parts = [f"<p><strong>{html.escape(self.headline)}</strong></p>"]
        for table in self.tables:
            parts.append(table.to_html(index=False, escape=True, border=0, na_rep=""))
        parts += [f"<p>{html.escape(note)}</p>" for note in self.notes]
        return "\n".join(parts)


def _headline(name: str, summary: Summary, series: xr.DataArray) -> str:
    attempted = summary.count("attempted").values[series.values >= 0]
    fewest, most = attempted.min(), attempted.max()
    counts = f"{fewest:,}" if fewest == most else f"{fewest:,} to {most:,}"
    cells = counted(len(summary.distinct_cells(series, summary.metric_names)), "cell")
    mishaps = {"failed": "failures", "excluded": "exclusions"}
    present = [word for kind, word in mishaps.items() if summary.count(kind).any()]
    ending = f", with {' and '.join(present)}" if present else ""
    return f"Results of {name!r}: {cells}, {counts} replicates{ending}"


def _first_rows_of(summary: Summary) -> tuple[pd.DataFrame, list[str]]:
    """Return the first rows as "value ± MCSE", and a note if there are more."""
    whole = tables.wide(summary, with_bounds=True)
    first_rows = whole.head(_SHOWN_ROWS).dropna(axis="columns", how="all")
    for name in (*summary.metric_names, *summary.derived):
        _fold_error_into_value(first_rows, name)
    for column in first_rows.select_dtypes("integer"):  # pandas would print a gap as <NA>.
        first_rows[column] = first_rows[column].to_numpy(object, na_value="")
    if len(whole) == len(first_rows):
        return first_rows, []
    return first_rows, [f"{len(first_rows)} of {len(whole):,} rows are shown; see .summary."]


def _fold_error_into_value(table: pd.DataFrame, metric: str) -> None:
    """Replace a metric's columns in the wide table by one column of text."""

    def taken_out(suffix: str) -> Any:
        column = metric + suffix
        return table.pop(column) if column in table else [np.nan] * len(table)

    errors = [taken_out("_mcse"), taken_out("_heavy_tail"), taken_out("_mcse_bound")]
    if metric in table:
        table[metric] = [_entry(*row) for row in zip(table[metric], *errors, strict=True)]


def _entry(value: float, mcse: float, heavy_tail: object, mcse_bound: float) -> str:
    if np.isnan(value):
        return ""
    if mcse_bound > 0:
        return f"{value:.4g} ± <{mcse_bound:.2g}"
    mark = "?" if heavy_tail is True else ""  # It is NaN where the table has no such column.
    return f"{value:.4g} ± {mcse:.2g}{mark}"
