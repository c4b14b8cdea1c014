"""The one interface between a worker and wherever its records live.

A transport is a package beside this file (`kafka`, `files`) that has the functions of `Transport`. Callers
use the functions of the same names in `selection`, which choose the package from the settings.

The methods of `LabelStream` and `InputStream` are all called from the worker's loop, on one thread. A failure
that the transport cannot mend is a `TransportError`; the worker then writes a snapshot and exits.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Literal, NamedTuple, Protocol

import msgspec

from consumers.settings import WorkerSettings
from stream_nb.errors import StreamNBError
from stream_nb.state import Position, Progress

LagUnit = Literal["records", "bytes"]
Headers = Sequence[tuple[str, bytes | None]]


class TransportError(StreamNBError):
    """A broker, topic or file that cannot be read or written."""


class TransportUnavailableError(TransportError):
    """The broker did not answer in time. The same call may succeed later."""


def partition_name(topic: str, partition: int) -> str:
    """A partition's key among a snapshot's positions."""
    return f"{topic}/{partition}"


class TopicSource(msgspec.Struct, frozen=True, gc=False):
    """Where a record was read on Kafka."""

    topic: str
    partition: int
    offset: int

    def __str__(self) -> str:
        return f"{self.topic}/{self.partition}@{self.offset}"


class FileSource(msgspec.Struct, frozen=True, gc=False):
    """Where a record was read in a file or standard input (`-`): the byte at which its line starts."""

    file: str
    offset: int

    def __str__(self) -> str:
        return f"{self.file}@{self.offset}"


Source = TopicSource | FileSource

# Stands in as the source when the event of a request is decoded. It is never shown.
REQUEST_SOURCE = FileSource("request", 0)


class Record(msgspec.Struct, gc=False):
    """One record as it was read. `value` is None for a tombstone; a line comes without its line end."""

    value: bytes | None
    source: Source
    key: bytes | None = None
    # None if a header's name is not UTF-8: confluent-kafka then gives none of them.
    headers: Headers | None = ()
    # Milliseconds since the epoch, where the transport keeps a time.
    timestamp: int | None = None


class OversizedRecord(Record, kw_only=True):
    """A line too long to hold in memory. It has no `value`, only its first bytes and its size."""

    head: bytes
    size: int


class Outgoing(msgspec.Struct, gc=False):
    """One JSON document to write. `value` holds no line end. Files keep only `value`."""

    value: bytes
    key: bytes | None = None
    # For a prediction: one of `settings.output_names`, or None for the output. Otherwise None.
    destination: str | None = None
    headers: Headers | None = None

    @property
    def size(self) -> int:
        return size_of(self)


def size_of(record: Record | Outgoing) -> int:
    size = len(record.value or b"") + len(record.key or b"")
    for name, value in record.headers or ():
        # The two lengths are written too.
        size += len(name) + len(value or b"") + 4
    return size


class SizeLimit(NamedTuple):
    """The largest `Outgoing.size` that can be written, and the setting that says so."""

    size: int
    setting: str


class Destination(NamedTuple):
    """What a topic demands of each record."""

    # The largest `Outgoing.size`.
    size: int
    needs_key: bool


class LabelStream(Protocol):
    """The whole label stream. It stores no position of its own: positions live in the model's snapshot."""

    @property
    def name(self) -> str:
        """For people: the topic, file or pipe."""

    def identities(self) -> frozenset[str]:
        """Two workers read the same labels if they have one of these in common. A pipe has none."""

    def can_resume(self, positions: Mapping[str, Position]) -> bool:
        """Whether the stream still holds all that follows `positions`. It moves nothing."""

    def seek(self, positions: Mapping[str, Position]) -> None:
        """Read on from `positions`; a partition or file that they do not name is read from its start.

        Called before the first `poll`, and again whenever a new generation is adopted. It also notes
        where the stream ends now, for `caught_up`. Raises if labels that are due can no longer be read.
        """

    def poll(self, timeout: float) -> list[Record]:
        """Return the next batch, of bounded size. Blocks for at most `timeout` seconds, which may be 0."""

    def positions(self) -> dict[str, Position]:
        """Return the positions just past all that `poll` has returned, keeping any others given to `seek`."""

    def advance(self, progress: Progress, records: Sequence[Record]) -> Progress:
        """Return `progress` moved past the last `poll`, which gave `records`. It may move without any."""

    def trained_until(self, progress: Progress) -> int:
        """The offset up to which `train` has learned the file that the last `poll` read. Otherwise 0."""

    def places(self, progress: Progress, records: Sequence[Record]) -> list[tuple[int, int]]:
        """Return a (partition, rising number) for each of `records`, which were read after `progress`.

        The model orders two labels of one message by these, so that every worker keeps the same one.
        """

    def caught_up(self) -> bool:
        """Whether `poll` has returned everything that was there at the last `seek`. Never blocks for long."""

    def lag(self) -> int | None:
        """How much is not yet returned, in the `lag_unit`, from what is already known. Never blocks."""

    def reject(self, dead_letters: Sequence[Outgoing]) -> None:
        """Write dead letters for bad labels, blocking until they are durable. A replay may repeat them."""

    def ended(self) -> bool:
        """Whether no more labels can ever come, as after the end of a pipe."""


