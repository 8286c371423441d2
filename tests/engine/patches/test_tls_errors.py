"""A broken TLS connection leaves the others of its thread alone."""

import asyncio
from contextlib import suppress

import pytest
from distributed import Security
from distributed.comm import CommClosedError, connect, listen
from tornado.iostream import StreamClosedError

from simkit._engine.patches.tls_errors import keep_tls_errors_apart


async def answer_after_another_connection_broke():
    security, accepted = Security.temporary(), asyncio.Queue()
    as_a_client = security.get_connection_args("client")
    async with listen(
        "tls://127.0.0.1:0", accepted.put, **security.get_listen_args("scheduler")
    ) as listener:
        sound, its_peer = (
            await connect(listener.contact_address, **as_a_client),
            await accepted.get(),
        )
        broken, gone = await connect(listener.contact_address, **as_a_client), await accepted.get()
        gone.abort()
        with suppress(StreamClosedError):
            for _ in range(100):  # Without a pause, so that a write is the first to meet the break.
                broken.stream.write(b"lost").add_done_callback(asyncio.Future.exception)
        with pytest.raises(CommClosedError):
            await broken.read()
        answer, _ = await asyncio.gather(sound.read(), its_peer.write("still here"))
        sound.abort()
        its_peer.abort()
        return answer


def test_a_connection_outlasts_the_break_of_another():
    keep_tls_errors_apart()
    assert asyncio.run(answer_after_another_connection_broke()) == "still here"
