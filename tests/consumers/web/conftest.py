import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from consumers.settings import WorkerSettings
from consumers.web import serving
from devtools.broker_topics import PATIENCE, wait_until

NAMES = {"labels": "labels", "input": "in", "output": "out", "model": "model", "http": "127.0.0.1:0"}


class Site:
    """A real worker and its server, on a free port of the loopback interface."""

    spam, ham = "win free cash prize now", "lunch meeting agenda tomorrow"
    # Likely ham, but mostly new.
    unusual = "lunch meeting: quarks gluons bosons muons leptons hadrons mesons baryons photons"

    def __init__(self):
        self._stack = ExitStack()
        self.stop = self._stack.close

    def start(self, wait=True, **given):
        stack = self._stack
        self.service, self.url, self.token = stack.enter_context(serving(WorkerSettings(**NAMES | given)))
        self.outcome = stack.enter_context(ThreadPoolExecutor(1)).submit(self.service.run)
        stack.callback(self.outcome.result)
        stack.callback(self.service.stop.set)
        self.headers = {"Authorization": f"Bearer {self.token}"}
        client = httpx.Client(base_url=self.url, headers=self.headers, timeout=PATIENCE, trust_env=False)
        self.client = stack.enter_context(client)
        self.wait(lambda: self.service.ready or not wait)
        return self

    def wait(self, condition):
        wait_until(lambda: self.outcome.done() or condition(), "the worker")
        assert not self.outcome.done(), self.outcome.exception()

    def add(self, name, *events):
        with Path(name).open("a") as file:
            file.write("".join(f"{e if isinstance(e, str) else json.dumps(e)}\n" for e in events))

    def teach(self, labels=("spam", "ham")):
        for text, label in zip((self.spam, self.ham), labels, strict=True):
            self.add("labels", *({"text": f"{text} {letter}", "label": label} for letter in "abcdefghij"))
        return self

    def score(self, *events):
        """Send events through the input file, and return their predictions."""
        before = len(self.read("out"))
        self.add("in", *events)
        self.wait(lambda: len(self.read("out")) == before + len(events))
        return self.read("out")[before:]

    def read(self, name):
        return [json.loads(line) for line in Path(name).read_text().split("\n")[:-1]]

    def get(self, path):
        return self.client.get(path).raise_for_status().json()

    def post(self, path, body, status=200):
        response = self.client.post(path, json=body)
        assert response.status_code == status, response.text
        return response.json()

    def counts(self):
        return {each["label"]: each["messages"] for each in self.get("/v1/model")["classes"]}

    def wait_for_counts(self, counts):
        self.wait(lambda: self.counts() == counts)

    def metric(self, name, **labels):
        """The sum of the series that have these labels, or None if there is none."""
        values = [
            sample.value
            for family in text_string_to_metric_families(self.client.get("/metrics").text)
            for sample in family.samples
            if sample.name == f"stream_nb_{name}" and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Not yet started, in a folder with empty label and input files."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("STREAM_NB_TOKEN", raising=False)
    site = Site()
    site.add("labels")
    site.add("in")
    yield site
    site.stop()


@pytest.fixture
def taught(site):
    """Running, with ten labels of each class."""
    return site.teach().start()


@pytest.fixture(scope="session")
def program():
    def find(name):
        if (path := shutil.which(name)) is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {name} on PATH")
        return path

    return find
