"""A replicate count that is decided by the results."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from simkit._spec.declaring.grid import is_number


@dataclass(frozen=True)
class Until:
    """The record that `until` makes. `Study` checks it."""

    mcse: Mapping[str, float]
    decided: bool
    start: int
    limit: int


def until(
    mcse: Mapping[str, float] | None = None,
    *,
    decided: bool = False,
    start: float = 200,
    limit: float = 100_000,
) -> Until:
    """Double the replicates until the results are precise enough.

    Parameters
    ----------
    mcse : dict, optional
        The largest Monte Carlo standard error wanted, by metric. Each data cell (a dgp and its
        factors) doubles until every estimator in it meets every target. An error that a heavy
        tail or a strong skew makes doubtful meets none. Those that differ only in the dgp's
        ``common`` factors double together.
    decided : bool
        Double all cells until no claim is inconclusive.
    start, limit : int
        The first and the largest number of replicates.

    Examples
    --------
    >>> import simkit as sk
    >>> replicates = sk.until(mcse={"coverage": 0.002}, limit=50_000)
    """
    return Until({} if mcse is None else mcse, decided, _as_count(start), _as_count(limit))


def _as_count(value: Any) -> Any:
    """Return a whole number such as 1e4 as an int. `Study` reports anything else."""
    return int(value) if is_number(value) and value % 1 == 0 else value
