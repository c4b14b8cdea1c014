"""Faults of a test that make its figures mislead. `overlap` finds one more."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import Literal

import msgspec

from stream_nb.evaluation.trials import Example
from stream_nb.settings import Label

_SHOWN_LABELS = 5


class Caution(msgspec.Struct, frozen=True):
    """A warning. The kind `other` is a remark on the files or settings, and no flaw of the test."""

    kind: Literal["sorted", "unknown_labels", "one_class", "training_data", "other"]
    message: str

    @property
    def is_flaw(self) -> bool:
        return self.kind != "other"


def one_class(label: Label) -> Caution:
    return Caution(
        "one_class",
        f"every scored message has the label {label!r}, so nothing shows how often others are taken for "
        "it: add messages of another class",
    )


def unknown_labels(labels: Collection[Label]) -> Caution:
    names = ", ".join(sorted(map(repr, labels))[:_SHOWN_LABELS])
    more = f" and {len(labels) - _SHOWN_LABELS:,} more" if len(labels) > _SHOWN_LABELS else ""
    return Caution(
        "unknown_labels",
        f"the model has never learned these labels of the test, so they are all errors: {names}{more}",
    )


class LabelOrder:
    """Tells whether a stream is sorted by label. A log's bursts of alerts do not make it so."""

    def __init__(self) -> None:
        self._messages: Counter[Label] = Counter()
        # The sum of the places in the stream of each label's messages.
        self._places: Counter[Label] = Counter()
        self._runs = 0

    def watch(self, examples: Iterable[Example]) -> Iterator[Example]:
        previous = None
        for place, example in enumerate(examples):
            self._messages[example.label] += 1
            self._places[example.label] += place
            self._runs += example.label != previous
            previous = example.label
            yield example

    def caution(self) -> Caution | None:
        if 1 < self._runs == len(self._messages) < self._messages.total():
            how = "sorted"
        elif self._is_nearly_sorted():
            how = "mostly sorted"
        else:
            return None
        return Caution("sorted", f"the messages are {how} by label, which no real stream is: add --shuffle")

    def _is_nearly_sorted(self) -> bool:
        sizes, total = self._messages, self._messages.total()
        runs_if_mixed = total - sum(size**2 for size in sizes.values()) / total
        if runs_if_mixed < 20:
            return False
        # A few sorted files, one after another.
        if self._runs <= min(4 * len(sizes), runs_if_mixed / 10):
            return True
        # One with strays: the labels' mean places lie nearly as far apart as sorting puts them.
        middle = (total - 1) / 2
        spread = sum(size * (self._places[label] / size - middle) ** 2 for label, size in sizes.items())
        spread_if_sorted = (total**3 - sum(size**3 for size in sizes.values())) / 12
        return spread > 0.8 * spread_if_sorted
