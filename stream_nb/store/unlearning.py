"""Find out whether messages can be taken back, before any count changes."""

from typing import TYPE_CHECKING

import numpy as np

from stream_nb.arrays import Floats, Integers
from stream_nb.errors import InputError
from stream_nb.inputs.batches import Batch
from stream_nb.kernels.cells import EXAMPLES, MASS, TOTAL
from stream_nb.scoring.numeric.gaussians import numbers_of
from stream_nb.store.table import CountTable

if TYPE_CHECKING:
    from stream_nb.store.counts import Counts


def check_learned(counts: "Counts", batch: Batch, numbers: Integers, weights: Floats) -> None:
    """Count the messages on their own, and refuse them unless the model has at least that much."""
    table, ageing = counts.table, counts.clock is not None
    alone, done, values = CountTable(2**60, 2**60), 0, []
    alone.add_classes(len(counts.classes.labels))
    for tokens in batch.tokens():
        span = slice(done, done := done + len(tokens))
        alone.add(tokens, numbers[span], weights[span], counts.calibrated)
        if counts.gaussians:
            values.append(numbers_of(tokens))
    # Ageing rounds counts down, and eviction removes them: then less can be known.
    tallies = [EXAMPLES] if ageing else [EXAMPLES, MASS, TOTAL]
    short = (alone.classes > table.classes)[:, tallies].any(axis=1)
    if counts.gaussians:
        short |= counts.gaussians.lacks(np.concatenate(values), numbers, weights, exact=not ageing)
    lacking = np.flatnonzero(short).tolist()
    if not table.evicted:
        keys, cells = alone.read_all()
        excess = cells.matrix(len(alone.classes)) - table.read(keys).matrix(len(alone.classes))
        lacking += excess.indices[excess.data > (len(batch) + 1 if ageing else 0)].tolist()
    if lacking:
        hint = ", at those times" if ageing else ""
        label = counts.classes.labels[lacking[0]]
        raise InputError(f"cannot unlearn: these messages were not all learned as {label!r}{hint}")