class InputStream(Protocol):
    """This worker's share of all the inputs, together with the outputs and dead letters that answer it."""

    @property
    def waits_for_model(self) -> bool:
        """True on Kafka, where input is left unread until the model is ready. Files answer `not_ready`."""

    @property
    def destinations(self) -> Mapping[str, Destination]:
        """What predictions must meet, by the output's name. Empty for files, which take anything."""

    def poll(self, timeout: float) -> list[Record]:
        """Return the next batch, of bounded size. Blocks for about `timeout` seconds, which may be 0.

        A batch that is not empty is followed by one `commit` before the next `poll`.
        """

    def commit(self, predictions: Sequence[Outgoing], dead_letters: Sequence[Outgoing]) -> bool:
        """Write the answers to the last batch and move past it: all of that or none, even across a crash.

        Blocks until it is durable. Returns False if the batch was given up (its partitions went to another
        worker, say) and will be read again, here or elsewhere.
        """

    def caught_up(self) -> bool:
        """Whether all the input that was there at the start is committed. For a pipe: whether it ended."""

    def lag(self) -> int | None:
        """How much of this worker's share is not yet read, in the `lag_unit`, if known. Never blocks."""

    def ended(self) -> bool:
        """Whether no more input can ever come, as after the end of a pipe. The worker then stops."""


class Streams(NamedTuple):
    """`labels` is None when only scoring, and `input` is None when only learning."""

    labels: LabelStream | None
    input: InputStream | None


class LabelWriter(Protocol):
    """Appends to the label stream, from any thread. It connects when first used, and keeps the connection."""

    def size_limit(self) -> SizeLimit:
        """Blocks while it connects."""

    def write(self, events: Sequence[Outgoing]) -> None:
        """Block until all are durable. After a `TransportError`, some may have been written."""

    def close(self) -> None: ...


class InputSampler(Protocol):
    """Reads input that is waiting for a model. It commits nothing, so all of it is still scored later."""

    def sample(self, count: int) -> Iterator[list[Record]]:
        """Yield about `count` of the newest records that it has not yet sampled, in batches. Blocks."""


class Transport(Protocol):
    """The functions of a transport's package. Each may be called from any thread."""

    lag_unit: LagUnit

    def open_transport(self, settings: WorkerSettings) -> AbstractContextManager[Streams]:
        """Check at once that names exist and outputs can be written. Leaving commits nothing."""

    def publish(self, settings: WorkerSettings, name: str, events: Iterable[Outgoing]) -> int:
        """Append to the topic or file `name`, created if need be. Return the count once all are durable."""

    def fetch(self, settings: WorkerSettings, source: Source) -> Record:
        """Read one input record back, without moving any position."""

    def label_writer(self, settings: WorkerSettings) -> LabelWriter | None:
        """None if there is no label stream, or it is a pipe."""

    def input_sampler(self, settings: WorkerSettings) -> InputSampler | None:
        """None if there is no input, or it never waits for a model."""
