"""Answers as JSON, and the status code of each of the worker's errors."""

from collections.abc import Mapping

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from consumers.web.schemas import Error
from consumers.worker.errors import ConflictError, NotFoundError, TooLargeError, UnavailableError
from stream_nb.errors import InputError

_STATUS_CODES = {
    NotFoundError: 404,
    ConflictError: 409,
    TooLargeError: 413,
    InputError: 422,
    UnavailableError: 503,
}
REFUSED: tuple[type[Exception], ...] = (HTTPException, *_STATUS_CODES)


def reply(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(content), status, headers, "application/json")


def refusal(status: int, cause: str, headers: Mapping[str, str] | None = None) -> Response:
    return reply(Error(cause), status, headers)


def refusal_for(error: Exception, prefix: str = "") -> Response:
    """`error` is one of `REFUSED`."""
    if isinstance(error, HTTPException):
        return refusal(error.status_code, error.detail, error.headers)
    status = next(code for kind, code in _STATUS_CODES.items() if isinstance(error, kind))
    return refusal(status, f"{prefix}{error}", {"Retry-After": "1"} if status == 503 else None)


async def handle_refusal(_: Request, error: Exception) -> Response:
    return refusal_for(error)
