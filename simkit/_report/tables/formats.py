"""A table of texts as Markdown, LaTeX, HTML or plain text. Users' text stays text in each."""

import html
import re
from collections.abc import Callable
from typing import NamedTuple

from rich.cells import cell_len

from simkit._report.tables.latex import latex_number, latex_text
from simkit._report.tables.layout import Span, Table

COLUMN_GAP = "  "
"""What stands between the columns of plain text."""


def _aligned(lines: list[list[str]], label_count: int, least_width: int = 0) -> list[list[str]]:
    """Pad each column to one width, with labels to the left and numbers to the right."""
    widths = [max(least_width, *map(cell_len, column)) for column in zip(*lines, strict=True)]

    def padded(index: int, text: str) -> str:
        space = " " * (widths[index] - cell_len(text))
        return text + space if index < label_count else space + text

    return [[padded(index, text) for index, text in enumerate(line)] for line in lines]


def as_text(table: Table) -> str:
    """Return aligned columns under a rule."""
    headings, *rows = _aligned([table.joined_headings(), *table.rows], table.label_count)
    rule = ["-" * cell_len(text) for text in headings]
    return "\n".join(COLUMN_GAP.join(line).rstrip() for line in (headings, rule, *rows))


def markdown_text(text: str) -> str:
    """Escape what Markdown, or the mathematics that many renderers add, would interpret."""
    return re.sub(r"[\\`*_\[\]<>&|$~^]", r"\\\g<0>", text)


def as_markdown(table: Table) -> str:
    """Return a pipe table."""
    lines = [list(map(markdown_text, line)) for line in (table.joined_headings(), *table.rows)]
    # Some renderers need three characters in each column of the rule.
    headings, *rows = _aligned(lines, table.label_count, least_width=3)
    rule = []
    for index, text in enumerate(headings):
        dashes = "-" * (cell_len(text) - 1)
        rule.append(f":{dashes}" if index < table.label_count else f"{dashes}:")
    return "\n".join(f"| {' | '.join(line)} |" for line in (headings, rule, *rows))


def as_html(table: Table) -> str:
    """Return a table element, with no styles but the alignment of numbers."""
    head = _html_row(table.headings, "th", table.label_count)
    if spans := table.spans():
        shared = [f'<th colspan="{span.columns}">{html.escape(span.text)}</th>' for span in spans]
        head = f"<tr>{''.join(shared)}</tr>{head}"
    body = "\n".join(_html_row(row, "td", table.label_count) for row in table.rows)
    return f"<table>\n<thead>{head}</thead>\n<tbody>\n{body}\n</tbody>\n</table>"


def _html_row(texts: list[str], tag: str, label_count: int) -> str:
    cells = []
    for index, text in enumerate(texts):
        side = "left" if index < label_count else "right"
        cells.append(f'<{tag} style="text-align:{side}">{html.escape(text)}</{tag}>')
    return f"<tr>{''.join(cells)}</tr>"


def _html_paragraph(text: str) -> str:
    return f"<p>{html.escape(text)}</p>"


def as_latex(table: Table) -> str:
    """Return a tabular environment that needs the booktabs package."""
    label_count = table.label_count
    escaped = [list(map(latex_text, table.headings))]
    for row in table.rows:
        escaped.append([*map(latex_text, row[:label_count]), *map(latex_number, row[label_count:])])
    headings, *body = map(_latex_row, _aligned(escaped, label_count))
    alignment = "l" * label_count + "r" * (len(table.headings) - label_count)
    lines = [
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        *_latex_spans(table.spans()),
        headings,
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines)


def _latex_row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _latex_spans(spans: list[Span]) -> list[str]:
    """Return a line of shared headings, and a line of the rules under them."""
    if not spans:
        return []
    cells, rules = [], []
    first = 1
    for span in spans:
        cells.append(rf"\multicolumn{{{span.columns}}}{{c}}{{{latex_text(span.text)}}}")
        if span.text:
            rules.append(rf"\cmidrule(lr){{{first}-{first + span.columns - 1}}}")
        first += span.columns
    return [_latex_row(cells), " ".join(rules)]


class Format(NamedTuple):
    """How to write a table, and a paragraph after it."""

    table: Callable[[Table], str]
    paragraph: Callable[[str], str]


FORMATS = {
    "markdown": Format(as_markdown, markdown_text),
    "latex": Format(as_latex, latex_text),
    "html": Format(as_html, _html_paragraph),
    "text": Format(as_text, str),
}
