import dataclasses
import functools
import shutil

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import seaborn as sns
from shown import AWKWARD, HEAVY_TAIL, NAMES, STUDY, blank, crossed, files, report, results_of, run

import simkit as sk
from simkit._report import write_index
from simkit._report.html import page

CHROMIUM = shutil.which("chromium")
QUIET = (
    "disable-gpu disable-quic disable-background-networking disable-component-update disable-sync"
)


def broken(results):
    return sk.figures.lines(results, "no_such_metric")


def test_the_report_has_every_part(tmp_path):
    text = report(tmp_path, blank)
    about = results_of(STUDY).about
    for part in (
        "The aim is &lt;i&gt;plain&lt;/i&gt;, with <code>code</code>.",
        "negative control, as expected",
        "UNEXPECTED",
        "A &lt;caption&gt;.",
        "4, 16, 64",
        "<dt>Seed</dt><dd>0</dd>",
        "Computing time",
        f"numpy {about['versions']['numpy']}",
        "Empirical SE",
    ):
        assert part in text
    assert (tmp_path / "figures/blank.pdf").read_bytes().startswith(b"%PDF")
    assert (tmp_path / "figures/blank.png").read_bytes().startswith(b"\x89PNG")


def test_failures_come_with_their_counts_and_a_replay(tmp_path):
    text = report(tmp_path, blank, study=HEAVY_TAIL)
    assert "ValueError: too &lt;large&gt;" in text
    assert f"{results_of(HEAVY_TAIL).summary.failed.sum().item()} replicates of it&#39;s" in text
    assert "sk.replay(study, replicate=" in text


def test_a_figure_that_raises_costs_nothing_else(tmp_path, capsys):
    def forgetful():
        plt.plot([1, 2])

    def unprintable():
        return sk.figures.subplots()[1].set_title(r"$\bad{$")

    text = report(tmp_path, broken, forgetful, unprintable, blank)
    told = capsys.readouterr().err
    assert files(tmp_path) == ["blank.pdf", "blank.png"]
    assert text.count("could not be drawn") == told.count("was not drawn") == 3
    assert f"test_page.py, line {broken.__code__.co_firstlineno + 1}: return sk.figures" in told
    assert "but returned None" in told
    assert "no_such_metric" in text


def test_figure_functions_may_replay_return_grids_or_axes_and_leave_no_trace(tmp_path):
    seen = []

    def axes(replay, results):
        seen.append(replay(replicate=3, n=4, weight=0.5).outputs["mean"]["estimate"])
        results.summary.bias[:] = 777
        sns.set_theme(style="dark")
        return plt.subplots(figsize=(1, 1))[1]

    def grid(height):
        return sns.displot([1.0, 2.0], height=height)

    before, opened = dict(mpl.rcParams), plt.get_fignums()
    text = report(tmp_path, axes, functools.partial(grid, height=1.5))
    assert files(tmp_path) == ["axes.pdf", "axes.png", "grid.pdf", "grid.png"]
    assert seen == [results_of(STUDY).replicates.estimate.values[0, 0, 0, 3]]
    assert ">777" not in text
    assert (dict(mpl.rcParams), plt.get_fignums()) == (before, opened)


def test_heavy_images_are_reduced_in_the_page_but_not_in_their_files(tmp_path, monkeypatch):
    def noise():
        return sk.figures.subplots()[1].imshow(np.random.default_rng(0).random((500, 500)))

    monkeypatch.setattr(page, "_IMAGE_BYTES", 100_000)
    assert len(report(tmp_path, noise)) < 170_000 < (tmp_path / "figures/noise.png").stat().st_size


@pytest.mark.slow
def test_ten_thousand_cells_make_a_short_report_that_says_what_it_left_out(tmp_path):
    text = sk.report(crossed(a=10, b=10, c=-10, by=-10), folder=tmp_path).read_text("utf-8")
    assert len(text) < 10**7
    assert "first 500 of 10,000 rows" in text
    assert "6 of the 10 levels of estimator are shown" in text


def test_a_study_in_which_everything_failed_still_has_a_report(tmp_path):
    results = run(
        dataclasses.replace(HEAVY_TAIL, estimators={"never": lambda x: 1 / 0}, replicates=5)
    )
    text = sk.report(results, folder=tmp_path).read_text("utf-8")
    assert "ZeroDivisionError" in text
    assert "could not be drawn" not in text


def test_mistakes_are_named(tmp_path):
    with pytest.raises(sk.StudyError, match="those of 'means', not of 'fragile'"):
        sk.report(results_of(STUDY), HEAVY_TAIL, folder=tmp_path)
    with pytest.raises(sk.StudyError, match="results must be .* but is a Study"):
        sk.report(STUDY)
    (tmp_path / "file").touch()
    with pytest.raises(sk.RunError, match="Cannot write"):
        report(tmp_path / "file", blank)


def test_names_stay_text_in_spreadsheets(tmp_path):
    results = sk.run(NAMES, root=tmp_path, workers=0, progress=False)
    labels = set(pd.read_csv(results.folder / "summary.csv").estimator)
    assert {label.removeprefix("'") for label in labels} == set(AWKWARD)
    assert not any(label.startswith("=") for label in labels)


@pytest.mark.processes
@pytest.mark.skipif(not CHROMIUM, reason="chromium is not on the PATH")
def test_in_a_browser_the_index_leads_to_a_report_that_needs_nothing_else(tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    results = sk.run(NAMES, root=tmp_path, workers=0, progress=False)
    path = sk.report(results, NAMES)
    shutil.rmtree(results.folder / "figures")
    index, requests, complaints = write_index(tmp_path, [results]), [], []
    with playwright.sync_playwright() as driver:
        flags = [f"--{flag}" for flag in QUIET.split()]
        tab = driver.chromium.launch(executable_path=CHROMIUM, args=flags).new_page()
        tab.on("request", lambda request: requests.append(request.url))
        tab.on("console", lambda message: complaints.append(message.text))
        tab.goto(index.as_uri())
        assert results.verdicts.index[0] in tab.inner_text("main")
        tab.click("h2 a")
        tab.wait_for_load_state()
        assert tab.title() == tab.inner_text("h1") == NAMES.name
        loaded = tab.evaluate("[...document.images].map(i => i.complete && i.naturalWidth > 0)")
        assert loaded == [True] * 3
        assert set(AWKWARD) <= set(tab.locator("td").all_inner_texts())
        assert tab.locator("b, script").count() == 0
        for width in (1200, 360):
            tab.set_viewport_size({"width": width, "height": 800})
            assert tab.evaluate("document.documentElement.scrollWidth") <= width
    assert [url for url in requests if not url.startswith("data:")] == [
        index.as_uri(),
        path.as_uri(),
    ]
    assert not complaints
