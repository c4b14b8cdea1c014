"""What the transport needs from a Kafka client library. Each adapter package provides a `Client`.

Every call either returns, or raises `Interrupted` or `TransportError`, within its time limit.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from consumers.transports.interface import Outgoing, Record, TransportError, TransportUnavailableError
from consumers.transports.kafka.options import Options
from stream_nb.state import Position

# A topic's name and a partition's number.
Partition = tuple[str, int]
# What to write, by topic.
ByTopic = Mapping[str, Sequence[Outgoing]]


class Interrupted(TransportUnavailableError):
    """A failure that the transport retries: a broker that is away, a rebalance, an aborted transaction."""


class NameTaken(TransportError):
    def __init__(self, options: Options) -> None:
        super().__init__(
            f"another worker named {options.worker!r} joined the group {options.group!r} and replaces this "
            "one: give each running worker its own --worker name"
        )


class Topic(NamedTuple):
    partitions: int
    # The cluster's id and the topic's. It changes when a topic is deleted and created again.
    identity: str
    # The operations that the broker's access rules allow us, such as "READ". None if it does not say.
    allowed: frozenset[str] | None


class Member(NamedTuple):
    """A running member of the consumer group."""

    client_id: str
    host: str
    # Its --worker name, if it has one.
    name: str | None


class Assignment:
    """The partitions that one rebalance gave this worker. Each rebalance makes a new object."""

    def __init__(self, partitions: list[Partition], membership: object) -> None:
        self.partitions = partitions
        # Taken at the rebalance, not at each commit: a client that has been thrown out of its group
        # reports no generation at all, and the broker accepts such a commit unchecked.
        self.membership = membership


class Admin(Protocol):
    def describe(self, topic: str) -> Topic | None:
        """None if there is no such topic."""

    def configuration(self, topic: str) -> dict[str, str]:
        """The topic's settings. Empty if we may not see them."""

    def create(self, topic: str, *, rehearse: bool = False) -> None:
        """Create the topic with the broker's defaults, unless it exists. `rehearse` creates nothing."""

    def offsets(self, partitions: Sequence[Partition], *, end: bool) -> dict[Partition, int]:
        """Where each partition starts, or where what is committed to it ends."""

    def committed(self, partitions: Sequence[Partition]) -> dict[Partition, int]:
        """The group's offsets, where it has any. Does not wait for open transactions."""

    def members(self) -> list[Member]: ...

    def start_group_at(self, offsets: Mapping[Partition, int]) -> None:
        """Set the group's offsets. Does nothing if the group has members."""

    def close(self) -> None: ...


class Reader(Protocol):
    """Reads committed records as bytes. A reader in the group has an `assignment` between rebalances."""

    assignment: Assignment | None

    def place(self, offsets: Mapping[Partition, int]) -> None:
        """Read these partitions from these offsets, forgetting anything fetched before."""

    def poll(self, limit: int, timeout: float) -> list[Record]:
        """Return as soon as there are records, to `POLL_BYTES`. An offset out of range is `Interrupted`."""

    def positions(self) -> dict[Partition, int]:
        """Just past what `poll` returned, and past any transaction markers and aborted records after it."""

    def committed(self, partitions: Sequence[Partition]) -> dict[Partition, Position]:
        """The group's offsets, where it has any. `Interrupted` while an open transaction could move one."""

    def close(self) -> None: ...


class Writer(Protocol):
    """After any error a writer is closed, never used again. Only a transactional one has the last four."""

    def write(self, outgoing: ByTopic) -> None:
        """Block until the broker has acknowledged them all."""

    def close(self) -> None: ...

    def fence_earlier(self) -> None:
        """Fence any earlier writer of this worker's name, and wait until its transaction is decided."""

    def begin(self) -> None: ...

    def add_offsets(self, offsets: Mapping[Partition, Position], assignment: Assignment) -> None: ...

    def commit(self) -> None: ...


class Client(Protocol):
    def Admin(self, options: Options) -> Admin: ...

    def Reader(self, options: Options, subscribe: Sequence[str] = ()) -> Reader: ...

    def Writer(self, options: Options, batch_bytes: int, *, transactional: bool) -> Writer: ...
