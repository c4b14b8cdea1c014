"""The HTTP API, the metrics and the dashboard. Importing this package does not need the `web` extra."""

from contextlib import AbstractContextManager
from importlib.util import find_spec
from typing import TYPE_CHECKING

from stream_nb.errors import SettingsError

if TYPE_CHECKING:
    from consumers.settings import WorkerSettings
    from consumers.web.server import RunningServer


def serving(settings: WorkerSettings) -> AbstractContextManager[RunningServer]:
    """Listen on `settings.http` until the block ends. The caller runs the worker that it yields."""
    if not all(map(find_spec, ("starlette", "uvicorn", "httptools", "prometheus_client"))):
        raise SettingsError("--http needs the web extra: pip install 'stream-nb[web]'")
    from consumers.web.server import serve

    return serve(settings)
