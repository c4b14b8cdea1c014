"""Keep two different models out of one consumer group, where each would answer a part of the input.

A member says which model it runs at the end of its client id, the one text that both clients let it choose.
Offsets are not marked, so another model may take a group over once the old one's workers have stopped.
"""

import hashlib
import logging
import re
import time
from copy import copy
from pathlib import Path
from typing import NamedTuple, Self

from consumers.settings import WorkerSettings
from consumers.transports.interface import TransportError
from consumers.transports.kafka.client import Member
from consumers.transports.kafka.cluster import Cluster
from consumers.transports.kafka.options import Options
from stream_nb.settings import FIXED, check_settings
from stream_nb.snapshots import SnapshotFolder
from stream_nb.state import Header, ModelState

log = logging.getLogger(__name__)

_SUFFIX = re.compile(r"-model-(\w{8})-(\w*)-([\w,]+)-(\w*)-([\w.,-]*)$")
_TOPIC_IDENTITY = re.compile(r"[\w-]*/[0-9a-f]*")
# The broker's timer and our asking both take a moment.
_MARGIN_SECONDS = 2


class ModelIdentity(NamedTuple):
    """Digests, apart from `topics`. Empty where a worker does not know."""

    fixed_settings: str
    label_field: str
    # Of its path as given and with links followed, with a comma between.
    folder: str
    # Only of a model that has learned from no topic.
    contents: str
    # Its label topics, with commas between.
    topics: str

    @classmethod
    def of_worker(cls, settings: WorkerSettings) -> Self | None:
        """None while a worker that only scores has no snapshot."""
        if not settings.model:
            return None
        folder = SnapshotFolder(settings.model)
        header = folder.open_newest(folder.storage.verify)
        if header is None and not settings.labels:
            return None
        model = check_settings(settings.with_stored(header, *FIXED).classifier)
        topics = settings.labels or _topics_learned(header)
        path = folder.path
        paths = (path.absolute(), path.resolve()) if isinstance(path, Path) else (path,)
        return cls(
            _digest([getattr(model, "smoothing" if name == "alpha" else name) for name in FIXED]),
            _digest(settings.label_field) if settings.labels else "",
            ",".join(_digest(str(each)) for each in paths),
            "" if topics else _contents(folder.newest()),
            topics,
        )

    @classmethod
    def of_member(cls, member: Member) -> Self | None:
        """None for other programs, and for releases that do not say."""
        return cls(*found.groups()) if (found := _SUFFIX.search(member.client_id)) else None

    def announced_in(self, options: Options) -> Options:
        announcing, client_id = copy(options), (options.common | options.given)["client_id"]
        announcing.given = options.given | {"client_id": f"{client_id}-model-{'-'.join(self)}"}
        return announcing

    def difference(self, other: Self) -> str | None:
        """How `other` is a different model. Replicas may differ in what they have learned so far."""
        if self.topics and other.topics:
            if _disjoint(self.topics, other.topics):
                return f"it learns from {other.topics!r}, and this one from {self.topics!r}"
        elif _disjoint(self.folder, other.folder) and self.contents != other.contents:
            return "it is in another folder, and was trained on other labels"
        if self.fixed_settings != other.fixed_settings:
            return f"it has another {', '.join(FIXED[:-1])} or {FIXED[-1]}"
        if self.label_field and other.label_field and self.label_field != other.label_field:
            return "it has another label_field"
        return None


def refuse_rivals(cluster: Cluster, ours: ModelIdentity, members: list[Member]) -> None:
    """Raise `TransportError` if one of `members` runs a different model."""
    for member in members:
        if (theirs := ModelIdentity.of_member(member)) and (difference := ours.difference(theirs)):
            worker = f"the worker {member.name!r}" if member.name else "a worker"
            raise TransportError(
                f"{worker} at {member.host.lstrip('/')} runs a different model in the group "
                f"{cluster.options.group!r}: {difference}. Each would answer only a part of the input. To "
                "run both, give each its own --output and --group. To replace it, stop its workers first"
            )


def await_vacancy(cluster: Cluster, ours: ModelIdentity) -> None:
    """Like `refuse_rivals`, before joining. It waits out a session: a stopped worker is listed that long."""
    options = cluster.options

    def in_the_way(member: Member) -> bool:
        if theirs := ModelIdentity.of_member(member):
            return ours.difference(theirs) is not None
        # The broker keeps the old client id of a member that returns under its name in time.
        return options.worker is not None and member.name == options.worker

    seconds = float((options.membership | options.given)["session_timeout_ms"]) / 1000 + _MARGIN_SECONDS
    deadline = time.monotonic() + seconds
    if any(map(in_the_way, members := cluster.admin.members())):
        log.info("Waiting up to %.0f seconds for an earlier worker to leave the group", seconds)
    while any(map(in_the_way, members)) and time.monotonic() < deadline:
        time.sleep(0.2)
        members = cluster.admin.members()
    refuse_rivals(cluster, ours, members)


def _disjoint(first: str, second: str) -> bool:
    return set(first.split(",")).isdisjoint(second.split(","))


def _topics_learned(header: Header | None) -> str:
    positions = header.progress.positions if header else {}
    names = {
        name.rpartition("/")[0] for name, at in positions.items() if _TOPIC_IDENTITY.fullmatch(at.identity)
    }
    return ",".join(sorted(names))


def _contents(state: ModelState | None) -> str:
    """The same for two models trained alike, although their tables are in different orders."""
    if state is None:
        return ""
    return _digest([state.header.labels, state.header.examples, int(state.arrays["keys"].sum())])


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:8]
