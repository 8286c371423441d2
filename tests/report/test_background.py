"""The command writes a report in a fork only where that can make no difference."""

import os
import signal

import dask.threaded
import pytest
import toys

from simkit._cli import running
from simkit._engine.pools.session import Session
from simkit._report.background import BackgroundReport
from simkit._spec import lazy
from simkit._spec.platforms import FORKING_IS_SAFE

pytestmark = [
    pytest.mark.processes,
    pytest.mark.skipif(not FORKING_IS_SAFE, reason="The command never forks here."),
]

STUDIES = """
    from matplotlib.figure import Figure
    import simkit as sk

    def plain(results):
        return Figure(figsize=(1, 1))

    def broken(results):
        return 1 / 0

    def printing(results):
        print("Drawing.")
        return plain(results)

    def replaying(replay):
        return Figure(figsize=(1, 1))

    def of_replicates(results):
        float(results.replicates.x.mean())
        return plain(results)

    studies = [
        sk.Study(name, grid={"n": [3]}, dgp=lambda rng, n: {"x": rng.random()}, replicates=5,
                 figures=[figure])
        for name, figure in FIGURES.items()
    ]
"""


@pytest.fixture
def run(simkit, tmp_path, monkeypatch):
    """Run studies as if on the local cluster. Return the result, and whose reports were forked."""
    forked = []

    def noting(write):
        forked.append(write.args[1].name)
        return BackgroundReport(write)

    monkeypatch.setattr(Session, "holds_kept_cluster", True)
    monkeypatch.setattr(running, "BackgroundReport", noting)

    def run(**figures):
        entries = ", ".join(f"{name!r}: {figure}" for name, figure in figures.items())
        toys.write(tmp_path / "s.py", STUDIES.replace("FIGURES", f"{{{entries}}}"))
        return simkit("run", "s.py", "--workers", 0), forked

    return run


@pytest.mark.slow
def test_only_figures_that_just_compute_are_drawn_in_a_fork(run, tmp_path):
    result, forked = run(a="plain", b="broken", c="printing", d="replaying", e="plain")
    assert result.exit_code == 0
    assert forked == ["b", "e"]
    in_order = ["b: 1 cell", "figure 'broken' was not drawn", "c: 1 cell", "Drawing.", "d: 1 cell"]
    places = [result.output.index(text) for text in in_order]
    assert places == sorted(places)
    for file in ("plain.png", "plain.pdf"):
        here, there = (tmp_path / "outputs" / name / "figures" / file for name in "ae")
        assert here.read_bytes() == there.read_bytes()


def test_a_report_that_a_fork_cannot_write_stops_the_command(run, tmp_path):
    (tmp_path / "outputs/b/report.html").mkdir(parents=True)
    result, forked = run(a="plain", b="plain")
    assert forked == ["b"]
    assert result.exit_code == 3
    assert result.stderr.count("Cannot write") == 1


def test_a_fork_reads_lazy_replicates_without_the_threads_of_its_parent(run, tmp_path, monkeypatch):
    parent = os.getpid()

    def get_async(*arguments, get_async=dask.threaded.get_async, **options):
        assert os.getpid() == parent, "This would wait for ever."
        return get_async(*arguments, **options)

    monkeypatch.setattr(dask.threaded, "get_async", get_async)
    monkeypatch.setattr(lazy, "LAZY_ABOVE_BYTES", 0)
    _, forked = run(a="of_replicates", b="of_replicates")
    assert forked == ["b"]
    assert (tmp_path / "outputs/b/figures/of_replicates.png").exists()


def test_a_report_is_still_awaited_after_one_interruption_of_the_wait(run, monkeypatch):
    finished = []
    finish = BackgroundReport.finish

    def interrupted_once(_report):
        monkeypatch.setattr(BackgroundReport, "wait", lambda _report: None)
        raise KeyboardInterrupt

    monkeypatch.setattr(BackgroundReport, "wait", interrupted_once)
    monkeypatch.setattr(BackgroundReport, "finish", lambda report: finished.append(finish(report)))
    result, forked = run(a="plain", b="plain", c="plain")
    assert (result.exit_code, forked, len(finished)) == (130, ["b"], 1)


@pytest.mark.parametrize(
    ("sent", "writer"), [(signal.SIGINT, "the fork"), (getattr(signal, "SIGKILL", 0), "the parent")]
)
def test_a_report_is_written_despite_a_signal_to_its_fork(tmp_path, sent, writer):
    parent = os.getpid()

    def write():
        is_fork = os.getpid() != parent
        if is_fork:
            os.kill(os.getpid(), sent)
        (tmp_path / "report").write_text("the fork" if is_fork else "the parent")

    BackgroundReport(write).finish()
    assert (tmp_path / "report").read_text() == writer
