"""Keeps the tables that lay out text from the fonts that matplotlib embeds in a PDF.

A PDF gives the place of each glyph, so no viewer reads them. Cutting them down to the glyphs in use
takes over a third of the time of writing a figure's PDF, and matplotlib has no setting for it.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from fontTools.subset import Options

_LAYOUT_TABLES = ["GDEF", "GPOS", "GSUB", "MATH", "kern"]


@contextmanager
def layout_tables_dropped() -> Iterator[None]:
    """Return a context in which fontTools leaves those tables out of a font's subset."""
    usual = Options._drop_tables_default
    Options._drop_tables_default = [*usual, *_LAYOUT_TABLES]
    try:
        yield
    finally:
        Options._drop_tables_default = usual
