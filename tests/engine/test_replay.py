import sys

import pytest
import toys

import simkit as sk

LEVEL = None


def scaled(x, k):
    return k * x.mean()


def study():
    known = {
        "first": lambda data: data[0],
        "scale": lambda k: k,
        "who": lambda estimator: estimator,
    }
    return toys.study(
        grid={"n": [3, 5], "k": [1, 2]},
        dgp=sk.DGP(toys.normal, truth=0, known=known),
        estimators={"mean": toys.mean, "scaled": scaled},
    )


def test_it_asks_for_the_factor_that_the_data_or_an_output_needs():
    with pytest.raises(sk.StudyError, match="Say which n to replay"):
        sk.replay(study(), k=1)
    with pytest.raises(sk.StudyError, match="Say which k to replay"):
        sk.replay(study(), n=3)


def test_an_exact_value_that_the_given_labels_leave_open_is_left_out():
    one = sk.replay(study(), n=3, estimator="mean")
    assert one.known == {"first": one.data[0], "who": "mean"}
    assert sk.replay(study(), n=3, k=2).known == {"first": one.data[0], "scale": 2}


def test_the_setup_runs_before_a_dgp_that_does_not_name_it(monkeypatch):
    def setup(n):
        global LEVEL
        LEVEL = n

    monkeypatch.setattr(sys.modules[__name__], "LEVEL", None)
    declared = toys.study(dgp=sk.DGP(lambda: {"level": LEVEL}, setup=setup), estimators=None)
    assert sk.replay(declared, n=5).outputs == {"level": 5}
