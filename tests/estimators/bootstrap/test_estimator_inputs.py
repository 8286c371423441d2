"""The bootstrap's invariances, forms of input, degenerate cases and messages."""

import itertools
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import simkit as sk

bootstrap = sk.estimators.bootstrap
INTERVALS = ["percentile", "basic", "normal", "bca", "studentized"]
X = np.random.default_rng(0).exponential(size=(300, 2))
x = X[:23, 0]


def assert_same(result, other, rtol=1e-11):
    assert result.keys() == other.keys()
    for name in result:
        np.testing.assert_allclose(result[name], other[name], rtol=rtol, err_msg=name)


def weighted(x, axis):
    return x @ np.linspace(0, 1, x.shape[axis])


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (x, {}),
        (x, {"statistic": "median"}),
        (X[:9], {"statistic": "sd"}),
        (X[:, 0], {"statistic": weighted}),
        (X[:, 0], {"resampling": "stationary", "block_length": 3.5}),
        (X[:, 0], {"resampling": "subsample", "resample_size": 280}),
        ((x, X[:7, 1]), {"statistic": "median"}),
    ],
)
def test_a_level_is_bit_identical_whichever_others_are_asked_for(data, options):
    intervals = [i for i in INTERVALS if i != "bca" or "resample_size" not in options]
    swept = {"B": [251, 7, 230], "interval": intervals, "level": [0.5, 0.95]}
    options = {"rng": 1, "inner_B": 3, "return_bias": True, **options}
    together = bootstrap(data, **swept, **options)
    for index in itertools.product(range(3), range(len(intervals)), [1]):
        levels = {name: swept[name][i] for name, i in zip(swept, index, strict=True)}
        for name, value in bootstrap(data, **levels, **options).items():
            np.testing.assert_array_equal(together[name][index], value)


@pytest.mark.parametrize("n", [2, 5, 8, 23, 64, 65, 128, 129, 131, 32_769])
def test_the_compiled_mean_sees_the_resamples_that_a_function_sees(n):
    data = np.random.default_rng(n).exponential(size=n)
    options = {"rng": 0, "B": 30, "interval": "basic", "return_draws": True}
    assert_same(
        bootstrap(data, **options), bootstrap(data, statistic=lambda x: x.mean(), **options)
    )


@pytest.mark.parametrize("bits", [np.random.MT19937, np.random.Philox, np.random.SFC64])
def test_any_generator_serves_and_moves_on(bits):
    rng = np.random.Generator(bits(0))
    first, second = bootstrap(x, rng=rng), bootstrap(x, rng=rng)
    assert list(first) == ["estimate", "se", "lower", "upper"]
    assert first == bootstrap(x, rng=np.random.Generator(bits(0))) != second


def test_every_form_of_rows_and_of_function_gives_one_answer():
    rows = X[:20]
    frame = pd.DataFrame(rows, columns=["a", "b"], index=[0] * 20)
    options = {"rng": 0, "B": 49}
    expected = bootstrap(rows, statistic=lambda r: (r[:, 0] * r[:, 1]).mean(), **options)

    def products(r):
        return r.prod(axis=2).mean(axis=1)

    for data, statistic, more in [
        (frame, lambda f: (f.a * f.b).mean(), {}),
        (frame, products, {"vectorized": True}),
        (rows.tolist(), sk.batched(products), {}),
        (tuple(rows.T), lambda a, b, axis: (a * b).mean(axis), {"paired": True}),
        (sk.TrainTest(*rows.T, X_test=[1.0]), lambda d: (d.X * d.y).mean() * d.X_test[0], {}),
        (frame.a * frame.b, "mean", {}),
        (tuple(rows.prod(axis=1)), np.mean, {}),
        (rows.prod(axis=1), lambda r: (r.sort(), r.mean())[1], {}),
    ]:
        assert_same(bootstrap(data, statistic=statistic, **more, **options), expected)


@pytest.mark.parametrize("name", ["mean", "var", "median", "max"])
def test_a_name_applies_to_each_column_on_shared_rows(name):
    options = {"rng": 0, "B": 99, "interval": ["bca", "basic"], "return_draws": True}
    result = bootstrap(X[:15], statistic=name, **options)
    assert result["draws"].shape == (2, 99, 2)
    assert_same(result, bootstrap(X[:15], statistic=lambda r: getattr(np, name)(r, 0), **options))


