"""Ask the broker about transactions, and end them. confluent-kafka has no such calls."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from copy import copy
from importlib.util import find_spec
from typing import Any, NamedTuple

from kafka import KafkaAdminClient, errors
from kafka.admin import OffsetSpec
from kafka.protocol.api_key import ApiKey
from kafka.protocol.consumer import OffsetFetchRequest
from kafka.protocol.metadata import ApiVersionsRequest, CoordinatorType, MetadataRequest
from kafka.protocol.producer import InitProducerIdRequest, WriteTxnMarkersRequest

from consumers.transports.interface import TransportError
from consumers.transports.kafka.client import Interrupted, Partition
from consumers.transports.kafka.options import Options
from consumers.transports.kafka.with_kafka_python import tls
from consumers.transports.kafka.with_kafka_python.library import build, named, translated
from stream_nb.errors import SettingsError

OFFSETS_TOPIC = "__consumer_offsets"
# A broker does not tell its release, but 4.3.0 added this version of the request DescribeLogDirs.
_FIRST_FAULTY = 5
_CONNECTION_SETTINGS = (
    "security_protocol",
    "ssl_",
    "sasl_",
    "https_",
    "client_id",
    "proxy_url",
    "socks5_proxy",
)


class Forbidden(TransportError):
    """The broker's access rules do not allow the request."""


class Transaction(NamedTuple):
    """What the coordinator knows of a transactional id's latest transaction."""

    # Kafka's name, such as "Ongoing", "PrepareCommit" or "CompleteAbort". "Empty" for a new producer.
    state: str
    epoch: int


class OpenTransaction(NamedTuple):
    """A transaction that has records in a partition, and no marker there yet."""

    partition: Partition
    first_offset: int
    producer: int
    epoch: int
    coordinator_epoch: int


