"""Predictions as JSON, a batch at a time. Every interface that answers with predictions uses this."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import repeat
from typing import Annotated, Any

import msgspec
import numpy as np

from stream_nb.results import Status, Verdicts
from stream_nb.settings import Label

_ENCODER = msgspec.json.Encoder()
_STATUSES = np.array(["unsure", "sure"], dtype=object)


def _encodes_as(kind: object) -> msgspec.Meta:
    """Give a field the JSON schema of `kind`, although it holds something quicker to build."""
    return msgspec.Meta(extra_json_schema=msgspec.json.schema(kind))


class PredictionEvent(msgspec.Struct, gc=False, omit_defaults=True):
    """One prediction. Only a record of the input has a `source`, and only `carry` adds `fields`."""

    id: str | int | float | None
    label: Label | None
    status: Status
    probability: float | None
    probabilities: Annotated[Any, _encodes_as(dict[str, float])]
    model: str
    source: Any = None
    fields: Annotated[Any, _encodes_as(dict)] = None


def prediction_events(
    verdicts: Verdicts,
    version: str,
    ids: Iterable[object],
    sources: Iterable[object] | None = None,
    fields: Iterable[object] | None = None,
) -> list[PredictionEvent]:
    """Pair each verdict with its id, source and carried fields, which are anything that msgspec encodes."""
    count, best = len(verdicts.best), verdicts.best
    answers: list[Iterable[Any]]
    if verdicts.ready:
        answers = [
            np.array(verdicts.labels, dtype=object)[best].tolist(),
            _STATUSES[verdicts.sure.astype(np.intp)].tolist(),
            verdicts.best_probabilities().tolist(),
            _probabilities(verdicts),
        ]
    else:
        answers = [repeat(None, count), repeat("not_ready"), repeat(None), repeat({})]
    rest = [repeat(None) if column is None else column for column in (sources, fields)]
    return list(map(PredictionEvent, ids, *answers, repeat(version), *rest))


def encode_lines(events: Sequence[PredictionEvent]) -> bytes:
    """Return JSON Lines, each with its line end."""
    return _ENCODER.encode_lines(events)


def _probabilities(verdicts: Verdicts) -> Iterable[object]:
    keys = tuple(map(_key, verdicts.labels))
    if verdicts.likeliest is None:
        return map(_probabilities_type(keys), *verdicts.probabilities.T.tolist(), strict=True)
    listed = np.array(keys, dtype=object)[verdicts.likeliest].tolist()
    return map(dict, map(zip, listed, verdicts.probabilities.tolist(), strict=True))


def _key(label: Label) -> str:
    return label if isinstance(label, str) else _ENCODER.encode(label).decode()


@lru_cache(maxsize=4)
def _probabilities_type(labels: tuple[str, ...]) -> Callable[..., object]:
    # A struct is built and encoded several times faster than a dict.
    names = {f"p{column}": label for column, label in enumerate(labels)}
    try:
        return msgspec.defstruct("Probabilities", list(names), rename=names, gc=False)
    except ValueError:
        # msgspec allows no quote, backslash or control character in a field's name.
        return lambda *row: dict(zip(labels, row, strict=True))
