import numpy as np
import pytest

from consumers.adaptive_cache import AdaptiveCache
from consumers.events.decoding import InputEvent
from consumers.review.queue import MAX_BYTES, MAX_MESSAGES, ReviewQueue
from stream_nb import StreamNB
from stream_nb.results import Verdicts


def offer(queue, texts, leads, unusual=()):
    """`leads` are how far each message's best label is ahead of the other."""
    best = (1 + np.array(leads, float)) / 2
    eligible = ~np.isin(np.arange(len(best)), unusual)
    probabilities, sure = np.column_stack([best, 1 - best]), eligible & (best > 0.95)
    verdicts = Verdicts(True, ["a", "b"], probabilities, best.astype(int) * 0, sure, eligible=eligible)
    queue.offer([InputEvent(text) for text in texts], None, verdicts)


def test_the_least_certain_come_first_and_every_fifth_is_random():
    queue = ReviewQueue(seed=0)
    offer(queue, map(str, range(500)), np.linspace(0, 1, 500))
    picks = []
    for _ in range(10):
        ((candidate, at_random),) = queue.first(1)
        queue.answer(candidate)
        picks.append((int(candidate.event.text), at_random))
    assert [at_random for _, at_random in picks] == [False, False, False, False, True] * 2
    assert [number for number, at_random in picks if not at_random] == list(range(8))
    assert max(number for number, _ in picks) > 50


def test_unusual_messages_come_before_sure_ones_of_lower_probability():
    queue = ReviewQueue(seed=0)
    offer(queue, ["sure", "odd 1", "odd 2", "close"], [0.95, 0.999, 0.9999, 0.1], unusual=[1, 2])
    assert [each.event.text.split()[0] for each, _ in queue.first(4)] == ["close", "odd", "odd", "sure"]


def test_a_busy_stream_offers_both_close_calls_and_unusual_messages():
    queue = ReviewQueue(seed=0)
    for batch in range(400):
        texts = [f"{kind} {batch} {number}" for kind in ("close", "odd") for number in range(250)]
        offer(queue, texts, [0.1] * 250 + [0.999] * 250, unusual=range(250, 500))
    kinds = [each.event.text.split()[0] for each, at_random in queue.first(50) if not at_random]
    assert kinds == ["close", "odd", "close", "close"] * 10


def test_a_copy_is_held_once_and_an_answered_message_does_not_return():
    queue = ReviewQueue()
    offer(queue, ["same", "same"], [0, 0])
    assert len(queue) == 1
    queue.answer(queue.first(1)[0][0])
    offer(queue, ["same"], [0])
    assert len(queue) == 0


@pytest.mark.parametrize("size", [10, 100_000])
def test_the_queue_is_bounded_and_keeps_what_is_doubtful_or_on_show(size):
    queue = ReviewQueue(seed=0)
    offer(queue, ["on show"], [1])
    queue.pin([shown := queue.first(1)[0][0]])
    for number in range(1500):
        offer(queue, [str(number).ljust(size)], [0 if number == 1300 else 0.9])
        assert len(queue) <= min(MAX_MESSAGES, MAX_BYTES // size + 1)
    assert queue.first(1)[0][0].event.text.strip() == "1300"
    assert queue.find(shown.key) is shown


def test_what_the_model_learns_reorders_the_queue():
    queue = ReviewQueue()
    offer(queue, ["prize", "unheard"], [0, 1])
    queue.rescore(StreamNB().partial_fit(["prize", "lunch"] * 10, ["spam", "ham"] * 10))
    assert queue.first(1)[0][0].event.text == "unheard"


def test_a_costly_answer_is_kept_for_longer_unless_it_was_slow_only_once():
    now, costs = [0.0], [10.0, 1.0]

    def compute():
        now[0] += costs.pop(0)
        return now[0]

    cache = AdaptiveCache(compute, None, 2, lambda: now[0])
    assert cache.get() == cache.get() == 10
    now[0] += 2
    assert cache.get() == 13
    now[0] += 199
    assert cache.get() == 13
