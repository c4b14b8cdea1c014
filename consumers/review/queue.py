"""Recent messages that are worth a person's label. They are held in bounded memory, and never on disk."""

import threading
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
from xxhash import xxh3_128_hexdigest

from consumers.events.decoding import InputEvent
from consumers.transports.interface import Record, Source
from consumers.worker.labelling import Submission
from stream_nb.arrays import Flags, Floats
from stream_nb.inputs.messages import written_out
from stream_nb.results import Verdicts

if TYPE_CHECKING:
    from stream_nb import StreamNB

MAX_MESSAGES = 1000
MAX_BYTES = 32 << 20
# One in so many of those shown is picked at random, to find the mistakes that the model is sure of.
RANDOM_EVERY = 5
# As many are unusual ones: `unsure` whatever their probability. They have a turn of their own, because by
# margin a busy stream would never reach them, and in first place they would crowd out the close calls.
_UNUSUAL_TURN = 2

_MAX_MESSAGE_BYTES = 2 << 20
_RANDOM_KEPT = _UNUSUAL_KEPT = 50
_MAX_PINNED = 1000
# Taking only one in so many of a batch keeps the cost to the stream small.
_TAKEN_EVERY = 100
_ANSWERS_REMEMBERED = 10_000


@dataclass(slots=True)
class Candidate:
    key: str
    event: InputEvent
    source: Source | None
    size: int
    # The lead of the best label over the next, when it was last scored.
    margin: float
    unusual: bool
    # Set when it is first labelled here: submitting this restores its earlier label, or retracts the new one.
    undo: Submission | None = None


def are_unusual(verdicts: Verdicts) -> Flags:
    if not verdicts.ready or verdicts.eligible is None:
        return np.zeros(len(verdicts.best), np.bool_)
    return ~verdicts.eligible


def margins(verdicts: Verdicts) -> Floats:
    """That of an unusual message is halved, which puts it ahead of those that the model is sure of."""
    if not verdicts.ready:
        return np.zeros(len(verdicts.best))
    top = np.partition(verdicts.probabilities, -2, axis=1)
    lead: Floats = (top[:, -1] - top[:, -2]) / (1 + are_unusual(verdicts))
    return lead


