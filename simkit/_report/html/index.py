"""The index of a folder of studies."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from simkit._analysis.results import Results
from simkit._present.words import clipped
from simkit._report import findings
from simkit._report.html.rendering import write_page
from simkit._spec.names import file_name

_LONGEST_AIM = 400


def write_index(root: Path, results: Sequence[Results]) -> Path:
    """Write ``index.html`` in `root`: each study's verdicts, with a link to its report."""
    root = Path(root)
    studies = [_entry(study_results, root) for study_results in results]
    tones = Counter(verdict.tone for study in studies for verdict in study["verdicts"])
    return write_page(root / "index.html", "index.html", studies=studies, tones=tones)


def _entry(results: Results, root: Path) -> dict[str, Any]:
    """Return what the template shows of one study."""
    report = (results.folder or root / file_name(results.name)) / "report.html"
    link = quote(Path(os.path.relpath(report, root)).as_posix(), errors="surrogateescape")
    first_paragraph, _, _ = (results.about["description"] or "").strip().partition("\n\n")
    return {
        "name": results.name,
        "link": link if report.exists() else "",
        "aim": clipped(first_paragraph, _LONGEST_AIM),
        "size": findings.size(results),
        "mishaps": findings.mishap_notes(results),
        "verdicts": findings.verdicts(results),
    }
