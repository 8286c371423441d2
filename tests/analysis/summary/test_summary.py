import numpy as np
import pytest
from made_records import make_record, make_results, normal
from scipy import stats

import simkit as sk
from simkit._analysis.analyse import analyse

TWO = {"estimator": ["a", "b"]}


def test_each_measure_needs_only_its_own_inputs():
    x = normal(50)
    results = make_results({"lower": x - 1, "upper": x + 1, "steps": x}, truth=0.0)
    assert results.metrics == ("steps", "coverage", "width", "failure_rate")
    assert make_results({"estimate": x}).metrics == ("estimate", "empirical_se", "failure_rate")


def test_a_nan_output_is_counted_and_never_skipped():
    x = normal(2, 50)
    lower = x - 1
    lower[1, [3, 7]] = np.nan
    metrics = {"hidden": lambda lower: np.mean(lower > 0)}
    results = make_results({"lower": lower, "upper": x + 1}, TWO, metrics=metrics, truth=0.0)
    for name in ("coverage", "width", "hidden", "hidden_mcse"):
        assert results.summary[name].isnull().values.tolist() == [False, True]
    (note,) = results.notes
    assert "'lower' is NaN in 2 completed replicates, first at estimator=b" in note


def test_an_output_that_one_estimator_lacks_is_absent_without_complaint():
    se = np.stack([np.ones(50), np.full(50, np.nan)])
    metrics = {"typical": lambda se: np.median(se)}
    results = make_results({"estimate": normal(2, 50), "se": se}, TWO, metrics=metrics)
    np.testing.assert_array_equal(results.summary.typical, [1, np.nan])
    assert not results.notes
    assert results.to_dataframe().query("metric == 'model_se'").estimator.tolist() == ["a"]


def test_clashing_names_are_kept_apart_and_reported():
    x = normal(2, 50)
    outputs = {"estimate": x, "bias": x * 0 + 7, "lower": x - 1, "upper": x + 1}
    results = make_results(outputs, {"width": [1, 2]}, truth=0.0, mse=3.0)
    summary = results.summary
    np.testing.assert_allclose(summary.bias, x.mean(axis=1))
    np.testing.assert_allclose(summary.mean_bias, 7)
    np.testing.assert_allclose(summary.measured_width, 2)
    assert summary.known_mse == 3
    assert len(results.notes) == 3


def test_a_metric_gets_objects_labels_and_its_own_copies():
    x = normal(2, 2, 50)

    def metric(estimate, shift, estimator, truth):
        estimate.sort()
        return estimate[0] + shift() + (estimator == "b") - truth

    record = make_record({"estimate": x}, {"shift": ["u", "v"], **TWO}, truth=0.5)
    levels = {"shift": {"u": lambda: 10, "v": lambda: 20}}
    results = analyse(record, metrics={"lowest": metric}, levels=levels)
    np.testing.assert_allclose(
        results.summary.lowest, x.min(-1) + np.add.outer([9.5, 19.5], [0, 1])
    )
    np.testing.assert_array_equal(results.replicates.estimate, x)


def test_broadcast_copies_are_computed_once_unless_the_metric_tells_them_apart():
    lengths = []

    def counted(estimate):
        lengths.append(len(estimate))
        return estimate.mean()

    metrics = {"counted": counted, "scaled": lambda estimate, k: k * estimate.mean()}
    x = np.tile(normal(200), (3, 1))
    summary = make_results(
        {"estimate": x}, {"k": [1, 2, 3]}, series=[0] * 3, metrics=metrics
    ).summary
    assert lengths.count(100) == 128  # One set of half-samples.
    np.testing.assert_allclose(summary.scaled, summary.counted * summary.k)


def test_a_metric_that_counts_gets_the_error_of_a_count():
    metrics = {"events": lambda x: np.sum(x > 0), "share": lambda x: np.mean(x > 0)}
    summary = make_results({"x": normal(1000)}, metrics=metrics).summary
    assert summary.events_mcse.item() == pytest.approx(1000 * summary.share_mcse.item())


