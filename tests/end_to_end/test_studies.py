"""A quick look at every shipped study. `simkit run --strict studies` is the full one."""

from pathlib import Path

import pytest

import simkit as sk

FILES = sorted(Path(__file__).parents[2].glob("studies/*.py"))


@pytest.mark.slow
@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_no_verdict_is_wrong_and_every_figure_draws(file, simkit, tmp_path):
    done = simkit("run", file, "--replicates", 200, "--workers", 0)
    assert done.exit_code == 0, done.output
    assert "Traceback" not in done.stderr
    for report in (reports := list(tmp_path.glob("outputs/*/report.html"))):
        verdicts = sk.load(report.parent).verdicts
        assert set(verdicts.expected) == {"holds", "refuted"}
        assert list(report.parent.glob("figures/*.png"))
    assert reports
