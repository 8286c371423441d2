"""The graph says what each series depends on. Each factor here is named for its one user."""

import pytest

import simkit as sk
from simkit._engine.plan.program import compile_study


def setup(of_setup):
    return 0


def draw(rng, of_draw):
    return 0


def truth(of_truth):
    return 0


def oracle(data, of_oracle, estimator):
    return 0


def estimator(x, of_estimator):
    return 0


def score(estimate, oracle, bound, of_score):
    return {"error": 0}


def program_of(draw=draw, oracle=oracle, estimator=estimator):
    factors = ("setup", "draw", "truth", "oracle", "estimator", "score")
    dgp = sk.DGP(draw, setup=setup, truth=truth, known={"oracle": oracle, "bound": 1.5})
    grid = {f"of_{name}": [1] for name in factors}
    return compile_study(
        sk.Study("s", grid=grid, dgp=dgp, estimators={"e": estimator}, score=score)
    )


def test_a_stage_depends_on_the_factors_of_all_that_it_takes():
    stages = program_of().stages[""]
    assert stages.draw.factors == {"of_setup", "of_draw"}
    assert stages.exact["truth"].factors == {"of_truth"}
    assert stages.exact["bound"].factors == set()
    assert stages.exact["oracle"].factors == {"of_setup", "of_draw", "of_oracle"}
    assert stages.outputs["e"].factors == stages.exact["oracle"].factors | {
        "of_estimator",
        "of_score",
    }


def test_only_what_follows_the_data_is_computed_for_each_replicate():
    stages = program_of().stages[""]
    fixed = {stage.name for stage in stages.all_stages() if not stage.per_replicate}
    assert fixed == {"setup", "truth", "bound"}
    assert [name for name in stages.exact if stages.is_taken_by_score(name)] == ["oracle", "bound"]


def test_each_stage_comes_after_its_inputs():
    order = program_of().stages[""].all_stages()
    for position, stage in enumerate(order):
        assert set(stage.lineage) <= set(order[: position + 1])


def test_a_version_lists_its_stages_in_the_order_that_stored_results_have():
    program = program_of()
    assert program.titles(program.stages[""].outputs["e"], ()) == (
        "dgp 'draw'",
        "the setup of dgp 'draw'",
        "estimator 'e'",
        "the score",
        "the bound of dgp 'draw'",
        "the oracle of dgp 'draw'",
    )


@pytest.mark.parametrize(
    ("batched", "needs_blocks"),
    [
        ({}, False),
        ({"draw": sk.batched(lambda rng, of_draw, size: 0)}, False),
        ({"estimator": sk.batched(estimator)}, True),
        ({"oracle": sk.batched(oracle)}, True),
    ],
)
def test_a_batched_stage_after_the_draw_needs_whole_blocks(batched, needs_blocks):
    assert program_of(**batched).stages[""].outputs["e"].needs_blocks is needs_blocks
