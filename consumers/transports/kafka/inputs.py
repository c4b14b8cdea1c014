"""Read this worker's share of the input, and answer each batch in one transaction.

`KafkaInput.commit` follows the commit order in docs/operations.md. Every failure has the same remedy: drop
the writer, let a new one end the old transaction, and read on from the group's committed offsets.
"""

import gc
import logging
import time
from collections.abc import Sequence
from contextlib import suppress

from consumers.settings import WorkerSettings
from consumers.transports.interface import Outgoing, Record, TransportError
from consumers.transports.kafka.client import Assignment, Interrupted, NameTaken, Partition, Reader, Writer
from consumers.transports.kafka.cluster import REFRESH_SECONDS, Cluster, partitions_of
from consumers.transports.kafka.markers import MarkerGuard, Unsettled
from consumers.transports.kafka.new_group import refuse_lost_offsets, used_output
from consumers.transports.kafka.offsets import from_commit, input_offsets, to_commit
from consumers.transports.kafka.outbox import Outbox
from consumers.transports.kafka.rivals import ModelIdentity, await_vacancy, refuse_rivals
from stream_nb.state import Position

log = logging.getLogger(__name__)

# If a worker loses its name twice within this time, another running worker has the same name.
_DUPLICATE_SECONDS = 60


class KafkaInput:
    """An `InputStream`. It joins its group at the first `poll`: a worker that is not ready holds nothing."""

    waits_for_model = True

    def __init__(self, cluster: Cluster, outbox: Outbox, settings: WorkerSettings) -> None:
        self._cluster, self._outbox, self._settings = cluster, outbox, settings
        self.destinations = outbox.destinations
        self._topics = {name: cluster.require(name) for name in settings.inputs}
        self._guard = cluster.retry(lambda: MarkerGuard(cluster.options, list(self.destinations)), "connect")
        self._model: ModelIdentity | None = None
        # Until the first assignment. After that, a different model that joins is the one to leave.
        self._newcomer = True
        self._reader: Reader | None = None
        self._writer: Writer | None = None
        # The assignment for which the reader is at the committed offsets, or just past the open batch.
        self._placed: Assignment | None = None
        self._committed: dict[Partition, int] = {}
        # The partitions for which the group is known to have had an offset.
        self._stored: set[Partition] = set()
        self._ends: dict[Partition, int] = {}
        self._goal: dict[Partition, int] = {}
        self._refresh_due = self._duplicate_until = 0.0
        self._gc_frozen = False

    def open(self) -> None:
        cluster, options = self._cluster, self._cluster.options
        reading = f"read the offsets of the group {options.group!r}"
        # First, because a fresh cluster sets its groups up only when it is asked this.
        cluster.retry(lambda: cluster.admin.committed(partitions_of(self._topics)), reading)
        # Before the writer, which would fence a running worker of the same name.
        cluster.retry(self._identify, "join the group")
        cluster.retry(self._start_writer, f"start transactions as {options.transactional_id!r}")
        cluster.retry(self._note_backlog, "find where the input starts")

    def poll(self, timeout: float) -> list[Record]:
        try:
            self._ensure_writer()
            if self._reader is None:
                self._reader = self._join()
            return self._read(self._reader, timeout)
        except Interrupted as error:
            self._placed = None
            self._guard.doubt()
            self._cluster.back_off(error)
        except NameTaken as error:
            self._reclaim_name(error)
        return []

    def commit(self, predictions: Sequence[Outgoing], dead_letters: Sequence[Outgoing]) -> bool:
        reader, writer, assignment = self._reader, self._writer, self._placed
        if reader is None or writer is None or assignment is None:
            return False
        moved = self._moved(reader)
        outgoing = self._outbox.by_topic(predictions, dead_letters)
        try:
            if not self._guard.may_begin():
                self._drop_writer()
                return False
            self._guard.committing(moved)
            writer.begin()
            writer.write(outgoing)
            writer.add_offsets({p: to_commit(at, self._topics[p[0]]) for p, at in moved.items()}, assignment)
            writer.commit()
        except Interrupted as error:
            log.warning("A batch was not confirmed, and is read again unless it was committed: %s", error)
            self._drop_writer()
            return False
        except NameTaken as error:
            self._reclaim_name(error)
            return False
        except TransportError as error:
            raise TransportError(f"cannot commit answers to {', '.join(outgoing)}: {error}") from None
        self._committed |= moved
        self._stored |= moved.keys()
        if predictions and not self._gc_frozen:
            # Everything is loaded by now. kafka-python's objects start a full collection every other batch,
            # and walking numba's objects each time would take a sixth of the worker's time.
            gc.freeze()
            self._gc_frozen = True
        return True

    def caught_up(self) -> bool:
        return all(self._committed.get(partition, -1) >= end for partition, end in self._goal.items())

    def lag(self) -> int | None:
        assignment = self._placed.partitions if self._placed else list(self._ends)
        return sum(max(0, self._ends[p] - self._committed.get(p, 0)) for p in assignment if p in self._ends)

    def ended(self) -> bool:
        return False

    def close(self) -> None:
        gc.unfreeze()
        self._guard.close()
        self._disconnect()

    def _identify(self) -> None:
        if self._model is None and (model := ModelIdentity.of_worker(self._settings)):
            await_vacancy(self._cluster, model)
            self._model = model

    def _join(self) -> Reader:
        self._identify()
        options = self._model.announced_in(self._cluster.options) if self._model else self._cluster.options
        return self._cluster.client.Reader(options, self._settings.inputs)

    def _reclaim_name(self, error: NameTaken) -> None:
        """A restarted broker can forget a worker, so join again once. A duplicate takes the name back."""
        if time.monotonic() < self._duplicate_until:
            raise error
        log.warning("The group no longer knows this worker by its name: joining again")
        self._duplicate_until = time.monotonic() + _DUPLICATE_SECONDS
        self._disconnect()

    def _disconnect(self) -> None:
        self._drop_writer()
        if self._reader:
            self._reader.close()
        self._reader = None

    def _note_backlog(self) -> None:
        admin, partitions = self._cluster.admin, partitions_of(self._topics)
        self._ends, committed = admin.offsets(partitions, end=True), admin.committed(partitions)
        if (
            not committed
            and any(self._ends.values())
            and (used := used_output(self._cluster, self._settings))
        ):
            # Another worker may have just committed the group's first batch, whose offsets can show last.
            time.sleep(REFRESH_SECONDS)
            if not (committed := admin.committed(partitions)):
                refuse_lost_offsets(self._cluster, self._settings, used)
        if self._settings.start == "latest":
            # Stored at once, or a restart would skip what came in between. Only for topics that are new to
            # the group: a partition added later is read from its start.
            known = {topic for topic, _ in committed}
            if new := {p: end for p, end in self._ends.items() if p[0] not in known}:
                admin.start_group_at(new)
                committed = admin.committed(partitions)
        self._committed = admin.offsets(partitions, end=False) | committed
        self._goal, self._stored = dict(self._ends), set(committed)
        age = "" if committed else "new "
        log.info("The %sgroup %s has a backlog of %d records", age, self._cluster.options.group, self.lag())

    def _read(self, reader: Reader, timeout: float) -> list[Record]:
        if self._placed is None or reader.assignment is not self._placed:
            self._rejoin(reader, timeout)
            return []
        records = reader.poll(self._settings.batch_size, timeout)
        if reader.assignment is not self._placed:
            return []
        refreshing = time.monotonic() > self._refresh_due
        if (records or refreshing) and self._recreated():
            self._place(reader, self._placed)
            return []
        if refreshing:
            if not self._guard.undisturbed():
                self._drop_writer()
                return []
            self._refresh()
            if not records and self._moved(reader):
                # Only markers or aborted records were passed. Left uncommitted, they would count as lag
                # and, once they expire, as lost input.
                self.commit([], [])
        return records

    def _rejoin(self, reader: Reader, timeout: float) -> None:
        """Poll only to take part in rebalances: records are dropped until the offsets have been checked."""
        self._placed = None
        try:
            reader.poll(1, 0 if reader.assignment else timeout)
        except Interrupted:
            if reader.assignment is None:
                raise
        if assignment := reader.assignment:
            if self._newcomer and self._model:
                # Two that start together have each found the group empty.
                refuse_rivals(self._cluster, self._model, self._cluster.admin.members())
            self._newcomer = False
            self._place(reader, assignment)

    def _place(self, reader: Reader, assignment: Assignment) -> None:
        topics = {name: self._cluster.current(name) for name in self._topics}
        recreated = {name for name, topic in topics.items() if topic.identity != self._topics[name].identity}
        starts: dict[Partition, int] = {}
        if partitions := [p for p in assignment.partitions if p[1] < topics[p[0]].partitions]:
            found = {p: from_commit(at) for p, at in reader.committed(partitions).items()}
            # The broker forgets the offsets of a deleted topic or an idle group. Only we know of them then.
            expired = {
                p for p in self._stored.intersection(partitions) - found.keys() if p[0] not in recreated
            }
            if expired and (used := used_output(self._cluster, self._settings)):
                refuse_lost_offsets(self._cluster, self._settings, used)
            saved = {
                p: Position(self._committed.get(p, 0), self._topics[p[0]].identity)
                for p in partitions
                if p[0] in recreated or p in expired
            } | found
            self._stored |= found.keys()
            accepted = self._settings.accept_input_loss
            left = input_offsets(self._cluster, topics, partitions, saved, accepted=accepted)
            starts = {partition: span.start for partition, span in left.items()}
        reader.place(starts)
        self._goal = {p: end for p, end in self._goal.items() if p[0] not in recreated}
        self._stored = {p for p in self._stored if p[0] not in recreated}
        self._topics, self._placed = topics, assignment
        self._committed |= starts

    def _recreated(self) -> bool:
        return any(self._cluster.current(name).identity != old.identity for name, old in self._topics.items())

    def _refresh(self) -> None:
        admin, own = self._cluster.admin, self._placed.partitions if self._placed else []
        self._ends = admin.offsets(own, end=True) if own else {}
        if others := [p for p in self._goal.keys() - own if self._committed.get(p, -1) < self._goal[p]]:
            self._committed |= admin.committed(others)
        self._refresh_due = time.monotonic() + REFRESH_SECONDS

    def _moved(self, reader: Reader) -> dict[Partition, int]:
        return dict(reader.positions().items() - self._committed.items())

    def _start_writer(self) -> None:
        # Another producer's transaction can take long to end. The loop waits for that, and learns meanwhile.
        with suppress(Unsettled):
            self._ensure_writer()

    def _ensure_writer(self) -> None:
        self._guard.settle(self._topics)
        if self._writer is None:
            self._writer = self._outbox.new_writer(transactional=True)
            try:
                self._writer.fence_earlier()
            except Interrupted:
                self._drop_writer()
                raise

    def _drop_writer(self) -> None:
        """A writer is never reused after a failure: kafka-python would commit the aborted offsets later."""
        if self._writer:
            self._writer.close()
        self._writer = self._placed = None
        self._guard.doubt()
