import dataclasses

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import special

import simkit as sk
from simkit._engine.store.journal import open_journal

Z = special.ndtri(0.95) + special.ndtri(0.8)


@sk.batched
def z_test(rng, size, n, effect):
    return {"pvalue": special.ndtr(-rng.normal(effect * np.sqrt(n), size=size))}


STUDY = sk.Study("power", grid={"n": [20], "effect": [0.2]}, dgp=z_test, replicates=4000)


def power(s):
    return s.rejection_rate


@pytest.fixture
def options(tmp_path):
    return {"root": tmp_path, "workers": 0, "progress": False}


@pytest.mark.slow
def test_the_sample_size_for_each_effect_and_no_work_twice(options):
    study = dataclasses.replace(STUDY, grid={"n": [100], "effect": [0.2, 0.4]})
    found = sk.solve(study, power, along="n", target=0.8, **options)
    exact = (Z / found.value.effect) ** 2
    assert (abs(found.value - exact) < 3 * found.mcse).all()
    assert (found.mcse < 0.02 * exact).all()
    assert "at effect=0.4" in repr(found)

    def stored():
        with open_journal(options["root"] / "power") as journal:
            return journal.stored_pieces()

    before = stored()
    assert repr(sk.solve(study, power, along="n", target=0.8, **options)) == repr(found)
    assert stored() == before


@pytest.mark.slow
def test_a_continuous_factor_from_zero_and_an_expression_of_replicates(options):
    study = dataclasses.replace(STUDY, grid={"n": [20], "effect": [0, 0.1]})
    found = sk.solve(
        study,
        lambda replicates: (replicates.pvalue <= 0.05).mean("replicate").sel(n=20),
        along="effect",
        target=0.8,
        **options,
    )
    assert abs(found.value - Z / np.sqrt(20)) < 3 * found.mcse < 0.02


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            {"bounds": (10, 40)},
            "does not clearly cross 0.8 at effect=0.2 between the levels 10 and 40",
        ),
        ({"along": "N"}, "Did you mean 'n'"),
        ({"bounds": (5, 1)}, "bounds must be finite"),
        ({"step": 0}, "step must be a positive number"),
        ({"step": 50, "bounds": (10, 60)}, "two multiples of 50"),
        ({"expr": lambda s: s.rejection_rate.mean()}, "must keep every level of 'n'"),
    ],
)
def test_what_cannot_be_solved_is_explained(arguments, message, options):
    with pytest.raises(sk.StudyError, match=message):
        sk.solve(STUDY, **({"expr": power, "along": "n", "target": 0.8} | arguments | options))


@sk.batched
def shifted(rng, size, n, effect):
    return rng.normal(effect * np.sqrt(n), size=size)


@sk.batched
def full(z):
    return {"pvalue": special.ndtr(-z)}


@sk.batched
def halved(z):
    return {"pvalue": special.ndtr(-z / 2), "se": np.ones_like(z)}


WIDE = sk.Study(
    "wide",
    grid={"n": [20, 40], "effect": [0, 0.25, 0.5]},
    dgp={"a": shifted, "b": shifted},
    estimators={"full": full, "halved": halved},
    replicates=512,
)
ONE = {"dgp": "a", "estimator": "full"}


def computed(found):
    """Return the cells that were run, by dgp, effect and estimator, each with its levels of n."""
    cells = found.results.summary.completed.to_dataframe().reset_index().query("completed > 0")
    return cells.groupby(["dgp", "effect", "estimator"]).n.agg(sorted).to_dict()


def solved(expr, options, study=WIDE, target=0.8, step=10, **arguments):
    """Solve for n. A coarse step takes few rounds."""
    return sk.solve(study, expr, along="n", target=target, step=step, **arguments, **options)


@pytest.mark.slow
def test_each_curve_runs_only_what_it_would_alone(options):
    both = solved(lambda s: power(s).sel(effect=[0.25, 0.5], **ONE), options)
    expected = {}
    for effect in (0.25, 0.5):
        study = dataclasses.replace(
            WIDE,
            grid={"n": [20, 40], "effect": [effect]},
            dgp={"a": shifted},
            estimators={"full": full},
        )
        alone = solved(power, options, study)
        assert both.value.sel(effect=effect).item() == alone.value.item()
        expected |= computed(alone)
    assert computed(both) == expected


def test_a_reference_cell_is_run_at_its_one_level(options):
    def advantage(s):
        return power(s).sel(effect=0.25, **ONE) - power(s).sel(effect=0.5, n=20, **ONE)

    found = solved(advantage, options, target=0)
    assert abs(found.value - 80) < 3 * found.mcse
    assert computed(found).keys() == {("a", 0.25, "full"), ("a", 0.5, "full")}
    assert computed(found)["a", 0.5, "full"] == [20]


@pytest.mark.slow
def test_a_cell_that_only_later_levels_bring_in_is_run(options):
    def switching(s):
        of_effect = power(s).sel(**ONE)
        return xr.where(s.n > 50, of_effect.sel(effect=0.25), of_effect.sel(effect=0))

    found = solved(switching, options)
    assert abs(found.value - (Z / 0.25) ** 2) < 3 * found.mcse


