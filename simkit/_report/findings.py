"""Verdicts and failures in words, for the terminal and the report alike."""

import math
import shlex
from dataclasses import dataclass
from typing import Any

from simkit._analysis.results import Results
from simkit._present.rounding import exact, to_precision
from simkit._present.words import clipped, printable
from simkit._spec.about import About
from simkit._spec.errors import counted


@dataclass(frozen=True)
class Verdict:
    """What there is to say about one claim.

    Attributes
    ----------
    tone
        "good" if it came out as expected, "open" if it is inconclusive, and else "bad".
    remark
        Marks a negative control or a surprise.
    """

    claim: str
    verdict: str
    tone: str
    remark: str
    cell: str
    interval: str
    reason: str
    row: dict[Any, Any]


_REMARKS = {
    ("holds", "refuted"): "UNEXPECTED",
    ("refuted", "refuted"): "negative control, as expected",
    ("refuted", "holds"): "UNEXPECTED: a negative control",
    ("refuted", "inconclusive"): "negative control",
}


def verdicts(results: Results) -> list[Verdict]:
    """Return each claim's verdict, in the order declared."""
    found = []
    for row in results.verdicts.reset_index().to_dict("records"):
        verdict, expected = row["verdict"], row["expected"]
        tone = "good" if verdict == expected else "open" if verdict == "inconclusive" else "bad"
        scale = row["mcse"] or (row["upper"] - row["lower"]) / 5
        ends = [row[name] for name in ("value", "lower", "upper")]
        finite = to_precision([x if math.isfinite(x) else 0 for x in ends], scale, 2)
        value, lower, upper = (
            text if math.isfinite(x) else exact(x) for text, x in zip(finite, ends, strict=True)
        )
        interval = value if math.isnan(row["lower"]) else f"{value} [{lower}, {upper}]"
        interval += f", margin {row['margin']:g}" * bool(row["margin"])
        claim, cell, reason = (printable(row[name]) for name in ("claim", "cell", "reason"))
        remark = _REMARKS.get((expected, verdict), "")
        found.append(Verdict(claim, verdict, tone, remark, cell, interval, reason, row))
    return found


@dataclass(frozen=True)
class Failure:
    """All the replicates that ended with one message."""

    kind: str
    message: str
    counts: str
    command: str
    traceback: str


def failures(results: Results, limit: int) -> tuple[list[Failure], int]:
    """Return the commonest messages, failures before warnings, and how many others there are."""
    by_message: dict[tuple[str, str], list[dict[Any, Any]]] = {}
    for row in results.failures.to_dict("records"):
        by_message.setdefault((row["kind"], row["message"]), []).append(row)
    ordered = sorted(
        by_message.items(),
        key=lambda item: (item[0][0] == "warning", -sum(row["count"] for row in item[1])),
    )
    found = []
    for (kind, message), rows in ordered[:limit]:
        counts = [
            counted(row["count"], "replicate")
            + (f" of {printable(row['estimator'])}" if isinstance(row["estimator"], str) else "")
            for row in rows
        ]
        shown = ", ".join(counts[:4]) + f" and {len(counts) - 4} more" * (len(counts) > 4)
        first = rows[0]
        trace = first["traceback"] if isinstance(first["traceback"], str) else ""
        command = replay_command(results.about, first["replicate"], first["cell"])
        found.append(Failure(kind, printable(clipped(message, 500)), shown, command, trace))
    return found, len(ordered) - len(found)


def replay_command(about: About, replicate: int, cell: dict[str, Any]) -> str:
    """Return what repeats one replicate; nothing for results that were computed elsewhere."""
    if about["seed"] is None:
        return ""
    if about["file"] is None:
        labels = "".join(f", {name}={_literal(label)}" for name, label in cell.items())
        return f"sk.replay(study, replicate={replicate}{labels})"
    words = ["simkit", "replay", about["file"], "--study", about["name"], "--replicate", replicate]
    words += [f"{name}={label}" for name, label in cell.items()]
    return printable(shlex.join(map(str, words)))


def _literal(label: Any) -> str:
    return repr(str(label) if isinstance(label, float) and not math.isfinite(label) else label)


def size(results: Results) -> str:
    """Return the numbers of cells and replicates."""
    wanted = results.series.values >= 0
    attempted = (results.summary["completed"] + results.summary["failed"]).values[wanted]
    fewest, most = int(attempted.min()), int(attempted.max())
    counts = f"{fewest:,} to " * (fewest != most) + counted(most, "replicate")
    cells = len(set(results.series.values[wanted].tolist()))
    return f"{counted(cells, 'cell')}, {counts}{' each' * (cells > 1)}"


def notes(results: Results) -> list[str]:
    """Return what a reader must know to interpret the numbers."""
    conditional = "The results are conditional on one draw of the random setup."
    return [*map(printable, results.notes), *[conditional] * bool(results.about["conditional"])]
