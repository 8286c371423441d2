"""A data-generating process with its exact values."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from simkit._spec.declaring.simulated import Simulated


@dataclass(frozen=True)
class DGP:
    """A function that draws data, with what is known exactly about it.

    Parameters
    ----------
    draw : callable
        Returns one data set. It may name ``rng``, factors and ``setup``.
    truth : value or callable, optional
        What ``estimate`` aims at: a value, a function of factors and ``setup``, or a function of
        ``data``. It may also name ``dgp`` and ``estimator``, and receives their labels. A truth
        with no closed form is given as ``sk.simulated(function)``.
    known : dict, optional
        Other exact values by name, each given as `truth` is.
    setup : callable, optional
        Makes what stays fixed over replicates. It may name ``rng`` and factors.
    common : str or list of str, optional
        Factors of `draw` or `setup` whose levels get common random numbers. They enter no random
        stream, so their levels are paired, and a difference between them needs fewer replicates.

    Examples
    --------
    >>> import simkit as sk
    >>> def exponential(rng, n, scale=1.0):
    ...     return rng.exponential(scale, size=n)
    >>> dgp = sk.DGP(exponential, truth=lambda scale=1.0: scale)

    A built-in dgp gets common random numbers from `dataclasses.replace`:

    >>> from dataclasses import replace
    >>> replace(sk.dgps.gaussian_classes(), common="separation").common
    ('separation',)
    """

    draw: Callable[..., Any]
    _: KW_ONLY
    truth: Any = None
    known: Mapping[str, Any] | None = None
    setup: Callable[..., Any] | None = None
    common: Sequence[str] = ()

    def __post_init__(self) -> None:
        given: object = vars(self).pop("common")
        if isinstance(given, str):
            given = (given,)
        elif isinstance(given, Iterable):
            given = tuple(given)
        # With no common factors the class's default serves. A component may hold a DGP, and the
        # version of its stored results hashes the attributes of the instance.
        if given is not None and given != ():
            vars(self)["common"] = given

    @property
    def exact(self) -> dict[str, Any]:
        """The truth and the known values, by name."""
        truth = {} if self.truth is None else {"truth": self.truth}
        return truth | dict(self.known or {})

    @property
    def simulated(self) -> dict[str, Simulated]:
        """Those of the exact values that are found by simulation."""
        return {name: value for name, value in self.exact.items() if isinstance(value, Simulated)}
