"""What the command prints about one study."""

import textwrap
from enum import Enum, auto

from simkit._analysis.results import Results
from simkit._present.footnotes import HEAVY_TAIL_NOTE
from simkit._present.words import clipped, one_line
from simkit._report import findings
from simkit._report.tables.writing.formats import as_text
from simkit._report.terminal_tables import FEWEST_LINES, Shown, tables_that_fit, whole_tables
from simkit._spec.errors import counted
from simkit._spec.platforms import command_line

TALL_SCREEN = 64
_LEAST_WIDTH = 30
_MOST_MESSAGES = 5
_LONGEST_MESSAGE = 240
_VERDICT_INDENT = len("inconclusive  ")
_FAILURE_INDENT = len("warning  ")


class Detail(Enum):
    """How much is printed. Notes, failures and unexpected verdicts always are."""

    VERDICTS = auto()
    """No tables, unless the study has no claims."""
    SCREEN = auto()
    """As much of the tables as fits on the screen."""
    FULL = auto()
    """Whole tables, the evidence for every verdict, and every failure's message."""


def terminal_summary(
    results: Results, width: int, height: int = TALL_SCREEN, detail: Detail = Detail.SCREEN
) -> str:
    """Return the summary's tables, the verdicts, notes and failures as plain text.

    The tables give way to the rest, so that all of it takes `height` lines if it can. Commands may
    be wider than `width`, since a wrapped one could not be pasted.
    """
    width = max(width, _LEAST_WIDTH)
    is_full = detail is Detail.FULL
    verdicts = _verdicts(results, width, with_all_evidence=is_full)
    message_limit = len(results.failures) if is_full else _MOST_MESSAGES
    caveats = [*_notes(results, width), *_failures(results, width, message_limit)]
    title = f"{one_line(results.name)}: {findings.size(results)}."
    if detail is Detail.VERDICTS and verdicts:
        return "\n".join([textwrap.fill(title, width), *verdicts, *caveats])

    def with_tables(shown: Shown) -> str:
        legend = " Entries are value (MCSE)." if shown.tables else ""
        parts = [textwrap.fill(title + legend, width), *_tables(shown, results, width)]
        parts += ["\n".join(verdicts), "\n".join(caveats)]
        return "\n\n".join(filter(None, parts))

    if is_full:
        return with_tables(whole_tables(results, width))
    # The notes beneath the tables depend on what is cut, so their height is found by trying.
    room = max(height - _line_count(with_tables(Shown([], []))), FEWEST_LINES)
    while True:
        text = with_tables(tables_that_fit(results, width, room))
        excess = _line_count(text) - height
        if excess <= 0 or room == FEWEST_LINES:
            return text
        room = max(room - excess, FEWEST_LINES)


def _line_count(text: str) -> int:
    return text.count("\n") + 1


def _tables(shown: Shown, results: Results, width: int) -> list[str]:
    """Return a paragraph for each table, and for what has to be said about them."""
    paragraphs = list(map(as_text, shown.tables))
    if any("?)" in entry for table in shown.tables for row in table.rows for entry in row):
        paragraphs.append(textwrap.fill(HEAVY_TAIL_NOTE, width))
    if shown.left_out:
        note = textwrap.fill(f"Not shown: {'; '.join(shown.left_out)}.", width)
        paragraphs.append("\n".join([note, *_how_to_see_all(results)]))
    return paragraphs


def _how_to_see_all(results: Results) -> list[str]:
    if results.folder is None:
        return []
    return [one_line(f"To see all: simkit show {command_line([str(results.folder)])}")]


def _hanging(margin_word: str, text: str, indent: int, width: int) -> str:
    """Wrap a text to the right of a margin, which holds one word on the first line."""
    return textwrap.fill(
        text,
        width,
        initial_indent=margin_word.ljust(indent),
        subsequent_indent=" " * indent,
        break_on_hyphens=False,
    )


def _verdicts(results: Results, width: int, *, with_all_evidence: bool) -> list[str]:
    """Return each verdict, with its evidence if it is not the expected one."""
    paragraphs = []
    for verdict in findings.verdicts(results):
        has_evidence = with_all_evidence or verdict.tone != "good"
        remarks = [verdict.remark, "" if has_evidence else verdict.caveat]
        remark = "; ".join(filter(None, remarks))
        claim = f"{verdict.claim} ({remark})" if remark else verdict.claim
        paragraphs.append(_hanging(verdict.verdict, claim, _VERDICT_INDENT, width))
        if has_evidence:
            paragraphs.append(_hanging("", verdict.evidence, _VERDICT_INDENT, width))
    return paragraphs


def _notes(results: Results, width: int) -> list[str]:
    notes = [*findings.notes(results), *findings.mishap_notes(results)]
    return [_hanging("note", note, _FAILURE_INDENT, width) for note in notes]


def _failures(results: Results, width: int, limit: int) -> list[str]:
    """Return the commonest messages, each with the command that repeats it."""
    failures, rarer_count = findings.failures(results, limit)
    paragraphs = []
    for failure in failures:
        text = f"{failure.counts}: {clipped(failure.message, _LONGEST_MESSAGE)}"
        paragraphs.append(_hanging(failure.kind, text, _FAILURE_INDENT, width))
        if failure.command:
            paragraphs.append(" " * _FAILURE_INDENT + failure.command)
    if rarer_count:
        paragraphs.append(f"Not shown: {counted(rarer_count, 'rarer message')}.")
        paragraphs += _how_to_see_all(results)
    return paragraphs
