"""The report: one HTML file that needs nothing else."""

import functools
import os
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import quote

from simkit._analysis.results import Results
from simkit._present.quantities import require_results
from simkit._report import findings
from simkit._report.files import folder_for_report
from simkit._report.gallery import update_figures
from simkit._report.html.design import design
from simkit._report.html.images import embedded
from simkit._report.html.prose import first_paragraph
from simkit._report.html.provenance import provenance
from simkit._report.html.rendering import write_page
from simkit._report.html.summary_tables import heading_in, summary_tables
from simkit._report.html.verdicts import shown_claims
from simkit._report.picture import Picture
from simkit._report.tables.metrics import leading_metrics
from simkit._spec.declaring.level_texts import levels_set_in
from simkit._spec.declaring.study import Study
from simkit._spec.errors import StudyError
from simkit._spec.names import file_name

_MOST_MESSAGES = 30
_IMAGE_BYTES = 5_000_000
"""What all embedded images may take together. The files in the folder are never reduced."""


def report(
    results: Results, study: Study | None = None, *, folder: str | os.PathLike[str] | None = None
) -> Path:
    """Write ``report.html``, and each figure as ``figures/NAME.png`` and ``.pdf``.

    The page opens offline. It has the study's statement and aim, verdicts, figures, tables,
    failures with their replay commands, the design with its source, and the seed and versions. A
    figure that raises is reported, there and on standard error, and the rest is still written.

    Parameters
    ----------
    results : Results
    study : Study, optional
        Supplies the figure functions, whose docstrings are the captions. If there are none, the
        main metrics are drawn.
    folder : path, optional
        By default that of the results, or ``outputs/<name>`` if they have none. For those of
        `Results.reanalyse` it is ``outputs/<name>_reanalysed``, and may not be a study's folder.

    Returns
    -------
    pathlib.Path
        The report's file.

    Examples
    --------
    >>> import tempfile, pandas as pd, simkit as sk
    >>> table = pd.DataFrame({"run": [0, 1, 2], "loss": [1.0, 3.0, 2.0]})
    >>> results = sk.from_dataframe(table, replicate="run", estimator=None)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     sk.report(results, folder=folder).name
    'report.html'
    """
    require_results(results)
    if not isinstance(study, Study | None):
        raise StudyError(f"study must be an sk.Study, but is a {type(study).__name__}.")
    if study is not None and study.name != results.name:
        raise StudyError(f"The results are those of {results.name!r}, not of {study.name!r}.")
    folder = folder_for_report(results, folder)
    return _write(results, study, folder, update_figures(results, study, folder))


def report_of_run(results: Results, study: Study) -> Path:
    """Write the report of a run of the command, and draw only if its figures would change."""
    folder = folder_for_report(results, None)
    return _write(results, study, folder, update_figures(results, study, folder, keep_current=True))


def _write(
    results: Results, study: Study | None, folder: Path, all_pictures: list[Picture]
) -> Path:
    """Write the page, around figures that are saved already."""
    pictures = [picture for picture in all_pictures if not picture.set_aside]
    on_figures = [picture.set_aside for picture in all_pictures if picture.set_aside]
    claims = shown_claims(results)
    failures, other_failures = findings.failures(results, _MOST_MESSAGES)
    # The study's own words come first, so that an edit to them needs no new run.
    aim = (study and study.description) or results.about["description"]
    headline, statement = first_paragraph(
        (study and study.statement) or results.about.get("statement")
    )
    return write_page(
        folder / "report.html",
        "report.html",
        name=results.name,
        size=findings.size(results),
        headline=headline,
        statement=statement,
        aim=aim,
        notes=[
            *_levels_note(results),
            *findings.notes(results),
            *on_figures,
            *findings.mishap_notes(results),
        ],
        tones=Counter(claim.verdict.tone for claim in claims),
        claims=claims,
        figures=[_figure(picture, _IMAGE_BYTES // len(pictures)) for picture in pictures],
        **summary_tables(results),
        heading=functools.partial(heading_in, results),
        labels=results.about.get("labels", {}),
        failures=failures,
        other_failures=other_failures,
        design=design(results, leading_metrics(results)),
        provenance=provenance(results.about),
    )


def _levels_note(results: Results) -> list[str]:
    """Say which levels were set, since the statement and the captions were written for others."""
    typed = levels_set_in(results.about)
    levels = " and ".join(f"{name}={typed[name]}" for name in typed)
    return [f"This run is at other levels than the study declares: {levels}."] if typed else []


def _figure(picture: Picture, most_bytes: int) -> dict[str, Any]:
    """Return what the template shows of one figure."""
    return {
        "name": picture.name,
        "caption": picture.caption,
        "error": picture.error,
        "image": None if picture.error else embedded(picture.png, most_bytes),
        "link": f"figures/{quote(file_name(picture.name))}",
    }
