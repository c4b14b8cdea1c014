"""Changes to how kafka-python unpacks what it has fetched. It has no setting for any of them."""

import gzip
import io
from collections.abc import Callable, Iterator
from typing import Any

import lz4.frame
import zstandard
from kafka.record import memory_records
from kafka.record.default_records import DefaultRecordBatch
from kafka.record.util import decode_varint

from consumers.transports.kafka.options import POLL_BYTES, unreadable_batch

# Snappy is left to the library: it shrinks nothing more than about twentyfold.
_STREAMS: dict[int, Callable[..., Any]] = {
    DefaultRecordBatch.CODEC_GZIP: gzip.open,
    DefaultRecordBatch.CODEC_LZ4: lz4.frame.open,
    DefaultRecordBatch.CODEC_ZSTD: lambda file: zstandard.ZstdDecompressor().stream_reader(
        file, read_across_frames=True
    ),
}
_CHUNK_BYTES = 64 << 10


def adapt(consumer: Any) -> None:
    _Batch.limit = consumer.config["receive_message_max_bytes"]
    memory_records.DefaultRecordBatch = _Batch
    consumer._fetcher._append = _BoundedAppend(consumer._fetcher._append)


class _TooLarge(Exception):
    pass


class _BoundedAppend:
    """Ends a poll after `POLL_BYTES` of unpacked records. The library only counts them."""

    def __init__(self, append: Callable[..., int]) -> None:
        self._append, self._room = append, POLL_BYTES

    def __call__(self, polled: dict[Any, Any], fetched: Any, limit: int, update_offsets: bool) -> int:
        if not polled:
            self._room = POLL_BYTES
        before, records = fetched.bytes_read, fetched.record_iterator
        fetched.record_iterator = _until(before + self._room, fetched, records)
        try:
            count = self._append(polled, fetched, limit, update_offsets)
        finally:
            if fetched:
                fetched.record_iterator = records
        self._room -= fetched.bytes_read - before
        return count if self._room > 0 else limit


def _until(size: int, fetched: Any, records: Iterator[Any]) -> Iterator[Any]:
    try:
        for record in records:
            yield record
            if fetched.bytes_read >= size:
                return
    except _TooLarge:
        topic, partition = fetched.topic_partition
        raise unreadable_batch(topic, partition, fetched.next_fetch_offset) from None


class _AnyText(bytearray):
    """Bytes of which every slice decodes."""

    def __getitem__(self, index: Any) -> Any:
        part = super().__getitem__(index)
        return _AnyText(part) if isinstance(index, slice) else part

    def decode(self, *_: Any, **__: Any) -> str:
        return ""


class _Batch(DefaultRecordBatch):  # type: ignore[misc]
    limit: int
    _buffer: bytearray
    _pos: int
    _decompressed: bool

    def _maybe_uncompress(self) -> None:
        """Stops at `limit`. A megabyte of zstd can hold 30 GB."""
        if not self._decompressed and (opener := _STREAMS.get(self.compression_type)):
            unpacked = bytearray()
            with opener(io.BytesIO(self._buffer[self._pos :])) as stream:
                while chunk := stream.read(_CHUNK_BYTES):
                    unpacked += chunk
                    if len(unpacked) > self.limit:
                        raise _TooLarge
            self._buffer, self._pos, self._decompressed = unpacked, 0, True
        super()._maybe_uncompress()

    def _read_msg(self) -> Any:
        """Gives None for a record's headers if a name is not UTF-8. The library would never get past it."""
        try:
            return super()._read_msg()
        except UnicodeDecodeError:
            whole = self._buffer
            length, body = decode_varint(whole, self._pos)
            self._buffer, self._pos = _AnyText(whole[self._pos : body + length]), 0
            record = super()._read_msg()
            self._buffer, self._pos = whole, body + length
            record._headers = None
            return record
