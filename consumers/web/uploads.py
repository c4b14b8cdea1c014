"""Bound the memory of the large bodies that are being received or answered."""

import asyncio
from dataclasses import dataclass
from typing import Any

from consumers.worker.errors import UnavailableError

SHARED_BYTES = 64 << 20
MAX_WAITING = 200
WAIT_SECONDS = 60
_ORDINARY_BYTES = 4 << 20


@dataclass
class _Upload:
    size: int = 0
    # Set when it first has to wait.
    deadline: float | None = None


class UploadBudget:
    """Counts bytes as they arrive, so an upload that stalls holds only what it has sent.

    One request at a time may overdraw the budget. Otherwise all could wait, each with half of its body.
    """

    def __init__(self) -> None:
        self._uploads: dict[asyncio.Task[Any], _Upload] = {}
        self._total = self._waiting = 0
        self._overdrawing: _Upload | None = None
        self._released = asyncio.Event()

    async def hold(self, size: int) -> None:
        """Charge this request with `size` bytes in all until it ends, and wait until it may go on."""
        request = asyncio.current_task()
        assert request is not None
        if (upload := self._uploads.get(request)) is None:
            upload = self._uploads[request] = _Upload()
            request.add_done_callback(self._release)
        self._total, upload.size = self._total + size - upload.size, size
        while self._total > SHARED_BYTES and self._overdrawing is not upload:
            if self._overdrawing is None:
                self._overdrawing = upload
            else:
                await self._wait_for_release(upload)

    async def _wait_for_release(self, upload: _Upload) -> None:
        now = asyncio.get_running_loop().time()
        upload.deadline = upload.deadline or now + WAIT_SECONDS
        self._waiting += 1
        try:
            async with asyncio.timeout_at(upload.deadline if self._waiting <= MAX_WAITING else now):
                await self._released.wait()
        except TimeoutError:
            raise UnavailableError("too many large requests are under way: send this one again") from None
        finally:
            self._waiting -= 1

    def _release(self, request: asyncio.Task[Any]) -> None:
        upload = self._uploads.pop(request)
        self._total -= upload.size
        if self._overdrawing is upload:
            self._overdrawing = None
        self._released.set()
        self._released.clear()


class UploadBudgets:
    """Two, so that an ordinary mail never waits behind huge bodies."""

    def __init__(self) -> None:
        self._ordinary, self._huge = UploadBudget(), UploadBudget()

    def for_length(self, declared: int) -> UploadBudget:
        """`declared` is 0 if the request does not say."""
        return self._ordinary if 0 < declared <= _ORDINARY_BYTES else self._huge
