"""Clients for the HTTP benchmark. Ordinary ones would cost more time than the server does."""

import asyncio
import itertools
import re
import time
from collections.abc import Iterator, Sequence

import uvloop

_LENGTH = re.compile(rb"content-length: (\d+)")


def request(token: str, path: str, body: bytes | None = None) -> bytes:
    verb, content = ("GET", b"") if body is None else ("POST", body)
    head = f"{verb} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {token}\r\n"
    return f"{head}Content-Length: {len(content)}\r\n\r\n".encode() + content


async def _client(port: int, requests: Iterator[bytes], until: float, pause: float) -> list[float]:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    waits = []
    while (sent := time.perf_counter()) < until:
        writer.write(next(requests))
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(_LENGTH.findall(head)[0]))
        if not head.startswith(b"HTTP/1.1 200"):
            raise RuntimeError(f"a request was refused: {body.decode()}")
        waits.append(time.perf_counter() - sent)
        if pause:
            await asyncio.sleep(pause)
    writer.close()
    return waits


def load(port: int, clients: Sequence[tuple[Sequence[bytes], float]], seconds: float) -> list[float]:
    """Each client cycles through its requests, with its pause after each answer. Return all their waits."""

    async def together() -> list[list[float]]:
        until = time.perf_counter() + seconds
        return await asyncio.gather(
            *(_client(port, itertools.cycle(requests), until, pause) for requests, pause in clients)
        )

    return list(itertools.chain(*uvloop.run(together())))
