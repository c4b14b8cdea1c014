import pickle
import time

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb import StreamNB
from stream_nb.errors import InputError, SettingsError
from stream_nb.state import Position, Progress


def test_a_relabelled_message_counts_once(counts_of):
    model = StreamNB()
    for label in ["spam", "ham", "ham", "ham"]:
        model.partial_fit(["see you at noon"], [label], ids=["m1"])
    assert counts_of(model) == counts_of(StreamNB().partial_fit(["see you at noon"], ["ham"]))


def test_a_person_outranks_a_rule_even_after_a_restore():
    model = StreamNB()
    for label, automatic in [("spam", True), ("ham", False), ("spam", True)]:
        model = pickle.loads(
            pickle.dumps(model.partial_fit(["hi"], [label], ids=["m1"], automatic=[automatic]))
        )
    assert (model.classes_.tolist(), model.class_count_.tolist()) == (["ham"], [1])


@pytest.mark.parametrize("times", [(None, 1000), (4e9, None)])
@pytest.mark.parametrize("order", [(0, 1), (1, 0), (0, 1, 0)])
def test_where_one_label_has_no_time_the_later_offset_wins(times, order):
    model = StreamNB()
    for offset in order:
        label = ["spam", "ham"][offset]
        model.partial_fit(["hi"], [label], ids=["m1"], timestamps=[times[offset]], places=[(0, offset)])
    assert model.classes_.tolist() == ["ham"]


def test_a_plain_call_corrects_a_label_from_a_stream():
    model = StreamNB().partial_fit(["hi"], ["spam"], ids=["m1"], timestamps=[4e9], places=[(3, 7)])
    assert model.partial_fit(["hi"], ["ham"], ids=["m1"]).classes_.tolist() == ["ham"]


def test_colliding_ids_and_missing_ids_all_count():
    model = StreamNB().partial_fit(["a", "b", "b", "b", "b"], ["x"] * 5, ids=[1, 1, "1", None, None])
    assert model.class_count_.tolist() == [4]


EVENTS = st.lists(
    st.tuples(st.integers(0, 4), st.sampled_from(["a", "b", "c", None]), st.booleans(), st.integers(0, 3)),
    max_size=30,
)


@given(events=EVENTS, rng=st.randoms(use_true_random=False))
def test_events_in_any_order_give_the_winners_counts(events, rng, counts_of):
    texts = [f"shared words and {'x' * n}" for n in range(5)]
    placed = [(*event, (offset % 2, offset)) for offset, event in enumerate(events)]
    ranked = sorted(placed, key=lambda event: (not event[2], event[3], event[4]))
    winners = {message: label for message, label, *_ in ranked}
    winners = {texts[message]: label for message, label in winners.items() if label}
    rng.shuffle(placed)
    model = StreamNB()
    for part in (placed[:7], placed[7:], placed[:3]):
        ids, labels, automatic, times, places = ([event[n] for event in part] for n in range(5))
        model.partial_fit(
            [texts[n] for n in ids], labels, ids=ids, automatic=automatic, timestamps=times, places=places
        )
    assert counts_of(model) == counts_of(StreamNB().partial_fit(list(winners), list(winners.values())))


@pytest.mark.parametrize("scoring", ["calibrated", "multinomial"])
@pytest.mark.parametrize("labels", [("ham", "spam"), tuple("abcdefg")])
def test_unlearn_restores_the_counts(scoring, labels, stream, counts_of):
    texts, chosen = stream(900, labels)
    weights = np.linspace(0.1, 900, 900)
    model = StreamNB(scoring=scoring).partial_fit(texts, chosen, sample_weight=weights)
    model.unlearn(texts[300:], chosen[300:], sample_weight=weights[300:])
    expected = StreamNB(scoring=scoring).partial_fit(texts[:300], chosen[:300], sample_weight=weights[:300])
    assert counts_of(model) == counts_of(expected)
    assert model.usage().tokens == expected.usage().tokens


@pytest.mark.parametrize(
    ("texts", "labels"),
    [
        (["never seen"], ["ham"]),
        (["win cash"], ["ham"]),
        (["win cash"], ["other"]),
        (["win cash"] * 2, ["spam"] * 2),
    ],
)
def test_unlearning_what_was_never_learned_is_refused(texts, labels, counts_of):
    model = StreamNB().partial_fit(["win cash", "big prize", "lunch today"], ["spam", "spam", "ham"])
    before = counts_of(model)
    with pytest.raises(InputError, match="cannot unlearn"):
        model.unlearn(texts, labels)
    assert counts_of(model) == before


def test_an_unlearned_message_can_be_learned_again_under_its_id():
    model = StreamNB().partial_fit(["hello"], ["ham"], ids=["m1"], sample_weight=[3])
    assert model.unlearn(["hello"], ["ham"]).usage().tokens == 0
    assert model.partial_fit(["hello"], ["ham"], ids=["m1"]).class_count_.tolist() == [1]


def test_a_correction_older_than_the_ledger_is_learned_as_new():
    model = StreamNB(max_memory="1MB").partial_fit(["hi"] * 10_000, ["ham"] * 10_000, ids=range(10_000))
    model.partial_fit(["hi", "hi"], ["spam", "spam"], ids=[0, 9999])
    assert model.class_count_.tolist() == [9999, 2]


def test_merge_equals_one_model_of_everything(stream, counts_of):
    first, second = stream(1500, ("b", "a")), stream(1500, ("c", "a", "b"), seed=1)
    merged = StreamNB().partial_fit(*first).merge(StreamNB().partial_fit(*second, ids=range(1500)))
    whole = StreamNB().partial_fit(*first).partial_fit(*second)
    assert counts_of(merged) == counts_of(whole)
    unseen = stream(300, ("a", "b", "c"), seed=2)[0]
    assert np.abs(merged.predict_proba(unseen) - whole.predict_proba(unseen)).mean() < 0.05
    assert counts_of(merged.partial_fit(*second, ids=range(1500))) == counts_of(whole)


