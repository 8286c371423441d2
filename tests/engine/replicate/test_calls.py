"""Each precaution is taken once a component is seen to need it, and not before."""

import numpy as np
import pytest
import toys

import simkit as sk
from simkit._engine.plan.components import Component
from simkit._engine.replicate.call import Call
from simkit._engine.replicate.calls import Caller, RedoError
from simkit._spec import roles
from simkit._spec.record import Status


@pytest.fixture
def caller():
    caller = Caller()
    with caller.active():
        yield caller


def call_of(function, role=roles.ESTIMATOR, **arguments):
    return Call(Component("it", function), role, arguments, (1, 2), identity=None)


def test_a_replicate_has_its_own_stream_whatever_runs_beside_it(caller):
    call = call_of(lambda rng: rng.random(), rng=caller.streams.rng)
    together, _ = caller.run(call, range(5))
    alone, _ = caller.run(call, [3])
    assert alone.rows() == [together.row(3)]
    assert len(set(together.rows())) == 5


def test_a_component_that_uses_a_global_generator_is_redone_with_it_seeded(caller):
    call = call_of(lambda: np.random.random())
    with pytest.raises(RedoError):
        caller.run(call, range(3))
    together, _ = caller.run(call, range(3))
    assert caller.run(call, [2])[0].rows() == [together.row(2)]


def test_a_component_that_writes_to_a_shared_array_is_redone_on_copies(caller):
    def add_one(setup):
        setup += 1
        return setup.sum()

    call = call_of(add_one, setup=np.zeros(2))
    with pytest.raises(RedoError):
        caller.run(call, range(3))
    assert caller.run(call, range(3))[0].rows() == [2, 2, 2]


def test_a_dict_that_stops_being_flat_is_redone_with_deep_copies(caller):
    buffer = np.zeros(1)

    def refill(x):
        buffer[0] = x
        return {"value": buffer if x else 0.0}

    call = call_of(refill)
    caller.run(call, [0], first=[0])
    with pytest.raises(RedoError):
        caller.run(call, [1, 2], first=[1, 2])
    results, _ = caller.run(call, [1, 2], first=[1, 2])
    assert [row["value"].item() for row in results.rows()] == [1, 2]


@pytest.mark.parametrize(("role", "prefix"), [(roles.ESTIMATOR, ""), (roles.DRAW, "in it: ")])
def test_an_error_marks_its_replicate_alone_and_says_whose_it_is(caller, role, prefix):
    results, incidents = caller.run(call_of(lambda x: 1 / x, role), range(3), first=[1, 0, 2])
    [(replicate, incident)] = incidents
    assert (results.replicates, replicate, incident.status) == ([0, 2], 1, Status.ERROR)
    assert incident.message == f"{prefix}ZeroDivisionError: division by zero"
    assert incident.in_dgp is (role is roles.DRAW)


def test_dicts_that_are_flat_at_one_level_only_do_not_repeat_a_chunk_for_ever(tmp_path):
    calls = []

    def uneven(x, k):
        calls.append(k)
        if len(calls) > 1000:
            raise sk.StudyError("the chunk is computed again and again")
        return {"estimate": k if k == 1 else np.array(k)}

    study = toys.study(grid={"n": [3], "k": [1, 2]}, estimators={"e": uneven})
    assert toys.run(study, tmp_path).summary.estimate.values.ravel().tolist() == [1, 2]
