"""What a run prints at the end."""

import textwrap
from dataclasses import replace

from rich.cells import cell_len, set_cell_size

from simkit._analysis.results import Results
from simkit._present.frames import FRAGILE_NOTE
from simkit._present.words import clipped, printable
from simkit._report import findings
from simkit._report.formats import Table, as_text
from simkit._report.rows import blocks
from simkit._report.tables import lay_out, leading_metrics
from simkit._spec.errors import counted

_MOST_ROWS = 24
_MOST_LINES = 54
_FRAME = 3
"""The lines that a table takes beyond its rows."""
_MOST_MESSAGES = 5
_SMALL_ARRAY = 12


def terminal_summary(results: Results, width: int) -> str:
    """Return the summary table, verdicts and failures as plain text.

    Only replay commands are ever wider than `width`: a wrapped one could not be pasted.
    """
    width = max(width, 30)

    def paragraph(text: str, indent: int = 0, first: str = "") -> str:
        return textwrap.fill(
            text, width, initial_indent=first.ljust(indent), subsequent_indent=" " * indent
        )

    title = f"{printable(results.name)}: {findings.size(results)}."
    tables, left_out, fragile = _tables(results, width)
    parts = [paragraph(title + " Entries are value (MCSE)." * bool(tables)), *tables]
    if fragile:
        parts.append(paragraph(FRAGILE_NOTE))
    if left_out:
        parts.append(paragraph(f"Not shown: {'; '.join(left_out)}. summary.csv has everything."))
    lines = []
    for each in findings.verdicts(results):
        lines.append(
            paragraph(each.claim + f" ({each.remark})" * bool(each.remark), 14, each.verdict)
        )
        place = f"at {each.cell}: " * bool(each.cell)
        lines.append(paragraph(f"{place}{each.interval}; {each.reason}", 14))
    parts.append("\n".join(lines))
    shown, others = findings.failures(results, _MOST_MESSAGES)
    lines = []
    for failure in shown:
        lines.append(
            paragraph(f"{failure.counts}: {clipped(failure.message, 240)}", 9, failure.kind)
        )
        lines += [" " * 9 + failure.command] * bool(failure.command)
    if others:
        lines.append(
            paragraph(f"Not shown: {counted(others, 'rarer message')}; see results.failures.")
        )
    parts.append("\n".join(lines))
    return "\n\n".join(filter(None, parts))


def _tables(results: Results, width: int) -> tuple[list[str], list[str], bool]:
    """Return the tables that there is room for, what they leave out, and if they have marks."""
    cells, summary = results.series.size, results.summary
    metrics = leading_metrics(results)
    small = [name for name in metrics if summary[name].size <= cells * _SMALL_ARRAY]
    hidden = [name for name in metrics if name not in small]
    texts: list[str] = []
    left_out, room, fragile = [], _MOST_LINES, False
    for block in blocks(results, {name: name for name in small}, None):
        limit = min(_MOST_ROWS, room - _FRAME)
        if limit < min(4, len(block.frame)):
            hidden += block.quantities
            continue
        table = lay_out(block, results, printable, limit=limit)
        if table.total > limit:
            left_out.append(counted(table.total - limit, "more row"))
        lines = len(table.rows) + _FRAME
        most = 1 if table.total > limit else min(3, room // lines)
        pieces, rest = _split(table, len(block.counts), width, most)
        texts += map(as_text, pieces)
        fragile |= any(text.endswith("?)") for each in pieces for row in each.rows for text in row)
        hidden += rest
        room -= len(pieces) * lines
    if hidden:
        left_out.append(", ".join(hidden[:8]) + f" and {len(hidden) - 8} more" * (len(hidden) > 8))
    return texts, left_out, fragile


def _split(table: Table, counts: int, width: int, most: int) -> tuple[list[Table], list[str]]:
    """Return up to `most` tables that fit, the first with the counts, and the columns left."""
    columns = [list(column) for column in zip(table.headings, *table.rows, strict=True)]
    end = len(columns) - counts
    labels, metrics, tail = columns[: table.labels], columns[table.labels : end], columns[end:]

    def span(some: list[list[str]]) -> int:
        return sum(max(map(cell_len, column)) + 2 for column in some) - 2

    def crowded() -> bool:
        return span([*labels, max(metrics, key=lambda column: span([column])), *tail]) > width

    # When room is short, give up the count that the others imply, and then the ends of long texts.
    tail = tail[1:] if span(columns) > width else tail
    for longest in range(min(width, 60), 5, -1):
        if crowded():
            labels = [[_cut(text, longest) for text in column] for column in labels]
            metrics = [[_cut(name, max(longest, 14)), *rest] for name, *rest in metrics]
    if crowded():
        return [], table.headings[table.labels : end]
    pieces: list[Table] = []
    taken = 0
    while taken < len(metrics) and len(pieces) < most:
        start, taken = taken, taken + 1
        while taken < len(metrics) and span([*labels, *metrics[start : taken + 1], *tail]) <= width:
            taken += 1
        head, *rows = map(list, zip(*labels, *metrics[start:taken], *tail, strict=True))
        pieces.append(replace(table, headings=head, above=[""] * len(head), rows=rows))
        tail = []
    return pieces, table.headings[table.labels + taken : end]


def _cut(text: str, length: int) -> str:
    """Shorten a text in the middle: labels that share a long start differ at the end."""
    if cell_len(text) <= length:
        return text
    end = set_cell_size(text[::-1], (length - 2) // 2)[::-1]
    return f"{set_cell_size(text, length - 2 - cell_len(end))}..{end}"
