"""Refuses tables within outputs whose labels move, since only their numbers are stored."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from simkit._spec.errors import StudyError
from simkit._spec.reading.frames import PLAIN, column_names, is_from, is_labelled

Axes = tuple[tuple[int, tuple[str, ...]], ...]
"""The labels that a value loses as an array, each after its axis, counted back from the last."""

_ADVICE = (
    "A table within a dict is stored without its labels. Give it one order throughout, or return "
    "the table itself, or each column as an output, or one Series from .stack(). If its labels "
    "name nothing, return .to_numpy()."
)


def axes_of(value: Any) -> Axes:
    """Return the labels of a table, or of those in a list. A Series alone keeps its own."""
    if type(value) in PLAIN or is_from(value, "pandas", "Series"):
        return ()
    labelled = ((axis, tuple(map(str, labels))) for axis, labels in _labelled_axes(value))
    return tuple(dict.fromkeys(labelled))


def _labelled_axes(value: Any) -> Iterator[tuple[int, Iterable[Any]]]:
    if isinstance(value, list | tuple):
        if not PLAIN.issuperset(map(type, value)):
            for item in value:
                yield from _labelled_axes(item)
    elif is_labelled(value):
        yield from enumerate((labels.tolist() for labels in value.axes), -value.ndim)
    elif is_from(value, "xarray", "DataArray"):
        for axis, dim in enumerate(value.dims, -value.ndim):
            if dim in value.indexes:
                yield axis, value.indexes[dim].tolist()
    elif (names := column_names(value)) is not None:
        yield -1, names


def same_axes(by_replicate: Mapping[int, Axes], what: str) -> Axes:
    """Return the labels that some replicates of one series share. Refuse any that differ."""
    first, expected = next(iter(by_replicate.items()))
    for replicate, axes in by_replicate.items():
        if axes != expected:
            raise StudyError(
                f"{what} has labels {_shown(expected)} on replicate {first}, but {_shown(axes)} on "
                f"replicate {replicate}. {_ADVICE}"
            )
    return expected


def _shown(axes: Axes) -> str:
    return f"{[list(labels) for _, labels in axes]!r:.300}"


class LabelPositions:
    """Where each label has been in the tables of each output, over all cells and estimators.

    Two cells may have other labels altogether, as when two estimators name their terms otherwise.
    """

    def __init__(self) -> None:
        self._accepted: set[tuple[str, Axes]] = set()
        self._first_seen: dict[tuple[str, int, str], tuple[list[int], str]] = {}
        """By output, axis and label: its positions, and the cell and replicate that had them."""

    def check(self, name: str, axes: Axes, source: str) -> None:
        """Refuse an output's labels if one of them has been at another position."""
        if (name, axes) in self._accepted:
            return
        for axis, labels in axes:
            positions_of: dict[str, list[int]] = {}
            for position, label in enumerate(labels):
                positions_of.setdefault(label, []).append(position)
            for label, here in positions_of.items():
                there, other = self._first_seen.setdefault((name, axis, label), (here, source))
                if here != there:
                    raise StudyError(
                        f"output {name!r} has labels that move: {label!r} is at position "
                        f"{_listed(there)} in {other}, but at position {_listed(here)} in "
                        f"{source}. {_ADVICE}"
                    )
        self._accepted.add((name, axes))


def _listed(positions: list[int]) -> str:
    return " and ".join(map(str, positions))
