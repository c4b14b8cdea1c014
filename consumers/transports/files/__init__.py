"""The transport that needs no broker: files followed as they grow, and standard input and output."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from consumers.settings import WorkerSettings
from consumers.transports.files.appending import (
    OWNER_ONLY,
    SHARED,
    append,
    is_pipe_or_device,
    join_lines,
    reported,
)
from consumers.transports.files.follower import FollowedFile
from consumers.transports.files.journal import Journal
from consumers.transports.files.label_writer import FileLabelWriter
from consumers.transports.files.line_reader import LineReader, Pipe
from consumers.transports.files.lines import LineBuffer, LineRules
from consumers.transports.files.streams import FileInput, FileLabels
from consumers.transports.interface import (
    FileSource,
    LabelWriter,
    LagUnit,
    Outgoing,
    Record,
    Source,
    Streams,
    TransportError,
)
from stream_nb.snapshots.permissions import restrict

lag_unit: LagUnit = "bytes"

_PUBLISH_BYTES = 4 << 20


@contextmanager
def open_transport(settings: WorkerSettings) -> Iterator[Streams]:
    _refuse_same_file(settings)
    with ExitStack() as stack:
        labels = inputs = None
        if settings.labels:
            rules = LineRules(settings.max_line_bytes)
            reader = _open(settings.labels, rules, settings, refuse_edits=not settings.accept_label_loss)
            labels = FileLabels(stack.enter_context(closing(reader)), settings)
        rules = _input_rules(settings)
        readers = [stack.enter_context(closing(_open(name, rules, settings))) for name in settings.inputs]
        for name in settings.output_names:
            if not is_pipe_or_device(name):
                _check_writable(name, "--output")
        if not is_pipe_or_device(settings.dead_letter_name):
            _check_writable(settings.dead_letter_name, "--dead-letters")
            _restrict_if_present(Path(settings.dead_letter_name))
        if readers:
            resumable = any(isinstance(reader, FollowedFile) for reader in readers)
            journal = stack.enter_context(closing(Journal(_journal_folder(settings)))) if resumable else None
            inputs = FileInput(readers, journal, settings)
        for name in settings.output_names:
            if not is_pipe_or_device(name) and not Path(name).exists():
                append(name, b"", OWNER_ONLY if settings.carry else SHARED)
        yield Streams(labels, inputs)


def publish(settings: WorkerSettings, name: str, events: Iterable[Outgoing]) -> int:
    count, size, batch = 0, 0, []
    for event in events:
        batch.append(event)
        count += 1
        size += len(event.value)
        if size > _PUBLISH_BYTES:
            append(name, join_lines(batch), OWNER_ONLY)
            size, batch = 0, []
    append(name, join_lines(batch), OWNER_ONLY)
    return count


def fetch(settings: WorkerSettings, source: Source) -> Record:
    """Read the record that starts at `source` now. After a rotation, that is another one, or none."""
    if not isinstance(source, FileSource) or is_pipe_or_device(source.file):
        raise TransportError(f"cannot read {source} again: it did not come from a file")
    with reported(f"read {source}"), Path(source.file).open("rb") as file:
        if 0 <= source.offset < os.fstat(file.fileno()).st_size:
            file.seek(max(source.offset - 1, 0))
            if source.offset == 0 or file.read(1) == b"\n":
                buffer = LineBuffer(source.file, _input_rules(settings), source.offset)
                while True:
                    buffer.feed(data := file.read(64 << 10))
                    if (records := buffer.take(1, last_line=not data)) or not data:
                        break
                if records and records[0].source == source:
                    return records[0]
    raise TransportError(f"no record starts at {source}: has the file been rotated?")


def label_writer(settings: WorkerSettings) -> LabelWriter | None:
    if not settings.labels or is_pipe_or_device(settings.labels):
        return None
    return FileLabelWriter(settings.labels, settings.max_line_bytes)


def input_sampler(settings: WorkerSettings) -> None:
    """Input from files never waits for a model: it is answered with `not_ready`."""


def _input_rules(settings: WorkerSettings) -> LineRules:
    raw = settings.input_format == "raw"
    return LineRules(settings.max_line_bytes, not raw, raw and settings.classifier.get("kind") == "log")


def _open(name: str, rules: LineRules, settings: WorkerSettings, refuse_edits: bool = False) -> LineReader:
    if name != "-" and not Path(name).exists():
        raise TransportError(f"there is no file {name}: check the name, or give --bootstrap if it is a topic")
    with reported(f"read {name}"):
        if is_pipe_or_device(name):
            return Pipe(name, rules, settings.batch_size, settings.until_idle)
        return FollowedFile(name, rules, settings.batch_size, settings.until_idle, refuse_edits)


def _journal_folder(settings: WorkerSettings) -> Path:
    output = settings.output_names[0]
    return (
        settings.local_folder / "stdout.positions"
        if is_pipe_or_device(output)
        else Path(f"{output}.positions")
    )


def _check_writable(name: str, flag: str) -> None:
    path = Path(name).absolute()
    nearest = next(place for place in (path, *path.parents) if place.exists())
    if nearest.is_dir() == (nearest == path):
        raise TransportError(
            f"cannot write to {name}: {nearest} is {'' if nearest == path else 'not '}a folder"
        )
    if not os.access(nearest, os.W_OK):
        raise TransportError(f"cannot write to {name}: {nearest} is read-only. Give another {flag}")


def _restrict_if_present(path: Path) -> None:
    if path.exists():
        with reported(f"write to {path}"), path.open("ab") as file:
            restrict(file.fileno())


def _refuse_same_file(settings: WorkerSettings) -> None:
    seen: dict[Path, str] = {}
    for name in [settings.labels, *settings.inputs, *settings.output_names, settings.dead_letter_name]:
        if (
            name
            and not is_pipe_or_device(name)
            and (other := seen.setdefault(Path(name).resolve(), name)) != name
        ):
            raise TransportError(f"{other} and {name} are the same file: give each role a file of its own")
