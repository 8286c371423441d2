import pytest
from shown import STUDY, results_of

import simkit as sk
from simkit import figures


@pytest.fixture
def results():
    return results_of(STUDY)


def test_claim_shows_the_intervals_of_the_verdict_against_the_margin(results):
    (ax,) = figures.claim(results, "control").axes
    shown = sorted(tuple(s[:, 0]) for each in ax.collections for s in each.get_segments())
    cells = results.contrasts.query("claim == 'control'")
    assert shown == sorted(zip(cells.lower, cells.upper, strict=True))
    assert ax.patches[0].get_x() == -0.1
    with pytest.raises(sk.StudyError, match="Did you mean 'control'"):
        figures.claim(results, "contol")
