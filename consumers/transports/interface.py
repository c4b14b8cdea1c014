"""The one interface between the worker and wherever its records live.

A transport is a package beside this file (`kafka`, `files`) that exposes three functions:

    open_transport(settings: WorkerSettings) -> AbstractContextManager[Transport]
    publish(settings: WorkerSettings, name: str, events: Iterable[Outgoing]) -> int
    fetch(settings: WorkerSettings, source: Source) -> Record

`open_transport` checks what it can at once (names exist, outputs can be written) and releases everything
on exit, committing nothing. `publish` appends events to the topic or file `name`, creating it if need be,
and returns their number once all are durable. `fetch` reads one input record back, from any thread, and
moves no position. Callers use the functions of the same names in `selection`, which choose the
transport from the settings.

Every method is called from the worker's one loop thread. A failure that the transport cannot mend is a
`TransportError`; the worker then writes a snapshot and exits.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

import msgspec

from stream_nb.errors import StreamNBError
from stream_nb.state import Position


class TransportError(StreamNBError):
    """A broker, topic or file that cannot be read or written."""


class TopicSource(msgspec.Struct, frozen=True, gc=False):
    """A record's place on Kafka."""

    topic: str
    partition: int
    offset: int

    def __str__(self) -> str:
        return f"{self.topic}/{self.partition}@{self.offset}"


class FileSource(msgspec.Struct, frozen=True, gc=False):
    """A record's place in a file, or in standard input (`-`): the byte at which its line starts."""

    file: str
    offset: int

    def __str__(self) -> str:
        return f"{self.file}@{self.offset}"


Source = TopicSource | FileSource


class Record(msgspec.Struct, gc=False):
    """One record as it was read. `value` is None for a tombstone; a line comes without its line end."""

    value: bytes | None
    source: Source
    key: bytes | None = None
    headers: Sequence[tuple[str, bytes | None]] = ()
    # Milliseconds since the epoch, where the transport keeps a time.
    timestamp: int | None = None


class OversizedRecord(Record, kw_only=True):
    """A line too long to hold in memory. It has no `value`, only its first bytes and its size."""

    head: bytes
    size: int


class Outgoing(msgspec.Struct, gc=False):
    """One JSON document to write. `value` holds no line end. Files have no use for `key`."""

    value: bytes
    key: bytes | None = None
    # For a prediction: one of `settings.output_names`, or None for the output. Otherwise None.
    destination: str | None = None


class LabelStream(Protocol):
    """The whole label stream. It stores no position of its own: positions live in the model's snapshot."""

    def seek(self, positions: Mapping[str, Position]) -> None:
        """Read on from `positions`; a partition or file that they do not name is read from its start.

        Called before the first `poll`, and again whenever a new generation is adopted. It also notes
        where the stream ends now, for `caught_up`. Raises if labels that are due can no longer be read.
        """

    def poll(self, timeout: float) -> list[Record]:
        """Return the next batch, of bounded size. Blocks for at most `timeout` seconds, which may be 0."""

    def positions(self) -> dict[str, Position]:
        """Return the positions just past all that `poll` has returned, keeping any others given to `seek`."""

    def caught_up(self) -> bool:
        """Whether `poll` has returned everything that was there at the last `seek`. Never blocks for long."""

    def lag(self) -> int | None:
        """Records (on files, bytes) not yet returned, from what is already known. Never blocks."""

    def reject(self, dead_letters: Sequence[Outgoing]) -> None:
        """Write dead letters for bad labels, blocking until they are durable. A replay may repeat them."""


@runtime_checkable
class Ending(Protocol):
    """A label source that can come to an end, as a pipe does. A worker that only learns then stops."""

    def ended(self) -> bool: ...


class InputStream(Protocol):
    """This worker's share of all the inputs, together with the outputs and dead letters that answer it."""

    @property
    def waits_for_model(self) -> bool:
        """True on Kafka, where input is left unread until the model is ready. Files answer `not_ready`."""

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
        """Records (on files, bytes) of this worker's share not yet read, if known. Never blocks."""

    def ended(self) -> bool:
        """Whether no more input can ever come, as after the end of a pipe. The worker then stops."""


class Transport(NamedTuple):
    """`labels` is None when only scoring, and `input` is None when only learning."""

    labels: LabelStream | None
    input: InputStream | None
