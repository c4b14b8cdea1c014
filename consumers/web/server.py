"""Run the web server on a thread of its own, around a worker."""

import logging
import os
import re
import secrets
import socket
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

import uvicorn

from consumers.settings import WorkerSettings
from consumers.web.app import OPEN_PATHS, create_app
from consumers.web.connections import MAX_CONNECTIONS, BoundedConnection
from consumers.web.guard import Guard
from consumers.worker.default_labels import with_default_labels
from consumers.worker.worker import Worker
from stream_nb.errors import SettingsError

log = logging.getLogger(__name__)

TOKEN_VARIABLE = "STREAM_NB_TOKEN"
_ADDRESS = re.compile(r"(?:(?:\[([0-9a-fA-F:.]+)\]|([\w.-]*)):)?(\d{1,5})", re.ASCII)
# A request needs the GIL several times, and by default would wait 5 ms for the loop to yield it each time.
_SWITCH_SECONDS = 0.0005
_SHUTDOWN_SECONDS = 5
# By default the system would keep megabytes for each client that does not read.
_SEND_BUFFER_BYTES = 128 << 10


class RunningServer(NamedTuple):
    worker: Worker
    url: str
    token: str


@contextmanager
def serve(settings: WorkerSettings) -> Iterator[RunningServer]:
    given = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not re.fullmatch(r"[!-~]*", given):
        raise SettingsError(f"{TOKEN_VARIABLE} must be printable ASCII without spaces, to fit in a header")
    token = given or secrets.token_urlsafe(32)
    host, port = _address(settings.http or "")
    with _listen(host, port) as listener, closing(Worker(with_default_labels(settings))) as worker:
        shown = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        url = f"http://{f'[{shown}]' if ':' in shown else shown}:{listener.getsockname()[1]}"
        app = Guard(create_app(worker), token, OPEN_PATHS, [host, *settings.http_hosts])
        with _running(app, listener):
            # A fragment is never sent, so no proxy logs it. The user's own token is not shown.
            log.info("the dashboard is at %s/%s", url, "" if given else f"#token={token}")
            yield RunningServer(worker, url, token)


def _address(text: str) -> tuple[str, int]:
    if not (match := _ADDRESS.fullmatch(text)) or int(match[3]) > 65535:
        raise SettingsError(f"bad setting http = {text!r}: write HOST:PORT, such as 127.0.0.1:8080")
    return match[1] or match[2] or "127.0.0.1", int(match[3])


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise SettingsError(f"cannot listen on {host}:{port}: {cause}. Give another --http") from None


class _Failures(logging.Handler):
    """Logs where a request failed, but not the exception's words, which may quote a message."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and (error := record.exc_info[1]):
            frame = traceback.extract_tb(error.__traceback__)[-1]
            log.error("a request failed with %s at %s:%s", type(error).__name__, frame.filename, frame.lineno)


@contextmanager
def _running(app: Guard, listener: socket.socket) -> Iterator[None]:
    uvicorn_log = logging.getLogger("uvicorn")
    uvicorn_log.handlers, uvicorn_log.propagate = [_Failures(logging.ERROR)], False
    config = uvicorn.Config(
        app,
        http=BoundedConnection,
        # Only requests whose clients have hung up can be this many.
        limit_concurrency=2 * MAX_CONNECTIONS,
        ws="none",
        lifespan="on",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)
    server, interval = uvicorn.Server(config), sys.getswitchinterval()
    thread = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
    sys.setswitchinterval(_SWITCH_SECONDS)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()
        sys.setswitchinterval(interval)
