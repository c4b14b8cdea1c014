from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

from stream_nb import StreamNB
from stream_nb.errors import InputError

DAY, START = 86_400, 1_600_000_000


def test_a_count_halves_in_a_half_life():
    model = StreamNB(half_life="30d").partial_fit(["old"] * 64, ["a"] * 64, timestamps=[START] * 64)
    for month in range(1, 7):
        model.partial_fit(["new"] * 5, ["b"] * 5, timestamps=[START + 30 * DAY * month] * 5)
        assert model.class_count_[0] == pytest.approx(64 / 2**month, rel=1e-3)


def test_a_replay_equals_following_live(stream, counts_of):
    texts, labels = stream(2000)
    times = START + np.arange(2000) * 900.0 + np.random.default_rng(0).normal(0, 3000, 2000)
    live = StreamNB(half_life="1d")
    for text, label, time in zip(texts, labels, times, strict=True):
        live.partial_fit([text], [label], timestamps=[time])
    replayed = StreamNB(half_life="1d").partial_fit(texts, labels, timestamps=times)
    assert counts_of(replayed) == counts_of(live)
    assert replayed.predict_proba(texts).tolist() == live.predict_proba(texts).tolist()


@pytest.mark.parametrize("absurd", [0, -1e300, START + 1000 * DAY, START * 10, 1e300])
def test_one_absurd_timestamp_wipes_nothing(absurd, stream):
    texts, labels = stream(200)
    times = [START] * 100 + [absurd] + [START] * 99
    model = StreamNB(half_life="1d").partial_fit(texts, labels, timestamps=times)
    assert 198.9 < model.class_count_.sum() < 207.1


def test_an_absurd_first_timestamp_does_not_set_the_clock(stream):
    model = StreamNB(half_life="1d").partial_fit(*stream(100), timestamps=[START * 10] + [START] * 99)
    assert 99 <= round(model.class_count_.sum()) <= 100


def test_ageing_follows_labels_that_flip(stream):
    texts, labels = stream(6500)
    flipped = labels[:3000] + ["spam" if label == "ham" else "ham" for label in labels[3000:]]
    accuracy = {}
    for half_life in (None, "500s"):
        model = StreamNB(half_life=half_life)
        model.partial_fit(texts[:6000], flipped[:6000], timestamps=START + np.arange(6000))
        accuracy[half_life] = np.mean(model.predict(texts[6000:]) == flipped[6000:])
    assert accuracy[None] < 0.6 < 0.7 < accuracy["500s"]


def test_a_late_correction_moves_only_what_is_left():
    model = StreamNB(half_life="1d").partial_fit(["hi"] * 5, ["a"] * 5, ids=range(5), timestamps=[START] * 5)
    model.partial_fit(["x"] * 5, ["c"] * 5, timestamps=[START + 5 * DAY] * 5)
    model.partial_fit(["hi"], ["b"], ids=[0], timestamps=[START + 5 * DAY])
    assert model.class_count_[:2] == pytest.approx([4 / 32, 1 / 32], rel=1e-3)
    assert model.unlearn(["hi"], ["b"]).classes_.tolist() == ["a", "c"]


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_merged_models_share_the_later_clock(order):
    models = [
        StreamNB(half_life="1d").partial_fit([label] * 64, [label] * 64, timestamps=[START + days * DAY] * 64)
        for label, days in [("old", 0), ("new", 6)]
    ]
    assert models[order[0]].merge(models[order[1]]).class_count_ == pytest.approx([64, 1], rel=1e-3)


@pytest.mark.parametrize("days", [1, 2, 3])
def test_the_first_messages_after_a_pause_count_in_full(days):
    model = StreamNB(half_life="1d").partial_fit(["old"] * 64, ["a"] * 64, timestamps=[START] * 64)
    model.partial_fit(["new"] * 3, ["b"] * 3, timestamps=[START + days * DAY] * 3)
    assert model.class_count_ == pytest.approx([64 / 2**days, 3], rel=1e-3)


@pytest.mark.parametrize(
    "form",
    [
        lambda times: times.astype(np.int64) * 1000,
        lambda times: times.astype("M8[ns]"),
        lambda times: list(times.astype("M8[D]")),
        lambda times: times.astype(str),
        lambda times: [datetime.fromtimestamp(each, UTC) for each in times.astype(np.int64).tolist()],
        lambda times: pd.Series(times).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        lambda times: pl.Series(times.astype("M8[us]")),
    ],
)
def test_timestamps_age_alike_in_every_form(form, counts_of):
    times, texts = np.arange(18_000, 18_020) * DAY, [f"day {'x' * n}" for n in range(20)]
    given, plain = (
        StreamNB(half_life="5d").partial_fit(texts, ["a", "b"] * 10, timestamps=each)
        for each in (form(times.astype("M8[s]")), times)
    )
    assert counts_of(given) == counts_of(plain)


def test_a_timestamp_that_is_no_time_is_refused_by_place():
    with pytest.raises(InputError, match="timestamp of message 1"):
        StreamNB(half_life="1d").partial_fit(["a", "b"], ["x", "y"], timestamps=[START, "last week"])


def test_gaps_in_an_old_table_do_not_age_it_away():
    times = pd.to_datetime(["2020-01-01"] * 10 + [None] * 5 + ["2020-01-01"] * 10)
    model = StreamNB(half_life="30d").partial_fit(["hi"] * 25, ["a"] * 25, timestamps=times)
    assert model.class_count_ == pytest.approx([25], rel=1e-3)


def test_nothing_is_sure_while_all_classes_but_one_have_aged_away():
    model = StreamNB(half_life="1h")
    model.partial_fit(["win cash", "lunch today"] * 50, ["spam", "ham"] * 50, timestamps=[START] * 100)
    statuses = []
    for text, label in [("win cash today", "spam"), ("lunch today", "ham")]:
        model.partial_fit([text] * 20, [label] * 20, timestamps=[START + 2 * DAY] * 20)
        statuses += [(each.label, each.status) for each in model.classify(["lunch today"])]
    assert statuses == [("spam", "unsure"), ("ham", "sure")]
