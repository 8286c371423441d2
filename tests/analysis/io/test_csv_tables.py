import numpy as np
import pandas as pd

from simkit._analysis.io.csv_tables import columns_of, write_csv


def test_a_table_is_as_pandas_writes_it(tmp_path):
    table = pd.DataFrame(
        {
            "float": [0.1, -0.0, 0.0, np.nan, -np.inf, 1e-5, 1e16, 1 / 3],
            "whole": np.arange(8) - 2**62,
            "count": pd.array([1, None] * 4, "Int64"),
            "flag": [True, False] * 4,
            'a "text", é': ["a,b", 'say "x"', "two\nlines", "", None, " é", "NA", "a,b"],
        }
    )
    table = pd.concat([table] * 2100).rename_axis("row")  # It is written in two parts.
    write_csv(columns_of(table), "abc", tmp_path / "ours.csv")
    table.assign(run_id="abc").to_csv(tmp_path / "theirs.csv")
    assert (tmp_path / "ours.csv").read_bytes() == (tmp_path / "theirs.csv").read_bytes()
