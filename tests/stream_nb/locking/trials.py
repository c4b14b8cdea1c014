"""Trials that need a process of their own: `python trials.py NAME`. Each fails by raising or by hanging."""

import faulthandler
import gc
import os
import random
import resource
import signal
import sys
import threading
import time
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np

from stream_nb import StreamNB


def messages(size, words=12, classes=3):
    rng = np.random.default_rng(0)
    letters = rng.integers(97, 103, (size, words, 7), np.uint8)
    letters[:, :, -1] = 32
    return [row.tobytes() for row in letters], rng.integers(0, classes, size).tolist(), list(range(size))


def counted(model):
    table = model.token_counts(rare=True)
    return model.class_count_.tolist(), table.keys.tobytes(), table.counts.toarray().tobytes()


def interrupt(work, seconds):
    """Return whether Ctrl-C, sent after so long, stopped `work`."""
    finished = False
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        work()
        finished = True
        time.sleep(5)
    except KeyboardInterrupt:
        return not finished
    raise AssertionError("Ctrl-C was swallowed")


def in_another_thread(work):
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()


def ctrl_c(name):
    number = getattr(signal, name)
    # A timer is exact enough to reach every line of a short call.
    signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(number))
    signal.signal(number, signal.default_int_handler)
    # Python drops what is raised in a finaliser.
    gc.disable()
    rng, stopped = random.Random(0), 0
    for size, rounds, settings in (1, 1500, {}), (2000, 40, {}), (300, 60, {"half_life": "1d"}):
        texts, labels, ids = messages(size)
        times = [1.6e9] * size

        def work(model, texts=texts, labels=labels, ids=ids, times=times):
            model.partial_fit(texts, labels, ids=ids, timestamps=times).predict_proba(texts)

        work(whole := StreamNB(**settings))
        started = time.perf_counter()
        work(StreamNB(**settings))
        seconds, expected = time.perf_counter() - started, counted(whole)
        for _ in range(rounds):
            model = StreamNB(**settings)
            stopped += interrupt(lambda model=model: work(model), 1e-6 + seconds * rng.random())
            in_another_thread(lambda model=model: work(model))
            assert counted(model) == expected
    assert stopped > 100
    model.learn_one("after all that", 0)
    assert signal.getsignal(number) is signal.default_int_handler


def ctrl_c_while_loading():
    """Ctrl-C comes every few milliseconds, until the process's first call gets through."""
    texts, labels, ids = messages(10)
    model, stopped = StreamNB(), 0
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    while interrupt(lambda: model.partial_fit(texts, labels, ids=ids), 0.003 * (stopped + 1)):
        stopped += 1
    assert stopped
    in_another_thread(lambda: model.partial_fit(texts, labels, ids=ids).explain(texts[0]))
    assert sum(model.class_count_) == 10


def fork():
    texts, labels, _ = messages(3000)
    model, stop = StreamNB(), threading.Event()

    def learn():
        while not stop.is_set():
            model.partial_fit(texts, labels).predict(texts)

    def fork_and_use():
        if not (child := os.fork()):
            signal.alarm(100)
            whole = sum(model.class_count_) % len(texts) == 0
            model.partial_fit(texts[:5], labels[:5]).predict(texts[:5])
            os._exit(0 if whole else 1)
        statuses.append(os.waitpid(child, 0)[1])

    statuses, learner = [], threading.Thread(target=learn)
    warnings.filterwarnings("ignore", ".*multi-threaded")
    learner.start()
    # The first forks come while the learner loads its kernels.
    for _ in range(6):
        time.sleep(0.05)
        fork_and_use()
        in_another_thread(fork_and_use)
    stop.set()
    learner.join()
    assert statuses == [0] * 12


def out_of_memory():
    texts, labels, ids = messages(20_000, 30)
    expected, refusals = counted(StreamNB().partial_fit(texts, labels, ids=ids)), 0
    batch, (_, hard) = StreamNB().tokeniser()(texts), resource.getrlimit(resource.RLIMIT_AS)
    for megabytes in range(0, 600, 30):
        model = StreamNB()
        used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + (megabytes << 20), hard))
        refusals += 1
        with suppress(MemoryError):
            model.partial_fit(batch, labels, ids=ids)
            refusals -= 1
        resource.setrlimit(resource.RLIMIT_AS, (hard, hard))
        assert counted(model.partial_fit(batch, labels, ids=ids)) == expected
    assert 0 < refusals < 20


if __name__ == "__main__":
    faulthandler.dump_traceback_later(150, exit=True)
    globals()[sys.argv[1]](*sys.argv[2:])
