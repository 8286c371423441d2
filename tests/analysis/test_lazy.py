"""Lazy replicates, read in small slabs, give the numbers that the same ones give in memory."""

import dataclasses
import functools
import pickle
import tracemalloc

import dask
import numpy as np
import pandas as pd
import psutil
import pytest
import xarray as xr
from scipy import stats

import simkit as sk
from simkit._analysis import lazy
from simkit._analysis.analyse import analyse
from simkit._analysis.claims.distributed import samples
from simkit._analysis.expressions.long_means import as_long_mean
from simkit._analysis.uncertainty import tails
from simkit._analysis.uncertainty.long_samples import largest_values, value_at_rank
from simkit._spec.lazy import lazy_array
from simkit._spec.outputs.lacking import LACKING
from simkit._spec.outputs.text_outputs import text_variable
from simkit._spec.record import Status
from tests.support.made_records import make_record, normal

COUNT = 1300
GRID = {"n": [10, 20], "estimator": ["a", "b"]}


def no_scheduler(*args, **options):
    pytest.fail("simkit computed replicates on dask's default scheduler.")


@pytest.fixture(autouse=True)
def small_slabs(monkeypatch):
    monkeypatch.setattr(lazy, "VALUES_READ_AT_ONCE", 1024)
    with dask.config.set(scheduler=no_scheduler):
        yield


def read_box(name, values, reads, box):
    if reads is not None:
        reads.append((name, box))
    return values[box].copy()


def left_on_disk(record, reads=None):
    """Return a record with lazy replicates. `reads` gets the name and box of each read."""

    def unread(name, variable):
        read = functools.partial(read_box, name, variable.values, reads)
        chunks = variable.chunk({"replicate": 2**16}).chunks
        return variable.copy(data=lazy_array(read, chunks, variable.dtype))

    variables = record.replicates.data_vars.variables
    lazily = {name: unread(name, x) for name, x in variables.items() if "replicate" in x.dims}
    return dataclasses.replace(record, replicates=record.replicates.assign(lazily))


def both_ways(record, **options):
    return analyse(record, **options), analyse(left_on_disk(record), **options)


def assert_close(first, second):
    xr.testing.assert_allclose(first, lazy.loaded(second), rtol=1e-8, atol=1e-12)


def assert_same_results(in_memory, on_disk):
    assert lazy.is_lazy(on_disk.replicates)
    xr.testing.assert_identical(in_memory.replicates, lazy.loaded(on_disk.replicates))
    xr.testing.assert_identical(in_memory.series, on_disk.series)
    assert in_memory.notes == on_disk.notes
    assert_close(in_memory.summary, on_disk.summary)
    pd.testing.assert_frame_equal(in_memory.to_dataframe(), on_disk.to_dataframe(), rtol=1e-8)
    pd.testing.assert_frame_equal(in_memory.verdicts, on_disk.verdicts, rtol=1e-7)


def with_failures():
    """Failures fill the first slab of one cell, and another cell is short."""
    status = np.where(normal(2, 2, COUNT, seed=1) > 2, Status.ERROR, Status.OK)
    status[0, 1, :1100] = Status.ERROR
    status[1, :, 700:] = Status.ABSENT
    outputs = {"estimate": 1e6 + normal(2, 2, COUNT), "se": 1 + normal(2, 2, COUNT, seed=2) ** 2}
    return make_record(outputs, GRID, status=status, truth=1e6)


def with_terms():
    """An array that lacks terms, one of them throughout a slab, and a truth that varies."""
    estimate = normal(2, 700, 3)
    estimate[0, :300, 1] = estimate[1, ::7, 2] = LACKING
    other = normal(2, 700, seed=3)
    other[0, 5], other[1, 650] = np.nan, np.inf
    record = make_record(
        {"estimate": estimate, "other": other},
        {"estimator": ["a", "b"]},
        own={"estimate": ["term"]},
        truth=xr.Variable(("replicate", "term"), normal(700, 3, seed=4)),
    )
    return dataclasses.replace(record, replicates=record.replicates.assign_coords(term=[0, 1, 2]))


def with_text():
    codes = (normal(2, COUNT) > 0).astype(float)
    codes[0, ::9] = np.nan
    record = make_record({"choice": codes}, {"estimator": ["a", "b"]})
    text = text_variable(("estimator", "replicate"), codes, ["no", "yes"])
    return dataclasses.replace(record, replicates=record.replicates.assign(choice=text))


