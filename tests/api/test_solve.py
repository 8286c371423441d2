import dataclasses

import numpy as np
import pytest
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
        ({"expr": lambda s: s.rejection_rate.mean()}, "must keep every level of 'n'"),
    ],
)
def test_what_cannot_be_solved_is_explained(arguments, message, options):
    with pytest.raises(sk.StudyError, match=message):
        sk.solve(STUDY, **({"expr": power, "along": "n", "target": 0.8} | arguments | options))
