"""A worker's settings and their limits. `consumers.configuration.load_settings` gathers them."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from stream_nb.inputs.labels import fold_label
from stream_nb.inputs.messages import AttributeNames
from stream_nb.readers.event_fields import EventFields
from stream_nb.settings import Label, Settings, check_settings
from stream_nb.state import Header


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _split_commas(value: object) -> object:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


def _path_as_text(value: object) -> object:
    return str(value) if isinstance(value, Path) else value


_Name = Annotated[str, Field(min_length=1)]
_Paths = Annotated[tuple[_Name, ...], BeforeValidator(_split_commas)]
_Seconds = Annotated[float, Field(gt=0, le=1e6)]
Format = Literal["json", "raw", "registry"]


class WorkerSettings(
    BaseModel, frozen=True, extra="forbid", validate_by_name=True, hide_input_in_errors=True
):
    """What one worker does. Built directly it reads no file or variable; `load_settings` does."""

    bootstrap: _Name | None = None
    labels: _Name | None = None
    # One name or several. Empty when only learning.
    inputs: Annotated[tuple[_Name, ...], BeforeValidator(_listed)] = Field(default=(), alias="input")
    output: _Name | None = None
    # From a label or a status to the topic or file that takes those predictions in place of `output`.
    routes: dict[str, _Name] = {}
    dead_letters: _Name | None = None
    # A folder or an fsspec URL, which `Path` would mangle.
    model: Annotated[_Name, BeforeValidator(_path_as_text)] | None = Field(default=None, repr=False)
    until_idle: bool = False
    # HOST:PORT of the API and the dashboard. No port opens without it.
    http: _Name | None = None
    # Host names under which it is reached, besides localhost, IP addresses and the one in `http`.
    http_hosts: _Paths = ()
    allowed_labels: Annotated[list[Label], Field(min_length=2), BeforeValidator(_split_commas)] | None = None
    snapshot_seconds: _Seconds = 60
    snapshot_labels: Annotated[int, Field(ge=1)] = 100_000
    # A file that is replaced with the token counts. Its extension gives the format.
    export: Annotated[_Name, BeforeValidator(_path_as_text)] | None = None
    export_seconds: _Seconds = 3600
    # None: judged from the pauses seen so far.
    label_silence_seconds: Annotated[float, Field(gt=0)] | None = None
    # List every class in a prediction, even past 200 classes.
    all_probabilities: bool = False
    # A prediction that lists 2,000 classes takes 300 KB of memory.
    batch_size: int = Field(
        default_factory=lambda given: 200 if given["all_probabilities"] else 5000, ge=1, le=1_000_000
    )

    input_format: Format = "json"
    label_format: Format = "json"
    text_field: Annotated[_Paths, Field(min_length=1)] = ("text",)
    # A path into the event, or "@key", or "@header:NAME".
    id_field: _Name = "id"
    label_field: _Name = "label"
    timestamp_field: _Name = "timestamp"
    carry: _Paths = ()
    schema_registry: _Name | None = Field(default=None, repr=False, exclude=True)
    accept_bad_records: bool = False
    max_line_bytes: Annotated[int, Field(ge=1024, le=1 << 30)] = 64 << 20

    group: _Name | None = None
    worker: _Name | None = None
    start: Literal["earliest", "latest"] = Field(default="earliest", alias="from")
    accept_label_loss: bool = False
    accept_input_loss: bool = False
    accept_new_group: bool = False
    connect_seconds: _Seconds = 5
    commit_seconds: Annotated[float, Field(ge=1, le=600)] = 10
    # None: confluent-kafka if it is installed, else kafka-python.
    client: Literal["kafka-python", "confluent-kafka"] | None = None
    # Security and other client settings, as the user named them. Any value may be a secret: never show one.
    # Those from STREAM_NB_KAFKA__NAME variables have lower-case names and are always strings.
    kafka: dict[str, str | bool | int | float] = Field(default={}, repr=False, exclude=True)

    # Keyword arguments for `StreamNB`. Only those that the user gave, so that a snapshot supplies the rest.
    classifier: dict[str, Any] = {}

    @field_validator("inputs")
    @classmethod
    def _split_topics(cls, names: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        # A file's name may hold a comma, but a topic's cannot.
        if info.data.get("bootstrap"):
            names = tuple(topic.strip() for name in names for topic in name.split(","))
        return tuple(dict.fromkeys(names))

    @field_validator("allowed_labels")
    @classmethod
    def _fold_allowed(cls, labels: list[Label] | None) -> list[str] | None:
        return None if labels is None else [fold_label(label) for label in labels]

    @field_validator("routes")
    @classmethod
    def _fold_routes(cls, routes: dict[str, str]) -> dict[str, str]:
        return {fold_label(key): name for key, name in routes.items()}

    @field_validator("classifier")
    @classmethod
    def _fold_label_keys(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {
            name: {fold_label(label): v for label, v in value.items()} if isinstance(value, dict) else value
            for name, value in given.items()
        }

    @model_validator(mode="after")
    def _check_streams(self) -> Self:
        if bool(self.inputs) != bool(self.output):
            raise ValueError("--input and --output go together: give both, or neither to learn only")
        named = [
            ("labels", self.labels),
            *(("input", name) for name in self.inputs),
            *(("output", name) for name in self.output_names),
            ("dead_letters", self.dead_letter_name),
        ]
        roles: dict[str, str] = {}
        for role, name in named:
            if name is not None and name != "-" and roles.setdefault(name, role) != role:
                raise ValueError(f"{roles[name]} and {role} are both {name!r}: give each a name of its own")
        if self.labels == "-" and "-" in self.inputs:
            raise ValueError("labels and input cannot both come from standard input")
        if not self.bootstrap and (self.label_format != "json" or self.input_format == "registry"):
            raise ValueError("raw labels and the registry format need Kafka: give --bootstrap")
        if "registry" in (self.input_format, self.label_format) and not self.schema_registry:
            raise ValueError('the format "registry" needs schema_registry, the address of the registry')
        return self

    def with_stored(self, header: Header | None, *names: str) -> Self:
        """Fill in the model settings `names` that were not given: from a snapshot, or else the defaults."""
        stored, defaults = header.settings if header else {}, Settings()
        filled = {name: stored.get(name, getattr(defaults, name)) for name in names}
        return self.model_copy(update={"classifier": filled | self.classifier})

    @property
    def attributes(self) -> AttributeNames:
        checked = check_settings(self.classifier)
        return AttributeNames(checked.categorical, checked.numeric)

    @property
    def event_fields(self) -> EventFields:
        paths = self.text_field, self.id_field, self.label_field, self.timestamp_field
        return EventFields(*paths, self.carry, raw=self.input_format == "raw")

    @property
    def output_names(self) -> list[str]:
        """Every topic or file that predictions can go to, `output` first. Empty when only learning."""
        return list(dict.fromkeys([self.output, *self.routes.values()])) if self.output else []

    @property
    def local_folder(self) -> Path:
        """Where the journal and the dead letters go if the output is not a file."""
        return Path(self.model if self.model and "://" not in self.model else ".")

    @property
    def dead_letter_name(self) -> str:
        """The topic or file for dead letters. If the output is `-`, the file is in the model's folder."""
        if self.dead_letters:
            return self.dead_letters
        beside = self.output or self.labels
        if beside is None or beside == "-" or beside.startswith(("/dev/std", "/dev/null", "/dev/fd/")):
            return str(self.local_folder / "dead-letters.jsonl")
        return f"{beside}.dead-letters"
