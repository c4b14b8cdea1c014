import math
from concurrent.futures import ThreadPoolExecutor

import msgspec
import numpy as np
import pytest

from stream_nb import StreamNB
from stream_nb.errors import InputError, SettingsError


@pytest.fixture(scope="module")
def trained(stream):
    return StreamNB().partial_fit(*stream(2000))


def test_an_empty_model_has_no_answer():
    model = StreamNB()
    assert model.predict_proba_one("hello") == {}
    assert model.predict_one("hello") is None
    assert model.classify(["hello"])[0].status == "not_ready"
    assert model.partial_fit([], []).predict_proba([]).shape == (0, 0)


def test_one_class_is_not_ready_and_says_what_is_missing():
    model = StreamNB().partial_fit(["buy now"] * 500, ["spam"] * 500)
    (prediction,) = model.classify(["buy now"])
    assert msgspec.to_builtins(prediction) == {
        "label": None, "status": "not_ready", "probability": None, "probabilities": {}
    }  # fmt: skip
    assert model.predict_one("buy now") is None
    assert "two labels, and has 500 of 'spam'" in model.missing()


def test_a_known_phrase_under_a_new_label_is_learned():
    model = StreamNB().partial_fit(
        ["invoice attached"] * 50 + ["win cash"] * 50, ["ham"] * 50 + ["spam"] * 50
    )
    before = model.predict_proba_one("invoice attached run.js")["spam"]
    model.learn_one("invoice attached run.js", "spam")
    assert model.predict_proba_one("invoice attached run.js")["spam"] > before


def test_a_late_label_is_added_and_only_its_class_changes(stream):
    model = StreamNB().partial_fit(*stream(10_000))
    before = model.class_count_.tolist()
    model.partial_fit(["your parcel has shipped"] * 20, ["news"] * 20)
    assert model.classes_.tolist() == ["ham", "news", "spam"]
    assert model.class_count_.tolist() == [before[0], 20, before[1]]
    assert model.predict_one("parcel shipped") == "news"


def test_one_mistyped_label_changes_nothing(stream):
    texts, labels = stream(1200)
    model = StreamNB().partial_fit(texts[:1000], labels[:1000])
    before = model.predict_proba(texts[1000:])
    model.learn_one(" ".join(texts[1000:]), "spma")
    after = model.predict_proba(texts[1000:])
    assert not after[:, 2].any()
    # The third class also moves scoring off the two-class kernel and onto the general one.
    np.testing.assert_allclose(after[:, :2], before, atol=1e-5)


def test_unknown_words_are_unsure_whatever_their_number(trained):
    one, many = trained.classify(["zzz", " ".join("zz" + "q" * n for n in range(500))])
    assert one == many
    assert one.status == "unsure"


def test_repetition_buys_no_certainty(trained, stream):
    texts = ["spamxa", "spamxa " * 3, "spamxa " * 10_000, " ".join(stream(400)[0]), ""]
    probabilities = trained.predict_proba(texts)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert probabilities[1].tolist() == probabilities[2].tolist()


def test_fixed_priors_hold_after_a_restore(tmp_path):
    texts, labels = ["lunch today"] * 990 + ["win cash"] * 10, ["ham"] * 990 + ["spam"] * 10
    assert StreamNB().partial_fit(texts, labels).predict_proba_one("")["spam"] == pytest.approx(0.01)
    for priors, spam in [("uniform", 0.5), ({"ham": 1, "spam": 1}, 0.5), ({"ham": 0.2, "spam": 0.8}, 0.8)]:
        StreamNB(priors=priors).partial_fit(texts, labels).save(tmp_path / "model")
        assert StreamNB.load(tmp_path / "model").predict_proba_one("")["spam"] == pytest.approx(spam)


def test_thresholds_are_per_class(stream):
    texts, labels = stream(1200)
    model = StreamNB(threshold={"ham": 0.5, "spam": 1.0}).partial_fit(texts[:1000], labels[:1000])
    assert {(p.label, p.status) for p in model.classify(texts[1000:])} == {
        ("ham", "sure"),
        ("spam", "unsure"),
    }


def test_min_examples_decides_readiness():
    data = (["win cash", "lunch today"], ["spam", "ham"])
    assert StreamNB().partial_fit(*data).classify(["cash"])[0].label is None
    assert StreamNB(min_examples=1).partial_fit(*data).classify(["cash"])[0].label == "spam"


@pytest.mark.parametrize("labels", [("ham", "spam"), ("a", "b", "c", "d")])
def test_batches_predict_exactly_as_one_by_one(labels, stream):
    texts, chosen = stream(3000, labels)
    single, batched = StreamNB(), StreamNB()
    for text, label in zip(texts, chosen, strict=True):
        single.learn_one(text, label)
    for start in range(0, 3000, 700):
        batched.partial_fit(texts[start : start + 700], chosen[start : start + 700])
    unseen = stream(50, labels, seed=1)[0]
    assert batched.predict_proba(unseen).tolist() == [
        list(single.predict_proba_one(t).values()) for t in unseen
    ]


