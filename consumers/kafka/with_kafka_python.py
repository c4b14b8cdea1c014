"""The adapter for kafka-python. Wherever it reaches into the library, a comment gives the reason."""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.admin import ConfigResource, OffsetSpec
from kafka.consumer.subscription_state import ConsumerRebalanceListener
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from kafka.structs import OffsetAndMetadata, TopicPartition

from consumers.kafka.client import Interrupted, Letters, NameTaken, Partition, Share, Topic
from consumers.kafka.options import REQUEST_BYTES, Options, Value
from consumers.transport import Record, TopicSource, TransportError
from stream_nb.errors import SettingsError
from stream_nb.state import Position

_RENAMED = {"sasl_username": "sasl_plain_username", "sasl_password": "sasl_plain_password"}
_DEFAULTS = KafkaAdminClient.DEFAULT_CONFIG | KafkaProducer.DEFAULT_CONFIG | KafkaConsumer.DEFAULT_CONFIG
_LASTING = (
    errors.AuthorizationError,
    errors.CorruptRecordError,
    errors.IncompatibleBrokerVersion,
    errors.InconsistentGroupProtocolError,
    errors.InvalidRecordError,
    errors.InvalidReplicationFactorError,
    errors.InvalidSessionTimeoutError,
    errors.InvalidTopicError,
    errors.MessageSizeTooLargeError,
    errors.PolicyViolationError,
    errors.SaslAuthenticationFailedError,
    errors.UnsupportedCodecError,
)


class _Complaint(logging.Handler):
    """Why a connection failed is only ever logged. The rest of the log holds passwords and messages."""

    text = ""

    def emit(self, record: logging.LogRecord) -> None:
        if str(record.msg).startswith("Bootstrap connection to") and isinstance(record.args, tuple):
            # The first attempt, because the deadline cuts the last one short.
            self.text = self.text or str(record.args[1])


_complaint = _Complaint()
_log = logging.getLogger("kafka")
_log.addHandler(_complaint)
_log.setLevel(logging.WARNING)
_log.propagate = False


@contextmanager
def _translated(options: Options) -> Iterator[None]:
    try:
        yield
    except errors.FencedInstanceIdError:
        raise NameTaken(options) from None
    except _LASTING as error:
        # Past its first sentence, the text is a dump of the request.
        raise TransportError(options.redact(error).partition(": Request '")[0]) from None
    except errors.KafkaError as error:
        raise Interrupted(options.redact(error)) from None


def _build(kind: Any, options: Options, ours: Mapping[str, Any]) -> Any:
    given = {_RENAMED.get(name, name): value for name, value in options.given.items()}
    if unknown := sorted(given.keys() - _DEFAULTS.keys()):
        raise SettingsError(f"kafka-python has no setting {unknown[0]}")
    _complaint.text = ""
    config = {**options.common, **ours, "bootstrap_timeout_ms": int(options.connect_seconds * 1000)}
    config |= {name: _typed(name, given[name]) for name in given.keys() & kind.DEFAULT_CONFIG}
    client = kind.__new__(kind)
    try:
        client.__init__(**config)
    except (errors.KafkaError, ValueError, TypeError) as error:
        # A constructor that fails leaves its thread running.
        if hasattr(client, "_client"):
            client._client.close()
        if isinstance(error, errors.KafkaConfigurationError | ValueError | TypeError):
            raise SettingsError(f"kafka-python refuses its settings: {options.redact(error)}") from None
        raise Interrupted(options.redact(_complaint.text or error)) from None
    return client


def _typed(name: str, value: Value) -> Value:
    """Values from the environment are always text."""
    if isinstance(value, str) and isinstance(_DEFAULTS[name], int | float):
        with suppress(ValueError):
            return json.loads(value.lower())  # type: ignore[no-any-return]
        raise SettingsError(f"the Kafka setting {name} takes a number, true or false")
    return value


def _named(partitions: Sequence[Partition]) -> list[Any]:
    return [TopicPartition(*partition) for partition in partitions]


