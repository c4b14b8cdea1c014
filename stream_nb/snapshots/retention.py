"""Which of a folder's snapshots are worth their space."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from stream_nb.snapshots.names import Entry


@dataclass(frozen=True, kw_only=True)
class Retention:
    """Keep the `recent` newest, and the newest of each of the last so many hours, days and weeks.

    Only periods that have a snapshot count, so an idle month or a jump of the clock expires nothing.
    """

    recent: int = 5
    hourly: int = 12
    daily: int = 7
    weekly: int = 8
    max_bytes: int = 10 * 10**9

    def keep(self, sizes: Mapping[Entry, int], protected: Collection[Entry]) -> set[Entry]:
        """Choose among `sizes`. The `protected` are kept even where they alone pass `max_bytes`."""
        ranked = sorted(sizes, reverse=True)
        recent = ranked[: self.recent]
        hourly = _newest_of_each(ranked, "%Y-%m-%d %H")[: self.hourly]
        daily = _newest_of_each(ranked, "%Y-%m-%d")[: self.daily]
        weekly = _newest_of_each(ranked, "%G-%V")[: self.weekly]
        kept = set(protected)
        room = self.max_bytes - sum(sizes.get(entry, 0) for entry in kept)
        # When space is short, keep the two newest and then older ones: bad labels are noticed days later.
        for entry in [*recent[:2], *daily, *weekly, *hourly, *recent[2:]]:
            if entry not in kept and sizes[entry] <= room:
                kept.add(entry)
                room -= sizes[entry]
        return kept


def _newest_of_each(ranked: Iterable[Entry], period: str) -> list[Entry]:
    newest: dict[str, Entry] = {}
    for entry in ranked:
        newest.setdefault(entry.written.strftime(period), entry)
    return list(newest.values())
