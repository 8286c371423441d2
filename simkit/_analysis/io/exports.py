"""`Results` as files: flat netCDF, CSV and JSON, all stamped with one run id."""

import dataclasses
import functools
import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import pandas as pd
import xarray as xr

from simkit._analysis.claims.judging import contrasts_table, verdicts_table
from simkit._analysis.expressions.variants import Variants
from simkit._analysis.io import first_format
from simkit._analysis.io.csv_tables import Columns, columns_of, write_csv
from simkit._analysis.io.netcdf.flat import flat_chunks, ravelled, unravelled
from simkit._analysis.io.netcdf.reading import Sizes, read_netcdf
from simkit._analysis.io.netcdf.writing import write_netcdf
from simkit._analysis.io.packing import end_to_end, taken_apart, with_text_coded, with_text_restored
from simkit._analysis.results import Internals, Results
from simkit._analysis.summary import tables
from simkit._analysis.summary.ownership import Ownership
from simkit._analysis.summary.standard import Standard
from simkit._analysis.summary.stored_summary import Summary
from simkit._spec.about import with_shareable_file
from simkit._spec.errors import RunError
from simkit._spec.files import EXPORTING, replace_files
from simkit._spec.lazy import Chunks, chunk_lengths, chunks_of, is_large, is_lazy
from simkit._spec.outputs.messages import Messages
from simkit._spec.paths import without_local_paths
from simkit._spec.record import Record, bytes_per_replicate

FORMAT = 2
"""Format 1 has no text, no lacking terms, and not all that a `Record` needs. It is still read."""
_MANIFEST = "results.json"
_DATASETS = ("replicates.nc", "summary.nc", "subsets.nc")
NEEDED_TO_READ = (*_DATASETS, _MANIFEST)
"""The tables are for other programs, and may be moved away or held open by a spreadsheet."""
_STAMPS = ("run_id", "simkit_format", "about")

Writer = Callable[[Path], object]


def save(results: Results, folder: str | Path) -> None:
    """Write the results to a folder, whose lock must be held. No reader ever sees half a file."""
    summary, run_id = results.internals.variants.summary, results.about["run_id"]
    record = results.internals.record
    stamps = {"run_id": run_id, "simkit_format": FORMAT, "about": json.dumps(results.about)}
    verdicts = columns_of(results.verdicts)
    writers: dict[str, Writer] = {
        "replicates.nc": _netcdf(with_text_coded(results.replicates), stamps),
        "summary.nc": _netcdf(summary.values, stamps),
        "subsets.nc": _netcdf(_subsets(summary, record), stamps),
        _MANIFEST: _json(_manifest(results, summary, record, verdicts)),
        # The tables come last, since Windows refuses to replace a file that a spreadsheet has open.
        "summary.csv": functools.partial(write_csv, columns_of(tables.wide(summary)), run_id),
        "verdicts.csv": functools.partial(write_csv, verdicts, run_id),
    }
    replace_files(Path(folder), writers, owner=EXPORTING)


def contents(results: Results) -> list[Any]:
    """Return all that `save` writes, but for the id and the time of the run.

    Lazy replicates would take long to read, so the id stands for them.
    """
    summary, record = results.internals.variants.summary, results.internals.record
    manifest = _manifest(results, summary, record, columns_of(results.verdicts))
    manifest["about"] = results.about | {"run_id": "", "started": ""}
    if is_lazy(results.replicates["status"].data):
        return [results.about["run_id"], summary.values, manifest]
    return [results.replicates, summary.values, _subsets(summary, record), manifest]


def _subsets(summary: Summary, record: Record) -> xr.Dataset:
    """Return the arrays that lie behind a summary's errors, and those of its record."""
    variables = {
        "series": record.series.variable,
        "data_cell": record.data_cell.variable,
        "defined": xr.Variable("_element", end_to_end(summary.defined.values())),
        "returned": xr.Variable(
            "_output", end_to_end(record.returned.data_vars.variables.values())
        ),
    }
    variables |= {f"halves_{name}": halves for name, halves in summary.halves.items()}
    variables |= {f"derived_{name}": each for name, each in summary.derived_by_variant().items()}
    variables |= {f"added_{name}": flags for name, flags in record.added.items()}
    if record.messages is not None:
        variables["messages"] = xr.Variable("_fit", ravelled(record.messages.numbers))
    return xr.Dataset(variables | summary.facts)


