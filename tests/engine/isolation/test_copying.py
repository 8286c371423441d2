"""Copies stay apart from their originals, with or without the copy-on-write of pandas 3."""

import numpy as np
import pandas as pd
import pytest
import toys

import simkit as sk
from simkit._engine.isolation.copying import copy, lend, lend_table


def table():
    return pd.DataFrame({"x": [1.0, 2.0], "arm": ["a", None], "site": pd.Categorical(["u", "v"])})


@pytest.mark.parametrize("give", [copy, lend, lend_table])
def test_a_write_to_a_table_or_a_column_stays_with_its_writer(give):
    shared = table()
    frame, column = give(shared), give(shared["x"])
    pd.testing.assert_frame_equal(frame, table())
    frame.iloc[0] = [9.0, "z", "v"]
    frame.index.name = "row"
    column *= 2
    column.iloc[1] = 7.0
    pd.testing.assert_frame_equal(shared, table())


@pytest.mark.parametrize("give", [copy, lend])
def test_a_write_behind_pandas_to_a_small_table_stays_with_its_writer(give):
    shared = table()
    frame = give(shared)
    frame["x"].array[0] = 9.0
    frame["site"].values[0] = "v"
    pd.testing.assert_frame_equal(shared, table())


@pytest.mark.parametrize("give", [copy, lend])
def test_a_column_of_objects_keeps_its_values(give):
    cells = {"large": [2**60 + 1, None], "mixed": [1, 2.5], "pairs": [[1, 2], [3, 4]]}
    frame = pd.DataFrame(cells, index=[7, 7], dtype=object)
    assert repr(give(frame).to_dict("list")) == repr(cells)
    assert repr(give(frame["large"]).tolist()) == repr(cells["large"])


def network(values):
    """Return a dict that each of its nodes refers back to."""
    graph = {"values": values}
    graph["nodes"] = [{"graph": graph, "pair": (graph, number)} for number in range(3)]
    return graph


@pytest.mark.parametrize("give", [copy, lend])
def test_the_copy_of_a_dict_that_holds_itself_holds_the_copy(give):
    original = network(np.ones(2))
    copied = give(original)
    assert copied is not original
    assert all(node["graph"] is node["pair"][0] is copied for node in copied["nodes"])
    assert copied["values"].flags.writeable == (give is copy)


def test_data_and_setups_may_hold_themselves():
    def doubles(data, setup):
        data["values"] *= setup["nodes"][0]["graph"]["values"]
        return data["nodes"][1]["graph"]["values"].mean()

    dgp = sk.DGP(lambda rng, n: network(toys.normal(rng, n)), setup=lambda: network(2.0))
    estimators = {"doubles": doubles, "mean": lambda data: data["values"].mean()}
    found = toys.run(toys.study(dgp=dgp, estimators=estimators), None).replicates.estimate
    assert (found.sel(estimator="doubles") == 2 * found.sel(estimator="mean")).all()


def test_a_chain_too_long_to_copy_is_refused():
    chain = None
    for _ in range(5000):
        chain = {"next": chain}
    with pytest.raises(sk.StudyError, match="a dict is nested too deeply"):
        copy(chain)
