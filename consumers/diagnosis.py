"""What `stream-nb check` finds. Nothing here joins a group, commits, writes or creates."""

from collections.abc import Iterator
from contextlib import closing
from typing import Literal

from consumers.events.decoding import InputDecoder, LabelDecoder
from consumers.events.submitted_labels import LabelStreamDecoder
from consumers.settings import WorkerSettings
from consumers.transports.kafka.cluster import Cluster, check_allowed, is_compacted, partitions_of
from consumers.transports.kafka.labels import label_offsets, retention_warnings
from consumers.transports.kafka.markers import marker_warnings
from consumers.transports.kafka.new_group import refuse_lost_offsets, used_output
from consumers.transports.kafka.offsets import input_offsets
from consumers.transports.kafka.rivals import ModelIdentity, refuse_rivals
from stream_nb.errors import StreamNBError
from stream_nb.inputs.messages import AttributeNames
from stream_nb.snapshots import SnapshotFolder
from stream_nb.state import Header, Position

Finding = tuple[Literal["ok", "warning", "problem"], str]

_SAMPLE_RECORDS = 20


def diagnose(settings: WorkerSettings) -> Iterator[Finding]:
    """Raises if the broker cannot be reached. Any other failure is a finding, and the next check runs."""
    with closing(Cluster(settings)) as cluster:
        yield "ok", f"connected to {settings.bootstrap}"
        positions: dict[str, Position] = {}
        try:
            if header := _newest_header(settings):
                settings = settings.with_stored(header, *AttributeNames._fields)
                positions = header.progress.positions
        except StreamNBError as error:
            yield "problem", str(error)
        checks = [_labels(cluster, settings, settings.labels, positions)] if settings.labels else []
        checks += [_input(cluster, settings, name) for name in settings.inputs]
        if settings.inputs:
            checks += [_broker(cluster), _group(cluster, settings)]
        if checks:
            checks += [_output(cluster, name) for name in (*settings.output_names, settings.dead_letter_name)]
        for check in checks:
            try:
                yield from check
            except StreamNBError as error:
                yield "problem", str(error)


def _newest_header(settings: WorkerSettings) -> Header | None:
    if not settings.model:
        return None
    folder = SnapshotFolder(settings.model)
    return folder.open_newest(folder.storage.verify)


def _labels(
    cluster: Cluster, settings: WorkerSettings, name: str, positions: dict[str, Position]
) -> Iterator[Finding]:
    topic = cluster.require(name)
    for warning in retention_warnings(cluster, name):
        yield "warning", warning
    yield _decoding(cluster, name, LabelStreamDecoder(settings))
    left = label_offsets(cluster, name, topic, positions, accepted=settings.accept_label_loss)
    yield "ok", f"{name}: {sum(map(len, left.values()))} records to learn from"


def _input(cluster: Cluster, settings: WorkerSettings, name: str) -> Iterator[Finding]:
    topics, group = {name: cluster.require(name)}, cluster.options.group
    yield _decoding(cluster, name, InputDecoder(settings))
    partitions = partitions_of(topics)
    found = cluster.retry(
        lambda: cluster.admin.committed(partitions), f"read the offsets of the group {group!r}"
    )
    committed = {partition: Position(offset) for partition, offset in found.items()}
    left = input_offsets(cluster, topics, partitions, committed, accepted=settings.accept_input_loss)
    backlog = sum(map(len, left.values())) if committed or settings.start == "earliest" else 0
    yield "ok", f"{name}: a backlog of {backlog} records for the group {group}"
    yield "ok", f"{name}: one worker for each partition, so at most {len(partitions)}"


def _broker(cluster: Cluster) -> Iterator[Finding]:
    for warning in marker_warnings(cluster.options):
        yield "warning", warning


def _group(cluster: Cluster, settings: WorkerSettings) -> Iterator[Finding]:
    # A missing input has been reported.
    topics = {name: topic for name in settings.inputs if (topic := cluster.admin.describe(name))}
    if not (partitions := partitions_of(topics)):
        return
    unread = not cluster.admin.committed(partitions) and any(
        cluster.admin.offsets(partitions, end=True).values()
    )
    if unread and (used := used_output(cluster, settings)):
        refuse_lost_offsets(cluster, settings, used)
    if model := ModelIdentity.of_worker(settings):
        refuse_rivals(cluster, model, members := cluster.admin.members())
        yield "ok", f"the group {cluster.options.group} has {len(members)} workers, and no different model"


def _decoding(cluster: Cluster, name: str, decoder: InputDecoder | LabelDecoder) -> Finding:
    spans = cluster.spans(partitions_of({name: cluster.current(name)}))
    fullest = max(spans, key=lambda partition: len(spans[partition]))
    events, _, rejections = decoder.decode(cluster.sample(fullest, spans[fullest][-_SAMPLE_RECORDS:]))
    bad = [rejection for rejection in rejections if rejection.cause != "tombstone"]
    if not events and not bad:
        return "warning", f"{name}: it has no records to try the settings on"
    tally = f"{name}: {len(events)} of {len(events) + len(bad)} recent records decode"
    if not bad:
        return "ok", tally
    text = f"{tally}; {bad[0].record.source}: {bad[0].reason}"
    return ("problem", text) if len(bad) > len(events) else ("warning", text)


def _output(cluster: Cluster, name: str) -> Iterator[Finding]:
    if topic := cluster.find(name):
        check_allowed(name, topic, "WRITE")
        yield "ok", f"{name}: it can be written"
        if is_compacted(cluster.configuration(name)):
            consequence = (
                "only the last record of each key stays, and one without a key is keyed by its source"
            )
            yield "warning", f"{name}: it is compacted, so {consequence}"
    else:
        cluster.retry(lambda: cluster.admin.create(name, rehearse=True), f"create the topic {name!r}")
        yield "ok", f"{name}: it will be created"
