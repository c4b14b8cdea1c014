"""Gather the settings. Flags outrank `STREAM_NB_*` variables, which outrank the TOML file."""

import json
import os
import tomllib
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError, create_model
from pydantic_settings import BaseSettings

from consumers.kafka_names import spellings
from consumers.settings import WorkerSettings
from stream_nb.errors import SettingsError
from stream_nb.settings import Settings

PREFIX = "STREAM_NB_"
_KAFKA_PREFIX = f"{PREFIX}KAFKA__"
# Read elsewhere, or (PORT, SERVICE_) set by Kubernetes beside any service that is called stream-nb.
_FOREIGN_NAMES = ("CORPORA", "TOKEN", "PORT")
_FOREIGN_PREFIXES = ("TEST_", "PORT_", "SERVICE_", "KAFKA__")

_MODEL_NAMES = Settings.__struct_fields__
NAMES = [
    *(field.alias or name for name, field in WorkerSettings.model_fields.items() if name != "classifier"),
    *_MODEL_NAMES,
]
_COLLECTIONS = ("input", "routes", "allowed_labels", "text_field", "carry")


def load_settings(config: Path | None = None, **flags: Any) -> WorkerSettings:
    """Merge the file, the environment and `flags`, in which None means not given. Raises `SettingsError`."""
    given = _read_toml(config) if config else {}
    kafka = _read_kafka(given.pop("kafka", {}))
    given |= _read_environment()
    aliases = {name: field.alias for name, field in WorkerSettings.model_fields.items()}
    given |= {aliases.get(name) or name: value for name, value in flags.items() if value is not None}
    classifier = {name: given.pop(name) for name in _MODEL_NAMES if name in given}
    try:
        return WorkerSettings.model_validate({"kafka": kafka, **given, "classifier": classifier})
    except ValidationError as error:
        first = error.errors()[0]
        reason = first["msg"].removeprefix("Value error, ")
        if place := first["loc"]:
            if place[0] in ("kafka", "schema_registry", "model"):
                reason = f"bad setting {'.'.join(map(str, place[:2]))}: {reason}"
            else:
                reason = f"bad setting {place[0]} = {first['input']!r}: {reason}"
        raise SettingsError(reason) from None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        data = path.read_bytes()
        given = tomllib.loads(data.decode(json.detect_encoding(data)))
    except OSError as error:
        raise SettingsError(f"cannot read the configuration {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SettingsError(f"{path}, line {line}: this is not UTF-8. Save the file as UTF-8") from None
    except ValueError as error:
        raise SettingsError(f"{path} is not valid TOML: {error}") from None
    _refuse_unknown(given, NAMES, f"in {path}")
    return given


def _read_kafka(table: object) -> dict[str, Any]:
    """Join the file's [kafka] table with the STREAM_NB_KAFKA__NAME variables, which win in any spelling."""
    if not isinstance(table, dict):
        raise SettingsError("bad setting kafka: it must be a table, under a line that reads [kafka]")
    variables = {
        name.removeprefix(_KAFKA_PREFIX).lower(): value
        for name, value in os.environ.items()
        if name.startswith(_KAFKA_PREFIX) and value
    }
    for name, value in table.items():
        if isinstance(value, dict):
            raise SettingsError(f"bad setting kafka.{name}: put quotes around a name that holds dots")
    winners = (spellings(table) | spellings(variables)).values()
    return {name: (table | variables)[name] for name in winners}


def _read_environment() -> dict[str, Any]:
    names = [name for name in NAMES if name != "kafka"]
    ours = (name.removeprefix(PREFIX) for name in os.environ if name.startswith(PREFIX))
    _refuse_unknown(
        (name for name in ours if name not in _FOREIGN_NAMES and not name.startswith(_FOREIGN_PREFIXES)),
        [name.upper() for name in names],
        "in the environment",
        PREFIX,
    )
    # A type that includes list or dict makes pydantic-settings read the value as JSON where it is JSON.
    collection = dict[str, Any] | list[Any] | str | None
    fields: dict[str, Any] = dict.fromkeys(names, (str | None, None))
    fields |= dict.fromkeys(_MODEL_NAMES, (collection | bool | int | float, None))
    fields |= dict.fromkeys(_COLLECTIONS, (collection, None))
    environment = create_model("Environment", __base__=BaseSettings, **fields)
    return environment(_env_prefix=PREFIX, _env_ignore_empty=True).model_dump(exclude_none=True)


def _refuse_unknown(given: Iterable[str], known: list[str], where: str, prefix: str = "") -> None:
    for name in sorted(set(given) - set(known)):
        guess = get_close_matches(name, known, 1)
        advice = f"did you mean {prefix + guess[0]!r}?" if guess else f"the settings are {', '.join(known)}"
        raise SettingsError(f"unknown setting {prefix + name!r} {where}: {advice}")
