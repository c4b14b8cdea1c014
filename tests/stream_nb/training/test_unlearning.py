import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb import StreamNB
from stream_nb.errors import InputError

DAY, START = 86_400, 1_600_000_000


def reopened(model):
    return pickle.loads(pickle.dumps(model))


@pytest.mark.parametrize("scoring", ["calibrated", "multinomial"])
@pytest.mark.parametrize("half_life", [None, "1d"])
@pytest.mark.parametrize("empty", ["", " \n\t"])
def test_a_message_without_tokens_goes_only_if_it_was_learned(scoring, half_life, empty, counts_of):
    model = StreamNB(scoring=scoring, half_life=half_life)
    model = reopened(model.partial_fit(["win cash", empty], ["spam", "ham"], timestamps=[START] * 2))
    before = counts_of(model)
    for texts, labels in ([empty], ["spam"]), ([empty] * 2, ["ham"] * 2):
        with pytest.raises(InputError, match="cannot unlearn"):
            model.unlearn(texts, labels, timestamps=[START] * len(texts))
    assert counts_of(model) == before
    assert model.unlearn([empty], ["ham"], timestamps=[START]).classes_.tolist() == ["spam"]


@pytest.mark.parametrize(("ids", "given_weight"), [(None, None), (None, [1]), (["m1", "m2"], [1])])
def test_one_part_in_a_hundred_goes(ids, given_weight, counts_of):
    def learned(weight):
        return StreamNB(min_examples=1).partial_fit(
            ["win cash", "at noon"], ["spam", "ham"], sample_weight=[weight, 1], ids=ids
        )

    model = reopened(learned(100)).unlearn(["win cash"], ["spam"], given_weight)
    assert counts_of(model) == counts_of(learned(99))
    assert model.missing() is None
    assert counts_of(model.unlearn(["win cash"] * 98, ["spam"] * 98, [1] * 98)) == counts_of(learned(1))
    assert counts_of(model.unlearn(["win cash"], ["spam"])) == counts_of(learned(0))
    with pytest.raises(InputError, match="cannot unlearn"):
        model.unlearn(["win cash"], ["spam"])


def test_a_correction_moves_only_what_is_left_of_a_weight():
    model = StreamNB().partial_fit(["win cash"], ["spam"], sample_weight=[100], ids=["m1"])
    model.unlearn(["win cash"], ["spam"], [40]).partial_fit(["win cash"], ["ham"], ids=["m1"])
    assert (model.classes_.tolist(), model.class_count_.tolist()) == (["ham"], [1])


def test_weighted_messages_without_ids_count_each_time_and_merge():
    def learned():
        return StreamNB().partial_fit(["win cash"] * 2, ["spam"] * 2, sample_weight=[3, 3])

    assert learned().merge(learned()).class_count_.tolist() == [12]


@given(st.lists(st.sampled_from([0, 0, 1, 2, 5, 40, 400, -30, 40_000]), min_size=1, max_size=12), st.data())
def test_any_message_goes_by_its_own_timestamp_whatever_the_gaps(gaps, data):
    """40,000 days ahead is a wrong clock, which the next message does not share."""
    times, now = [], START
    for gap in gaps:
        times.append(now + gap * DAY)
        now += gap * DAY * (gap < 1000) / 2
    texts = [f"note {'abcdefghijkl'[index % 3] * 4}" for index in range(len(times))]
    model = StreamNB(half_life="1d")
    for text, time in zip(texts, times, strict=True):
        model.partial_fit([text], ["a"], timestamps=[time])
    model = reopened(model)
    for index in data.draw(st.permutations(range(len(times)))):
        assert model.classes_.tolist() == ["a"]
        model.unlearn([texts[index]], ["a"], timestamps=[times[index]])
    assert model.classes_.tolist() == []
    # Halving rounds down, so a trace may stay.
    left = model.partial_fit([""], ["a"], timestamps=[START]).token_counts(rare=True).counts
    assert left.sum() < 0.01