def test_labelled_values_are_aligned_with_those_of_the_estimate():
    votes = pd.Series(list("a" * 16 + "b" * 14))
    options = {"rng": 0, "B": 49}
    result = bootstrap(votes, statistic=lambda s: s.value_counts(), **options)
    assert_same(result, bootstrap(np.c_[votes == "a", votes == "b"] * 30, **options))


@pytest.mark.parametrize("dtype", [np.int8, np.uint64, np.float32])
@pytest.mark.parametrize("statistic", ["mean", "median", "variance", lambda x: x.mean()])
def test_narrow_types_lose_nothing(dtype, statistic):
    data, options = (20 * x).round(), {"rng": 0, "B": 99, "statistic": statistic}
    assert bootstrap(data.astype(dtype), **options) == bootstrap(data, **options)


@pytest.mark.parametrize(("name", "shift"), [("mean", 1e6), ("median", 1e6), ("variance", 0)])
def test_an_offset_changes_nothing_else_even_with_ties(name, shift):
    options = {"rng": 0, "B": 199, "statistic": name, "interval": INTERVALS[:4]}
    plain, moved = (bootstrap(x.round(1) + offset, **options) for offset in (0, 1e6))
    for output in ("estimate", "lower", "upper"):
        np.testing.assert_allclose(moved[output] - shift, plain[output], atol=1e-8)


def test_ties_that_rounding_splits_still_count_as_ties():
    counts = np.array([1, 1, 2, 3, 3, 3, 7])
    whole, tenths = bootstrap(counts, rng=0), bootstrap(counts / 10, rng=0)
    assert_same({name: value / 10 for name, value in whole.items()}, tenths)


@pytest.mark.parametrize(("name", "value"), [("mean", 0.1), ("median", 0.1), ("sd", 0)])
def test_constant_data_give_a_point(name, value):
    result = bootstrap([0.1] * 7, rng=0, statistic=name, B=19, interval=INTERVALS, inner_B=3)
    assert not result["se"].any()
    assert {*result["estimate"], *result["lower"], *result["upper"]} == {value}


def test_bca_stays_within_the_draws_when_all_are_on_one_side():
    result = bootstrap(x, rng=0, statistic=lambda x: len(set(x)), B=99, return_draws=True)
    assert result["lower"] == result["upper"] == result["draws"].max() < 23


def test_resamples_without_spread_make_a_studentized_limit_infinite():
    result = bootstrap([0, 0, 0, 0, 1], rng=0, interval="studentized")
    assert np.isfinite(result["lower"])
    assert result["upper"] == np.inf


def test_a_nan_draw_is_never_skipped():
    with pytest.warns(RuntimeWarning, match="NaN or infinite on some resamples"):
        result = bootstrap(
            x, rng=0, B=99, statistic=lambda r: r[0] if r[0] < x.max() else np.nan, interval="basic"
        )
    assert np.isnan([result["se"], result["lower"], result["upper"]]).all()


def test_infinite_draws_keep_their_place_in_the_order():
    with pytest.warns(RuntimeWarning, match="NaN or infinite"):
        result = bootstrap(
            [1, 0, 0, 0], rng=0, statistic=lambda r: r.sum() or np.inf, interval="percentile", B=200
        )
    assert (result["lower"], result["upper"]) == (1, np.inf)


