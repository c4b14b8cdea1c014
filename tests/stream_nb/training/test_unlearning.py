import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb import StreamNB
from stream_nb.errors import InputError
from stream_nb.tokenisers.text import TextTokeniser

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

    model = learned().merge(learned())
    assert model.merge(reopened(model)).class_count_.tolist() == [24]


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


@given(st.lists(st.sampled_from([0.25, 0.5, 1, 1, 3, 100]), min_size=1, max_size=6), st.data())
def test_copies_of_one_text_go_by_their_weights_in_any_order(weights, data):
    def copies(weights):
        return ["ok then"] * len(weights), ["ham"] * len(weights), weights

    model = StreamNB().fit(*copies(weights))
    order = data.draw(st.permutations(weights))
    cut = data.draw(st.integers(0, len(order)))
    model.unlearn(*copies(order[:cut]))
    assert model.class_count_.sum() == sum(order[cut:])
    model.unlearn(*copies(order[cut:]))
    assert (model.classes_.tolist(), model.usage().tokens) == ([], 0)


def test_a_plain_message_goes_in_parts_and_plain_copies_go_together(counts_of):
    model = StreamNB().partial_fit(["win cash"] * 3, ["spam"] * 3).unlearn(["win cash"], ["spam"], [2.5])
    assert counts_of(model) == counts_of(StreamNB().fit(["win cash"], ["spam"], [0.5]))
    assert model.unlearn(["win cash"], ["spam"], [0.5]).classes_.tolist() == []


def test_more_than_an_id_was_learned_with_is_refused():
    model = StreamNB().partial_fit(["win cash"], ["spam"], ids=["m1"])
    with pytest.raises(InputError, match="cannot unlearn"):
        model.unlearn(["win cash"], ["spam"], [50])
    assert model.label_of("win cash", "m1") == "spam"


def test_weights_push_no_id_out_of_the_ledger():
    model = StreamNB(max_memory="1MB").partial_fit(["hi"], ["a"], ids=["m1"])
    for _ in range(2):
        model.partial_fit(["other"] * 8000, ["b"] * 8000, sample_weight=[2] * 8000)
        model.merge(StreamNB().fit(["more"] * 4000, ["b"] * 4000, [2] * 4000))
    assert model.partial_fit(["hi"], ["a"], ids=["m1"]).class_count_[0] == 1
    assert model.unlearn(["other"] * 16_000, ["b"] * 16_000, [2] * 16_000).class_count_[1] == 16_000


@pytest.fixture
def read_differently(monkeypatch):
    """A model that learned its first message when that had more words."""
    with monkeypatch.context() as earlier:
        earlier.setattr(TextTokeniser, "rewrite", lambda _, texts: [b"agenda and " + text for text in texts])
        model = StreamNB().partial_fit(["win cash"], ["spam"], ids=["m1"])
    return reopened(model).partial_fit(["big prize", "free pills", "at noon"], ["spam", "spam", "ham"])


@pytest.mark.parametrize("others", [[], ["big prize"]])
def test_a_message_with_an_id_goes_though_it_is_now_read_differently(read_differently, others):
    texts = ["win cash", *others]
    model = read_differently.unlearn(texts, ["spam"] * len(texts))
    assert model.label_of("win cash", "m1") is None
    assert model.class_count_.tolist() == [1, 2 - len(others)]
    counts = model.token_counts(rare=True).counts
    assert counts.min() == 0
    assert counts.max() <= 1


@pytest.mark.parametrize("other", ["win cash", "never seen"])
def test_a_message_with_an_id_does_not_excuse_one_that_was_not_learned(read_differently, other):
    with pytest.raises(InputError, match="not all learned"):
        read_differently.unlearn(["win cash", other], ["spam"] * 2)