class Admin:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._admin = _build(
            KafkaAdminClient, options, {"request_timeout_ms": int(options.connect_seconds * 1000)}
        )

    def describe(self, topic: str) -> Topic | None:
        with _translated(self._options):
            # `describe_topics` drops the cluster's id from this answer.
            cluster = self._admin._manager.run(self._admin._get_cluster_metadata, [topic])
            [found] = cluster["topics"]
            if found["error_code"] == errors.UnknownTopicOrPartitionError.errno:
                return None
            if found["error_code"]:
                raise errors.for_code(found["error_code"])(topic)
        identity = f"{cluster['cluster_id']}/{str(found.get('topic_id') or '').replace('-', '')}"
        allowed = found.get("authorized_operations")
        return Topic(len(found["partitions"]), identity, frozenset(allowed) if allowed else None)

    def configuration(self, topic: str) -> dict[str, str]:
        with _translated(self._options):
            found = self._admin.describe_configs([ConfigResource("topic", topic)], config_filter="all")
        return {name: entry["value"] for name, entry in found["topic"][topic].items()}

    def create(self, topic: str, *, rehearse: bool = False) -> None:
        with _translated(self._options), suppress(errors.TopicAlreadyExistsError):
            self._admin.create_topics([topic], validate_only=rehearse)

    def offsets(self, partitions: Sequence[Partition], *, end: bool) -> dict[Partition, int]:
        wanted = dict.fromkeys(_named(partitions), OffsetSpec.LATEST if end else OffsetSpec.EARLIEST)
        with _translated(self._options):
            found = self._admin.list_partition_offsets(wanted, "read_committed")
        return {partition: answer.offset for partition, answer in found.items()}

    def committed(self, partitions: Sequence[Partition]) -> dict[Partition, int]:
        group = self._options.group
        with _translated(self._options):
            try:
                found = self._admin.list_group_offsets({group: _named(partitions)})[group]
            except errors.RetriableError:
                # The library would go on asking a coordinator that has moved.
                self._admin._manager.cluster._coordinators.clear()
                raise
        return {partition: answer.offset for partition, answer in found.items() if answer.offset >= 0}

    def start_group_at(self, offsets: Mapping[Partition, int]) -> None:
        wanted = {TopicPartition(*partition): OffsetAndMetadata(at) for partition, at in offsets.items()}
        with _translated(self._options):
            for failure in self._admin.alter_group_offsets(self._options.group, wanted).values():
                if failure not in (errors.NoError, errors.UnknownMemberIdError):
                    raise failure()

    def close(self) -> None:
        self._admin.close()


class Reader(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, options: Options, subscribe: Sequence[str] = ()) -> None:
        self.share: Share | None = None
        self._options, self._in_group = options, bool(subscribe)
        self._joining: Any = None
        # A leader that returns under its old name is not told that it leads, so would never notice new
        # partitions. Joining a second time tells it, and costs the other members nothing.
        self._join_again = options.worker is not None
        config = options.reading | (options.membership if subscribe else {})
        tuning = {"fetch_max_wait_ms": 100, "metadata_max_age_ms": 5000, "metrics_enabled": False}
        fixed = {"auto_offset_reset": "none", "partition_assignment_strategy": [RoundRobinPartitionAssignor]}
        self._consumer = _build(KafkaConsumer, options, {**config, **tuning, **fixed})
        if subscribe:
            self._consumer.subscribe(list(subscribe), listener=self)

    def on_partitions_assigned(self, assigned: set[Partition]) -> None:
        self.share = Share(sorted(assigned), self._consumer.group_metadata())

    def on_partitions_revoked(self, _: set[Partition]) -> None:
        self.share = None

    def place(self, offsets: Mapping[Partition, int]) -> None:
        if not self._in_group:
            self._consumer.assign(_named(list(offsets)))
        for partition, offset in offsets.items():
            self._consumer.seek(TopicPartition(*partition), offset)

    def poll(self, limit: int, timeout: float) -> list[Record]:
        batches = {}
        # A partition that has just been assigned has no offset until it is placed.
        with _translated(self._options), suppress(errors.NoOffsetForPartitionError):
            if self._in_group and self._is_joining(timeout):
                return []
            batches = self._consumer.poll(timeout * 1000, limit)
        return [
            Record(value, TopicSource(topic, partition, offset), key, headers, time if time >= 0 else None)
            for batch in batches.values()
            for topic, partition, _, offset, time, _, key, value, headers, _, _, _, _ in batch
        ]

    def _is_joining(self, timeout: float) -> bool:
        """Join on the library's own thread: `poll` throws away a join that ends between two calls."""
        group, network = self._consumer._coordinator, self._consumer._manager
        if self._joining is None:
            # A member whose name was taken only stops its heartbeat. Joining raises the error.
            if group.stable() and group._heartbeat_enabled and not group.need_rejoin():
                if not self._join_again:
                    return False
                self._join_again = False
            group.request_rejoin()
            self.share = None
            self._joining = network.call_soon(group.ensure_active_group_async)
        with suppress(errors.KafkaError):
            network.run(network.wait_for, self._joining, timeout * 1000)
        if self._joining.is_done:
            joined, self._joining = self._joining, None
            if joined.failed():
                raise joined.exception
        return True

    def positions(self) -> dict[Partition, int]:
        # `position` would look at every partition for each one.
        return {p: at.offset for p, at in self._consumer._subscription.all_consumed_offsets().items()}

    def committed(self, partitions: Sequence[Partition]) -> dict[Partition, Position]:
        group = self._consumer._coordinator
        # The answer to a request that timed out is kept for the next, however much later that comes.
        group._offset_fetch_futures.clear()
        with _translated(self._options):
            found = group.fetch_committed_offsets(_named(partitions), timeout_ms=1000)
        return {
            partition: Position(at.offset, (at.metadata or "").rstrip("\0"))
            for partition, at in found.items()
        }

    def close(self) -> None:
        with suppress(errors.KafkaError):
            self._consumer.close(autocommit=False, timeout_ms=1000)


