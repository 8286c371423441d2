"""Reads dask_config.yaml: dask's own settings, and simkit's clusters."""

from __future__ import annotations

import functools
import importlib.util
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from simkit._spec.errors import StudyError, did_you_mean, require_one_of

FILE_NAME = "dask_config.yaml"
_TIME_OR_CODE = re.compile(r".*:.*|0\d+")
_FILES_OF_DEFAULTS = {
    "dask": "dask.yaml",
    "distributed": "distributed.yaml",
    "dask_jobqueue": "jobqueue.yaml",
}
# Sections whose keys are the user's to choose, or that dask reads but lists no defaults for.
_OPEN_SECTIONS = (
    "logging",
    "logging-file-config",
    "environ",
    "pre-spawn-environ",
    "resources",
    "default-task-durations",
)


@dataclass(frozen=True)
class Config:
    """A configuration file's contents. Keys of simkit's sections use underscores."""

    path: Path | None = None
    dask: dict[str, Any] = field(default_factory=dict)
    local: dict[str, Any] = field(default_factory=dict)
    clusters: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The profiles, by name. `profiles` checks one when it is used."""

    def _located(self, text: str) -> str:
        return f"{self.path or FILE_NAME}: {text}"

    def error(self, problem: str) -> StudyError:
        """Return the error for a mistake in this file."""
        return StudyError(self._located(problem))

    def require_one_of(self, name: str, given: object, choices: Iterable[object]) -> None:
        """Raise an error that names this file, unless a value is one of some choices."""
        require_one_of(self._located(name), given, choices)

    def section(
        self, value: Any, name: str, allowed: Collection[str] | None = None
    ) -> dict[str, Any]:
        """Return a section with underscores in its keys, having checked that they are allowed."""
        if not isinstance(value, dict | None):
            raise self.error(f"{name} must hold 'key: value' lines, not {value!r}.")
        section = {str(key).replace("-", "_"): item for key, item in (value or {}).items()}
        for key in section:
            if allowed is not None and key not in allowed:
                advice = did_you_mean(key, allowed) or f" It takes: {', '.join(sorted(allowed))}."
                raise self.error(f"{name} has the unknown key {key!r}.{advice}")
        return section


def read_config(path: Path | None = None) -> Config:
    """Read a file, by default dask_config.yaml in the working directory if there is one."""
    if path is None:
        path = Path(FILE_NAME)
        if not path.exists():
            return Config()
    empty = Config(path)  # It words the errors.
    try:
        with path.open("rb") as file:
            sections = yaml.load(file, _StrictLoader) or {}
    except (OSError, yaml.YAMLError) as error:
        raise empty.error(f"cannot be read: {error}") from None
    empty.section(sections, "the file")
    if mistakes := list(_mistakes_in(sections, _dask_defaults() | {"simkit": None})):
        raise empty.error(" ".join(mistakes))
    simkit = empty.section(sections.pop("simkit", None), "simkit", ("local", "clusters"))
    return Config(
        path,
        dask={name: section for name, section in sections.items() if section is not None},
        local=_read_local(empty, simkit.get("local")),
        clusters=_read_clusters(empty, simkit.get("clusters")),
    )


def _read_local(config: Config, value: Any) -> dict[str, Any]:
    local = config.section(value, "simkit.local", ("workers", "memory_limit"))
    workers = local.get("workers")
    if workers is not None and (type(workers) is not int or workers < 0):
        raise config.error(
            f"simkit.local.workers must be a whole number, 0 or more, not {workers!r}."
        )
    return local


def _read_clusters(config: Config, value: Any) -> dict[str, dict[str, Any]]:
    config.section(value, "simkit.clusters")  # This only checks it: names keep their hyphens.
    return {
        str(name): config.section(profile, f"simkit.clusters.{name}")
        for name, profile in (value or {}).items()
    }


class _StrictLoader(yaml.SafeLoader):
    """Refuses a repeated key, and reads 12:00:00 and 0123 as text, and not as 43200 and 83."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Check a section's keys and mark such values as text, before YAML builds its dict."""
        seen = set()
        for key, value in node.value:
            if key.value in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"{key.value!r} is given twice", problem_mark=key.start_mark
                )
            if isinstance(key.value, str):
                seen.add(key.value)
            if value.tag.endswith((":int", ":float")) and _TIME_OR_CODE.fullmatch(value.value):
                value.tag = "tag:yaml.org,2002:str"
        return super().construct_mapping(node, deep)


@functools.cache
def _dask_defaults() -> dict[str, Any]:
    """Return every setting that dask knows, from its packages' files: importing them is slow."""
    defaults: dict[str, Any] = {}
    for package, file in _FILES_OF_DEFAULTS.items():
        spec = importlib.util.find_spec(package)
        if spec is not None and spec.origin is not None:
            text = Path(spec.origin).with_name(file).read_bytes()
            defaults |= yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    return defaults


def _mistakes_in(
    section: Mapping[Any, Any], defaults: Mapping[str, Any], prefix: str = ""
) -> Iterator[str]:
    """Yield a sentence for each setting that dask does not know, and would silently ignore."""
    default_by_name = {key.replace("_", "-"): value for key, value in defaults.items()}
    for key, value in section.items():
        name = str(key).replace("_", "-")
        if name in _OPEN_SECTIONS:
            continue
        if name not in default_by_name:
            advice = " Write it as nested sections." if "." in name else did_you_mean(key, defaults)
            yield f"dask has no setting '{prefix}{key}'.{advice}"
            continue
        default = default_by_name[name]
        if isinstance(default, dict) and default:
            if isinstance(value, dict):
                yield from _mistakes_in(value, default, f"{prefix}{key}.")
            elif value is not None:
                yield f"'{prefix}{key}' must hold 'key: value' lines, not {value!r}."