def test_an_array_metric_takes_the_dimension_of_its_output():
    x = normal(60, 4)
    metrics = {"middle": lambda x: np.median(x, axis=0), "overall": lambda x: x.mean()}
    summary = make_results({"x": x}, own={"x": ["point"]}, metrics=metrics).summary
    assert (summary.middle_mcse.dims, summary.overall.dims) == (("point",), ())


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        (lambda estimat: 0, "Metric 'm' names 'estimat', which nothing returns. Did you mean"),
        (lambda estimate: estimate, r"Metric 'm' must return a number, but returned shape \(50,\)"),
        (lambda estimate: None, "Metric 'm' must return a number or an array of numbers"),
        (lambda estimate: 1 // 0, "Metric 'm' raised ZeroDivisionError at estimator=a"),
    ],
)
def test_a_wrong_metric_is_named(metric, message):
    with pytest.raises(sk.StudyError, match=message):
        make_results({"estimate": normal(2, 50)}, TWO, metrics={"m": metric})


def test_an_estimator_that_never_works_is_not_blamed_on_a_metric_or_claim():
    results = make_results(
        {"estimate": normal(2, 50)},
        TWO,
        status=[[0], [2]],
        metrics={"m": lambda steps: steps.max()},
        claims=[sk.claims.at_most("few steps", lambda s: s.m, 3, margin=1)],
    )
    assert results.summary.failure_rate.values.tolist() == [0, 1]
    assert results.verdicts.verdict.tolist() == ["inconclusive"]
    assert "'m' is missing" in results.notes[0]


def test_copies_keep_their_own_truths():
    x, truth = np.tile(normal(50), (2, 1)), normal(2, 50, seed=1)
    results = make_results(
        {"estimate": x}, {"k": [1, 2]}, series=[0, 0], truth=(("k", "replicate"), truth)
    )
    np.testing.assert_allclose(results.summary.bias, (x - truth).mean(axis=1))


def test_infinite_outputs_are_counted_apart_from_nans():
    x = normal(2, 50)
    x[1, :4] = [np.inf, -np.inf, np.inf, np.nan]
    missing, infinite = make_results({"x": x}, TWO).notes
    assert "'x' is NaN in 1 completed replicate, first at estimator=b" in missing
    assert "'x' is infinite in 3 completed replicates, first at estimator=b" in infinite


def test_a_metric_that_names_a_label_which_the_study_lacks_gets_none():
    received = set()

    def metric(estimate, dgp, estimator):
        received.add((dgp, estimator))
        return estimate.mean()

    make_results({"estimate": normal(1, 20)}, {"estimator": ["only"]}, metrics={"m": metric})
    assert received == {(None, "only")}


@pytest.mark.parametrize("shape", [(2, 7), (2, 234), (2, 130, 3)])
def test_built_in_quantiles_have_the_errors_of_the_same_function_written_out(shape):
    metrics = {
        "built_in": sk.metrics.median_bias,
        "own": lambda estimate, truth: np.median(estimate - truth, axis=0),
    }
    own = {"estimate": ["term"]} if len(shape) > 2 else {}
    results = make_results({"estimate": normal(*shape)}, TWO, own=own, metrics=metrics, truth=0.5)
    assert results.evaluate("built_in").equals(results.evaluate("own"))
    assert np.isfinite(results.summary.built_in_mcse).all()


def test_a_long_run_has_the_errors_and_tails_of_all_its_replicates():
    x = normal(2, 150_001)
    x[1, -1] = 1e6
    status = np.zeros(x.shape)
    status[0, 100_000:100_500] = sk.Status.ERROR
    results = make_results({"estimate": x}, TWO, status=status, truth=0.0)
    kept = x[0, status[0] == 0]
    squares = (kept - kept.mean()) ** 2
    first = results.summary.isel(estimator=0)
    assert first.bias_mcse.item() == pytest.approx(stats.sem(kept), rel=1e-12)
    of_root = stats.sem(squares) / (2 * kept.std())
    assert first.empirical_se_mcse.item() == pytest.approx(of_root, rel=1e-4)
    assert results.evaluate("bias").heavy_tail.values.tolist() == [False, True]
