"""The snapshot format: safetensors, with a version, the model's header and a checksum as metadata."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import numpy as np
import xxhash
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from stream_nb.errors import SnapshotError
from stream_nb.snapshots.location import Location
from stream_nb.state import Header, ModelState

FORMAT = 2

_BLANK = "0" * 32
# Quotes inside a JSON string are escaped, so no label or setting can pass for this field.
_CHECKSUM = re.compile(rb'"stream_nb\.checksum":"([0-9a-f]{32})"')
_LENGTH_BYTES = 8
# Small enough to be hashed while it is still in the CPU's cache.
_CHUNK_BYTES = 1 << 18


class DamagedSnapshotError(SnapshotError):
    """A file that was cut short, was altered, or never was a snapshot."""

    def __init__(self, path: Location, reason: object) -> None:
        super().__init__(f"{path} is damaged or is not a snapshot: {reason}")


class NewerFormatError(SnapshotError):
    """A snapshot from a later release. Falling back past it would forget what that release learned."""


def write_file(state: ModelState, path: Path) -> None:
    """Write straight from the arrays' memory. Atomicity and durability are the caller's job."""
    metadata = {
        "stream_nb.format": str(FORMAT),
        "stream_nb.header": msgspec.json.encode(state.header).decode(),
        "stream_nb.checksum": _BLANK,
    }
    # safetensors writes an array's memory as it lies, whatever its strides.
    arrays = {name: np.asarray(array, order="C") for name, array in state.arrays.items()}
    try:
        save_file(arrays, path, metadata)
    except SafetensorError as error:
        raise OSError(str(error)) from error
    with path.open("r+b") as file:
        offset, _, computed = _checksum(file, path)
        file.seek(offset)
        file.write(computed)


def read_file(path: Path, origin: Location | None = None) -> ModelState:
    """Return a verified state, whose arrays are writable and belong to the caller. Errors name `origin`."""
    with _verified(path, origin or path) as (header, tensors):
        return ModelState(header, tensors.get_tensors())


def verify_file(path: Path, origin: Location | None = None) -> Header:
    """Check every byte in constant memory, and return the header."""
    with _verified(path, origin or path) as (header, _):
        return header


@contextmanager
def _verified(path: Path, origin: Location) -> Iterator[tuple[Header, Any]]:
    try:
        # With pread the file is not mapped, so loading does not hold the model in memory twice.
        with path.open("rb") as file, safe_open(path, framework="np", backend="pread") as tensors:
            metadata = tensors.metadata() or {}
            _check_format(metadata.get("stream_nb.format", ""), origin)
            _, stored, computed = _checksum(file, origin)
            if stored != computed:
                raise DamagedSnapshotError(origin, "its checksum does not match its content")
            yield msgspec.json.decode(metadata.get("stream_nb.header", ""), type=Header), tensors
    except (SafetensorError, msgspec.DecodeError) as error:
        raise DamagedSnapshotError(origin, error) from None
    except PermissionError as error:
        raise SnapshotError(f"cannot read {origin}: {error.strerror}") from None


def _check_format(version: str, path: Location) -> None:
    if not version.isdecimal():
        raise DamagedSnapshotError(path, "it has no format version")
    if int(version) > FORMAT:
        raise NewerFormatError(
            f"{path} has snapshot format {version}, and this release reads up to {FORMAT}: upgrade stream-nb"
        )


def _checksum(file: BinaryIO, path: Location) -> tuple[int, bytes, bytes]:
    """Return the checksum's offset, its stored value, and the hash of the file with that value blanked."""
    head = file.read(_LENGTH_BYTES)
    head += file.read(int.from_bytes(head, "little"))
    field = _CHECKSUM.search(head)
    if field is None:
        raise DamagedSnapshotError(path, "it has no checksum")
    digest = xxhash.xxh3_128(head[: field.start(1)] + _BLANK.encode() + head[field.end(1) :])
    while chunk := file.read(_CHUNK_BYTES):
        digest.update(chunk)
    return field.start(1), field[1], digest.hexdigest().encode()
