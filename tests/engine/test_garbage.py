import gc

import pytest
import toys

from simkit._engine.garbage import collector_paused, is_frozen, records_spared
from simkit._engine.running import state


def test_a_wide_run_leaves_the_collector_as_it_was_and_on_for_components(monkeypatch):
    gc.unfreeze()  # The command freezes, and may have run in this process.
    monkeypatch.setattr(state, "_SERIES_OF_A_WIDE_STUDY", 1)
    seen = {"seen": lambda x: {"on": gc.isenabled(), "spared": is_frozen()}}
    summary = toys.run(toys.study(estimators=seen, replicates=2), None).summary
    assert (summary.on == 1).all()
    assert (summary.spared == 1).all()
    assert gc.isenabled()
    assert not is_frozen()


def test_the_users_own_settings_are_kept():
    gc.disable()
    gc.freeze()
    try:
        with pytest.raises(ZeroDivisionError), records_spared(), collector_paused():
            _ = 1 / 0
        assert not gc.isenabled()
        assert is_frozen()
    finally:
        gc.unfreeze()
        gc.enable()
