"""Lends a local cluster to one run at a time, and keeps one for the next run."""

from __future__ import annotations

import atexit
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from simkit._engine.pools.local.conditions import Conditions
from simkit._engine.pools.local.link import Link, ManagerLostError, links
from simkit._spec.platforms import in_each_fork

# Threads need no lock to take from a deque. One that finds it empty starts a cluster of its own.
_kept: deque[Link] = deque()


@contextmanager
def local_cluster(conditions: Conditions, meanwhile: Callable[[], None]) -> Iterator[Link]:
    """Lend the kept cluster, or else a new one. `meanwhile` is called before waiting for either.

    It is kept afterwards unless a task may still be running on it.
    """
    link = _take_kept(conditions, meanwhile) or _start(conditions, meanwhile)
    try:
        yield link
    finally:
        if link.is_in_step and link.unfinished_tasks == 0:
            _keep(link)
        else:
            link.close()


def start_early(conditions: Conditions) -> None:
    """Begin to start a cluster for a run that is about to need it."""
    if not _kept:
        _kept.append(Link(conditions))


def _take_kept(conditions: Conditions, meanwhile: Callable[[], None]) -> Link | None:
    """Return the kept cluster if it is as good as a new one, and end it if it is not."""
    try:
        link = _kept.pop()
    except IndexError:
        return None
    is_usable = False
    try:
        if link.conditions == conditions:
            meanwhile()
            with suppress(ManagerLostError):  # It has been idle for too long, or was killed.
                is_usable = link.begin_run()
    finally:
        if not is_usable:
            link.close()
    return link if is_usable else None


def _start(conditions: Conditions, meanwhile: Callable[[], None]) -> Link:
    link = Link(conditions)
    try:
        meanwhile()
        link.begin_run()
    except BaseException:
        link.close()
        raise
    return link


def _keep(link: Link) -> None:
    end_kept_cluster()  # Another thread's run may have left one.
    try:
        link.end_run()
    except ManagerLostError:
        link.close()
    else:
        _kept.append(link)


def end_kept_cluster() -> None:
    """End the cluster that waits for another run, if there is one."""
    with suppress(IndexError):
        while True:
            _kept.pop().close()


def _forget_parents_clusters() -> None:
    """Keep a forked process from using its parent's clusters, and from keeping them alive."""
    for link in list(links):
        link.disconnect()
    _kept.clear()


atexit.register(end_kept_cluster)
in_each_fork(_forget_parents_clusters)
