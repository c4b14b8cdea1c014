"""The HTTP API beside a running stream, and what an open dashboard costs that stream."""

import itertools
import os
import re
import secrets
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.corpora import Corpus, load
from benchmarks.http_load import load as send
from benchmarks.http_load import request
from benchmarks.tables import print_table
from consumers.events.decoding import encode_event

_BLOCK = 500
_STEADY_RATE = 10_000
_TARGET_RATE, _TARGET_COST = 3000, 0.05


class _Worker:
    """A worker's process. Its input is a pipe, so what can be written to it is what it scores."""

    def __init__(self, process: subprocess.Popen[bytes], labels: Path, corpus: Corpus, token: str) -> None:
        assert process.stdin
        assert process.stderr
        self.port, self.token = int(re.findall(rb":(\d+)/", process.stderr.readline())[0]), token
        self.rate, self.written = float("inf"), 0
        threading.Thread(target=process.stderr.read, daemon=True).start()
        threading.Thread(target=self._feed, args=(process.stdin.write, labels, corpus), daemon=True).start()

    def _feed(self, write: Callable[[bytes], int], labels: Path, corpus: Corpus) -> None:
        """Also adds a label each second, so that nothing the dashboard asks for stays cached."""
        blocks = [b"\n".join(map(encode_event, part.texts)) + b"\n" for part in corpus.batches(_BLOCK)]
        lessons, due, label_due = itertools.cycle(_label_lines(corpus)), 0.0, 0.0
        with suppress(OSError, ValueError), labels.open("ab", buffering=0) as file:
            for block, size in itertools.cycle([(block, block.count(b"\n")) for block in blocks]):
                time.sleep(max(0, due - time.monotonic()))
                # It makes up for a pause, but for no more than a second.
                due = max(due, time.monotonic() - 1) + size / self.rate
                write(block)
                self.written += size
                if time.monotonic() >= label_due:
                    file.write(next(lessons))
                    label_due = time.monotonic() + 1

    def under(
        self, clients: list[tuple[list[bytes], float]], seconds: float
    ) -> tuple[list[float], float, float]:
        """Return the requests' waits, and the requests and the stream's messages in a second."""
        started, written = time.perf_counter(), self.written
        waits = send(self.port, clients, seconds)
        time.sleep(max(0, started + seconds - time.perf_counter()))
        taken = time.perf_counter() - started
        return waits, len(waits) / taken, (self.written - written) / taken


def _label_lines(corpus: Corpus) -> list[bytes]:
    return [
        encode_event(text, None, label) + b"\n"
        for text, label in zip(corpus.texts, corpus.labels, strict=True)
    ]


@contextmanager
def _running(corpus: Corpus) -> Iterator[_Worker]:
    with TemporaryDirectory() as folder:
        (labels := Path(folder, "labels")).write_bytes(b"".join(_label_lines(corpus)))
        token = secrets.token_hex()
        command = [sys.executable, "-m", "consumers.cli", "run", "--labels", "labels", "--model", "model"]
        command += ["--input", "-", "--output", os.devnull, "--http", "127.0.0.1:0"]
        environment, pipe = os.environ | {"STREAM_NB_TOKEN": token}, subprocess.PIPE
        process = subprocess.Popen(command, cwd=folder, env=environment, stdin=pipe, stderr=pipe)
        try:
            worker = _Worker(process, labels, corpus, token)
            while worker.written < 20 * len(corpus):
                if process.poll() is not None:
                    raise RuntimeError("the worker failed")
                time.sleep(0.1)
            yield worker
        finally:
            process.kill()
            process.wait()


def _request_rows(worker: _Worker, corpus: Corpus, seconds: float) -> Iterator[list[str]]:
    for stream, worker.rate in ((f"{_STEADY_RATE:,} a second", _STEADY_RATE), ("flat out", float("inf"))):
        for size, connections in (1, 1), (1, 32), (100, 4), (1000, 4):
            bodies = [b",".join(map(encode_event, part.texts)) for part in corpus.sized(5000).batches(size)]
            requests = [
                request(worker.token, "/v1/classify", body if size == 1 else b"[%s]" % body)
                for body in bodies
            ]
            waits, rate, streamed = worker.under([(requests, 0)] * connections, seconds)
            verdict = "met" if rate >= _TARGET_RATE else "**missed**"
            yield [
                *(stream, f"{size:,}", str(connections), f"{rate:,.0f}", f"{size * rate:,.0f}"),
                *(f"{1000 * wait:.1f}" for wait in np.percentile(waits, [50, 99])),
                f"{streamed:,.0f}",
                f"{_TARGET_RATE:,}, {verdict}" if size == 1 < connections else "",
            ]


def _dashboard_rows(names: list[str], seconds: float, rounds: int) -> Iterator[list[str]]:
    for name in names:
        with _running(load(name)) as worker:

            def with_dashboard(worker: _Worker = worker) -> float:
                polls = {f"overview?since={time.time():.0f}": 1, "review?limit=5": 3, "tokens": 3}
                clients = [
                    ([request(worker.token, f"/v1/{path}")], float(every)) for path, every in polls.items()
                ]
                return worker.under(clients, seconds)[2]

            with_dashboard()
            pairs = [(worker.under([], seconds)[2], with_dashboard()) for _ in range(rounds)]
        cost = median(1 - opened / closed for closed, opened in pairs)
        verdict = "met" if cost < _TARGET_COST else "**missed**"
        rates = (f"{median(rates):,.0f}" for rates in zip(*pairs, strict=True))
        yield [name, *rates, f"{cost:.1%}", f"under {_TARGET_COST:.0%}, {verdict}"]


def run(quick: bool) -> None:
    seconds, rounds = (0.5, 1) if quick else (6, 5)
    with _running(sms := load("sms")) as worker:
        print_table(
            "HTTP requests beside the stream",
            f"Clients on the same machine post SMS to `/v1/classify` for {seconds} s per row, while the "
            "worker scores a pipe. Each connection has one request in flight.",
            [
                *("stream", "batch", "connections", "requests/s", "messages/s"),
                *("median ms", "p99 ms", "stream's messages/s", "target"),
            ],
            _request_rows(worker, sms, seconds),
        )
    print_table(
        "An open dashboard",
        "Messages a second at full speed, without and with the dashboard's polling requests. Each figure, "
        f"including the cost, is the median of {rounds} pairs of {seconds} s runs. The browser's own work "
        "is excluded.",
        ["corpus", "closed", "open", "cost", "target"],
        _dashboard_rows(["sms", "enron1"], seconds, rounds),
    )
