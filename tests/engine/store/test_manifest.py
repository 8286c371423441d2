import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import toys

import simkit as sk
from simkit._engine.plan.plan import LEFT_OUT, Plan
from simkit._engine.running.describing import describe_run
from simkit._engine.store.journal import FILE_NAME, open_journal
from simkit._engine.store.manifest import (
    NO_ENTRY,
    ExactTable,
    Manifest,
    fixed_values,
    series_in,
    slots_of,
    with_other_ids,
)

FORMAT_1 = Path(__file__).parents[2] / "formats/format1/stored/means"


@pytest.fixture(scope="module")
def manifest():
    dgp = sk.DGP(
        toys.normal,
        truth=lambda n: pd.Series([n, 0.5], index=["a", "b"]),
        known={"largest": lambda data: data.max()},
    )
    plan = Plan(toys.study(grid={"n": [3, 4, 5]}, dgp=dgp, where=lambda n: n != 4))
    return describe_run(plan, ids=[11, 12, 13, 14], file="s.py") | {"counts": [20, 40]}


def test_it_comes_back_from_the_journal_as_it_went_in(manifest, tmp_path):
    with open_journal(tmp_path, create=True) as journal:
        assert journal.manifest() is None
        journal.add_manifest(manifest | {"counts": [1, 1]})
        journal.add_manifest(manifest)
    with open_journal(tmp_path) as journal:
        assert journal.manifest() == manifest


def test_it_and_format_1_have_the_keys_of_its_type(manifest, tmp_path):
    shutil.copy(FORMAT_1 / FILE_NAME, tmp_path)
    with open_journal(tmp_path) as journal:
        for stored in (manifest, journal.manifest()):
            assert list(stored) == list(Manifest.__annotations__)
            assert list(stored["exact"]["truth"]) == list(ExactTable.__annotations__)


def test_it_says_where_each_cell_and_exact_value_is(manifest):
    assert manifest["series"] == [11, LEFT_OUT, 13]
    assert manifest["data_cell"] == [0, LEFT_OUT, 1]
    assert manifest["exact"]["largest"]["series"] == [12, NO_ENTRY, 14]
    assert manifest["exact"]["truth"]["entries"] == [0, NO_ENTRY, 1]
    truths = [(output.labels, value.tolist()) for output, value in fixed_values(manifest, "truth")]
    assert truths == [(("a", "b"), [3, 0.5]), (("a", "b"), [5, 0.5])]


def test_other_ids_reach_outputs_and_known_values_and_leave_the_original(manifest):
    assert series_in(with_other_ids(manifest, {11: 21, 14: 24})) == {21, 12, 13, 24}
    assert series_in(manifest) == {11, 12, 13, 14}


def test_cells_that_differ_only_in_other_dimensions_share_a_slot():
    coords = {"n": [3, 4], "estimator": ["a", "b", "c"]}
    np.testing.assert_array_equal(slots_of(coords, ["n"]), [0, 0, 0, 1, 1, 1])
    np.testing.assert_array_equal(slots_of(coords, ["estimator"]), [0, 1, 2, 0, 1, 2])
