"""Lets an estimator compute a whole chunk of replicates in one call, with the same results.

Unlike `sk.batched`, this changes no stream, version or number. It is only a faster way to make the
ordinary calls, and the engine is free not to use it: it does not for a lone replicate, a replay, a
repeat check, or where each call is timed or watched for a time-out or crash.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simkit._spec import decorators
from simkit._spec.annotations import signature_of
from simkit._spec.marks import PREFIX, beneath_sweeps

ChunkFunction = Callable[[Any, NDArray[np.uint64]], tuple[Any, NDArray[np.bool_]]]
"""Takes a chunk's data and streams, and returns its results and which replicates it completed.

The data have the structure of one replicate's, such as a `TrainTest`, and each array or number in
it has become a C-contiguous array with replicates first. They are shared, and must not be altered.
For a score, the data are a tuple of those and of the outputs that it names, here and in `Prepare`.
The streams are a C-contiguous array with a row for each replicate: the four words of the SFC64
state at which its ``rng`` would start.

The results are what stacking those of the ordinary calls would give, with a row for every
replicate. The rows of those that were not completed are ignored, and each of them gets the ordinary
call. So leave out any replicate that would raise or warn. If the function itself raises or warns,
the whole chunk gets the ordinary calls.
"""

Prepare = Callable[..., ChunkFunction | None]
"""Is called as ``prepare(example, **arguments)``, and returns None to get the ordinary calls.

The example is one replicate's data. Only its types and shapes hold for the others. The arguments
are all the estimator's others but ``rng``, with its defaults filled in, and with an array of levels
for each swept one. None of them may be altered. To raise or warn is the same as to return None.
"""

ATTRIBUTE = PREFIX + "chunked"
"""Holds the mark. It is no part of any fingerprint."""


class _Mark(NamedTuple):
    owner: Callable[..., Any]
    """`functools.wraps` copies the mark to wrappers, whose own code it knows nothing of."""
    prepare: Prepare


def mark_chunked(estimator: Callable[..., Any], prepare: Prepare) -> None:
    """Offer a way to compute chunks of an estimator, which may be decorated with `sk.sweeps`."""
    owner = beneath_sweeps(estimator) or estimator
    vars(owner)[ATTRIBUTE] = _Mark(owner, prepare)


class Unwrapped(NamedTuple):
    """A function, and the keywords that partials around it have fixed."""

    function: Callable[..., Any]
    fixed: dict[str, Any]


def unwrapped(function: Callable[..., Any]) -> Unwrapped:
    """Return what lies beneath the wrappers that only fix keywords or carry marks."""
    if type(function) is functools.partial and not function.args:
        inner = unwrapped(function.func)
        return Unwrapped(inner.function, inner.fixed | function.keywords)
    if _only_carries_marks(function):
        return unwrapped(vars(function)["__wrapped__"])
    return Unwrapped(function, {})


def _only_carries_marks(function: object) -> bool:
    """Whether a function is a wrapper from `sk.reads`, `sk.pinned` or `sk.batched`."""
    if not inspect.isfunction(function) or beneath_sweeps(function) is not None:
        return False
    is_a_wrapper = "__wrapped__" in vars(function)
    return is_a_wrapper and function.__globals__.get("__name__") == decorators.__name__


def is_chunked(function: Callable[..., Any]) -> bool:
    """Whether a function, or the one beneath it, offers to compute chunks."""
    inner = unwrapped(function).function
    mark = getattr(inner, ATTRIBUTE, None)
    return isinstance(mark, _Mark) and mark.owner is inner


def chunk_function(
    function: Callable[..., Any], example: Any, arguments: dict[str, Any]
) -> ChunkFunction | None:
    """Return what computes chunks of ``function(data, **arguments)``, which `is_chunked`."""
    inner, fixed = unwrapped(function)
    if "rng" in fixed:  # It would not draw from the replicates' streams.
        return None
    _, *parameters = signature_of(inner).parameters.values()
    defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
    shared = defaults | fixed | arguments
    shared.pop("rng", None)
    mark: _Mark = getattr(inner, ATTRIBUTE)
    return mark.prepare(example, **shared)
