import pandas as pd
from shown import STUDY, blank, files, report, results_of

import simkit as sk


def test_only_our_own_outdated_figures_are_removed(tmp_path):
    def other():
        return blank()

    other.__name__ = "../x"
    report(tmp_path, blank, other)
    assert len(files(tmp_path)) == 4
    assert not list(tmp_path.glob("x.*"))
    (tmp_path / "figures/mine.png").touch()
    report(tmp_path, blank)
    assert files(tmp_path) == ["blank.pdf", "blank.png", "mine.png"]
    assert not list(tmp_path.rglob("*.tmp"))


def test_without_the_study_its_figures_stay_only_while_they_are_current(tmp_path):
    report(tmp_path, blank)
    assert "A &lt;caption&gt;." in sk.report(results_of(STUDY), folder=tmp_path).read_text("utf-8")
    table = pd.DataFrame({"run": [0, 1], "loss": [1.0, 2.0]})
    sk.report(sk.from_dataframe(table, replicate="run", estimator=None), folder=tmp_path)
    assert files(tmp_path) == ["loss.pdf", "loss.png"]
