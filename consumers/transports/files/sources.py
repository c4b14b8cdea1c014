"""The label and input sources over files and pipes."""

import logging
import select
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from consumers.settings import ServiceSettings
from consumers.transports.files.appending import OWNER_ONLY, SHARED, append, is_stream, join_lines, reported
from consumers.transports.files.follower import FollowedFile
from consumers.transports.files.journal import Answer, Journal
from consumers.transports.files.stream import Pipe, Stream
from consumers.transports.interface import Outgoing, Record
from stream_nb.state import Position

log = logging.getLogger(__name__)

# How often a file is looked at while nothing arrives. It works on network disks too, unlike notifications.
_LOOK_SECONDS = 0.02


def _poll(streams: list[Stream], timeout: float) -> list[Record]:
    deadline = time.monotonic() + timeout
    while True:
        for _ in range(len(streams)):
            # Taking turns keeps one busy file from starving the others.
            streams.append(stream := streams.pop(0))
            with reported(f"read {stream.name}"):
                if records := stream.read():
                    return records
        if (left := deadline - time.monotonic()) <= 0:
            return []
        pipes = [stream.descriptor for stream in streams if isinstance(stream, Pipe) and not stream.ended]
        select.select(pipes, [], [], min(left, _LOOK_SECONDS))


def _resume(file: FollowedFile, positions: dict[str, Position], claimed: Sequence[str] = ()) -> bool:
    """Move `file` to its position, and store that under the name that it has now."""
    with reported(f"read {file.name}"):
        key = file.resume({key: at for key, at in positions.items() if key == file.key or key not in claimed})
    if key is not None:
        positions[file.key] = positions.pop(key)
    return file.key in positions


class FileLabels:
    def __init__(self, stream: Stream, settings: ServiceSettings) -> None:
        self._stream, self._settings = stream, settings
        self._positions: dict[str, Position] = {}

    def seek(self, positions: Mapping[str, Position]) -> None:
        self._positions = dict(positions)
        if isinstance(self._stream, FollowedFile):
            _resume(self._stream, self._positions)

    def poll(self, timeout: float) -> list[Record]:
        return _poll([self._stream], timeout)

    def positions(self) -> dict[str, Position]:
        if isinstance(self._stream, FollowedFile):
            self._positions[self._stream.key] = self._stream.mark().position()
        return dict(self._positions)

    def caught_up(self) -> bool:
        return self._stream.caught_up

    def ended(self) -> bool:
        return self._stream.ended

    def lag(self) -> int | None:
        return self._stream.lag()

    def reject(self, dead_letters: Sequence[Outgoing]) -> None:
        append(self._settings.dead_letter_name, join_lines(dead_letters), OWNER_ONLY)


class FileInput:
    """`journal` is None when every input is a pipe."""

    waits_for_model = False

    def __init__(self, streams: list[Stream], journal: Journal | None, settings: ServiceSettings) -> None:
        self._streams, self._journal, self._settings = streams, journal, settings
        self._files = [stream for stream in streams if isinstance(stream, FollowedFile)]
        self._positions = dict(journal.positions) if journal else {}
        for file in self._files:
            if not _resume(file, self._positions, [other.key for other in self._files]):
                if settings.start == "latest":
                    file.skip_to_end()
            elif journal and (offset := file.mark().offset):
                log.info(
                    "resuming %s at byte %d (to start again, delete %s)", file.name, offset, journal.folder
                )
        self.commit([], [])

    def poll(self, timeout: float) -> list[Record]:
        return _poll(self._streams, timeout)

    def commit(self, predictions: Sequence[Outgoing], dead_letters: Sequence[Outgoing]) -> bool:
        settings = self._settings
        routed: dict[str, list[Outgoing]] = {name: [] for name in settings.output_names}
        output = settings.output_names[0]
        for prediction in predictions:
            routed[prediction.destination or output].append(prediction)
        # Carried fields may be the messages themselves.
        mode = OWNER_ONLY if settings.carry else SHARED
        writes = [(name, events, mode) for name, events in routed.items()]
        answers = []
        for name, events, mode in [*writes, (settings.dead_letter_name, dead_letters, OWNER_ONLY)]:
            if events and self._journal and not is_stream(name):
                answers.append(Answer(Path(name), join_lines(events), mode))
            elif events:
                # What went into a pipe cannot be checked, so it goes first: repeated rather than lost.
                append(name, join_lines(events), mode)
        if self._journal:
            self._positions |= {file.key: file.mark().position() for file in self._files}
            self._journal.commit(dict(self._positions), answers)
        return True

    def caught_up(self) -> bool:
        return all(stream.ended if isinstance(stream, Pipe) else stream.caught_up for stream in self._streams)

    def lag(self) -> int | None:
        return sum(file.lag() for file in self._files) if self._files else None

    def ended(self) -> bool:
        return all(stream.ended for stream in self._streams)
