"""What a job asks of its batch system, where dask-jobqueue's own header would be wrong."""

from __future__ import annotations

import math
import re
from collections.abc import Collection
from typing import Any

from dask.utils import parse_bytes

_WITH_SECONDS = re.compile(r"(?:(\d+)-)?(\d+):(\d+):(\d+)")
_MEMORY_RESOURCE = re.compile(r"(mem|rss|ram|h_data)\w*=")
_OPTION_AND_VALUE = re.compile(r"(#\S+ (?:-\w|--project) )(.*)")
_SPECIAL_IN_DIRECTIVES = re.compile(r"""[\s#'"\\]""")
_SLURM_LOG = re.compile(r'^#SBATCH -[eo] .*(?=-%J\.(err|out)"?$)', re.MULTILINE)
_MEBIBYTE = 2**20


def lsf_walltime(walltime: object) -> object:
    """Return a time such as 12:00:00 in the hours and minutes that LSF takes, rounded up."""
    match = _WITH_SECONDS.fullmatch(str(walltime))
    if match is None:
        return walltime
    days, hours, minutes, seconds = (int(part or 0) for part in match.groups())
    hours, minutes = divmod((24 * days + hours) * 60 + minutes + math.ceil(seconds / 60), 60)
    return f"{hours}:{minutes:02}"


def sge_directives(arguments: dict[str, Any]) -> list[str]:
    """Return a profile's directives, after those for the cores, memory and shell that it lacks.

    Each site names its own parallel environments and resources, so these are only the usual names.
    """
    own: list[str] = arguments["job_extra_directives"]
    requested = " ".join([*own, str(arguments["resource_spec"] or "")])
    added = []
    if arguments["cores"] > 1 and "-pe" not in requested.split():
        added.append(f"-pe smp {arguments['cores']}")
    if not _MEMORY_RESOURCE.search(requested):
        # Grid Engine multiplies this by the number of cores.
        per_core = parse_bytes(arguments["memory"]) / arguments["cores"]
        added.append(f"-l mem_free={math.ceil(per_core / _MEBIBYTE)}M")
    if "-S" not in requested.split():
        added.append("-S /bin/bash")  # By default it ignores the script's first line, and uses csh.
    skipped = arguments["job_directives_skip"]
    return [line for line in added if not any(text in line for text in skipped)] + own


def with_texts_quoted(header: str, texts: Collection[str]) -> str:
    """Quote the value of each directive that holds one of some texts. dask leaves them bare."""
    special = [text for text in texts if _SPECIAL_IN_DIRECTIVES.search(text)]
    lines = []
    for line in header.split("\n"):
        match = _OPTION_AND_VALUE.fullmatch(line)
        if match and not match[2].startswith('"') and any(text in match[2] for text in special):
            escaped = match[2].replace("\\", "\\\\").replace('"', '\\"')
            lines.append(f'{match[1]}"{escaped}"')
        else:
            lines.append(line)
    return "\n".join(lines)


def without_slurm_patterns(header: str) -> str:
    """Escape each percent sign in the logs' paths, but for dask's own ``%J``, the job's number."""
    return _SLURM_LOG.sub(lambda match: match.group().replace("%", "%%"), header)


def without_condor_macros(text: str) -> str:
    """Escape each dollar sign, since HTCondor would replace ``$(NAME)`` by a macro of its own."""
    return text.replace("$", "$(DOLLAR)")
