"""The record that every constructor in `simkit.claims` builds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

Side = float | Callable[..., Any]
"""A number, or an expression of the summary (or of ``replicates``)."""

Relation = Literal["equal", "approximately", "at_most", "at_least", "less_than", "greater_than"]


@dataclass(frozen=True)
class Claim:
    """A statement that a contrast stands in some relation to zero, in every cell.

    Attributes
    ----------
    contrast
        ``"difference"`` is ``left - right``. ``"change"`` is ``left`` at a later level of `along`
        minus ``left`` at an earlier one, for every pair. ``"slope"`` is the slope of ``log(left)``
        on ``log(along)``, minus ``right``.
    margin
        The largest contrast that counts as none. It is 0 for the strict inequalities.
    """

    name: str
    left: Side
    right: Side
    relation: Relation
    margin: float
    contrast: Literal["difference", "change", "slope"] = "difference"
    along: str = ""
    expect: str = "holds"
    allow_failures: bool = False
