"""Read Avro values as Confluent's serializers write them."""

import io
import json
from collections.abc import Callable, Sequence
from typing import Any

from stream_nb.errors import SettingsError

try:
    import fastavro
    from fastavro.read import LOGICAL_READERS
except ImportError:
    raise SettingsError('the format "registry" needs an extra: install "stream-nb[registry]"') from None

SCHEMA_ERRORS = (ValueError, KeyError, TypeError, RecursionError, fastavro.schema.SchemaParseException)

# fastavro keeps one table of logical types for the process. With this suffix, ours disturb no other user.
_FORGIVING = "-or-null"


def avro_reader(schema: str, references: Sequence[str]) -> Callable[[bytes], object]:
    """Each of `references` comes after those that it names. Raises one of `SCHEMA_ERRORS`."""
    named: dict[str, Any] = {}
    for reference in references:
        fastavro.parse_schema(_load(reference), named)
    top = _load(schema)
    if (top.get("type") if isinstance(top, dict) else top) == "bytes":
        # The serializers leave out the length.
        return bytes
    # fastavro remembers named types only for a record. A record of one field adds no bytes.
    wrapper = {"type": "record", "name": "StreamNBValue", "fields": [{"name": "value", "type": top}]}
    parsed = fastavro.parse_schema(wrapper, named)

    def read(data: bytes) -> object:
        record: Any = fastavro.schemaless_reader(io.BytesIO(data), parsed, handle_unicode_errors="replace")
        return record["value"]

    return read


def _load(schema: str) -> Any:
    return json.loads(schema, object_hook=_for_reading)


def _for_reading(part: dict[str, Any]) -> dict[str, Any]:
    # Reading needs no default, and registries accept some that fastavro refuses.
    part.pop("default", None)
    if convert := LOGICAL_READERS.get(name := f"{part.get('type')}-{part.get('logicalType')}"):
        part["logicalType"] += _FORGIVING
        LOGICAL_READERS[name + _FORGIVING] = _forgiving(convert)
    return part


def _forgiving(convert: Callable[..., object]) -> Callable[..., object]:
    """One value, such as the largest long for "never", must not spoil its record."""

    def read(value: object, *schemas: object) -> object:
        try:
            return convert(value, *schemas)
        except ValueError, ArithmeticError:
            return value if isinstance(value, str) else None

    return read
