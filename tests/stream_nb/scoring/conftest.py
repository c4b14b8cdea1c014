import numpy as np
import pytest

LETTERS = np.array(list("abcdefghijklmnopqrstuvwxyz"))


class Topics:
    """Made-up messages. Each label has words of its own, and all share a larger vocabulary."""

    def __init__(self, seed=0):
        self.random = np.random.default_rng(seed)
        self.common, self.own = (
            self.new_words(1500),
            {label: self.new_words(300) for label in ("ham", "spam")},
        )

    def new_words(self, count):
        return ["".join(row) for row in self.random.choice(LETTERS, (count, 6))]

    def text(self, label, words=30, telling=0.4):
        own = self.random.binomial(words, telling)
        chosen = [*self._some(self.own[label], own), *self._some(self.common, words - own)]
        return " ".join(self.random.permutation(chosen))

    def messages(self, count, **options):
        labels = self.random.choice(["ham", "spam"], count).tolist()
        return [self.text(label, **options) for label in labels], labels

    def swapped(self, labels, share):
        other = {"ham": "spam", "spam": "ham"}
        wrong = self.random.permutation(len(labels)) < share * len(labels)
        return [other[label] if swap else label for label, swap in zip(labels, wrong, strict=True)]

    def _some(self, words, count):
        """The first words are the commonest."""
        return [words[at] for at in (len(words) * self.random.random(count) ** 2).astype(int)]


@pytest.fixture
def topics():
    return Topics()
