import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from consumers.settings import WorkerSettings
from consumers.transports.interface import Outgoing
from consumers.transports.kafka import open_transport
from consumers.worker.worker import Worker
from devtools.broker_topics import Topics, wait_until


class EchoWorker:
    """The transport with the least possible service on top: each prediction is a copy of its input."""

    def __init__(self, settings):
        self._stack = ExitStack()
        self.labels, self.input = self._stack.enter_context(open_transport(settings))
        self.close = self._stack.close
        self.answered = []

    def batch(self, source=None):
        records = []
        wait_until(lambda: records.extend((source or self.input).poll(0.05)) or records, "a batch")
        return records

    def answer(self, records):
        done = self.input.commit([Outgoing(record.value or b"null", record.key) for record in records], [])
        self.answered += records if done else []
        return done

    def step(self):
        if records := self.input.poll(0.05):
            self.answer(records)

    def work_until(self, condition, *others):
        wait_until(lambda: [worker.step() for worker in (self, *others)] and condition(), "the workers")

    def catch_up(self, *others):
        self.work_until(self.input.caught_up, *others)

    def learn(self, positions=None):
        self.labels.seek(positions or {})
        records = []
        wait_until(lambda: records.extend(self.labels.poll(0.05)) or self.labels.caught_up(), "the labels")
        return records


class Scene:
    """Topic names that no other test uses, and workers on them."""

    def __init__(self, address, client):
        self.name = uuid.uuid4().hex[:8]
        self.labels, self.input, self.output = (f"{self.name}-{role}" for role in ("labels", "in", "out"))
        self.dead_letters = f"{self.output}.dead-letters"
        self.given = {"bootstrap": address, "client": client, "connect_seconds": 30}
        self.workers = []
        self._threads, self._services = ThreadPoolExecutor(4), {}

    def settings(self, **given):
        return WorkerSettings(**self.given | given)

    def open(self, **given):
        self.workers.append(EchoWorker(self.settings(**given)))
        return self.workers[-1]

    def learner(self, **given):
        return self.open(labels=self.labels, **given)

    def scorer(self, **given):
        return self.open(**{"input": self.input, "output": self.output} | given)

    def serve(self, settings):
        """Run the whole service in a thread."""
        service = Worker(settings)
        self._services[service] = self._threads.submit(service.run)
        return service

    def wait(self, condition):
        """Like `wait_until`, but a service's failure is raised at once."""
        runs = self._services.values()
        wait_until(lambda: any(run.done() and run.result() for run in runs) or condition(), "the services")

    def stop_services(self):
        for service in self._services:
            service.stop.set()
        self._threads.shutdown()
        for run in self._services.values():
            run.result()

    @staticmethod
    def numbered(start, stop):
        return [b"%06d" % number for number in range(start, stop)]


@pytest.fixture
def topics(broker):
    return Topics(broker.address)


@pytest.fixture(params=["kafka-python", "confluent-kafka"])
def client(request):
    return request.param


@pytest.fixture
def new_scene(broker):
    scenes = []
    yield lambda client: scenes.append(Scene(broker.address, client)) or scenes[-1]
    for made in scenes:
        for worker in made.workers:
            worker.close()
        made.stop_services()


@pytest.fixture
def scene(new_scene, client):
    return new_scene(client)
