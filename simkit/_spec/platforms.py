"""All that differs between Linux, macOS and Windows: processes, threads, text and files.

No other module asks which system it is on. The command imports this one before numpy, and so it
imports only the standard library.
"""

from __future__ import annotations

import codecs
import ctypes
import functools
import io
import os
import re
import shlex
import signal
import subprocess
import sys
import time
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath

# Processes

FORKING_IS_SAFE = sys.platform == "linux"
"""Windows cannot fork, and macOS's own libraries may crash in a fork."""
PipeClosedError = OSError if sys.platform == "win32" else BrokenPipeError
"""What writing to a process that has ended raises. Windows calls it an invalid argument."""

_PR_SET_PDEATHSIG = 1  # From Linux's prctl.h.
# These are from Windows' winnt.h, winbase.h and ntstatus.h.
_JOB_EXTENDED_LIMITS = 9
_JOB_KILL_ON_CLOSE = 0x2000
_SEM_NOGPFAULTERRORBOX = 0x2
_WINDOWS_CRASHES = {
    0xC0000005: "access violation",
    0xC000001D: "illegal instruction",
    0xC0000094: "integer division by zero",
    0xC00000FD: "stack overflow",
    0xC0000374: "heap corruption",
    0xC0000409: "aborted",
}
# A process whose parent has ended is given another, even before anyone has waited for the first.
_PARENT_WATCHER = """
import sys, time, psutil
watched, parent = psutil.Process(int(sys.argv[1])), int(sys.argv[2])
while watched.ppid() == parent:
    time.sleep(0.5)
watched.kill()
"""
_watchers: list[subprocess.Popen[bytes]] = []
"""Kept because Python warns when it collects a process that is still running."""


def start_python(
    arguments: Sequence[str], environment: Mapping[str, str]
) -> subprocess.Popen[bytes]:
    """Start this Python with pipes for its input and output, and out of the reach of Ctrl-C."""
    command, variables = [sys.executable, *arguments], dict(environment)
    pipe = subprocess.PIPE
    if sys.platform == "win32":
        # In a virtual environment, python.exe only starts the real one, whose memory and parent
        # would then be another process's. multiprocessing goes round it in this same way.
        command[0] = vars(sys)["_base_executable"]
        if command[0] != sys.executable:
            variables["__PYVENV_LAUNCHER__"] = sys.executable
        flags = subprocess.CREATE_NEW_PROCESS_GROUP
        return subprocess.Popen(
            command, stdin=pipe, stdout=pipe, env=variables, creationflags=flags
        )
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, env=variables, start_new_session=True)


def kill_group(leader: int) -> None:
    """Kill the group of a process that has called `end_children_with_this_process`.

    Windows has no groups. There, killing the process itself ends all that it has started.
    """
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)


def cause_of_death(exit_code: int) -> str:
    """Return a few words on why a process ended."""
    if sys.platform == "win32":
        return _WINDOWS_CRASHES.get(exit_code, f"exit code {exit_code}")
    return signal.Signals(-exit_code).name if exit_code < 0 else f"exit code {exit_code}"


def crash_without_a_dialog() -> None:
    """Have a crash end this process at once. Windows would wait for someone to close a window."""
    if sys.platform == "win32":
        kernel = ctypes.WinDLL("kernel32")
        kernel.SetErrorMode(kernel.GetErrorMode() | _SEM_NOGPFAULTERRORBOX)


def die_with_parent() -> None:
    """Have this process killed when its parent ends, even inside a C call that holds the GIL.

    On Linux, its parent is the very thread that started it.
    """
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    elif sys.platform == "win32":
        _join_job_held_by(os.getppid())
    else:
        watch_parent()


def watch_parent() -> None:
    """Start a process that kills this one when its parent ends, as macOS itself cannot."""
    ids = [str(os.getpid()), str(os.getppid())]
    command = [sys.executable, "-P", "-c", _PARENT_WATCHER, *ids]
    # In a group of its own, it outlives a kill of the parent's whole group.
    _start_watcher(command, subprocess.DEVNULL, group=0)


