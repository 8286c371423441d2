"""Results as tidy frames, for figures and tables alike. Nothing here draws.

A frame's label columns are ordered categories. Its other columns start with an underscore, which
no factor's name does.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from simkit._analysis.expressions.evaluating import evaluate_with_tails
from simkit._analysis.results import Results
from simkit._present.words import in_words
from simkit._spec.errors import StudyError, did_you_mean

Quantity = str | Callable[..., Any]
"""The name of a variable of the summary, or an expression as in `Results.evaluate`."""
Quantities = Quantity | Sequence[str] | Mapping[str, Quantity]
Selection = Mapping[str, Any] | None

VALUE, MCSE, QUANTITY = "_value", "_mcse", "_quantity"
FRAGILE, BOUND = "_fragile", "_bound"
FRAGILE_NOTE = (
    "A question mark shows where a few replicates carry a value, or its variance looks infinite: "
    "its error may be far larger."
)
Z = 1.96
"""Bands and bars reach this many Monte Carlo standard errors each way."""


def require(argument: str, given: object, choices: Iterable[Any]) -> None:
    """Raise an error that lists the choices, unless `given` is one of them."""
    choices = list(choices)
    if np.ndim(given) or given not in choices:  # type: ignore[arg-type]
        shown = ", ".join(map(repr, choices[:20])) + ", ..." * (len(choices) > 20)
        raise StudyError(
            f"{argument} must be one of {shown or '(there are none)'}, but is {given!r:.80}."
            f"{did_you_mean(given, choices)}"
        )


def require_results(results: object) -> None:
    """Refuse anything but `Results`."""
    if not isinstance(results, Results):
        raise StudyError(
            f"results must be what sk.run or sk.load returns, but is a {type(results).__name__}."
        )


def label_columns(frame: pd.DataFrame) -> list[str]:
    """Return the columns that say where a row is."""
    return [name for name in frame.columns if not name.startswith("_")]


def levels_of(frame: pd.DataFrame, column: str) -> list[Any]:
    """Return the labels that occur in a column, in order."""
    return list(frame[column].cat.remove_unused_categories().cat.categories.tolist())


def is_numeric(frame: pd.DataFrame, column: str) -> bool:
    """Return whether a column's labels can be placed on an axis."""
    levels = np.asarray(levels_of(frame, column))
    return levels.dtype.kind in "iuf" and bool(np.isfinite(levels).all())


def categories(labels: Any) -> Any:
    """Return labels as categories: numbers ascending, and text in the order given."""
    labels = np.asarray(labels)
    codes, levels = pd.factorize(labels, sort=labels.dtype.kind in "iuf", use_na_sentinel=False)
    return pd.Categorical.from_codes(codes, dtype=pd.CategoricalDtype(list(levels), ordered=True))


def tidy(template: xr.DataArray, columns: Mapping[str, xr.DataArray]) -> pd.DataFrame:
    """Return a row for each element of `template`, with its labels and the `columns` there."""
    sizes = dict(template.sizes)

    def flat(variable: Any) -> Any:
        return variable.set_dims(sizes).transpose(*sizes).values.ravel()

    labels = {}
    for dim in sizes:
        along = [name for name, each in template.coords.items() if each.dims == (dim,)]
        for name in dict.fromkeys([dim, *along]):
            coded = categories(template[name].values)
            labels[str(name)] = coded.take(flat(xr.Variable(dim, np.arange(sizes[dim]))))
    return pd.DataFrame(labels | {name: flat(each.variable) for name, each in columns.items()})


def named(
    quantities: Quantities, argument: str, labels: Mapping[str, str] | None = None
) -> dict[str, Quantity]:
    """Return quantities by the words for them."""
    if isinstance(quantities, Mapping) and quantities:
        return {str(label): each for label, each in quantities.items()}
    if callable(quantities):
        name = getattr(quantities, "__name__", "")
        return {in_words(name) if name.isidentifier() else "Value": quantities}
    names = list(quantities) if isinstance(quantities, list | tuple) else [quantities]
    if not names or not all(isinstance(name, str) for name in names):
        raise StudyError(
            f"{argument} must be a metric's name, an expression such as lambda s: s.mse, a list of "
            f"names, or a dict of label to name or expression, but is {quantities!r:.80}."
        )
    return {(labels or {}).get(name) or in_words(name): name for name in map(str, names)}


class Measured(NamedTuple):
    """A quantity, and what there is to show of its error: see `with_error`."""

    value: xr.DataArray
    mcse: xr.DataArray
    fragile: xr.DataArray
    bound: xr.DataArray

    def columns(self) -> dict[str, xr.DataArray]:
        """Return the parts by the names of their columns."""
        return dict(zip((VALUE, MCSE, FRAGILE, BOUND), self, strict=True))


