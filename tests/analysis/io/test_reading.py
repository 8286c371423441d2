import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.io.stata import StataMissingValue
from scipy import stats

import simkit as sk

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
OUTPUTS = {"estimate": "b", "se": "se"}
ROLES = {"replicate": "i", "estimator": "method", "truth": 0, "outputs": OUTPUTS}


def fits(**levels):
    levels = levels | {"method": ["A", "B"], "i": range(1, 21)}
    table = pd.MultiIndex.from_product(levels.values(), names=list(levels)).to_frame(index=False)
    return table.assign(b=np.random.default_rng(0).normal(size=len(table)), se=0.6)


def read(table, **changes):
    return sk.from_dataframe(table, **ROLES | changes)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_fits_that_did_not_converge_fail_and_spare_columns_do_not_count(convert):
    table = fits().assign(seed=np.arange(40), day=pd.Timestamp("2020-01-01"), note=None)
    table.loc[[0, 3], "b"] = table.loc[25, "se"] = np.nan
    table.loc[7, "note"] = "slow"
    summary = read(convert(table), transform=sk.wald()).summary
    kept = table.dropna(subset=["b", "se"])
    covers = kept.b.abs() <= stats.norm.ppf(0.975) * kept.se
    np.testing.assert_allclose(summary.coverage, covers.groupby(kept.method).mean())
    np.testing.assert_allclose(summary.failure_rate, [2 / 20, 1 / 20])
    assert "seed" not in summary


def test_without_outputs_only_row_names_and_notes_are_left_aside():
    table = fits().rename(columns={"b": "estimate", "se": "std.error"})
    table = table.assign(**{"Unnamed: 0": range(40), "n iter": 3, "note": "x"})
    table = table.assign(stop=np.where(table.i < 6, "early", "late"), hit=["TRUE", "FALSE"] * 20)
    results = read(table, outputs=None)
    assert {"model_se", "n_iter"} <= set(results.metrics)
    assert not any("Unnamed" in name or name == "note" for name in results.metrics)
    assert results.summary.stop.sel(stop_level="early").values.tolist() == [0.25, 0.25]
    assert results.summary.hit.values.tolist() == [0.5, 0.5]
    assert any("left aside: 'note'" in note for note in results.notes)


@pytest.mark.parametrize("code", [".", ".a", "NA", 2.0**1023, StataMissingValue(101)])
def test_missing_codes_are_missing(code):
    table = fits().astype({"b": object})
    table.loc[0, "b"] = code
    summary = read(table).summary
    assert summary.failed.values.tolist() == [1, 0]
    assert summary.bias[0] == pytest.approx(fits().b[1:20].mean())


@pytest.mark.parametrize(
    ("columns", "failed"),
    [
        (lambda bad: {"rc": np.where(bad, 430, 0)}, "rc"),
        (lambda bad: {"error": np.where(bad, "singular", None)}, "error"),
        (lambda bad: {"converged": ~bad}, lambda converged: ~converged),
        (lambda bad: {"converged": ~bad}, lambda df: ~df.converged),
        (lambda bad: {"status": np.where(bad, "Failed", "OK")}, None),
    ],
)
def test_a_column_or_function_says_which_fits_failed(columns, failed):
    table = fits()
    bad = table.b > 1
    summary = read(table.assign(**columns(bad)), failed=failed).summary
    np.testing.assert_array_equal(summary.failed, bad.groupby(table.method).sum())
    np.testing.assert_allclose(summary.bias, table[~bad].groupby("method").b.mean())


def test_a_method_that_was_run_on_fewer_data_sets_has_not_failed():
    results = read(fits().query("method == 'A' or i <= 10"))
    assert results.summary.failed.values.tolist() == [0, 0]
    assert "count as not run" in results.notes[0]


def test_a_term_may_be_lacking_and_a_fit_fails_only_with_all_its_terms():
    table = fits(par=["x", "z"])
    table.loc[table.eval("method == 'A' and (i == 1 or (i == 2 and par == 'x'))"), "b"] = np.nan
    table = table.query("not (method == 'B' and i == 5 and par == 'z')")
    summary = read(table, factors={"term": "par"}, truth={"x": 0, "z": 1}).summary
    by_term = table.groupby(["method", "par"]).b
    assert summary.failed.values.tolist() == [1, 0]
    np.testing.assert_allclose(summary.bias, by_term.mean().unstack() - [0, 1])
    np.testing.assert_array_equal(summary.bias_completed, by_term.count().unstack())


def test_order_pairs_rows_only_where_it_can():
    table = fits()
    paired = read(table.drop(columns="i"), replicate=None).compare("bias", reference="A")
    assert paired.equals(
        read(table.sample(frac=1, random_state=0).sort_values("method")).compare(
            "bias", reference="A"
        )
    )
    with pytest.raises(sk.StudyError, match="'n' has each of its values equally often"):
        read(fits(n=[1, 2]), replicate=None)
    with pytest.raises(sk.StudyError, match="estimator=A has 19 rows where another has 20"):
        read(table[1:].drop(columns="i"), replicate=None)
    with pytest.raises(sk.StudyError, match="Pass replicate='i'"):
        read(table.sort_values("b"), replicate=None)


