"""Keep workers that read different labels off one folder, where each would replace the other's snapshots."""

import logging
import os
import random
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import msgspec

from stream_nb.errors import SettingsError, SnapshotError
from stream_nb.snapshots import SnapshotFolder

log = logging.getLogger(__name__)

# Two workers that start together see each other, and both step back for a random moment.
# A store that fails is tried again too.
_ATTEMPTS, _PAUSE_SECONDS = 3, 0.3


class FolderClaimedError(SettingsError):
    """A running worker learns other labels into the folder."""


class _Claim(msgspec.Struct):
    stream: str
    identities: frozenset[str]
    worker: str


@contextmanager
def claiming(folder: SnapshotFolder, stream: str, identities: frozenset[str]) -> Iterator[None]:
    """Hold the folder for this `LabelStream`'s name and identities, along with any replicas."""
    ours = msgspec.json.encode(_Claim(stream, identities, f"process {os.getpid()} on {socket.gethostname()}"))
    decode = msgspec.json.Decoder(_Claim).decode

    def conflicts(note: bytes) -> bool:
        return identities.isdisjoint(decode(note).identities)

    for attempt in range(_ATTEMPTS):
        time.sleep(attempt and random.uniform(0, _PAUSE_SECONDS))
        with ExitStack() as stack:
            try:
                rival = stack.enter_context(folder.storage.claim(ours, conflicts))
            except SnapshotError as error:
                if attempt < _ATTEMPTS - 1:
                    continue
                # A full disk must not stop scoring.
                log.warning("%s. Work goes on, unchecked for other workers on this folder", error)
                rival = None
            if rival is None:
                yield
                return
    theirs = decode(rival or b"")
    raise FolderClaimedError(
        f"another worker ({theirs.worker}) is learning from {theirs.stream} into {folder.path}, and this "
        f"one would learn from {stream}: only one's labels would be kept. Give this one another --model, "
        "or the same --labels topic or file, or stop the other first"
    )
