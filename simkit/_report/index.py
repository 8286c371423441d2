"""The index of a folder of studies."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from simkit._analysis.results import Results
from simkit._present.words import clipped
from simkit._report import findings
from simkit._report.files import write_page
from simkit._report.tables import trouble
from simkit._spec.names import file_name


def write_index(root: Path, results: Sequence[Results]) -> Path:
    """Write ``index.html`` in `root`: each study's verdicts, with a link to its report."""
    root, studies = Path(root), []
    for each in results:
        report = (each.folder or root / file_name(each.name)) / "report.html"
        link = quote(Path(os.path.relpath(report, root)).as_posix(), errors="surrogateescape")
        aim = (each.about["description"] or "").strip().split("\n\n")[0]
        studies.append(
            {
                "name": each.name,
                "link": link if report.exists() else "",
                "aim": clipped(aim, 400),
                "size": findings.size(each),
                "trouble": trouble(each),
                "verdicts": findings.verdicts(each),
            }
        )
    tones = Counter(verdict.tone for each in results for verdict in findings.verdicts(each))
    return write_page(root / "index.html", "index.html", studies=studies, tones=tones)