def test_a_missing_level_is_a_factor_that_the_method_does_not_have():
    table = fits(m=[5, 20]).query("method == 'B' or m == 5")
    table = table.assign(m=table.m.where(table.method == "B"))
    rows = read(table, factors="m").to_dataframe().query("metric == 'bias'")
    assert rows.m.fillna(0).tolist() == [0, 5, 20]
    np.testing.assert_allclose(rows.value, table.fillna(0).groupby("m").b.mean())
    labels = read(table, estimator=["method", "m"]).summary.estimator.values.tolist()
    assert labels == ["A", "B, m=5", "B, m=20"]


@pytest.mark.parametrize(
    ("header", "name"), [("scenario", "scenario"), ("dgp", "dgp"), ("size", "size_")]
)
@pytest.mark.parametrize("others", [{}, {"n": [1, 2]}])
def test_a_factor_may_have_a_reserved_name(header, name, others):
    table = fits(**{header: ["p", "q"]}, **others)
    results = read(table, factors=[header, *others])
    assert results.summary.bias.sel({name: "q"}).mean() == pytest.approx(
        table.b[table[header] == "q"].mean()
    )
    assert "Bias" in sk.table(results, "bias")


@pytest.mark.parametrize("factors", [["n", "p"], ["scenario", "n", "p"]])
def test_a_design_that_is_not_crossed_is_a_design_table(factors):
    table = fits(scenario=[1, 2, 3])
    table = table.assign(n=10 * table.scenario, p=table.scenario**2)
    bias = read(table, factors=factors).summary.bias
    assert bias.sizes == {"scenario": 3, "estimator": 2}
    assert bias.sel(n=20).mean() == pytest.approx(table.query("n == 20").b.mean())


def test_a_factor_of_one_dgp_is_shown_once_for_the_others():
    table = fits(dist=["normal", "t"], nu=[3, 5]).query("dist == 't' or nu == 3")
    table = table.assign(nu=table.nu.where(table.dist == "t"))
    assert "factors={" in read(table, factors=["dist", "nu"]).notes[0]
    rows = read(table, factors={"dgp": "dist", "nu": "nu"}).to_dataframe()
    assert rows.query("metric == 'bias' and estimator == 'A'").nu.fillna(0).tolist() == [0, 3, 5]


def test_rows_deleted_from_simkits_own_table_count_as_failed():
    own = read(fits()).to_dataframe(replicates=True)
    results = sk.from_dataframe(own.drop(index=[0, 7, 39]))
    assert results.summary.failed.values.tolist() == [2, 0]
    assert results.summary.completed.values.tolist() == [18, 19]
    assert "2 fits with no row" in results.notes[0]


def test_a_gap_in_an_unfinished_run_is_not_read_back_as_failed():
    own = read(fits()).to_dataframe(replicates=True)
    own.loc[[3, 19], ["status", "estimate", "se"]] = ["pending", np.nan, np.nan]
    exported = sk.from_dataframe(own).to_dataframe(replicates=True)
    assert exported.replicate[exported.status == "pending"].tolist() == [3]
    assert sk.from_dataframe(exported).summary.failed.values.tolist() == [0, 0]


def test_ids_that_skip_data_sets_are_noted_but_seeds_and_strides_are_not():
    table = fits()
    (note,) = read(table[~table.i.isin([4, 5, 11])]).notes
    assert "skips 3 data sets, first before 6" in note
    assert not read(table.assign(i=10 * table.i)).notes
    assert not read(table.assign(i=table.i**3)).notes


def test_a_column_on_convergence_is_neither_passed_over_nor_read_backwards():
    table = fits().assign(converged=np.arange(40) > 2)
    assert "'converged' may say which fits failed" in read(table).notes[0]
    assert not read(table.assign(converged=True)).notes
    with pytest.raises(sk.StudyError, match="would count the fits that succeeded"):
        read(table, failed="converged")


def test_a_forgotten_factor_is_noted_where_the_ids_do_not_repeat():
    table = fits(n=[10, 50])
    table["i"] += np.where(table.n == 50, 20, 0)
    assert "'n' has each of its values equally often" in read(table).notes[0]
    assert not read(table, factors=["n"]).notes


def test_an_output_with_equally_frequent_values_is_no_forgotten_factor():
    def notes(**columns):
        table = pd.DataFrame({"run": range(40), **columns})
        return sk.from_dataframe(table, replicate="run", estimator=None).notes

    rng = np.random.default_rng(0)
    estimate, in_turn = rng.random(40), np.tile([0, 1], 20)
    assert not notes(loss=2.0 * in_turn)
    assert not notes(estimate=estimate, rejected=rng.permutation(in_turn))
    for treated in (in_turn, np.sort(in_turn)):
        with pytest.warns(UserWarning, match="'treated' has each of its values equally often"):
            notes(estimate=estimate, treated=treated)


def test_a_spreadsheets_empty_rows_are_no_fits():
    table = fits()
    summary = read(table.reindex([*range(20), -1, *range(20, 42)])).summary
    np.testing.assert_allclose(summary.bias, table.groupby("method").b.mean())
    assert summary.failed.values.tolist() == [0, 0]
