import pytest
import toys
from toys import run

import simkit as sk


def broken(*_):
    raise ValueError("broken")


@pytest.mark.parametrize(
    ("changes", "culprits"),
    [
        ({"estimators": {"a": lambda x: broken(), "b": toys.mean}}, ["estimator 'a'"]),
        ({"dgp": lambda n: broken(), "estimators": dict.fromkeys("ab", toys.mean)}, ["the dgp"]),
        ({"dgp": lambda n: broken(), "estimators": None}, ["the dgp"]),
    ],
)
def test_the_one_that_always_fails_is_named_once(tmp_path, capsys, changes, culprits):
    run(toys.study(**changes), tmp_path, progress=False)
    said = capsys.readouterr().err
    blaming = [line for line in said.splitlines() if "failed on every replicate" in line]
    assert blaming == [
        f"toy: {name} failed on every replicate that was tried:" for name in culprits
    ]
    assert 'raise ValueError("broken")' in said


def test_an_error_of_the_dgp_is_not_counted_again_for_a_known_value(tmp_path):
    dgp = sk.DGP(lambda n: broken(), truth=lambda data: data[0])
    assert run(toys.study(dgp=dgp), tmp_path).failures["count"].tolist() == [40]
