"""The report: one HTML file that needs nothing else."""

import base64
import io
import math
import os
import re
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from markupsafe import Markup, escape
from PIL import Image

from simkit._analysis.results import Results
from simkit._present.frames import FRAGILE_NOTE, require_results
from simkit._present.margins import allowed_range
from simkit._present.rounding import exact
from simkit._present.words import clipped, label_text
from simkit._report import findings
from simkit._report.files import write_page
from simkit._report.formats import Table, as_html
from simkit._report.gallery import Picture, update_figures
from simkit._report.rows import ANY, blocks
from simkit._report.tables import heading, lay_out, leading_metrics, trouble
from simkit._spec.about import About
from simkit._spec.errors import StudyError, counted, duration
from simkit._spec.names import file_name
from simkit._spec.study import Study

_MOST_ROWS = 500
_MOST_ENTRIES = 6000
_COLUMNS = 7
"""About how many columns of measures fit across the page. Labels and counts take half as much."""
_MOST_MESSAGES = 30
_IMAGE_BYTES = 5_000_000
"""What all embedded images may take together. The files in the folder are never reduced."""
_PIXELS_AN_INCH = 110


def report(
    results: Results, study: Study | None = None, *, folder: str | os.PathLike[str] | None = None
) -> Path:
    """Write ``report.html``, and each figure as ``figures/NAME.png`` and ``.pdf``.

    The page opens offline. It has the aim, verdicts, figures, tables, failures with their replay
    commands, the design, and the seed and versions. A figure that raises is reported, there and
    on standard error, and costs nothing else.

    Parameters
    ----------
    results : Results
    study : Study, optional
        Supplies the figure functions, whose docstrings are the captions. If there are none, the
        main metrics are drawn.
    folder : path, optional
        By default that of the results, or ``outputs/<name>`` if they have none.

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
    folder = Path(folder or results.folder or Path("outputs", file_name(results.name))).expanduser()
    pictures = update_figures(results, study, folder)
    verdicts = findings.verdicts(results)
    failures, other_failures = findings.failures(results, _MOST_MESSAGES)
    return write_page(
        folder / "report.html",
        "report.html",
        name=results.name,
        size=findings.size(results),
        aim=_paragraphs((study and study.description) or results.about["description"] or ""),
        notes=[*findings.notes(results), *trouble(results)],
        tones=Counter(each.tone for each in verdicts),
        verdicts=[(each, _gauge(each.row)) for each in verdicts],
        figures=[_figure(each, _IMAGE_BYTES // len(pictures)) for each in pictures],
        tables=_tables(results),
        failures=failures,
        other_failures=other_failures,
        clipped=clipped,
        design=_design(results),
        provenance=_provenance(results.about),
    )


def _paragraphs(text: str) -> list[Markup]:
    """Return a docstring as paragraphs, with `code` marked and indented blocks kept as they are."""
    paragraphs = []
    for block in filter(str.strip, re.split(r"\n\s*\n", clipped(text, 20_000).strip("\n"))):
        if all(line.startswith("  ") for line in block.splitlines()):
            paragraphs.append(Markup("<pre>{}</pre>").format(block))
            continue
        marked = re.sub(r"(`+)([^`]+)\1", r"<code>\2</code>", str(escape(block)))
        paragraphs.append(
            Markup(f"<p>{re.sub(r'(?m)^(?=[-*] )', '<br>', marked).removeprefix('<br>')}</p>")
        )
    return paragraphs


def _gauge(row: dict[Any, Any]) -> dict[str, float]:
    """Return where an interval, zero and the allowed range lie, in percent of a small drawing."""
    points = {name: row[name] for name in ("lower", "value", "upper")} | {"zero": 0.0}
    start, stop = allowed_range(row["relation"], row["margin"])
    spread = [*filter(math.isfinite, (*points.values(), start, stop))]
    low, span = min(spread), max(spread) - min(spread)
    if any(map(math.isnan, points.values())) or not 0 < span < math.inf:
        return {}
    points |= {"start": start, "stop": stop}
    return {n: round(min(100, max(0, 10 + 80 * (x - low) / span)), 1) for n, x in points.items()}


def _figure(picture: Picture, budget: int) -> dict[str, Any]:
    figure = {"name": picture.name, "caption": _paragraphs(picture.caption), "error": picture.error}
    if picture.error:
        return figure
    image: Image.Image = Image.open(io.BytesIO(picture.png))
    scale = _PIXELS_AN_INCH / image.info.get("dpi", (200,))[0]
    width, height = (round(side * scale) for side in image.size)
    content, kind = picture.png, "png"
    while len(content) > budget and min(image.size) > 50:
        image = image.convert("RGB")
        image.thumbnail((image.width * 0.75, image.height * 0.75))
        image.save(smaller := io.BytesIO(), "jpeg", quality=85)
        content, kind = smaller.getvalue(), "jpeg"
    return figure | {
        "source": f"data:image/{kind};base64,{base64.b64encode(content).decode()}",
        "width": width,
        "height": height,
        "link": f"figures/{quote(file_name(picture.name))}",
    }


def _tables(results: Results) -> list[dict[str, Any]]:
    tables = []
    metrics = leading_metrics(results)
    headings = [heading(name) for name in metrics]
    if len(set(headings)) < len(headings):
        headings = metrics
    found = blocks(results, dict(zip(headings, metrics, strict=True)), None)
    for block in found:
        limit = max(10, min(_MOST_ROWS, _MOST_ENTRIES // len(block.quantities)) // len(found))
        table = lay_out(block, results, heading, limit=limit)
        tables.append(
            {
                "pieces": [Markup(as_html(each)) for each in _pieces(table, len(block.counts))],
                "shown": len(table.rows),
                "total": table.total,
                "fragile": FRAGILE_NOTE if block.fragile else "",
                "broadcast": any(ANY in row[: table.labels] for row in table.rows),
            }
        )
    return tables


def _pieces(table: Table, counts: int) -> list[Table]:
    """Return a table as several that fit a page, each with the labels and the counts."""
    end = len(table.headings) - counts
    metrics = np.arange(table.labels, end)
    room = max(3, _COLUMNS - (table.labels + counts + 1) // 2)
    return [
        table.columns([*range(table.labels), *some, *range(end, end + counts)])
        for some in np.array_split(metrics, math.ceil(len(metrics) / room))
    ]


def _listing(labels: Any) -> str:
    texts = [clipped(label_text(label), 80) for label in dict.fromkeys(labels)]
    if len(texts) <= 24:
        return ", ".join(texts)
    return f"{', '.join(texts[:12])}, ..., {texts[-1]} ({len(texts):,} levels)"


def _design(results: Results) -> list[tuple[str, str]]:
    series, summary, rule = results.series, results.summary, results.about["replicates"]
    design = [(str(name), _listing(each.values.tolist())) for name, each in series.coords.items()]
    if left_out := int((series < 0).sum()):
        design.append(("Left out", f"{left_out:,} of {counted(series.size, 'combination')}"))
    if isinstance(rule, dict):
        goals = [f"the MCSE of {name} is at most {x:g}" for name, x in rule["mcse"].items()]
        if rule["decided"]:
            goals.append("every claim is decided")
        replicates = (
            f"from {rule['start']:,}, doubled up to {rule['limit']:,} until {' and '.join(goals)}"
        )
    else:
        replicates = f"{rule:,}"
    design.append(("Replicates", replicates))
    for name, value in summary.data_vars.items():
        if name in results.replicates and name not in results.metrics:
            known = value.values[value.notnull().values].tolist()
            design.append((str(name), _listing(map(exact, known))))
    return design


def _provenance(about: About) -> list[tuple[str, str]]:
    versions = ", ".join(f"{name} {version}" for name, version in about["versions"].items())
    facts = {
        "Seed": about["seed"],
        "File": about["file"],
        "Started": about["started"].replace("T", " ").replace("+00:00", " UTC"),
        "Computing time": f"{duration(about['seconds'])}, over all workers"
        if about["seconds"]
        else None,
        "Versions": versions or None,
        "Run id": about["run_id"],
    }
    return [(name, str(fact)) for name, fact in facts.items() if fact is not None]
