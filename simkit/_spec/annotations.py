"""Reads signatures and annotations, which from Python 3.14 on are evaluated only when asked for.

There an annotation may name what does not exist, such as a type imported under ``TYPE_CHECKING``.
A function or class holds an *annotate function*, which computes its annotations.
"""

import inspect
import sys
from collections.abc import Callable
from typing import Any

ANNOTATE = "__annotate__"
"""The name of an annotate function, and the attribute in which a function holds it."""
ANNOTATE_IN_A_CLASS = "__annotate_func__"
_AS_VALUES = 1
"""The format in which every annotate function can answer."""

if sys.version_info >= (3, 14):
    from annotationlib import Format, call_annotate_function, get_annotations


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """Return `inspect.signature`, whether or not the annotations can be evaluated."""
    if sys.version_info >= (3, 14):
        return inspect.signature(function, annotation_format=Format.FORWARDREF)
    return inspect.signature(function)


def annotations_of(cls: type) -> dict[str, Any]:
    """Return a class's annotations, with a forward reference for each unknown name."""
    if sys.version_info >= (3, 14):
        return get_annotations(cls, format=Format.FORWARDREF)
    return inspect.get_annotations(cls)


def evaluated(annotate: Callable[[int], dict[str, Any]]) -> dict[str, Any]:
    """Return what an annotate function computes, or else the annotations as texts."""
    try:
        return annotate(_AS_VALUES)
    except Exception:
        if sys.version_info >= (3, 14):
            return call_annotate_function(annotate, Format.STRING)
        raise
