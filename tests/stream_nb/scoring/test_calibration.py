import os

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from benchmarks.corpora import VARIABLE, load
from stream_nb import StreamNB
from stream_nb.scoring import regression


def test_with_no_wrong_labels_the_fit_is_scikit_learns():
    random = np.random.default_rng(0)
    features, weights = random.normal(size=(500, 3)), random.uniform(0.5, 2, 500)
    labels = random.random(500) < expit(features @ [1, -2, 0.3])
    by_class = np.stack([features * np.where(labels, 1, -1)[:, None], 0 * features], axis=1)
    ours = regression.fit(by_class, np.zeros((500, 2)), weights, np.ones(3), 2, most_wrong=0)
    theirs = LogisticRegression(fit_intercept=False, tol=1e-8).fit(features, labels, sample_weight=weights)
    assert ours.coefficients == pytest.approx(theirs.coef_[0], abs=0.01)


@pytest.mark.parametrize("share", [0, 0.03, 0.08])
def test_wrong_labels_are_counted_and_cost_little_sureness(topics, share):
    (texts, labels), (test, truth) = topics.messages(3000), topics.messages(500)
    model = StreamNB().partial_fit(texts, topics.swapped(labels, share))
    assert model.wrong_label_share == pytest.approx(share, abs=0.02)
    assert StreamNB.from_state(model.state()).wrong_label_share == model.wrong_label_share
    assert model.verdicts(test).sure.mean() > 0.9
    assert model.score(test, truth) > 0.99


def test_the_share_of_wrong_labels_is_unknown_without_a_fit(topics):
    assert StreamNB().wrong_label_share is None
    assert StreamNB(scoring="multinomial").partial_fit(*topics.messages(100)).wrong_label_share is None


def test_labels_that_are_often_wrong_are_taken_for_real_doubt(topics):
    (texts, labels), (test, _) = topics.messages(3000), topics.messages(500)
    verdicts = StreamNB().partial_fit(texts, topics.swapped(labels, 0.25)).verdicts(test)
    assert verdicts.best_probabilities().mean() == pytest.approx(0.75, abs=0.05)
    assert verdicts.sure.mean() < 0.02


def test_a_rare_label_that_is_never_recognised_is_not_put_down_to_error(topics):
    labels = np.where(topics.random.random(4000) < 0.09, "spam", "ham")
    model = StreamNB().partial_fit(topics.messages(4000)[0], labels)
    assert model.wrong_label_share in (None, pytest.approx(0, abs=0.015))
    assert model.predict_proba(topics.messages(500)[0])[:, 1].mean() == pytest.approx(0.09, abs=0.02)


@pytest.mark.parametrize("share", [0.1, 0.35])
def test_wrong_labels_are_found_among_many_classes(topics, share):
    own, truth = np.reshape(topics.new_words(600), (60, 10)), topics.random.integers(60, size=6500)
    texts = [" ".join([*topics.random.choice(own[label], 4), topics.text("ham", 8, 0)]) for label in truth]
    labels = np.where(topics.random.random(6500) < share, topics.random.integers(60, size=6500), truth)
    model = StreamNB().partial_fit(texts[:6000], labels[:6000])
    assert model.wrong_label_share == pytest.approx(share, abs=0.04)
    assert model.score(texts[6000:], truth[6000:]) > 0.98


@pytest.mark.parametrize("count", [150, 1500])
def test_random_labels_are_not_taken_for_mistakes(topics, count):
    (texts, labels), model = topics.messages(count), StreamNB()
    for text, label in zip(texts, topics.swapped(labels, 0.5), strict=True):
        model.learn_one(text, label)
    assert model.verdicts(topics.messages(500)[0]).sure.mean() < 0.02


def test_a_model_that_hears_only_of_mistakes_becomes_sure(topics, tmp_path):
    first = ["ham", "spam"] * 5
    model = StreamNB().partial_fit([topics.text(label, telling=0.3) for label in first], first)
    for number, (text, label) in enumerate(zip(*topics.messages(3000, telling=0.3), strict=True)):
        if model.predict_one(text) != label:
            model.learn_one(text, label)
        if number % 500 == 0:
            model.save(tmp_path / "model")
            model = StreamNB.load(tmp_path / "model")
    test, truth = topics.messages(1000, telling=0.3)
    sure, right = model.verdicts(test).sure, model.predict(test) == truth
    assert sure.mean() > 0.5
    assert right[sure].mean() > 0.99
    assert model.wrong_label_share is None


def test_labels_that_change_their_meaning_are_not_taken_for_mistakes(topics):
    (texts, labels), (test, _) = topics.messages(2400, telling=0.2), topics.messages(300, telling=0.2)
    model, swapped = StreamNB().partial_fit(texts[:1200], labels[:1200]), topics.swapped(labels, 1)
    for at in range(1200, 2400, 20):
        model.partial_fit(texts[at : at + 20], swapped[at : at + 20])
        if at >= 1700 and at % 100 == 0:
            model = StreamNB.from_state(model.state())
            assert model.verdicts(test).sure.mean() < 0.02


@pytest.mark.skipif(not os.environ.get(VARIABLE), reason=f"{VARIABLE} is not set")
@pytest.mark.parametrize(("examples", "accuracy"), [(3, 0.24), (5, 0.34)])
def test_a_few_posts_of_uneven_length_make_a_start(examples, accuracy):
    """With each class's vocabulary counted from the first, the longest examples draw most messages."""
    corpus, scores = load("20news-train").shuffled(0), []
    labels, test = np.array(corpus.labels), corpus.pick(range(10_000, 10_500))
    for first in range(0, 25, 5):
        chosen = corpus.pick(
            [n for each in np.unique(labels) for n in np.flatnonzero(labels == each)[first:][:examples]]
        )
        scores.append(StreamNB().partial_fit(chosen.texts, chosen.labels).score(test.texts, test.labels))
    assert np.mean(scores) > accuracy