def end_children_with_this_process() -> None:
    """Have the processes that this one starts, such as joblib's, end when it does.

    A process that is killed can do nothing more. So a shell waits on a pipe that only this process
    holds open, and ends their whole group when the pipe closes. Windows has jobs for the purpose.
    """
    if sys.platform == "win32":
        _join_job_held_by(os.getpid())
        return
    if os.getpgrp() != os.getpid():
        os.setpgid(0, 0)  # The group must not include the parent.
    read_end, write_end = os.pipe()
    _start_watcher(["/bin/sh", "-c", "read _; kill 0"], read_end)
    os.close(read_end)
    keep_from_forks(write_end)


def _start_watcher(command: list[str], stdin: int, group: int | None = None) -> None:
    null = subprocess.DEVNULL
    watcher = subprocess.Popen(command, stdin=stdin, stdout=null, stderr=null, process_group=group)
    _watchers.append(watcher)


def keep_from_forks(descriptor: int) -> None:
    """Give forks the null device in place of a pipe, which then closes when this process ends."""
    null = os.open(os.devnull, os.O_WRONLY)
    in_each_fork(lambda: os.dup2(null, descriptor, inheritable=False))


def in_each_fork(function: Callable[[], object]) -> None:
    """Have a function called in each new fork of this process."""
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=function)


if sys.platform == "win32":
    import _winapi
    from ctypes import wintypes

    class _JobLimits(ctypes.Structure):
        """JOBOBJECT_EXTENDED_LIMIT_INFORMATION, of which only the flags are used."""

        _fields_ = (
            ("times", ctypes.c_int64 * 2),
            ("flags", wintypes.DWORD),
            ("working_set", ctypes.c_size_t * 2),
            ("processes", wintypes.DWORD),
            ("affinity", ctypes.c_size_t),
            ("priorities", wintypes.DWORD * 2),
            ("io_counters", ctypes.c_uint64 * 6),
            ("memory", ctypes.c_size_t * 4),
        )

    def _join_job_held_by(holder: int) -> None:
        """Have Windows kill this process, and all that it starts, when the process `holder` ends.

        They are put in a job that ends with its last handle, and the holder gets the only one.
        """
        kernel = ctypes.WinDLL("kernel32", use_last_error=True)
        kernel.CreateJobObjectW.restype = wintypes.HANDLE
        job = wintypes.HANDLE(kernel.CreateJobObjectW(None, None))
        this_process = _winapi.GetCurrentProcess()
        limits = _JobLimits(flags=_JOB_KILL_ON_CLOSE)
        if not (
            job.value
            and kernel.SetInformationJobObject(
                job, _JOB_EXTENDED_LIMITS, ctypes.byref(limits), ctypes.sizeof(limits)
            )
            and kernel.AssignProcessToJobObject(job, wintypes.HANDLE(this_process))
        ):
            raise ctypes.WinError(ctypes.get_last_error())
        holding = _winapi.OpenProcess(_winapi.PROCESS_DUP_HANDLE, False, holder)
        move = _winapi.DUPLICATE_SAME_ACCESS | _winapi.DUPLICATE_CLOSE_SOURCE
        _winapi.DuplicateHandle(this_process, job.value, holding, 0, False, move)
        _winapi.CloseHandle(holding)


# Threads

ONE_THREAD_VARIABLES = {"VECLIB_MAXIMUM_THREADS": "1"} if sys.platform == "darwin" else {}
"""For Apple's Accelerate, which threadpoolctl cannot limit. Set them before numpy is imported."""

_ACCELERATE = "/System/Library/Frameworks/Accelerate.framework/Accelerate"
_BLAS_THREADING_SINGLE_THREADED = 1  # From Accelerate's thread_api.h.


@functools.cache
def _adjustable_accelerate() -> ctypes.CDLL | None:
    """Return Accelerate if its threads can be limited while it runs, as they can from macOS 15."""
    if sys.platform == "darwin":
        library = ctypes.CDLL(_ACCELERATE)
        if hasattr(library, "BLASSetThreading"):
            return library
    return None


