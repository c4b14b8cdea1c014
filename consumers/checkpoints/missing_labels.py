"""Refuse a generation that lacks labels which were learned and cannot be read again."""

import logging
from contextlib import suppress

from consumers.transports.interface import LabelStream
from stream_nb.errors import SnapshotError
from stream_nb.snapshots import SnapshotFolder
from stream_nb.state import Progress

log = logging.getLogger(__name__)


def is_adopted(folder: SnapshotFolder, generation: int) -> bool:
    """Whether a worker has gone on from this generation's first snapshot, and written another."""
    return sum(entry.generation == generation for entry in folder.entries()) > 1


def earlier_progress(folder: SnapshotFolder, progress: Progress) -> Progress | None:
    """That of an earlier generation which had read further, if no worker has yet adopted this one."""
    if is_adopted(folder, progress.generation):
        return None
    earlier = [e for e in folder.entries() if progress.restored <= e.generation < progress.generation]
    for entry in sorted(earlier, key=lambda entry: entry.consumed, reverse=True):
        if entry.consumed > progress.consumed:
            with suppress(SnapshotError, FileNotFoundError):
                return folder.storage.verify(entry.name).progress
    return None


def refuse_missing_labels(
    progress: Progress, earlier: Progress, stream: LabelStream, *, accepted: bool
) -> None:
    """Raise `SnapshotError` if going on from `progress` would lose labels that `earlier` had learned."""
    if progress.own >= earlier.own or progress.restored > earlier.restored:
        return
    if stream.can_resume(progress.positions):
        return
    loss = (
        f"generation {progress.generation} lacks the labels at positions {progress.own} to "
        f"{earlier.own - 1}, which an earlier one learned and {stream.name} may no longer hold"
    )
    if not progress.own:
        # It reads the stream from the start, which may still be there.
        rotated = any(not file.trained_in for file in earlier.files)
        made_elsewhere = progress.origin != earlier.origin
        accepted |= made_elsewhere or (not rotated and stream.can_resume(earlier.positions))
    if not accepted:
        raise SnapshotError(
            f"{loss}. Use `snapshot restore` on the earlier generation's last snapshot and repeat the "
            "change, or on this generation's to do without those labels"
        )
    log.warning("%s. They are still in that one's snapshots", loss)