def measured(
    results: Results, quantity: Quantity, argument: str, select: Selection = None
) -> Measured:
    """Return a quantity and its error."""
    if callable(quantity):
        found = evaluate_with_tails(quantity, results._variants, 0.95)
        _refuse_lost_selection(found, results, select)
        width, fragile = found["upper"] - found["lower"], found["fragile"]
        bound = (width / (2 * Z)).where((found["mcse"] == 0) & ~fragile, 0)
        return Measured(found["value"], found["mcse"], fragile, bound)
    summary, behind = results.summary, results._variants.summary
    require(argument, quantity, (n for n in summary.data_vars if not str(n).endswith("_mcse")))
    value = summary[quantity]
    if set(results.series.dims) <= set(value.dims):
        value = value.where(results.series.variable >= 0)
    zeros = xr.zeros_like(value, float)
    if quantity not in results.metrics:
        return Measured(value, zeros, zeros > 0, zeros)
    marks = (value.copy(data=each(quantity)) for each in (behind.fragile, behind.mcse_bound))
    return Measured(value, summary[f"{quantity}_mcse"], *marks)


def _refuse_lost_selection(evaluated: xr.Dataset, results: Results, select: Selection) -> None:
    """Refuse to select along what an expression has averaged over: that would change nothing."""
    if not isinstance(select, Mapping) or not (evaluated["mcse"] > 0).any():
        return
    for name in select.keys() & results.series.coords.keys() - evaluated.coords.keys():
        if set(_listed(select[name])) < set(results.series[name].values.tolist()):
            raise StudyError(
                f"select cannot narrow {name!r}: it applies to an expression's result, and this "
                f"one no longer has {name!r}. Select inside the expression, with .sel({name}=...)."
            )


def exists(results: Results, quantity: Quantity, value: xr.DataArray) -> xr.DataArray:
    """Return where a quantity has its inputs, which tells a NaN metric from an absent one."""
    if quantity in results.metrics:
        return value.copy(data=results._variants.summary.defined[str(quantity)].values)
    return value.notnull()


def check_selection(select: Selection, results: Results, *frames: pd.DataFrame) -> None:
    """Refuse a selection with a name or label that neither the results nor the frames have."""
    if not isinstance(select, Mapping | None):
        raise StudyError(f"select must be a dict such as {{'n': 30}}, but is {select!r:.80}.")
    known = {
        name: each[name].cat.categories.tolist() for each in frames for name in label_columns(each)
    }
    known |= {str(n): each.values.ravel().tolist() for n, each in results.summary.coords.items()}
    for name, wanted in (select or {}).items():
        require("Each key of select", name, known)
        for label in _listed(wanted):
            require(f"select[{name!r}]", label, dict.fromkeys(known[name]))


def _listed(wanted: Any) -> list[Any]:
    labels = list(np.asarray(wanted, object).ravel())
    return [str(label) if label is None or isinstance(label, bool) else label for label in labels]


def selected(frame: pd.DataFrame, select: Selection) -> pd.DataFrame:
    """Return the rows with the wanted labels, in the columns that the frame has."""
    for name, wanted in (select or {}).items():
        if name in frame:
            frame = frame[frame[name].isin(_listed(wanted))]
    return frame


def quantity_frame(
    results: Results, quantities: Mapping[str, Quantity], select: Selection, argument: str
) -> pd.DataFrame:
    """Return the finite values of some quantities, each repeated along what only others have."""
    require_results(results)
    frames = []
    for label, quantity in quantities.items():
        found = measured(results, quantity, argument, select if len(quantities) == 1 else None)
        value = found.value
        lost = exists(results, quantity, value) & ~np.isfinite(value.values)
        columns = found.columns() | {"_lost": lost}
        frames.append(tidy(value, columns).assign(**{QUANTITY: label}))
    check_selection(select, results, *frames)
    frames = [selected(frame, select) for frame in frames]
    undefined = sum(int(frame["_lost"].sum()) for frame in frames)
    for index, frame in enumerate(frames):
        for other in frames:
            if missing := [name for name in label_columns(other) if name not in frame]:
                frame = frame.merge(other[missing].drop_duplicates(), how="cross")
        frames[index] = frame
    whole = pd.concat(frames, ignore_index=True)
    for name in [*label_columns(whole), QUANTITY]:
        if not isinstance(whole[name].dtype, pd.CategoricalDtype):
            whole[name] = categories(whole[name])
    finite: pd.DataFrame = whole[np.isfinite(whole[VALUE].to_numpy(float))]
    if finite.empty:
        raise StudyError(
            f"There is nothing to draw: {argument} has no finite value"
            f"{f' at {dict(select)}' if select else ''}."
        )
    finite.attrs["undefined"] = undefined
    finite.attrs["of_failures"] = list(quantities.values()) == ["failure_rate"]
    return finite


def omissions(results: Results, select: Selection, frame: pd.DataFrame) -> list[str]:
    """Say what a figure of a `quantity_frame` does not show, or cannot vouch for."""
    count = frame.attrs.get("undefined", 0)
    undefined = f"Not shown, being NaN or infinite: {count:,} value{'s' * (count > 1)}."
    failed = "" if frame.attrs.get("of_failures") else failure_note(results, select)
    return [undefined if count else "", failed, FRAGILE_NOTE if frame[FRAGILE].any() else ""]


def failure_note(results: Results, select: Selection) -> str:
    """Say how many replicates failed in the selected cells, if any did."""
    summary = results.summary
    if not summary["failed"].values.any():
        return ""
    share = summary["failed"] / (summary["failed"] + summary["completed"]).clip(min=1)
    worst = selected(tidy(share, {VALUE: share}), select)[VALUE].max()
    return f"Failed replicates are left out: up to {100 * worst:.3g}% in a cell." * bool(worst > 0)
