"""Notice when only mistakes are labelled, and calibrate on what they do show.

Such a sample holds nothing but the hardest messages, so a regression on it finds the model no better than
chance, and nothing is ever `sure`. Random labels look the same there. What tells the two apart is that a
mistake was answered wrongly when it came, and a random label only half of the time.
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


class RecentAnswers:
    """Whether the latest labels agreed with what the model would have answered just before."""

    def __init__(self) -> None:
        self._answers: deque[tuple[int, bool]] = deque(maxlen=REMEMBERED)
        self.wanted = False

    def note(self, class_ids: Integers, right: Flags) -> None:
        self._answers.extend(zip(class_ids.tolist(), right.tolist(), strict=True))

    def are_mistakes(self, accuracy: float) -> bool:
        """`accuracy` is that expected on the sample. It also decides whether answers are now `wanted`."""
        self.wanted = accuracy < _HARD
        if not self.wanted:
            self._answers.clear()
        classes = Counter(class_id for class_id, _ in self._answers).most_common(2)
        if len(classes) < 2 or classes[1][1] < _FEWEST_OF_A_SECOND_CLASS:
            return False
        count, chance = len(self._answers), min(accuracy, 0.5)
        fewest = count * chance - _DEVIATIONS * np.sqrt(count * chance * (1 - chance))
        return bool(sum(right for _, right in self._answers) <= min(fewest, _MOST_RIGHT * count))

    def arrays(self) -> NamedArrays:
        answers = np.array(self._answers, np.int64).reshape(-1, 2)
        return {"answers": answers, "answers.wanted": np.array([self.wanted])}

    def absorb(self, arrays: NamedArrays, class_ids: Integers) -> None:
        """Format 1 has none."""
        if "answers" in arrays:
            self.note(class_ids[arrays["answers"][:, 0]], arrays["answers"][:, 1] != 0)
            self.wanted = bool(arrays["answers.wanted"][0])


def steepness(scores: Floats) -> float:
    """What log odds must be multiplied by. `scores` has a row for each sampled message, with its label first.

    Under true probabilities, mistakes lie at about a known distance from the boundary. If they lie nearer,
    the log odds are too timid.
    """
    margins = scores[:, 1:].max(axis=1) - scores[:, 0]
    wrong = np.append(margins[margins > 0], _MEAN_MARGIN)
    return float(np.clip(_MEAN_MARGIN / wrong.mean(), 1, _STEEPEST))
