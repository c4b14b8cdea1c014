"""`stream-nb demo --http`: the real worker, with the demo's messages flowing through it."""

import itertools
import math
import os
import random
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from consumers.events.decoding import encode_event
from consumers.monitoring.logs import start_logging
from consumers.settings import WorkerSettings
from consumers.transports.interface import Outgoing
from consumers.transports.selection import publish
from consumers.web import serving
from consumers.worker.worker import Worker
from stream_nb.settings import Message

_Examples = Sequence[tuple[Message, str | None]]

_TICKS_A_SECOND = 4
# The messages after the last label are left for the visitor to label.
_FIRST_LABELS, _LAST_LABEL = 12, 100
_BAD_RECORD_SECONDS = 40
_BAD_RECORDS = (b'{"id": "cut short", "text": "Are we st', b'{"id": "wrong field", "body": "See you there"}')


def serve_flowing(examples: _Examples, folder: Path, http: str) -> None:
    """Blocks until Ctrl-C."""
    labels, inbox = folder / "labels.jsonl", folder / "input.jsonl"
    labels.touch()
    inbox.touch()
    settings = WorkerSettings(
        labels=str(labels),
        input=(str(inbox),),
        output=os.devnull,
        model=str(folder / "model"),
        http=http,
        snapshot_seconds=15,
    )
    publish(settings, str(labels), _labels(examples, range(_FIRST_LABELS)))
    print("Open the link below. Ctrl-C stops the demo.", flush=True)
    start_logging()
    with serving(settings) as served, ThreadPoolExecutor(1, "demo-stream") as thread:
        stop = served.worker.stop
        feeding = thread.submit(_feed, examples, served.worker)
        feeding.add_done_callback(lambda _: stop.set())
        try:
            served.worker.run()
        finally:
            stop.set()
        feeding.result()


def _feed(examples: _Examples, worker: Worker) -> None:
    """Each second: one new label, and input whose rate and share of spam rise and fall."""
    chance, numbers, bad = random.Random(0), itertools.count(1), itertools.cycle(_BAD_RECORDS)
    settings, ticks = worker.settings, itertools.count()
    while not worker.stop.wait(1 / _TICKS_A_SECOND):
        if not worker.ready:
            continue
        seconds = next(ticks) / _TICKS_A_SECOND
        spam = 0.35 + 0.2 * math.sin(seconds / 13)
        weights = [spam if label == "spam" else 1 - spam for _, label in examples]
        drawn = chance.choices(examples, weights, k=round(chance.gauss(25 + 8 * math.sin(seconds / 8), 2)))
        events = [encode_event(text, f"in{next(numbers)}") for text, _ in drawn]
        if seconds % _BAD_RECORD_SECONDS == 5:
            events.append(next(bad))
        publish(settings, settings.inputs[0], map(Outgoing, events))
        if seconds.is_integer() and (number := _FIRST_LABELS + int(seconds)) < _LAST_LABEL:
            publish(settings, str(settings.labels), _labels(examples, [number]))


def _labels(examples: _Examples, numbers: Sequence[int]) -> list[Outgoing]:
    return [Outgoing(encode_event(examples[n][0], f"m{n}", examples[n][1])) for n in numbers]
