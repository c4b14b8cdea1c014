"""Choose a label file for a worker that takes requests but was given no --labels."""

import logging
import os
from pathlib import Path

from consumers.checkpoints.claims import FolderClaimedError, claiming
from consumers.settings import WorkerSettings
from consumers.transports.file_positions import file_identities
from consumers.transports.selection import publish
from stream_nb.snapshots import SnapshotFolder

log = logging.getLogger(__name__)


def with_default_labels(settings: WorkerSettings) -> WorkerSettings:
    """Keep labels in the model's folder, unless this worker is to follow the snapshots of another."""
    if settings.labels or settings.bootstrap or not settings.model or "://" in settings.model:
        return settings
    path = Path(settings.model, "labels.jsonl")
    if not (path.exists() and path.stat().st_size):
        folder = SnapshotFolder(settings.model)
        header = folder.open_newest(folder.storage.verify)
        # Another worker learns into this folder. If both did, their snapshots would diverge.
        other_streams = header and header.progress.positions.keys() - {str(path.absolute())}
        # With input, a folder that holds no model is more likely misspelt than new.
        if settings.inputs or (header and (other_streams or not os.access(settings.model, os.W_OK))):
            return settings
        # One that reads a pipe, or has written no snapshot yet, has left no positions.
        try:
            with claiming(folder, f"the file {path}", file_identities(path)):
                publish(settings, str(path), [])
        except FolderClaimedError:
            return settings
    log.info("labels are kept in %s", path)
    return settings.model_copy(update={"labels": str(path)})
