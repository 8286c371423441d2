"""From the argument ``statistic`` and the data to a `Statistic`."""

import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from simkit._compiled.bootstrap.statistics import all_finite
from simkit._spec.reading.frames import column_names, match_columns
from simkit.estimators._bootstrap.options import Options
from simkit.estimators._bootstrap.samples import Chunk, Samples
from simkit.estimators._bootstrap.statistics.functions import Function
from simkit.estimators._bootstrap.statistics.named import (
    Columns,
    Mean,
    Quantile,
    Spread,
    difference,
)
from simkit.estimators._bootstrap.statistics.statistic import Statistic
from simkit.estimators._checks import Floats, finite, one_of, whole

QUANTILES = {"median": 0.5, "min": 0.0, "max": 1.0}
NAMES = ("mean", "variance", "var", "sd", "std", "quantile", *QUANTILES)
_NUMPY_NAMES = {id(getattr(np, name)): name for name in ("mean", "median", "var", "std")}


def name_of(options: Options, samples: Samples) -> str | None:
    """Return the name under which a statistic runs compiled, as some of numpy's functions do."""
    if isinstance(options.statistic, str):
        return options.statistic
    nameable = len(samples.parts) <= 2 and not samples.train_test
    if nameable and options.vectorized is not False:
        return _NUMPY_NAMES.get(id(options.statistic))
    return None


def bound_statistic(options: Options, samples: Samples, chunk: Chunk | None) -> Statistic:
    """Bind the statistic to the samples, or to a chunk of data that are like them."""
    statistic = options.statistic
    if options.quantile_level is not None and statistic != "quantile":
        raise ValueError(f"quantile_level needs statistic='quantile', not {statistic!r}.")
    if isinstance(statistic, str):
        return named(statistic, samples, options.quantile_level, options.ddof, chunk)
    if options.ddof:
        raise ValueError(f"ddof is for the names 'variance' and 'sd', not for {statistic!r}.")
    if name := name_of(options, samples):
        return named(name, samples, None, 0, chunk)
    return Function(statistic, samples, options.vectorized, "statistic", chunk=chunk)


def _class_and_options(
    name: str, quantile_level: Any, ddof: Any
) -> tuple[Callable[..., Statistic], tuple[Any, ...]]:
    """Return the class for one column, and its arguments after the values and their stream."""
    if name == "mean":
        return Mean, ()
    if name in QUANTILES:
        return Quantile, (QUANTILES[name],)
    if name == "quantile":
        if not (isinstance(quantile_level, numbers.Real) and 0 <= float(quantile_level) <= 1):
            raise ValueError(f"quantile_level must be a number in [0, 1], not {quantile_level!r}.")
        return Quantile, (float(quantile_level),)
    one_of(name, NAMES, "statistic")
    return Spread, (whole(ddof, "ddof", 0, 1), name in ("sd", "std"))


def _numbers(samples: Samples, features: Any, chunk: Chunk | None) -> list[Floats]:
    """Return each part of the data as finite numbers, with replicates first."""
    if chunk is not None:
        return list(map(finite, chunk, samples.names))
    return [
        finite(match_columns(part, features, title, samples.names[0]), title)[None]
        for part, title in zip(samples.parts, samples.names, strict=True)
    ]


def _single_column(samples: Samples, chunk: Chunk | None) -> Floats:
    """Return data of one column as finite numbers, with a line for each replicate."""
    if chunk is not None:
        return finite(chunk[0], samples.names[0])
    [x] = samples.parts
    ready = type(x) is np.ndarray and x.dtype == np.float64 and x.flags.carray
    return (x if ready and all_finite(x) else finite(x, samples.names[0]))[None]


def named(
    name: str, samples: Samples, quantile_level: Any, ddof: Any, chunk: Chunk | None = None
) -> Statistic:
    """Bind a named statistic to the data."""
    kind, options = _class_and_options(name, quantile_level, ddof)
    # A single column is the usual case, and is spared the cost of `Columns`.
    if len(samples.parts) == 1 and len(samples.parts[0].shape) == 1:
        return kind(_single_column(samples, chunk), 0, *options)
    if samples.train_test or len(samples.parts) > 2:
        held = "an sk.TrainTest" if samples.train_test else f"{len(samples.parts)} samples"
        raise ValueError(f"statistic must be a function when x is {held}, not {name!r}.")
    features = column_names(samples.parts[0])
    parts = _numbers(samples, features, chunk)
    if parts[0].shape[2:] != parts[-1].shape[2:]:
        raise ValueError(
            f"the samples in x must have the same columns, not {parts[0].shape[1:]} and "
            f"{parts[1].shape[1:]}."
        )
    paired = len(parts) > len(samples.sizes)
    if name == "mean" and paired:  # A difference of paired means is the mean of the differences.
        parts = [difference(parts)]
        paired = False
    columns = []
    for index, part in enumerate(parts):
        stream = 0 if paired else index
        by_column = part.reshape(*part.shape[:2], -1).transpose(2, 0, 1)
        columns.append([kind(values.copy(), stream, *options) for values in by_column])
    statistic = Columns(columns, parts[0].shape[2:], paired)
    statistic.labels = None if features is None else [features]
    return statistic
