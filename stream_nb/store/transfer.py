"""Counts as arrays, and arrays into counts: how a model is saved, loaded, merged and resized."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_nb.errors import SettingsError
from stream_nb.kernels.cells import EVICTED, LARGEST
from stream_nb.settings import Label, Settings
from stream_nb.store.ageing import Clock
from stream_nb.store.counts import Counts
from stream_nb.store.table import Cells


def arrays_of(counts: Counts) -> dict[str, NDArray[Any]]:
    """A copy of it all, which does not depend on how the table is laid out."""
    keys, cells = counts.table.read_all()
    named, spelling = counts.table.current_names()
    return {
        "keys": keys,
        **cells._asdict(),
        "classes": counts.table.classes.copy(),
        "totals": np.array([counts.columns, counts.table.evicted, counts.table.tally[LARGEST]], np.int64),
        "names.keys": named,
        "names.text": np.frombuffer(spelling, np.uint8),
        **({"clock": counts.clock.state.copy()} if counts.clock else {}),
        **(counts.gaussians.arrays() if counts.gaussians else {}),
        **counts.ledger.arrays(),
        **counts.calibration.arrays(),
    }


def absorb(counts: Counts, labels: list[Label], arrays: Mapping[str, NDArray[Any]]) -> None:
    """Add what `arrays` gave in another model. An empty model becomes that model."""
    if not labels:
        counts.ledger.absorb(arrays, np.empty(0, np.int64))
        return
    if (joined := len({*labels, *counts.classes.labels})) > counts.settings.max_classes:
        raise SettingsError(f"{joined} classes are more than max_classes = {counts.settings.max_classes}")
    was_empty, (columns, evicted, largest) = not counts.classes.labels, arrays["totals"].tolist()
    numbers, halvings, table = counts.number(labels, columns), 0, counts.table
    if counts.clock:
        theirs = Clock(counts.clock.half_life, arrays["clock"])
        if counts.clock.is_behind(theirs):
            counts.set_clock(theirs)
        halvings = theirs.halvings_to(counts.clock)
    table.classes[numbers] += arrays["classes"] >> np.array([0, halvings, halvings])
    table.absorb(arrays["keys"], Cells(*(arrays[name] for name in Cells._fields)), numbers, halvings)
    table.add_names(arrays["names.keys"], arrays["names.text"].tobytes())
    table.tally[EVICTED] += evicted
    table.tally[LARGEST] = max(table.tally[LARGEST], -(-largest >> halvings))
    counts.ledger.absorb(arrays, numbers)
    counts.absences = None
    if counts.gaussians:
        counts.gaussians.absorb(arrays, numbers, halvings)
    counts.calibration.absorb(arrays, numbers, halvings)
    counts.calibration.pace += arrays["pace"]
    if was_empty:
        counts.calibration.fitted = arrays["fitted"].copy()
    else:
        counts.refit()
    counts.class_changes += 1


def under(counts: Counts, settings: Settings) -> Counts:
    """Return the counts under other adjustable settings. The object passed is not to be used again."""
    if len(counts.classes.labels) > settings.max_classes:
        raise SettingsError(f"max_classes is too low: the model has {len(counts.classes.labels)} classes")
    before = counts.settings
    if settings.max_memory != before.max_memory:
        old, counts = counts, Counts(settings)
        absorb(counts, old.classes.labels, arrays_of(old))
    counts.settings = settings
    if settings.min_examples != before.min_examples:
        counts.refit()
    return counts