def test_until_may_name_a_metric_of_cells_that_the_expression_lacks(options):
    rule = sk.until(mcse={"rejection_rate": 0.02, "model_se": 1}, start=256, limit=1024)
    found = solved(lambda s: power(s).sel(effect=0.5, **ONE), options, replicates=rule)
    assert abs(found.value - (Z / 0.5) ** 2) < 3 * found.mcse
    assert computed(found)["b", 0, "halved"] == [20, 40]


def test_where_and_failures_leave_other_curves_alone(options):
    def fragile(rng, n, effect):
        if effect == 0:
            raise ValueError("no effect")
        return {"area": n * effect + rng.normal()}

    grid = {"n": [10, 20], "effect": [0, 0.5, 1]}
    study = sk.Study("gaps", grid=grid, dgp=fragile, where=lambda effect: effect < 1, replicates=30)
    found = solved(lambda s: s.area, options, study, target=12.75, step=2)
    np.testing.assert_array_equal(found.size, [np.nan, 26, np.nan])


@pytest.mark.parametrize(
    ("arguments", "size"),
    [
        ({"step": None}, 17),
        ({"step": 2}, 18),
        ({"step": 5, "met": "below"}, 15),
        ({"step": 0.4}, 16.8),
    ],
)
def test_levels_and_the_size_are_multiples_of_the_step(arguments, size, options):
    study = sk.Study("exact", grid={"n": [7]}, dgp=lambda n: {"width": n**-0.5}, replicates=30)
    found = solved(lambda s: s.width, options, study, target=16.5**-0.5, **arguments)
    assert found.size.item() == size
    assert repr(found).endswith(f"; use {size}")
    steps = found.results.summary.n.values / (arguments["step"] or 1)
    np.testing.assert_allclose(steps, steps.round())


@pytest.mark.slow
def test_a_design_table_is_solved_for_each_combination_of_its_other_factors(options):
    rows = pd.DataFrame({"n": [100, 20, 20], "effect": [0.25, 0.5, 0]}, index=[*"ABC"])
    study = dataclasses.replace(WIDE, grid=rows)
    found = solved(lambda s: power(s).sel(effect=[0.25, 0.5], **ONE), options, study)
    crossed = dataclasses.replace(WIDE, grid={"n": [20], "effect": [0.5]})
    expected = solved(lambda s: power(s).sel(effect=0.5, **ONE), options, crossed)
    assert found.value.sel(effect=0.5).item() == expected.value.item()
    assert abs(found.value.sel(effect=0.25) - (Z / 0.25) ** 2) < 3 * found.mcse.sel(effect=0.25)
    assert computed(found).keys() == {("a", 0.25, "full"), ("a", 0.5, "full")}
    assert found.results.summary.sel(scenario="A").n == 100
    assert " at effect=0.5; use " in repr(found)

    one = solved(lambda s: power(s).sel(effect=0.5, **ONE), options, study)
    assert one.value.item() == expected.value.item()


def test_a_mean_over_rows_has_all_of_them_at_the_tables_own_levels(options):
    rows = pd.DataFrame({"n": [10, 20], "slope": [1, 3]})
    study = sk.Study("mean", grid=rows, dgp=lambda n, slope: {"area": n * slope}, replicates=30)
    found = solved(lambda s: s.area.groupby("n").mean(), options, study, target=50)
    assert found.size == 30  # The mean is 2n, though the table's own rows give 10 and 60.


@pytest.mark.slow
def test_paired_levels_give_the_error_of_one_level_from_fewer_of_them():
    grid = {"n": [25], "effect": [0.4, 0.6]}
    apart = dataclasses.replace(STUDY, grid=grid, replicates=2000)
    paired = dataclasses.replace(apart, dgp=sk.DGP(z_test, common="effect"))
    options = {"along": "effect", "target": 0.8, "root": None, "workers": 0, "progress": False}
    found, unpaired = (sk.solve(study, power, **options) for study in (paired, apart))
    # The crossing is then a sample quantile of the noise, whose error is known.
    density = np.exp(-(special.ndtri(0.8) ** 2) / 2) / np.sqrt(2 * np.pi)
    error = np.sqrt(0.8 * 0.2 / 2000) / density / 5
    assert found.mcse.item() == pytest.approx(error, rel=0.3)
    assert abs(found.value.item() - Z / 5) < 3 * error
    assert found.results.summary.effect.size < unpaired.results.summary.effect.size


def test_floats_that_are_whole_by_chance_do_not_keep_the_search_from_the_crossing():
    def cube(rng, effect):
        return {"volume": effect**3 + rng.normal()}

    def found(levels, **options):
        study = sk.Study("cube", grid={"effect": levels}, dgp=cube, replicates=100)
        options |= {"along": "effect", "target": 2.5**3, "root": None, "workers": 0}
        return sk.solve(study, "volume", progress=False, **options)

    between = found([2.0, 3.0])
    assert abs(between.value - 2.5) < 3 * between.mcse < 0.02
    assert found([2.0, 3.0], integer=True).size == found([2, 3]).size == 3
