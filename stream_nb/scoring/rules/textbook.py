"""The multinomial and complement rules, and the arithmetic that they share with Bernoulli's."""

from typing import NamedTuple

import numpy as np

from stream_nb.arrays import Flags, Floats, Integers
from stream_nb.kernels.cells import CLASS_BITS, CLASS_MASK, MASS, ONE, TOTAL
from stream_nb.scoring.rules.interface import Rule
from stream_nb.tokenisers.tokens import Tokens


class Lookup(NamedTuple):
    """What the table holds for some tokens, in messages or occurrences as of now."""

    vocabulary: int
    # For each class: its messages, and the sum of its counts.
    mass: Floats
    totals: Floats
    # For each count that is not zero: the index of its token, its class, and the count.
    tokens: Integers
    class_ids: Integers
    counts: Floats


class Terms(NamedTuple):
    """A rule as a sum, in which only counts that are not zero need to be read."""

    # For each class: what a token says that the class never had.
    unseen: Floats
    # For each count of the lookup: how much more its token says.
    gain: Floats
    # For each class: what a message with no tokens gets.
    base: Floats | float = 0.0


class TextbookRule(Rule):
    def terms(self, found: Lookup) -> Terms:
        raise NotImplementedError

    def score(self, tokens: Tokens) -> tuple[Floats, Flags]:
        table, columns, size = self._counts.table, self._counts.columns, len(tokens)
        class_count, unit = len(table.class_totals), ONE * self._counts.current_weight()
        if not (vocabulary := columns or table.tokens):
            return np.zeros((size, class_count)), np.zeros(size, np.bool_)

        _, widths, cells = table.read(tokens.keys)
        token, class_ids = np.repeat(np.arange(len(tokens.keys)), widths), cells & CLASS_MASK
        mass, totals = table.class_totals[:, MASS] / unit, table.class_totals[:, TOTAL] / unit
        unseen, gain, base = self.terms(
            Lookup(vocabulary, mass, totals, token, class_ids, (cells >> CLASS_BITS) / unit)
        )

        message = np.repeat(np.arange(size), np.diff(tokens.bounds))
        repeats = tokens.repeats if len(tokens.repeats) else np.ones(len(tokens.keys))
        # A matrix's columns are all in the vocabulary, seen or not. An unseen word is not.
        repeats = repeats * ((widths > 0) | bool(columns))
        gains = np.bincount(
            message[token] * class_count + class_ids, gain * repeats[token], size * class_count
        )
        scores = (
            gains.reshape(size, class_count) + np.outer(np.bincount(message, repeats, size), unseen) + base
        )
        return scores, np.bincount(message, widths, size) > 0


class Multinomial(TextbookRule):
    repeats = True

    def terms(self, found: Lookup) -> Terms:
        alpha = self._alpha
        return Terms(
            np.log(alpha / (found.totals + alpha * found.vocabulary)), np.log1p(found.counts / alpha)
        )


class Complement(TextbookRule):
    repeats = True
    learns_priors = False

    def terms(self, found: Lookup) -> Terms:
        alpha, everywhere = self._alpha, np.bincount(found.tokens, found.counts)[found.tokens]
        return Terms(
            np.log(found.totals.sum() - found.totals + alpha * found.vocabulary),
            np.log((everywhere + alpha) / (np.maximum(everywhere - found.counts, 0) + alpha)),
        )
