"""`sure` on public corpora made as untidy as real traffic. `benchmarks.traffic` sets up each trial."""

import os
from functools import cache
from statistics import fmean

import pytest

from benchmarks import traffic
from benchmarks.corpora import STREAMS, VARIABLE, load
from benchmarks.traffic import MAIL, SPAM

pytestmark = pytest.mark.skipif(not os.environ.get(VARIABLE), reason=f"{VARIABLE} is not set")

KNOWN_MISS = pytest.mark.xfail(strict=True, raises=AssertionError, reason="the model misses this target")
# The shares that were `sure` when the counts were read in one way, and nothing was doubted.
HAM_SURE_UNGUARDED = {"spamassassin": 0.986, "enron1": 0.935, "enron2": 0.972, "enron3": 0.952}
UNSEEN_INTENTS_SURE_UNGUARDED = 0.14


def each(names, missed=()):
    return pytest.mark.parametrize(
        "name", [pytest.param(name, marks=[KNOWN_MISS] if name in missed else []) for name in names]
    )


@cache
def measured(trial, name, seeds=1, **options):
    """The mean of each figure. Some rest on a dozen messages, which one draw does not settle."""
    runs = [trial(load(name), seed, **options) for seed in range(seeds)]
    return {figure: fmean(run[figure] for run in runs) for figure in runs[0]}


@each(STREAMS, missed=["hdfs"])
def test_wrong_labels_cost_little_sureness(name):
    result = measured(traffic.wrong_labels, name, 3)
    assert result["sure"] >= result["sure_when_clean"] - 0.08


@each(STREAMS)
def test_wrong_labels_make_few_sure_mistakes(name):
    assert measured(traffic.wrong_labels, name, 3)["sure_and_wrong"] <= 0.005


@each(STREAMS)
def test_the_share_of_wrong_labels_is_found(name):
    assert measured(traffic.wrong_labels, name, 3)["estimated_wrong"] == pytest.approx(0.05, abs=0.01)


@each(MAIL, missed=["enron2"])
def test_padded_spam_is_seldom_sure_ham(name):
    assert measured(traffic.padded_spam, name)["sure_ham"] <= 0.05


@each(MAIL, missed=["enron3"])
def test_the_guard_against_padding_costs_ham_little(name):
    assert measured(traffic.padded_spam, name)["real_ham_sure"] >= HAM_SURE_UNGUARDED[name] - 0.03


def test_a_plain_alternative_does_not_vouch_for_html():
    result = measured(traffic.plain_alternative, "spamassassin")
    assert result["errors"] <= 2 * result["errors_before"]


@pytest.mark.parametrize("personalised", [False, True])
@each(SPAM)
def test_a_campaign_adds_few_errors(name, personalised):
    result = measured(traffic.campaign, name, personalised=personalised)
    assert result["errors"] <= 1.25 * result["errors_before"]


@each(["OpenSSH", "Linux", "HealthApp", "OpenStack", "Windows"])
def test_lines_of_an_unseen_system_are_unsure(name):
    for seed in None, 0:
        result = traffic.unseen_logs(load(f"loghub/{name}"), seed)
        assert result["unseen_sure"] <= 0.05
        assert result["known_sure"] >= 0.95


@KNOWN_MISS
def test_questions_of_unseen_classes_are_seldom_sure():
    result = measured(traffic.unseen_classes, "banking77-train", 3)
    assert result["unseen_sure"] <= UNSEEN_INTENTS_SURE_UNGUARDED / 3


@KNOWN_MISS
def test_questions_of_known_classes_are_mostly_sure():
    assert measured(traffic.unseen_classes, "banking77-train", 3)["known_sure"] >= 0.7


def test_unseen_classes_are_no_surer_than_with_one_reading():
    result = measured(traffic.unseen_classes, "banking77-train", 3)
    assert result["unseen_sure"] < 0.85 * UNSEEN_INTENTS_SURE_UNGUARDED
    assert result["known_sure"] > 0.62


@each(STREAMS, missed=["bgl", "hdfs"])
def test_labelling_only_mistakes_makes_half_sure(name):
    result = measured(traffic.only_mistakes, name, 3)
    assert result["sure"] >= 0.5
    assert result["wrong_of_sure"] <= 0.01


@each(STREAMS, missed=["sms", "enron3"])
def test_labelling_the_unsure_too_is_nearly_as_good_as_labelling_all(name):
    result = measured(traffic.only_mistakes, name, 3, unsure_too=True)
    assert result["errors"] <= 1.5 * result["errors_with_all_labels"]
