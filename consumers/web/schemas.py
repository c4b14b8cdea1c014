"""The JSON of requests and replies. `/openapi.json` is made from these types, docstrings included."""

from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, json

from consumers.events.decoding import EventId
from consumers.monitoring.counters import DeadLetterSummary
from consumers.transports.interface import LagUnit
from stream_nb.results import Evidence, Status
from stream_nb.settings import Label

_Offset = Annotated[int, Meta(ge=0, le=1 << 62)]
_WRONG_LABELS = "The estimated share of the labels learned that are wrong, or are on ambiguous messages."


class Text(Struct):
    text: str


class Bytes(Struct):
    """For bytes that are not UTF-8. It is read only if there is no text."""

    text_base64: bytes


class SourceFields(Struct, kw_only=True, omit_defaults=True):
    """Where a message was read, as in its prediction: a topic and a partition, or a file, and an offset."""

    topic: str | None = None
    partition: _Offset | None = None
    file: str | None = None
    offset: _Offset


# The settings can rename these fields, so `bodies.EventReader` reads them. The types give the default form.
class MessageRequest(Struct):
    """The worker's own text_field, id_field and attributes are read too."""

    id: EventId = None


class LabelFields(Struct):
    """All of a label but its message."""

    label: Label | None = None
    id: EventId = None
    source: SourceFields | None = None
    timestamp: Annotated[float | str | None, Meta(description="ISO 8601, or seconds since the epoch.")] = None
    automatic: Annotated[bool | None, Meta(description="From a rule. A person's label outranks it.")] = None
    retract: Annotated[bool | None, Meta(description="Take back the label of this id and message.")] = None


class LabelRequest(LabelFields):
    """A label with its message, or with the `source` of one."""


class ReviewRequest(LabelFields):
    """`retract` undoes a label given here, and restores any earlier one.

    With neither `label` nor `retract`, the message is skipped. `id` and `source` are not used.
    """


_MESSAGE_FORMS = list(json.schema_components([Text, Bytes])[1].values())
# What a msgspec type cannot say. `Meta` could, but msgspec drops it from a struct that is part of a union.
EXTRA_KEYWORDS: dict[type[Struct], dict[str, Any]] = {
    SourceFields: {"anyOf": [{"required": ["topic", "partition"]}, {"required": ["file"]}]},
    MessageRequest: {"anyOf": _MESSAGE_FORMS, "examples": [{"id": "m2", "text": "Claim your prize"}]},
    LabelRequest: {
        "allOf": [
            {"anyOf": [*_MESSAGE_FORMS, {"required": ["source"]}]},
            {"anyOf": [{"required": ["label"]}, {"required": ["retract"]}]},
        ],
        "examples": [{"id": "m1", "text": "Claim your prize", "label": "spam"}],
    },
}


class Error(Struct):
    error: str


class Health(Struct):
    status: Literal["ok"]


class ClassSize(Struct):
    label: Label
    messages: float


class Model(Struct):
    """The live model. Sizes of memory are in bytes."""

    version: str
    ready: bool
    missing: Annotated[str | None, Meta(description="Why it is not ready.")]
    kind: str
    scoring: str
    min_examples: int
    max_memory: int
    classes: list[ClassSize]
    wrong_label_share: Annotated[float | None, Meta(description=_WRONG_LABELS)]
    tokens: int
    evicted_tokens: int
    ledger_messages: int
    memory: int
    table_memory: int


class ReviewMessage(Struct):
    """A message that is worth labelling, with the model's prediction for it."""

    key: str
    id: EventId
    source: SourceFields | None
    excerpt: str
    random: Annotated[bool, Meta(description="Picked at random, and not for being uncertain.")]
    unusual: Annotated[bool, Meta(description="Unsure whatever its probability. /v1/explain says why.")]
    label: Label | None
    status: Status
    probability: float | None


class ReviewList(Struct):
    waiting: int
    messages: list[ReviewMessage]


class TellingTokens(Struct):
    label: Label
    tokens: list[Evidence]


class HistorySample(Struct, gc=False):
    """One second's figures. The counts are totals since the start."""

    time: float
    predictions: dict[str, int]
    unsure: int
    labels: int
    input_lag: int | None
    label_lag: int | None
    accuracy: float | None


class RecentAccuracy(Struct):
    """On the latest labelled messages. `confusion` has a row for each of `labels`, by prediction."""

    messages: int
    accuracy: float | None
    dropped: bool
    labels_stopped: bool
    labels: list[Label]
    confusion: list[list[int]]


class SnapshotSummary(Struct):
    generation: int
    consumed: int
    written: datetime
    name: str


class Overview(Struct):
    """Times are in seconds since the epoch."""

    time: float
    started: float
    model: Model | None
    waiting_for: str | None
    labels: Annotated[str | None, Meta(description="The topic or file that takes posted labels.")]
    inputs: tuple[str, ...]
    allowed_labels: list[Label] | None
    lag_unit: LagUnit
    history: list[HistorySample]
    recent: RecentAccuracy
    snapshots: list[SnapshotSummary]
    snapshot_failures: int
    dead_letters: int
    recent_dead_letters: tuple[DeadLetterSummary, ...]
