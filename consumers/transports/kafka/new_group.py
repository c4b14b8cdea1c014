"""Tell a group that is new from one whose offsets Kafka has deleted. Only the outputs can tell."""

import logging
from collections.abc import Collection
from contextlib import closing, suppress

import msgspec

from consumers.settings import WorkerSettings
from consumers.transports.interface import Record, TopicSource, TransportError
from consumers.transports.kafka.client import Topic
from consumers.transports.kafka.cluster import Cluster, partitions_of

log = logging.getLogger(__name__)

# A longer output is not searched for answers to this input, but taken to hold some.
_MOST_RECORDS = 100_000


class _Answer(msgspec.Struct):
    source: TopicSource


def used_output(cluster: Cluster, settings: WorkerSettings) -> str | None:
    """The name of an output to which answers to these inputs may have been written."""
    for name in settings.output_names:
        if (topic := cluster.admin.describe(name)) and _may_hold_answers(
            cluster, name, topic, settings.inputs
        ):
            return name
    return None


def refuse_lost_offsets(cluster: Cluster, settings: WorkerSettings, output: str) -> None:
    """For a group without offsets that has the `used_output` `output`. Raises unless that is accepted."""
    gap = (
        f"the group {cluster.options.group!r} has no offsets, but the topic {output!r} has been written to "
        "before, so this input may have been answered"
    )
    if not settings.accept_new_group:
        effect = "skip all the input so far" if settings.start == "latest" else "score all the input again"
        raise TransportError(
            f"{gap}. Kafka deletes the offsets of a group that is stopped for offsets.retention.minutes (7 "
            "days). If the group had another name, give that as --group. Otherwise set its offsets just past "
            "the `source` of the last predictions, with `kafka-consumer-groups.sh --reset-offsets`. Or pass "
            f"--accept-new-group once, to {effect}"
        )
    log.warning("%s. Going on as a new group", gap)


def _may_hold_answers(cluster: Cluster, name: str, topic: Topic, inputs: Collection[str]) -> bool:
    spans = {p: span for p, span in cluster.spans(partitions_of({name: topic})).items() if span.stop}
    readable = topic.allowed is None or "READ" in topic.allowed
    expired = any(span.start for span in spans.values())
    if spans and (expired or not readable or sum(map(len, spans.values())) > _MOST_RECORDS):
        return True
    for partition, span in spans.items():
        with closing(cluster.read(partition, span)) as records:
            if any(_answered_topic(record) in inputs for record in records):
                return True
    return False


def _answered_topic(record: Record) -> str | None:
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(record.value or b"", type=_Answer).source.topic
    return None