def test_merge_refuses_to_count_a_message_twice():
    ours, theirs = (StreamNB().partial_fit(["hi", text], ["a", "b"], ids=[1, 2]) for text in ("x", "y"))
    for other, reason in [(theirs, "the same 1 messages"), (ours, "another model"), ("a/path", "load")]:
        with pytest.raises(InputError, match=reason):
            ours.merge(other)
    assert ours.class_count_.tolist() == [1, 1]


def test_a_message_that_we_retracted_and_they_learned_can_be_corrected_after_a_merge():
    ours, theirs = (StreamNB().partial_fit(["hi"], [label], ids=["m1"]) for label in (None, "spam"))
    assert ours.merge(theirs).partial_fit(["hi"], ["ham"], ids=["m1"]).classes_.tolist() == ["ham"]


def test_a_retraction_that_came_first_survives_pickling():
    model = pickle.loads(pickle.dumps(StreamNB().partial_fit(["hi"], [None], ids=["m1"], timestamps=[9])))
    assert not len(model.partial_fit(["hi"], ["spam"], ids=["m1"], timestamps=[1]).classes_)


@pytest.mark.parametrize("dtype", ["float64", "Int64"])
def test_a_column_of_ids_with_a_gap_still_corrects(dtype):
    model = StreamNB().partial_fit(["hi"], ["spam"], ids=[7])
    model.partial_fit(["hi"] * 3, ["ham"] * 3, ids=pd.Series([7, None, None], dtype=dtype))
    assert (model.classes_.tolist(), model.class_count_.tolist()) == (["ham"], [3])


def test_merge_refuses_other_settings_and_shared_labels():
    with pytest.raises(SettingsError, match="kind = 'log'"):
        StreamNB().merge(StreamNB(kind="log"))
    ours, theirs = StreamNB(), StreamNB().partial_fit(["hi"], ["ham"])
    ours.progress = theirs.progress = Progress(positions={"labels/0": Position(4)})
    with pytest.raises(InputError, match="labels/0"):
        ours.merge(theirs)
    assert not len(ours.classes_)


@pytest.mark.parametrize("settings", [{}, {"half_life": "1h"}, {"scoring": "bernoulli"}])
def test_a_restored_model_goes_on_exactly_like_the_original(settings, stream, counts_of, tmp_path):
    texts, labels = stream(4000, (3, 1, 2))
    times = np.arange(4000) * 10.0
    model = StreamNB(**settings).partial_fit(
        texts[:2500], labels[:2500], ids=range(2500), timestamps=times[:2500]
    )
    model.save(tmp_path / "model")
    restored = StreamNB.load(tmp_path / "model")
    for each in (model, restored):
        each.partial_fit(texts[2000:], labels[2000:], ids=range(2000, 4000), timestamps=times[2000:])
    assert counts_of(restored) == counts_of(model)
    assert restored.token_counts().names == model.token_counts().names
    assert restored.version == model.version
    np.testing.assert_allclose(restored.predict_proba(texts), model.predict_proba(texts), atol=1e-9)


def test_settings_that_contradict_a_snapshot_are_refused(tmp_path):
    StreamNB(kind="log").save(tmp_path / "model")
    with pytest.raises(SettingsError, match="kind = 'log', not 'mail'"):
        StreamNB.load(tmp_path / "model", kind="mail")
    assert StreamNB.load(tmp_path / "model", kind="log", threshold=0.5).settings.threshold == 0.5


@pytest.mark.parametrize("half_life", [None, "30d"])
@pytest.mark.parametrize("ahead", [9 * 3600, 3 * 86_400, 72 * 365 * 86_400])
@pytest.mark.parametrize("correction_ahead", [0, 2 * 3600])
def test_a_label_dated_in_the_future_can_be_corrected(half_life, ahead, correction_ahead):
    if correction_ahead and ahead < 86_400:
        # Both come from a clock in another time zone, so their times do count.
        ahead, correction_ahead = correction_ahead, ahead
    model, now = StreamNB(half_life=half_life), time.time()
    model.partial_fit(["hi"], ["spam"], ids=["m1"], timestamps=[now + ahead], places=[(0, 1)])
    model = pickle.loads(pickle.dumps(model))
    model.partial_fit(["hi"], ["ham"], ids=["m1"], timestamps=[now + correction_ahead], places=[(0, 2)])
    assert model.label_of("hi", "m1") == "ham"
    model.partial_fit(["hi"], ["spam"], ids=["m1"], timestamps=[now + ahead], places=[(0, 1)])
    assert model.label_of("hi", "m1") == "ham"


def test_times_from_one_wrong_clock_keep_their_order():
    later, earlier = time.time() + 9 * 3600, time.time() + 8 * 3600
    model = StreamNB().partial_fit(["hi"] * 2, ["ham", "spam"], ids=["m1"] * 2, timestamps=[later, earlier])
    assert model.label_of("hi", "m1") == "ham"


@pytest.mark.parametrize("places", [None, [(1, 5), (0, 900), (1, 5)]])
def test_a_label_dated_years_ahead_loses_in_any_order(places):
    times = [4e9, time.time(), 4e9]
    model = StreamNB().partial_fit(
        ["hi"] * 3, ["spam", "ham", "spam"], ids=[1] * 3, timestamps=times, places=places
    )
    assert model.label_of("hi", 1) == "ham"
