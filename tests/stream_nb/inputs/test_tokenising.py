"""Tokenising is a step of its own: it takes no lock, and its result can come from another process."""

import pickle
import threading
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import random_array

from stream_nb import StreamNB
from stream_nb.errors import InputError
from stream_nb.inputs import tokenising
from stream_nb.tokenisers.mail.tokeniser import MailTokeniser
from stream_nb.tokenisers.text import TextTokeniser
from stream_nb.tokenisers.tokens import readable

ATTRIBUTES = {"categorical": ["host"], "numeric": ["size"]}


def with_attributes(texts):
    return [{"text": text, "host": len(text) % 3, "size": len(text)} for text in texts]


@pytest.mark.parametrize(
    "call",
    [
        lambda model: model.partial_fit(["slow"], ["ham"]),
        lambda model: model.partial_fit(["slow", "other"], ["ham", "spam"], ids=[1, 2]),
        lambda model: model.unlearn(["slow"], ["spam"]),
        lambda model: model.predict(["slow"]),
        lambda model: model.explain("slow"),
    ],
    ids=["partial_fit", "partial_fit with ids", "unlearn", "predict", "explain"],
)
def test_no_call_waits_while_another_tokenises(call, monkeypatch):
    model = StreamNB(kind="mail").partial_fit(["lunch", "slow"], ["ham", "spam"])
    started, resume, rewrite = threading.Event(), threading.Event(), MailTokeniser.rewrite

    def held_up(self, messages):
        if b"slow" in messages:
            started.set()
            resume.wait()
        return rewrite(self, messages)

    monkeypatch.setattr(MailTokeniser, "rewrite", held_up)
    with ThreadPoolExecutor(2) as threads:
        try:
            slow = threads.submit(call, model)
            assert started.wait(60)
            assert threads.submit(model.predict_one, "lunch").result(60) == "ham"
            threads.submit(model.learn_one, "noon", "ham").result(60)
        finally:
            resume.set()
        slow.result()


@pytest.fixture(scope="module")
def other_process():
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        yield pool


@pytest.mark.parametrize(
    ("settings", "form"),
    [
        ({}, list),
        ({"kind": "mail"}, lambda texts: [f"Subject: {text[:20]}\n\n{text}" for text in texts]),
        ({"kind": "log", "scoring": "multinomial"}, list),
        (ATTRIBUTES, with_attributes),
        ({"scoring": "bernoulli"}, lambda texts: random_array((len(texts), 40), density=0.2, rng=0).tocsr()),
    ],
    ids=["text", "mail", "log", "attributes", "matrix"],
)
def test_tokens_from_another_process_teach_the_same(settings, form, other_process, stream, counts_of):
    texts, labels = stream(3000)
    messages, here, there = form(texts), StreamNB(**settings), StreamNB(**settings)
    tokenised = other_process.submit(there.tokeniser(), messages).result()
    for model, given_as in (here, messages), (there, tokenised):
        model.partial_fit(given_as, labels, ids=range(3000))
    assert counts_of(there) == counts_of(here)
    assert there.token_counts().names == here.token_counts().names
    assert there.classify(tokenised) == here.classify(messages)
    assert there.unlearn(tokenised, labels).usage().tokens == 0


@pytest.mark.parametrize("other", [{"kind": "log"}, {"scoring": "bernoulli"}, {"categorical": ["host"]}])
def test_tokens_made_for_another_model_are_refused(other):
    model, tokenised = StreamNB().partial_fit(["a", "b"], ["x", "y"]), StreamNB(**other).tokeniser()(["a"])
    with pytest.raises(InputError, match="were tokenised as"):
        model.partial_fit(tokenised, ["z"])
    with pytest.raises(InputError, match="were tokenised as"):
        model.predict(tokenised)
    assert model.changes == 2


def test_a_pickled_tokeniser_holds_no_message():
    model = StreamNB()
    model.predict_one("a private word")
    assert b"private" not in pickle.dumps(model.tokeniser())


