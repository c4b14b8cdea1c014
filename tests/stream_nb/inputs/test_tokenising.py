"""Tokenising is a step of its own: it takes no lock, and its result can come from another process."""

import pickle
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import random_array

from stream_nb import StreamNB
from stream_nb.errors import InputError
from stream_nb.tokenisers.mail.tokeniser import MailTokeniser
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
