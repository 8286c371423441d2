"""Writes what a job runs: its workers' settings and keys, the profile's commands, and its log."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Any

import dask.config
from distributed import Security

from simkit._engine.patches.dask_jobs import append_to_command, keep_refusals_of_bsub
from simkit._engine.pools.batch.directives import (
    with_texts_quoted,
    without_condor_macros,
    without_slurm_patterns,
)
from simkit._engine.pools.batch.logs import JobLog

_TEXTS_IN_DIRECTIVES = ("job_name", "queue", "account", "project", "log_directory")


class JobScripts:
    """Makes the jobs of one run. Their files go in a `folder` that only the user can open."""

    def __init__(
        self, kind: str, settings: dict[str, Any], folder: Path, *, uses_tls: bool
    ) -> None:
        self.security: Security | None = None
        """For the scheduler and its client."""
        self._kind = kind
        self._key_options: list[str] = []
        # dask reads the settings from this variable as it is imported.
        serialized = dask.config.serialize(_without_inline_keys(settings))
        self._export = f"export DASK_INTERNAL_INHERIT_CONFIG={serialized}"
        if uses_tls:
            self._write_keys(folder)
            # Settings may hold secrets, and some batch systems show a job's script to everyone.
            file = _write_private(folder / "settings.sh", self._export)
            self._export = f". {shlex.quote(file)}"

    def _write_keys(self, folder: Path) -> None:
        """Make a certificate for the run. dask-jobqueue would leave its files' names unquoted."""
        made = Security.temporary()  # type: ignore[no-untyped-call]
        certificate = _write_private(folder / "certificate.pem", made.tls_ca_file)
        key = _write_private(folder / "key.pem", made.tls_worker_key)
        files = {"tls_ca_file": certificate}
        for role in ("scheduler", "worker", "client"):
            files |= {f"tls_{role}_cert": certificate, f"tls_{role}_key": key}
        self.security = Security(require_encryption=True, **files)  # type: ignore[no-untyped-call]
        options = ["--tls-ca-file", certificate, "--tls-cert", certificate, "--tls-key", key]
        self._key_options = [shlex.join(options)]

    def job(self, cluster: Any, name: str, log: JobLog) -> Any:
        """Return a dask-jobqueue job for a cluster, which has not been submitted."""
        kind, options = self._kind, cluster.new_spec["options"]
        escape = without_condor_macros if kind == "htcondor" else str
        prologue = [log.opening + escape(self._export), *options["job_script_prologue"]]
        worker_arguments = [*options["worker_extra_args"], *map(escape, self._key_options)]
        changed = {
            "name": name,
            "security": None,
            "job_script_prologue": prologue,
            "worker_extra_args": worker_arguments,
        }
        address = cluster.scheduler.contact_address or cluster.scheduler.address
        job = cluster.job_cls(address, **options | changed)
        append_to_command(job, escape(log.closing))
        if kind != "htcondor":  # Its directives take the rest of the line as it is.
            texts = [str(options[key]) for key in _TEXTS_IN_DIRECTIVES if options.get(key)]
            job.job_header = with_texts_quoted(job.job_header, texts)
        if kind == "slurm" and options["log_directory"]:
            job.job_header = without_slurm_patterns(job.job_header)
        if kind == "lsf":
            keep_refusals_of_bsub(job)
        return job


def _write_private(file: Path, text: str) -> str:
    file.touch(mode=0o600)
    file.write_text(text, encoding="ascii")
    return str(file)


def _without_inline_keys(settings: dict[str, Any]) -> dict[str, Any]:
    """Leave out each private key that is written in the settings themselves."""
    kept = {}
    for name, value in settings.items():
        if isinstance(value, dict):
            kept[name] = _without_inline_keys(value)
        elif "PRIVATE KEY-----" not in str(value):
            kept[name] = value
    return kept
