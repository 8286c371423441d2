from functools import partial

import numpy as np
import pandas as pd
import pytest
from made_records import make_results, normal
from scipy import stats

import simkit as sk
from simkit._analysis.summary import portions

STATA = {
    "bias": "bias",
    "empse": "empirical_se",
    "mse": "mse",
    "modelse": "model_se",
    "relerror": "model_se_error",
    "cover": "coverage",
    "power": "rejection_rate",
}
EXTRA = {
    name: getattr(sk.metrics, name)
    for name in ("relative_bias", "model_se_error", "lower_miss_rate", "upper_miss_rate")
}


def test_the_misim_study_matches_stata(reference_data):
    table = pd.read_csv(reference_data / "MIsim.csv").rename(columns={"b": "estimate"})
    half = stats.norm.ppf(0.975) * table.se
    table = table.assign(lower=table.estimate - half, upper=table.estimate + half)
    table["pvalue"] = 2 * stats.norm.sf(abs(table.estimate / table.se))
    results = sk.from_dataframe(
        table, replicate="dataset", estimator="method", truth=0.5, metrics=EXTRA
    )
    precision = results.evaluate(
        lambda s: 100 * ((s.empirical_se.sel(estimator="CC") / s.empirical_se) ** 2 - 1)
    )
    summary = results.summary.assign(relprec=precision.value, relprec_mcse=precision.mcse)
    expected = pd.read_csv(reference_data / "MIsim_expected_stata.csv")
    assert len(expected) == 24
    for row in expected.itertuples():
        name, cell = STATA.get(row.stat, row.stat), summary.sel(estimator=row.method)
        needs_normality = row.stat in ("empse", "relerror", "relprec")
        tolerance = {"rel": 0.15} if needs_normality else {"abs": 1e-5}
        assert cell[name].item() == pytest.approx(row.est, abs=1e-5), row
        assert cell[f"{name}_mcse"].item() == pytest.approx(row.mcse, **tolerance), row


def ragged_outputs():
    estimate, se = 1 + normal(3, 400), np.exp(0.2 * normal(3, 400, seed=1))
    status = np.random.default_rng(2).choice([0, 0, 0, 1, 2], estimate.shape)
    status[1, 250:], status[2, 330:] = sk.Status.ABSENT, sk.Status.PENDING
    pvalue = 2 * stats.norm.sf(abs(estimate / se))
    outputs = {"lower": estimate - se, "upper": estimate + se, "pvalue": pvalue}
    return outputs | {"estimate": estimate, "se": se}, status


def test_each_cell_matches_the_formulas_on_its_completed_replicates():
    outputs, status = ragged_outputs()
    truths = np.array([1.0, 1.2, 0.7])
    summary = make_results(
        outputs, {"n": [1, 2, 3]}, status=status, metrics=EXTRA, truth=("n", truths)
    ).summary
    for index, truth in enumerate(truths):
        done = np.isin(status[index], [0, 1])
        x = {name: values[index, done] for name, values in outputs.items()}
        error, count = x["estimate"] - truth, done.sum()
        model_se = np.sqrt(np.mean(x["se"] ** 2))
        covered = np.mean((x["lower"] <= truth) & (truth <= x["upper"]))
        expected = {
            "bias": error.mean(),
            "bias_mcse": stats.sem(error),
            "relative_bias_mcse": stats.sem(error) / truth,
            "empirical_se": error.std(ddof=1),
            "mse_mcse": stats.sem(error**2),
            "rmse": np.sqrt(np.mean(error**2)),
            "model_se_mcse": stats.sem(x["se"] ** 2) / (2 * model_se),
            "model_se_error": 100 * (model_se / error.std(ddof=1) - 1),
            "coverage": covered,
            "coverage_mcse": np.sqrt(covered * (1 - covered) / count),
            "lower_miss_rate": np.mean(x["lower"] > truth),
            "upper_miss_rate": np.mean(x["upper"] < truth),
            "width": 2 * x["se"].mean(),
            "rejection_rate": np.mean(x["pvalue"] <= 0.05),
            "failure_rate": np.sum(status[index] == 2) / np.sum(status[index] >= 0),
            "completed": count,
            "warned": np.sum(status[index] == 1),
        }
        found = {name: summary[name].values[index] for name in expected}
        assert found == pytest.approx(expected, rel=1e-10)


def test_half_samples_from_sums_agree_with_calling_the_measure():
    outputs, status = ragged_outputs()
    metrics = {"called": lambda estimate, truth: sk.metrics.rmse(estimate, truth)}
    results = make_results(outputs, {"n": [1, 2, 3]}, status=status, metrics=metrics, truth=1.0)
    difference = results.evaluate(lambda s: s.rmse - s.called)
    assert np.abs(difference[["value", "mcse"]].to_dataarray()).max() < 1e-12


def test_the_error_of_the_empirical_se_allows_for_kurtosis():
    estimate = np.random.default_rng(0).exponential(size=200_000)
    mcse = make_results({"estimate": estimate}).summary.empirical_se_mcse.item()
    assert mcse == pytest.approx(np.sqrt((9 - 1) / (4 * len(estimate))), rel=0.05)


def test_an_offset_of_1e8_changes_nothing():
    near, far = (make_results({"estimate": c + normal(5000)}, truth=c) for c in (0.0, 1e8))
    for name in ("bias_mcse", "empirical_se", "empirical_se_mcse", "mse", "estimate_mcse"):
        assert far.summary[name].item() == pytest.approx(near.summary[name].item(), rel=1e-6)
    errors = [r.evaluate(lambda s: s.empirical_se + s.estimate).mcse.item() for r in (near, far)]
    assert errors[1] == pytest.approx(errors[0], rel=1e-4)


def test_squared_bias_has_no_plug_in_bias():
    metrics = {"bias2": sk.metrics.squared_bias, "variance": sk.metrics.prediction_variance}
    summary = make_results(
        {"prediction": 0.1 + normal(20, 5000)},
        own={"prediction": ["point"]},
        metrics=metrics,
        truth=("point", np.zeros(5000)),
    ).summary
    for name, exact in (("bias2", 0.01), ("variance", 1)):
        assert abs(summary[name].mean() - exact) < 3 * stats.sem(summary[name].values)


@pytest.mark.parametrize("largest", [10**9, 100])
def test_arrays_broadcast_by_dimension_however_they_are_split(largest, monkeypatch):
    monkeypatch.setattr(portions, "_MOST_VALUES_OF_A_CELL", largest)
    estimate, truth = normal(2, 50, 4, 4), normal(50, 4, seed=1)
    summary = make_results(
        {"estimate": estimate},
        {"n": [1, 2]},
        own={"estimate": ["row", "column"]},
        truth=(("replicate", "column"), truth),
    ).summary
    np.testing.assert_allclose(summary.mse, ((estimate - truth[:, None]) ** 2).mean(axis=1))
    assert "truth" not in summary


def test_a_factor_is_not_taken_for_an_option_of_a_default_metric():
    pvalue = np.tile(np.linspace(0.005, 0.995, 100), (2, 1))
    metrics = {"strict": partial(sk.metrics.rejection_rate, alpha=0.01)}
    summary = make_results({"pvalue": pvalue}, {"alpha": [0.5, 0.9]}, metrics=metrics).summary
    assert summary.rejection_rate.values.tolist() == [0.05, 0.05]
    assert summary.strict.values.tolist() == [0.01, 0.01]
    np.testing.assert_allclose(summary.strict_mcse, np.sqrt(0.01 * 0.99 / 100))
