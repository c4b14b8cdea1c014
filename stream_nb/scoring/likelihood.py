"""How likely a message is in each class: its tokens by the scoring rule, and its numbers by Gaussians."""

import numpy as np

from stream_nb.arrays import Flags, Floats, Integers, NamedArrays
from stream_nb.scoring.numeric.gaussians import Gaussians, numbers_of
from stream_nb.scoring.rules.interface import Rule
from stream_nb.tokenisers.tokens import Tokens

# Tokens are explained this many at a time, since each takes a row of all the classes.
_EXPLAINED = 1024


class Likelihood:
    """Owns the rule and the Gaussians, and passes each change of the counts on to both."""

    def __init__(self, rule: Rule) -> None:
        self.rule = rule
        # Made with the first class, since only the first batch says how wide an array of numbers is.
        self._gaussians: Gaussians | None = None

    def score(self, tokens: Tokens) -> tuple[Floats, Flags]:
        """Return log-likelihoods of shape (messages, classes), and whether each message has any evidence."""
        scored = self.rule.score(tokens)
        if self._gaussians:
            self._gaussians.join(numbers_of(tokens), *scored)
        return scored

    def log_odds(self, message: Tokens, first: int, second: int) -> tuple[Floats, dict[int, float]]:
        """Return what each token, and each numeric field that is present, adds to two classes' log odds."""
        by_token, by_field = self._token_log_odds(message, first, second), {}
        if gaussians := self._gaussians:
            numbers = numbers_of(message)
            for field in np.flatnonzero(~np.isnan(numbers[0])).tolist():
                (evidence,) = gaussians.evidence(numbers, field)
                by_field[field] = float(evidence[first] - evidence[second])
            by_token *= gaussians.token_slope if by_field else 1
        return by_token, by_field

    def _token_log_odds(self, message: Tokens, first: int, second: int) -> Floats:
        """Each token is scored as a message of its own."""
        parts = [np.empty(0)]
        for start in range(0, len(message.keys), _EXPLAINED):
            keys, repeats = message.keys[start:][:_EXPLAINED], message.repeats[start:][:_EXPLAINED]
            # The first message is empty, and shows what a rule gives to no token at all.
            bounds = np.maximum(np.arange(-1, len(keys) + 1), 0)
            scores = self.rule.score_without_offsets(Tokens(keys, bounds, repeats))
            lead = scores[:, first] - scores[:, second]
            parts.append(lead[1:] - lead[0])
        return np.concatenate(parts) * self.rule.token_shares(message.keys)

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

    def before_add(self, tokens: Tokens) -> None:
        self.rule.before_add(tokens)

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
