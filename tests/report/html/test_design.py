import dataclasses
import html
import re
import runpy
import typing

import pytest
from shown import STUDY, blank, report, results_of

import simkit as sk
from simkit._report import write_index
from simkit._report.html import verdicts
from simkit._spec.declaring.claim import Relation

FILE = r'''r"""The mean is near $\mu$.

The theorem, from {folder}/notes.txt.
"""
import functools, pandas as pd, simkit as sk

SPREAD, DATA = 2, "{folder}/data.csv"

def normal(rng, n, centre):
    """Normal <data>."""
    return rng.normal(centre, SPREAD, size=n) + 0 * len(DATA)

def large_mean(rng, centre):
    return centre + rng.normal() / 1000

def ordered(x):
    return sorted(x)

def middle(ordered, offset):
    return dict(estimate=ordered[len(ordered) // 2] + offset, se=1.0)

def blank():
    return sk.figures.subplots(figsize=(1, 1))[0]

def declare(name):
    return sk.Study(
        name,
        description=f"The aim of the {{name}}.",
        grid=pd.DataFrame(dict(n=[3, 5, 7], centre=[10, 10, 20])),
        dgp=sk.DGP(normal, truth=sk.simulated(large_mean, repeats=5)),
        steps=dict(ordered=ordered),
        estimators=dict(median=functools.partial(middle, offset=0.25)),
        transform=sk.wald(level=0.9),
        metrics=dict(power=functools.partial(sk.metrics.rejection_rate, alpha=0.01)),
        derived=dict(share=lambda bias, mse: bias**2 / mse),
        figures=[blank],
        labels=dict(n="Size"),
        replicates=20,
    )

first, second = declare("first"), declare("second")
'''


def words_of(page):
    body = page.partition("<body>")[2]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Run two studies of one file, and then remove the file."""
    folder = tmp_path_factory.mktemp("design")
    file = folder / "studies.py"
    file.write_text(FILE.format(folder=folder))
    declared = runpy.run_path(str(file))
    for name in ("first", "second"):
        study = dataclasses.replace(declared[name], seed=1)
        sk.report(sk.run(study, root=folder, workers=0, progress=False), study)
    file.unlink()
    return folder


def page_of(folder, name):
    return sk.report(sk.load(folder / name)).read_text("utf-8")


@pytest.mark.parametrize(("name", "other"), [("first", "second"), ("second", "first")])
def test_each_report_has_the_statement_of_the_file_and_its_own_aim(folder, name, other):
    page = page_of(folder, name)
    assert "<mi>μ</mi>" in page
    assert "The theorem, from" in page
    assert f"The aim of the {name}." in page
    assert f"The aim of the {other}." not in page


def test_the_design_is_in_the_ademp_order_without_the_code_at_hand(folder):
    in_order = [
        "Aims The aim of the first.",
        "Data-generating mechanisms",
        "n (Size) 3, 5, 7",
        "scenario Size centre 0 3 10 1 5 10 2 7 20",
        "Normal <data>.",
        "return rng.normal(centre, SPREAD, size=n)",
        "SPREAD = 2",
        "Estimands truth centre truth 10 ",
        "the mean of 5 repeats",
        "Methods",
        "return sorted(x)",
        "offset=0.25",
        "level=0.9",
        "Performance measures",
        "is 0.01.",
        "lambda bias, mse: bias ** 2 / mse",
        "Replicates 20 Seed 1",
    ]
    rest = words_of(page_of(folder, "first"))
    for part in in_order:
        assert part in rest
        rest = rest.partition(part)[2]


def test_neither_the_report_nor_the_results_name_the_folder(folder):
    assert "data.csv" in page_of(folder, "first")
    for name in ("report.html", "results.json"):
        assert str(folder) not in (folder / "first" / name).read_text("utf-8")


def test_the_index_has_a_picture_a_statement_and_an_aim_for_each_study(folder):
    page = write_index(folder, [sk.load(folder / "first"), sk.load(folder / "second")]).read_text()
    assert page.count('<img src="data:image/') == page.count("The mean is near") == 2
    assert "The aim of the second." in page
    assert "The theorem" not in page


def test_the_words_of_the_study_at_hand_replace_the_stored_ones(tmp_path):
    edited = dataclasses.replace(STUDY, statement="A new theorem.", figures=[blank])
    assert "A new theorem." in sk.report(results_of(STUDY), edited, folder=tmp_path).read_text()


def test_every_cell_of_a_claim_has_both_sides(tmp_path):
    words = words_of(report(tmp_path, blank))
    for n in (4, 16, 64):
        shown = re.search(rf"n={n} (\S+) \((\S+)\) = 0 ", words)
        bias = results_of(STUDY).summary.bias.sel(n=n, estimator="mean", weight=0.5).item()
        assert float(shown[1]) == pytest.approx(bias, abs=float(shown[2]) / 5)


def test_of_too_many_cells_those_that_matter_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(verdicts, "_MOST_CELLS", 3)
    monkeypatch.setattr(verdicts, "_FEWEST_CELLS", 3)
    _, control, _ = verdicts.shown_claims(results_of(STUDY))
    assert [cell.verdict for cell in control.cells] == ["refuted"] * 3
    assert control.verdict.cell in [cell.cell for cell in control.cells]
    assert "3 of the 9 cells" in report(tmp_path, blank)


def test_every_relation_has_a_symbol():
    assert set(verdicts._SYMBOLS) == set(typing.get_args(Relation))


def test_a_reanalysis_does_not_pass_for_its_run(folder, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.setattr("simkit._report.drawing.default_figures", lambda *_: [])
    again = sk.load(folder / "first").reanalyse(
        keep=lambda estimate, truth: estimate > truth, derived={"share": "bias"}
    )
    page = sk.report(again).read_text("utf-8")
    assert "bias ** 2 / mse" not in page
    assert "keep(estimate, truth)" in page
    assert "Excluded" in page


def test_the_design_says_which_dgp_has_common_random_numbers(tmp_path):
    def normal(rng, n, centre):
        return rng.normal(centre, size=n).mean()

    dgps = {"paired": sk.DGP(normal, common="centre"), "apart": normal}
    study = sk.Study("common", grid={"n": [1], "centre": [0, 1]}, dgp=dgps, replicates=4)
    page = report(tmp_path, study=study)
    assert page.count("common random numbers") == 1
    assert "all levels of <code>centre</code>" in page
