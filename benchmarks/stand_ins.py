"""Stand-ins for dask workers, light enough for a thousand to live in one process.

``python stand_ins.py SCHEDULER COUNT SECONDS`` runs them until its input is closed, and then prints
when each of their tasks began and ended. Each has its own port and connection, and takes tasks,
gives them up to others, sends heartbeats and serves results as a worker does. It runs no component:
it waits for so many seconds a replicate, and gives 0.5 for each.
"""

import asyncio
import json
import os
import pickle
import sys
import time

import numpy as np
from distributed.core import ConnectionPool, Server, Status, connect
from distributed.protocol import to_serialize
from distributed.versions import get_versions

from simkit._engine.plan.work import Output, Piece
from simkit._engine.pools import worker
from simkit._engine.pools.sealed import SealedOutcome, seal

ESTIMATE = 0.5
VERSIONS = get_versions()
NO_METRICS = {
    "bandwidth": {"total": 1e8, "workers": {}, "types": {}},
    "digests_total_since_heartbeat": {},
    "memory": 0,
    "managed_bytes": 0,
    "spilled_bytes": {"memory": 0, "disk": 0},
}


def pieces_of(task, seconds):
    """Return what a worker would, if each replicate took some seconds."""
    pieces = []
    for work in task.works:
        count = work.stop - work.start
        status, values = np.zeros(count, np.int8), (np.full(count, ESTIMATE),)
        outputs = (Output("estimate", (), None),)
        (series,) = work.series
        pieces.append(
            Piece(series.number, work.start, status, outputs, values, {}, count * seconds, work.tag)
        )
    return pieces


class StandIn:
    """One worker with one thread."""

    def __init__(self, scheduler, seconds, busy_spans):
        self._scheduler = scheduler
        self._seconds = seconds
        self._busy_spans = busy_spans
        self._waiting = {}
        self._has_a_task = asyncio.Event()
        self._results = {}

    async def join(self):
        server = Server({"get_data": self._give_results})
        await server.listen("tcp://127.0.0.1:0")
        self._address = server.address
        self._stream = await connect(self._scheduler)
        registration = {
            "op": "register-worker",
            "reply": False,
            "address": self._address,
            "name": self._address,
            "server_id": server.id,
            "stimulus_id": "joining",
            "status": "running",
            "nthreads": 1,
            "now": time.time(),
            "versions": VERSIONS,
            "metrics": NO_METRICS,
            "resources": {},
            "services": {},
            "extra": {},
            "memory_limit": None,
            "local_directory": None,
            "nanny": None,
        }
        await self._stream.write(registration, serializers=["msgpack"])
        await self._stream.read()

    async def serve(self):
        await asyncio.gather(self._obey(), self._work(), self._beat())

    async def _obey(self):
        while True:
            for message in await self._stream.read():
                if message["op"] == "compute-task":
                    self._waiting[message["key"]] = message
                    self._has_a_task.set()
                elif message["op"] == "steal-request":
                    state = "ready" if self._waiting.pop(message["key"], None) else "executing"
                    await self._stream.write([message | {"op": "steal-response", "state": state}])
                elif message["op"] == "free-keys":
                    for key in message["keys"]:
                        self._results.pop(key, None)
                        self._waiting.pop(key, None)

    async def _work(self):
        while True:
            while not self._waiting:
                self._has_a_task.clear()
                await self._has_a_task.wait()
            key = next(iter(self._waiting))
            message = self._waiting.pop(key)
            pieces = pieces_of(message["run_spec"]().opened(), self._seconds)
            start, seconds = time.time(), sum(piece.seconds for piece in pieces)
            await asyncio.sleep(seconds)
            self._busy_spans.append((start, start + seconds))
            self._results[key] = SealedOutcome([seal(pieces)])
            finished = {
                "op": "task-finished",
                "status": "OK",
                "key": key,
                "run_id": message["run_id"],
                "stimulus_id": f"finished-{key}",
                "nbytes": 1000,
                "type": pickle.dumps(SealedOutcome),
                "typename": "SealedOutcome",
                "metadata": {},
                "startstops": [{"action": "compute", "start": start, "stop": start + seconds}],
            }
            await self._stream.write([finished])

    async def _beat(self):
        scheduler = (await ConnectionPool())(self._scheduler)
        while True:
            answer = await scheduler.heartbeat_worker(address=self._address, metrics=NO_METRICS)
            await asyncio.sleep(answer["heartbeat-interval"])

    async def _give_results(self, comm, keys, **_):
        data = {key: to_serialize(self._results[key]) for key in keys}
        await comm.write({"status": "OK", "data": data})
        await comm.read()
        return Status.dont_reply


async def main(scheduler, count, seconds):
    busy_spans, serving = [], []
    for _ in range(count):  # In turn, since a thousand at once would overflow the port's backlog.
        stand_in = StandIn(scheduler, seconds, busy_spans)
        await stand_in.join()
        serving.append(asyncio.create_task(stand_in.serve()))
    await asyncio.to_thread(sys.stdin.read)
    for ended in filter(asyncio.Task.done, serving):
        ended.result()  # It has ended only if it raised.
    print(json.dumps(busy_spans), flush=True)
    os._exit(0)  # Closing in good order would print a warning for each connection.


if __name__ == "__main__":
    # What the scheduler sends is a call of this function, which now only gives up its task.
    worker.do_task = lambda _program, task, *_: task
    asyncio.run(main(sys.argv[1], int(sys.argv[2]), float(sys.argv[3])))
