"""Add lines to a file, durably. It is opened anew each time, so it can be rotated at any moment."""

import fcntl
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from consumers.transports.interface import Outgoing, TransportError

OWNER_ONLY = 0o600
SHARED = 0o666


@contextmanager
def reported(action: str) -> Iterator[None]:
    """Turn the system's errors into one that says what could not be done."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise TransportError(f"cannot {action}: {error.strerror}") from error


def is_pipe_or_device(name: str) -> bool:
    """Whether `name` is standard input or output, a pipe or a device: something with no positions."""
    path = Path(name)
    return name in ("-", "/dev/stdin", "/dev/stdout", "/dev/stderr") or (
        path.exists() and not (path.is_file() or path.is_dir())
    )


def join_lines(events: Iterable[Outgoing]) -> bytes:
    return b"\n".join([*[event.value for event in events], b""])


def append(name: str, data: bytes, mode: int) -> None:
    """Block until `data` is on disk. `mode` is for a file that must be created."""
    with reported(f"write to {name}"):
        if name == "-":
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
        elif is_pipe_or_device(name):
            with Path(name).open("ab") as stream:
                stream.write(data)
        else:
            with open_for_append(Path(name), mode) as descriptor:
                write_durably(descriptor, separator(descriptor) + data)


@contextmanager
def open_for_append(path: Path, mode: int) -> Iterator[int]:
    created = not path.exists()
    if created:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700 if mode == OWNER_ONLY else 0o777)
    descriptor = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, mode)
    try:
        if created:
            folder = os.open(path.parent, os.O_RDONLY)
            os.fsync(folder)
            os.close(folder)
        # Keeps the lines of two writers, such as two `publish` commands, apart.
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield descriptor
    finally:
        os.close(descriptor)


def separator(descriptor: int) -> bytes:
    """Return a line end if the file's last line lacks one."""
    size = os.fstat(descriptor).st_size
    return b"\n" if size and os.pread(descriptor, 1, size - 1) != b"\n" else b""


def write_durably(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]
    os.fsync(descriptor)
