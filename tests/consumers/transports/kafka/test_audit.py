"""The audit that the fault runs rely on."""

import json

import pytest

from consumers.settings import WorkerSettings
from consumers.worker.worker import run_worker
from devtools.broker_topics import wait_until
from devtools.broker_traffic import BrokenPromise, Traffic
from stream_nb import StreamNB


def test_the_audit_notices_a_label_counted_twice_and_a_repeated_prediction(broker, topics, tmp_path):
    traffic, folder = Traffic(topics, "audited", seed=2), tmp_path / "model"
    traffic.send(600, 0)
    names = {"labels": traffic.labels, "input": traffic.input, "output": traffic.output}
    run_worker(WorkerSettings(bootstrap=broker.address, model=folder, until_idle=True, **names))
    wait_until(lambda: len(topics.values(traffic.output)) == 594, "the predictions")
    assert traffic.audit([folder])["dead_letters"] == 6
    label = json.loads(topics.values(traffic.labels)[0])
    StreamNB.load(folder).partial_fit([label["text"]], [label["label"]]).save(folder)
    with pytest.raises(BrokenPromise, match="differ"):
        traffic.audit([folder])
    topics.write(traffic.output, topics.values(traffic.output)[:1])
    with pytest.raises(BrokenPromise, match="0 inputs lost, 1 repeated"):
        traffic.audit([])
