"""Tables of results, as "value (MCSE)"."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from simkit._analysis.results import Results
from simkit._present.frames import (
    FRAGILE_NOTE,
    Quantities,
    Quantity,
    Selection,
    label_columns,
    named,
    require,
    require_results,
)
from simkit._present.rounding import exact, with_error
from simkit._present.words import in_words, printable
from simkit._report.formats import FORMATS, Table
from simkit._report.rows import COUNTS, Block, blocks
from simkit._spec.errors import StudyError

_SHORT = {
    **{name: name.upper() for name in ("dgp", "mse", "rmse", "se")},
    **{"empirical_se": "Empirical SE", "model_se": "Model SE", "width": "Width"},
}
_STANDARD = (
    *("coverage", "rejection_rate", "bias", "mse", "width"),
    *("estimate", "empirical_se", "model_se", "rmse", "failure_rate"),
)


def heading(name: str) -> str:
    """Return a name as a column's heading."""
    return _SHORT.get(name) or in_words(name)


def default_metrics(results: Results) -> list[str]:
    """Return every metric, but the failure rate only if there is one, or nothing else."""
    failed = results.summary["failed"].values.any()
    return [n for n in results.metrics if n != "failure_rate" or failed] or list(results.metrics)


def leading_metrics(results: Results) -> list[str]:
    """Return the metrics, most telling first: the study's own, and then the standard ones."""
    metrics = default_metrics(results)
    return sorted(metrics, key=lambda name: _STANDARD.index(name) if name in _STANDARD else -1)


def table(
    results: Results,
    metrics: Quantities | None = None,
    *,
    format: str = "markdown",
    select: Selection = None,
    columns: str | None = None,
    labels: Mapping[str, str] | None = None,
    digits: int | None = None,
) -> str:
    """Return a table of "value (MCSE)", rounded to the digits that the MCSE supports.

    There is a row for each cell. One that ignores a factor appears once, with "any" for that
    factor. If any replicate failed or warned, the counts stand beside the measures. Metrics that
    are arrays follow in tables of their own, with a row for each element.

    "134 (28?)" marks a value that a few replicates carry, or whose variance looks infinite.
    "1 (<0.02)" is a proportion that never varied, with a bound on its MCSE.

    Parameters
    ----------
    results : Results
    metrics : str, callable, list or dict, optional
        Names in the summary, or a dict of heading to name or expression. By default, every metric.
    format : {"markdown", "latex", "html", "text"}
        LaTeX needs ``\\usepackage{booktabs}``.
    select : dict, optional
        The label, or list of labels, to keep of some factors.
    columns : str, optional
        A factor, or ``"estimator"``, whose levels stand side by side.
    labels : dict, optional
        Headings for the names of factors and metrics.
    digits : int, optional
        Significant digits of each MCSE; the value ends at the same place. By default one, or two
        if the MCSE starts with 1 or 2.

    Examples
    --------
    >>> import pandas as pd, simkit as sk
    >>> df = pd.DataFrame({"run": [1, 1, 2, 2], "by": [*"abab"], "estimate": [1, 2, 1.1, 2.8]})
    >>> results = sk.from_dataframe(df, replicate="run", estimator="by", truth=2)
    >>> print(sk.table(results, "bias"))
    | Estimator |         Bias |
    | :-------- | -----------: |
    | a         | -0.95 (0.05) |
    | b         |    0.4 (0.4) |
    """
    require_results(results)
    require("format", format, FORMATS)
    if digits is not None:
        require("digits", digits, range(1, 7))

    def words(name: str) -> str:
        return printable((labels or {}).get(name) or (name if format == "text" else heading(name)))

    chosen = default_metrics(results) if metrics is None else metrics
    names = named(chosen, "metrics", {str(name): words(str(name)) for name in results.summary})
    found = blocks(results, names, select)
    if not found:
        raise StudyError(f"There is nothing to tabulate at {select}: no cell has those metrics.")
    if columns is not None:
        require("columns", columns, dict.fromkeys(n for b in found for n in label_columns(b.frame)))
    write, paragraph = FORMATS[format]
    parts = [
        write(lay_out(block, results, words, columns=columns, digits=digits)) for block in found
    ]
    if any("_failed" not in block.frame for block in found):
        parts += map(paragraph, trouble(results))
    if any(block.fragile for block in found):
        parts.append(paragraph(FRAGILE_NOTE))
    return "\n\n".join(parts)


def totals(results: Results) -> dict[str, int]:
    """Return each count over the whole study, with broadcast copies counted once."""
    series = pd.Series(results.series.values.ravel())
    first = (series >= 0) & ~series.duplicated()
    return {name: int(results.summary[name].values.ravel()[first].sum()) for name in COUNTS}


def trouble(results: Results) -> list[str]:
    """Return a sentence on the replicates that failed or warned, if any did."""
    completed, failed, warned = totals(results).values()
    counts = f"{failed:,} of {completed + failed:,} replicates failed and {warned:,} warned"
    return [f"Over all the study's cells, {counts}."] * bool(failed or warned)


def lay_out(
    block: Block,
    results: Results,
    words: Callable[[str], str],
    *,
    columns: str | None = None,
    digits: int | None = None,
    limit: int | None = None,
) -> Table:
    """Return a block as texts, up to `limit` rows."""
    frame = block.frame.iloc[:limit]

    def texts(index: int, quantity: Quantity) -> list[str]:
        random = callable(quantity) or quantity in results.metrics
        names = ("value", "mcse", "fragile", "bound", "defined")
        entries = zip(*(frame[f"_{name}{index}"].tolist() for name in names), strict=True)

        def text(value: float, mcse: float, fragile: bool, bound: float) -> str:
            if not random:
                return exact(value)
            return with_error(value, mcse, digits, fragile=fragile, bound=bound)

        return [text(*entry) if defined else "" for *entry, defined in entries]

    numbers = [(printable(h), texts(i, q)) for i, (h, q) in enumerate(block.quantities.items())]
    numbers += [(words(name), [*map(exact, frame[f"_{name}"])]) for name in block.counts]
    labels = [name for name in label_columns(frame) if name != columns]
    keys = [tuple(row) for row in frame[labels].to_numpy().tolist()]
    values = list(zip(*(column for _, column in numbers), strict=True))
    headings = [text for text, _ in numbers]
    if columns not in frame:
        rows = [[*key, *row] for key, row in zip(keys, values, strict=True)]
        headings = [*map(words, labels), *headings]
        return Table(headings, [""] * len(headings), rows, len(labels), len(block.frame))
    assert columns is not None
    by_key: dict[tuple[str, ...], dict[str, Any]] = {}
    for key, level, row in zip(keys, frame[columns], values, strict=True):
        by_key.setdefault(key, {})[level] = row
    levels, blank = list(dict.fromkeys(frame[columns])), [""] * len(headings)
    rows = [
        [*key, *(text for level in levels for text in cells.get(level, blank))]
        for key, cells in by_key.items()
    ]
    titles = (
        levels if columns in ("estimator", "dgp") else [f"{words(columns)} = {x}" for x in levels]
    )
    above = [title for title in titles for _ in headings]
    under = headings * len(levels)
    if len(headings) == 1:
        above, under = under, above
    return Table(
        [*map(words, labels), *under], [""] * len(labels) + above, rows, len(labels), len(rows)
    )