class Writer:
    def __init__(self, options: Options, batch_bytes: int, *, transactional: bool) -> None:
        self._options, self._wait_ms = options, int(options.commit_seconds * 1000)
        self._turn = hash(options.transactional_id)
        config = {
            **(options.transactions if transactional else {}),
            "enable_idempotence": True,
            "allow_auto_create_topics": False,
            "batch_size": batch_bytes,
            "max_request_size": REQUEST_BYTES,
            "linger_ms": 50,
            "max_block_ms": self._wait_ms,
            "metrics_enabled": False,
        }
        self._producer = _build(KafkaProducer, options, config)
        self._transactions = self._producer._transaction_manager

    @contextmanager
    def _reporting_cause(self) -> Iterator[None]:
        with _translated(self._options):
            try:
                yield
            except errors.KafkaError as error:
                raise (self._transactions.last_error or error) from None

    def write(self, letters: Letters) -> None:
        self._turn += 1
        send, receipts = self._producer.send, []
        with self._reporting_cause():
            for topic, batch in letters.items():
                # Records without a key share a partition: choosing one for each costs more than sending it.
                shared = self._turn % len(self._producer.partitions_for(topic))
                receipts += [
                    send(topic, letter.value, letter.key, partition=shared if letter.key is None else None)
                    for letter in batch
                ]
            self._producer.flush(self._options.commit_seconds)
            # `flush` is silent about records that the broker refused.
            for receipt in receipts:
                if not receipt.is_done or receipt.exception:
                    receipt.get(self._options.commit_seconds)

    def settle(self) -> None:
        with self._reporting_cause():
            self._producer.init_transactions()

    def begin(self) -> None:
        with self._reporting_cause():
            self._producer.begin_transaction()

    def add_offsets(self, offsets: Mapping[Partition, Position], share: Share) -> None:
        # confluent-kafka, which may share the group, reads and writes metadata as a C string.
        wanted = {
            TopicPartition(*p): OffsetAndMetadata(at.offset, f"{at.identity}\0") for p, at in offsets.items()
        }
        with self._reporting_cause():
            self._await(self._transactions.send_offsets_to_transaction(wanted, share.membership))

    def commit(self) -> None:
        with self._reporting_cause():
            self._await(self._transactions.begin_commit())

    def _await(self, result: Any) -> None:
        """The producer's own methods for these two steps wait for ever when the broker is gone."""
        self._producer._sender.wakeup()
        if not result.wait(self._wait_ms):
            raise errors.KafkaTimeoutError("the broker did not answer")

    def close(self) -> None:
        # `close` raises, and leaves its thread running, while records are unsent.
        self._producer._sender.force_close()
        with suppress(errors.KafkaError):
            self._producer.close(timeout=0)
