"""Whether a model beats always giving the commonest label, by more than chance."""

import math
from statistics import fmean
from typing import Literal

import msgspec
from scipy.special import bdtr, bdtrc

from stream_nb.evaluation.summary import Summary
from stream_nb.settings import Label

# `ranks_only`: it tells the classes apart, but its likeliest class is not right more often.
Rating = Literal["better", "ranks_only", "no_better", "too_few", "one_class"]
SKILLED: tuple[Rating, ...] = ("better", "ranks_only")

LEAST_MESSAGES = 100
# Outside the commonest class. Only on those can a model beat the baseline.
LEAST_OTHERS = 20
_MOST_CHANCE = 0.01
# 1 - AUC must be this low, and this many standard errors below the 0.5 of a guess.
_GOOD_RANKING, _STANDARD_ERRORS = 0.3, 3


class Baseline(msgspec.Struct, frozen=True):
    """Always giving the commonest label among the scored messages."""

    label: Label
    errors: int
    accuracy: float


def baseline_of(summary: Summary) -> Baseline:
    commonest = max(summary.classes, key=lambda row: row.messages)
    errors = summary.messages - commonest.messages
    return Baseline(commonest.label, errors, 1 - errors / summary.messages)


def rate(summary: Summary, baseline: Baseline) -> Rating:
    if not baseline.errors:
        return "one_class"
    if summary.messages < LEAST_MESSAGES or baseline.errors < LEAST_OTHERS:
        return "too_few"
    # McNemar's exact test, on the messages that only one of the two got right.
    right = {cell.label: cell.messages for cell in summary.confusion if cell.label == cell.predicted}
    losses = summary.messages - baseline.errors - right.pop(baseline.label, 0)
    wins = sum(right.values())
    if wins > losses and bdtr(losses, wins + losses, 0.5) < _MOST_CHANCE:
        return "better"
    return "ranks_only" if _ranks_well(summary) else "no_better"


def _ranks_well(summary: Summary) -> bool:
    """Where a class is very rare, or `priors` favour it, a good model can make more errors than none."""
    if summary.one_minus_auc is None:
        return False
    total = summary.messages
    sizes = [row.messages for row in summary.classes if row.one_minus_auc is not None]
    standard_error = fmean(math.sqrt((total + 1) / (12 * size * (total - size))) for size in sizes)
    return summary.one_minus_auc < min(_GOOD_RANKING, 0.5 - _STANDARD_ERRORS * standard_error)


def in_words(rating: Rating, summary: Summary, baseline: Baseline, *, flawed: bool, threshold: float) -> str:
    """A `flawed` test has a warning that puts its figures in doubt. `threshold` is the lowest in use."""
    always = f"always answering {baseline.label!r}"
    figures = f"{summary.accuracy:.2%} right against {baseline.accuracy:.2%}"
    second = _about_sure(summary, threshold)
    match rating:
        case "one_class":
            first = f"This test cannot judge the model: {always} would be right every time."
        case "too_few":
            first = (
                f"Too few messages to judge: it takes {LEAST_MESSAGES} with {LEAST_OTHERS} outside the "
                f"commonest class, and there are {summary.messages:,} with {baseline.errors:,}."
            )
            standing = "ahead of" if summary.errors < baseline.errors else "no better than"
            second = f"So far the model is {standing} {always}: {figures}."
        case "better":
            degree = "only slightly " if summary.errors > 0.9 * baseline.errors else ""
            first = f"The model is {degree}better than {always}: {figures}."
        case "ranks_only":
            first = (
                f"The model tells the classes apart, with a 1 - AUC of {summary.one_minus_auc:.2%}, but its "
                f"likeliest class does not clearly beat {always}: {figures}."
            )
        case "no_better":
            chance = ", a lead that chance can explain" if summary.errors < baseline.errors else ""
            first = f"The model is no better than {always}: {figures}{chance}."
            second = "Do not use it yet: check that the labels belong to the texts, or give it more examples."
    if flawed and rating != "too_few":
        second = "Do not rely on these figures: the test has a flaw, which the warning explains."
    return f"{first} {second}"


def _about_sure(summary: Summary, threshold: float) -> str:
    if not summary.sure:
        return "It was never sure."
    figures = (
        f"It was sure of {summary.sure / summary.messages:.2%} of the messages, and wrong on "
        f"{summary.sure_errors:,} of those {summary.sure:,}."
    )
    if not summary.sure_errors or bdtrc(summary.sure_errors - 1, summary.sure, 1 - threshold) >= _MOST_CHANCE:
        return figures
    return (
        f"{figures} That is too many for a threshold of {threshold}: do not act on sure until you have "
        "checked the test's labels, and that the model learned messages like the test's."
    )
