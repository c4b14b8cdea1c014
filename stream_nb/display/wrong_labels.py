"""The estimated share of wrong labels, in words that hold even if the model is guessing."""

from collections.abc import Collection

# Ignoring the texts gets every label outside the commonest class wrong. With shuffled labels of SMS and of
# comments the estimate was over that share, and with 15% swapped it was under 0.8 of it. A model that is
# guessing can also give any lower estimate.
_NEAR_GUESSING = 0.9


def about_wrong_labels(share: float, class_sizes: Collection[float]) -> str:
    """No share is given if it is near what a model would get by ignoring the texts.

    >>> about_wrong_labels(0.141, [4827, 747])[:47]
    'The labels may have little to do with the texts'
    >>> about_wrong_labels(0.052, [4610, 964])[:30]
    'If the model works, about 5.2%'
    """
    others = 1 - max(class_sizes) / sum(class_sizes)
    if share >= _NEAR_GUESSING * others:
        return (
            "The labels may have little to do with the texts: the model disagrees with about as many as "
            "always answering the commonest label would. stream-nb evaluate tests that."
        )
    return (
        f"If the model works, about {share:.1%} of its labels look wrong, or are on ambiguous messages. "
        "If it is guessing, that figure means nothing. stream-nb evaluate tells which."
    )
