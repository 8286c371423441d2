"""Reads dask_config.yaml: dask's own settings, and simkit's clusters."""

from __future__ import annotations

import functools
import importlib.util
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from simkit._spec.errors import StudyError, did_you_mean

FILE_NAME = "dask_config.yaml"
# Sections whose keys are the user's to choose, or that dask reads but lists no defaults for.
_OPEN_SECTIONS = (
    "logging",
    "logging-file-config",
    "environ",
    "pre-spawn-environ",
    "resources",
    "default-task-durations",
)


class _Loader(yaml.SafeLoader):
    """YAML as people mean it: 12:00:00 is not 43200, and a repeated key does not replace one."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, value in node.value:
            if key.value in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"{key.value!r} is given twice", problem_mark=key.start_mark
                )
            seen.add(key.value if isinstance(key.value, str) else None)
            if value.tag.endswith((":int", ":float")) and ":" in value.value:
                value.tag = "tag:yaml.org,2002:str"
        return super().construct_mapping(node, deep)


@dataclass(frozen=True)
class Config:
    """A configuration file's contents. Keys of simkit's sections use underscores."""

    path: Path | None = None
    dask: dict[str, Any] = field(default_factory=dict)
    local: dict[str, Any] = field(default_factory=dict)
    clusters: dict[str, dict[str, Any]] = field(default_factory=dict)

    def error(self, problem: str) -> StudyError:
        return StudyError(f"{self.path or FILE_NAME}: {problem}")

    def section(self, value: Any, name: str, allowed: Any = None) -> dict[str, Any]:
        """Return a section with underscores in its keys, having checked that they are allowed."""
        if not isinstance(value, dict | None):
            raise self.error(f"{name} must hold 'key: value' lines, not {value!r}.")
        section = {str(key).replace("-", "_"): item for key, item in (value or {}).items()}
        for key in section:
            if allowed is not None and key not in allowed:
                advice = did_you_mean(key, allowed) or f" It takes: {', '.join(sorted(allowed))}."
                raise self.error(f"{name} has the unknown key {key!r}.{advice}")
        return section


@functools.cache
def _dask_defaults() -> dict[str, Any]:
    """Return every key that dask knows, from its packages' own files: importing them is slow."""
    defaults: dict[str, Any] = {"simkit": None}
    for package, file in (
        ("dask", "dask"),
        ("distributed", "distributed"),
        ("dask_jobqueue", "jobqueue"),
    ):
        spec = importlib.util.find_spec(package)
        if spec is not None and spec.origin is not None:
            text = Path(spec.origin).with_name(f"{file}.yaml").read_bytes()
            defaults |= yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    return defaults


def _unknown_keys(given: Mapping[Any, Any], defaults: Mapping[str, Any], at: str) -> Iterator[str]:
    known = {key.replace("_", "-"): value for key, value in defaults.items()}
    for key, value in given.items():
        name = str(key).replace("_", "-")
        if name in _OPEN_SECTIONS:
            continue
        if name not in known:
            advice = " Write it as nested sections." if "." in name else did_you_mean(key, defaults)
            yield f"dask has no setting '{at}{key}'.{advice}"
        elif isinstance(known[name], dict) and known[name]:
            if isinstance(value, dict):
                yield from _unknown_keys(value, known[name], f"{at}{key}.")
            elif value is not None:
                yield f"'{at}{key}' must hold 'key: value' lines, not {value!r}."


def read_config(path: Path | None = None) -> Config:
    """Read a file, by default dask_config.yaml in the working directory if there is one."""
    if path is None and not Path(FILE_NAME).exists():
        return Config()
    config = Config(path or Path(FILE_NAME))
    try:
        with (path or Path(FILE_NAME)).open("rb") as file:
            given = yaml.load(file, _Loader) or {}
    except (OSError, yaml.YAMLError) as error:
        raise config.error(f"cannot be read: {error}") from None
    config.section(given, "the file")
    if unknown := list(_unknown_keys(given, _dask_defaults(), "")):
        raise config.error(" ".join(unknown))
    own = config.section(given.pop("simkit", None), "simkit", ("local", "clusters"))
    local = config.section(own.get("local"), "simkit.local", ("workers", "memory_limit"))
    workers = local.get("workers")
    if workers is not None and (type(workers) is not int or workers < 0):
        raise config.error(
            f"simkit.local.workers must be a whole number, 0 or more, not {workers!r}."
        )
    config.section(own.get("clusters"), "simkit.clusters")
    clusters = {
        str(name): config.section(profile, f"simkit.clusters.{name}")
        for name, profile in (own.get("clusters") or {}).items()
    }
    return Config(
        config.path,
        {key: value for key, value in given.items() if value is not None},
        local,
        clusters,
    )
