import signal
import sqlite3
from contextlib import closing

import pytest
import toys
from toys import assert_same, run

import simkit as sk
from simkit._engine.running import checking
from simkit._engine.store.lock import locked


@pytest.fixture
def journal(tmp_path):
    run(toys.study(replicates=5000), tmp_path)
    return tmp_path / "toy" / "journal.sqlite"


def newer(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 99")


def flipped(path):
    with closing(sqlite3.connect(path)) as connection:
        query = "SELECT data FROM blocks ORDER BY length(data) DESC"
        values = connection.execute(query).fetchone()[0][-4000:-3984]
    path.write_bytes(path.read_bytes().replace(values, values[::-1]))


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (newer, "format 99, written by a newer simkit"),
        (flipped, "fails its checksum. It is damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:70_000]), "It is damaged"),
        (lambda path: path.write_text("not a database" * 100), "It is damaged"),
    ],
)
def test_a_bad_journal_is_named_and_left_alone(journal, harm, message):
    harm(journal)
    before = journal.read_bytes()
    with pytest.raises(sk.RunError, match=message):
        run(toys.study(replicates=5000), journal.parent.parent)
    if harm is not flipped:  # That is found only after the run has added its manifest.
        assert journal.read_bytes() == before


def test_a_second_run_is_refused(journal):
    with locked(journal.parent), pytest.raises(sk.RunError, match="Another run"):
        run(toys.study(), journal.parent.parent)


def test_a_root_that_cannot_be_written_is_named(journal):
    reason = "" if toys.WINDOWS else "Not a directory"  # Windows words it in the user's language.
    with pytest.raises(sk.RunError, match=f"Cannot write to .*toy: {reason}"):
        run(toys.study(), journal)


@pytest.mark.parametrize(("limit", "message"), [(300_000, "disk"), (1_000_000, "exports")])
@pytest.mark.processes
@toys.not_on_windows("Windows has no limit on the size of a process's files.")
def test_a_full_disk_loses_nothing(tmp_path, limit, message):
    """A limit on file size fails writes as a full disk does, at the journal or at the exports."""
    import resource

    toys.write(
        tmp_path / "s.py",
        """
        import simkit as sk
        study = sk.Study("s", grid={"k": range(9)}, dgp=lambda rng: rng.random(), replicates=100,
                         metrics={"k2": lambda k: k})
        """,
    )

    def limited():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    def command(replicates, **options):
        arguments = "run", "s.py", "--workers", 0, "--no-report", "--replicates", replicates
        process = toys.start(*arguments, cwd=tmp_path, **options)
        return process.communicate()[0], process.returncode

    command(100)
    before = sk.load(tmp_path / "outputs/s").replicates.estimate
    said, code = command(40_000, preexec_fn=limited)
    assert (code, "Traceback" in said) == (3, False), said
    assert message in said
    assert sk.load(tmp_path / "outputs/s").replicates.estimate[:, :100].equals(before)


def test_exports_open_without_the_journal(journal):
    results = sk.load(journal.parent)
    journal.unlink()
    assert_same(results, sk.load(journal.parent))
    with pytest.raises(FileNotFoundError, match="holds no simkit results"):
        sk.load(journal.parent / "nothing")


def test_quick_work_is_committed_even_if_the_run_then_fails(tmp_path, monkeypatch):
    def interrupt(_run):
        raise KeyboardInterrupt

    monkeypatch.setattr(checking, "confirm", interrupt)
    with pytest.raises(KeyboardInterrupt):
        run(toys.study(replicates=20), tmp_path)
    assert (sk.load(tmp_path / "toy").summary.completed == 20).all()


def test_results_are_written_through_to_the_disk(tmp_path, monkeypatch):
    settings = []
    monkeypatch.setattr(
        checking,
        "confirm",
        lambda run: settings.extend(run.journal._db.execute("PRAGMA synchronous").fetchone()),
    )
    run(toys.study(replicates=20), tmp_path)
    assert settings == [2]  # FULL.
