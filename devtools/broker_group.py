"""Watch a consumer group from outside, across restarts of the broker."""

from typing import NamedTuple

from kafka import KafkaAdminClient
from kafka.errors import KafkaError


class GroupView(NamedTuple):
    # None during a rebalance, or while the broker does not answer.
    members: int | None
    # The sum of the group's offsets.
    committed: int = 0


class GroupWatch:
    """On kafka-python: confluent-kafka's call to describe a group may never return after a restart."""

    def __init__(self, address: str, group: str) -> None:
        self._address, self._group = address, group
        self._admin: KafkaAdminClient | None = None

    def look(self) -> GroupView:
        try:
            self._admin = self._admin or KafkaAdminClient(bootstrap_servers=self._address)
            found = self._admin.describe_groups([self._group])[self._group]
            offsets = self._admin.list_group_offsets({self._group: None})[self._group]
        except KafkaError:
            self.close()
            return GroupView(None)
        members = len(found["members"]) if found["group_state"] == "Stable" else None
        return GroupView(members, sum(at.offset for at in offsets.values()))

    def close(self) -> None:
        if self._admin:
            self._admin.close()
        self._admin = None
