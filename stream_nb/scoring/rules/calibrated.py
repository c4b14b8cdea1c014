"""The default rule: the counts are read in several ways, and a fit to a sample weighs the readings."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from stream_nb.arrays import Bytes, Flags, Floats, Integers, NamedArrays
from stream_nb.kernels import scoring
from stream_nb.kernels.cells import EXAMPLES, MASS
from stream_nb.kernels.sampling import CLASS, WEIGHT
from stream_nb.kernels.scoring import DETAILS, FACTORS, GRAMS, LOG_LENGTH, STRONGEST, SUMS, UNKNOWN
from stream_nb.scoring.calibration import Calibration, calibrate, leak_of, uncalibrated
from stream_nb.scoring.campaigns import Campaigns
from stream_nb.scoring.mistakes_only import REMEMBERED, RecentAnswers
from stream_nb.scoring.numeric.calibrated import CalibratedGaussians
from stream_nb.scoring.readings import Workings
from stream_nb.scoring.rules.interface import Rule
from stream_nb.scoring.sample import MOST_ROWS, Sample
from stream_nb.settings import Kind
from stream_nb.store.counts import Counts
from stream_nb.tokenisers.tokens import Tokens, is_gram

# Keys kept of each sampled message: nearly always all, unless memory is short.
_FEWEST_KEYS, _MOST_KEYS = 128, 8192
# The part of the rule's memory that campaigns may take.
_CAMPAIGN_SHARE = 0.25
# Messages times classes whose workings are held at once.
_MOST_WORKINGS = 1 << 17
_NOTHING_LEFT_OUT: Integers = np.empty((0, 3), np.int64)
_NO_WORKINGS = np.empty((0, 0), np.float32)


class Calibrated(Rule):
    damped = True
    arrays_are_counts = False
    needs_calibration = True

    def __init__(self, counts: Counts, alpha: float, min_examples: int, budget: int) -> None:
        super().__init__(counts, alpha, min_examples, budget)
        self._campaigns = Campaigns(counts, int(budget * _CAMPAIGN_SHARE))
        budget = int(budget * (1 - _CAMPAIGN_SHARE))
        most_keys = min(max(budget // (9 * MOST_ROWS), _FEWEST_KEYS), _MOST_KEYS)
        # A log is made of repeats, so none of them is a campaign.
        watcher = None if counts.scheme.kind == "log" else self._campaigns
        self._sample, self._fit = Sample(budget, most_keys, watcher=watcher), uncalibrated()
        self._answers = RecentAnswers()

    @classmethod
    def channels(cls, kind: Kind) -> tuple[str, ...]:
        """4-grams did not make mail or logs more accurate."""
        return ("words", "shapes", "pairs", *["4-grams"] * (kind == "text"))

    def score(self, tokens: Tokens) -> tuple[Floats, Flags]:
        return self.score_with_doubts(tokens)[:2]

    def score_with_doubts(self, tokens: Tokens) -> tuple[Floats, Flags, Bytes]:
        return self._score(tokens.keys, tokens.bounds, _NOTHING_LEFT_OUT, self._fit)

    def totals_as_read(self) -> Integers:
        return self._campaigns.discount().class_totals

    def log_odds(self, message: Tokens, first: int, second: int) -> tuple[Floats, dict[str, float]]:
        """Each token is read as a message of its own, and weighed as in this one."""
        keys, fit = message.keys, self._fit
        ((whole, known),) = self._workings(keys, message.bounds, _NOTHING_LEFT_OUT, fit)
        if not known[0]:
            return np.zeros(len(keys)), {}
        factors, alone = whole.details[0, :FACTORS], np.arange(len(keys) + 1)
        parts = self._workings(keys, alone, _NOTHING_LEFT_OUT, fit)
        sums = np.concatenate([each.sums[:, [first, second]] for each, _ in parts]).astype(float)
        sums[:, :, : 2 * GRAMS] *= scoring.token_shares(keys)[:, None, None]
        sums[:, :, STRONGEST] *= alone[:-1, None] == sums[:, :, STRONGEST].argmax(axis=0)
        by_token = (sums[:, 0] - sums[:, 1]) @ (factors @ fit.weights[:, :SUMS])
        if max(first, second) >= len(fit.by_class):
            return by_token, {}
        # Set against a usual message, whose part is in the prior.
        own = (fit.by_class[first, :FACTORS] - fit.by_class[second, :FACTORS]) * (factors - fit.usual_factors)
        length = np.count_nonzero(~is_gram(keys))
        unknown = round(float(factors[UNKNOWN]) ** 2 * (length + 1))
        return by_token, {
            f"a length of {length} tokens": own[LOG_LENGTH],
            f"{unknown} of {length} tokens never seen before": own[UNKNOWN],
        }

    @property
    def wrong_label_share(self) -> float | None:
        return None if np.isnan(self._fit.wrong_share) else self._fit.wrong_share

    def new_gaussians(self, fields: int) -> CalibratedGaussians:
        return CalibratedGaussians(fields, self._budget, self)

    def add_classes(self, count: int) -> None:
        self._sample.add_classes(count)
        self._campaigns.note_change()

    def before_add(self, tokens: Tokens, class_ids: Integers, weights: Floats) -> None:
        if self._answers.wanted:
            class_ids, mass = class_ids[:REMEMBERED], self.class_mass()
            scores, known = self.score(tokens.part(0, REMEMBERED))
            best = (scores + np.log(mass, out=np.full(len(mass), -np.inf), where=mass > 0)).argmax(axis=1)
            counted = known & (mass[class_ids] > 0) & (weights[:REMEMBERED] > 0)
            self._answers.note(class_ids[counted], (best == class_ids)[counted])

    def after_add(
        self, tokens: Tokens, class_ids: Integers, weights: Floats, serials: Integers, familiar: Flags
    ) -> None:
        # A message of all new tokens has no score, and a flood of them would fill the sample.
        self._sample.offer(tokens, class_ids, weights, serials, familiar)
        self._campaigns.note_change()

    def halve(self, times: int) -> None:
        self._sample.halve(times)
        self._campaigns.note_change()

    def refit(self, min_examples: int) -> None:
        super().refit(min_examples)
        fit = self._calibration(0)
        if fit and (leak := leak_of(fit, int(np.count_nonzero(self.class_mass())))):
            fit = self._calibration(leak)
        self._fit = fit or uncalibrated(sum(map(bool, self._counts.examples())))

    def class_mass(self) -> Floats:
        totals = self.totals_as_read()
        mass: Floats = np.maximum(totals[:, MASS], 0.5) * (totals[:, EXAMPLES] >= self._min_examples)
        return mass

    def score_left_out(self, sample: Sample) -> Floats:
        return np.concatenate([self._score(*piece, self._fit)[0] for piece in sample.left_out()])

    @property
    def nbytes(self) -> int:
        return self._sample.nbytes + self._campaigns.nbytes

    def arrays(self) -> NamedArrays:
        rows, keys = self._sample.packed()
        parts = {**self._campaigns.arrays(), **self._answers.arrays(), **self._fit.arrays()}
        return {"sample.rows": rows, "sample.keys": keys, "sample.sketches": self._sample.sketches, **parts}

    def absorb(self, arrays: NamedArrays, class_ids: Integers, halvings: int) -> None:
        was_empty = not len(self._sample.rows)
        self._answers.absorb(arrays, class_ids)
        # Format 1 has no sketches.
        rows, keys, sketches = arrays["sample.rows"], arrays["sample.keys"], arrays.get("sample.sketches")
        self._sample.absorb(rows, keys, class_ids, halvings, sketches)
        self._campaigns.absorb(arrays, was_empty)
        self._fit = Calibration.of(arrays) if self.has_fit(arrays) else uncalibrated()

    def has_fit(self, arrays: NamedArrays) -> bool:
        """That of format 1 is for a single reading."""
        return "fit.weights" in arrays

    def _calibration(self, leak: float) -> Calibration | None:
        """None unless two classes take part, and some sampled message has a token that another has too."""
        mass, rows = self.class_mass(), self._sample.rows
        taking, truth = np.flatnonzero(mass), rows[:, CLASS].astype(np.int64)
        if len(taking) < 2:
            return None
        parts, groups, usable, done = [], [], mass[truth] > 0, 0
        unfitted = uncalibrated(longest=np.inf, leak=leak)
        for piece in self._sample.left_out():
            groups.append(self._campaigns.groups(piece))
            for workings, known in self._workings(*piece, unfitted):
                span = slice(done, done := done + len(known))
                parts.append(workings.contenders(truth[span], taking))
                usable[span] &= known
        if not usable.any():
            return None
        joined = Workings(*(np.concatenate(each)[usable] for each in zip(*parts, strict=True)))
        weights = self._campaigns.weigh(np.concatenate(groups), truth, rows[:, WEIGHT])
        examples, kind = int(self.totals_as_read()[taking, EXAMPLES].sum()), self._counts.scheme.kind
        return calibrate(joined, leak, weights[usable], mass, examples, self._answers, kind)

    def _workings(
        self, keys: Integers, bounds: Integers, left_out: Integers, fit: Calibration
    ) -> Iterator[tuple[Workings, Flags]]:
        """Yield them for some messages at a time, with whether each has a known token."""
        classes = len(self._counts.table.class_totals)
        for first in range(0, len(bounds) - 1, most := _MOST_WORKINGS // classes):
            own = bounds[first : first + most + 1]
            rows = np.zeros((len(own) - 1, DETAILS + classes * SUMS), np.float32)
            known = self._score(keys, own, left_out[first:], fit, rows)[1]
            yield Workings.of(rows), known

    def _score(
        self,
        keys: Integers,
        bounds: Integers,
        left_out: Integers,
        fit: Calibration,
        workings: NDArray[np.float32] = _NO_WORKINGS,
    ) -> tuple[Floats, Flags, Bytes]:
        table, smoothing = self._counts.table, self._alpha * self._counts.current_weight()
        shape = (len(bounds) - 1, len(table.class_totals))
        results = np.zeros(shape), np.zeros(shape[0], np.bool_), np.zeros(shape, np.uint8)
        scoring.score(
            table.slots,
            table.pool,
            table.stats,
            *self._campaigns.discount(),
            keys,
            bounds,
            left_out,
            self._min_examples,
            smoothing,
            fit.weights,
            fit.by_class,
            *results,
            workings,
        )
        return results
