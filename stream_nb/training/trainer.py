"""Apply labels to the ledger, the counts and the scoring rule, so that the three always agree."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise
from typing import Any, Self

import numpy as np

from stream_nb.arrays import Flags, Floats, Integers
from stream_nb.errors import InputError, SettingsError
from stream_nb.inputs.batches import TokenisedBatch
from stream_nb.inputs.label_events import LabelEvents
from stream_nb.kernels.ledger import AGES_FROM, CLASS, ID, WEIGHT
from stream_nb.results import Usage
from stream_nb.scoring.likelihood import Likelihood
from stream_nb.scoring.rules import RULES
from stream_nb.settings import (
    Label,
    Settings,
    check_settings,
    require_same,
    settings_from_header,
    settings_to_header,
)
from stream_nb.state import Header, ModelState, Progress
from stream_nb.store.ageing import Clock
from stream_nb.store.counts import Counts
from stream_nb.store.ledger import Ledger, anonymous_ids
from stream_nb.store.overlap import refuse_shared_messages
from stream_nb.store.table import CountTable
from stream_nb.tokenisers.kinds import TokenScheme, new_channels
from stream_nb.tokenisers.tokens import Tokens
from stream_nb.training.removal import RemovalPlanner
from stream_nb.training.schedule import RefitSchedule
from stream_nb.training.unlearning import check_learned

# How `max_memory` is shared out.
_TABLE, _LEDGER, _SAMPLE, _TOKEN_TEXT = 0.62, 0.22, 0.1, 0.06
# Working memory while a token, or a message, is learned.
_KEY_BYTES, _MESSAGE_BYTES = 64, 256


class Trainer:
    """The only writer of `counts` and `likelihood`. The caller holds the model's lock.

    `channels` are a snapshot's. A new model gets those of its scoring rule.
    """

    def __init__(self, settings: Settings, channels: tuple[str, ...] | None = None) -> None:
        memory, rule = settings.max_memory, RULES[settings.scoring]
        channels = channels or new_channels(settings.kind, rule.channels(settings.kind))
        scheme = TokenScheme(settings.kind, channels, rule.repeats, settings.categorical, settings.numeric)
        table = CountTable(int(memory * _TABLE), int(memory * _TOKEN_TEXT))
        # Numeric fields have a sample too.
        sample_budget = int(memory * _SAMPLE) // (1 + bool(settings.numeric))
        self.settings = settings
        self.counts = Counts(scheme, table, settings.half_life, rule.damped)
        self.likelihood = Likelihood(
            rule(self.counts, settings.smoothing, settings.min_examples, sample_budget)
        )
        self._ledger, self._schedule = Ledger(int(memory * _LEDGER)), RefitSchedule()

    @property
    def changes(self) -> int:
        return self._schedule.changes

    def add_classes(self, first: TokenisedBatch, labels: list[Any], events: LabelEvents | None) -> None:
        """Raise `InputError` now for any label of a call, so that none of its later portions is refused."""
        self._class_ids(labels, first.scheme, first.columns, events and events.may_retract())

    def learn(self, batch: TokenisedBatch, labels: list[Any], weights: Floats) -> None:
        """Learn messages that have no id and the weight 1, in a model that does not age."""
        self._check_memory(batch)
        self._count(batch.pieces, self._class_ids(labels, batch.scheme, batch.columns), weights)

    def learn_events(self, batch: TokenisedBatch, labels: list[Any], events: LabelEvents) -> None:
        """Learn, move or retract each message, as the ledger decides. Mutates `events`."""
        (keys, fields), counts, cuts = events, self.counts, []
        self._check_memory(batch, self._ledger.growth(len(batch)))
        fields[:, CLASS] = self._class_ids(labels, batch.scheme, batch.columns, events.may_retract())
        if counts.clock:
            times = fields[:, AGES_FROM].copy()
            fields[:, AGES_FROM], nows = counts.clock.peek(times)
            # Counts are halved between two epochs, so each epoch's messages are added on their own.
            cuts = (np.flatnonzero(np.diff(counts.clock.epochs(nows))) + 1).tolist()
        if np.count_nonzero(keys[:, ID]) < len(keys):
            # Only a row can tell `unlearn` of a weight, or that the clock did not follow a message's time.
            unusual = (fields[:, WEIGHT] != 1) | (counts.clock is not None and fields[:, AGES_FROM] != times)
            unusual &= (keys[:, ID] == 0) & (fields[:, WEIGHT] > 0)
            keys[unusual, ID] = anonymous_ids(int(unusual.sum()))
        for first, end in pairwise([0, *cuts, len(batch)]):
            if counts.clock:
                self._set_clock(counts.clock.after(times[first:end]))
            changes = self._ledger.apply(keys[first:end], fields[first:end])
            # A message of no weight is no example.
            rows, class_ids, weights, ages_from = changes[changes[:, 2] != 0].T
            changed = batch.take(rows.astype(np.int64) + first)
            self._count(changed, class_ids.astype(np.int64), self._aged(weights, ages_from))

    def unlearn(
        self, batch: TokenisedBatch, labels: list[Any], weights: Floats | None, times: Floats
    ) -> None:
        counts, contents = self.counts, batch.content_hashes()
        counts.check_form(batch.scheme, batch.columns)
        class_ids, new = counts.classes.ids_of(labels, len(labels) + len(counts.classes.labels))
        if new:
            raise InputError(f"cannot unlearn: nothing was learned as {new[0]!r}")
        copies = RemovalPlanner(self._ledger, counts, contents, class_ids, times).plan(weights)
        rows = np.array([copy.message for copy in copies], np.int64)
        taken, rests, ages_from = (
            np.array([(copy.weight, copy.rest, copy.ages_from) for copy in copies], float).reshape(-1, 3).T
        )
        pieces, class_ids, taken = batch.take(rows), class_ids[rows], self._aged(taken, ages_from)
        in_ledger = np.array([copy.row is not None for copy in copies], np.bool_)
        check_learned(counts, self.likelihood, pieces, class_ids, taken, in_ledger)
        self._check_memory(batch, self._ledger.growth(len(copies)))
        for copy in copies:
            if copy.row is not None:
                self._ledger.reduce(copy.row, copy.rest)
        self._count(pieces, class_ids, -taken)
        kept = np.flatnonzero(rests)
        if rowless := [at for at in kept if copies[at].row is None]:
            self._ledger.record_weights(contents[rows[rowless]], class_ids[rowless], rests[rowless])
        self._count(batch.take(rows[kept]), class_ids[kept], self._aged(rests, ages_from)[kept])

    def label_of(self, id_hash: int, content_hash: int) -> Label | None:
        class_id = self._ledger.class_of(id_hash, content_hash)
        return self.counts.classes.labels[class_id] if class_id >= 0 else None

    def usage(self) -> Usage:
        table = self.counts.table
        memory = table.nbytes + table.text_nbytes + self._ledger.nbytes + self.likelihood.nbytes
        return Usage(table.tokens, table.evicted, len(self._ledger), memory, table.nbytes)

    def state(self, progress: Progress) -> ModelState:
        """Return a copy of all that was learned."""
        counts, parts = self.counts, (self.counts, self._ledger, self.likelihood, self._schedule)
        header = Header(
            settings=settings_to_header(self.settings),
            labels=list(counts.classes.labels),
            examples=counts.examples(),
            tokens=counts.table.tokens,
            progress=progress,
            channels=counts.scheme.channels,
        )
        return ModelState(header, {name: array for part in parts for name, array in part.arrays().items()})

    @classmethod
    def from_state(cls, state: ModelState, settings: Settings) -> Self:
        """Raises `SettingsError` if a fixed setting differs from the stored one."""
        stored = check_settings(settings_from_header(state.header.settings))
        require_same(settings, stored, "the snapshot")
        trainer = cls(settings, state.header.channels)
        trainer._absorb(state)
        if settings.min_examples != stored.min_examples:
            trainer._refit()
        return trainer

    def merge(self, theirs: ModelState) -> None:
        """Add a model that has the same fixed settings. Refuses other channels, and shared messages."""
        if (channels := theirs.header.channels) != self.counts.scheme.channels:
            raise SettingsError(
                f"the other model reads the token channels {list(channels)}, not "
                f"{list(self.counts.scheme.channels)}: train one model on the other's messages instead"
            )
        refuse_shared_messages(self._ledger.arrays(), theirs.arrays)
        _ask_for_memory(3 * (self.usage().memory + sum(array.nbytes for array in theirs.arrays.values())))
        self._absorb(theirs)

    def with_settings(self, settings: Settings) -> Trainer:
        """Return the model under other adjustable settings. This object is not to be used again."""
        before, classes = self.settings, len(self.counts.classes.labels)
        if classes > settings.max_classes:
            raise SettingsError(f"max_classes is too low: the model has {classes} classes")
        if settings.max_memory != before.max_memory:
            return Trainer.from_state(self.state(Progress()), settings)
        self.settings = settings
        if settings.min_examples != before.min_examples:
            self._refit()
        return self

    def _absorb(self, state: ModelState) -> None:
        """Add all that `state` holds. An empty model becomes that model."""
        labels, arrays = state.header.labels, state.arrays
        counts, most = self.counts, self.settings.max_classes
        if not labels:
            self._ledger.absorb(arrays, np.empty(0, np.int64))
            return
        if (joined := len({*labels, *counts.classes.labels})) > most:
            raise SettingsError(f"{joined} classes are more than max_classes = {most}")
        was_empty, halvings = not counts.classes.labels, 0
        class_ids = self._class_ids(labels, counts.scheme, counts.columns_in(arrays))
        if counts.clock and (theirs := counts.clock_in(arrays)):
            if counts.clock.is_behind(theirs):
                self._set_clock(theirs)
            halvings = theirs.halvings_to(counts.clock)
        counts.absorb(arrays, class_ids, halvings)
        self._ledger.absorb(arrays, class_ids)
        self._date_early_rows()
        self.likelihood.absorb(arrays, class_ids, halvings)
        self._schedule.absorb(arrays)
        if not (was_empty and self.likelihood.rule.has_fit(arrays)):
            self._refit()

    def _check_memory(self, batch: TokenisedBatch, more: int = 0) -> None:
        keys = 0
        for tokens in batch.pieces:
            keys += len(tokens.keys)
        _ask_for_memory(
            self.counts.table.growth(keys) + _KEY_BYTES * keys + _MESSAGE_BYTES * batch.size + more
        )

    def _refit(self) -> None:
        self.likelihood.refit(self.settings.min_examples, self.counts.current_weight())

    def _class_ids(
        self, labels: list[Any], scheme: TokenScheme, columns: int, may_retract: Flags | None = None
    ) -> Integers:
        """Adds the classes that are new. It is the last step that can refuse a batch."""
        counts = self.counts
        counts.check_form(scheme, columns)
        class_ids, new = counts.classes.ids_of(labels, self.settings.max_classes, may_retract)
        if new:
            counts.add_classes(new, columns)
            self.likelihood.add_classes(len(new), fields=len(scheme.numeric) or max(-columns, 0))
        return class_ids

    def _aged(self, weights: Floats, ages_from: Floats) -> Floats:
        return weights * self.counts.clock.weights(ages_from) if self.counts.clock else weights.copy()

    def _set_clock(self, later: Clock) -> None:
        starts = self.counts.clock is not None and not self.counts.clock.has_started
        if halvings := self.counts.set_clock(later):
            self.likelihood.halve(halvings)
        if starts:
            self._date_early_rows()

    def _date_early_rows(self) -> None:
        """What was learned before any time was believed has the weight 1, and ages from then on."""
        if (clock := self.counts.clock) and clock.has_started:
            self._ledger.fill_missing_ages(clock.epoch() * clock.half_life)

    def _count(self, pieces: list[Tokens], class_ids: Integers, weights: Floats) -> None:
        """Add the messages. Refit only where the last refit falls due: the lock hides any earlier one."""
        counts, likelihood, done = self.counts, self.likelihood, 0
        due, serials, classes_change = self._schedule.advance(
            counts.table.class_totals, class_ids, weights, self.settings.min_examples
        )
        if due and likelihood.rule.needs_calibration:
            pieces = list(_cut(pieces, due))
        for tokens in pieces:
            span = slice(done, done := done + len(tokens))
            own_ids, own_weights = class_ids[span], weights[span]
            likelihood.before_add(tokens, own_ids, own_weights)
            familiar = counts.add(tokens, own_ids, own_weights)
            likelihood.after_add(tokens, own_ids, own_weights, serials[span], familiar)
            if due and done == due:
                # The rest of the batch must be counted. The last fit serves until the next is due.
                with suppress(MemoryError):
                    self._refit()
        if classes_change:
            counts.note_class_change()


def _ask_for_memory(size: int) -> None:
    """Raise `MemoryError` before a change, and not in the middle of it. Untouched pages cost nothing."""
    if size > 1 << 16:
        np.empty(size, np.uint8)


def _cut(pieces: list[Tokens], at: int) -> Iterable[Tokens]:
    """Yield the same messages, in pieces of which one ends after the first `at`."""
    for tokens in pieces:
        if 0 < at < len(tokens):
            yield from (tokens.part(0, at), tokens.part(at, len(tokens)))
        else:
            yield tokens
        at -= len(tokens)