def with_dependent_blocks():
    shared = np.repeat(normal(2, 11, seed=5), 256, axis=1)[:, :2700]
    record = make_record({"estimate": shared + normal(2, 2700)}, {"estimator": ["a", "b"]}, truth=0)
    return dataclasses.replace(record, about=record.about | {"batched": [""]})


def with_heavy_tails():
    estimate = normal(2, COUNT) / normal(2, COUNT, seed=6)
    return make_record({"estimate": estimate}, {"estimator": ["a", "b"]}, truth=0)


@pytest.mark.parametrize(
    ("make", "metric"),
    [
        (with_failures, "empirical_se"),
        (with_terms, "mse"),
        (with_text, "choice"),
        (with_dependent_blocks, "bias"),
        (with_heavy_tails, "bias"),
    ],
)
def test_summaries_claims_and_comparisons_agree(make, metric):
    in_memory, on_disk = both_ways(
        make(), claims=[sk.claims.at_most("small", metric, 1, margin=0.1)]
    )
    assert_same_results(in_memory, on_disk)
    assert_close(in_memory.compare(metric, reference="a"), on_disk.compare(metric, reference="a"))
    assert repr(in_memory) == repr(pickle.loads(pickle.dumps(on_disk)))
    tables = (each.to_dataframe(replicates=True) for each in (in_memory, on_disk))
    pd.testing.assert_frame_equal(*tables)


def test_a_tail_too_long_to_gather_has_the_same_traits(monkeypatch):
    in_memory = analyse(with_heavy_tails())
    assert in_memory.to_dataframe()["heavy_tail"].any()
    monkeypatch.setattr(tails, "_MOST_GATHERED", 100)
    assert_same_results(in_memory, analyse(left_on_disk(with_heavy_tails())))


def test_order_statistics_in_parts_are_those_of_sorting():
    values = np.concatenate([normal(500) * 1e3, normal(500, seed=1).round(), [-np.inf, np.inf]])
    parts, ordered = np.array_split(values, 7), np.sort(values)
    for rank in (0, 1, 300, 500, 800, 1001):
        assert value_at_rank(lambda: parts, rank) == ordered[rank]
    np.testing.assert_array_equal(largest_values(parts, 200), ordered[::-1][:200])


def test_transforms_own_metrics_and_laws_agree():
    metrics = {"median_bias": sk.metrics.median_bias, "gain": sk.metrics.relative_precision}
    claims = [sk.claims.distributed("normal", "estimate", stats.norm(1e6), margin=0.1)]
    options = {"transform": sk.wald(null=1e6), "metrics": metrics, "claims": claims}
    assert_same_results(*both_ways(with_failures(), **options))


def test_a_transform_of_lacking_terms_agrees():
    def sign(estimate, truth):
        return {"above": estimate > truth, "side": np.where(estimate[:, 0] > 0, "up", "down")}

    assert_same_results(*both_ways(with_terms(), transform=sign))


def test_a_law_for_each_element_is_measured_on_that_element(monkeypatch):
    monkeypatch.setattr(samples, "_VALUES_HELD", 1400)
    record = with_terms()
    claim = sk.claims.distributed("normal", "estimate", stats.norm(), margin=0.2)
    contrasts = analyse(left_on_disk(record), claims=[claim]).contrasts
    by_sample = record.replicates.estimate.values.transpose(0, 2, 1).reshape(6, -1)
    expected = [stats.kstest(x[~np.isnan(x)], "norm").statistic for x in by_sample]
    np.testing.assert_allclose(contrasts["value"], expected)


def test_results_on_common_replicates_survive_pickling():
    in_memory, on_disk = (each.reanalyse(common=True) for each in both_ways(with_failures()))
    assert in_memory.summary["excluded"].any()
    assert_same_results(in_memory, pickle.loads(pickle.dumps(on_disk)))


@pytest.mark.parametrize("options", [{"transform": sk.wald()}, {"keep": lambda se: se < 2}])
def test_pickling_what_is_in_a_temporary_file_says_what_to_do(options):
    results = analyse(left_on_disk(with_failures())).reanalyse(**options)
    with pytest.raises(TypeError, match=r"cannot be pickled.*sk\.load"):
        pickle.dumps(results)


