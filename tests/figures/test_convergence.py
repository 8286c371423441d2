import dataclasses

import pytest
from shown import ARRAYS, STUDY, drawn, results_of, run

import simkit as sk
from simkit import figures

CELL = {"n": 16, "weight": 0.9, "estimator": "shrunk"}


@pytest.fixture
def results():
    return results_of(STUDY)


def test_convergence_passes_through_the_results_of_shorter_runs(results):
    select = {"n": 16, "weight": 0.9}
    counts, values = drawn(figures.convergence(results, "rmse", select=select).axes[0], "shrunk")
    assert (counts[-1], values[-1]) == (200, pytest.approx(results.summary.rmse.sel(CELL).item()))
    shorter = run(dataclasses.replace(STUDY, replicates=int(counts[5])))
    assert values[5] == pytest.approx(shorter.summary.rmse.sel(CELL).item())
    with pytest.raises(sk.StudyError, match="'worst' is the study's own function"):
        figures.convergence(results_of(ARRAYS), "worst")
