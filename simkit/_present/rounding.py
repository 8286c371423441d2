"""Numbers to the digits that their Monte Carlo error supports."""

import math

_PLAIN_POWERS = range(-4, 7)


def with_error(
    value: float, mcse: float, digits: int | None = None, *, fragile: bool = False, bound: float = 0
) -> str:
    """Return "value (MCSE)", both ending at the same decimal place.

    The MCSE keeps `digits` significant digits: by default one, or two if it starts with 1 or 2,
    where one would change it by up to a third. A `fragile` MCSE gets a question mark. One that is
    zero only because no event has been seen gives way to its `bound`.

    >>> with_error(0.94312, 0.0073), with_error(0.8724, 0.0106), with_error(1.234e-7, 4e-9)
    ('0.943 (0.007)', '0.872 (0.011)', '1.23e-07 (0.04e-07)')
    >>> with_error(134.2, 28.1, fragile=True), with_error(1, 0, bound=0.02)
    ('134 (28?)', '1 (<0.02)')
    """
    if not math.isfinite(value):
        return exact(value)
    if 0 < mcse < math.inf:
        value_text, mcse_text = to_precision([value, mcse], mcse, digits)
    elif bound > 0:
        value_text, mcse_text = exact(value), f"<{bound:.2g}"
    else:
        value_text, mcse_text = exact(value), exact(mcse)
    return f"{value_text} ({mcse_text}{'?' if fragile else ''})"


def to_precision(values: list[float], mcse: float, digits: int | None = None) -> list[str]:
    """Return numbers that all end at the last decimal place that `mcse` supports."""
    if not 0 < mcse < math.inf or not all(map(math.isfinite, values)):
        return [exact(value) for value in values]
    last = _power(mcse, digits or 7) - (digits or (2 if f"{mcse:e}"[0] in "12" else 1)) + 1
    power = _power(max(*map(abs, values), mcse), 7)
    last = max(last, power - 15)
    if power in _PLAIN_POWERS:
        return [f"{round(value, -last):z.{max(0, -last)}f}" for value in values]
    power = max(power, last)
    return [f"{value / 10.0**power:z.{power - last}f}e{power:+03d}" for value in values]


def _power(value: float, digits: int) -> int:
    return int(f"{value:.{digits - 1}e}".split("e")[1])


def exact(value: float) -> str:
    """Return a number that has no Monte Carlo error to go by."""
    if math.isnan(value):
        return "NaN"
    return f"{value:z.0f}" if abs(value) < 1e15 and value == int(value) else f"{value:.6g}"
