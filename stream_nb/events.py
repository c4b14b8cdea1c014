"""What a caller says about a batch of labels besides the labels, checked and laid out for the ledger."""

from itertools import chain
from typing import Any

import numpy as np

from stream_nb.arrays import Floats, Integers
from stream_nb.batches import Batch, as_list, hashes
from stream_nb.errors import InputError
from stream_nb.kernels.settling import CONTENT, ID, NOWHERE, PERSON, PLACE, TIME, WEIGHT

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
    times = _numbers(timestamps, "timestamps", size)
    return np.where(np.isfinite(times), times, np.nan)


def ledger_events(
    batch: Batch, weights: Floats, ids: Any, timestamps: Any, automatic: Any, places: Any
) -> tuple[Integers, Floats]:
    """Return marks and facts as `kernels.settling` has them, with class and age still to be set."""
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
        names = [
            name if isinstance(name, bytes) else str(name).encode(errors="surrogatepass") for name in ids
        ]
        # NaN is how a data frame says None.
        return np.where([name is None or name != name for name in ids], 0, hashes(names) | 1)
