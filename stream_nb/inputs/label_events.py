"""What a caller says about a batch of labels besides the labels, checked and laid out for the ledger."""

import time
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from stream_nb.arrays import Flags, Floats, Integers
from stream_nb.errors import InputError
from stream_nb.inputs.attribute_values import is_missing
from stream_nb.inputs.columns import column
from stream_nb.inputs.forms import CheckedMessages, hashes
from stream_nb.inputs.timestamps import LATEST_SECONDS, seconds_of
from stream_nb.kernels.ledger import AGES_FROM, CONTENT, ID, NOWHERE, PERSON, PLACE, TIME, WEIGHT

MAX_WEIGHT = 1e6
_OFFSET_BITS = 47


class LabelEvents(NamedTuple):
    """A row for each message, with the columns that `kernels.ledger` names."""

    keys: Integers
    fields: Floats

    def may_retract(self) -> Flags:
        """Only a message with an id can have the label None."""
        has_id: Flags = self.keys[:, ID] != 0
        return has_id


def _floats(items: Any, name: str, size: int) -> Floats:
    values = column(items, name, size)
    try:
        return np.array(values, np.float64).reshape(size)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be numbers: {error}") from None


def weights_of(sample_weight: Any, size: int) -> Floats:
    weights = np.empty(size)
    if sample_weight is None:
        weights.fill(1)
        return weights
    weights = _floats(sample_weight, "sample weights", size)
    if len(bad := np.flatnonzero(~((weights >= 0) & (weights <= MAX_WEIGHT)))):
        raise InputError(f"message {bad[0]} has the weight {weights[bad[0]]}: use 0 to {MAX_WEIGHT:g}")
    return np.abs(weights)


def times_of(timestamps: Any, size: int) -> Floats:
    """Seconds since the epoch, or NaN."""
    if timestamps is None:
        return np.full(size, np.nan)
    values = column(timestamps, "timestamps", size)
    # As a float, a datetime64 would be in its own unit, which may be days.
    if size and not isinstance(values[0], np.datetime64):
        with suppress(InputError):
            if not (np.abs(times := _floats(values, "timestamps", size)) > LATEST_SECONDS).any():
                return times
    return np.fromiter(map(_time_of, values, range(size), strict=True), np.float64, size)


def fill_missing_times(times: Floats) -> Floats:
    """Give a missing time that of the message before it. In a batch with none, all have arrived just now.

    Were the gaps in last year's table taken for today, they would age all the rest away.

    >>> fill_missing_times(np.array([np.nan, 5, np.nan, 9])).tolist()
    [5.0, 5.0, 5.0, 9.0]
    """
    known = ~np.isnan(times)
    if not known.any():
        return np.full(len(times), time.time())
    nearest: Floats = times[known][np.maximum(known.cumsum() - 1, 0)]
    return nearest


def _time_of(given: Any, index: int) -> float:
    value = given.item() if isinstance(given, np.generic) else given
    try:
        return np.nan if is_missing(value) else seconds_of(value)
    except TypeError, ValueError, OverflowError:
        raise InputError(
            f"the timestamp of message {index} is not a finite number, a datetime or ISO 8601"
        ) from None


def label_events(
    messages: CheckedMessages,
    weights: Floats,
    ids: Any,
    timestamps: Any,
    automatic: Any,
    places: Any,
    ageing: bool,
) -> LabelEvents:
    """The class is still to be set. With `ageing`, every event gets a time to age from."""
    size = len(messages)
    event_keys, event_fields = np.zeros((size, 3), np.int64), np.zeros((size, 5))
    if ids is not None:
        event_keys[:, ID] = id_hashes(column(ids, "ids", size))
    event_keys[:, CONTENT] = messages.content_hashes()
    event_keys[:, PLACE] = NOWHERE
    if places is not None:
        try:
            pairs = np.fromiter(chain.from_iterable(column(places, "places", size)), np.int64, 2 * size)
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"places must be (partition, offset) pairs: {error}") from None
        event_keys[:, PLACE] = (pairs[::2] << _OFFSET_BITS) + pairs[1::2]
    event_fields[:, PERSON] = 1 if automatic is None else _floats(automatic, "automatic flags", size) != 1
    event_fields[:, TIME], event_fields[:, WEIGHT] = times_of(timestamps, size), weights
    if ageing:
        event_fields[:, AGES_FROM] = fill_missing_times(event_fields[:, TIME])
    return LabelEvents(event_keys, event_fields)


def id_hashes(ids: list[Any]) -> Integers:
    """Zero for a missing id, and otherwise odd."""
    try:
        return hashes(list(map(str.encode, ids))) | 1
    except TypeError, UnicodeEncodeError:
        return np.where(list(map(is_missing, ids)), 0, hashes(list(map(_id_bytes, ids))) | 1)


def _id_bytes(name: object) -> bytes:
    # A column of integers with a gap becomes floats in pandas.
    if isinstance(name, float) and name.is_integer():
        name = int(name)
    return name if isinstance(name, bytes) else str(name).encode(errors="surrogatepass")
