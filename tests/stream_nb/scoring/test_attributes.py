import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import load_iris
from sklearn.metrics import log_loss
from sklearn.naive_bayes import GaussianNB

from stream_nb import StreamNB
from stream_nb.errors import InputError, SettingsError

FIELDS = {"categorical": ["host"], "numeric": ["latency"]}
SCORINGS = ["calibrated", "multinomial", "complement", "bernoulli"]
DAY, START = 86_400, 1_600_000_000


def logs(size, latency="informative", seed=0):
    """A fifth are bad. Their words and hosts lean one way, and their latency does as asked."""
    rng = np.random.default_rng(seed)
    bad = rng.random(size) < 0.2
    timed_out = rng.random(size) < np.where(bad, 0.5, 0.1)
    latencies = {
        "informative": rng.lognormal(3 + 1.5 * bad, 0.8),
        "useless": rng.pareto(0.7, size),
        "repeats the text": rng.lognormal(3 + 4 * timed_out, 0.2),
    }[latency]
    hosts = rng.binomial(5, np.where(bad, 0.55, 0.45))
    messages = [
        {"text": f"get page {'timeout' if late else 'done'}", "host": f"web-{host}", "latency": value}
        for late, host, value in zip(timed_out, hosts.tolist(), latencies.tolist(), strict=True)
    ]
    return messages, np.where(bad, "bad", "ok").tolist()


@pytest.fixture
def sums_of(counts_of):
    def read(model):
        state = model.state()
        order = [state.header.labels.index(label) for label in model.classes_.tolist()]
        return counts_of(model), state.arrays["numbers.moments"][:, order].tobytes()

    return read


@pytest.mark.parametrize("scoring", ["multinomial", "bernoulli"])
def test_numbers_alone_equal_gaussian_nb_on_iris(scoring):
    rows, labels = load_iris(return_X_y=True)
    rows = np.column_stack([rows, np.full(150, 7.0)])[:140]
    model, oracle = StreamNB(scoring=scoring, numeric=list("abcde")), GaussianNB().fit(rows, labels[:140])
    for part in np.array_split(np.random.default_rng(0).permutation(140), 9):
        model.partial_fit(rows[part], labels[part]).predict(rows)
    np.testing.assert_allclose(model.predict_proba(rows), oracle.predict_proba(rows), rtol=0, atol=1e-9)
    np.testing.assert_allclose(model.predict_log_proba(rows), oracle.predict_log_proba(rows), atol=1e-9)


def test_a_plain_array_is_numbers_to_the_default_scoring():
    rows, labels = load_iris(return_X_y=True)
    model = StreamNB().fit(rows[::2], labels[::2])
    assert model.score(rows[1::2], labels[1::2]) > 0.92
    assert (
        pickle.loads(pickle.dumps(model)).predict_proba(rows).tolist() == model.predict_proba(rows).tolist()
    )


@pytest.mark.parametrize(
    ("latency", "most"), [("informative", 0.7), ("useless", 1.02), ("repeats the text", 1.02)]
)
def test_a_number_helps_as_far_as_it_can_and_probabilities_stay_honest(latency, most):
    training, (messages, labels) = logs(4000, latency), logs(8000, latency, seed=1)
    without = StreamNB(categorical=["host"]).fit(*training).predict_proba(messages)
    bad = StreamNB(**FIELDS).fit(*training).predict_proba(messages)[:, 0]
    assert log_loss(labels, 1 - bad) < most * log_loss(labels, without)
    bins = (bad * 10).astype(int)
    assert np.abs(np.bincount(bins, bad - (np.array(labels) == "bad"))).sum() / len(bad) < 0.04


@pytest.mark.parametrize("scoring", SCORINGS)
def test_a_category_is_evidence_and_is_not_the_word(scoring):
    messages = [{"host": "a", "status": 200}, {"host": "b", "status": 500}] * 10
    model = StreamNB(scoring=scoring, categorical=["host", "status"]).fit(messages, ["ok", "bad"] * 10)
    asked = [{"host": " B"}, {"status": 500.0}, {"status": "500.0"}, {"host": "a"}]
    assert model.predict(asked).tolist() == ["bad", "bad", "bad", "ok"]
    assert [each.status for each in model.classify(["b", {"status": "b"}])] == ["unsure"] * 2
    assert sorted(model.token_counts().names) == ["host=a", "host=b", "status=200", "status=500"]


@pytest.mark.parametrize("scoring", SCORINGS)
@pytest.mark.parametrize("nothing", [None, math.nan, math.inf, -1e300, 2**63 - 1, 10**400, "", "-", pd.NA])
def test_a_missing_or_absurd_number_is_left_out(scoring, nothing, sums_of):
    given, absent = {"text": "timeout", "latency": nothing}, {"text": "timeout"}
    first, second = (StreamNB(scoring=scoring, **FIELDS).fit(*logs(100)) for _ in range(2))
    assert first.predict_proba_one(given) == first.predict_proba_one("timeout")
    assert sums_of(first.partial_fit([given], ["ok"])) == sums_of(second.partial_fit([absent], ["ok"]))


def test_a_number_decides_where_words_that_always_sufficed_are_new():
    messages = [{"text": ("done", "timeout")[n % 2], "latency": 20 + n + 900 * (n % 2)} for n in range(200)]
    model = StreamNB(numeric=["latency"]).fit(messages, ["ok", "slow"] * 100)
    asked = [{"text": "unheard", "latency": 100}, {"latency": 1000}]
    assert model.predict_proba(asked).diagonal().min() > 0.85