@pytest.mark.parametrize("scoring", ["calibrated", "multinomial", "complement", "bernoulli"])
@pytest.mark.parametrize("labels", [("ham", "spam"), ("a", "b", "c")])
def test_an_explanation_adds_up_to_the_score(scoring, labels, stream):
    texts, chosen = stream(600, labels)
    model = StreamNB(scoring=scoring).partial_fit(texts[:500], chosen[:500])
    priors = {}
    for text in texts[500:530]:
        why, odds = model.explain(text, top=3), model.predict_proba_one(text)
        assert why.score == pytest.approx(math.log(odds[why.label] / odds[why.against]))
        assert why.score == pytest.approx(why.prior + sum(t.weight for t in why.tokens) + why.rest)
        assert all(t.token.replace("<start> ", "").replace(" <end>", "") in text for t in why.tokens)
        # What the tokens leave over is the prior, so it cannot depend on the text.
        assert why.prior == pytest.approx(priors.setdefault((why.label, why.against), why.prior), abs=1e-4)


@pytest.mark.parametrize(
    ("texts", "labels", "options", "cause"),
    [
        (["a", None], ["x", "new"], {}, "message 1 is NoneType"),
        (["a", "b"], ["new"], {}, "2 messages but 1 labels"),
        ("ab", ["x", "y"], {}, "must be a list"),
        (["a", "b"], ["new", None], {}, "message 1 has no label"),
        (["a", "b"], ["new", 3], {}, "strings or numbers"),
        (["a", "b"], ["new", ["x"]], {}, "is list"),
        (["a", "b"], ["new", "x"], {"sample_weight": [1, -1]}, "message 1 has the weight"),
        (["a", "b"], ["new", "x"], {"ids": ["m"]}, "1 ids"),
        (["a", "b", "c"], ["p", "q", "r"], {}, "past the limit of 3"),
    ],
)
def test_a_refused_batch_changes_nothing(texts, labels, options, cause, counts_of):
    model = StreamNB(max_classes=3).partial_fit(["hello"], ["x"])
    before = counts_of(model)
    with pytest.raises(InputError, match=cause):
        model.partial_fit(texts, labels, **options)
    assert counts_of(model) == before
    assert model.state().header.labels == ["x"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"alpah": 1}, "did you mean 'alpha'"), ({"alpha": 0}, "alpha"), ({"max_memory": "much"}, "unit")],
)
def test_a_bad_setting_is_named(settings, cause):
    with pytest.raises(SettingsError, match=cause):
        StreamNB(**settings)


def test_threads_lose_no_count(stream, counts_of):
    texts, labels = stream(8000, ("a", "b", "c"), vocabulary=50_000)
    model = StreamNB()

    def work(start):
        model.partial_fit(texts[start : start + 50], labels[start : start + 50])
        return model.predict_proba(texts[:200]).sum(axis=1)

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_allclose(list(pool.map(work, range(0, 8000, 50))), 1)
    assert counts_of(model) == counts_of(StreamNB().partial_fit(texts, labels))


@pytest.mark.parametrize("options", [{}, {"ids": range(30)}])
def test_a_message_of_no_weight_is_no_example(options, counts_of):
    texts, labels, weights = ["a", "b", "c"] * 10, ["x", "y", "z"] * 10, [1, 0, 0] * 10
    model = StreamNB().partial_fit(texts, labels, sample_weight=weights, **options)
    assert counts_of(model) == counts_of(StreamNB().partial_fit(["a"] * 10, ["x"] * 10))
    assert model.missing()
    assert model.unlearn(texts, labels, weights).classes_.tolist() == []


def test_more_than_a_thousand_classes():
    words = [f"w{''.join(chr(97 + int(digit)) for digit in str(n))}" for n in range(1500)]
    model = StreamNB().partial_fit(words * 6, list(range(1500)) * 6)
    assert model.predict(words).tolist() == list(range(1500))


def test_the_calibration_sample_is_the_same_however_classes_are_interleaved():
    messages = [(f"note {n % 7} w{n}", "spam" if n % 3 == 0 else "ham") for n in range(3000)]
    samples = []
    for ordered in messages, sorted(messages, key=lambda message: message[1]):
        model = StreamNB().partial_fit(["note", "note"], ["ham", "spam"])
        arrays = model.partial_fit(*zip(*ordered, strict=True)).state().arrays
        samples.append(sorted(arrays["sample.keys"].tolist()))
        assert np.bincount(arrays["sample.rows"][:, 1].astype(int)).tolist() == [512, 512]
    assert samples[0] == samples[1]
