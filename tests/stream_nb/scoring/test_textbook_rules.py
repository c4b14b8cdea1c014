import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB

from stream_nb import StreamNB
from stream_nb.errors import InputError
from stream_nb.store.table import CountTable

ORACLES = {"multinomial": MultinomialNB, "complement": ComplementNB, "bernoulli": BernoulliNB}


@pytest.mark.parametrize("scoring", ORACLES)
@given(
    seed=st.integers(0, 2**32 - 1),
    classes=st.integers(2, 9),
    alpha=st.floats(0.01, 5),
    largest=st.sampled_from([3, 50, 100_000]),
    cuts=st.lists(st.integers(0, 60), max_size=6),
)
def test_equals_scikit_learn_however_batched(scoring, seed, classes, alpha, largest, cuts):
    rng = np.random.default_rng(seed)
    matrix = sparse.csr_array(rng.integers(1, largest, (60, 400)) * (rng.random((60, 400)) < 0.05))
    unseen = sparse.csr_array(rng.integers(0, 3, (9, 400)) * (rng.random((9, 400)) < 0.05))
    labels, weights = rng.integers(0, classes, 60), rng.integers(1, 9, 60) / 4
    model = StreamNB(scoring=scoring, alpha=alpha)
    for rows in np.split(np.arange(60), sorted(cuts)):
        model.partial_fit(matrix[rows], labels[rows], sample_weight=weights[rows])
        model.predict_proba(unseen)
    oracle = ORACLES[scoring](alpha=alpha).fit(matrix, labels, sample_weight=weights)
    assert model.classes_.tolist() == oracle.classes_.tolist()
    assert model.class_count_.tolist() == oracle.class_count_.tolist()
    np.testing.assert_allclose(model.predict_proba(unseen), oracle.predict_proba(unseen), rtol=0, atol=1e-9)


@pytest.mark.parametrize("scoring", ORACLES)
def test_text_equals_scikit_learn_on_counted_words(scoring, stream):
    texts, labels = stream(400, ("a", "b", "c"))
    words = CountVectorizer().fit(texts[:300])
    oracle = ORACLES[scoring]().fit(words.transform(texts[:300]), labels[:300])
    model = StreamNB(scoring=scoring).partial_fit(texts[:300], labels[:300])
    expected = oracle.predict_proba(words.transform(texts[300:]))
    np.testing.assert_allclose(model.predict_proba(texts[300:]), expected, rtol=0, atol=1e-9)


def test_a_case_worked_by_hand():
    model = StreamNB(scoring="multinomial").partial_fit(["win win cash", "cash, today"], ["spam", "ham"])
    spam, ham = (3 / 6) * (2 / 6), (1 / 5) * (2 / 5)
    assert model.predict_proba_one("win cash unknown")["spam"] == pytest.approx(spam / (spam + ham))


@pytest.mark.parametrize("bad", [-1, np.nan, np.inf])
def test_a_bad_count_is_refused_by_row(bad):
    with pytest.raises(InputError, match="row 1"):
        StreamNB().partial_fit(sparse.csr_array([[1.0, 0], [0, bad]]), ["a", "b"])


def test_matrices_and_text_do_not_mix():
    model = StreamNB().partial_fit(sparse.eye_array(2), ["a", "b"])
    with pytest.raises(InputError, match="2 columns, and cannot take text"):
        model.predict(["hello"])
    with pytest.raises(InputError, match="3 columns"):
        model.partial_fit(sparse.eye_array(3), ["a", "b", "a"])


@pytest.mark.parametrize("settings", [{}, {"half_life": "300s"}, {"max_memory": "1MB"}], ids=str)
def test_bernoulli_kept_up_to_date_equals_one_read_afresh(settings, stream):
    texts, labels = stream(9000, ("a", "b", "c"), vocabulary=50_000)
    model = StreamNB(scoring="bernoulli", **settings)
    for start in range(0, 9000, 450):
        span = range(start, start + 450)
        model.partial_fit(texts[start:][:450], labels[start:][:450], ids=span, timestamps=span)
        if start == 900:
            model.unlearn(texts[:1300], labels[:1300])
        afresh = StreamNB.from_state(model.state(), max_memory="1GB").predict_log_proba(texts[:9])
        np.testing.assert_allclose(model.predict_log_proba(texts[:9]), afresh, rtol=0, atol=1e-9)


def test_bernoulli_does_not_read_the_vocabulary_for_each_message(stream, monkeypatch):
    model = StreamNB(scoring="bernoulli").partial_fit(*stream(500))
    model.predict_one("hello")
    monkeypatch.delattr(CountTable, "read_all")
    chances = []
    for _ in range(20):
        model.learn_one("parcel shipped", "spam")
        chances.append(model.predict_proba_one("parcel shipped")["spam"])
    assert chances == sorted(set(chances))
