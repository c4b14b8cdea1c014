import json
import logging
import random
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
from kafka.net.inet import KafkaNetSocket
from typer.testing import CliRunner

from consumers.cli import app
from consumers.settings import WorkerSettings
from consumers.worker.worker import Worker, run_worker
from stream_nb import StreamNB

NAMES = {"labels": "labels", "input": "in", "output": "out", "model": "model"}


class KafkaPythonSocket(socket.socket):
    """Named, so that pyproject.toml can excuse the sockets that kafka-python leaks, and no others."""


@pytest.fixture(scope="session", autouse=True)
def name_kafka_pythons_sockets():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(KafkaNetSocket, "socket", KafkaPythonSocket)
        yield


@pytest.fixture(autouse=True)
def restore_logging():
    """`run` takes over the process's loggers, which would put JSON lines in the output of later tests."""
    loggers = map(logging.getLogger, ("consumers", "stream_nb"))
    before = [(each, each.handlers[:], each.propagate, each.level) for each in loggers]
    yield
    for logger, handlers, propagate, level in before:
        logger.handlers, logger.propagate = handlers, propagate
        logger.setLevel(level)


class Desk:
    """The current folder, with ten labels of each class and an empty input."""

    spam, ham = "win free cash prize now", "lunch meeting agenda tomorrow"

    def __init__(self):
        self.processes = []
        self.add("in")
        self.teach(self.spam, "spam")
        self.teach(self.ham, "ham")

    def add(self, name, *events):
        with Path(name).open("a") as file:
            file.write("".join(f"{e if isinstance(e, str) else json.dumps(e)}\n" for e in events))

    def teach(self, text, label, count=10):
        self.add("labels", *[{"text": text, "label": label}] * count)

    def read(self, name):
        lines = Path(name).read_text().split("\n")[:-1] if Path(name).exists() else []
        return [json.loads(line) for line in lines]

    def counts(self, model=None):
        model = StreamNB.load("model") if model is None else model
        return dict(zip(model.classes_.tolist(), model.class_count_.tolist(), strict=True))

    def table(self, model=None):
        """Every count of a model, in a form that can be compared."""
        model = StreamNB.load("model") if model is None else model
        keys, _, labels, counts = model.token_counts(rare=True)
        return self.counts(model), {(keys[i], labels[j]): n for (i, j), n in counts.todok().items()}

    def command(self, line, status=0):
        result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    def run(self, **given):
        return run_worker(WorkerSettings(**NAMES | given, until_idle=True))

    @contextmanager
    def running(self, **given):
        service = Worker(WorkerSettings(**NAMES | given), threading.Event())
        with ThreadPoolExecutor(1) as thread:
            outcome = thread.submit(service.run)
            try:
                self.wait(lambda: service.ready or outcome.done())
                yield service
            finally:
                service.stop.set()
                outcome.result()

    def ask(self, text):
        count = len(self.read("out"))
        self.add("in", {"text": text})
        return self.wait(lambda: self.read("out")[count:])[0]

    def start(self, *flags, names=None, **streams):
        given = [f"--{name}={value}" for name, value in (NAMES | (names or {})).items() if value]
        command = [sys.executable, "-m", "consumers.cli", "run", *given, *flags]
        self.processes.append(
            subprocess.Popen(command, **{"stderr": subprocess.PIPE, "text": True} | streams)
        )
        return self.processes[-1]

    def wait(self, condition):
        deadline = time.monotonic() + 180
        while not (result := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.01)
        return result


@pytest.fixture
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    desk = Desk()
    yield desk
    for process in desk.processes:
        with process:
            process.kill()


@pytest.fixture
def mislabelled():
    """400 label events. Every tenth has the wrong label, and in every seventh only the length tells."""
    chance, events = random.Random(0), []
    words = {
        "spam": "win free cash prize now claim urgent offer bonus click",
        "ham": "lunch meeting agenda tomorrow office notes review call team week",
    }
    for number in range(400):
        label, other = chance.sample(list(words), 2)
        own = words[label] if number % 7 else "a the of to in and is it on at"
        text = " ".join(chance.sample(own.split(), 8 if label == "spam" else 3))
        events.append({"text": text, "label": label if number % 10 else other})
    return events
