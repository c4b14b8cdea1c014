"""Find out whether messages can be taken back, before any count changes."""

import numpy as np

from stream_nb.arrays import Floats, Integers
from stream_nb.errors import InputError
from stream_nb.kernels.cells import EXAMPLES, MASS, TOTAL
from stream_nb.scoring.likelihood import Likelihood
from stream_nb.store.counts import Counts
from stream_nb.store.table import UNLIMITED, CountTable
from stream_nb.tokenisers.tokens import Tokens


def check_learned(
    counts: Counts, likelihood: Likelihood, pieces: list[Tokens], class_ids: Integers, weights: Floats
) -> None:
    """Count the messages on their own, and refuse them unless the model has at least that much."""
    table, ageing, class_count = counts.table, counts.clock is not None, len(counts.classes.labels)
    alone, done = CountTable(UNLIMITED, UNLIMITED), 0
    alone.add_classes(class_count)
    for tokens in pieces:
        span = slice(done, done := done + len(tokens))
        alone.add(tokens, class_ids[span], weights[span], counts.damped)
    # Ageing rounds counts down, and eviction removes them: then less can be known.
    compared = [EXAMPLES] if ageing else [EXAMPLES, MASS, TOTAL]
    short = (alone.class_totals > table.class_totals)[:, compared].any(axis=1)
    short |= alone.tokenless > table.tokenless
    short |= likelihood.lacks_numbers(pieces, class_ids, weights, exact=not ageing)
    lacking = np.flatnonzero(short).tolist()
    if not table.evicted:
        keys, cells = alone.read_all()
        excess = cells.matrix(class_count) - table.read(keys).matrix(class_count)
        lacking += excess.indices[excess.data > (len(class_ids) + 1 if ageing else 0)].tolist()
    if lacking:
        hint = ", at those times" if ageing else ""
        label = counts.classes.labels[lacking[0]]
        raise InputError(f"cannot unlearn: these messages were not all learned as {label!r}{hint}")