def _manifest(
    results: Results, summary: Summary, record: Record, verdicts: Columns
) -> dict[str, Any]:
    """Return the contents of results.json: all that `read` needs which is not an array."""
    return {
        "format": FORMAT,
        "about": results.about,
        "notes": results.notes,
        "metrics": results.metrics,
        "derived": list(summary.derived),
        "outputs": list(record.returned.data_vars),
        "standard": {name: dataclasses.asdict(metric) for name, metric in summary.standard.items()},
        "measures": summary.measures,
        "metric_inputs": summary.ownership.by_metric,
        "messages": record.messages.texts if record.messages else [],
        "failures": _as_lists(columns_of(results.failures)),
        "verdicts": _as_lists(verdicts),
        "contrasts": _as_lists(columns_of(results.contrasts)),
    }


def _as_lists(columns: Columns) -> dict[str, list[Any]]:
    """Return a table's columns, with NaN and infinity as text: JSON has no such numbers."""
    lists = {}
    for name, values in columns:
        lists[name] = values.tolist()
        if values.dtype.kind == "f":
            lists[name] = [x if math.isfinite(x) else str(x) for x in lists[name]]
    return lists


def _json(content: dict[str, Any]) -> Writer:
    text = json.dumps(content, default=lambda numpy_scalar: numpy_scalar.item())
    return lambda path: path.write_text(text, "utf-8")


def _netcdf(dataset: xr.Dataset, stamps: dict[str, Any]) -> Writer:
    """Return the writer of a dataset as netCDF, with the `stamps` that tie it to its run."""
    return functools.partial(write_netcdf, dataset, stamps)


def exported_run_id(folder: str | Path) -> str | None:
    """Return the id of the run whose exports are in a folder; None unless `read` can read them."""
    folder = Path(folder)
    try:
        manifest = json.loads((folder / _MANIFEST).read_text("utf-8"))
        run_ids = {manifest["about"]["run_id"]}
        for name in _DATASETS:
            with h5py.File(folder / name, "r") as file:
                run_ids.add(file.attrs["run_id"])
        if len(run_ids) > 1 or manifest["format"] > FORMAT:
            return None
        return str(run_ids.pop())
    except (OSError, ValueError, KeyError, TypeError):
        return None


def read(folder: str | Path) -> Results:
    """Read what `save` wrote. Large replicates stay on disk."""
    folder = Path(folder)
    try:
        manifest = json.loads((folder / _MANIFEST).read_text("utf-8"))
        if manifest["format"] > FORMAT:
            raise RunError(
                f"The results in {folder} have format {manifest['format']}, but this version of "
                f"simkit reads format {FORMAT}. Run the study again to export them afresh."
            )
        replicates = read_netcdf(folder / "replicates.nc", _chunks_if_large)
        values = read_netcdf(folder / "summary.nc")
        chunks = replicates["status"].chunks
        lazy_subsets = {"messages": flat_chunks(chunks)} if chunks else {}
        subsets = read_netcdf(folder / "subsets.nc", lambda _: lazy_subsets)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise RunError(f"Cannot read the results in {folder}: {error}") from error
    datasets = replicates, values, subsets
    if {dataset.attrs.get("run_id") for dataset in datasets} != {manifest["about"]["run_id"]}:
        raise RunError(
            f"The files in {folder} come from different runs. Run the study again to export them."
        )
    for dataset in datasets:
        dataset.attrs = {key: value for key, value in dataset.attrs.items() if key not in _STAMPS}
    replicates = with_text_restored(replicates)
    _remove_local_paths(manifest)
    failures = pd.DataFrame(manifest["failures"])
    summary = _summary_from(values, subsets, manifest)
    series = xr.DataArray(subsets.variables["series"], values["completed"].coords)
    variants, about = Variants(summary, replicates, series), manifest["about"]
    if manifest["format"] > 1:
        returned = _returned_from(replicates, subsets, manifest)
        data_cell = subsets.variables["data_cell"].values
    else:
        returned = first_format.returned_of(replicates, summary)
        data_cell = first_format.data_cells_of(variants.cells, summary, about)
    added = {
        str(name): subsets.variables[f"added_{name}"]
        for name in returned.data_vars
        if f"added_{name}" in subsets
    }
    data_cells = variants.cells.labelled(data_cell)
    record = Record(
        replicates, returned, series, data_cells, failures, about, summary.repeats(), added
    )
    if manifest.get("messages"):
        numbers = unravelled(subsets.variables["messages"].data, like=replicates["status"].data)
        record = dataclasses.replace(record, messages=Messages(manifest["messages"], numbers))
    return Results(
        replicates=replicates,
        summary=values.copy(deep=True),
        failures=failures,
        verdicts=verdicts_table(manifest["verdicts"]),
        contrasts=contrasts_table(manifest["contrasts"]),
        series=series,
        about=manifest["about"],
        notes=tuple(manifest["notes"]),
        internals=Internals(variants, record),
        folder=folder,
    )