class Inspector:
    """Connects at once. Raises `SettingsError` for security settings that only confluent-kafka has."""

    def __init__(self, options: Options) -> None:
        self._options, self._given = copy(options), options.given
        self._options.given = {
            k: v
            for k, v in self._given.items()
            if k.startswith(_CONNECTION_SETTINGS) and k not in tls.SETTINGS
        }
        if self._given.get("sasl_mechanism") == "GSSAPI" and not find_spec("gssapi"):
            raise SettingsError("kafka-python needs the package gssapi for Kerberos")
        self._admin: Any = None
        with self._connected():
            pass

    def close(self) -> None:
        if self._admin:
            self._admin.close()
        self._admin = None

    def loses_markers(self, transactional_id: str | None = None) -> bool:
        """Whether that id's coordinator, or else any one broker, is Kafka 4.3 or later."""
        with self._connected() as admin:
            admin._manager.cluster._coordinators.clear()
            node = self._coordinator(transactional_id) if transactional_id else None
            answer = self._send(ApiVersionsRequest(version=0), node)
            _check(answer.error_code)
        return any(
            api.api_key == ApiKey.DescribeLogDirs and api.max_version >= _FIRST_FAULTY
            for api in answer.api_keys
        )

    def transaction(self, transactional_id: str) -> Transaction | None:
        with self._connected() as admin:
            try:
                found = admin.describe_transactions([transactional_id])[transactional_id]
            except errors.TransactionalIdNotFoundError:
                return None
        return Transaction(found.state.value, found.producer_epoch)

    def transactional_ids(self, producers: Collection[int]) -> dict[int, str]:
        with self._connected() as admin:
            listed = admin.list_transactions(producer_id_filters=producers)
        return {each.producer_id: each.transactional_id for broker in listed.values() for each in broker}

    def leader_epochs(self, topics: Collection[str], transactional_id: str) -> dict[Partition, int]:
        """As that id's coordinator sees them. `Interrupted` while a partition has no leader."""
        wanted = [MetadataRequest.MetadataRequestTopic(name=name) for name in topics]
        request = MetadataRequest(topics=wanted, allow_auto_topic_creation=False)
        epochs = {}
        with self._connected():
            for topic in self._send(request, self._coordinator(transactional_id)).topics:
                _check(topic.error_code, topic.name)
                for each in topic.partitions:
                    if each.leader_id < 0:
                        raise Interrupted(
                            f"topic {topic.name!r} partition {each.partition_index} has no leader"
                        )
                    epochs[topic.name, each.partition_index] = each.leader_epoch
        return epochs

    def undecided(self, partitions: Collection[Partition]) -> set[Partition]:
        """Those input partitions for which an open transaction holds an offset of the group."""
        name, Group = self._options.group, OffsetFetchRequest.OffsetFetchRequestGroup
        topics = [
            Group.OffsetFetchRequestTopics(name=topic, partition_indexes=[number])
            for topic, number in partitions
        ]
        request = OffsetFetchRequest(
            groups=[Group(group_id=name, topics=topics)], require_stable=True, version=8
        )
        found = set()
        with self._connected():
            [group] = self._send(request, self._coordinator(name, CoordinatorType.GROUP)).groups
            _check(group.error_code, name)
            for topic in group.topics:
                for each in topic.partitions:
                    if each.error_code == errors.UnstableOffsetCommitError.errno:
                        found.add((topic.name, each.partition_index))
                    else:
                        _check(each.error_code, topic.name)
        return found

    def ends(self, partitions: Collection[Partition], isolation: str) -> dict[Partition, int]:
        with self._connected() as admin:
            wanted = dict.fromkeys(named(list(partitions)), OffsetSpec.LATEST)
            return {p: at.offset for p, at in admin.list_partition_offsets(wanted, isolation).items()}

    def open_transactions(self, partitions: Collection[Partition]) -> set[OpenTransaction]:
        """In `partitions`, and in the one that holds the group's offsets. Needs READ on their topics."""
        with self._connected(errors.TopicAuthorizationFailedError) as admin:
            [offsets] = admin.describe_topics([OFFSETS_TOPIC])
            _check(offsets["error_code"], OFFSETS_TOPIC)
            ours = OFFSETS_TOPIC, offsets_partition(self._options.group, len(offsets["partitions"]))
            found = admin.describe_producers(named([*partitions, ours]))
        return {
            OpenTransaction(partition, first, each.producer_id, each.producer_epoch, each.coordinator_epoch)
            for partition, state in found.items()
            for each in state.active_producers
            if (first := each.current_transaction_start_offset) >= 0
        }

    def abort(self, transactional_id: str) -> None:
        """Fence the id's producer and abort its transaction. A new producer would erase the outcome too."""
        limit = self._options.transactions["transaction_timeout_ms"]
        request = InitProducerIdRequest(
            transactional_id=transactional_id, transaction_timeout_ms=limit, version=2
        )
        with self._connected():
            code = self._send(request, self._coordinator(transactional_id)).error_code
            if code != errors.ConcurrentTransactionsError.errno:
                _check(code, transactional_id)

    def write_marker(self, transaction: OpenTransaction, *, commit: bool) -> None:
        """Needs ALTER on the cluster. It cannot end a later transaction, however late it arrives."""
        Marker, (topic, number) = WriteTxnMarkersRequest.WritableTxnMarker, transaction.partition
        marker = Marker(
            producer_id=transaction.producer,
            # The old epoch can then write nothing more, and in version 2 a marker ends only older epochs.
            producer_epoch=transaction.epoch + 1,
            transaction_version=2,
            transaction_result=commit,
            topics=[Marker.WritableTxnMarkerTopic(name=topic, partition_indexes=[number])],
            coordinator_epoch=max(transaction.coordinator_epoch, 0),
        )
        with self._connected(errors.ClusterAuthorizationFailedError) as admin:
            [leader] = admin._manager.run(admin._async_get_leader_for_partitions, named([(topic, number)]))
            answer = self._send(WriteTxnMarkersRequest(markers=[marker], version=2), leader)
            _check(answer.markers[0].topics[0].partitions[0].error_code, topic)

    def _connect(self) -> Any:
        config: dict[str, Any] = {"request_timeout_ms": int(self._options.connect_seconds * 1000)}
        if "SSL" in str(self._given.get("security_protocol")):
            # Made anew each time, because certificates are renewed on disk.
            config["ssl_context"] = tls.tls_context(self._given)
        return build(KafkaAdminClient, self._options, config)

    @contextmanager
    def _connected(self, *forbidden: type[Exception]) -> Iterator[Any]:
        self._admin = self._admin or self._connect()
        with translated(self._options):
            try:
                yield self._admin
            except forbidden:
                raise Forbidden from None
            except errors.KafkaError:
                # The library would go on asking coordinators and brokers that have gone.
                self.close()
                raise

    def _coordinator(self, key: str, kind: Any = CoordinatorType.TRANSACTION) -> Any:
        network = self._admin._manager
        if (known := network.cluster.get_coordinator(key, kind)) is not None:
            return known
        return network.run(self._admin._find_coordinator_id, key, kind)

    def _send(self, request: Any, node: Any) -> Any:
        network = self._admin._manager

        async def answer() -> Any:
            return await network.send(request, node_id=node)

        return network.run(answer)


def offsets_partition(group: str, partitions: int) -> int:
    """Where Kafka keeps a group's offsets, which it decides by Java's hash of the name.

    >>> offsets_partition("hello", 50), offsets_partition("polygenelubricants", 50)
    (22, 0)
    """
    hashed = 0
    for unit in memoryview(group.encode("utf-16")[2:]).cast("H"):
        hashed = (31 * hashed + unit) % 2**32
    return min(hashed, 2**32 - hashed) % 2**31 % partitions


def _check(code: int, about: str = "") -> None:
    if code:
        raise errors.for_code(code)(about)
