"""Names and labels as a reader should see them."""

import re
import textwrap
from collections.abc import Mapping

_WORDS = {
    "dgp": "Data-generating process",
    "empirical_se": "Empirical standard error",
    "model_se": "Model standard error",
    "mse": "Mean squared error",
    "pvalue": "p-value",
    "rmse": "Root mean squared error",
    "se": "Standard error",
    "width": "Interval width",
}
# Control characters, and those that reorder or break the text around them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """Return text on one line, with control characters spelled out."""
    spaced = re.sub(r"[\t\n]", " ", str(text))
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), spaced)


def label_text(label: object) -> str:
    """Return a level of a factor as text, without the noise of floating point."""
    return f"{label:.12g}" if isinstance(label, float) else printable(label)


def in_words(name: str) -> str:
    """Return a name as a heading. Symbols such as ``n`` or ``n_test`` keep their form."""
    if name in _WORDS:
        return _WORDS[name]
    first = name.split("_")[0]
    if len(first) < 3 or not first.isascii():
        return printable(name)
    return printable(name[0].upper() + name[1:].replace("_", " "))


def clipped(text: str, length: int) -> str:
    """Shorten a text in the middle: those that share a long start differ at the end."""
    if len(text) <= length:
        return text
    return f"{text[: length * 2 // 3 - 3]}...{text[-(length // 3) :]}"


def plain(label: object, width: int = 28, lines: int = 3) -> str:
    """Return a label wrapped for matplotlib, which would read ``$...$`` as mathematics."""
    text = clipped(label_text(label), width + (lines - 1) * width * 3 // 4)
    return textwrap.fill(text, width).replace("$", r"\$")


def wrapped(text: str, width: int) -> str:
    """Wrap an author's own text, unless it has mathematics or line breaks."""
    if "$" in text or "\n" in text or len(text) <= width:
        return text
    count = len(textwrap.wrap(text, width))
    # The narrowest that takes no more lines, so that no word is left alone on the last.
    tries = (textwrap.wrap(text, w, break_long_words=w == width) for w in range(1, width + 1))
    return "\n".join(
        next(t for t in tries if len(t) <= count and max(map(len, t), default=0) <= width)
    )


def axis_label(name: str, labels: Mapping[str, str] | None) -> str:
    """Return the author's words for a name, or else our own."""
    return (labels or {}).get(name) or plain(in_words(name), 60)
