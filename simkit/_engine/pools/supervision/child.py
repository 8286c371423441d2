"""The program that a `Supervisor` runs as its child. Its argument is the file to be shared."""

from __future__ import annotations

import importlib
import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from io import BufferedReader
from pathlib import Path
from typing import BinaryIO

from simkit._engine.plan.work import Piece
from simkit._engine.pools.lifetime import end_with_parent
from simkit._engine.pools.sealed import Sealed, seal
from simkit._engine.pools.supervision.current_call import CallWriter
from simkit._engine.pools.supervision.supervisor import Finished, Request
from simkit._engine.replicate.stopwatch import reporting_loading
from simkit._engine.shipping.loading import CopyRunner
from simkit._engine.shipping.packing import PickledProgram, check_libraries
from simkit._spec.errors import RunError, StudyError, user_traceback
from simkit._spec.platforms import keep_from_forks

_STDIN, _STDOUT, _STDERR = 0, 1, 2


def _send(reply: Sealed[list[Piece]] | Finished, pipe: BinaryIO) -> None:
    pickle.dump(reply, pipe)
    pipe.flush()


def serve(shared_file: str, requests: BufferedReader, replies: BinaryIO) -> None:
    """Do tasks until the supervisor closes the pipe."""
    # A process that a component forks must not keep the pipe open after this one has died.
    keep_from_forks(replies.fileno())
    calls = CallWriter(shared_file)
    os.write(replies.fileno(), b"!")  # The supervisor may now delete the file.
    runner = CopyRunner(scratch=str(Path(shared_file).parent))
    known_modules = set(sys.modules)
    while requests.peek(1):
        request: Request = pickle.load(requests)
        if request.new_program is not None:
            pickled = request.new_program
        error = None
        try:
            for pieces in _do(request, pickled, runner, calls):
                _send(seal(pieces), replies)
        except (StudyError, RunError) as known:
            error = known
        except Exception as other:  # The supervisor may be unable to unpickle any other kind.
            error = RunError(f"A worker failed:\n{user_traceback(other)}")
        calls.leave()
        with suppress(AttributeError, OSError, ValueError):  # The stream may be absent or closed.
            sys.stdout.flush()  # This process ends by being killed.
        imported = tuple(name for name in list(sys.modules) if name not in known_modules)
        known_modules.update(imported)
        _send(Finished(error, imported), replies)


def _do(
    request: Request, pickled: PickledProgram, runner: CopyRunner, calls: CallWriter
) -> Iterator[list[Piece]]:
    """Yield the pieces of one request's task."""
    sys.path[:] = request.import_path
    if request.new_program is not None and request.check_as is not None:
        importlib.invalidate_caches()  # A fork may have waited long for its program.
        check_libraries(pickled.libraries, request.check_as)
    task = request.task.opened()._replace(memory_limit=request.memory_limit)
    calls.known_to_crash = task.known_to_crash
    # Imports and compilation are off the clock: each new child would time out on them again.
    with reporting_loading(calls.pause, calls.resume) if request.is_timed else nullcontext():
        yield from runner.run(pickled, task, calls if request.is_watched else None)


def _take_pipes() -> tuple[BufferedReader, BinaryIO]:
    """Move the pipes to new descriptors, so that what components print or read misses them."""
    requests = os.fdopen(os.dup(_STDIN), "rb")
    replies = os.fdopen(os.dup(_STDOUT), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), _STDIN)
    os.dup2(_STDERR, _STDOUT)
    return requests, replies


if __name__ == "__main__":
    end_with_parent()
    serve(sys.argv[1], *_take_pipes())
