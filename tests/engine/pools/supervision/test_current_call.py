import pytest

from simkit._engine.plan.work import Incident
from simkit._engine.pools.supervision.current_call import FILE_BYTES, CallReader, CallWriter
from simkit._engine.pools.supervision.limits import CallClock
from simkit._engine.replicate.incidents import KnownToCrashError
from simkit._spec.record import Status


@pytest.fixture
def ends(tmp_path):
    file = tmp_path / "shared"
    file.write_bytes(bytes(FILE_BYTES))
    return CallWriter(str(file)), CallReader(str(file))


def test_a_call_that_the_supervisor_has_read_is_the_only_one_refused(ends):
    writer, reader = ends
    assert reader.read().call_id is None
    writer.enter("fit", 5)
    writer.known_to_crash = {reader.read().call_id: Incident(Status.CRASH, "it crashed")}
    writer.enter("fit", 6)
    writer.enter("another", 5)
    with pytest.raises(KnownToCrashError):
        writer.enter("fit", 5)
    writer.leave()
    assert reader.read().call_id is None


def test_the_clock_counts_one_call_without_its_pauses(ends):
    writer, reader = ends
    clock = CallClock()

    def a_second_later():
        clock.advance(reader.read(), 1)
        return clock.seconds

    writer.enter("fit", 0)
    assert [a_second_later(), a_second_later()] == [0, 1]
    writer.pause()
    writer.pause()
    writer.resume()
    assert a_second_later() == 1
    writer.resume()
    assert a_second_later() == 2
    writer.enter("fit", 0)
    assert [a_second_later(), a_second_later()] == [0, 1]
    writer.leave()
    assert a_second_later() == 0
