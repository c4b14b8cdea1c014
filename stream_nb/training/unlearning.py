"""Find out whether messages can be taken back, before any count changes."""

import numpy as np

from stream_nb.arrays import Flags, Floats, Integers
from stream_nb.errors import InputError
from stream_nb.kernels.cells import EXAMPLES, MASS, TOTAL
from stream_nb.scoring.likelihood import Likelihood
from stream_nb.store.counts import Counts
from stream_nb.store.table import UNLIMITED, CountTable
from stream_nb.tokenisers.tokens import Tokens


def _counted_alone(counts: Counts, pieces: list[Tokens], class_ids: Integers, weights: Floats) -> CountTable:
    alone, done = CountTable(UNLIMITED, UNLIMITED), 0
    alone.add_classes(len(counts.classes.labels))
    for tokens in pieces:
        span = slice(done, done := done + len(tokens))
        alone.add(tokens, class_ids[span], weights[span], counts.damped)
    return alone


def check_learned(
    counts: Counts,
    likelihood: Likelihood,
    pieces: list[Tokens],
    class_ids: Integers,
    weights: Floats,
    in_ledger: Flags,
) -> None:
    """Count the messages on their own, and refuse them unless the model has at least that much.

    A message that is `in_ledger` was learned, if perhaps by a release that read other tokens in it. So a
    shortfall counts only where it touches one of the others.
    """
    if in_ledger.all():
        return
    table, ageing, class_count = counts.table, counts.clock is not None, len(counts.classes.labels)
    alone = unproven = _counted_alone(counts, pieces, class_ids, weights)
    if in_ledger.any():
        unproven = _counted_alone(counts, pieces, class_ids, np.where(in_ledger, 0, weights))
    # Ageing rounds counts down, and eviction removes them: then less can be known.
    compared = [EXAMPLES] if ageing else [EXAMPLES, MASS, TOTAL]
    short = ((alone.class_totals > table.class_totals) & (unproven.class_totals > 0))[:, compared].any(axis=1)
    short |= alone.tokenless > table.tokenless
    short |= likelihood.lacks_numbers(pieces, class_ids, weights, exact=not ageing)
    lacking = np.flatnonzero(short).tolist()
    if not table.evicted:
        keys, _ = unproven.read_all()
        excess = alone.read(keys).matrix(class_count) - table.read(keys).matrix(class_count)
        excess = excess.multiply(unproven.read(keys).matrix(class_count) > 0)
        lacking += excess.indices[excess.data > (len(class_ids) + 1 if ageing else 0)].tolist()
    if lacking:
        hint = ", at those times" if ageing else ""
        label = counts.classes.labels[lacking[0]]
        raise InputError(f"cannot unlearn: these messages were not all learned as {label!r}{hint}")
