import numpy as np
import pytest
from toys import run

import simkit as sk


def one_block(draw, root):
    study = sk.Study(
        "s",
        grid={"sd": [0, 1]},
        dgp=sk.batched(draw),
        estimators={"mean": sk.batched(lambda data: data["y"].mean(axis=1))},
        claims=[sk.claims.less_than("small", lambda s: s.estimate, 10)],
        replicates=200,
    )
    return run(study, root)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, sd, size: {"y": rng.normal(0, sd) + rng.normal(size=(size, 5))},
        lambda rng, sd, size: {"y": rng.lognormal(0, sd) * rng.normal(size=(size, 5))},
    ],
)
def test_a_single_block_that_shares_a_draw_has_no_error_and_no_verdict(draw, tmp_path):
    results = one_block(draw, tmp_path)
    assert results.summary.estimate_mcse.isnull().all()
    assert results.verdicts.verdict.tolist() == ["inconclusive"]
    (tmp_path / "s/results.json").unlink()
    assert sk.load(tmp_path / "s").summary.estimate_mcse.isnull().all()


def test_a_single_block_of_independent_replicates_keeps_its_error(tmp_path):
    def draw(rng, sd, size):
        seeded = np.random.default_rng(rng.integers(2**32))
        fixed = {"x": np.ones((size, 2)), "group": np.full(size, "a")}
        return fixed | {"y": sd * seeded.normal(size=(size, 4))}

    results = one_block(draw, tmp_path)
    assert results.summary.estimate_mcse.sel(sd=1) == pytest.approx(0.5 / 200**0.5, rel=0.2)