def test_an_outlier_and_a_constant_do_no_harm():
    (messages, labels), (unseen, truth) = logs(3000), logs(3000, seed=1)
    clean = log_loss(truth, StreamNB(**FIELDS).fit(messages, labels).predict_proba(unseen))
    for at in (0, 1500, 2999):
        spoilt = [each | {"port": 443} for each in messages]
        spoilt[at]["latency"] = 1e14
        model = StreamNB(categorical=["host"], numeric=["latency", "port"]).fit(spoilt, labels)
        assert log_loss(truth, model.predict_proba([each | {"port": 80} for each in unseen])) < 1.15 * clean


@pytest.mark.parametrize("scoring", ["calibrated", "multinomial"])
def test_order_unlearning_corrections_and_merging_are_exact(scoring, sums_of):
    (messages, labels), (extra, wrong) = logs(300), logs(50, "useless", seed=2)

    def new():
        return StreamNB(scoring=scoring, **FIELDS)

    expected = sums_of(new().fit(messages, labels))
    assert sums_of(new().fit(messages[::-1], labels[::-1])) == expected
    assert sums_of(new().fit(extra + messages, wrong + labels).unlearn(extra, wrong)) == expected
    assert (
        sums_of(new().fit(messages[100:], labels[100:]).merge(new().fit(messages[:100], labels[:100])))
        == expected
    )
    corrected = new().partial_fit(messages, ["typo"] * 300, ids=range(300))
    for _ in range(2):
        assert sums_of(corrected.partial_fit(messages, labels, ids=range(300))) == expected


@pytest.mark.parametrize("half_life", [None, "1d"])
def test_numbers_that_were_never_learned_cannot_be_unlearned(half_life, sums_of):
    model = StreamNB(numeric=["n"], half_life=half_life).fit([{"n": 1}, {"n": 2}, {"n": 3}], ["a"] * 3)
    before = sums_of(model)
    with pytest.raises(InputError, match="not all learned"):
        model.unlearn([{"n": 50}], ["a"])
    assert sums_of(model) == before


def test_ageing_weighs_numbers_as_it_does_messages():
    rng = np.random.default_rng(0)
    labels, times = np.arange(400) % 2, START + np.arange(400) * DAY / 20
    rows = 1e6 + rng.normal(labels + np.arange(400) / 100, 1)[:, None]
    model = StreamNB(scoring="multinomial", numeric=["n"], half_life="1d")
    model.partial_fit(rows, labels, ids=range(400), timestamps=times).unlearn(rows[-30:], labels[-30:])
    oracle = GaussianNB().fit(rows[:-30], labels[:-30], sample_weight=2 ** ((times[:-30] - START) / DAY))
    np.testing.assert_allclose(model.predict_proba(rows), oracle.predict_proba(rows), atol=1e-4)


@pytest.mark.parametrize("scoring", ["calibrated", "bernoulli"])
def test_batching_and_snapshots_change_no_prediction(scoring, tmp_path):
    messages, labels = logs(3000)
    whole = StreamNB(scoring=scoring, **FIELDS).fit(messages, labels)
    StreamNB(scoring=scoring, **FIELDS).fit(messages[:2500], labels[:2500]).save(tmp_path / "model")
    resumed = StreamNB.load(tmp_path / "model")
    for message, label in zip(messages[2500:], labels[2500:], strict=True):
        resumed.learn_one(message, label)
    assert resumed.predict_proba(messages).tolist() == whole.predict_proba(messages).tolist()
    with pytest.raises(SettingsError, match="numeric"):
        StreamNB.load(tmp_path / "model", numeric=["size"])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_data_frame_equals_its_rows(frame, sums_of):
    messages, labels = logs(200)
    for at, name in enumerate(messages[0], 1):
        messages[at][name] = None
    model = StreamNB(**FIELDS).fit(frame(messages), labels)
    assert sums_of(model) == sums_of(StreamNB(**FIELDS).fit(messages, labels))
    with pytest.raises(InputError, match="no column 'latency'"):
        model.predict(frame({"host": ["a"], "Latency": [1]}))


@pytest.mark.parametrize("scoring", SCORINGS)
def test_an_explanation_shows_attributes(scoring):
    model = StreamNB(scoring=scoring, **FIELDS).fit(*logs(1000))
    slow, slower = (model.explain({"text": "timeout", "host": "web-4", "latency": n}) for n in (200, 400))
    assert {"latency=200", "host=web-4", "timeout"} <= {each.token for each in slow.tokens}
    assert slow.label == "bad"
    assert slow.score == pytest.approx(slow.prior + sum(each.weight for each in slow.tokens) + slow.rest)
    assert slow.prior == pytest.approx(slower.prior, abs=1e-4)


def test_a_batch_in_many_pieces_keeps_attributes_with_their_texts():
    messages, labels = logs(300)
    long = [each | {"text": each["text"] + " and so on" * 300} for each in messages]
    model = StreamNB(**FIELDS).fit(long, labels)
    np.testing.assert_allclose(model.predict_proba(long), [model.predict_proba([each])[0] for each in long])


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        ([{"latency": 1}, {"latency": "slow"}], "message 1: the numeric field 'latency'"),
        ([{"host": "a"}, {"host": ["a"]}], "message 1: the categorical field 'host'"),
        ([{"host": "a"}, {"body": "a"}], "message 1 has none of the fields"),
        (np.ones((2, 2)), "pass mappings or a data frame"),
    ],
)
def test_bad_attributes_are_refused_by_name(messages, cause):
    with pytest.raises(InputError, match=cause):
        StreamNB(**FIELDS).partial_fit(messages, ["a", "b"])


@pytest.mark.parametrize("scoring", SCORINGS)
def test_an_empty_model_and_an_empty_batch(scoring):
    model = StreamNB(scoring=scoring, **FIELDS)
    assert model.predict_proba_one({"latency": 1}) == {}
    assert model.fit(*logs(50)).partial_fit([], []).unlearn([], []).predict_proba([]).shape == (0, 2)
