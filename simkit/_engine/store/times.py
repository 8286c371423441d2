"""What a journal says about time: each component's total, and the times of single replicates."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping

from simkit._engine.plan.work import THE_DGP, Output, Piece
from simkit._engine.store.journal import Journal
from simkit._engine.store.manifest import Manifest
from simkit._engine.store.rows import StoredPiece
from simkit._spec.outputs.volatile import SECONDS

_NOT_RECORDED = "not recorded by component"


def timed_only(stored_pieces: Iterable[StoredPiece]) -> list[StoredPiece]:
    """Return the pieces that can serve an estimator of a timed study.

    Times are no part of a series' version, so a study that is not timed uses all the pieces.
    """
    return [stored for stored in stored_pieces if stored.is_timed]


def usable_pieces(
    by_series: Mapping[int, list[StoredPiece]], manifest: Manifest
) -> Mapping[int, list[StoredPiece]]:
    """Return those of each series' stored pieces that a run can use."""
    if not manifest["about"].get("timed"):
        return by_series
    timed = {id_: timed_only(by_series.get(id_, ())) for id_ in set(manifest["series"])}
    return {**by_series, **timed}


def with_times_as_an_output(piece: Piece) -> Piece:
    """Return a piece that has its times, if any, as the output `SECONDS`."""
    if piece.times is None:
        return piece
    output = Output(SECONDS, shape=(), labels=None)
    return piece._replace(outputs=(*piece.outputs, output), values=(*piece.values, piece.times))


def owner_title(estimator: str | None, known: str | None = None) -> str:
    """Name the component that has a series' own time. An estimator's includes its scores."""
    if known is not None:
        return f"the exact value {known!r}"
    return f"estimator {estimator!r}" if estimator else THE_DGP


def seconds_by_component(piece: Piece, owner: str) -> dict[str, float]:
    """Split the time of a piece among the dgp, the steps and the `owner` of its series."""
    if piece.shared_seconds is None:
        return {_NOT_RECORDED: piece.seconds}
    parts = dict(piece.shared_seconds)
    own = max(0.0, piece.seconds - sum(parts.values()))
    parts[owner] = parts.get(owner, 0.0) + own
    return parts


def longest_first(by_component: Mapping[str, float]) -> dict[str, float]:
    """Return some times in the order in which they are shown."""
    return {
        title: by_component[title]
        for title in sorted(by_component, key=lambda title: -by_component[title])
    }


class TimeTally:
    """Adds up the time of a run's stored pieces, by component."""

    def __init__(self, manifest: Manifest) -> None:
        self.by_component: dict[str, float] = defaultdict(float)
        # The estimator is the dimension that varies fastest.
        estimators = manifest["cell_coords"].get("estimator") or [""]
        titles = itertools.cycle([owner_title(str(label)) for label in estimators])
        self._owners = dict(zip(manifest["series"], titles, strict=False))
        self._repeats_wanted: dict[int, int] = {}
        for name, table in manifest["exact"].items():
            self._owners |= dict.fromkeys(table["series"], owner_title(None, known=name))
            for fixed in table["values"]:
                if "series" in fixed:
                    self._owners[fixed["series"]] = f"the simulated {name}"
                    self._repeats_wanted[fixed["series"]] = len(fixed["repeats"])

    @property
    def seconds(self) -> float:
        """The time of all the components."""
        return sum(self.by_component.values())

    def add(self, piece: Piece, replicates_used: int) -> None:
        """Count a piece that was read from the journal, in proportion to the part that is used."""
        share = replicates_used / len(piece.status)
        owner = self._owners[piece.series]
        if piece.series in self._repeats_wanted:  # Repeats run in the place of a dgp, but are none.
            parts = {owner: piece.seconds}
        else:
            parts = seconds_by_component(piece, owner)
        for title, seconds in parts.items():
            self.by_component[title] += share * seconds

    def add_repeats(self, journal: Journal, by_series: Mapping[int, list[StoredPiece]]) -> None:
        """Count the repeats that the run's simulated values use."""
        for id_, count in self._repeats_wanted.items():
            for piece in journal.read(s for s in by_series.get(id_, ()) if s.start < count):
                self.add(piece, min(piece.stop, count) - piece.start)
