"""The three textbook rules. Each reads only the non-zero counts of a message's own tokens."""

import numpy as np

from stream_nb.arrays import Flags, Floats, Integers
from stream_nb.kernels.cells import CLASS_BITS, CLASS_MASK, MASS, ONE, TOTAL
from stream_nb.scoring.bernoulli import Absences
from stream_nb.store.counts import Counts
from stream_nb.store.table import Cells
from stream_nb.tokenisers.tokens import Tokens


class Textbook:
    def __init__(self, counts: Counts) -> None:
        self._counts = counts
        self._all_absent: tuple[int, Floats] = (-1, np.empty(0))
        self._unit = 0.0

    def weigh(self, tokens: Tokens) -> tuple[Floats, Flags]:
        """Return log-likelihoods of shape (messages, classes), and whether each message has a known token."""
        counts, alpha = self._counts, self._counts.alpha
        class_count, unit = len(counts.classes.labels), ONE * counts.growth()
        mass, totals = counts.table.classes[:, MASS] / unit, counts.table.classes[:, TOTAL] / unit
        vocabulary = counts.columns or counts.table.tokens
        if not vocabulary:
            return np.zeros((len(tokens), class_count)), np.zeros(len(tokens), np.bool_)

        cells = counts.table.read(tokens.keys)
        number, count = _split(cells, unit)
        token = np.repeat(np.arange(len(tokens.keys)), cells.widths)
        message = np.repeat(np.arange(len(tokens)), np.diff(tokens.bounds))
        repeats = tokens.repeats if len(tokens.repeats) else np.ones(len(tokens.keys))
        # A matrix's columns are all in the vocabulary, seen or not. An unseen word is not.
        repeats = repeats * ((cells.widths > 0) | bool(counts.columns))

        # Each rule is what a token says to a class that never had it, plus a gain where the class did.
        base = np.zeros(class_count)
        if counts.settings.scoring == "multinomial":
            unseen, gain = np.log(alpha / (totals + alpha * vocabulary)), np.log1p(count / alpha)
        elif counts.settings.scoring == "complement":
            everywhere = np.bincount(token, count)[token]
            unseen = np.log(totals.sum() - totals + alpha * vocabulary)
            gain = np.log((everywhere + alpha) / (np.maximum(everywhere - count, 0) + alpha))
        else:
            unseen = np.log(alpha / (mass + alpha))
            gain = np.log1p(count / alpha) - _absence(count, mass[number], alpha)
            base = vocabulary * np.log((mass + alpha) / (mass + 2 * alpha)) + self._absences(unit)

        size = len(tokens)
        gains = np.bincount(message[token] * class_count + number, gain * repeats[token], size * class_count)
        scores = (
            gains.reshape(size, class_count) + np.outer(np.bincount(message, repeats, size), unseen) + base
        )
        return scores, np.bincount(message, cells.widths, size) > 0

    def _absences(self, unit: float) -> Floats:
        """Bernoulli's rule also counts each token that a message lacks."""
        counts, mass = self._counts, self._counts.table.classes[:, MASS]
        changes, sums = self._all_absent
        if changes != counts.changes or len(sums) != len(mass) or self._unit != unit:
            counts.absences = counts.absences or Absences(counts.table.read_all()[1].cells, mass)
            sums = counts.absences.sums(mass, counts.alpha * unit)
            self._all_absent, self._unit = (counts.changes, sums), unit
        return sums


def _split(cells: Cells, unit: float) -> tuple[Integers, Floats]:
    return cells.cells & CLASS_MASK, (cells.cells >> CLASS_BITS) / unit


def _absence(count: Floats, mass: Floats, alpha: float) -> Floats:
    return np.log((np.maximum(mass - count, 0) + alpha) / (mass + alpha))
