"""Keep what is logged during an evaluation, so that the JSON and the report have it too."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from stream_nb.evaluation.flaws import Caution

_MOST_KEPT = 10


class _Keeper(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.kept: list[Caution] = []
        self.count = 0

    def emit(self, record: logging.LogRecord) -> None:
        # Logging uses its last resort only while it has no handler, and this one is not to count.
        if logging.root.handlers == [self] and logging.lastResort:
            logging.lastResort.handle(record)
        # Compiling says nothing about the result.
        if not record.name.startswith("stream_nb.kernels"):
            self.count += 1
            if self.count <= _MOST_KEPT:
                self.kept.append(Caution("other", record.getMessage()))


@contextmanager
def kept_notices() -> Iterator[list[Caution]]:
    """The list is complete once the block has ended."""
    keeper = _Keeper()
    logging.root.addHandler(keeper)
    try:
        yield keeper.kept
    finally:
        logging.root.removeHandler(keeper)
    if (more := keeper.count - _MOST_KEPT) > 0:
        keeper.kept.append(Caution("other", f"{more:,} more warnings went only to standard error"))


@contextmanager
def muted(log: logging.Logger) -> Iterator[None]:
    was_disabled, log.disabled = log.disabled, True
    try:
        yield
    finally:
        log.disabled = was_disabled
