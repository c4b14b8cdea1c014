"""Bound what connections can hold before a route or the token is looked at: files, memory and time."""

import asyncio
import os
import time
from functools import cache
from http import HTTPStatus
from typing import Any, cast, override

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

from consumers.web.replies import refusal

MAX_CONNECTIONS = 1000
MAX_HEADER_BYTES = 64 << 10
MAX_HEADERS = 200
MAX_PIPELINED = 16
MAX_UNREAD_BYTES = 128 << 20
# In each such time, a client must finish its request, or else send this much.
STALL_SECONDS = 20
PROGRESS_BYTES = 16 << 10
# Longer, because a reader's system asks for more only when it has room for hundreds of kilobytes.
REPLY_STALL_SECONDS = 120

_TOO_MANY_HEADERS = f"the address and headers exceed {MAX_HEADER_BYTES >> 10} KiB or {MAX_HEADERS} lines"


@cache
def connection_limit() -> int:
    """Leaves half of the files that the process may open for snapshots, streams and brokers."""
    files = os.sysconf("SC_OPEN_MAX") if hasattr(os, "sysconf") else -1
    return min(MAX_CONNECTIONS, files // 2) if files > 0 else MAX_CONNECTIONS


class _RefusedError(Exception):
    """Stops the parser."""


class BoundedConnection(HttpToolsProtocol):
    """When there is no room, the client that has kept the server waiting longest is dropped."""

    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.headers = []
        self._all = cast("set[BoundedConnection]", self.connections)
        # With pipelining, `cycle` is the last request that arrived, and this is the one being answered.
        self._answering: RequestResponseCycle | None = None
        self._bytes_without_body = 0
        self._progressed_at, self._moved_bytes = time.monotonic(), 0
        # A reply stays in memory whole until its last byte is sent.
        self._reply_bytes = self._unsent_bytes = 0

    @override
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._timer = self.loop.call_later(STALL_SECONDS / 20, self._check_progress)
        if len(self._all) > connection_limit():
            waiting = filter(BoundedConnection._waits_for_client, self._all)
            slowest = min(waiting, key=lambda each: each._progressed_at)
            slowest._drop(503, f"there are more than {connection_limit()} connections")

    @override
    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        if self._answering:
            self._answering.disconnected = True
            self._answering.message_event.set()
        super().connection_lost(exc)

    @override
    def data_received(self, data: bytes | memoryview) -> None:
        # The parser keeps a header or a trailer to itself until it ends, so they are measured from outside.
        self._bytes_without_body += len(data)
        super().data_received(data)
        too_many = self._bytes_without_body > MAX_HEADER_BYTES or len(self.headers) > MAX_HEADERS
        if too_many and not self.transport.is_closing():
            self._drop(431, _TOO_MANY_HEADERS)

    @override
    def on_headers_complete(self) -> None:
        if len(self.headers) > MAX_HEADERS or (
            self._bytes_without_body > MAX_HEADER_BYTES
            and len(self.url) + sum(len(name) + len(value) for name, value in self.headers) > MAX_HEADER_BYTES
        ):
            self._drop(431, _TOO_MANY_HEADERS)
            raise _RefusedError
        if len(self.pipeline) >= MAX_PIPELINED:
            self._drop(429, f"more than {MAX_PIPELINED} requests were sent ahead of their replies")
            raise _RefusedError
        super().on_headers_complete()
        self._answering = self._answering or self.cycle

    @override
    def on_body(self, body: bytes) -> None:
        self._bytes_without_body = 0
        self._count_moved(len(body))
        super().on_body(body)

    @override
    def on_message_complete(self) -> None:
        self._bytes_without_body = 0
        super().on_message_complete()

    @override
    def on_response_complete(self) -> None:
        self._answering = self.pipeline[-1][0] if self.pipeline else None
        self._progressed_at = time.monotonic()
        super().on_response_complete()
        if self.pipeline:
            self.flow.pause_reading()

    @override
    def send_400_response(self, msg: str) -> None:
        if not self.transport.is_closing():
            self._drop(400, "the request is not valid HTTP")

    @override
    def pause_writing(self) -> None:
        super().pause_writing()
        self._reply_bytes = self._unsent_bytes = self.transport.get_write_buffer_size()
        others = [each for each in self._all if each._reply_bytes and each is not self]
        others.sort(key=lambda each: each._progressed_at, reverse=True)
        held = self._reply_bytes
        for other in others:
            if (held := held + other._reply_bytes) > MAX_UNREAD_BYTES:
                other._abort()

    @override
    def resume_writing(self) -> None:
        super().resume_writing()
        self._reply_bytes = self._unsent_bytes = 0
        self._progressed_at = time.monotonic()

    def _waits_for_client(self) -> bool:
        request = self._answering
        return not request or self.flow.write_paused or (request.more_body and not self.flow.read_paused)

    def _count_moved(self, size: int) -> None:
        self._moved_bytes += size
        if self._moved_bytes >= PROGRESS_BYTES:
            self._progressed_at, self._moved_bytes = time.monotonic(), 0

    def _check_progress(self) -> None:
        self._timer = self.loop.call_later(STALL_SECONDS / 20, self._check_progress)
        unsent = self.transport.get_write_buffer_size()
        self._count_moved(max(self._unsent_bytes - unsent, 0))
        self._unsent_bytes = unsent
        if not self._waits_for_client():
            self._progressed_at = time.monotonic()
        elif time.monotonic() - self._progressed_at > (REPLY_STALL_SECONDS if unsent else STALL_SECONDS):
            self._drop(408, f"the request stalled for {STALL_SECONDS} seconds")

    def _drop(self, status: int, cause: str) -> None:
        """Close at once. Say why, unless the client would take that for part of another request's reply."""
        if self.transport.is_closing() or self.transport.get_write_buffer_size() or self._owes_other_reply():
            self._abort()
            return
        response = refusal(status, cause, {"Connection": "close"})
        lines = [f"HTTP/1.1 {status} {HTTPStatus(status).phrase}".encode()]
        lines += [*map(b": ".join, response.raw_headers), b"", bytes(response.body)]
        self.transport.write(b"\r\n".join(lines))
        self._all.discard(self)
        self.transport.close()

    def _owes_other_reply(self) -> bool:
        request = self._answering
        return request is not None and (request.response_started or not request.more_body)

    def _abort(self) -> None:
        self._all.discard(self)
        self.transport.abort()
