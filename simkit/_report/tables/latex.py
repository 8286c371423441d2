"""Escapes text and numbers for LaTeX."""

import re
import unicodedata

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega"
)
_GREEK_CAPITALS = "gamma delta theta lambda xi pi sigma upsilon phi psi omega"
"""The other capitals look like Latin letters, and have no command."""
_SIGNS = {
    "≤": r"\leq",
    "≥": r"\geq",
    "≠": r"\neq",
    "≈": r"\approx",
    "∞": r"\infty",
    "√": r"\surd",
    "\N{MINUS SIGN}": "-",
}
_SCIENTIFIC = re.compile(r"(?P<digits>-?[\d.]+)e(?P<exponent>[+-]\d+)")


def _escapes() -> dict[int, str]:
    """Return the LaTeX for each character that needs it, as `str.translate` takes it."""
    escapes = {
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
    # pdflatex knows accented letters, but neither Greek ones nor mathematical signs.
    for name in _GREEK.split():
        unicode_name = name.replace("lambda", "lamda")
        letter = unicodedata.lookup(f"GREEK SMALL LETTER {unicode_name}")
        escapes[letter] = f"$\\{name}$"
        if name in _GREEK_CAPITALS.split():
            escapes[letter.upper()] = f"$\\{name.capitalize()}$"
    escapes |= {sign: f"${command}$" for sign, command in _SIGNS.items()}
    return {ord(letter): command for letter, command in escapes.items()}


_ESCAPES = _escapes()


def latex_text(text: str) -> str:
    """Escape text. Hyphens in a row are kept apart, since LaTeX would join them into a dash."""
    return re.sub("-(?=-)", "-{}", text.translate(_ESCAPES))


def latex_number(text: str) -> str:
    """Set an entry such as "-1.2e-07 (<0.02)" with proper signs and powers of ten."""
    text = text.replace("<", r"\textless{}")
    text = _SCIENTIFIC.sub(_power_of_ten, text)
    return re.sub("^-", "$-$", text.replace("inf", r"$\infty$"))


def _power_of_ten(match: re.Match[str]) -> str:
    return rf"${match['digits']} \times 10^{{{int(match['exponent'])}}}$"
