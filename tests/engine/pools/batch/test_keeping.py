"""The rules for replacing jobs, on a batch system and a clock that exist only in memory."""

import pytest

import simkit as sk
from simkit._engine.pools.batch.keeping import Jobs
from simkit._engine.pools.batch.logs import JobLog
from simkit._engine.pools.batch.system import Job, RefusedError


class System:
    """A job's id and name are both its number, from 0."""

    def __init__(self, folder, count):
        self.folder = folder
        self.refuses = False
        self.tries = 0
        self.accepted, self.cancelled, self.warnings = [], [], []
        self.workers = set()
        self.listing = None
        self.listings = 0
        self.now = 0
        self.jobs = Jobs(self, count, self.warnings.append)

    def submit(self):
        self.tries += 1
        if self.refuses:
            raise RefusedError("over the limit")
        name = str(len(self.accepted))
        self.accepted.append(name)
        return Job(name, name, JobLog(self.folder / name), handle=None)

    def cancel(self, job):
        self.cancelled.append(job.id)

    def listed(self):
        self.listings += 1
        return self.listing

    def connected(self):
        return self.workers

    def end(self, name):
        (self.folder / name).write_text("no such module\nThe job ended with exit status 1.\n")

    def wait(self, seconds):
        for _ in range(seconds):
            while self.jobs.submit_one(self.now):
                pass
            self.now += 1
            self.jobs.remove_ended(self.now)


def test_a_job_may_wait_in_the_queue_for_any_time_and_is_seldom_asked_about(tmp_path):
    system = System(tmp_path, 2)
    system.listing = {"0": True}  # The other is on a server that the list leaves out.
    system.wait(3000)
    assert (system.accepted, system.cancelled, system.warnings) == (["0", "1"], [], [])
    assert system.listings == 100


def test_a_job_is_replaced_once_its_workers_have_come_and_stayed_away(tmp_path):
    system = System(tmp_path, 2)
    system.workers = {"0"}
    system.wait(100)
    system.workers = set()
    system.wait(29)
    assert system.cancelled == []
    system.wait(100)
    assert (system.accepted, system.cancelled, system.warnings) == (["0", "1", "2"], ["0"], [])


def test_refused_replacements_are_reported_once_and_made_later(tmp_path):
    system = System(tmp_path, 2)
    system.workers = {"0", "1"}
    system.wait(1)
    system.refuses, system.workers = True, set()
    system.wait(100)
    assert system.tries == 2 + 4
    (warning,) = system.warnings
    assert "refused a job" in warning
    assert "over the limit" in warning
    system.refuses = False
    system.wait(120)
    assert system.accepted == ["0", "1", "2", "3"]


def test_refusals_end_a_run_only_when_it_has_no_job(tmp_path):
    system = System(tmp_path, 2)
    system.jobs.submit_one(0)
    system.refuses, system.workers = True, {"0"}
    system.wait(5000)
    system.workers = set()
    with pytest.raises(sk.RunError, match=r"has no jobs.*over the limit"):
        system.wait(400)


@pytest.mark.parametrize("listing", [{}, {"0": False}])
def test_a_job_that_is_killed_before_it_connects_is_reported_and_replaced(tmp_path, listing):
    system = System(tmp_path, 1)
    system.listing = {"0": True}
    system.wait(1)
    system.listing = None  # A controller that does not answer says nothing about the job.
    system.wait(100)
    assert system.cancelled == []
    system.listing = listing
    system.wait(35)
    assert (system.accepted, system.cancelled) == (["0", "1"], ["0"])
    (warning,) = system.warnings
    assert warning.startswith("Job 0 ended before a worker connected")


def test_jobs_that_always_die_end_the_run_with_their_last_lines(tmp_path):
    system = System(tmp_path, 2)
    for number in range(20):
        system.end(str(number))
    with pytest.raises(sk.RunError, match=r"(?s)keep ending before.*no such module"):
        system.wait(20)
    assert len(system.accepted) == 6


@pytest.mark.parametrize("workers", [{"0"}, set()])
def test_a_bad_node_does_not_end_a_run_that_has_a_job_working_or_waiting(tmp_path, workers):
    system = System(tmp_path, 2)
    system.workers = workers
    for number in range(1, 20):
        system.end(str(number))
    system.wait(1000)
    assert system.cancelled == list("1234567")  # After 2, 8, 30, 120, 300 and 300 seconds.


def test_deaths_count_only_in_a_row(tmp_path):
    system = System(tmp_path, 1)
    for name in "0134":
        system.end(name)
    system.workers = {"2"}
    system.wait(20)
    system.workers = {"5"}
    system.wait(100)
    assert system.cancelled == list("01234")
