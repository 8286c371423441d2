import types

import toys

from simkit._engine.plan.plan import Plan
from simkit._engine.store import origins


def test_a_file_that_many_components_can_reach_is_parsed_once(monkeypatch):
    plan = Plan(toys.study(estimators=dict.fromkeys("abc", toys.mean)))
    lookups = types.SimpleNamespace(members={}, other_module_files={}, sources={"a.py": b"x = 1"})
    for subject in plan.versions.fingerprinted.values():
        subject.lookups = lookups
    parsed = []
    monkeypatch.setattr(origins, "state_of_source", lambda source: parsed.append(source) or "hash")
    origin = origins.Origins(plan).record(0, frozenset())
    assert parsed == [b"x = 1"]
    assert "hash" in dict(origin).values()
