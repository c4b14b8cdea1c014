"""Keep transactions exact on Kafka 4.3 and later, which can lose their markers (KAFKA-20734).

A marker ends a transaction in one partition. If that has no leader at the time, these brokers drop the marker
and call the transaction complete. The producer's next marker then decides the old records too: aborted ones
appear, or committed ones vanish. The true outcome is known only until the producer's next step.

So a worker starts no producer and no transaction until it knows that the last one left no partition open.
"""

import logging
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from consumers.transports.interface import TransportError
from consumers.transports.kafka.client import Interrupted, Partition, Topic
from consumers.transports.kafka.cluster import partitions_of
from consumers.transports.kafka.options import Options
from consumers.transports.kafka.with_kafka_python.inspector import (
    OFFSETS_TOPIC,
    Forbidden,
    Inspector,
    OpenTransaction,
)
from stream_nb.errors import SettingsError

log = logging.getLogger(__name__)

# How often a sound broker is asked whether it has been upgraded.
_UPGRADE_SECONDS = 10
# A broker looks for transactions that have timed out every 10 seconds.
_EXPIRY_SECONDS = 30
_OUTCOMES = {"CompleteCommit": "commit", "CompleteAbort": "abort"}
_ENDED = (*_OUTCOMES, "Empty")
_BUG = "Kafka 4.3 and later can lose the marker that ends a transaction (KAFKA-20734)"


class Unsettled(Interrupted):
    """The broker answers, but an earlier transaction has yet to end."""


@dataclass
class _Wait:
    """What was open when a wait began, and has not been seen to end."""

    epochs: dict[Partition, int]
    began: float
    output_ends: dict[Partition, int]
    inputs: set[Partition]


