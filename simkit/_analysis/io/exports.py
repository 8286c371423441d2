"""`Results` as files: flat netCDF, CSV and JSON, all stamped with one run id."""

import dataclasses
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import dask.config
import h5py
import numpy as np
import pandas as pd
import xarray as xr

from simkit._analysis.claims.verdicts import CONTRAST_TYPES, VERDICT_TYPES, typed
from simkit._analysis.expressions.variants import Variants
from simkit._analysis.results import Results
from simkit._analysis.summary import tables
from simkit._analysis.summary.standard import Standard
from simkit._analysis.summary.stored_summary import Summary
from simkit._spec.errors import RunError

FORMAT = 1
_MANIFEST = "results.json"
_DATASETS = ("replicates.nc", "summary.nc", "subsets.nc")
NEEDED_TO_READ = (*_DATASETS, _MANIFEST)
"""The tables are for other programs, and may be moved away or held open by a spreadsheet."""
_STAMPS = ("run_id", "simkit_format", "about")
# What a spreadsheet would run as a formula, or turn into a number, a date or a truth value.
_NOT_TEXT = re.compile(r"\s*[=+\-@]|[\t\r]|[\d\s.,:/%$-]*\d([eE][+-]?\d+)?%?\s*$|(?i:true|false)$")


def save(results: Results, folder: str | Path) -> None:
    """Write the results to a folder. No reader ever sees half a file."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    summary, run_id = results._variants.summary, results.about["run_id"]
    subsets = {"series": results.series.variable}
    # End to end in one variable, since writing each takes milliseconds however small it is.
    flags = np.concatenate([each.values.ravel() for each in summary.defined.values()])
    subsets["defined"] = xr.Variable("_element", flags)
    subsets |= {f"halves_{name}": halves for name, halves in summary.halves.items()}
    subsets |= summary.facts
    stamps = dict(zip(_STAMPS, (run_id, FORMAT, json.dumps(results.about)), strict=True))
    manifest = {
        "format": FORMAT,
        "about": results.about,
        "notes": results.notes,
        "metrics": results.metrics,
        "standard": {name: dataclasses.asdict(each) for name, each in summary.standard.items()},
        "failures": results.failures.to_dict("list"),
        "verdicts": _columns(results.verdicts.reset_index()),
        "contrasts": _columns(results.contrasts),
    }
    datasets = (results.replicates, summary.values, xr.Dataset(subsets))
    writers: dict[str, Callable[[Path], object]] = {
        **{name: _netcdf(data, stamps) for name, data in zip(_DATASETS, datasets, strict=True)},
        _MANIFEST: lambda path: path.write_text(json.dumps(manifest, default=_plain), "utf-8"),
        # Last, since Windows refuses to replace a file that a spreadsheet has open.
        "summary.csv": _csv(tables.wide(summary), run_id),
        "verdicts.csv": _csv(results.verdicts.reset_index(), run_id),
    }
    temporary = {name: folder / f".{name}.tmp" for name in writers}
    try:
        for name, write in writers.items():
            write(temporary[name])
        for name, path in temporary.items():
            path.replace(folder / name)
    finally:
        for path in temporary.values():
            path.unlink(missing_ok=True)


def _plain(value: Any) -> Any:
    return value.item()


def _columns(table: pd.DataFrame) -> dict[Any, list[Any]]:
    """Return a table's columns, with NaN and infinity as text: JSON has no such numbers."""
    return {
        name: [x if x - x == 0 else str(x) for x in column]
        if column.dtype.kind == "f"
        else [*column]
        for name, column in table.items()
    }


def _netcdf(dataset: xr.Dataset, stamps: dict[str, Any]) -> Callable[[Path], object]:
    # With no fill value to substitute, xarray writes the arrays as they are.
    encoding = {name: {"_FillValue": None} for name in dataset.variables}
    stamped = dataset.assign_attrs(stamps)

    def write(path: Path) -> None:
        # Made in memory, because HDF5 crashes the process when a disk fills under it. With a dask
        # client about, xarray would ask its scheduler for a lock.
        with dask.config.set(scheduler="synchronous"):
            path.write_bytes(stamped.to_netcdf(engine="h5netcdf", encoding=encoding))

    return write


def _csv(table: pd.DataFrame, run_id: str) -> Callable[[Path], object]:
    table = table.copy()
    for name, column in table.items():
        if column.dtype.kind not in "biuf":
            texts = (text for text in column.unique() if isinstance(text, str))
            table[name] = column.replace({t: f"'{t}" for t in texts if _NOT_TEXT.match(t)})
    table.insert(table.shape[1], "run_id", run_id, allow_duplicates=True)
    return lambda path: table.to_csv(path, index=False, encoding="utf-8")


def exported_run_id(folder: str | Path) -> str | None:
    """Return the id of the run whose exports are in a folder; None unless `read` can read them."""
    folder = Path(folder)
    try:
        manifest = json.loads((folder / _MANIFEST).read_text("utf-8"))
        found = {manifest["about"]["run_id"]}
        for name in _DATASETS:
            with h5py.File(folder / name, "r") as file:
                found.add(file.attrs["run_id"])
        return str(found.pop()) if len(found) == 1 and manifest["format"] == FORMAT else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def read(folder: str | Path) -> Results:
    """Read what `save` wrote, into memory."""
    folder = Path(folder)
    try:
        manifest = json.loads((folder / _MANIFEST).read_text("utf-8"))
        if manifest["format"] != FORMAT:
            raise RunError(
                f"The results in {folder} have format {manifest['format']}, but this version of "
                f"simkit reads format {FORMAT}. Run the study again to export them afresh."
            )
        datasets = [xr.load_dataset(folder / name, engine="h5netcdf") for name in _DATASETS]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise RunError(f"Cannot read the results in {folder}: {error}") from error
    if {each.attrs.get("run_id") for each in datasets} != {manifest["about"]["run_id"]}:
        raise RunError(
            f"The files in {folder} come from different runs. Run the study again to export them."
        )
    for dataset in datasets:
        dataset.attrs = {key: value for key, value in dataset.attrs.items() if key not in _STAMPS}
    replicates, values, subsets = (dataset.drop_encoding() for dataset in datasets)
    names, stored = manifest["metrics"], subsets.variables
    metrics = [values.variables[name] for name in names]
    flags = np.split(stored["defined"].values, np.cumsum([each.size for each in metrics])[:-1])
    summary = Summary(
        values,
        {
            name: xr.Variable(metric.dims, each.reshape(metric.shape))
            for name, metric, each in zip(names, metrics, flags, strict=True)
        },
        {name: Standard(**fields) for name, fields in manifest["standard"].items()},
        {name: stored[f"halves_{name}"] for name in names if f"halves_{name}" in stored},
        Summary.facts_among(stored),
    )
    series = xr.DataArray(stored["series"], values["completed"].coords)
    return Results(
        replicates=replicates,
        summary=values.copy(deep=True),
        failures=pd.DataFrame(manifest["failures"]),
        verdicts=typed(manifest["verdicts"], VERDICT_TYPES).set_index("claim"),
        contrasts=typed(manifest["contrasts"], CONTRAST_TYPES),
        series=series,
        about=manifest["about"],
        notes=tuple(manifest["notes"]),
        _variants=Variants(summary, replicates, series),
        folder=folder,
    )
