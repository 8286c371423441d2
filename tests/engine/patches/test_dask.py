import asyncio
import multiprocessing.spawn
import random
import signal
import sys

import distributed.utils
import pytest
from distributed import Client, LocalCluster, Worker
from distributed.batched import BatchedSend
from distributed.core import Status
from distributed.nanny import WorkerProcess

from simkit._engine.patches.dask_jobs import import_jobqueue
from simkit._engine.patches.dask_random import keep_dask_off_the_global_generator
from simkit._engine.patches.dask_scheduler import running_threads
from simkit._engine.patches.dask_waits import shorten_waits
from simkit._engine.patches.spawning import workers_without_main_script

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}


def test_no_module_of_dask_or_tornado_keeps_a_way_to_the_global_generator():
    keep_dask_off_the_global_generator()
    generator = random.random.__self__
    left = []
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in ("dask", "distributed", "tornado"):
            for attribute, value in vars(module).items():
                is_method = type(value) in (type(random.random), type(random.randint))
                if value is random or (is_method and value.__self__ is generator):
                    left.append(f"{name}.{attribute}")
    assert left == []
    before = random.getstate()
    sys.modules["tornado.ioloop"].random.random()
    assert random.getstate() == before


@pytest.mark.processes
def test_the_scheduler_counts_the_threads_of_workers_that_are_not_paused():
    with (
        LocalCluster(n_workers=2, threads_per_worker=3, processes=False, **LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        assert running_threads(client) == 6
        next(iter(cluster.scheduler.workers.values())).status = Status.paused
        assert running_threads(client) == 3


@pytest.mark.processes
def test_dask_names_its_workers_as_the_patch_expects(monkeypatch):
    """The spawning is stopped as soon as dask has named the new process."""
    monkeypatch.setattr(sys.modules["__main__"], "__spec__", None)
    monkeypatch.setattr(sys.modules["__main__"], "__file__", "study.py", raising=False)
    names = []

    def stop(*, name, **_):
        names.append(name)
        raise InterruptedError

    monkeypatch.setattr("distributed.nanny.AsyncProcess", stop)
    process = WorkerProcess({}, False, None, Worker, env={}, pre_spawn_env={}, config={})
    with pytest.raises(InterruptedError):
        asyncio.run(process.start())
    with workers_without_main_script():
        assert "study.py" not in repr(multiprocessing.spawn.get_preparation_data(names[0]))
    assert "study.py" in repr(multiprocessing.spawn.get_preparation_data(names[0]))


def test_dask_keeps_its_waits_and_its_preloading_where_the_patches_expect(monkeypatch):
    usual = WorkerProcess._init_msg_interval
    assert BatchedSend(interval="10ms").interval == 0.01
    monkeypatch.setattr(WorkerProcess, "_init_msg_interval", usual)
    monkeypatch.setattr(BatchedSend, "interval", None, raising=False)
    shorten_waits()
    assert BatchedSend(interval="10ms").interval == 0
    assert WorkerProcess._init_msg_interval < usual
    assert isinstance(distributed.utils._forkserver_preload_set, bool)


def test_importing_jobqueue_leaves_the_handler_of_interrupts(monkeypatch):
    for name in [name for name in sys.modules if name.startswith("dask_jobqueue")]:
        monkeypatch.delitem(sys.modules, name)
    handler = signal.getsignal(signal.SIGINT)
    assert import_jobqueue().runner.signal is signal
    assert signal.getsignal(signal.SIGINT) is handler
