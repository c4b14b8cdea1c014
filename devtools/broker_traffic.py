"""Seeded labels and messages for the fault suite, and the audit of what the workers made of them."""

import json
import random
import time
from collections import Counter
from pathlib import Path

from devtools.broker_topics import PATIENCE, Topics
from stream_nb import StreamNB

LABEL_PARTITIONS, INPUT_PARTITIONS = 3, 6
_CLASSES = ("ham", "news", "spam")
_BAD_EVERY = 97
_MESSAGES_PER_LABEL = 10


class BrokenPromise(AssertionError):
    pass


class Traffic:
    def __init__(self, topics: Topics, name: str, seed: int) -> None:
        self.labels, self.input, self.output = (f"{name}-{role}" for role in ("labels", "in", "out"))
        self.messages = self.labelled = 0
        self._topics, self._random = topics, random.Random(seed)
        topics.create(self.labels, LABEL_PARTITIONS)
        topics.create(self.input, INPUT_PARTITIONS)
        self._producer = topics.producer(message_timeout_ms=0, queue_buffering_max_messages=0)

    def send(self, messages: int, seconds: float) -> None:
        """Spread `messages`, and labels among them, over `seconds`. Blocks until the broker has them."""
        started = time.monotonic()
        for number in range(messages):
            event = {"id": self.messages, "text": self._text(self._random.choice(_CLASSES))}
            self._produce(self.input, event, self.messages, INPUT_PARTITIONS)
            self.messages += 1
            if number % _MESSAGES_PER_LABEL == 0:
                self.send_label()
                time.sleep(max(0, started + seconds * number / messages - time.monotonic()))
        if self._producer.flush(5 * PATIENCE):
            raise TimeoutError("the broker did not take the traffic")

    def send_label(self) -> None:
        # No id: the model would recognise a repeat by it, and so hide a label that was delivered twice.
        label = self._random.choice(_CLASSES)
        self._produce(
            self.labels, {"text": self._text(label), "label": label}, self.labelled, LABEL_PARTITIONS
        )
        self.labelled += 1

    def _text(self, label: str) -> str:
        return " ".join(f"{self._random.choice((label, 'word'))}{self._syllables()}" for _ in range(8))

    def _syllables(self) -> str:
        return "".join(self._random.choices("abcdefghijklmnop", k=2))

    def _produce(self, topic: str, event: dict[str, object], number: int, partitions: int) -> None:
        value = b"not JSON" if number % _BAD_EVERY == _BAD_EVERY - 1 else json.dumps(event).encode()
        self._producer.produce(topic, value, partition=number % partitions)

    def audit(self, folders: list[Path]) -> dict[str, int]:
        """Raise `BrokenPromise` unless each input has one answer, and each folder's counts are exact."""
        answers: Counter[tuple[int, int]] = Counter()
        for message in self._topics.read(self.output):
            prediction = json.loads(message.value())
            place = prediction["source"]["partition"], prediction["source"]["offset"]
            if (
                prediction["label"] not in _CLASSES
                or divmod(prediction["id"], INPUT_PARTITIONS)[::-1] != place
            ):
                raise BrokenPromise(f"a prediction does not match its input: {prediction}")
            answers[place] += 1
        predictions, bad_labels = answers.total(), set()
        for value in self._topics.values(f"{self.output}.dead-letters"):
            source = json.loads(value)["source"]
            place = source["partition"], source["offset"]
            if source["topic"] == self.input:
                answers[place] += 1
            else:
                bad_labels.add(place)
        sent = Counter(divmod(number, INPUT_PARTITIONS)[::-1] for number in range(self.messages))
        if answers != sent or predictions != self.messages - self.messages // _BAD_EVERY:
            raise BrokenPromise(
                f"{(sent - answers).total()} inputs lost, {(answers - sent).total()} repeated"
            )
        labels = {(m.partition(), m.offset()): m.value() for m in self._topics.read(self.labels)}
        if bad_labels != {place for place, value in labels.items() if value == b"not JSON"}:
            raise BrokenPromise("the dead letters are not those of the bad labels")
        for folder in folders:
            self._compare(folder, {p: json.loads(v) for p, v in labels.items() if p not in bad_labels})
        written = sum(1 for _ in self._topics.read(self.output, "read_uncommitted"))
        return {
            "messages": self.messages,
            "predictions": predictions,
            "dead_letters": self.messages - predictions,
            "aborted_predictions": written - predictions,
            "labels": self.labelled,
            "models_compared": len(folders),
        }

    def _compare(self, folder: Path, labels: dict[tuple[int, int], dict[str, str]]) -> None:
        """A worker that left early is compared with the labels up to its own positions."""
        model, offline = StreamNB.load(folder), StreamNB()
        reached = {name: position.offset for name, position in model.progress.positions.items()}
        read = [event for (number, at), event in labels.items() if at < reached[f"{self.labels}/{number}"]]
        offline.partial_fit([event["text"] for event in read], [event["label"] for event in read])
        if _counts(model) != _counts(offline):
            raise BrokenPromise(f"the counts in {folder} differ from those of a model trained offline")


def _counts(model: StreamNB) -> object:
    table = model.token_counts(rare=True)
    return table.labels, model.class_count_.tolist(), table.keys.tolist(), table.counts.toarray().tolist()
