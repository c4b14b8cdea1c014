"""`classify`, `explain` and `submit_label`, called as a mail protocol would: with no HTTP."""

import json
import socket
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import msgspec
import pytest

from consumers.events.decoding import InputEvent
from consumers.review.actions import ReviewActions
from consumers.settings import WorkerSettings
from consumers.transports.interface import FileSource, Outgoing, TopicSource
from consumers.transports.selection import publish
from consumers.worker.errors import (
    BadLabelError,
    ConflictError,
    NotFoundError,
    TooLargeError,
    UnavailableError,
)
from consumers.worker.labelling import Submission, WrittenLabel
from consumers.worker.worker import Worker
from devtools.broker_topics import Topics, wait_until

SPAM, HAM = "win free cash prize now", "lunch meeting agenda tomorrow"
LARGEST_LABEL = 100_000


class Deployment:
    """An empty label stream and an empty input, on files or on Kafka, and the workers started on them."""

    def __init__(self, stack, given, read):
        self._stack, self._given, self.read = stack, given | {"model": "model"}, read
        self.settings = WorkerSettings(**self._given)

    def worker(self, **given):
        return self._stack.enter_context(closing(Worker(WorkerSettings(**self._given | given))))

    def run(self, worker):
        outcome = self._stack.enter_context(ThreadPoolExecutor(1)).submit(worker.run)
        self._stack.callback(outcome.result)
        self._stack.callback(worker.stop.set)
        wait_until(lambda: worker.ready or (outcome.done() and outcome.result()), "the worker")
        return worker

    def taught(self):
        worker = self.worker()
        worker.submit_labels([Submission(SPAM, "spam"), Submission(HAM, "ham")] * 10)
        return self.run(worker)

    def send(self, *events):
        publish(self.settings, self.settings.inputs[0], [Outgoing(json.dumps(e).encode()) for e in events])

    def score(self, event):
        self.send(event)
        wait_until(lambda: self.read(self.settings.output), "the prediction")
        return self.read(self.settings.output)[0]


def lines_of(name):
    return [json.loads(line) for line in Path(name).read_text().split("\n")[:-1]]


