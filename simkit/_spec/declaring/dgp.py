"""A data-generating process with its exact values."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any


@dataclass(frozen=True)
class DGP:
    """A function that draws data, with what is known exactly about it.

    Parameters
    ----------
    draw : callable
        Returns one data set. It may name ``rng``, factors and ``setup``.
    truth : value or callable, optional
        What ``estimate`` aims at: a value, a function of factors and ``setup``, or a function of
        ``data``. It may also name ``dgp`` and ``estimator``, and receives their labels.
    known : dict, optional
        Other exact values by name, each given as `truth` is.
    setup : callable, optional
        Makes what stays fixed over replicates. It may name ``rng`` and factors.

    Examples
    --------
    >>> import simkit as sk
    >>> def exponential(rng, n, scale=1.0):
    ...     return rng.exponential(scale, size=n)
    >>> dgp = sk.DGP(exponential, truth=lambda scale=1.0: scale)
    """

    draw: Callable[..., Any]
    _: KW_ONLY
    truth: Any = None
    known: Mapping[str, Any] | None = None
    setup: Callable[..., Any] | None = None

    @property
    def exact(self) -> dict[str, Any]:
        """The truth and the known values, by name."""
        truth = {} if self.truth is None else {"truth": self.truth}
        return truth | dict(self.known or {})
