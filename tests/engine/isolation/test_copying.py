"""Tables stay apart with or without the copy-on-write of pandas 3."""

import pandas as pd
import pytest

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
