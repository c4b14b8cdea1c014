from unittest.mock import Mock

import numpy as np
import pytest

from stream_nb import StreamNB
from stream_nb.scoring.campaigns import Campaigns


@pytest.fixture
def usual(topics):
    return topics.messages(600, telling=0.15)


def log_odds(model, texts):
    return np.diff(model.predict_log_proba(texts))[:, 0]


def moved(before, after):
    """How far the log odds moved, as a share of their size."""
    return np.abs(after - before).mean() / np.abs(before).mean()


@pytest.mark.parametrize("personalised", [False, True])
@pytest.mark.parametrize(
    "settings", [{}, {"priors": "uniform"}, {"half_life": "30d"}, {"max_memory": "30MB"}]
)
def test_a_campaign_hardly_moves_other_messages(topics, usual, settings, personalised):
    model, (others, _) = StreamNB(**settings).partial_fit(*usual), topics.messages(200, telling=0.15)
    before, spam = log_odds(model, others), topics.text("spam", 60)
    names = topics.new_words(3000) if personalised else [""] * 3000
    model.partial_fit([f"{spam} {name}" for name in names], ["spam"] * 3000)
    assert moved(before, log_odds(model, others)) < 0.25
    assert model.classify([spam])[0].label == "spam"
    assert model.class_count_.sum() == pytest.approx(3600, rel=1e-3)


def test_a_second_campaign_is_discounted_before_the_next_fit(topics, usual):
    model, (others, _) = StreamNB().partial_fit(*usual), topics.messages(200, telling=0.15)
    model.partial_fit([topics.text("spam", 60)] * 20_000, ["spam"] * 20_000)
    before, fit = log_odds(model, others), model.state().arrays["fit.weights"]
    model.partial_fit([topics.text("spam", 60)] * 1000, ["spam"] * 1000)
    assert (model.state().arrays["fit.weights"] == fit).all()
    assert moved(before, log_odds(model, others)) < 0.25


def test_wrong_clicks_on_a_campaign_stay_a_minority(topics, usual):
    spam = " ".join(topics.common[:40])
    model = StreamNB().partial_fit(*usual).partial_fit([spam] * 5000, topics.swapped(["spam"] * 5000, 0.05))
    assert model.predict_proba_one(spam)["spam"] > 0.9


def test_campaigns_survive_batching_restoring_and_merging(topics, usual, tmp_path):
    texts, labels = usual[0] + [topics.text("spam", 60)] * 1000, usual[1] + ["spam"] * 1000
    others, whole, single = topics.messages(50)[0], StreamNB().partial_fit(texts, labels), StreamNB()
    for at in range(0, len(texts), 7):
        single.partial_fit(texts[at : at + 7], labels[at : at + 7])
    whole.save(tmp_path / "model")
    expected = log_odds(whole, others)
    assert log_odds(single, others).tolist() == expected.tolist()
    assert log_odds(StreamNB.load(tmp_path / "model"), others).tolist() == expected.tolist()
    halves = [StreamNB().partial_fit(texts[first::2], labels[first::2]) for first in range(2)]
    assert moved(expected, log_odds(halves[0].merge(halves[1]), others)) < 0.25


def test_a_campaign_can_be_taken_back(topics, usual):
    copies, (others, _) = ([topics.text("spam", 60)] * 2000, ["spam"] * 2000), topics.messages(100)
    plain, model = StreamNB().partial_fit(*usual), StreamNB().partial_fit(*usual).partial_fit(*copies)
    model.unlearn(*copies)
    assert (model.token_counts(rare=True).counts != plain.token_counts(rare=True).counts).nnz == 0
    assert moved(log_odds(plain, others), log_odds(model, others)) < 0.25


def test_traffic_that_is_all_templates_keeps_its_proportions(topics):
    """Each template is mostly of one label, by a share that discounting or a held sample would lose."""
    start, shares = " ".join(topics.new_words(12)), np.array([0.25, 0.4, 0.6, 0.75])
    templates = [f"{start} {word}" for word in topics.new_words(4)]
    chosen = topics.random.integers(4, size=8000)
    labels = np.where(topics.random.random(8000) < shares[chosen], "spam", "ham")
    model = StreamNB().partial_fit([templates[at] for at in chosen], labels)
    assert model.predict_proba(templates)[:, 1] == pytest.approx(shares, abs=0.08)


def test_memory_holds_however_many_campaigns_come(topics, usual):
    model = StreamNB(max_memory="2MB").partial_fit(*usual)
    for _ in range(70):
        model.partial_fit([topics.text("spam", 200)] * 200, ["spam"] * 200)
        assert model.usage().memory <= 2_000_000
    assert len(model.state().arrays["campaigns.lengths"])


def test_the_discount_follows_a_clock_that_a_repeated_label_moves(topics, usual):
    texts, labels = usual[0] + [topics.text("spam", 60)] * 1000, usual[1] + ["spam"] * 1000
    model = StreamNB(half_life=100).partial_fit(texts, labels, ids=range(1600), timestamps=[1e9] * 1600)
    others = topics.messages(20)[0]
    model.predict(others)
    model.partial_fit(texts[:200], labels[:200], ids=range(200), timestamps=[1e9 + 50] * 200)
    restored = StreamNB.from_state(model.state())
    assert log_odds(model, others).tolist() == log_odds(restored, others).tolist()


def test_a_restored_model_still_knows_the_copies_of_a_long_message(topics, usual):
    """The sample keeps only a part of their keys."""
    spam, others = topics.text("spam", 400), topics.messages(20)[0]
    model = StreamNB(max_memory="30MB").partial_fit(*usual).partial_fit([spam] * 10, ["spam"] * 10)
    restored = StreamNB.from_state(model.state())
    for each in model, restored:
        each.partial_fit([spam] * 300, ["spam"] * 300)
    assert log_odds(model, others).tolist() == log_odds(restored, others).tolist()


def test_a_campaign_is_dropped_if_it_alone_is_past_a_lower_limit(topics, usual):
    model = (
        StreamNB().partial_fit(*usual).partial_fit([" ".join(topics.new_words(3000))] * 100, ["spam"] * 100)
    )
    assert len(model.state().arrays["campaigns.keys"]) > 6000
    assert len(model.set_params(max_memory="1MB").state().arrays["campaigns.keys"]) < 1000


def test_a_batch_is_counted_whole_with_no_memory_to_note_a_campaign(topics, usual, monkeypatch):
    model = StreamNB().partial_fit(*usual)
    monkeypatch.setattr(Campaigns, "note", Mock(side_effect=MemoryError))
    model.partial_fit([topics.text("spam")] * 5000, ["spam"] * 5000)
    assert Campaigns.note.called
    assert model.class_count_.sum() == 5600