@contextmanager
def accelerate_on_one_thread() -> Iterator[None]:
    """Return a context in which this thread's calls of Accelerate use no other thread."""
    accelerate = _adjustable_accelerate()
    if accelerate is None:
        yield
        return
    before = accelerate.BLASGetThreading()
    accelerate.BLASSetThreading(_BLAS_THREADING_SINGLE_THREADED)
    try:
        yield
    finally:
        accelerate.BLASSetThreading(before)


# Text

_PLAIN_WORD_ON_WINDOWS = re.compile(r"[\w+=:,./\\-]+")


def let_output_take_any_text() -> None:
    """Keep a letter that the standard output cannot encode from raising an error.

    Windows gives a file or a pipe its legacy code page, which UTF-8 replaces. An encoding that the
    user has chosen stays, with escapes for the letters that it lacks.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and codecs.lookup(stream.encoding).name != "utf-8":
            is_legacy = sys.platform == "win32" and not os.environ.get("PYTHONIOENCODING")
            stream.reconfigure(encoding="utf-8" if is_legacy else None, errors="backslashreplace")


def command_line(words: Iterable[str]) -> str:
    """Return some words as they are typed in a shell. Windows' cmd knows only double quotes."""
    return " ".join(map(_quoted_for_windows if sys.platform == "win32" else shlex.quote, words))


def _quoted_for_windows(word: str) -> str:
    if _PLAIN_WORD_ON_WINDOWS.fullmatch(word):
        return word
    return '"' + word.replace('"', '""') + '"'


# Files

_WINDOWS_DEVICE = re.compile(r"(CON|PRN|AUX|NUL|(COM|LPT)[0-9¹²³]) *(\..*)?", re.IGNORECASE)
_SECONDS_BETWEEN_TRIES = (0.01, 0.03, 0.1, 0.3, 0.6, 1.0)


def is_device_name(name: str) -> bool:
    """Whether the system takes a file's name for a device's, as Windows does CON and aux.png."""
    return sys.platform == "win32" and _WINDOWS_DEVICE.fullmatch(name) is not None


def other_spelling(path: Path) -> str | None:
    """Return the name of what a path leads to, if that differs in case from the path's own.

    The usual disks of Windows and macOS ignore case, and so do some that Linux mounts.
    """
    try:
        if not path.exists():
            return None
        # Some of macOS's disks store an accent apart from its letter.
        names = {unicodedata.normalize("NFC", entry.name) for entry in path.parent.iterdir()}
    except OSError:  # Whoever goes on to use the path will report this.
        return None
    wanted = unicodedata.normalize("NFC", path.name)
    if wanted in names:
        return None
    return next((name for name in names if name.casefold() == wanted.casefold()), None)


def replace_file(source: Path, target: Path) -> None:
    """Rename a file over another.

    Windows refuses while any program has either open. A reader or a virus scanner soon lets go, so
    it is tried for two seconds.
    """
    if sys.platform == "win32":
        for seconds in _SECONDS_BETWEEN_TRIES:
            try:
                source.replace(target)
            except PermissionError as error:
                refusal = error
                time.sleep(seconds)
            else:
                return
        reason = "Another program has it open, or it is read-only"
        raise PermissionError(refusal.errno, reason, str(target)) from refusal
    source.replace(target)


def relative_path(path: str, start: str) -> str:
    """Return the way to an absolute path from a folder, or the path itself if there is none.

    On Windows there is none to another drive, to a network share, or to a device such as NUL.
    """
    try:
        return os.path.relpath(path, start)
    except ValueError:
        return path


def sqlite_uri(path: PurePath) -> str:
    """Return the URI of an absolute path. SQLite wants a share's server in the path, not before."""
    uri = path.as_uri()
    return uri if uri.startswith("file:///") else uri.replace("file://", "file:////", 1)
