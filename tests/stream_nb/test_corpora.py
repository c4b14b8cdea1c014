"""The accuracy that default settings promise, on the public corpora in STREAM_NB_CORPORA."""

import os
from functools import cache
from statistics import geometric_mean

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, balanced_accuracy_score, roc_auc_score

from benchmarks.corpora import STREAMS, VARIABLE, is_positive, load
from benchmarks.ours import learn, positive_probabilities
from stream_nb import StreamNB
from stream_nb.evaluation import predict_only, predict_then_learn

pytestmark = pytest.mark.skipif(not os.environ.get(VARIABLE), reason=f"{VARIABLE} is not set")

# (1 - AUC) in percent, and errors.
TARGETS = {
    "sms": (0.25, 55),
    "youtube": (1.2, 110),
    "spamassassin": (0.037, 50),
    "enron1": (0.115, 60),
    "enron2": (0.045, 55),
    "enron3": (0.015, 35),
    "bgl": (0.19, 12),
    "hdfs": (1.1, 45),
}
# (1 - AUC) in percent of the best tuned peer, as `benchmarks.accuracy` measures it.
PEERS = {
    "sms": 1.467,
    "youtube": 1.702,
    "spamassassin": 0.1,
    "enron1": 0.254,
    "enron2": 0.082,
    "enron3": 0.095,
    "bgl": 0.297,
    "hdfs": 3.568,
}
MAIL = ["spamassassin", "enron1", "enron2", "enron3"]


def streams_missing(*missed):
    miss = pytest.mark.xfail(strict=True, raises=AssertionError, reason="the model misses this target")
    return [pytest.param(name, marks=[miss] if name in missed else []) for name in STREAMS]


class Result:
    def __init__(self, outcomes):
        outcomes = list(outcomes)
        self.positive = np.array([is_positive(outcome.example.label) for outcome in outcomes])
        self.probability = np.array(positive_probabilities(outcomes))
        self.flagged = self.probability > 0.5
        self.sure = np.array([outcome.status == "sure" for outcome in outcomes])
        self.errors = int((self.flagged != self.positive).sum())
        self.auc = roc_auc_score(self.positive, self.probability)
        self.ham_that_is_sure_spam = (self.sure & self.flagged)[~self.positive].mean()


@cache
def streamed(name, mistakes_only_after=None, /):
    corpus = load(name)
    model = StreamNB(kind=corpus.kind)
    return Result(predict_then_learn(model, corpus.examples(), mistakes_only_after=mistakes_only_after))


def held_out(corpus, training, test):
    return Result(predict_only(learn(corpus.pick(training).batches()), corpus.pick(test).examples()))


def halves(corpus, seed=0):
    """Shuffled message numbers: all of the training half, its negatives, its positives, and the test half."""
    training, test = np.array_split(np.random.default_rng(seed).permutation(len(corpus)), 2)
    positive = np.array([is_positive(corpus.labels[number]) for number in training])
    return training, training[~positive], training[positive], test


@pytest.mark.parametrize("name", STREAMS)
def test_ranking(name):
    assert 100 * (1 - streamed(name).auc) <= TARGETS[name][0]


@pytest.mark.parametrize("name", STREAMS)
def test_errors(name):
    assert streamed(name).errors <= TARGETS[name][1]


def test_the_lead_over_tuned_peers_is_threefold():
    assert geometric_mean(PEERS[name] / (100 * (1 - streamed(name).auc)) for name in STREAMS) >= 3


@pytest.mark.parametrize(("name", "least"), [("20news", 0.87), ("banking77", 0.91)])
def test_many_classes_in_one_pass(name, least):
    model, test = learn(load(f"{name}-train").batches()), load(f"{name}-test")
    assert accuracy_score(test.labels, model.predict(test.texts)) >= least


@pytest.mark.parametrize("name", MAIL)
def test_probabilities_mean_what_they_say(name):
    result = streamed(name)
    bins = np.minimum(10 * result.probability, 9).astype(int)
    gaps = np.bincount(bins, result.probability - result.positive)
    assert np.abs(gaps).sum() / len(bins) <= 0.01


@pytest.mark.parametrize("name", MAIL)
def test_most_messages_are_sure(name):
    assert streamed(name).sure.mean() >= 0.9


@pytest.mark.parametrize("mistakes_only_after", [None, 500])
@pytest.mark.parametrize("name", MAIL)
def test_ham_is_hardly_ever_sure_spam(name, mistakes_only_after):
    assert streamed(name, mistakes_only_after).ham_that_is_sure_spam <= 0.003


@pytest.mark.parametrize("name", STREAMS)
def test_labelling_only_mistakes_at_most_doubles_them(name):
    assert streamed(name, 500).errors <= 2 * streamed(name).errors


@pytest.mark.parametrize("name", STREAMS)
def test_all_ham_and_then_all_spam_is_as_good_as_shuffled(name):
    corpus, in_order, at_random = load(name), 0, 0
    # One split has about twenty errors, too few to resolve a tenth.
    for seed in range(5):
        shuffled, ham, spam, test = halves(corpus, seed)
        in_order += held_out(corpus, [*ham, *spam], test).errors
        at_random += held_out(corpus, shuffled, test).errors
    assert in_order <= 1.1 * at_random


@pytest.mark.parametrize("name", STREAMS)
def test_ten_examples_a_class_are_useful(name):
    corpus, accuracies = load(name), []
    for seed in range(5):
        _, ham, spam, test = halves(corpus, seed)
        result = held_out(corpus, [*ham[:10], *spam[:10]], test[:1000])
        accuracies.append(balanced_accuracy_score(result.positive, result.flagged))
    # Guessing scores a half.
    assert np.mean(accuracies) >= 0.8


@pytest.mark.parametrize("name", streams_missing("youtube"))
def test_one_spam_to_a_hundred_ham_is_useful(name):
    corpus = load(name)
    for seed in range(3):
        _, ham, spam, test = halves(corpus, seed)
        training = np.random.default_rng(seed).permutation([*ham, *spam[: len(ham) // 100]])
        model, examples = learn(corpus.pick(training).batches()), list(corpus.pick(test).examples())
        learned = Result(predict_only(model, examples))
        assert learned.auc >= 0.95
        assert learned.flagged[~learned.positive].mean() <= 0.01
        # The model takes spam to be rare, as it was told. In the test half it is not, so recall needs priors.
        even = Result(predict_only(StreamNB.from_state(model.state(), priors="uniform"), examples))
        assert balanced_accuracy_score(even.positive, even.flagged) >= 0.8


@pytest.mark.parametrize("name", streams_missing("youtube"))
def test_one_spam_to_a_hundred_ham_finds_half_of_it(name):
    corpus, found, false_alarms = load(name), [], []
    for seed in range(3):
        _, ham, spam, test = halves(corpus, seed)
        training = np.random.default_rng(seed).permutation([*ham, *spam[: len(ham) // 100]])
        result = held_out(corpus, training, test)
        found.append(result.flagged[result.positive].mean())
        false_alarms.append(result.flagged[~result.positive].mean())
    assert np.mean(false_alarms) <= 0.01
    assert np.mean(found) >= 0.5
