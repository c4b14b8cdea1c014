import tomllib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import binomtest

from stream_nb import StreamNB
from stream_nb.errors import InputError
from stream_nb.evaluation import Example, Outcome, Scorecard, assess, charts, wording
from stream_nb.evaluation.advice import as_toml
from stream_nb.evaluation.intervals import interval, messages_to_show
from stream_nb.evaluation.thresholds import STEPS


def outcome(label, spam, eligible=True):
    row = np.array([1 - spam, spam])
    status = "sure" if eligible and row.max() >= 0.95 else "unsure"
    return Outcome(
        Example("", label), "spam" if spam > 0.5 else "ham", status, ["ham", "spam"], row, eligible
    )


def assessed(outcomes, rate=None):
    return assess(Scorecard(outcomes), StreamNB(), max_false_alarms=rate)


def stream(seed, messages, spam_share, skill, bias=0):
    random = np.random.default_rng(seed)
    is_spam = random.random(messages) < spam_share
    odds = skill * (2 * is_spam - 1) + random.normal(size=messages) + bias
    return [outcome("spam" if spam else "ham", p) for spam, p in zip(is_spam, expit(odds), strict=True)]


def test_a_message_that_no_threshold_makes_sure_is_in_no_row():
    result = assessed([outcome("ham", 1, eligible=False), outcome("spam", 1), outcome("ham", 0)], rate=0)
    assert {(row.sure, row.sure_errors) for row in result.thresholds} == {(2, 0)}
    assert result.advice.setting == "threshold = { ham = 0.5, spam = 0.5 }"


probabilities = st.sampled_from(STEPS) | st.floats(-40, 40).map(expit)


@given(
    st.lists(st.tuples(st.sampled_from(["ham", "spam"]), probabilities), max_size=30),
    st.sampled_from([0, 0.1, 0.25]),
)
def test_the_advice_is_the_lowest_step_within_the_rate(rows, rate):
    rows = [("ham", 0), ("spam", 1), *rows]
    ham, spam = (np.array([p for label, p in rows if label == each and p > 0.5]) for each in ("ham", "spam"))
    advice = assessed([outcome(*row) for row in rows], rate).advice.classes[1]
    within = [step for step in STEPS if (ham >= step).sum() / advice.other_messages <= rate]
    assert (advice.threshold, advice.reached) == (min(within, default=1), bool(within))
    assert advice.false_alarms == (ham >= advice.threshold).sum()
    assert advice.recall == (spam >= advice.threshold).sum() / (len(rows) - advice.other_messages)


def test_thresholds_near_one_are_resolved():
    advice = assessed([outcome("ham", 0.9999991), outcome("spam", 0.9999992)], rate=0).advice
    assert (as_toml(advice.classes[1].threshold), advice.classes[1].recall) == ("0.99999911", 1)


def test_a_rate_that_is_out_of_reach_or_too_low_to_show_is_called_so():
    outcomes = [outcome("ham", 1), *[outcome("ham", 0)] * 3, *[outcome("spam", 1)] * 40]
    advice = assessed(outcomes, rate=0.1).advice
    unreached, too_small, *_ = wording.advice_remarks(advice)
    assert "No threshold reaches 10% for 'spam'" in unreached
    assert (
        "for 'spam': that takes 36 messages of other classes with no false alarm, and it has 4" in too_small
    )
    assert advice.common_threshold is None
    with pytest.raises(InputError, match="max_false_alarms"):
        assessed(outcomes, rate=1)


@pytest.mark.parametrize(("count", "total"), [(0, 1), (1, 1), (3, 4827), (690, 747)])
def test_intervals_are_exact(count, total):
    assert interval(count, total) == pytest.approx(tuple(binomtest(count, total).proportion_ci()))


@pytest.mark.parametrize("rate", [0.5, 0.01, 1e-6])
def test_the_messages_needed_are_the_fewest_that_show_the_rate(rate):
    needed = messages_to_show(rate)
    assert interval(0, needed)[1] <= rate < interval(0, needed - 1)[1]


@given(st.dictionaries(st.text(), st.sampled_from(STEPS)))
def test_the_setting_is_printable_toml(thresholds):
    assert as_toml(thresholds).isprintable()
    assert tomllib.loads(f"threshold = {as_toml(thresholds)}") == {"threshold": thresholds}


@pytest.mark.parametrize(
    ("messages", "spam_share", "skill", "bias", "rating"),
    [
        (400, 0.5, 0, 0, "no_better"),
        (400, 0.13, 0, -2, "no_better"),
        (400, 0.5, 1, 0, "better"),
        (2000, 0.02, 3, -1, "better"),
        (2000, 0.02, 1.5, 0, "ranks_only"),
        (60, 0.5, 3, 0, "too_few"),
        (1000, 0.005, 3, -1, "too_few"),
        (200, 0, 3, 0, "one_class"),
    ],
)
def test_the_rating_allows_for_chance(messages, spam_share, skill, bias, rating):
    for seed in range(8):
        result = assessed(stream(seed, messages, spam_share, skill, bias))
        assert result.rating == rating
        assert ("no better" in result.verdict) == (rating == "no_better")


def test_the_reliability_plot_tells_nines_apart():
    outcomes = [outcome("spam", probability) for probability in (0.9, 0.99, 0.999, 0.9999)]
    chart = charts.reliability_chart(Scorecard(outcomes).summary().fine_reliability)
    ticks = {name: x for x, name in chart.x_ticks}
    assert [dot.x for dot in chart.dots] == pytest.approx([0.2, 0.4, 0.6, 0.8])
    assert [ticks[name] for name in ("90%", "99%", "99.9%", "99.99%")] == [0.2, 0.4, 0.6, 0.8]


@pytest.mark.parametrize(("errors", "warned"), [(0, False), (14, False), (30, True)])
def test_the_verdict_says_when_sure_is_wrong_more_often_than_the_threshold_allows(errors, warned):
    right = [outcome("ham", 0.01), outcome("spam", 0.99)] * 100
    result = assessed(right + [outcome("ham", 0.99)] * errors)
    assert result.rating == "better"
    assert ("too many for a threshold of 0.95" in result.verdict) == warned
