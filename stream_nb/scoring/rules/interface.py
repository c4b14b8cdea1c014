"""What the rest of a model knows of a scoring rule."""

from typing import ClassVar

import numpy as np

from stream_nb.arrays import Flags, Floats, Integers, NamedArrays
from stream_nb.scoring.calibration import uncalibrated
from stream_nb.scoring.numeric.gaussians import Gaussians
from stream_nb.store.counts import Counts
from stream_nb.tokenisers.tokens import Tokens


class Rule:
    """Reads counts as evidence, and never changes them. The defaults here are the textbook's.

    `score` is all that a rule must have. It is called from many threads at once. The methods from
    `add_classes` on are for a rule that derives something from the counts: they tell it of each change, while
    no thread scores.
    """

    # The tokens of a new model, as in `TokenScheme`, and how they are added, as in `Counts`.
    channels: ClassVar[tuple[str, ...]] = ("words",)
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

    def score(self, tokens: Tokens) -> tuple[Floats, Flags]:
        """Return log-likelihoods of shape (messages, classes), and whether each message has a known token."""
        raise NotImplementedError

    def token_shares(self, keys: Integers) -> Floats | float:
        """How much of what each token says alone it still says in the message that has these keys."""
        return 1.0

    def score_without_offsets(self, tokens: Tokens) -> Floats:
        """`score`, less anything that a message gets merely for having a known token."""
        return self.score(tokens)[0]

    def new_gaussians(self, fields: int) -> Gaussians:
        """Return what reads numeric attributes beside this rule."""
        return Gaussians(fields)

    def add_classes(self, count: int) -> None:
        pass

    def before_add(self, tokens: Tokens) -> None:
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
        """A snapshot has a calibration whatever its rule, so this is an empty one."""
        return {
            "sample.rows": np.empty((0, 5)),
            "sample.keys": np.empty(0, np.int64),
            "fitted": uncalibrated(),
        }

    def absorb(self, arrays: NamedArrays, class_ids: Integers, halvings: int) -> None:
        """Take in another model's `arrays`. Their fit replaces ours: refit unless this model was empty."""
