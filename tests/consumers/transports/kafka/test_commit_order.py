"""A real `kill -9` after each step of the commit order in docs/operations.md."""

import json
import signal
import subprocess
import sys

import pytest

from devtools.broker_topics import PATIENCE, wait_until

pytestmark = pytest.mark.faults

DYING_WORKER = """
import os, signal, sys
from consumers.transports.kafka import open_transport
from consumers.settings import WorkerSettings
from consumers.transports.interface import Outgoing

with open_transport(WorkerSettings.model_validate_json(sys.argv[1])) as (_, source):
    for fatal in (False, True):
        while not (records := source.poll(0.05)):
            pass
        if fatal:
            step = getattr(source._writer, sys.argv[2])
            setattr(source._writer, sys.argv[2], lambda *a: step(*a) or os.kill(os.getpid(), signal.SIGKILL))
        source.commit([Outgoing(record.value) for record in records[1:]], [Outgoing(records[0].value)])
"""


@pytest.mark.parametrize(
    ("step", "worker"),
    [("begin", "w"), ("write", "w"), ("add_offsets", "w"), ("commit", "w"), ("add_offsets", None)],
)
def test_a_crash_after_any_step_loses_and_repeats_nothing(scene, topics, step, worker):
    topics.create(scene.input, 2)
    topics.write(scene.input, scene.numbered(0, 40), range(2))
    # A named worker's successor must wait for neither time-out, so there they are longer than the test.
    seconds = 600 if worker else 6
    given = {"input": scene.input, "output": scene.output, "worker": worker, "batch_size": 10}
    limits = {"commit_seconds": seconds, "kafka": {"session_timeout_ms": seconds * 500}}
    settings = json.dumps(scene.given | given | limits)
    died = subprocess.run([sys.executable, "-c", DYING_WORKER, settings, step], timeout=PATIENCE)
    assert died.returncode == -signal.SIGKILL

    scene.scorer(**given).catch_up()

    def answers():
        return sorted(topics.values(scene.output) + topics.values(scene.dead_letters))

    wait_until(lambda: len(answers()) >= 40, "the answers")
    assert answers() == scene.numbered(0, 40)
    aborted = len(list(topics.read(scene.dead_letters, "read_uncommitted"))) - len(
        topics.values(scene.dead_letters)
    )
    assert aborted == (step in ("write", "add_offsets"))
