"""Tells whether xarray has read a variable's values yet, which it has no public way to ask."""

from typing import Any

from simkit._spec.reading.frames import is_from


def is_unread_variable(value: Any) -> bool:
    """Whether a value is a variable of an open dataset that pickles as only its file's name."""
    return is_from(value, "xarray", "Variable") and value.chunks is None and not value._in_memory
