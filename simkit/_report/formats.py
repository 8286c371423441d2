"""A table of texts as Markdown, LaTeX, HTML or plain text. Users' text stays text in each."""

import html
import itertools
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

from rich.cells import cell_len


@dataclass(frozen=True)
class Table:
    """Texts in rows and columns.

    Attributes
    ----------
    above
        For each column, a heading that it shares with its neighbours, or "".
    labels
        How many columns, from the left, hold labels and not numbers.
    total
        How many rows there are, including those beyond the limit.
    """

    headings: list[str]
    above: list[str]
    rows: list[list[str]]
    labels: int
    total: int

    def columns(self, indices: list[int]) -> "Table":
        """Return some of the columns, which must start with the labels."""
        lines = (self.headings, self.above, *self.rows)
        headings, above, *rows = ([line[index] for index in indices] for line in lines)
        return Table(headings, above, rows, self.labels, self.total)

    def spans(self) -> list[tuple[str, int]]:
        """Return each shared heading with its number of columns; nothing if there are none."""
        runs = [(text, len(list(run))) for text, run in itertools.groupby(self.above)]
        return runs if any(self.above) else []

    def joined_headings(self) -> list[str]:
        """Return the headings on one line."""
        pairs = zip(self.above, self.headings, strict=True)
        return [f"{above}: {heading}" if above else heading for above, heading in pairs]


def _aligned(lines: list[list[str]], labels: int, least: int = 0) -> list[list[str]]:
    widths = [max(least, *map(cell_len, column)) for column in zip(*lines, strict=True)]

    def padded(index: int, text: str) -> str:
        space = " " * (widths[index] - cell_len(text))
        return text + space if index < labels else space + text

    return [[padded(*each) for each in enumerate(line)] for line in lines]


def as_text(table: Table) -> str:
    """Return aligned columns under a rule."""
    head, *rows = _aligned([table.joined_headings(), *table.rows], table.labels)
    rule = ["-" * cell_len(text) for text in head]
    return "\n".join("  ".join(line).rstrip() for line in (head, rule, *rows))


def markdown_text(text: str) -> str:
    """Escape what Markdown, or the mathematics that many renderers add, would interpret."""
    return re.sub(r"[\\`*_\[\]<>&|$~^]", r"\\\g<0>", text)


def as_markdown(table: Table) -> str:
    """Return a pipe table."""
    lines = [[*map(markdown_text, line)] for line in (table.joined_headings(), *table.rows)]
    head, *rows = _aligned(lines, table.labels, least=3)
    dashes = ["-" * (cell_len(text) - 1) for text in head]
    rule = [f":{each}" if i < table.labels else f"{each}:" for i, each in enumerate(dashes)]
    return "\n".join(f"| {' | '.join(line)} |" for line in (head, rule, *rows))


def as_html(table: Table) -> str:
    """Return a table element, with no styles but the alignment of numbers."""

    def line(texts: list[str], tag: str) -> str:
        sides = ["left"] * table.labels + ["right"] * (len(texts) - table.labels)
        cells = zip(sides, map(html.escape, texts), strict=True)
        return "<tr>{}</tr>".format(
            "".join(f'<{tag} style="text-align:{side}">{text}</{tag}>' for side, text in cells)
        )

    spans = "".join(f'<th colspan="{n}">{html.escape(text)}</th>' for text, n in table.spans())
    head = f"<tr>{spans}</tr>" * bool(spans) + line(table.headings, "th")
    body = "\n".join(line(row, "td") for row in table.rows)
    return f"<table>\n<thead>{head}</thead>\n<tbody>\n{body}\n</tbody>\n</table>"


def _latex_symbols() -> dict[int, str]:
    symbols = {
        **{letter: f"\\{letter}" for letter in "#$%&_{}"},
        # After a row's \\, a bracket or star would be read as its argument.
        **{letter: f"{{{letter}}}" for letter in "[]*`'"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
    }
    # pdflatex knows accented letters, but not these.
    greek = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma"
    capitals = "gamma delta theta lambda xi pi sigma upsilon phi psi omega"
    for name in f"{greek} tau upsilon phi chi psi omega".split():
        letter = unicodedata.lookup(f"GREEK SMALL LETTER {name.replace('lambda', 'lamda')}")
        symbols[letter] = f"$\\{name}$"
        if name in capitals.split():
            symbols[letter.upper()] = f"$\\{name.capitalize()}$"
    signs = {"≤": r"\leq", "≥": r"\geq", "≠": r"\neq", "≈": r"\approx", "∞": r"\infty"}
    signs |= {"√": r"\surd", "\N{MINUS SIGN}": "-"}
    symbols |= {sign: f"${command}$" for sign, command in signs.items()}
    return {ord(letter): command for letter, command in symbols.items()}


_LATEX = _latex_symbols()


def latex_text(text: str) -> str:
    """Escape text for LaTeX."""
    return re.sub("-(?=-)", "-{}", text.translate(_LATEX))


def _latex_number(text: str) -> str:
    text = text.replace("<", r"\textless{}")
    text = re.sub(r"(-?[\d.]+)e([+-]\d+)", lambda m: f"${m[1]} \\times 10^{{{int(m[2])}}}$", text)
    return re.sub("^-", "$-$", text.replace("inf", r"$\infty$"))


def as_latex(table: Table) -> str:
    """Return a tabular environment that needs the booktabs package."""
    labels = table.labels
    rows = [
        [*map(latex_text, row[:labels]), *map(_latex_number, row[labels:])] for row in table.rows
    ]
    aligned = _aligned([[*map(latex_text, table.headings)], *rows], labels)
    head, *body = (" & ".join(line) + r" \\" for line in aligned)
    above = []
    if spans := table.spans():
        cells = (rf"\multicolumn{{{n}}}{{c}}{{{latex_text(text)}}}" for text, n in spans)
        ends = itertools.accumulate(n for _, n in spans)
        rules = (
            rf"\cmidrule(lr){{{end - n + 1}-{end}}}"
            for (text, n), end in zip(spans, ends, strict=True)
            if text
        )
        above = [" & ".join(cells) + r" \\", " ".join(rules)]
    begin = rf"\begin{{tabular}}{{{'l' * labels}{'r' * (len(table.headings) - labels)}}}"
    lines = [begin, r"\toprule", *above, head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
    return "\n".join(lines)


FORMATS: dict[str, tuple[Callable[[Table], str], Callable[[str], str]]] = {
    "markdown": (as_markdown, markdown_text),
    "latex": (as_latex, latex_text),
    "html": (as_html, lambda text: f"<p>{html.escape(text)}</p>"),
    "text": (as_text, str),
}
"""By name, how to write a table, and a paragraph after it."""
