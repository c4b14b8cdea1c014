"""What a caller says about a batch of labels besides the labels, checked and laid out for the ledger."""

from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from stream_nb.arrays import Floats, Integers
from stream_nb.errors import InputError
from stream_nb.inputs.attribute_values import is_missing
from stream_nb.inputs.batches import Batch, as_list, hashes
from stream_nb.inputs.timestamps import LATEST_SECONDS, seconds_of
from stream_nb.kernels.ledger import CONTENT, ID, NOWHERE, PERSON, PLACE, TIME, WEIGHT

MAX_WEIGHT = 1e6
_OFFSET_BITS = 47


def column(items: Any, name: str, size: int) -> list[Any]:
    values = as_list(items, name)
    if len(values) != size:
        raise InputError(f"there are {size} messages but {len(values)} {name}")
    return values


def _numbers(items: Any, name: str, size: int) -> Floats:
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
    weights = _numbers(sample_weight, "sample weights", size)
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
            if not (np.abs(times := _numbers(values, "timestamps", size)) > LATEST_SECONDS).any():
                return times
    return np.fromiter(map(_time_of, values, range(size)), np.float64, size)


def _time_of(given: Any, index: int) -> float:
    value = given.item() if isinstance(given, np.generic) else given
    try:
        return np.nan if is_missing(value) else seconds_of(value)
    except (TypeError, ValueError, OverflowError):
        raise InputError(
            f"the timestamp of message {index} is not a finite number, a datetime or ISO 8601"
        ) from None


def ledger_events(
    batch: Batch, weights: Floats, ids: Any, timestamps: Any, automatic: Any, places: Any
) -> tuple[Integers, Floats]:
    """Return marks and facts as `kernels.ledger` has them, with class and age still to be set."""
    size = len(batch)
    marks, facts = np.zeros((size, 3), np.int64), np.zeros((size, 5))
    if ids is not None:
        marks[:, ID], marks[:, CONTENT] = _id_hashes(column(ids, "ids", size)), batch.contents()
    marks[:, PLACE] = NOWHERE
    if places is not None:
        try:
            pairs = np.fromiter(chain.from_iterable(column(places, "places", size)), np.int64, 2 * size)
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"places must be (partition, offset) pairs: {error}") from None
        marks[:, PLACE] = (pairs[::2] << _OFFSET_BITS) + pairs[1::2]
    facts[:, PERSON] = 1 if automatic is None else _numbers(automatic, "automatic flags", size) != 1
    facts[:, TIME], facts[:, WEIGHT] = times_of(timestamps, size), weights
    return marks, facts


def _id_hashes(ids: list[Any]) -> Integers:
    try:
        return hashes(list(map(str.encode, ids))) | 1
    except (TypeError, UnicodeEncodeError):
        return np.where(list(map(is_missing, ids)), 0, hashes(list(map(_id_bytes, ids))) | 1)


def _id_bytes(name: object) -> bytes:
    # A column of integers with a gap becomes floats in pandas.
    if isinstance(name, float) and name.is_integer():
        name = int(name)
    return name if isinstance(name, bytes) else str(name).encode(errors="surrogatepass")
