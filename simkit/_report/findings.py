"""Verdicts and failures in words, for the terminal and the report alike."""

import math
from dataclasses import dataclass
from typing import Any

from simkit._analysis.io.display import count_of, distinct_cells
from simkit._analysis.results import Results
from simkit._present.margins import contrast_in_words
from simkit._present.rounding import exact, to_precision, with_error
from simkit._present.words import clipped, listing, one_line
from simkit._spec.about import About
from simkit._spec.declaring.level_texts import set_options
from simkit._spec.errors import counted
from simkit._spec.platforms import command_line

Row = dict[Any, Any]
"""A row of ``results.verdicts`` or ``results.failures``."""

_LONGEST_MESSAGE = 500
_MOST_ESTIMATORS = 4
_MCSES_IN_AN_INTERVAL = 5
"""About how many Monte Carlo errors a 99% interval is wide."""
_ROUNDING = 1e-13
"""An MCSE below this share of its value is only the noise of floating point."""


@dataclass(frozen=True)
class Verdict:
    """What there is to say about one claim.

    Attributes
    ----------
    tone
        "good" if it came out as expected, "open" if it is inconclusive, and else "bad".
    remark
        Marks a negative control or a surprise.
    scope
        The labels that all of the claim's cells have, such as "dgp=normal, k=1".
    cell
        The other labels of the cell that decides it.
    comparison
        Both sides in that cell, as in "risk 0.1810 (0.0005) against the bound 0.18". It is empty
        if the results have no sides.
    relation
        What the left side is claimed to be, as in "no greater".
    interval
        Left minus right, with its interval and the margin.
    """

    claim: str
    verdict: str
    tone: str
    remark: str
    scope: str
    cell: str
    comparison: str
    relation: str
    interval: str
    reason: str
    row: Row

    @property
    def caveat(self) -> str:
        """The part of the reason that weakens it as evidence, which even a brief verdict gives."""
        if self.row["identity"]:
            return self.reason
        _, _, qualifications = self.reason.partition("; ")
        return qualifications

    @property
    def measure(self) -> str:
        """What the interval is for."""
        return contrast_in_words(self.row)

    @property
    def evidence(self) -> str:
        """The deciding cell, both sides, their relation and difference, and the reason."""
        difference = f"{self.measure} {self.interval}" if self.row["cells"] else ""
        sides = f"{self.comparison}, claimed {self.relation}" if self.comparison else ""
        text = "; ".join(filter(None, [sides, difference, self.reason]))
        where = self.cell
        if self.scope:
            where = f"{where} (with {self.scope})" if where else self.scope
        return f"at {where}: {text}" if where else text


@dataclass(frozen=True)
class Contrast:
    """One cell of a claim. `left` and `right` are "value (MCSE)", or empty if there are none."""

    cell: str
    left: str
    right: str
    interval: str
    verdict: str
    row: Row


# By the verdict that was expected and the one that came.
_REMARKS = {
    ("holds", "refuted"): "UNEXPECTED",
    ("refuted", "refuted"): "negative control, as expected",
    ("refuted", "holds"): "UNEXPECTED: a negative control",
    ("refuted", "inconclusive"): "negative control",
}
_RELATIONS = {
    "equal": "equal",
    "approximately": "about equal",
    "at_most": "no greater",
    "at_least": "no less",
    "about_at_most": "about equal or less",
    "about_at_least": "about equal or greater",
    "less_than": "less",
    "greater_than": "greater",
}


def verdicts(results: Results) -> list[Verdict]:
    """Return each claim's verdict, in the order declared."""
    return [
        Verdict(
            claim=one_line(row["claim"]),
            verdict=row["verdict"],
            tone=_tone(row),
            remark=_REMARKS.get((row["expected"], row["verdict"]), ""),
            scope=one_line(row["scope"]),
            cell=one_line(row["cell"]),
            comparison=_comparison(row),
            relation=_RELATIONS[row["relation"]],
            interval=_with_margin(_interval(row), row),
            reason=one_line(row["reason"]),
            row=row,
        )
        for row in results.verdicts.reset_index().to_dict("records")
    ]


def contrasts(results: Results, verdict: Verdict) -> list[Contrast]:
    """Return every cell of one claim, in the study's order."""
    rows = results.contrasts[results.contrasts["claim"] == verdict.row["claim"]]
    has_sides = bool(verdict.comparison)
    return [
        Contrast(
            cell=one_line(row["cell"]),
            left=_left_in_table(row, verdict) if has_sides else "",
            right=_side_value(row, "right") if has_sides else "",
            interval=_interval(row),
            verdict=row["verdict"],
            row=row,
        )
        for row in rows.to_dict("records")
    ]


def _left_in_table(row: Row, verdict: Verdict) -> str:
    """Return a cell's left side. That of a distance is about another event in each cell."""
    if verdict.row["contrast"] == "distance" and row["left_at"]:
        return _observed_share(row)
    return _side_value(row, "left")


def _observed_share(row: Row) -> str:
    """Return the left side of a distance. It has no MCSE if the replicates are dependent."""
    share = exact(row["left"]) if math.isnan(row["left_mcse"]) else _side_value(row, "left")
    return f"P({row['left_name']} {row['left_at']}) = {share}"


def _comparison(row: Row) -> str:
    """Return both sides of a verdict, each with its name if it has one."""
    if not row["contrast"]:
        return ""
    left_name, right_name = row["left_name"], row["right_name"]
    if row["contrast"] == "distance":
        return _shares_compared(row)
    if row["contrast"] == "slope":
        of_what = f" of {left_name}" if left_name else ""
        left_name, right_name = f"log-log slope{of_what} along {row['along']}", "the exponent"
    elif right_name == left_name and right_name:
        right_name = ""
    elif row["right_mcse"] == 0 and right_name.isidentifier() and right_name.islower():
        right_name = f"the {right_name}"
    return one_line(f"{_side(row, 'left', left_name)} against {_side(row, 'right', right_name)}")


