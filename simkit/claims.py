"""Theorems as tests.

A claim compares two sides in every cell of a study at once, and gets a verdict: ``holds``,
``refuted`` or ``inconclusive``. Each side is a number or an expression, as in `Results.evaluate`.
Below, [L, U] is one cell's interval for ``left - right``. The intervals of a claim hold together
with probability 0.99. One cell refutes a claim; it holds only if every cell does.

Every constructor also takes these keywords:

expect : {"holds", "refuted"}
    ``"refuted"`` declares a negative control.
allow_failures : bool
    Judge the completed replicates even if others failed in the claim's cells.
"""

import math
from typing import Any

from simkit._spec.declaring.claim import Claim, Side
from simkit._spec.declaring.grid import is_number
from simkit._spec.errors import StudyError

__all__ = [
    "Claim",
    "approximately",
    "at_least",
    "at_most",
    "decreasing",
    "equal",
    "greater_than",
    "increasing",
    "less_than",
    "rate",
]


def _is_finite_number(value: Any) -> bool:
    return is_number(value) and math.isfinite(value)


def _checked(claim: Claim) -> Claim:
    """Return a claim, or raise an error that names the first argument that is wrong."""

    def require(condition: bool, argument: str, expected: str, arrived: object) -> None:
        if not condition:
            raise StudyError(
                f"Claim {claim.name!r}: {argument} must be {expected}, but is {arrived!r}."
            )

    name = claim.name
    left, right = claim.left, claim.right
    margin = claim.margin
    require(isinstance(name, str) and bool(name.strip()), "name", "some text", name)
    function = "a function such as lambda s: s.coverage"
    if claim.contrast == "difference":
        for argument, side in (("left", left), ("right", right)):
            require(
                callable(side) or _is_finite_number(side), argument, f"a number or {function}", side
            )
        require(callable(left) or callable(right), "one side", function, left)
    else:
        along = claim.along
        require(callable(left), "expr", function, left)
        require(isinstance(along, str) and bool(along), "along", "the name of a factor", along)
        require(_is_finite_number(right), "exponent", "a number", right)
    if claim.relation not in ("less_than", "greater_than"):
        require(_is_finite_number(margin) and margin > 0, "margin", "a positive number", margin)
    require(claim.expect in ("holds", "refuted"), "expect", "'holds' or 'refuted'", claim.expect)
    allow = claim.allow_failures
    require(isinstance(allow, bool), "allow_failures", "True or False", allow)
    return claim


def equal(
    name: str,
    left: Side,
    right: Side,
    *,
    margin: float,
    expect: str = "holds",
    allow_failures: bool = False,
) -> Claim:
    """Claim that ``left = right`` exactly.

    Refuted if [L, U] excludes 0. Otherwise it holds if [L, U] lies within the margin of 0.

    Examples
    --------
    >>> import simkit as sk
    >>> claim = sk.claims.equal("unbiased", lambda s: s.bias, 0, margin=0.01)
    """
    return _checked(
        Claim(name, left, right, "equal", margin, expect=expect, allow_failures=allow_failures)
    )


def approximately(
    name: str,
    left: Side,
    right: Side,
    *,
    margin: float,
    expect: str = "holds",
    allow_failures: bool = False,
) -> Claim:
    """Claim that ``|left - right| <= margin``, as for an approximation or a rounded number.

    Refuted if [L, U] misses [-margin, margin]. It holds if [L, U] lies inside.

    Examples
    --------
    >>> import simkit as sk
    >>> claim = sk.claims.approximately("nominal", lambda s: s.coverage, 0.95, margin=0.01)
    """
    return _checked(
        Claim(
            name, left, right, "approximately", margin, expect=expect, allow_failures=allow_failures
        )
    )


def at_most(
    name: str,
    left: Side,
    right: Side,
    *,
    margin: float,
    expect: str = "holds",
    allow_failures: bool = False,
) -> Claim:
    """Claim that ``left <= right``.

    Refuted if L > 0. Otherwise it holds if U <= margin.

    Examples
    --------
    >>> import simkit as sk
    >>> claim = sk.claims.at_most("valid test", lambda s: s.rejection_rate, 0.05, margin=0.01)
    """
    return _checked(
        Claim(name, left, right, "at_most", margin, expect=expect, allow_failures=allow_failures)
    )


