"""A broker with a second disk that can fail, which takes the leader from some partitions and no others."""

from collections.abc import Collection
from contextlib import closing
from pathlib import Path

from kafka import KafkaAdminClient

from devtools.broker import Broker
from devtools.broker_topics import wait_until

_PROPERTIES = """\
log.dirs={first},{second}
# The broker notices the failure at its next checkpoint.
replica.high.watermark.checkpoint.interval.ms=100
"""


class TwoDiskBroker(Broker):
    """`restart` mends the disk, with all that it held."""

    def __init__(self, folder: Path, listeners: dict[str, str], properties: str, version: str) -> None:
        self._first, self._second, self._failed = (folder / name for name in ("data", "second", "failed"))
        disks = _PROPERTIES.format(first=self._first.as_posix(), second=self._second.as_posix())
        super().__init__(folder, 0, listeners, disks + properties, version)

    def keep_on_second_disk(self, names: Collection[str]) -> None:
        """Move these topics to the second disk, and all others to the first."""

        def moved() -> bool:
            wrong = {
                (topic["name"], partition["partition_index"], 1): wanted
                for disk in admin.describe_log_dirs()[0]["log_dirs"]
                for topic in disk["topics"]
                for partition in topic["partitions"]
                if disk["log_dir"] != (wanted := str(self._second if topic["name"] in names else self._first))
            }
            admin.alter_replica_log_dirs(wrong)
            return not wrong

        with closing(KafkaAdminClient(bootstrap_servers=self.address)) as admin:
            wait_until(moved, "the partitions to move")

    def fail_disk(self, names: Collection[str]) -> None:
        """Block until the topics on the second disk, which are `names`, have no leader."""
        self._second.rename(self._failed)
        # A file in its place, or the broker could make the folder again.
        self._second.touch()

        def leaderless() -> bool:
            found = admin.describe_topics(list(names))
            return all(each["leader_id"] < 0 for topic in found for each in topic["partitions"])

        with closing(KafkaAdminClient(bootstrap_servers=self.address)) as admin:
            wait_until(leaderless, "the partitions to lose their leader")

    def start(self) -> None:
        if self._failed.exists():
            self._second.unlink()
            self._failed.rename(self._second)
        super().start()
