"""The label stream and the input stream, over files and pipes."""

import logging
import select
import time
from collections.abc import Mapping, Sequence
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from types import MappingProxyType

from msgspec.structs import replace

from consumers.settings import WorkerSettings
from consumers.transports.file_positions import file_identities, file_position
from consumers.transports.files.appending import (
    OWNER_ONLY,
    SHARED,
    append,
    is_pipe_or_device,
    join_lines,
    reported,
)
from consumers.transports.files.follower import FollowedFile
from consumers.transports.files.journal import Journal, PendingLines
from consumers.transports.files.line_reader import LineReader, Pipe
from consumers.transports.interface import Destination, Outgoing, Record
from stream_nb.state import LearnedFile, Position, Progress

log = logging.getLogger(__name__)

# How often an idle file is polled. Unlike change notifications, polling also works on network disks.
_POLL_SECONDS = 0.02


def _poll(readers: list[LineReader], timeout: float) -> list[Record]:
    deadline = time.monotonic() + timeout
    while True:
        for _ in range(len(readers)):
            # Taking turns keeps one busy file from starving the others.
            readers.append(reader := readers.pop(0))
            with reported(f"read {reader.name}"):
                if records := reader.read():
                    return records
        if (left := deadline - time.monotonic()) <= 0:
            return []
        pipes = [reader.descriptor for reader in readers if isinstance(reader, Pipe) and not reader.ended]
        select.select(pipes, [], [], min(left, _POLL_SECONDS))


def _resume(file: FollowedFile, positions: dict[str, Position], claimed: Sequence[str] = ()) -> bool:
    """Move `file` to its position, and store that under the name that it has now."""
    with reported(f"read {file.name}"):
        key = file.resume({key: at for key, at in positions.items() if key == file.key or key not in claimed})
    if key is not None:
        positions[file.key] = positions.pop(key)
    return file.key in positions


class FileLabels:
    """A `LabelStream`."""

    def __init__(self, reader: LineReader, settings: WorkerSettings) -> None:
        self._reader, self._settings = reader, settings
        self._file = reader if isinstance(reader, FollowedFile) else None
        self._positions: dict[str, Position] = {}

    @property
    def name(self) -> str:
        if self._file:
            return f"the file {self._file.key}"
        return "standard input" if self._reader.name == "-" else f"the pipe {self._reader.name}"

    def identities(self) -> frozenset[str]:
        return file_identities(Path(self._file.key)) if self._file else frozenset()

    def can_resume(self, positions: Mapping[str, Position]) -> bool:
        with reported(f"read {self._reader.name}"):
            return self._file is not None and self._file.find(positions) is not None

    def seek(self, positions: Mapping[str, Position]) -> None:
        before, self._positions = self._positions, dict(positions)
        # A file that is already at its position stays open, because it may have been moved out of reach.
        if self._file and not (
            self._file.key in before and before[self._file.key] == positions.get(self._file.key)
        ):
            _resume(self._file, self._positions)

    def poll(self, timeout: float) -> list[Record]:
        return _poll([self._reader], timeout)

    def positions(self) -> dict[str, Position]:
        if self._file:
            self._positions[self._file.key] = self._file.position().stored()
        return dict(self._positions)

    def advance(self, progress: Progress, records: Sequence[Record]) -> Progress:
        if not records:
            return progress
        finished, passed = [], []
        if self._file:
            key, offset = self._file.key, self._file.position().offset
            if (old := self._positions.get(key)) and records[0].source.offset < old.offset:
                finished = [LearnedFile(key, file_position(old)._replace(earlier=None).stored())]
            # Once it is behind the model, a later file with the same lines is not taken for it.
            passed = [file for file in self._trained(progress) if file.position.offset <= offset]
        progress = replace(progress, consumed=progress.consumed + len(records), positions=self.positions())
        return progress.with_files(finished, passed)

    def trained_until(self, progress: Progress) -> int:
        return max((file.position.offset for file in self._trained(progress)), default=0)

    def _trained(self, progress: Progress) -> list[LearnedFile]:
        trained = [file for file in progress.files if file.trained_in]
        if self._file is None or not trained:
            return []
        first_line = self._file.position().first_line
        alike = [file for file in trained if first_line in file.position.identity]
        with reported(f"read {self._file.name}"):
            return [file for file in alike if self._file.holds(file_position(file.position))]

    def places(self, progress: Progress, records: Sequence[Record]) -> list[tuple[int, int]]:
        # A file's offsets start again when it is rotated, so its labels are numbered instead.
        # The labels of one line share a number, because `consumed` counts lines.
        lines = groupby(records, attrgetter("source"))
        return [(0, number) for number, (_, line) in enumerate(lines, progress.consumed) for _ in line]

    def caught_up(self) -> bool:
        return self._reader.caught_up

    def ended(self) -> bool:
        return self._reader.ended

    def lag(self) -> int | None:
        return self._reader.lag()

    def reject(self, dead_letters: Sequence[Outgoing]) -> None:
        append(self._settings.dead_letter_name, join_lines(dead_letters), OWNER_ONLY)


class FileInput:
    """An `InputStream`. `journal` is None when every input is a pipe."""

    waits_for_model = False
    destinations: Mapping[str, Destination] = MappingProxyType({})

    def __init__(self, readers: list[LineReader], journal: Journal | None, settings: WorkerSettings) -> None:
        self._readers, self._journal, self._settings = readers, journal, settings
        self._files = [reader for reader in readers if isinstance(reader, FollowedFile)]
        self._positions = dict(journal.positions) if journal else {}
        for file in self._files:
            if not _resume(file, self._positions, [other.key for other in self._files]):
                if settings.start == "latest":
                    file.skip_to_end()
            elif journal and (offset := file.position().offset):
                log.info(
                    "resuming %s at byte %d (to start again, delete %s)", file.name, offset, journal.folder
                )
        self.commit([], [])

    def poll(self, timeout: float) -> list[Record]:
        return _poll(self._readers, timeout)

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
            if events and self._journal and not is_pipe_or_device(name):
                answers.append(PendingLines(Path(name), join_lines(events), mode))
            elif events:
                # A pipe has no journal, so it is written first: a crash repeats lines and loses none.
                append(name, join_lines(events), mode)
        if self._journal:
            self._positions |= {file.key: file.position().stored() for file in self._files}
            self._journal.commit(dict(self._positions), answers)
        return True

    def caught_up(self) -> bool:
        return all(reader.ended if isinstance(reader, Pipe) else reader.caught_up for reader in self._readers)

    def lag(self) -> int | None:
        return sum(file.lag() for file in self._files) if self._files else None

    def ended(self) -> bool:
        return all(reader.ended for reader in self._readers)
