"""A model's counts as a matrix, for reading and comparing."""

from typing import Any, NamedTuple

import numpy as np

from stream_nb.arrays import Integers
from stream_nb.kernels.cells import DAMPED_ONE, ONE
from stream_nb.settings import Label
from stream_nb.store.counts import Counts
from stream_nb.tokenisers.tokens import readable

# Decoding holds the GIL, so other threads get their turn between pieces.
_NAMES_AT_ONCE = 1 << 13


class TokenCounts(NamedTuple):
    """Row `i` of `counts`, a scipy sparse array, is the token with the hash `keys[i]`. Keys are sorted.

    `names[i]` is its text, or None if it is rare. Columns follow `labels`, which are the model's `classes_`.
    Under the default scoring a message of n tokens adds 1 / sqrt(n) to each; otherwise 1 an occurrence.
    """

    keys: Integers
    names: list[str | None]
    labels: list[Label]
    counts: Any


def token_counts(counts: Counts, labels: list[Label], order: Integers, rare: bool) -> TokenCounts:
    table = counts.table
    named, spelling = table.current_names()
    keys = np.sort(table.read_all()[0] if rare else named)
    names = np.full(len(keys), None, object)
    ends, rows = (
        np.flatnonzero(np.frombuffer(spelling, np.uint8) == ord("\n")) + 1,
        np.searchsorted(keys, named),
    )
    for first in range(0, len(named), _NAMES_AT_ONCE):
        part = slice(first, first + _NAMES_AT_ONCE)
        names[rows[part]] = readable(spelling[ends[first - 1] if first else 0 : ends[part][-1]])
    unit = (DAMPED_ONE if counts.calibrated else ONE) * counts.growth()
    matrix = table.read(keys).matrix(len(table.classes))[:, order] / unit
    return TokenCounts(keys, names.tolist(), labels, matrix.sorted_indices())
