"""The marked values behind `evaluate`, and what is read from them."""

import itertools

import numpy as np
import pytest
from made_records import make_results, normal

import simkit as sk
from simkit._analysis.expressions import marking
from simkit._analysis.expressions.evaluating import on_variants, variants_for
from simkit._analysis.expressions.layout import Layout
from simkit._analysis.expressions.linear import inherited
from simkit._analysis.expressions.probes import InCells, OfKind
from simkit._analysis.expressions.reading import Reading
from simkit._analysis.uncertainty.halves import MEMBERS

X = normal(3, 400)
HIT = 1.0 * (X > 0)


@pytest.fixture(scope="module")
def results():
    """Estimator a is complete, b has 100 replicates, and c has a failure."""
    status = np.zeros(X.shape)
    status[1, 100:] = sk.Status.ABSENT
    status[2, 7] = sk.Status.ERROR
    outputs = {"estimate": X, "hit": HIT, "loss": 1 / np.random.default_rng(0).random(X.shape)}
    return make_results(outputs, {"estimator": ["a", "b", "c"]}, status=status, truth=0.0)


def read(results, expression):
    variants = variants_for(results.internals.variants, expression)
    by_variant = on_variants(expression, variants, "It")
    return Reading(by_variant.values.reshape(variants.layout.size, -1), variants)


@pytest.mark.parametrize("with_limits", [False, True])
def test_every_variant_has_exactly_one_name(with_limits):
    layout = Layout(
        patterns=4,
        with_limits=with_limits,
        shifts=5,
        probes=(InCells.ANY, OfKind.SQUARES),
        with_unpaired=True,
    )
    *fields, probed = layout.positions()
    assert np.hstack([*fields, *probed.values()]).tolist() == list(range(layout.size))


def test_any_two_elements_move_together_in_one_pattern_and_apart_in_another():
    taking_part = marking.patterns(np.arange(13), marking.pattern_count(13))
    assert taking_part[0].all()
    for first, second in itertools.combinations(taking_part.T, 2):
        assert (first != second).any()


@pytest.mark.parametrize(
    "expression", [lambda s: s.estimate, lambda replicates: replicates.estimate.mean("replicate")]
)
def test_the_halves_are_the_expression_on_each_half_sample(results, expression):
    expected = [X[0, np.tile(members, 4)].mean() for members in MEMBERS]
    np.testing.assert_allclose(read(results, expression).by_variant.halves[:, 0], expected)


@pytest.mark.parametrize(
    ("expression", "probe", "expected"),
    [
        (lambda s: s.mse, InCells.FAILED, [False, False, True]),
        (lambda s: s.mse.min("estimator"), InCells.FAILED, [True]),
        (lambda s: s.mse.max(), InCells.FAILED, [True]),
        (lambda s: s.mse[0] - s.mse[1], InCells.FAILED, [False]),
        (lambda s: s.failure_rate, InCells.FAILED, [False] * 3),
        (lambda replicates: replicates.hit.mean("replicate"), InCells.FAILED, [False, False, True]),
        (lambda s: s.mse, InCells.PENDING, [False] * 3),
        (lambda s: s.truth, InCells.ANY, [False]),
        (lambda s: s.mse[0] - s.mse[1], InCells.ANY, [True]),
        (lambda s: s.hit[0], OfKind.PROPORTION, [True]),
        (lambda s: s.hit[0], OfKind.UNBOUNDED, [False]),
        (lambda s: s.hit[0] + s.bias[0], OfKind.UNBOUNDED, [True]),
        (lambda s: s.bias[0], OfKind.SQUARES, [False]),
        (lambda s: s.rmse[0], OfKind.SQUARES, [True]),
        (lambda s: s.loss[0], OfKind.ENDLESS_TAIL, [True]),
        (lambda s: s.bias[0], OfKind.ENDLESS_TAIL, [False]),
    ],
)
def test_a_probe_changes_just_what_uses_its_elements(results, expression, probe, expected):
    assert read(results, expression).depends_on(probe).tolist() == expected


def test_the_count_is_that_of_the_shortest_cell_used(results):
    assert read(results, lambda s: s.bias - s.bias[0]).replicate_count().tolist() == [399, 100, 399]


def test_a_step_is_one_event_carried_through_the_expression(results):
    assert read(results, lambda s: 100 * s.hit[0]).step() == pytest.approx([100 / 400])
    assert read(results, lambda s: s.bias[0]).step() == [0]


def test_a_tail_is_endless_on_its_own_side(results):
    reading = read(results, lambda s: 5 - s.loss[0])
    assert reading.extent(reading.by_variant.tails).ravel().tolist() == [np.inf, 0]


def test_the_identifying_variants_find_what_is_linear_in_one_element(results):
    with np.errstate(all="ignore"):
        linear = inherited(read(results, lambda s: 1 - 3 * s.mse), 0.05)
        curved = inherited(read(results, lambda s: s.mse**2), 0.05)
        of_two = inherited(read(results, lambda s: s.mse + s.bias), 0.05)
    np.testing.assert_allclose(linear.mcse, 3 * results.summary.mse_mcse)
    assert np.isnan([curved.mcse, of_two.mcse]).all()
