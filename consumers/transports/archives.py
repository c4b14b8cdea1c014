"""Read a rotated file that gzip has compressed."""

import gzip
import os
import shutil
import zlib
from io import BufferedIOBase
from pathlib import Path
from tempfile import TemporaryFile

from consumers.transports.interface import TransportError

GZIP_START = b"\x1f\x8b"
_DAMAGED = (gzip.BadGzipFile, EOFError, zlib.error)
UNREADABLE = (FileNotFoundError, PermissionError, *_DAMAGED)


def open_unpacked(path: Path) -> BufferedIOBase:
    return gzip.open(path) if path.suffix == ".gz" else path.open("rb")


def unpack_in_place(descriptor: int, name: str) -> None:
    """If `descriptor` is an archive, point it at a copy of the content, which has no name on the disk."""
    if os.pread(descriptor, 2, 0) != GZIP_START:
        return
    status = os.fstat(descriptor)
    with TemporaryFile() as copy, open(descriptor, "rb", closefd=False) as packed:
        try:
            shutil.copyfileobj(gzip.GzipFile(fileobj=packed), copy)
        except _DAMAGED as error:
            raise TransportError(
                f"cannot unpack a rotated copy of {name} ({error}): mend it, or move it away"
            ) from None
        copy.flush()
        os.utime(copy.fileno(), ns=(status.st_atime_ns, status.st_mtime_ns))
        os.dup2(copy.fileno(), descriptor, inheritable=False)
