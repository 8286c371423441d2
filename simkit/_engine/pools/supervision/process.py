"""What a supervisor needs of its child's process."""

from typing import IO, Protocol


class Process(Protocol):
    """The part of `subprocess.Popen` that is used. Requests go to `stdin`, and replies return."""

    pid: int
    stdin: IO[bytes] | None
    stdout: IO[bytes] | None

    def poll(self) -> int | None: ...
    def wait(self) -> int: ...
    def kill(self) -> None: ...
