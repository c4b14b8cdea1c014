"""Tell a test on the training data from the repeats that any stream has, in bounded memory."""

import hashlib
import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from stream_nb.arrays import Integers
from stream_nb.evaluation.flaws import Caution
from stream_nb.kernels.ledger import CLASS, CONTENT, RETRACTED
from stream_nb.state import ModelState

# Distinct messages held. Past it, only those are whose hash ends in enough zero bits.
MAX_HASHES = 100_000
_LARGE_OVERLAP = 0.15
_STANDARD_ERRORS = 4
# Most comments and mails come only once. Most log lines, without their times, do not.
_MOSTLY_UNIQUE = 0.8
# Where a job ran twice in a public log, it gave an unbroken stretch of 10% of the test, and 69% in all.
_LONG_STRETCH, _NEARLY_ALL = 0.25, 0.9


class Overlap:
    """Takes the content hashes of all that was learned, and then of the test."""

    def __init__(self) -> None:
        self._times_learned: Counter[int] = Counter()
        self._mask = 0
        # Of the messages that were learned once, those that the test has.
        self._met_again: set[int] = set()
        self._tested = self._tested_known = 0
        # Known messages in a row.
        self._stretch = self._longest_stretch = 0
        # The learned hashes minus the tested ones, which is zero if they are the same in any order.
        self._difference = 0

    def learned_by(self, state: ModelState) -> None:
        """A model records only the messages that had an id, as all do that `train` reads."""
        counted = state.arrays["ledger.facts"][:, CLASS] != RETRACTED
        self.learned(state.arrays["ledger.marks"][counted, CONTENT])

    def learned(self, hashes: Integers) -> None:
        self._difference += int(hashes.sum())
        for part in np.split(hashes, range(MAX_HASHES, len(hashes), MAX_HASHES)):
            self._times_learned.update(self._sampled(part))
            while len(self._times_learned) > MAX_HASHES:
                self._mask = self._mask << 1 | 1
                kept = {key: times for key, times in self._times_learned.items() if not key & self._mask}
                self._times_learned = Counter(kept)

    def tested(self, hashes: Integers) -> None:
        self._difference -= int(hashes.sum())
        for key in self._sampled(hashes):
            times = self._times_learned[key]
            self._tested += 1
            self._tested_known += times > 0
            self._stretch = self._stretch + 1 if times else 0
            self._longest_stretch = max(self._longest_stretch, self._stretch)
            if times == 1:
                self._met_again.add(key)

    def caution(self) -> Caution | None:
        if not self._tested_known:
            return None
        if self._difference % 2**64 == 0:
            return _on_training_data("the test has the same messages that the model learned")
        frequencies = Counter(self._times_learned.values())
        if self._exceeds_chance(frequencies) and not self._may_be_a_log(frequencies):
            known = self._tested_known / self._tested
            return _on_training_data(f"the model had already learned {known:.0%} of the test's messages")
        return None

    def _sampled(self, hashes: Integers) -> list[int]:
        keys: list[int] = hashes[hashes & self._mask == 0].tolist()
        return keys

    def _exceeds_chance(self, frequencies: Counter[int]) -> bool:
        """A log's common lines are in any test of it, so only messages that were learned once are evidence.

        Those learned twice say how often such a message comes again by itself (the Good-Turing estimate).
        """
        scale = self._tested / self._times_learned.total()
        natural, if_all_copied = 2 * frequencies[2] * scale, frequencies[1] * scale
        noise = math.sqrt(1 + natural * (1 + 2 * scale))
        return len(self._met_again) - natural > max(_STANDARD_ERRORS * noise, _LARGE_OVERLAP * if_all_copied)

    def _may_be_a_log(self, frequencies: Counter[int]) -> bool:
        """A job that runs again writes its rare lines again, but with new ones in between."""
        return (
            frequencies[1] < _MOSTLY_UNIQUE * self._times_learned.total()
            and self._longest_stretch < _LONG_STRETCH * self._tested
            and self._tested_known < _NEARLY_ALL * self._tested
        )


def copied_files(learned: Sequence[str], scored: Sequence[str], *, learns: bool) -> Caution | None:
    """Find scored files that were learned before. `Overlap` misses one of several if all its lines repeat.

    With `learns`, each scored file is learned before the next.
    """
    names = [*learned, *scored]
    sizes = [path.stat().st_size if path.is_file() else 0 for path in map(Path, names)]
    of_size, originals, copies = Counter(sizes), dict[bytes, str](), []
    for number, (name, size) in enumerate(zip(names, sizes, strict=True)):
        if size and of_size[size] > 1:
            with Path(name).open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").digest()
            is_scored = number >= len(learned)
            if is_scored and digest in originals:
                copies.append((size, name, originals[digest]))
            elif learns or not is_scored:
                originals.setdefault(digest, name)
    # Where each file is one mail, a few are alike by nature.
    if sum(size for size, _, _ in copies) <= _LARGE_OVERLAP * sum(sizes[len(learned) :]):
        return None
    _, name, original = max(copies)
    copy = f"{name} is" if name == original else f"{name} is a copy of {original},"
    return _on_training_data(f"{copy} a file that the model had already learned")


def _on_training_data(evidence: str) -> Caution:
    return Caution(
        "training_data",
        f"{evidence}, and a test on the training data looks better than new messages will: "
        "test on messages that were kept out of training",
    )
