"""The service's settings. Flags outrank `STREAM_NB_*` variables, which outrank the TOML file."""

import json
import os
import tomllib
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, ValidationError, create_model, field_validator, model_validator
from pydantic_settings import BaseSettings

from stream_nb.errors import SettingsError
from stream_nb.labels import fold_label
from stream_nb.settings import Label, Settings

PREFIX = "STREAM_NB_"
# Read elsewhere, or (PORT, SERVICE_) set by Kubernetes beside any service that is called stream-nb.
_FOREIGN_NAMES = ("CORPORA", "TOKEN", "PORT")
_FOREIGN_PREFIXES = ("TEST_", "PORT_", "SERVICE_")

_Name = Annotated[str, Field(min_length=1)]
_Seconds = Annotated[float, Field(gt=0, le=1e6)]


class ServiceSettings(BaseModel, frozen=True, extra="forbid", validate_by_name=True):
    """What one worker does. Built directly it reads no file or variable; `load_settings` does."""

    bootstrap: _Name | None = None
    labels: _Name | None = None
    input: _Name | None = None
    output: _Name | None = None
    dead_letters: _Name | None = None
    model: Path | None = None
    until_idle: bool = False
    allowed_labels: Annotated[list[Label], Field(min_length=2)] | None = None
    snapshot_seconds: _Seconds = 60
    snapshot_labels: Annotated[int, Field(ge=1)] = 100_000
    batch_size: Annotated[int, Field(ge=1, le=1_000_000)] = 5000
    group: _Name | None = None
    worker: _Name | None = None
    start: Literal["earliest", "latest"] = Field(default="earliest", alias="from")
    accept_label_loss: bool = False
    connect_seconds: _Seconds = 5
    commit_seconds: Annotated[float, Field(ge=1, le=600)] = 60
    # Keyword arguments for `StreamNB`. Only those that the user gave, so that a snapshot supplies the rest.
    classifier: dict[str, Any] = {}

    @field_validator("allowed_labels", mode="before")
    @classmethod
    def _split_commas(cls, value: object) -> object:
        return value.split(",") if isinstance(value, str) else value

    @field_validator("allowed_labels")
    @classmethod
    def _fold_allowed(cls, labels: list[Label] | None) -> list[str] | None:
        return labels and [fold_label(label) for label in labels]

    @field_validator("classifier")
    @classmethod
    def _fold_label_keys(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {
            name: {fold_label(label): v for label, v in value.items()} if isinstance(value, dict) else value
            for name, value in given.items()
        }

    @model_validator(mode="after")
    def _check_streams(self) -> Self:
        if (self.input is None) != (self.output is None):
            raise ValueError("--input and --output go together: give both, or neither to learn only")
        roles: dict[str, str] = {}
        for role in ("labels", "input", "output", "dead_letters"):
            name = self.dead_letter_name if role == "dead_letters" else getattr(self, role)
            if name not in (None, "-") and roles.setdefault(name, role) != role:
                raise ValueError(f"{roles[name]} and {role} are both {name!r}: give each a name of its own")
        if self.labels == self.input == "-":
            raise ValueError("labels and input cannot both come from standard input")
        return self

    @property
    def dead_letter_name(self) -> str:
        """The topic or file for dead letters. Beside `-` there is no name to extend, so `model` holds it."""
        if self.dead_letters:
            return self.dead_letters
        beside = self.output or self.labels
        if beside in (None, "-"):
            return str(Path(self.model or ".", "dead-letters.jsonl"))
        return f"{beside}.dead-letters"


_MODEL_NAMES = Settings.__struct_fields__
_NAMES = [
    *(field.alias or name for name, field in ServiceSettings.model_fields.items() if name != "classifier"),
    *_MODEL_NAMES,
]


def load_settings(config: Path | None = None, **flags: Any) -> ServiceSettings:
    """Merge the file, the environment and `flags`, in which None means not given. Raises `SettingsError`."""
    given = _read_toml(config) if config else {}
    given |= _read_environment()
    given |= {name: value for name, value in flags.items() if value is not None}
    classifier = {name: given.pop(name) for name in _MODEL_NAMES if name in given}
    try:
        return ServiceSettings(**given, classifier=classifier)
    except ValidationError as error:
        first = error.errors()[0]
        reason = first["msg"].removeprefix("Value error, ")
        if first["loc"]:
            reason = f"bad setting {first['loc'][0]} = {first['input']!r}: {reason}"
        raise SettingsError(reason) from None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        data = path.read_bytes()
        given = tomllib.loads(data.decode(json.detect_encoding(data)))
    except OSError as error:
        raise SettingsError(f"cannot read the configuration {path}: {error.strerror}") from None
    except ValueError as error:
        raise SettingsError(f"{path} is not valid TOML: {error}") from None
    _refuse_unknown(given, _NAMES, f"in {path}")
    return given


def _read_environment() -> dict[str, Any]:
    ours = (name.removeprefix(PREFIX) for name in os.environ if name.startswith(PREFIX))
    _refuse_unknown(
        (name for name in ours if name not in _FOREIGN_NAMES and not name.startswith(_FOREIGN_PREFIXES)),
        [name.upper() for name in _NAMES],
        "in the environment",
        PREFIX,
    )
    # A type that includes list or dict makes pydantic-settings read the value as JSON where it is JSON.
    json_value = dict[str, Any] | list[Any] | bool | int | float | str
    fields: dict[str, Any] = {
        name: (json_value | None if name in (*_MODEL_NAMES, "allowed_labels") else str | None, None)
        for name in _NAMES
    }
    environment = create_model("Environment", __base__=BaseSettings, **fields)
    return environment(_env_prefix=PREFIX, _env_ignore_empty=True).model_dump(exclude_none=True)


def _refuse_unknown(given: Iterable[str], known: list[str], where: str, prefix: str = "") -> None:
    for name in sorted(set(given) - set(known)):
        guess = get_close_matches(name, known, 1)
        advice = f"did you mean {prefix + guess[0]!r}?" if guess else f"the settings are {', '.join(known)}"
        raise SettingsError(f"unknown setting {prefix + name!r} {where}: {advice}")