class ReviewQueue:
    """Safe from any thread. Messages with the same content are one candidate."""

    def __init__(self, seed: int | None = None) -> None:
        self._lock, self._generator = threading.Lock(), np.random.default_rng(seed)
        # Oldest first.
        self._held: dict[str, Candidate] = {}
        self._bytes = 0
        self._random: deque[str] = deque(maxlen=_RANDOM_KEPT)
        self._answered: dict[str, None] = {}
        self._pinned: dict[str, Candidate] = {}
        self._turn = 0
        # How many may be taken beyond a batch's share: a full queue at the start, then one for each answer.
        self._credit = MAX_MESSAGES
        self._scored_by: str | None = None

    def __len__(self) -> int:
        return len(self._held)

    def offer(
        self, events: Sequence[InputEvent], records: Sequence[Record] | None, verdicts: Verdicts
    ) -> None:
        """Keep a scored batch's least certain messages, some unusual ones, and some at random."""
        if not events:
            return
        lead, unusual = margins(verdicts), are_unusual(verdicts)
        with self._lock:
            share = len(events) // _TAKEN_EVERY + 1
            wanted = min(share + self._credit, len(events))
            self._credit -= wanted - share
            shuffled = self._generator.permutation(len(events))
            doubtful = shuffled[np.argsort(lead[shuffled], kind="stable")[:wanted]]
            at_random = shuffled[: min(wanted // RANDOM_EVERY + 1, _RANDOM_KEPT)].tolist()
            odd = shuffled[unusual[shuffled]][: wanted // RANDOM_EVERY + 1]
            for index in dict.fromkeys([*at_random, *doubtful.tolist(), *odd.tolist()]):
                source = records[index].source if records else None
                key = self._hold(events[index], source, float(lead[index]), bool(unusual[index]))
                if key and index in at_random:
                    self._random.append(key)
            if len(self._held) > MAX_MESSAGES or self._bytes > MAX_BYTES:
                self._prune()

    def _hold(self, event: InputEvent, source: Source | None, margin: float, unusual: bool) -> str | None:
        text = written_out(event.text)
        size = len(text) + len(str(event.id))
        if not text or size > _MAX_MESSAGE_BYTES:
            return None
        data = text.encode() if isinstance(text, str) else text
        key = xxh3_128_hexdigest(data)
        if key in self._answered or key in self._held:
            return None
        size += len(data) - len(text)
        # A new event, without the carried fields.
        self._held[key] = Candidate(key, InputEvent(event.text, event.id), source, size, margin, unusual)
        self._bytes += size
        return key

    def _prune(self) -> None:
        """Drop the very oldest, so that the queue stays recent, and then the most certain."""
        for candidate in list(islice(self._held.values(), len(self._held) // 100 + 1)):
            self._drop(candidate)
        unusual = [each.key for each in self._held.values() if each.unusual]
        kept = {*self._random, *unusual[-_UNUSUAL_KEPT:]}
        ranked = sorted(self._held.values(), key=lambda each: (each.key in kept, -each.margin))
        for candidate in ranked:
            if len(self._held) <= 0.9 * MAX_MESSAGES and self._bytes <= 0.9 * MAX_BYTES:
                break
            self._drop(candidate)

    def _drop(self, candidate: Candidate) -> None:
        if held := self._held.pop(candidate.key, None):
            self._bytes -= held.size

    def rescore(self, model: StreamNB) -> None:
        """Let what the model has learned since they arrived reorder the messages."""
        with self._lock:
            held = list(self._held.values())
        if held and (version := model.version) != self._scored_by:
            verdicts = model.verdicts([candidate.event.text for candidate in held], brief=True)
            rows = zip(held, margins(verdicts).tolist(), are_unusual(verdicts).tolist(), strict=True)
            for candidate, margin, unusual in rows:
                candidate.margin, candidate.unusual = margin, unusual
            self._scored_by = version

    def first(self, count: int) -> list[tuple[Candidate, bool]]:
        """Return the next to be labelled, and for each whether it was picked at random."""
        with self._lock:
            doubtful = iter(sorted(self._held.values(), key=lambda each: each.margin))
            at_random = iter([self._held[key] for key in self._random if key in self._held])
            unusual = iter([each for each in self._held.values() if each.unusual])
            turns = range(self._turn + 1, self._turn + 1 + count)
        chosen: dict[str, tuple[Candidate, bool]] = {}
        own_turns = {0: at_random, _UNUSUAL_TURN: unusual}
        for turn in turns:
            for pool in own_turns.get(turn % RANDOM_EVERY, doubtful), doubtful:
                if candidate := next((each for each in pool if each.key not in chosen), None):
                    chosen[candidate.key] = (candidate, pool is at_random)
                    break
        return list(chosen.values())

    def pin(self, candidates: Sequence[Candidate]) -> None:
        """Keep messages that a person is looking at, or may undo, within reach of `find` despite pruning."""
        with self._lock:
            for candidate in candidates:
                self._pinned.pop(candidate.key, None)
                self._pinned[candidate.key] = candidate
            while (
                len(self._pinned) > _MAX_PINNED
                or sum(each.size for each in self._pinned.values()) > MAX_BYTES
            ):
                del self._pinned[next(iter(self._pinned))]

    def find(self, key: str) -> Candidate | None:
        with self._lock:
            return self._held.get(key) or self._pinned.get(key)

    def answer(self, candidate: Candidate) -> None:
        """Take out a message that was labelled or skipped. It does not return if it arrives again."""
        with self._lock:
            self._drop(candidate)
            self._turn += 1
            self._credit = min(self._credit + 1, MAX_MESSAGES)
            self._answered[candidate.key] = None
            if len(self._answered) > _ANSWERS_REMEMBERED:
                del self._answered[next(iter(self._answered))]

    def put_back(self, candidate: Candidate) -> None:
        with self._lock:
            self._answered.pop(candidate.key, None)
            self._drop(candidate)
            self._held[candidate.key] = candidate
            self._bytes += candidate.size