@pytest.fixture(params=["files", "kafka-python", "confluent-kafka"])
def deployment(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {role: f"{uuid.uuid4().hex[:8]}-{role}" for role in ("labels", "input", "output")}
    with ExitStack() as stack:
        if request.param == "files":
            Path(names["labels"]).touch()
            Path(names["input"]).touch()
            yield Deployment(stack, names | {"max_line_bytes": LARGEST_LABEL}, lines_of)
        else:
            address = request.getfixturevalue("broker").address
            topics = Topics(address)
            topics.create(names["labels"], 1, {"max.message.bytes": str(LARGEST_LABEL)})
            topics.create(names["input"], 1)
            given = names | {"bootstrap": address, "client": request.param, "connect_seconds": 30}
            yield Deployment(stack, given, lambda name: list(map(json.loads, topics.values(name))))


on_files = pytest.mark.parametrize("deployment", ["files"], indirect=True)


def counts(worker):
    return dict(zip(worker.model.classes_.tolist(), worker.model.class_count_.tolist(), strict=False))


def test_requests_and_the_stream_share_one_live_model(deployment):
    worker = deployment.taught()
    streamed = deployment.score({"id": "m1", "text": "free cash"})
    fields = streamed.pop("source")
    (prediction,) = worker.classify([InputEvent("free cash", "m1")], via="milter")
    assert msgspec.to_builtins(prediction) == streamed
    assert worker.counters.requests.totals() == {"milter": {("spam", prediction.status): 1}}

    why = worker.explain("free cash", top=1)
    assert (why.label, why.against, why.status, why.model) == (
        "spam",
        "ham",
        prediction.status,
        prediction.model,
    )
    assert why.score == pytest.approx(why.prior + why.tokens[0].weight + why.rest)
    assert "".join(passage.text for passage in why.passages) == "free cash"

    source = TopicSource(**fields) if "topic" in fields else FileSource(**fields)
    assert worker.submit_label(Submission(source, " HAM")) == WrittenLabel("m1", "ham")
    assert deployment.read(deployment.settings.labels)[-1]["text"] == "free cash"
    wait_until(lambda: counts(worker) == {"ham": 11, "spam": 10}, "the label")
    assert worker.classify([InputEvent("free cash")], via="milter")[0].probability < prediction.probability
    assert worker.submit_label(Submission("free cash", id="m1", retract=True)) == WrittenLabel("m1", None)
    wait_until(lambda: counts(worker) == {"ham": 10, "spam": 10}, "the retraction")
    assert len(deployment.read(deployment.settings.output)) == 1


def test_a_refused_label_says_why_and_keeps_its_whole_list_out(deployment):
    worker = deployment.worker(allowed_labels=["spam", "ham"])
    deployment.send({"id": "m1", "text": "hello"})
    name, on_kafka = deployment.settings.inputs[0], deployment.settings.bootstrap
    first, absent = (TopicSource(name, 0, at) if on_kafka else FileSource(name, at) for at in (0, 99))
    for submission, error, cause, index in [
        (Submission("a"), BadLabelError, "no value for 'label'", 1),
        (Submission("a", "spma"), BadLabelError, "not one of allowed_labels", 1),
        (Submission("a", retract=True), BadLabelError, "needs the id", 1),
        (Submission(absent, "ham"), NotFoundError, "no record", 1),
        (Submission(first, "ham", id="m2"), ConflictError, "another id", 1),
        (Submission("a" * LARGEST_LABEL, "ham"), TooLargeError, "bytes allows", None),
    ]:
        with pytest.raises(error, match=cause) as refusal:
            worker.submit_labels([Submission("good", "ham"), submission])
        assert refusal.value.index == index
    assert deployment.read(deployment.settings.labels) == []


def test_a_model_is_taught_from_the_review_queue(deployment):
    """On Kafka the input waits for a model, so these messages reach the queue only by sampling."""
    worker = deployment.worker(classifier={"min_examples": 1})
    review = ReviewActions(worker)
    deployment.send({"text": SPAM}, {"text": HAM})
    deployment.run(worker)
    wait_until(lambda: len(review.first(10)) == 2, "the review queue")
    for candidate, _ in review.first(10):
        review.label(candidate.key, "spam" if candidate.event.text == SPAM else "ham")
    wait_until(lambda: counts(worker) == {"ham": 1, "spam": 1}, "the labels")
    wait_until(lambda: len(deployment.read(deployment.settings.output)) == 2, "the predictions")


@on_files
def test_a_worker_says_what_it_is_waiting_for(deployment):
    worker = deployment.worker()
    with pytest.raises(UnavailableError, match="catching up with the labels"):
        worker.classify([InputEvent("hello")], via="milter")
    with pytest.raises(UnavailableError, match="catching up with the labels"):
        worker.explain("hello")
    deployment.run(worker)
    assert worker.classify([InputEvent("hello")], via="milter")[0].status == "not_ready"
    with pytest.raises(ConflictError, match="nothing to explain yet"):
        worker.explain("hello")


@on_files
def test_a_pipe_takes_no_submitted_label(deployment):
    with pytest.raises(ConflictError, match="give it --labels"):
        deployment.worker(labels="-").submit_label(Submission("hello", "ham"))


@on_files
def test_a_label_file_that_cannot_be_written_is_reported_as_unavailable(deployment):
    Path("folder").mkdir()
    with pytest.raises(UnavailableError, match="the write was not confirmed: cannot write to folder"):
        deployment.worker(labels="folder").submit_label(Submission("hello", "ham"))


@on_files
@pytest.mark.parametrize("message", ["hello", TopicSource("in", 0, 0)])
def test_a_broker_that_is_away_is_unavailable_and_not_a_missing_message(deployment, message):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        worker = deployment.worker(bootstrap=address, input="in", connect_seconds=0.2)
        with pytest.raises(UnavailableError, match="cannot connect to Kafka"):
            worker.submit_label(Submission(message, "ham"))


def test_requests_load_no_http_library():
    program = "import sys, consumers.review.actions, consumers.worker.explaining; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert "consumers.worker.worker" in loaded
    assert not loaded & {"starlette", "uvicorn", "prometheus_client", "consumers.web"}