def spelled(pieces):
    """Each message's keys, their text, their repeats and its numbers."""
    return [
        (
            one.keys.tolist(),
            readable(one.spell(np.arange(len(one.keys)))),
            one.repeats.tolist() or [1] * len(one.keys),
            one.numbers.tolist(),
        )
        for tokens in pieces
        for one in (tokens.part(row, row + 1) for row in range(len(tokens)))
    ]


@given(rows=st.lists(st.integers(0, 5), max_size=8).map(sorted))
def test_any_rows_of_a_batch_are_as_if_tokenised_alone(rows):
    tokenise = StreamNB(scoring="multinomial", **ATTRIBUTES).tokeniser()
    messages = with_attributes(["a b a", "", "long " * 30_000, "c 12", "wide " * 30_000, "d"])
    batch = tokenise(messages)
    assert len(batch.pieces) > 1
    alone = [each for row in rows for each in spelled(tokenise([messages[row]]).pieces)]
    assert spelled(batch.take(np.array(rows, np.int64))) == alone


@pytest.mark.parametrize("settings", [{}, {"half_life": 1000}, ATTRIBUTES], ids=str)
@pytest.mark.parametrize("with_ids", [False, True])
def test_portions_change_no_result(settings, with_ids, stream, counts_of, monkeypatch):
    texts, labels = stream(6000, ("a", "b", "c"))
    messages = with_attributes(texts) if "numeric" in settings else texts
    options = {"timestamps": [None if n % 3000 else 1.7e9 + n for n in range(6000)]}
    options |= (
        {"ids": [n % 5000 for n in range(6000)]} if with_ids else {"sample_weight": np.arange(6000) % 3}
    )
    whole = StreamNB(**settings).partial_fit(messages, labels, **options)
    expected = whole.predict_log_proba(messages)
    monkeypatch.setattr(tokenising, "PORTION_KEYS", 1)
    assert len(whole.tokeniser()(messages).pieces) > 1
    in_portions = StreamNB(**settings).partial_fit(messages, labels, **options)
    assert counts_of(in_portions) == counts_of(whole)
    assert (in_portions.predict_log_proba(messages) == expected).all()


def test_a_bad_label_in_the_last_portion_refuses_them_all(stream, monkeypatch):
    monkeypatch.setattr(tokenising, "PORTION_KEYS", 1)
    (texts, labels), model = stream(6000), StreamNB()
    with pytest.raises(InputError, match="message 5999 has no label"):
        model.partial_fit(texts, [*labels[:-1], None])
    assert (model.changes, model.state().header.labels) == (0, [])


def test_a_class_that_arrives_between_two_portions_is_in_every_answer(stream, monkeypatch):
    monkeypatch.setattr(tokenising, "PORTION_KEYS", 1)
    texts, labels = stream(6000)
    model, pieces = StreamNB().partial_fit(texts, labels), []

    def mask(self, packed):
        pieces.append(packed)
        if len(pieces) == 2:
            model.learn_one("parcel", "news")
        return packed

    monkeypatch.setattr(TextTokeniser, "mask", mask)
    answer = model.predict_proba(texts)
    assert answer.shape == (6000, 3)
    assert (answer == model.predict_proba(texts)).all()


@pytest.mark.parametrize("method", ["partial_fit", "score"])
def test_a_large_call_holds_the_tokens_of_a_portion_only(method, stream, monkeypatch):
    monkeypatch.setattr(tokenising, "PORTION_KEYS", 1)
    texts, labels = stream(100)
    texts = [" ".join(texts[at:] + texts[:at]).encode() for at in range(100)] * 40
    # Otherwise the calibration sample would keep 20 MB of these long messages, as part of the model.
    model = StreamNB(max_memory="50MB").partial_fit(texts[:100], labels)
    getattr(model, method)(texts[:100], labels)
    tracemalloc.start()
    try:
        getattr(model, method)(texts, labels * 40)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < sum(map(len, texts)) / 2
