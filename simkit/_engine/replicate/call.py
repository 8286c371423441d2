"""A component with its shared arguments, and the function that is run for it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from simkit._engine.fingerprints.jitted import twin_without_dict
from simkit._engine.isolation.streams import Key
from simkit._engine.patches.numba_internals import ValuesOnly
from simkit._engine.plan.components import Component
from simkit._engine.replicate.values import StageValues
from simkit._spec.chunked import unwrapped
from simkit._spec.roles import Role


@dataclass
class Call:
    """A component with the arguments that all replicates share."""

    component: Component
    role: Role
    arguments: dict[str, Any]
    key: Key
    """Of its random streams."""
    identity: object
    """Plain values that tell this call from every other in the study."""
    seconds: dict[int, float] = field(default_factory=dict)
    """If it is timed, its seconds on each replicate that completed when it was last run."""
    returns_outputs: bool = False
    """Whether its results are only read as outputs, so that any kind of dict will do for them."""
    stands_for: Callable[..., StageValues] | None = None
    """If it stands for the calls of several cells, what `Caller.run` hands its replicates to."""

    @property
    def is_compiled(self) -> bool:
        """Whether it is a call of a numba function."""
        return self.component.is_compiled

    @functools.cached_property
    def values_only(self) -> ValuesOnly | None:
        """What is run in place of a numba function whose outputs are written out as a dict."""
        if not (self.is_compiled and self.returns_outputs):
            return None
        return twin_without_dict(unwrapped(self.component.function).function)

    @property
    def function(self) -> Callable[..., Any]:
        """What an ordinary call runs."""
        # The first test spares a wide study's many calls the cost of a cached property.
        if not self.is_compiled or self.values_only is None:
            return self.component.function
        twin, keys = self.values_only
        bound = functools.partial(twin, **unwrapped(self.component.function).fixed)
        return lambda *first, **keywords: dict(zip(keys, bound(*first, **keywords), strict=True))
