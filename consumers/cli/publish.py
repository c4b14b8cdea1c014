"""`stream-nb publish`: files to a topic, as events."""

import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING, Annotated

import msgspec
from typer import Option

from consumers.cli.reading import Categorical, Config, Files, Numeric, reader_flags, reading
from consumers.cli.terminal import harmless
from stream_nb.errors import InputError
from stream_nb.readers.options import ReadOptions
from stream_nb.settings import Kind, check_settings

if TYPE_CHECKING:
    from consumers.transports.interface import Outgoing
    from stream_nb.readers.file_batch import FileBatch


@reader_flags
def publish(
    files: Files,
    to: Annotated[
        str, Option("--to", "--topic", metavar="NAME", help="A topic, or without --bootstrap a file or -.")
    ],
    options: ReadOptions,
    bootstrap: Annotated[str | None, Option(metavar="HOST:PORT", help="A Kafka broker.")] = None,
    kind: Annotated[Kind | None, Option(help="What the files hold, where their names do not tell.")] = None,
    categorical: Categorical = None,
    numeric: Numeric = None,
    config: Config = None,
) -> None:
    """Send the messages in files to a topic, as events.

    Labels are sent where the files have them. If a file cannot be read, nothing is sent.
    """
    from consumers.configuration import load_settings
    from consumers.events.publishing import EventWriter
    from consumers.transports import selection
    from stream_nb.readers.ids import with_ids

    settings = load_settings(config, bootstrap=bootstrap, kind=kind, categorical=categorical, numeric=numeric)
    to_file = not settings.bootstrap and to != "-"
    if to_file and Path(to).resolve() in (Path(name).resolve() for name in files):
        raise InputError(f"{to} is one of the files to read: --to would append events to it")
    labelled, kind, known = 0, settings.classifier.get("kind"), check_settings(settings.classifier)
    writer = EventWriter(settings, to)
    # Everything is read first, because a second try after a bad row would send the rows before it again.
    with TemporaryFile() as spool:
        with reading(
            files, options, labels="optional", kind=kind, settings=known, fields=settings.event_fields
        ) as batches:
            for batch in with_ids(map(_place_as_id_if_unlabelled, batches), known):
                packed = msgspec.msgpack.encode(list(writer.events(batch)))
                spool.writelines([len(packed).to_bytes(8), packed])
                labelled += len(batch) - batch.labels.count(None)
        sent = selection.publish(settings, to, _read_back(spool))
    where = "the file " * to_file + harmless(to)
    print(f"Published {sent:,} events to {where}, {labelled:,} with a label.", file=sys.stderr)


def _place_as_id_if_unlabelled(batch: FileBatch) -> FileBatch:
    """A prediction repeats its input's id, which should lead back to the message."""
    for index, label in enumerate(batch.labels):
        if label is None and batch.ids[index] is None:
            batch.ids[index] = f"{batch.files[index]}:{batch.lines[index]}"
    return batch


def _read_back(spool: IO[bytes]) -> Iterator[Outgoing]:
    from consumers.transports.interface import Outgoing

    decode = msgspec.msgpack.Decoder(list[Outgoing]).decode
    spool.seek(0)
    while size := int.from_bytes(spool.read(8)):
        yield from decode(spool.read(size))
