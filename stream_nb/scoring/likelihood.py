"""How likely a message is in each class: its tokens by the scoring rule, and its numbers by Gaussians."""

import numpy as np

from stream_nb.arrays import Bytes, Flags, Floats, Integers, NamedArrays
from stream_nb.scoring.numeric.gaussians import Gaussians, numbers_of
from stream_nb.scoring.rules.interface import Rule
from stream_nb.tokenisers.tokens import Tokens


class Likelihood:
    """Owns the rule and the Gaussians, and passes each change of the counts on to both."""

    def __init__(self, rule: Rule) -> None:
        self.rule = rule
        # Made with the first class, since only the first batch says how wide an array of numbers is.
        self._gaussians: Gaussians | None = None

    def score(self, tokens: Tokens) -> tuple[Floats, Flags, Bytes]:
        """Return log-likelihoods by message and class, whether each message has evidence, and the doubts."""
        scored = self.rule.score_with_doubts(tokens)
        if self._gaussians:
            self._gaussians.join(numbers_of(tokens), *scored[:2])
        return scored

    def log_odds(
        self, message: Tokens, first: int, second: int
    ) -> tuple[Floats, dict[str, float], dict[int, float]]:
        """Return `Rule.log_odds`, and what each numeric field that is present adds."""
        (by_token, by_trait), by_field, slope = self.rule.log_odds(message, first, second), {}, 1.0
        if gaussians := self._gaussians:
            numbers = numbers_of(message)
            for field in np.flatnonzero(~np.isnan(numbers[0])).tolist():
                (evidence,) = gaussians.evidence(numbers, field)
                by_field[field], slope = float(evidence[first] - evidence[second]), gaussians.token_slope
        return slope * by_token, {name: slope * weight for name, weight in by_trait.items()}, by_field

    def lacks_numbers(
        self, pieces: list[Tokens], class_ids: Integers, weights: Floats, exact: bool
    ) -> Flags | bool:
        """Mark the classes that cannot have learned the numbers of these messages."""
        if not (self._gaussians and pieces):
            return False
        return self._gaussians.lacks(np.concatenate(list(map(numbers_of, pieces))), class_ids, weights, exact)

    def add_classes(self, count: int, fields: int) -> None:
        self.rule.add_classes(count)
        if fields:
            self._gaussians = self._gaussians or self.rule.new_gaussians(fields)
            self._gaussians.add_classes(count)

    def before_add(self, tokens: Tokens, class_ids: Integers, weights: Floats) -> None:
        self.rule.before_add(tokens, class_ids, weights)

    def after_add(
        self, tokens: Tokens, class_ids: Integers, weights: Floats, serials: Integers, familiar: Flags
    ) -> None:
        self.rule.after_add(tokens, class_ids, weights, serials, familiar)
        if self._gaussians:
            self._gaussians.add(tokens, class_ids, weights, serials)

    def refit(self, min_examples: int, current_weight: float) -> None:
        self.rule.refit(min_examples)
        if self._gaussians:
            self._gaussians.refit(current_weight)

    def halve(self, times: int) -> None:
        for part in self._parts():
            part.halve(times)

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self._parts())

    def arrays(self) -> NamedArrays:
        return {name: array for part in self._parts() for name, array in part.arrays().items()}

    def absorb(self, arrays: NamedArrays, class_ids: Integers, halvings: int) -> None:
        for part in self._parts():
            part.absorb(arrays, class_ids, halvings)

    def _parts(self) -> list[Rule | Gaussians]:
        return [self.rule, self._gaussians] if self._gaussians else [self.rule]
