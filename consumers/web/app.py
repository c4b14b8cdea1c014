"""Put the routes, their description and the files of the page into one application."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import cache, partial
from pathlib import Path

import msgspec
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from consumers.web.endpoints import Endpoints
from consumers.web.metrics import Metrics
from consumers.web.openapi import describe_api
from consumers.web.replies import REFUSED, handle_refusal, refusal_for
from consumers.web.routes import JSON, ROUTES
from consumers.worker.worker import Worker

_Endpoint = Callable[[Request], Awaitable[Response]]

_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
# The page holds no data: it asks for all of that with the token.
_PAGE = {
    "/" if file.name == "index.html" else f"/static/{file.name}": file
    for file in Path(__file__).with_name("static").iterdir()
    if file.suffix in _MEDIA_TYPES
}
OPEN_PATHS = frozenset({*_PAGE, *(route.path for route in ROUTES if not route.needs_token)})


def create_app(worker: Worker) -> Starlette:
    endpoints = Endpoints(worker)
    routes = [
        Route(
            route.path,
            _timed(route.path, partial(route.endpoint, endpoints), endpoints.metrics),
            methods=[route.verb],
        )
        for route in ROUTES
    ]
    routes += [
        Route(path, _sending(file.read_bytes(), _MEDIA_TYPES[file.suffix])) for path, file in _PAGE.items()
    ]
    routes.append(Route("/openapi.json", _sending(msgspec.json.encode(describe_api()), JSON)))

    @asynccontextmanager
    async def recording(_: Starlette) -> AsyncIterator[None]:
        task = asyncio.create_task(endpoints.dashboard.record())
        yield
        task.cancel()

    app = Starlette(routes=routes, exception_handlers={HTTPException: handle_refusal}, lifespan=recording)
    app.router.redirect_slashes = False
    return app


def _timed(path: str, endpoint: _Endpoint, metrics: Metrics) -> _Endpoint:
    """Turn the endpoint's errors into refusals, and record its time under the status code."""
    series = cache(partial(metrics.request_seconds.labels, path))

    async def timed(request: Request) -> Response:
        started, code = time.perf_counter(), 500
        try:
            try:
                response = await endpoint(request)
            except REFUSED as error:
                response = refusal_for(error)
            code = response.status_code
            return response
        finally:
            series(code).observe(time.perf_counter() - started)

    return timed


def _sending(content: bytes, media_type: str) -> _Endpoint:
    async def send(_: Request) -> Response:
        return Response(content, media_type=media_type)

    return send