def test_exclusions_agree():
    options = {"keep": lambda se: se < np.quantile(se, 0.9), "common": True}
    assert_same_results(*(each.reanalyse(**options) for each in both_ways(with_failures())))


def wins(replicates):
    estimate = replicates.estimate
    return (estimate.sel(estimator="a") > estimate.sel(estimator="b")).mean("replicate")


def wins_at_one_level(replicates):
    return wins(replicates.sel(n=20))


def beats_the_other_level(replicates):
    return (replicates.se > replicates.se.mean("n")).mean("replicate")


def bare_median(replicates):
    return np.nanmedian(replicates.se.values)


@pytest.mark.parametrize("function", [wins, wins_at_one_level, beats_the_other_level, bare_median])
def test_functions_of_the_replicates_agree(function):
    in_memory, on_disk = both_ways(with_failures())
    assert_close(in_memory.evaluate(function), on_disk.evaluate(function))


def cubes(replicates):
    return (replicates.estimate**3).mean("replicate")


def mean_of_positive_ones(replicates):
    return replicates.estimate.where(replicates.estimate > 0).mean()


LAST_VALUE = with_heavy_tails().replicates.estimate.values[0, -1]


def is_the_last(replicates):
    return (replicates.estimate == LAST_VALUE).mean("replicate")


def spread(replicates):
    return replicates.estimate.std("replicate")


@pytest.mark.parametrize(
    ("function", "is_mean"),
    [
        (wins, True),
        (cubes, True),
        (mean_of_positive_ones, False),
        (spread, False),
        (is_the_last, False),
    ],
)
def test_a_mean_of_terms_agrees_and_needs_no_cell_in_memory(function, is_mean):
    in_memory, on_disk = both_ways(with_heavy_tails())
    assert_close(in_memory.evaluate(function), on_disk.evaluate(function))
    assert (as_long_mean(function, on_disk.internals.variants, "It") is not None) == is_mean


def test_copies_and_cells_that_are_left_out_are_not_read():
    status = np.zeros((3, COUNT))
    status[2] = Status.ABSENT
    estimate = np.tile(normal(COUNT), (3, 1))
    record = make_record({"estimate": estimate}, {"n": [1, 2, 3]}, status=status, series=[0, 0, -1])
    reads = []
    assert_close(analyse(record).summary, analyse(left_on_disk(record, reads)).summary)
    assert {(box[0].start, box[0].stop) for name, box in reads if name == "estimate"} == {(0, 1)}


def test_a_slice_of_selected_levels_reads_nothing_else():
    record, reads = with_terms(), []
    pair = {"estimator": [1, 0]}
    on_disk = lazy.selected(left_on_disk(record, reads).replicates, pair)
    lazy.loaded_at(on_disk.variables["other"], {"estimator": slice(0, 1), "replicate": slice(5, 9)})
    assert reads == [("other", (slice(1, 2), slice(5, 9)))]
    xr.testing.assert_identical(lazy.loaded(on_disk), record.replicates.isel(pair))


def test_a_long_cell_is_never_all_in_memory(monkeypatch):
    monkeypatch.setattr(lazy, "VALUES_READ_AT_ONCE", 2**15)
    estimate = normal(2**20)
    record = left_on_disk(make_record({"estimate": estimate}, truth=0))
    tracemalloc.start()
    try:
        analyse(record).evaluate("rmse")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < estimate.nbytes / 2


def test_what_memory_cannot_hold_is_refused(monkeypatch):
    results = analyse(left_on_disk(with_failures()))
    monkeypatch.setattr(lazy, "_ALWAYS_FITS", 50_000)
    nearly_full = psutil.virtual_memory()._replace(available=50_000)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: nearly_full)
    attempts = {
        "all the replicates of 'se' at n=10, estimator=a": functools.partial(
            results.reanalyse, metrics={"largest": lambda se: se.max()}
        ),
        "a row for each fit": functools.partial(results.to_dataframe, replicates=True),
        "a function of the replicates": functools.partial(results.evaluate, bare_median),
    }
    for words, attempt in attempts.items():
        with pytest.raises(sk.StudyError, match=f"{words}.* needs about .* GB of memory"):
            attempt()
