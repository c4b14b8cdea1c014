"""Notice when only mistakes are labelled, and calibrate on what they do show.

Such a sample holds nothing but the hardest messages, so a regression on it finds the model no better than
chance, and nothing is ever `sure`. Random labels look the same there. What tells the two apart is that a
mistake was answered wrongly when it came, and a random label only half of the time. Labels whose
meaning has changed were answered wrongly too, but not narrowly.
"""

from collections import Counter, deque

import numpy as np

from stream_nb.arrays import Flags, Floats, Integers, NamedArrays

# Answers are checked only while the sample is harder than this, so other models do not pay for it.
_HARD = 0.85
REMEMBERED = 64
# They are mistakes if at most this share was right, and so many standard deviations fewer than in the sample.
_MOST_RIGHT, _DEVIATIONS = 0.3, 2.8
# A run of one class is more likely a file that is sorted by label.
_FEWEST_OF_A_SECOND_CLASS = 3
# The log odds that a mistake is given on average. At 1.2 a third of the answers on six corpora were `sure`,
# and at this figure two thirds, with about 0.3% of those wrong.
_MEAN_MARGIN, _STEEPEST = 2.2, 6.0
# When mistakes were first noticed, wrong answers had 0.2 to 0.5 of the margin of right ones. With labels of a
# new meaning they had 0.8 or more. Under so many rows the two could not be told apart.
_NARROW, _FEWEST_ROWS = 2 / 3, 100
# A sample with a larger share wrong was not made of ordinary labels before.
_MOST_OVERTURNED = 0.45


class RecentAnswers:
    """Whether the latest labels agreed with what the model would have answered just before."""

    def __init__(self) -> None:
        self._answers: deque[tuple[int, bool]] = deque(maxlen=REMEMBERED)
        self.wanted = False
        # From how many examples on wrong answers are taken for mistakes. Zero until some are noticed.
        self._believed_from = 0

    def note(self, class_ids: Integers, right: Flags) -> None:
        self._answers.extend(zip(class_ids.tolist(), right.tolist(), strict=True))

    def are_mistakes(self, accuracy: float, margins: Floats, examples: int) -> bool:
        """`accuracy` is that expected on the sample, and `margins` are from `margins_of`.

        Also decides whether answers are now `wanted`.
        """
        self.wanted = accuracy < _HARD
        if not self.wanted:
            self._answers.clear()
        if not self._are_mostly_wrong(accuracy):
            if examples >= self._believed_from:
                self._believed_from = 0
            return False
        if not self._believed_from:
            # As the new meaning cancels the old, its margins narrow too. So wait until it has outvoted it.
            self._believed_from = 2 * examples if _meaning_changed(margins) else 1
        return examples >= self._believed_from

    def _are_mostly_wrong(self, accuracy: float) -> bool:
        classes = Counter(class_id for class_id, _ in self._answers).most_common(2)
        if len(classes) < 2 or classes[1][1] < _FEWEST_OF_A_SECOND_CLASS:
            return False
        count, chance = len(self._answers), min(accuracy, 0.5)
        fewest = count * chance - _DEVIATIONS * np.sqrt(count * chance * (1 - chance))
        return bool(sum(right for _, right in self._answers) <= min(fewest, _MOST_RIGHT * count))

    def arrays(self) -> NamedArrays:
        answers = np.array(self._answers, np.int64).reshape(-1, 2)
        return {
            "answers": answers,
            "answers.wanted": np.array([self.wanted]),
            "answers.believed_from": np.array([self._believed_from], np.int64),
        }

    def absorb(self, arrays: NamedArrays, class_ids: Integers) -> None:
        """Format 1 has none."""
        if "answers" in arrays:
            self.note(class_ids[arrays["answers"][:, 0]], arrays["answers"][:, 1] != 0)
            self.wanted = bool(arrays["answers.wanted"][0])
            self._believed_from = max(self._believed_from, int(arrays["answers.believed_from"][0]))


def margins_of(scores: Floats) -> Floats:
    """By how much each sampled message is answered wrongly. Its row of `scores` has its label first."""
    margins: Floats = scores[:, 1:].max(axis=1) - scores[:, 0]
    return margins


def _meaning_changed(margins: Floats) -> bool:
    """Whether most answers are right, and the others were given about as confidently."""
    wrong = margins > 0
    if len(margins) < _FEWEST_ROWS or not 0 < wrong.mean() < _MOST_OVERTURNED:
        return False
    return bool(margins[wrong].mean() > _NARROW * -margins[~wrong].mean())


def steepness(margins: Floats) -> float:
    """What log odds must be multiplied by.

    Under true probabilities, mistakes lie at about a known distance from the boundary. If they lie nearer,
    the log odds are too timid.
    """
    wrong = np.append(margins[margins > 0], _MEAN_MARGIN)
    return float(np.clip(_MEAN_MARGIN / wrong.mean(), 1, _STEEPEST))
