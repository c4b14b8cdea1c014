"""What the rest of a model knows of a scoring rule."""

from typing import ClassVar

import numpy as np

from stream_nb.arrays import Bytes, Flags, Floats, Integers, NamedArrays
from stream_nb.scoring.numeric.gaussians import Gaussians
from stream_nb.settings import Kind
from stream_nb.store.counts import Counts
from stream_nb.tokenisers.tokens import Tokens

# Tokens are explained this many at a time, since each takes a row of all the classes.
_EXPLAINED = 1024
_NO_DOUBTS: Bytes = np.empty((0, 0), np.uint8)


class Rule:
    """Reads counts as evidence, and never changes them. The defaults here are the textbook's.

    `score` is all that a rule must have. It is called from many threads at once. The methods from
    `add_classes` on are for a rule that derives something from the counts: they tell it of each change, while
    no thread scores.
    """

    # How tokens are counted, as in `TokenScheme` and `Counts`.
    repeats: ClassVar[bool] = False
    damped: ClassVar[bool] = False
    # Whether an array with unnamed columns holds counts of tokens, as for MultinomialNB, or else numbers.
    arrays_are_counts: ClassVar[bool] = True
    learns_priors: ClassVar[bool] = True
    # Whether the rule is fitted to the classes that have `min_examples`. It then needs two classes to choose
    # from, leaves the smaller ones out, and is asked to `refit` as the counts grow.
    needs_calibration: ClassVar[bool] = False

    def __init__(self, counts: Counts, alpha: float, min_examples: int, budget: int) -> None:
        """`budget` is the bytes that a sample of messages may take."""
        self._counts, self._alpha, self._min_examples, self._budget = counts, alpha, min_examples, budget

    @classmethod
    def channels(cls, kind: Kind) -> tuple[str, ...]:
        """The tokens of a new model, as in `TokenScheme`."""
        return ("words",)

    def score(self, tokens: Tokens) -> tuple[Floats, Flags]:
        """Return log-likelihoods of shape (messages, classes), and whether each message has a known token."""
        raise NotImplementedError

    def score_with_doubts(self, tokens: Tokens) -> tuple[Floats, Flags, Bytes]:
        """`score`, and for each message and class any doubt, as `kernels.scoring` lists them."""
        return *self.score(tokens), _NO_DOUBTS

    def totals_as_read(self) -> Integers:
        """The table's `class_totals`, less anything that the rule discounts."""
        return self._counts.table.class_totals

    def log_odds(self, message: Tokens, first: int, second: int) -> tuple[Floats, dict[str, float]]:
        """Return what each token adds to two classes' log odds, and by name what the message's traits do."""
        parts = [np.empty(0)]
        for start in range(0, len(message.keys), _EXPLAINED):
            keys, repeats = message.keys[start:][:_EXPLAINED], message.repeats[start:][:_EXPLAINED]
            # Each token is a message of its own. The first is empty, and shows what no token at all gets.
            scores = self.score(Tokens(keys, np.maximum(np.arange(-1, len(keys) + 1), 0), repeats))[0]
            lead = scores[:, first] - scores[:, second]
            parts.append(lead[1:] - lead[0])
        return np.concatenate(parts), {}

    @property
    def wrong_label_share(self) -> float | None:
        return None

    def new_gaussians(self, fields: int) -> Gaussians:
        """Return what reads numeric attributes beside this rule."""
        return Gaussians(fields)

    def add_classes(self, count: int) -> None:
        pass

    def before_add(self, tokens: Tokens, class_ids: Integers, weights: Floats) -> None:
        pass

    def after_add(
        self, tokens: Tokens, class_ids: Integers, weights: Floats, serials: Integers, familiar: Flags
    ) -> None:
        """`serials` are from `RefitSchedule.advance`, and `familiar` is from `Counts.add`."""

    def halve(self, times: int) -> None:
        pass

    def refit(self, min_examples: int) -> None:
        self._min_examples = min_examples

    @property
    def nbytes(self) -> int:
        return 0

    def arrays(self) -> NamedArrays:
        return {}

    def absorb(self, arrays: NamedArrays, class_ids: Integers, halvings: int) -> None:
        """Take in another model's `arrays`. Their fit replaces ours: refit unless this model was empty."""

    def has_fit(self, arrays: NamedArrays) -> bool:
        """Whether an empty model that takes in these arrays needs no refit."""
        return True
