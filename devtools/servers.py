"""What the test servers share: ports that nothing else takes, and processes that end with their owner."""

import socket
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

HOST = "127.0.0.1"


def reserve_port(port: int = 0) -> int:
    """Return `port`, or a free one, which the system then gives to no other program for about a minute.

    A port that was only found free could be taken while its server starts. This one is left in TIME_WAIT,
    which does not hinder a server that asks for it by number with SO_REUSEADDR.
    """
    with socket.create_server((HOST, port)) as listener, socket.create_connection(listener.getsockname()):
        listener.accept()[0].close()
        return listener.getsockname()[1]


@contextmanager
def running(command: Sequence[str], log: Path, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Run a server until the block ends or this process dies, even by `kill -9`."""
    # However this process ends, the watcher's input closes, and it kills the group that the server joins.
    watcher = ["sh", "-c", "read _; kill -s KILL 0"]
    with (
        subprocess.Popen(watcher, stdin=subprocess.PIPE, process_group=0) as group,
        log.open("wb") as output,
        subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            process_group=group.pid,
            **options,
        ) as server,
    ):
        try:
            yield server
        finally:
            server.kill()