def _shares_compared(row: Row) -> str:
    """Return the event on which an output and its law differ most, and the chance by each."""
    if math.isnan(row["value"]):
        return ""
    by_law = f"{_side_value(row, 'right')} under {row['right_name']}"
    return one_line(f"{_observed_share(row)} against {by_law}")


def _side(row: Row, side: str, name: str) -> str:
    at = row[f"{side}_at"]
    equals = "=" if name.endswith("$") else ""  # A formula would run into the number after it.
    words = [name, equals, _side_value(row, side), f"at {at}" if at else ""]
    return " ".join(filter(None, words))


def _side_value(row: Row, side: str) -> str:
    """Return "value (MCSE)", or the value alone if it has not varied."""
    value, mcse = row[side], row[f"{side}_mcse"]
    if mcse == 0 or mcse < _ROUNDING * abs(value):
        return exact(value)
    return with_error(value, mcse, heavy_tail=row[f"{side}_heavy_tail"])


def _tone(row: Row) -> str:
    if row["verdict"] == row["expected"]:
        return "good"
    return "open" if row["verdict"] == "inconclusive" else "bad"


def _interval(row: Row) -> str:
    """Return "value [lower, upper]" to the digits that the error supports."""
    # A proportion that never varied has an MCSE of 0, so its interval must set the precision.
    error = row["mcse"] or (row["upper"] - row["lower"]) / _MCSES_IN_AN_INTERVAL
    numbers = [row["value"], row["lower"], row["upper"]]
    # An infinite limit is replaced while rounding, so that the other numbers are still rounded.
    finite = [number if math.isfinite(number) else 0 for number in numbers]
    value, lower, upper = (
        rounded if math.isfinite(number) else exact(number)
        for number, rounded in zip(numbers, to_precision(finite, error, 2), strict=True)
    )
    return value if math.isnan(row["lower"]) else f"{value} [{lower}, {upper}]"


def _with_margin(interval: str, row: Row) -> str:
    return f"{interval}, margin {row['margin']:g}" if row["margin"] else interval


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
    by_message: dict[tuple[str, str], list[Row]] = {}
    for row in results.failures.to_dict("records"):
        by_message.setdefault((row["kind"], row["message"]), []).append(row)

    def rank(rows: list[Row]) -> tuple[bool, int]:
        return rows[0]["kind"] == "warning", -sum(row["count"] for row in rows)

    commonest = sorted(by_message.values(), key=rank)[:limit]
    return [_failure(rows, results.about) for rows in commonest], len(by_message) - len(commonest)


def _failure(rows: list[Row], about: About) -> Failure:
    """Describe one message, given its row for each estimator. pandas has NaN for missing text."""
    counts = []
    for row in rows:
        count = counted(row["count"], "replicate")
        if isinstance(row["estimator"], str):
            count += f" of {one_line(row['estimator'])}"
        counts.append(count)
    first = rows[0]
    return Failure(
        kind=first["kind"],
        message=one_line(clipped(first["message"], _LONGEST_MESSAGE)),
        counts=listing(counts, _MOST_ESTIMATORS),
        command=replay_command(about, first["replicate"], first["cell"]),
        traceback=first["traceback"] if isinstance(first["traceback"], str) else "",
    )


def replay_command(about: About, replicate: int, cell: dict[str, Any]) -> str:
    """Return what repeats one replicate; nothing for results that were computed elsewhere."""
    if about["seed"] is None:
        return ""
    if about["file"] is None:
        labels = "".join(f", {name}={_literal(label)}" for name, label in cell.items())
        return f"sk.replay(study, replicate={replicate}{labels})"
    words = ["simkit", "replay", about["file"], "--study", about["name"], "--replicate", replicate]
    words += set_options(about)
    words += [f"{name}={label}" for name, label in cell.items()]
    return one_line(command_line(map(str, words)))


def _literal(label: Any) -> str:
    """Return a label as Python source. Infinity has no literal, so it is given as text."""
    if isinstance(label, float) and not math.isfinite(label):
        return repr(str(label))
    return repr(label)


def size(results: Results) -> str:
    """Return the numbers of cells and replicates."""
    in_study = results.series.values >= 0
    attempted = count_of(results, "attempted").values[in_study]
    fewest, most = int(attempted.min()), int(attempted.max())
    replicates = counted(most, "replicate")
    if fewest != most:
        replicates = f"{fewest:,} to {replicates}"
    cells = len(distinct_cells(results, results.metrics))
    if cells > 1:
        replicates += " each"
    return f"{counted(cells, 'cell')}, {replicates}"


def notes(results: Results) -> list[str]:
    """Return what a reader must know to interpret the numbers."""
    sentences = [one_line(note) for note in results.notes]
    if results.about["conditional"]:
        sentences.append("The results are conditional on one draw of the random setup.")
    return sentences


def mishap_notes(results: Results) -> list[str]:
    """Return a sentence on the replicates that failed, warned or are excluded, if there are any."""
    cells = distinct_cells(results)
    attempted, failed, warned, excluded = (
        int(count_of(results, name).values.ravel()[cells].sum())
        for name in ("attempted", "failed", "warned", "excluded")
    )
    if not (failed or warned or excluded):
        return []
    counts = f"{failed:,} of {attempted:,} replicates failed and {warned:,} warned"
    if excluded:
        counts += f"; {excluded:,} of those that completed are excluded"
    return [f"Over all the study's cells, {counts}."]
