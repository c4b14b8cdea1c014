"""Find out what taking messages back removes, and whether it is there, before any count changes."""

from typing import NamedTuple

import numpy as np

from stream_nb.arrays import Floats, Integers
from stream_nb.errors import InputError
from stream_nb.inputs.label_events import fill_missing_times
from stream_nb.kernels.cells import EXAMPLES, MASS, TOTAL
from stream_nb.scoring.likelihood import Likelihood
from stream_nb.store.ageing import Clock
from stream_nb.store.counts import Counts
from stream_nb.store.ledger import Ledger, Row
from stream_nb.store.table import UNLIMITED, CountTable
from stream_nb.tokenisers.tokens import Tokens

# What is left of a weight after parts of it were subtracted is rounding if it is below this share of a part.
_ROUNDING = 1e-9


class Removal(NamedTuple):
    """For each message: the weight to take away, the weight to add again, and the time that both age from."""

    taken: Floats
    restored: Floats
    ages_from: Floats
    left_in_ledger: dict[int, float]


def plan_removal(
    ledger: Ledger,
    clock: Clock | None,
    contents: Integers,
    class_ids: Integers,
    weights: Floats | None,
    times: Floats,
) -> Removal:
    """A message that the ledger knows goes as it was learned. Any other goes as the caller describes it."""
    taken = np.ones(len(times)) if weights is None else weights.copy()
    restored, left = np.zeros(len(times)), dict[int, float]()
    ages_from = clock.peek(fill_missing_times(times))[0] if clock else times.copy()
    known, taken_by = ledger.rows_by_message(contents), dict[int, int]()
    for index, message in enumerate(zip(contents.tolist(), class_ids.tolist(), strict=True)):
        rows, weight = known.get(message, []), taken[index]
        if not weight or (at := _best_row(rows, weight, times[index] if clock else np.nan)) is None:
            continue
        row = rows.pop(at)
        if weights is None and row.has_id:
            weight = row.weight
        rest = left[row.number] = row.weight - weight if row.weight - weight > weight * _ROUNDING else 0.0
        if rest:
            rows.append(row._replace(weight=rest))
        if (first := taken_by.setdefault(row.number, index)) == index:
            taken[index], ages_from[index] = row.weight, row.ages_from
        else:
            taken[index] = 0
        restored[first] = rest
    return Removal(taken, restored, ages_from, left)


def _best_row(rows: list[Row], weight: float, time: float) -> int | None:
    """The latest of this very weight, or else the latest that fits."""
    fitting = None
    for at in reversed(range(len(rows))):
        row = rows[at]
        if row.has_id or not (abs(row.time - time) > 0 or row.weight < weight * (1 - _ROUNDING)):
            if row.weight == weight:
                return at
            fitting = at if fitting is None else fitting
    return fitting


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