def at_least(
    name: str,
    left: Side,
    right: Side,
    *,
    margin: float,
    expect: str = "holds",
    allow_failures: bool = False,
) -> Claim:
    """Claim that ``left >= right``.

    Refuted if U < 0. Otherwise it holds if L >= -margin.

    Examples
    --------
    >>> import simkit as sk
    >>> claim = sk.claims.at_least("conservative", lambda s: s.coverage, 0.95, margin=0.01)
    """
    return _checked(
        Claim(name, left, right, "at_least", margin, expect=expect, allow_failures=allow_failures)
    )


def less_than(
    name: str, left: Side, right: Side, *, expect: str = "holds", allow_failures: bool = False
) -> Claim:
    """Claim that ``left < right``.

    Refuted if L >= 0. It holds if U < 0.

    Examples
    --------
    >>> import simkit as sk
    >>> claim = sk.claims.less_than("undercovers", lambda s: s.coverage, 0.95)
    """
    return _checked(
        Claim(name, left, right, "less_than", 0.0, expect=expect, allow_failures=allow_failures)
    )


def greater_than(
    name: str, left: Side, right: Side, *, expect: str = "holds", allow_failures: bool = False
) -> Claim:
    """Claim that ``left > right``.

    Refuted if U <= 0. It holds if L > 0.

    Examples
    --------
    >>> import simkit as sk
    >>> claim = sk.claims.greater_than("biased upward", lambda s: s.bias, 0)
    """
    return _checked(
        Claim(name, left, right, "greater_than", 0.0, expect=expect, allow_failures=allow_failures)
    )


def decreasing(
    name: str,
    expr: Side,
    *,
    along: str,
    margin: float,
    expect: str = "holds",
    allow_failures: bool = False,
) -> Claim:
    """Claim that `expr` never rises along a factor.

    Each later level is `at_most` each earlier one: all pairs count, since a slow drift hides in
    adjacent steps. Numbers are taken in ascending order, and other labels as declared.

    Examples
    --------
    >>> import simkit as sk
    >>> claim = sk.claims.decreasing("more data", lambda s: s.mse, along="n", margin=0.01)
    """
    return _checked(
        Claim(
            name,
            expr,
            0.0,
            "at_most",
            margin,
            "change",
            along,
            expect=expect,
            allow_failures=allow_failures,
        )
    )


def increasing(
    name: str,
    expr: Side,
    *,
    along: str,
    margin: float,
    expect: str = "holds",
    allow_failures: bool = False,
) -> Claim:
    """Claim that `expr` never falls along a factor.

    Each later level is `at_least` each earlier one, in the order of `decreasing`.

    Examples
    --------
    >>> import simkit as sk
    >>> claim = sk.claims.increasing("less bias", lambda s: s.bias, along="n", margin=0.01)
    """
    return _checked(
        Claim(
            name,
            expr,
            0.0,
            "at_least",
            margin,
            "change",
            along,
            expect=expect,
            allow_failures=allow_failures,
        )
    )


def rate(
    name: str,
    expr: Side,
    *,
    along: str,
    exponent: float,
    margin: float,
    expect: str = "holds",
    allow_failures: bool = False,
) -> Claim:
    """Claim that `expr` is proportional to ``along ** exponent``.

    The least-squares slope of ``log(expr)`` on ``log(along)`` is `approximately` the exponent.
    The claim is inconclusive if a value is within 5 Monte Carlo errors of 0, or if the points
    clearly bend by more than the margin. Use five or more levels, over a factor of 30 or more.

    Examples
    --------
    >>> import simkit as sk
    >>> claim = sk.claims.rate("1/n", lambda s: s.mse, along="n", exponent=-1, margin=0.1)
    """
    return _checked(
        Claim(
            name,
            expr,
            exponent,
            "approximately",
            margin,
            "slope",
            along,
            expect=expect,
            allow_failures=allow_failures,
        )
    )
