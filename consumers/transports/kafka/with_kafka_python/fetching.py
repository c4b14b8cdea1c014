"""Changes to how kafka-python unpacks what it has fetched. It has no setting for any of them."""

from typing import Any

from kafka.record import memory_records
from kafka.record.default_records import DefaultRecordBatch
from kafka.record.util import decode_varint


class _AnyText(bytearray):
    """Bytes of which every slice decodes."""

    def __getitem__(self, index: Any) -> Any:
        part = super().__getitem__(index)
        return _AnyText(part) if isinstance(index, slice) else part

    def decode(self, *_: Any, **__: Any) -> str:
        return ""


class _Batch(DefaultRecordBatch):  # type: ignore[misc]
    """Gives None for a record's headers if a name is not UTF-8. The library would never get past it."""

    _buffer: bytearray
    _pos: int

    def _read_msg(self) -> Any:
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


def tolerate_header_names() -> None:
    memory_records.DefaultRecordBatch = _Batch
