"""The command draws figures again whenever they could come out otherwise, and only then."""

import time

import pytest
import toys

import simkit as sk
from simkit._cli import running
from simkit._report import drawing, drawn_from

STUDY = '''
    import os
    import numpy as np
    from matplotlib.figure import Figure
    from xarray import load_dataset as fetch
    import simkit as sk

    HEIGHT = float(os.environ.get("HEIGHT", 1))

    def picture(results):
        """A caption."""
        return Figure(figsize=(WIDTH, HEIGHT))

    study = sk.Study("s", grid={"n": [3]}, dgp=lambda rng, n: {"x": rng.random()}, replicates=5,
                     figures=[picture])
'''


@pytest.fixture
def draws(simkit, tmp_path, monkeypatch):
    """Write the study and run the command. Return whether that has drawn anything."""
    calls, draw_all = [], drawing.draw_all
    monkeypatch.setattr(drawing, "draw_all", lambda *given: calls.append(1) or draw_all(*given))
    # The modules of the tests would count as the user's files too.
    users_files = drawn_from._users_files
    monkeypatch.setattr(
        drawn_from, "_users_files", lambda: [f for f in users_files() if tmp_path in f.parents]
    )

    def run(source, *options):
        calls.clear()
        toys.write(tmp_path / "s.py", source)
        monkeypatch.setattr(drawn_from, "_started_at", time.time())  # As in a new process.
        assert simkit("run", "s.py", "--workers", 0, *options).exit_code == 0
        return bool(calls)

    return run


@pytest.mark.slow
def test_figures_are_kept_until_anything_behind_them_changes(draws, tmp_path, monkeypatch):
    source, folder = STUDY.replace("WIDTH", "1"), tmp_path / "outputs/s"
    assert draws(source)
    (folder / "report.html").unlink()
    assert not draws(source)
    page = (folder / "report.html").read_text()
    assert "A caption." in page
    assert sk.load(folder).about["run_id"] in page

    source = source.replace("A caption.", "Other words.")
    assert draws(source)
    monkeypatch.setenv("HEIGHT", "2")
    assert draws(source)
    (tmp_path / "matplotlibrc").write_text("lines.linewidth: 4")
    assert draws(source)
    (folder / "figures/picture.pdf").write_text("damaged")
    assert draws(source)
    assert not draws(source)
    assert draws(source, "--replicates", 6)


def test_the_figure_of_a_partial_of_a_built_in_is_kept(draws):
    figure = '{"x": functools.partial(sk.figures.lines, y="x", x="n")}'
    source = STUDY.replace("[picture]", figure).replace("import os", "import functools, os")
    assert draws(source)
    assert not draws(source)


def test_a_caption_that_is_computed_is_never_stale(draws, tmp_path, monkeypatch):
    source = STUDY.replace("WIDTH", "1") + '    picture.__doc__ = os.environ["CAPTION"]'
    for caption in ("At five percent.", "At one percent."):
        monkeypatch.setenv("CAPTION", caption)
        draws(source)
        assert caption in (tmp_path / "outputs/s/report.html").read_text()


def test_an_edit_during_a_run_is_drawn_by_the_next(draws, tmp_path, monkeypatch):
    source = STUDY.replace("WIDTH", "1")
    edited, simulate = source + "    LATER = 1", running.simulate

    def simulate_and_edit(*arguments, **options):
        results = simulate(*arguments, **options)
        toys.write(tmp_path / "s.py", edited)
        return results

    with monkeypatch.context() as patch:
        patch.setattr(running, "simulate", simulate_and_edit)
        assert draws(source)
    assert draws(edited)


def test_figures_are_always_drawn_if_a_file_sets_up_a_library(draws):
    source = STUDY.replace("WIDTH", "1") + "    np.set_printoptions()"
    assert draws(source)
    assert draws(source)


@pytest.mark.parametrize(
    "width",
    [
        'np.genfromtxt("width.txt").item()',
        'int(os.getenv("WIDTH", 1))',
        "len(results.about)",
        "len(picture.__doc__)",
        "1 if fetch else 1",
        "1 / 0",
    ],
)
def test_a_figure_that_looks_outside_or_fails_is_always_drawn(draws, tmp_path, width):
    (tmp_path / "width.txt").write_text("1")
    source = STUDY.replace("(WIDTH,", f"(min({width}, 2),")
    assert draws(source)
    assert draws(source)
