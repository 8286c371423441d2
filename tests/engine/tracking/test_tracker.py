import os
from pathlib import Path

import pytest

from simkit._engine.tracking.reads import TrackingHints
from simkit._engine.tracking.tracker import Tracker

CALL = object()


@pytest.fixture
def tracker(tmp_path, monkeypatch):
    """A tracker of one component, "reader", which could keep what it reads."""
    monkeypatch.chdir(tmp_path)
    Path("data.txt").write_text("1")
    tracker = Tracker(TrackingHints(keepers={"reader": frozenset({"reader"})}, named_files={}))
    with tracker.active():
        yield tracker


def inputs_of_a_round(tracker, function):
    tracker.begin("reader", CALL)
    function()
    tracker.end()
    return {input_.name for input_, _ in tracker.states(tracker.take_reads(), ["reader"])}


def test_files_and_variables_are_seen_only_within_a_round(tracker):
    os.environ.get("OUTSIDE")
    assert inputs_of_a_round(tracker, lambda: os.environ.get("INSIDE")) == {"INSIDE"}
    assert "data.txt" in inputs_of_a_round(tracker, Path("./data.txt").read_text)


def test_a_file_that_was_read_once_may_be_cached_and_counts_for_later_rounds(tracker):
    inputs_of_a_round(tracker, Path("data.txt").read_text)
    assert inputs_of_a_round(tracker, lambda: None) == {"data.txt"}


def test_a_file_that_one_call_reads_in_every_round_is_not_cached(tracker):
    inputs_of_a_round(tracker, Path("data.txt").read_text)
    inputs_of_a_round(tracker, Path("data.txt").read_text)
    assert inputs_of_a_round(tracker, lambda: None) == set()


def test_a_file_that_is_written_again_and_again_is_no_input(tracker):
    def through_a_file():
        for text in "ab":
            Path("scratch.txt").write_text(text)
            Path("scratch.txt").read_text()

    assert inputs_of_a_round(tracker, through_a_file) == set()
