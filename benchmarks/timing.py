"""Timing on a machine that has other things to do."""

import gc
import os
import time
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager

# Runs once and returns the seconds that count, so that it can leave its own set-up out.
Trial = Callable[[], float]


def seconds(work: Callable[..., object], *arguments: object) -> float:
    gc.collect()
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def best_of[Name: Hashable](rounds: int, trials: Mapping[Name, Trial]) -> dict[Name, float]:
    """The trials take turns, so that a slow spell hits them all, and each keeps its best time."""
    times = [{name: trial() for name, trial in trials.items()} for _ in range(rounds)]
    return {name: min(one_round[name] for one_round in times) for name in trials}


@contextmanager
def one_core() -> Iterator[None]:
    """Confine this thread, and the threads and processes that it starts. Needs Linux."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
