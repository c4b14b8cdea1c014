import pytest

from stream_nb.evaluation import Example
from stream_nb.evaluation.flaws import LabelOrder


@pytest.mark.parametrize(
    ("labels", "is_sorted"),
    [
        ("aab", True),
        (("a" * 200 + "b" * 50) * 2, True),
        (("a" * 49 + "b") * 10 + ("b" * 49 + "a") * 10, True),
        ("ab", False),
        ("ab" * 200, False),
        (("a" * 200 + "b" * 20) * 6, False),
        ("a" * 500 + "bab", False),
    ],
    ids=["sorted", "two files", "strays", "one each", "mixed", "bursts", "rare"],
)
def test_sorted_streams_are_told_from_bursts(labels, is_sorted):
    order = LabelOrder()
    list(order.watch(Example("", label) for label in labels))
    assert bool(order.caution()) == is_sorted
