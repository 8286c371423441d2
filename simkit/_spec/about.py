"""Where some results came from. This is plain JSON, and is stored with them."""

import uuid
from datetime import UTC, datetime
from pathlib import PurePath
from typing import Any, Literal, NotRequired, TypedDict

from simkit._spec.describing.protocol import Protocol
from simkit._spec.paths import shareable_file

Kind = Literal["claim", "derived quantity", "figure", "metric", "transform", "MCSE target"]
"""What can be set aside."""


class AboutSimulated(TypedDict):
    """One dgp's truth or known value that was found by simulation."""

    dgp: str
    name: str
    repeats: int
    scored: bool
    """Whether the score takes it."""


class AboutCommon(TypedDict):
    """The factors of the data, for one dgp that has common random numbers."""

    paired: list[str]
    """Those whose levels share their streams."""
    independent: list[str]


class AboutLevel(TypedDict):
    """A level that is a number, a truth value, None or text."""

    type: str
    text: str


class AboutReanalysis(TypedDict):
    """What one or more calls of `Results.reanalyse` did."""

    rules: list[str]
    """Those by which replicates were excluded, in the order in which they were applied."""
    notes: list[str]


class SetAside(TypedDict):
    """Something of a study that cannot be had at the levels that `with_levels` gave it."""

    kind: Kind
    name: str
    reason: str


class About(TypedDict):
    """`Results.about`. The lists of dgp labels are missing from results of format 1."""

    name: str
    description: str | None
    seed: int | None
    """None for results that were computed elsewhere."""
    run_id: str
    started: str
    """In ISO 8601."""
    seconds: float
    """The computing time of all the replicates, over all workers."""
    seconds_by_component: NotRequired[dict[str, float]]
    """That time by where it went: to the dgp, each step, each estimator and each exact value."""
    versions: dict[str, str]
    """By library."""
    file: str | None
    """The study's file, if the command ran it. It is never an absolute path."""
    factors: list[str]
    uses: dict[str, dict[str, list[str]]]
    """By dgp and estimator, the factors that the results depend on. A missing label is ""."""
    conditional: bool
    """Whether a random setup was drawn once."""
    replicates: int | dict[str, Any]
    """A count, or the fields of `until`."""
    known_uses: NotRequired[dict[str, dict[str, list[str]]]]
    """By dgp and name, the factors that the truth and each known value depend on."""
    transform_uses: NotRequired[dict[str, list[str]]]
    """For each output of the transform, the variables and factors that it was made from."""
    interval_levels: NotRequired[dict[str, float | str]]
    """By estimator, the confidence level that it declares, or the factor that sets it."""
    transform_level: NotRequired[float | str | None]
    """The same for the transform, if it made the intervals."""
    levels: NotRequired[dict[str, list[AboutLevel]]]
    """For each factor whose labels differ from its levels, the level of each distinct label."""
    factors_of_objects: NotRequired[list[str]]
    """The factors whose levels cannot be stored."""
    reanalysis: NotRequired[AboutReanalysis]
    """Only reanalysed results have it, or either of the next two."""
    uses_once_excluded: NotRequired[dict[str, dict[str, list[str]]]]
    """`uses`, with the factors on which it depends which replicates are excluded."""
    unfollowed: NotRequired[list[str]]
    """The outputs that a transform whose code is gone made from a simulated value."""
    random_setups: NotRequired[list[str]]
    """The dgps whose setup is random."""
    common: NotRequired[dict[str, AboutCommon]]
    """By each dgp that has common random numbers. It is missing if none has."""
    batched: NotRequired[list[str]]
    """The dgps in whose cells some component is batched."""
    drawn_in_blocks: NotRequired[list[str]]
    """The dgps in whose cells such a component may draw: it is the dgp, or takes ``rng``."""
    shared_draws: NotRequired[list[str]]
    """The dgps that the run found to share a draw, though they have few blocks of results."""
    timed: NotRequired[bool]
    """Whether simkit has added the output ``seconds``."""
    volatile: NotRequired[list[str]]
    """The outputs that the study declares need not repeat."""
    swept_together: NotRequired[dict[str, list[str]]]
    """By estimator, the factors of which one call computes several levels."""
    computed_by_block: NotRequired[list[list[str]]]
    """The dgp and estimator of the cells in which that estimator, or a step of it, is batched."""
    simulated: NotRequired[list[AboutSimulated]]
    """It is missing if the study has no such value."""
    labels: NotRequired[dict[str, str]]
    """The study's words for its names."""
    set_levels: NotRequired[dict[str, list[str]]]
    """The levels that `with_levels` gave, each as ``--set`` takes it."""
    set_aside: NotRequired[list[SetAside]]
    """It is missing if nothing is."""
    statement: NotRequired[str]
    """What is studied, which is usually the docstring of the study's file."""
    protocol: NotRequired[Protocol]
    """The components in words and source, for the report."""


def with_shareable_file(about: About) -> About:
    """Return a copy without the absolute path that an earlier release may have stored."""
    file = about["file"]
    if file is None or not PurePath(file).is_absolute():
        return about.copy()
    return about | {"file": shareable_file(file)}


def new_about(
    name: str,
    factors: list[str],
    uses: dict[str, dict[str, list[str]]],
    replicates: int | dict[str, Any],
) -> About:
    """Return what all results have, as of now. A run then fills in what only it knows."""
    return About(
        name=name,
        description=None,
        seed=None,
        run_id=uuid.uuid4().hex,
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        seconds=0.0,
        versions={},
        file=None,
        factors=factors,
        uses=uses,
        conditional=False,
        replicates=replicates,
    )
