"""Avro and JSON behind the prefix of Confluent's schema registry: a zero byte and a four-byte schema id."""

import base64
import io
import time
from collections.abc import Callable
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, unquote, urlsplit
from urllib.request import Request, urlopen

import msgspec

from consumers.events.dead_letters import BadRecordError
from consumers.transports.interface import TransportError
from stream_nb.errors import SettingsError

try:
    import fastavro
except ImportError:
    raise SettingsError('the format "registry" needs an extra: install "stream-nb[registry]"') from None

_PAUSES = (0.2, 1, 0)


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
        self._readers: dict[int, Callable[[bytes], object]] = {}

    def decode(self, value: bytes) -> object:
        if len(value) < 5 or value[0] != 0:
            raise BadRecordError(
                "malformed", "no schema-registry prefix: check input_format and label_format"
            )
        schema_id = int.from_bytes(value[1:5])
        if schema_id not in self._readers:
            self._readers[schema_id] = self._reader(schema_id)
        try:
            return self._readers[schema_id](value[5:])
        except Exception:
            # Damaged Avro raises almost anything, and the message may quote the record.
            raise BadRecordError("malformed", f"the value does not fit schema {schema_id}") from None

    def _reader(self, schema_id: int) -> Callable[[bytes], object]:
        schema = self._get(f"schemas/ids/{schema_id}")
        if schema.schema_type == "JSON":
            return msgspec.json.decode
        if schema.schema_type != "AVRO":
            raise BadRecordError("malformed", f"schema {schema_id} is neither Avro nor JSON")
        try:
            parsed = self._parse(schema, {})
        except (ValueError, RecursionError, fastavro.schema.SchemaParseException) as error:
            raise TransportError(f"cannot use schema {schema_id} from {self._url}: {error}") from None
        return lambda data: fastavro.schemaless_reader(io.BytesIO(data), parsed)

    def _parse(self, schema: _Schema, named: dict[str, Any]) -> Any:
        for reference in schema.references:
            subject = quote(reference.subject, safe="")
            self._parse(self._get(f"subjects/{subject}/versions/{reference.version}"), named)
        return fastavro.parse_schema(msgspec.json.decode(schema.schema), named)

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
