import random

import pytest

from consumers.monitoring.counters import Counters
from consumers.monitoring.drift import WINDOW, AccuracyAlarm
from consumers.monitoring.silence import SilenceAlarm

HOUR, DAY = 3600, 86_400


def alarms(accuracies):
    counters, chance = Counters(), random.Random(0)
    alarm, states = AccuracyAlarm(counters), []
    for number, accuracy in enumerate(accuracies):
        alarm.add(str(number), "a", "a" if chance.random() < accuracy else "b")
        if number % 10 == 9:
            alarm.publish()
        states.append(counters.drift.dropped)
    assert counters.drift.messages == counters.drift.confusion.total() == WINDOW
    return states


@pytest.mark.parametrize("accuracy", [0.6, 0.9, 0.99])
def test_steady_accuracy_raises_no_alarm(accuracy):
    assert not any(alarms([accuracy] * 30_000))


def test_a_drop_is_reported_once_and_soon_and_the_alarm_clears(caplog):
    states = alarms([0.98] * 2000 + [0.7] * 300 + [0.98] * 300)
    assert 2000 < states.index(True) < 2150
    assert not states[-1]
    assert caplog.text.count("has dropped") == 1


def test_a_fast_stream_is_sampled():
    now = [0]
    alarm = AccuracyAlarm(Counters(), lambda: now[0])
    assert [alarm.allow(5000), alarm.allow(5000)] == [500, 0]
    now[0] = 1
    assert [alarm.allow(3), alarm.allow(5000)] == [3, 197]


def first_alarm(arrives, start=0, limit=None):
    counters, now = Counters(), [start]
    alarm = SilenceAlarm(counters, limit, lambda: now[0])
    for now[0] in range(start, start + 60 * DAY, 600):
        alarm.label_arrived() if arrives(now[0]) else alarm.check()
        if counters.drift.labels_stopped:
            alarm.label_arrived()
            assert not counters.drift.labels_stopped
            return now[0]
    return None


@pytest.mark.parametrize("day", range(7))
def test_nights_and_weekends_raise_no_alarm(day):
    assert (
        first_alarm(lambda t: t // DAY % 7 < 5 and 9 <= t % DAY / HOUR <= 17, day * DAY + 12 * HOUR) is None
    )


def test_silence_is_judged_by_the_usual_pauses_or_the_setting():
    assert first_alarm(lambda t: t <= 2 * DAY) == 2 * DAY + HOUR + 600
    assert first_alarm(lambda t: False) == 4 * DAY + 600
    assert first_alarm(lambda t: False, limit=1000) == 1200


def test_silence_counts_across_a_restart_and_downtime_is_no_usual_pause():
    counters, now = Counters(), [0]

    def restarted(old):
        new = SilenceAlarm(counters, None, lambda: now[0])
        new.resume(old.state())
        return new

    alarm = SilenceAlarm(counters, None, lambda: now[0])
    for now[0] in range(0, 2 * DAY, 60):
        alarm.label_arrived()
    now[0] += DAY
    (alarm := restarted(alarm)).label_arrived()
    for minutes, stopped in (59, False), (2, True):
        now[0] += 60 * minutes
        (alarm := restarted(alarm)).check()
        assert counters.drift.labels_stopped == stopped
