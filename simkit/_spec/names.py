"""The names that factors, outputs and metrics cannot have, and names for files."""

import keyword
import re

from simkit._spec.platforms import is_device_name

MEANINGFUL_OUTPUTS = ("estimate", "se", "lower", "upper", "pvalue", "prediction")

# Listed here, and compared with xarray in a test, because importing xarray is slow.
_DATASET_ATTRIBUTES = """
all any apply argmax argmin argsort as_numpy assign assign_attrs assign_coords astype attrs bfill
broadcast_equals broadcast_like chunk chunks chunksizes clip close coarsen combine_first compute
conj conjugate convert_calendar coords copy count cumprod cumsum cumulative cumulative_integrate
curvefit data_vars diff differentiate dims drop drop_attrs drop_dims drop_duplicates drop_encoding
drop_indexes drop_isel drop_sel drop_vars dropna dtypes dump_to_store encoding equals eval
expand_dims ffill fillna filter_by_attrs from_dataframe from_dict get get_index groupby
groupby_bins head identical idxmax idxmin imag indexes info integrate interp interp_calendar
interp_like interpolate_na isel isin isnull items keys load load_async load_store loc map
map_blocks max mean median merge min nbytes notnull pad persist pipe plot polyfit prod quantile
query rank real reduce reindex reindex_like rename rename_dims rename_vars reorder_levels resample
reset_coords reset_encoding reset_index roll rolling rolling_exp round sel set_close set_coords
set_index set_xindex shift sizes sortby squeeze stack std sum swap_dims tail thin to_array
to_dask_dataframe to_dataarray to_dataframe to_dict to_netcdf to_pandas to_stacked_array to_zarr
transpose unify_chunks unstack update values var variables weighted where xindexes
"""
_RESERVED = {
    **dict.fromkeys(_DATASET_ATTRIBUTES.split(), "an attribute of xarray's Dataset"),
    **dict.fromkeys(
        ("method", "tolerance", "drop", "indexers", "self"), "a keyword of xarray's .sel"
    ),
    **dict.fromkeys(
        ("rng", "data", "setup", "size", "truth", "replicates"), "an argument that simkit supplies"
    ),
    **dict.fromkeys(
        ("dgp", "estimator", "scenario", "replicate", "term"), "a dimension that simkit makes"
    ),
    **dict.fromkeys(("status", "completed", "failed", "warned"), "a count that simkit keeps"),
}
_RESERVED_FOR_FACTORS = {
    **dict.fromkeys(MEANINGFUL_OUTPUTS, "an output with a meaning"),
    **dict.fromkeys(("value", "mcse"), "a column of Results.evaluate"),
    "study": "an argument of sk.replay",
}
_SUGGESTIONS = {
    "method": "approach",
    "tolerance": "tol",
    "size": "n",
    "data": "dataset",
    "dims": "dimension",
    "var": "variance",
    "std": "sd",
    "count": "number",
    "status": "state",
    "lambda": "penalty",
}


def name_mistake(name: object, role: str) -> str | None:
    """Say why `name` cannot name a factor, output, metric or the like; None if it can."""
    if not isinstance(name, str) or not name.isidentifier() or name.startswith("_"):
        return f"the {role} name {name!r} must be a Python identifier that starts with a letter."
    suggestion = _SUGGESTIONS.get(name, f"{name}_value")
    if name == "size" and role != "factor":  # As a result, it is not the size of a sample.
        suggestion = "test_size" if role == "metric" else "size_value"
    if name.endswith("_mcse"):
        reason = "the form that Monte Carlo errors take"
        suggestion = name.removesuffix("_mcse") + "_se"
    elif keyword.iskeyword(name):
        reason = "a Python keyword"
    elif role == "factor" and name in _RESERVED_FOR_FACTORS:
        reason = _RESERVED_FOR_FACTORS[name]
    elif name in _RESERVED:
        reason = _RESERVED[name]
    else:
        return None
    return f"the {role} name {name!r} is reserved: it is {reason}. Try {suggestion!r}."


def level_dimension(output: str) -> str:
    """Return the dimension of the summary along which a text output's categories lie."""
    return f"{output}_level"


def is_level_dimension(dim: object) -> bool:
    """Whether a name could be the `level_dimension` of some output."""
    return str(dim).endswith(level_dimension(""))


def file_name(text: str) -> str:
    """Return a distinct file name for `text` that cannot leave its folder or hide in it."""
    name = re.sub(r"[^\w .,+=()-]|^[ .-]|[ .]$", lambda unsafe: _escaped(unsafe[0]), text)
    return _escaped(name[0]) + name[1:] if is_device_name(name) else name


def _escaped(letter: str) -> str:
    return "".join(f"%{byte:02X}" for byte in letter.encode(errors="surrogatepass"))
