"""Code that writes files is told from code that only reads them."""

import pickle
import subprocess
from pathlib import Path

import numpy as np
import pytest
import toys

from simkit._engine.checks.file_writing import may_write_files
from simkit._engine.plan.plan import Plan


@pytest.mark.parametrize(
    ("estimator", "writes"),
    [
        (lambda x: np.save("table.npy", x), True),
        (lambda x: Path("table.txt").write_text(str(x)), True),
        (lambda x: print(x, file=Path("log.txt").open("a")), False),  # noqa: SIM115
        (lambda x: Path("rows").exists() or print(x, file=Path("rows").open("a")), True),  # noqa: SIM115
        (lambda x: print(x, file=Path("input.txt").open("w")), True),  # noqa: SIM115
        (lambda x: subprocess.run(["fit", str(x)], check=True), True),
        (lambda x: np.load("table.npy") + x, False),
        (lambda x: pickle.load(Path("model.pkl").open("rb"))(x), False),  # noqa: SIM115
        (lambda x: {"w": x.mean()}, False),
    ],
)
def test_the_words_of_an_estimator_show_whether_it_writes(estimator, writes):
    assert may_write_files(Plan(toys.study(estimators={"e": estimator}))) is writes
