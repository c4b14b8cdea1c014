"""Export the token counts on a schedule."""

import logging
import time
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from consumers.checkpoints.copying import Copier
from consumers.monitoring.counters import Counters
from consumers.settings import WorkerSettings
from stream_nb.errors import SettingsError
from stream_nb.exports import check_export, export_counts
from stream_nb.results import TokenCounts

if TYPE_CHECKING:
    from stream_nb import StreamNB

log = logging.getLogger(__name__)

_RETRY_SECONDS = 60.0


def check_target(path: str, in_use: Iterable[str | None]) -> None:
    """Raise `SettingsError` for an unknown format, or for a file that the export must not replace."""
    check_export(path)
    target = Path(path).expanduser().resolve()
    if any(name and Path(name).resolve() == target for name in in_use):
        raise SettingsError(f"the export would replace {path}, which holds events: give it a name of its own")


class Exporter:
    """Exports at the start, every `export_seconds` and at the end, if the model has changed."""

    def __init__(self, path: str, settings: WorkerSettings, counters: Counters) -> None:
        check_target(
            path, [settings.labels, *settings.inputs, *settings.output_names, settings.dead_letter_name]
        )
        self._path, self._seconds, self._counters = path, settings.export_seconds, counters
        self.copier = Copier("exporter")
        self._due_at, self._exported = 0.0, ""

    def write_if_due(self, model: StreamNB) -> None:
        if self.copier.busy:
            return
        self._collect()
        if time.monotonic() >= self._due_at and model.version != self._exported:
            self._due_at = time.monotonic() + self._seconds
            self.copier.start(model.token_counts, partial(self._write, model.version))

    def finish(self, model: StreamNB) -> None:
        """Raises `SnapshotError` if the last export cannot be written."""
        self._collect()
        if model.version != self._exported:
            self._write(model.version, model.token_counts())

    def _write(self, version: str, counts: TokenCounts) -> None:
        export_counts(counts, self._path)
        self._exported = version
        log.info("exported model %s to %s", version, self._path)

    def _collect(self) -> None:
        if error := self.copier.failure():
            self._due_at = min(self._due_at, time.monotonic() + _RETRY_SECONDS)
            self._counters.export_failures += 1
            log.error("%s. Work goes on", error)
