"""The thresholds that keep each class's false alarms within a rate."""

import re
from collections.abc import Mapping

import msgspec
import numpy as np

from stream_nb.errors import InputError
from stream_nb.evaluation.intervals import Interval, interval, messages_to_show
from stream_nb.evaluation.thresholds import STEPS, Threshold, ThresholdCounts, share
from stream_nb.settings import Label


class ClassAdvice(msgspec.Struct, frozen=True):
    """A class's figures at the lowest threshold that keeps to the rate. If none has `reached` it, at 1."""

    label: Label
    threshold: float
    reached: bool
    recall: float | None
    recall_interval: Interval | None
    false_alarms: int
    other_messages: int
    false_alarm_rate: float
    false_alarm_interval: Interval


class Advice(msgspec.Struct, frozen=True):
    max_false_alarms: float
    # A line of TOML that gives the `classes` their thresholds.
    setting: str | None
    # The lowest single number that keeps every class to the rate.
    common_threshold: float | None
    # The `other_messages` that a class needs before so low a rate can show. No number shows a rate of 0.
    messages_needed: int | None
    # Those of the model's classes that had messages of another class to be tested on.
    classes: list[ClassAdvice]


def advise(counts: ThresholdCounts, max_false_alarms: float) -> Advice:
    if not 0 <= max_false_alarms < 1:
        raise InputError(f"max_false_alarms must be at least 0 and below 1, not {max_false_alarms}")
    classes, total = [], counts.messages.total()
    for label in counts.labels:
        own = counts.messages[label]
        if others := total - own:
            sure = counts.sure_of(label)
            within = np.flatnonzero(sure[:, 1] / others <= max_false_alarms)
            step = within[0] if len(within) else -1
            right, wrong = sure[step].tolist()
            classes.append(
                ClassAdvice(
                    label,
                    threshold=STEPS[step],
                    reached=len(within) > 0,
                    recall=share(right, own),
                    recall_interval=interval(right, own) if own else None,
                    false_alarms=wrong,
                    other_messages=others,
                    false_alarm_rate=wrong / others,
                    false_alarm_interval=interval(wrong, others),
                )
            )
    thresholds = {str(row.label): row.threshold for row in classes}
    return Advice(
        max_false_alarms,
        setting=f"threshold = {as_toml(thresholds)}" if classes else None,
        common_threshold=max(thresholds.values(), default=None) if all(c.reached for c in classes) else None,
        messages_needed=messages_to_show(max_false_alarms) if max_false_alarms else None,
        classes=classes,
    )


def as_toml(threshold: Threshold) -> str:
    """Printable, whatever the labels hold.

    >>> print(as_toml({"ham": 0.9, "not ham": 1.0}))
    { ham = 0.9, "not ham" = 1.0 }
    """
    if not isinstance(threshold, Mapping):
        return repr(threshold)
    return "{ " + ", ".join(f"{_key(label)} = {value!r}" for label, value in threshold.items()) + " }"


def _key(label: str) -> str:
    if re.fullmatch(r"[\w-]+", label, re.ASCII):
        return label
    escaped = re.sub(r'["\\]', r"\\\g<0>", label)
    return '"' + "".join(each if each.isprintable() else f"\\U{ord(each):08x}" for each in escaped) + '"'