def _chunks_if_large(sizes: Sizes) -> dict[str, Chunks]:
    """Return the chunks of the variables along ``replicate``, or none if they are to be read."""
    of_status = sizes["status"]
    along = {name: size_of for name, size_of in sizes.items() if "replicate" in size_of}
    numbers = sum(
        math.prod(size for dim, size in size_of.items() if dim not in of_status)
        for name, size_of in along.items()
        if name not in ("status", "replicate")
    )
    if not is_large(math.prod(of_status.values()) * bytes_per_replicate(numbers)):
        return {}
    lengths = chunk_lengths(of_status, bytes_per_replicate(numbers))
    return {name: chunks_of(size_of, lengths) for name, size_of in along.items()}


def _remove_local_paths(manifest: dict[str, Any]) -> None:
    """Shorten the absolute paths that the exports of earlier releases hold."""
    manifest["about"] = with_shareable_file(manifest["about"])
    failures = manifest["failures"]
    for name in ("message", "traceback"):
        failures[name] = [without_local_paths(text) for text in failures[name]]


def _returned_from(
    replicates: xr.Dataset, subsets: xr.Dataset, manifest: dict[str, Any]
) -> xr.Dataset:
    """Rebuild `Record.returned` from the exports."""
    sizes = {name: dict(replicates.variables[name].sizes) for name in manifest["outputs"]}
    for size_of in sizes.values():
        del size_of["replicate"]
    flags = taken_apart(subsets.variables["returned"], sizes)
    return xr.Dataset(flags, replicates.drop_dims("replicate").coords)


def _summary_from(values: xr.Dataset, subsets: xr.Dataset, manifest: dict[str, Any]) -> Summary:
    """Rebuild a `Summary` from the exports, undoing `_subsets` and `_manifest`."""
    stored = subsets.variables
    standard = {name: Standard(**fields) for name, fields in manifest["standard"].items()}
    ownership = Ownership.of(manifest["about"])
    ownership.by_metric.update({name: [*each.inputs.values()] for name, each in standard.items()})
    ownership.by_metric.update(manifest.get("metric_inputs", {}))
    summary = Summary(values, ownership, standard=standard, facts=Summary.facts_among(stored))
    summary.measures = manifest.get("measures", {})
    sizes = {name: values.variables[name].sizes for name in manifest["metrics"]}
    summary.defined = taken_apart(stored["defined"], sizes)
    for name in manifest["metrics"]:
        if f"halves_{name}" in stored:
            summary.halves[name] = stored[f"halves_{name}"]
    summary.derived = {name: stored.get(f"derived_{name}") for name in manifest.get("derived", ())}
    return summary
