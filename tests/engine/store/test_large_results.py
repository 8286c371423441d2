import warnings

import numpy as np
import toys
from toys import assert_same, run

import simkit as sk
from simkit._engine.store import journal


def test_a_piece_that_is_too_large_for_a_row_is_stored_in_several(tmp_path, monkeypatch):
    def wide(x):
        if x[0] > 1:
            warnings.warn("large", stacklevel=1)
        return x[0] * np.arange(50)

    study = toys.study(estimators={"e": wide}, replicates=300)
    whole = run(study, tmp_path / "a")
    monkeypatch.setattr(journal, "_ROW_BYTES", 3000)
    parts = run(study, tmp_path / "b")
    assert_same(whole, parts)
    assert parts.failures["count"].tolist() == whole.failures["count"].tolist()
    with journal.open_journal(tmp_path / "b/toy") as stored:
        lengths = [row.stop - row.start for rows in stored.stored_pieces().values() for row in rows]
    assert max(lengths) * 50 * 8 <= 2 * 3000


def test_pruning_needs_little_room_on_the_disk(tmp_path):
    for shift in (0, 1):
        dgp = lambda rng, shift=shift: rng.normal(shift, size=100)  # noqa: E731
        kept = run(sk.Study("s", grid={}, dgp=dgp, replicates=10_000), tmp_path)
    path, sizes = tmp_path / "s/journal.sqlite", []
    before, rollback = path.stat().st_size, path.with_name("journal.sqlite-journal")
    with journal.open_journal(tmp_path / "s") as stored:
        # This leaves the rollback file at the largest size that any step has needed.
        stored._db.execute("PRAGMA journal_mode = PERSIST")
        stored._db.set_trace_callback(
            lambda _: (
                sizes.append(path.stat().st_size + rollback.stat().st_size)
                if rollback.exists()
                else None
            )
        )
        stored.delete([min(stored.stored_pieces())])
    assert max(sizes) < before + 1_000_000
    assert path.stat().st_size < 0.55 * before
    (tmp_path / "s/results.json").unlink()
    assert_same(kept, sk.load(tmp_path / "s"))
