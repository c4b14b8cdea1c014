"""Refuse a generation that lacks labels which were learned and cannot be read again."""

import logging

from consumers.transports.interface import LabelStream
from stream_nb.errors import SnapshotError
from stream_nb.snapshots import SnapshotFolder
from stream_nb.state import Progress

log = logging.getLogger(__name__)


def reached_before(folder: SnapshotFolder, progress: Progress) -> int:
    """How far earlier generations had read, if no worker has yet gone on from that of `progress`."""
    entries = folder.entries()
    if sum(entry.generation == progress.generation for entry in entries) > 1:
        return 0
    earlier = range(progress.restored, progress.generation)
    return max((entry.consumed for entry in entries if entry.generation in earlier), default=0)


def refuse_missing_labels(progress: Progress, reached: int, stream: LabelStream, *, accepted: bool) -> None:
    """Raise `SnapshotError` if the labels from `progress` up to the position `reached` would be lost."""
    if progress.consumed >= reached or stream.can_resume(progress.positions):
        return
    loss = (
        f"generation {progress.generation} lacks the labels at positions {progress.consumed} to "
        f"{reached - 1}, which an earlier one learned and {stream.name} may no longer hold"
    )
    # A model that has read no stream was made elsewhere, to replace the one here.
    if progress.consumed and not accepted:
        raise SnapshotError(
            f"{loss}. Use `snapshot restore` on the earlier generation's last snapshot and repeat the "
            "change, or on this generation's to do without those labels"
        )
    log.warning("%s. They are still in that one's snapshots", loss)