class MarkerGuard:
    """Does nothing on a sound broker. Any call may raise `Interrupted`, and can then be repeated."""

    def __init__(self, options: Options, outputs: Collection[str]) -> None:
        self._options, self._outputs, self._id = options, outputs, options.transactional_id
        self._inspector = _connect(options, log.warning)
        self._needed, self._upgrade_due = False, 0.0
        self._settled = False
        # As of the last `settle`. A partition that has kept its leader's epoch cannot have lost a marker.
        self._epochs: dict[Partition, int] = {}
        # One input partition of the last transaction, until its markers are known to be written.
        self._unchecked: Partition | None = None
        self._wait: _Wait | None = None

    def doubt(self) -> None:
        """Something failed, so the next `settle` must look again."""
        self._settled = False

    def committing(self, inputs: Collection[Partition]) -> None:
        """Note a transaction that is about to move the offsets of `inputs`."""
        self._unchecked = next(iter(inputs), None)

    def settle(self, inputs: Mapping[str, Topic]) -> None:
        """End this worker's transaction, and write any markers that the group's workers have lost.

        Raises `TransportError` if one is lost and cannot be written.
        """
        if self._settled or not (inspector := self._inspector):
            return
        self._needed = self._needed or inspector.loses_markers(self._id)
        if self._needed:
            wait, self._wait = self._wait, None
            self._end_own(inspector)
            epochs = inspector.leader_epochs(self._outputs, self._id)
            try:
                lost = self._find_lost(inspector, epochs)
            except Forbidden:
                if wait is None or wait.epochs != epochs:
                    wait = self._begin_wait(inspector, epochs, partitions_of(inputs))
                self._await_all(inspector, wait)
            else:
                for transaction, (owner, outcome) in lost.items():
                    self._write_marker(inspector, transaction, owner, outcome)
            self._epochs = epochs
        self._settled, self._unchecked = True, None

    def may_begin(self) -> bool:
        """Whether the last transaction has all its markers. If it may not, `settle` must come first."""
        return (self._settled and self._unchecked is None) or self.undisturbed()

    def undisturbed(self) -> bool:
        """Like `may_begin`, but it always asks: another worker may have lost a marker and died."""
        if not (inspector := self._inspector):
            return True
        if self._needed:
            if self._unchecked:
                self._end_own(inspector)
            same = inspector.leader_epochs(self._outputs, self._id) == self._epochs
            # The leader of the group's offsets is hidden from most users, but a missing marker shows there.
            self._settled &= same and not (self._unchecked and inspector.undecided([self._unchecked]))
        elif time.monotonic() > self._upgrade_due:
            self._upgrade_due = time.monotonic() + _UPGRADE_SECONDS
            self._settled &= not inspector.loses_markers(self._id)
        if self._settled:
            self._unchecked = None
        return self._settled

    def close(self) -> None:
        if not self._inspector:
            return
        try:
            unsure = (
                self._needed and self._unchecked is not None and not (self._settled and self.undisturbed())
            )
        except TransportError:
            unsure = True
        if unsure:
            log.warning("%s: readers may not see the last batch until a worker runs again", _BUG)
        self._inspector.close()

    def _end_own(self, inspector: Inspector) -> None:
        def ended() -> bool:
            latest = inspector.transaction(self._id)
            if latest and latest.state == "Ongoing":
                inspector.abort(self._id)
            return latest is None or latest.state in _ENDED

        if not _soon(ended, self._options.commit_seconds):
            raise Unsettled("the last transaction is still being ended")

    def _find_lost(
        self, inspector: Inspector, outputs: Collection[Partition]
    ) -> dict[OpenTransaction, tuple[str, str | None]]:
        """The group's transactions that lack a marker, each with its id and any known outcome."""
        if not (before := inspector.open_transactions(outputs)):
            return {}
        owners, ended = inspector.transactional_ids({each.producer for each in before}), {}
        for each in before:
            owner = owners.get(each.producer, "")
            latest = inspector.transaction(owner) if owner.startswith(f"{self._options.group}.") else None
            if latest and latest.state in _ENDED:
                # An ending raises the epoch by one at most. Past that, the outcome is a later one's.
                ended[each] = owner, _OUTCOMES.get(latest.state) if latest.epoch <= each.epoch + 1 else None
        # Open both before and after the coordinator called it ended, so no marker is on its way.
        after = inspector.open_transactions(outputs) if ended else set()
        return {each: ending for each, ending in ended.items() if each in after}

    def _write_marker(
        self, inspector: Inspector, transaction: OpenTransaction, owner: str, outcome: str | None
    ) -> None:
        (topic, number), offset = transaction.partition, transaction.first_offset
        place = f"the transaction of {owner!r} in topic {topic!r} partition {number} from offset {offset}"
        if outcome is None:
            raise TransportError(
                f"{_BUG}. It has lost that of {place}, and no longer says whether it was committed. Run "
                f"`kafka-transactions.sh abort --topic {topic} --partition {number} --start-offset {offset}` "
                "and start again. That one batch may then be missing or repeated: check the `source` of the "
                "predictions around it"
            )
        try:
            inspector.write_marker(transaction, commit=outcome == "commit")
        except Forbidden:
            raise TransportError(
                f"{_BUG}. It has lost the {outcome} marker of {place}. {self._remedy()}"
            ) from None
        log.warning("Kafka lost the %s marker of %s (KAFKA-20734): wrote it again", outcome, place)

    def _begin_wait(
        self, inspector: Inspector, epochs: dict[Partition, int], inputs: Collection[Partition]
    ) -> _Wait:
        # A partition's first leader has the epoch 0.
        moved = [partition for partition, epoch in epochs.items() if epoch != self._epochs.get(partition, 0)]
        ends = inspector.ends(moved, "read_uncommitted") if moved else {}
        return _Wait(epochs, time.monotonic(), ends, set(inputs))

    def _await_all(self, inspector: Inspector, wait: _Wait) -> None:
        """Without the right to see whose transactions are open, wait for all that may have lost a marker."""
        seconds = 3 * self._options.commit_seconds + _EXPIRY_SECONDS

        def ended() -> bool:
            visible = inspector.ends(wait.output_ends, "read_committed") if wait.output_ends else {}
            wait.output_ends = {p: end for p, end in wait.output_ends.items() if visible[p] < end}
            wait.inputs = inspector.undecided(wait.inputs) if wait.inputs else set()
            return not (wait.output_ends or wait.inputs)

        if _soon(ended, 1):
            return
        topic, number = min(wait.output_ends or wait.inputs)
        place = f"{'' if wait.output_ends else "the group's offset for "}topic {topic!r} partition {number}"
        if time.monotonic() < wait.began + seconds:
            self._wait = wait
            raise Unsettled(f"a transaction is still open in {place}")
        raise TransportError(
            f"a transaction has been open for {seconds:.0f} seconds in {place}. {_BUG}. {self._remedy()}"
        )

    def _remedy(self) -> str:
        return (
            "Nothing is lost yet, so do not abort it. Grant this Kafka user ALTER on the cluster and READ on "
            f"the topics {', '.join([*self._outputs, OFFSETS_TOPIC])}, and start again: the worker then "
            "writes any marker that is missing"
        )


def marker_warnings(options: Options) -> list[str]:
    """What `check` says about the broker's release."""
    warnings: list[str] = []
    if inspector := _connect(options, warnings.append):
        try:
            if inspector.loses_markers():
                warnings.append(
                    "this broker is Kafka 4.3 or later, which can lose the marker that ends a transaction "
                    "(KAFKA-20734). A worker then writes the marker itself or, without ALTER on the cluster "
                    f"and READ on its outputs and {OFFSETS_TOPIC}, stops"
                )
        finally:
            inspector.close()
    return warnings


def _connect(options: Options, warn: Callable[[str], object]) -> Inspector | None:
    try:
        return Inspector(options)
    except SettingsError as error:
        warn(
            f"{_BUG}, and on such a broker predictions can be lost or repeated: the guard against that needs "
            f"security settings that kafka-python takes too ({error})"
        )
        return None


def _soon(condition: Callable[[], bool], seconds: float) -> bool:
    deadline, pause = time.monotonic() + seconds, 0.001
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(pause)
        pause = min(2 * pause, 0.1)
    return met