def test_memory_does_not_grow_with_b_times_n():
    data = np.random.default_rng(0).random(20_000)
    tracemalloc.start()
    bootstrap(data, rng=0, B=500, statistic=lambda x, axis: x.mean(axis))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500 * data.nbytes / 10


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([1, np.nan], {}, "x must be finite, but 1"),
        ([1, np.inf], {"statistic": "median"}, "x must be finite, but 1"),
        ([1, np.nan], {"statistic": lambda x: x.sum()}, "x must be finite, but 1"),
        (np.ma.masked_equal([1, 2, 3], 2), {}, "x has masked values"),
        ([1], {}, "x must have at least 2 rows"),
        (["a", "b"], {}, "x must hold numbers"),
        ({"a": x}, {}, "x must be an array, .* not dict"),
        ([x, x[:3]], {}, "Several samples go in a tuple"),
        ((x, x), {}, "paired=True .* paired=False"),
        ((x, x[:3]), {"paired": True}, r"equally many rows, not \(23, 3\)"),
        ((x, X), {}, "same columns"),
        (sk.TrainTest(x, x, x), {}, "statistic must be a function"),
        (x, {"B": 1}, "B must be a whole number from 2"),
        (x, {"B": 99.5}, "B must be a whole number"),
        (x, {"B": 10**12}, "B must be a whole number"),
        (x, {"B": []}, "B must have at least one"),
        (x, {"level": 95}, "level must lie between 0 and 1, .* not 95"),
        (x, {"interval": "percentil"}, "interval must be .* Did you mean 'percentile'"),
        (x, {"statistic": "meen"}, "statistic must be .* Did you mean 'mean'"),
        (x, {"statistic": 0.5}, "statistic must be a name or a function"),
        (x, {"statistic": "quantile"}, "quantile_level must be"),
        (x, {"quantile_level": 0.3}, "quantile_level needs"),
        (x, {"statistic": np.var, "ddof": 1}, "ddof is for the names"),
        (x, {"statistic": lambda x: None}, "must return a number.* None"),
        (x, {"statistic": lambda x: np.nan}, "statistic must be finite on x"),
        (x, {"statistic": lambda x, axis: x.mean()}, "pass vectorized=False"),
        (x, {"statistic": np.unique, "vectorized": False}, "of one shape"),
        (x, {"resampling": "block"}, "resampling must be one of"),
        (x, {"resampling": "moving"}, "block_length must be .* to 23, not None"),
        (x, {"block_length": 3}, "block_length=3 needs resampling"),
        (x, {"resampling": "subsample", "resample_size": 23}, "resample_size must be .* to 22"),
        (x, {"resample_size": 5}, "interval='bca' needs resamples of all 23 rows"),
        (x, {"B": [9, 19], "return_draws": True}, "return_draws needs a single B"),
        (x, {"interval": "studentized", "standard_error": np.sort}, "standard_error must have"),
    ],
)
def test_mistakes_name_their_argument(data, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        bootstrap(data, rng=0, **options)


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("form", [np.asarray, list, pd.Series, pl.Series])
@pytest.mark.parametrize("statistic", ["mean", np.mean, lambda a, b: a.mean() - b.mean()])
def test_a_list_holds_samples_if_paired_says_so(paired, form, statistic):
    a, b = X[:20].T
    options = {"rng": 0, "B": 49, "paired": paired}
    found = bootstrap([form(a), form(b)], statistic=statistic, **options)
    assert found["estimate"] == pytest.approx(a.mean() - b.mean())
    assert_same(found, bootstrap((a, b), **options), rtol=1e-9)


@pytest.mark.parametrize(
    ("data", "paired"),
    [([x, x], None), ([x, x, x], None), (np.array([x, x]), True), (pd.DataFrame(X), False)],
)
def test_what_could_be_samples_or_rows_is_refused(data, paired):
    with pytest.raises(ValueError, match="Several samples go in a tuple"):
        bootstrap(data, paired=paired)


def test_two_samples_cannot_be_bagged_as_two_rows():
    with pytest.raises(TypeError, match="look like samples"):
        sk.estimators.bagged(np.mean, combine="mean")([x, x])


@pytest.mark.parametrize(
    ("data", "statistic", "same"),
    [
        (pd.Series(x), pd.Series.median, lambda r: np.median(r)),
        (x, pd.Series.std, lambda r: r.std(ddof=1)),
        (pd.Series(x), partial(pd.Series.var, ddof=0), lambda r: r.var()),
        (pd.DataFrame({"a": x}), pd.DataFrame.mean, lambda r: [r.mean()]),
        (pl.Series(x), lambda s: s.std(), lambda r: r.std(ddof=1)),
        (pl.Series(x), "mean", "mean"),
        (pl.DataFrame({"a": x}), lambda frame: frame["a"].mean(), "mean"),
        (pa.table({"a": x}), lambda table: np.mean(table["a"].to_numpy()), "mean"),
    ],
)
def test_a_function_gets_the_data_s_own_type(data, statistic, same):
    options = {"rng": 0, "B": 49}
    assert_same(
        bootstrap(data, statistic=statistic, **options), bootstrap(x, statistic=same, **options)
    )


def test_a_function_of_a_table_that_has_an_axis_is_told_the_way_out():
    with pytest.raises(TypeError, match="pass vectorized=False"):
        bootstrap(pd.DataFrame({"a": x}), statistic=lambda frame, axis=0: frame["a"].mean(axis))


def test_samples_and_standard_errors_are_matched_by_name():
    frame, options = pd.DataFrame(X[:20] * [1, 100], columns=["a", "b"]), {"rng": 0, "B": 49}
    assert not bootstrap((frame, frame[["b", "a"]]), paired=True, **options)["upper"].any()
    with pytest.raises(ValueError, match=r"x\[1\] is matched with x\[0\] by name"):
        bootstrap((frame, frame.set_axis(["a", "c"], axis=1)), paired=False)
    with pytest.raises(ValueError, match="same row labels in different orders"):
        bootstrap((frame.a, frame.b.sort_values()), paired=True)
    options["interval"] = "studentized"
    for statistic in ("mean", pd.DataFrame.mean):
        found = bootstrap(
            frame, statistic=statistic, standard_error=lambda f: f.sem()[::-1], **options
        )
        assert_same(found, bootstrap(frame, **options), rtol=1e-9)


@pytest.mark.slow
def test_a_study_refuses_a_statistic_whose_order_depends_on_the_data(tmp_path):
    def shares(statistic):
        study = sk.Study(
            "shares",
            grid={},
            dgp=lambda rng: pd.Series(rng.choice(["a", "b"], 40, p=[0.45, 0.55])),
            estimators={
                "e": lambda x, rng: sk.estimators.bootstrap(
                    x, statistic=statistic, B=20, interval="percentile", rng=rng
                )
            },
            replicates=50,
        )
        return sk.run(study, root=tmp_path, workers=0).summary

    with pytest.raises(sk.StudyError, match="end the statistic with .sort_index"):
        shares(lambda x: x.value_counts(normalize=True))
    summary = shares(lambda x: x.value_counts(normalize=True).sort_index())
    assert (abs(summary.estimate - [0.45, 0.55]) < 4 * summary.estimate_mcse).all()


GROUPS = {"g": list("abcd") * 20, "y": np.tile([0.0, 10, 20, 30], 20) + X[:80, 0]}


def polars_means(data, **options):
    return data.group_by("g", **options).agg(pl.col("y").mean())


@pytest.mark.parametrize(
    ("table", "statistic"),
    [
        (pl.DataFrame, lambda d: polars_means(d, maintain_order=True)["y"]),
        (pl.DataFrame, lambda d: polars_means(d)["y"].to_numpy()),
        (pa.table, lambda d: d.group_by("g").aggregate([("y", "mean")])["y_mean"]),
        (pd.DataFrame, lambda d: d.groupby("g", sort=False).y.mean().tolist()),
        (pd.DataFrame, lambda d: d.groupby("g", sort=False, as_index=False).y.mean().y),
    ],
)
def test_groups_in_order_of_appearance_are_refused(table, statistic):
    with pytest.raises(ValueError, match="same numbers in another order.*sort the groups"):
        bootstrap(table(GROUPS), rng=1, B=19, interval="basic", statistic=statistic)


def test_sorted_groups_are_accepted_though_their_means_cross():
    groups, options = GROUPS | {"y": X[:80, 0]}, {"rng": 1, "B": 19, "interval": "basic"}
    assert_same(
        bootstrap(
            pl.DataFrame(groups), statistic=lambda d: polars_means(d).sort("g")["y"], **options
        ),
        bootstrap(pd.DataFrame(groups), statistic=lambda d: d.groupby("g").y.mean(), **options),
    )


@pytest.mark.parametrize(
    "statistic", [lambda x: x - x.mean(), lambda x: [x[1:] @ x[:-1], x[2:] @ x[:-2]]]
)
def test_a_statistic_may_depend_on_the_order_of_the_rows(statistic):
    result = bootstrap(x, rng=1, B=19, interval="basic", statistic=statistic)
    np.testing.assert_array_equal(result["estimate"], statistic(x.copy()))


def test_the_check_of_order_leaves_the_generator_as_the_draws_left_it():
    rng, expected = np.random.default_rng(0), np.random.default_rng(0)
    bootstrap(x, rng=rng, B=19, interval="basic", statistic=lambda x: rng.random(2))
    expected.random(2 + 1 + 2 * 19)  # The estimate, the seed of the resamples, and the draws.
    assert rng.random() == expected.random()
