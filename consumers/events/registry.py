"""Avro and JSON whose schema is in Confluent's registry, named by a prefix or a header."""

import base64
import math
import time
from collections.abc import Callable, Iterator
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import quote, unquote, urlsplit
from urllib.request import Request, urlopen
from uuid import UUID

import msgspec

from consumers.events.avro import SCHEMA_ERRORS, avro_reader
from consumers.events.dead_letters import BadRecordError
from consumers.transports.interface import Headers, TransportError
from stream_nb.errors import SettingsError
from stream_nb.readers.json_text import parse

_PAUSES = (0.2, 1, 0)
_ID_HEADER = "__value_schema_id"
# By the first byte: the length with a four-byte number, or with a GUID.
_ID_BYTES = {b"\0": 5, b"\1": 17}
# A replica of the registry may lag, so a schema that it lacks is asked for again after this long.
_REFUSAL_SECONDS = 10
_REFUSALS_KEPT = 1000


class _Reference(msgspec.Struct):
    subject: str
    version: int


class _Schema(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str = "AVRO"
    references: list[_Reference] = []


class Registry:
    """Fetches each schema once. If the registry does not answer the worker stops: the record may be good."""

    def __init__(self, url: str, timeout: float) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https"):
            raise SettingsError("bad setting schema_registry: it must start with http:// or https://")
        login, _, host = parts.netloc.rpartition("@")
        self._url = f"{parts.scheme}://{host}{parts.path.rstrip('/')}"
        self._login = base64.b64encode(unquote(login).encode()).decode()
        self._timeout = timeout
        self._readers: dict[bytes, Callable[[bytes], object]] = {}
        # Why each schema cannot be used, and until when that is believed.
        self._refusals: dict[bytes, tuple[str, float]] = {}

    def decode(self, value: bytes, headers: Headers | None) -> object:
        schema_id = dict(headers).get(_ID_HEADER) if headers else None
        if schema_id is None:
            size = _ID_BYTES.get(value[:1], 0)
            schema_id, value = value[:size], value[size:]
        read = self._readers.get(schema_id) or self._add_reader(schema_id)
        try:
            return read(value)
        except Exception:
            # Damaged Avro raises almost anything, and the message may quote the record.
            raise BadRecordError("malformed", f"the value does not fit schema {_name(schema_id)}") from None

    def _add_reader(self, schema_id: bytes) -> Callable[[bytes], object]:
        if len(schema_id) != _ID_BYTES.get(schema_id[:1]):
            reason = "no schema-registry prefix or header: check input_format and label_format"
            raise BadRecordError("malformed", reason)
        reason, until = self._refusals.get(schema_id, ("", -math.inf))
        if time.monotonic() < until:
            raise BadRecordError("malformed", reason)
        try:
            self._readers[schema_id] = self._reader(_name(schema_id))
        except BadRecordError as error:
            if len(self._refusals) >= _REFUSALS_KEPT:
                self._refusals.clear()
            self._refusals[schema_id] = str(error), time.monotonic() + _REFUSAL_SECONDS
            raise
        return self._readers[schema_id]

    def _reader(self, name: int | UUID) -> Callable[[bytes], object]:
        schema = self._get(f"schemas/{'guids' if isinstance(name, UUID) else 'ids'}/{name}")
        if schema.schema_type == "JSON":
            return parse
        if schema.schema_type != "AVRO":
            raise BadRecordError("malformed", f"schema {name} is neither Avro nor JSON")
        try:
            return avro_reader(schema.schema, list(self._references(schema, set())))
        except SCHEMA_ERRORS as error:
            raise TransportError(f"cannot use schema {name} from {self._url}: {error}") from None

    def _references(self, schema: _Schema, seen: set[str]) -> Iterator[str]:
        for reference in schema.references:
            # A schema stays in use after a version that it names is soft-deleted.
            path = f"subjects/{quote(reference.subject, safe='')}/versions/{reference.version}?deleted=true"
            if path not in seen:
                seen.add(path)
                named = self._get(path)
                yield from self._references(named, seen)
                yield named.schema

    def _get(self, path: str) -> _Schema:
        request = Request(f"{self._url}/{path}")
        if self._login:
            request.add_unredirected_header("Authorization", f"Basic {self._login}")
        for pause in _PAUSES:
            try:
                with urlopen(request, timeout=self._timeout) as response:
                    return msgspec.json.decode(response.read(), type=_Schema)
            except (OSError, HTTPException, msgspec.DecodeError) as error:
                if isinstance(error, HTTPError):
                    # It holds the open reply.
                    error.close()
                    if error.code == 404:
                        raise BadRecordError("malformed", f"the registry has no {path}") from None
                failure = str(error)
            time.sleep(pause)
        raise TransportError(f"cannot read {path} from the schema registry {self._url}: {failure}")


def _name(schema_id: bytes) -> int | UUID:
    return UUID(bytes=schema_id[1:]) if schema_id[0] else int.from_bytes(schema_id[1:])
