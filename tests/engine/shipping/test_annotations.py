"""A study runs whatever its annotations say, and a copy of its program still has them."""

import sys

import pytest
import toys

import simkit as sk

SOURCE = """
    import abc, dataclasses, functools, threading, typing
    import simkit as sk

    LOCAL = threading.local()  # It cannot be pickled, and no annotation may bring it along.

    class Data(typing.NamedTuple):
        x: float
        extra: Unknown = None

    class Options(typing.TypedDict):
        shift: list[Unknown]

    class Base(abc.ABC):
        Number = float
        def fit(self, x: Number) -> Unknown:
            return x + self.shift

    @dataclasses.dataclass
    class Model(Base):
        shift: float
        parent: list[Unknown] = None

    @functools.cache
    def two(unused: Unknown = None):
        return 2

    def draw(n: int) -> Data:
        return Data(n)

    @sk.sweeps("k")
    def fit(data: Unknown, k):
        assert draw.__annotations__ == {"n": int, "return": Data}
        return Model(**Options(shift=two())).fit(data.x) + k
"""


@pytest.mark.parametrize(
    "unknown",
    [
        "Unknown = str",
        pytest.param("", marks=pytest.mark.skipif(sys.version_info < (3, 14), reason="PEP 649")),
        pytest.param(
            "type Unknown = str | list[Unknown]",
            marks=pytest.mark.skipif(sys.version_info < (3, 12), reason="PEP 695"),
        ),
    ],
)
def test_annotated_code_runs_and_is_copied_for_the_checks(tmp_path, unknown):
    path = toys.write(tmp_path / "annotated.py", f"    {unknown}\n{SOURCE}")
    scope = {"__name__": "__main__"}
    exec(compile(path.read_text(), path, "exec"), scope)
    study = toys.study(
        grid={"n": [3], "k": [10]}, dgp=scope["draw"], estimators={"e": scope["fit"]}
    )
    results = sk.run(study, root=tmp_path, workers=0)
    assert (results.replicates.estimate == 3 + 2 + 10).all()
