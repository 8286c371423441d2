"""Stored results are known by these hashes, on the oldest and newest Python and pandas alike."""

import linecache
import sys
import textwrap

import pytest

from simkit._engine.fingerprints.fingerprint import Fingerprint

SOURCE = textwrap.dedent("""
    import dataclasses, enum, functools, pathlib, typing
    import numpy as np, pandas as pd

    class Annotated:
        weight: float = 0.5
        def fit(self, x: float) -> float:
            return [f"{self.weight * each:.2f}" for each in x]

    class Inheriting(Annotated):
        def fit(self, x):
            return super().fit(x)

    class Side(enum.Enum):
        UP = 1

    class Decorator:
        def __init__(self, function):
            functools.update_wrapper(self, function)

    @Decorator
    def decorated(x: int):
        return x

    class Pair(typing.NamedTuple):
        first: float = 1

    @dataclasses.dataclass
    class Sample:
        first: float = 1

    PATH = pathlib.PurePosixPath("data/trial.csv")
    TEXT = pd.DataFrame(
        {"arm": ["a", "b", np.nan], "site": pd.Categorical(["u", "v", "u"])}, index=["i", "j", "k"]
    )
""")

FROM_PYTHON_3_11_AND_PANDAS_3 = {
    "Annotated": "523435a8f47e4b21c7572a0edd27f6b3",
    "Inheriting": "341baae93e1e51c5950247a6b2f58f44",
    "Side": "9dd3b55ba4f3467ae99ac09994f75732",
    "decorated": "833236bcbdee187dc2f38ade51c2bea1",
    "PATH": "e58c95a242310c1263dd9b641b2694ae",
    "TEXT": "b3e4943163e33a7ec78e321d19264a5e",
}
OTHER_IN_3_12_AND_3_13 = {"Inheriting", "Side", "decorated", "PATH"}


def digest_of(name, source=SOURCE):
    linecache.cache["<kinds>"] = (len(source), None, source.splitlines(keepends=True), "<kinds>")
    scope = {"__name__": "__main__"}
    exec(compile(source, "<kinds>", "exec"), scope)
    return Fingerprint(scope[name], name).digest


@pytest.mark.parametrize("name", FROM_PYTHON_3_11_AND_PANDAS_3)
def test_an_upgrade_keeps_the_hash(name):
    if name in OTHER_IN_3_12_AND_3_13 and (3, 12) <= sys.version_info < (3, 14):
        pytest.skip("Results have been stored with this Python's own hash.")
    assert digest_of(name) == FROM_PYTHON_3_11_AND_PANDAS_3[name]


@pytest.mark.parametrize("name", ["Annotated", "Pair", "Sample"])
def test_the_annotations_of_a_class_do_not_count(name):
    assert digest_of(name) == digest_of(name, SOURCE.replace(": float", ": float | None"))
