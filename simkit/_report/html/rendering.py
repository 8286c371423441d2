"""Turns templates and docstrings into HTML, in which the user's text stays text."""

import re
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from simkit._present.words import clipped
from simkit._report.files import write_file

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("simkit._report.html"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_LONGEST_DOCSTRING = 20_000
_BLANK_LINE = re.compile(r"\n\s*\n")
_IN_BACKTICKS = re.compile(r"(`+)([^`]+)\1")
_BEFORE_BULLET = re.compile(r"^(?=[-*] )", re.MULTILINE)


def write_page(path: Path, template: str, **context: Any) -> Path:
    """Fill a template, escaping all text, and write it."""
    page = _TEMPLATES.get_template(template).render(context)
    write_file(path, page.encode("utf-8", "backslashreplace"))
    return path


def paragraphs(docstring: str) -> list[Markup]:
    """Return a docstring as paragraphs, with `code` marked and indented ones kept as they are."""
    texts = _BLANK_LINE.split(clipped(docstring, _LONGEST_DOCSTRING).strip("\n"))
    return [_paragraph(text) for text in texts if text.strip()]


def _paragraph(text: str) -> Markup:
    if all(line.startswith("  ") for line in text.splitlines()):
        return Markup("<pre>{}</pre>").format(text)
    with_code = _IN_BACKTICKS.sub(r"<code>\2</code>", str(escape(text)))
    with_breaks = _BEFORE_BULLET.sub("<br>", with_code).removeprefix("<br>")
    return Markup(f"<p>{with_breaks}</p>")
