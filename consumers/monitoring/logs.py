"""The worker's log: a status line on a terminal, JSON Lines otherwise. It never holds a message's text."""

import json
import logging
import shutil
import sys
import time
from collections import Counter
from datetime import UTC, datetime
from typing import Any

from consumers.monitoring.counters import Counters

log = logging.getLogger(__name__)

_STATUS_SECONDS = 0.5
_JSON_STATUS_SECONDS = 30
_REASON_SECONDS = 3
_CLEAR_LINE = "\r\x1b[K"


class StatusReport:
    """Logs the counters: at DEBUG for the terminal's status line, and at INFO when they belong in the log."""

    def __init__(self, counters: Counters) -> None:
        self._counters = counters
        self._shown_at = self._logged_at = time.monotonic()
        self._handled = 0
        self._waiting_for: str | None = None

    def due(self) -> bool:
        return time.monotonic() - self._shown_at >= _STATUS_SECONDS

    def show(self, waiting_for: str | None) -> None:
        now, handled = time.monotonic(), self._counters.labels + self._counters.predictions.total()
        rate = round((handled - self._handled) / (now - self._shown_at))
        self._shown_at, self._handled = now, handled
        # Until the model is ready the reason changes with every label, so log it only every few seconds.
        pause = _REASON_SECONDS if waiting_for and self._waiting_for else 0
        changed = waiting_for != self._waiting_for and now - self._logged_at >= pause
        if logged := changed or now - self._logged_at >= _JSON_STATUS_SECONDS:
            self._logged_at, self._waiting_for = now, waiting_for
        state = f"not ready: {waiting_for}" if waiting_for else f"running, {rate:,}/s"
        drift = self._counters.drift
        if drift.accuracy is not None:
            state += f"; accuracy on the labelled messages {drift.accuracy:.1%}"
        state += " (dropped)" * drift.dropped + "; labels have stopped" * drift.labels_stopped
        figures = self._figures() | {
            "per_second": rate,
            "waiting_for": waiting_for,
            "accuracy_on_labelled": drift.accuracy,
            "accuracy_dropped": drift.dropped,
            "labels_stopped": drift.labels_stopped,
        }
        level = logging.INFO if logged else logging.DEBUG
        log.log(
            level, "%s; %s", self._summary(), state, extra={"figures": figures, "status_line": not changed}
        )

    def close(self) -> None:
        log.info("stopped: %s", self._summary(), extra={"figures": self._figures()})

    def _figures(self) -> dict[str, Any]:
        counters = self._counters
        statuses: Counter[str] = Counter()
        for (_, status), count in counters.predictions.items():
            statuses[status] += count
        return {
            "labels": counters.labels,
            "predictions": statuses.total(),
            "unsure": statuses["unsure"],
            "not_ready": statuses["not_ready"],
            "dead_letters": counters.dead_letters.total(),
            "snapshot_failures": counters.snapshot_failures,
            "export_failures": counters.export_failures,
            "label_lag": counters.label_lag,
            "input_lag": counters.input_lag,
        }

    def _summary(self) -> str:
        return ", ".join(
            f"{name.replace('_', ' ')} {value or 0:,}"
            for name, value in self._figures().items()
            if value or name in ("labels", "predictions")
        )


class JsonLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
        }
        _write(json.dumps(entry | getattr(record, "figures", {})) + "\n")


class TerminalLog(logging.Handler):
    def __init__(self, level: int, status_line: bool) -> None:
        super().__init__(level)
        self._status_line = status_line

    def emit(self, record: logging.LogRecord) -> None:
        # Labels and file names may hold escape sequences.
        text = record.getMessage()
        text = text if text.isprintable() else repr(text)[1:-1]
        if getattr(record, "status_line", False):
            if self._status_line:
                _write(_CLEAR_LINE + text[: shutil.get_terminal_size().columns - 1])
        elif record.levelno >= logging.INFO:
            level = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
            _write(f"{_CLEAR_LINE}{time.strftime('%H:%M:%S')} {level}{text}\n")


def _write(text: str) -> None:
    try:
        sys.stderr.write(text)
        sys.stderr.flush()
    except OSError:
        # A full disk or a closed terminal loses the log, but must not stop the worker.
        pass


def start_logging(status_line: bool = True) -> None:
    """Log to standard error. Other libraries' logs are left out: they may quote records or secrets."""
    handler = TerminalLog(logging.DEBUG, status_line) if sys.stderr.isatty() else JsonLog(logging.INFO)
    for name in ("consumers", "stream_nb"):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(logging.DEBUG)
