import json
from contextlib import closing

import pytest

from consumers.settings import WorkerSettings
from consumers.worker.worker import run_worker
from devtools.broker_faults import KINDS, Drill
from devtools.broker_topics import wait_until
from devtools.broker_traffic import BrokenPromise, Traffic
from stream_nb import StreamNB


def test_the_promise_holds_through_one_fault_of_each_kind(broker, client, tmp_path):
    with closing(Drill(broker, tmp_path, client, seed=1, patience=4)) as drill:
        report = drill.run(messages=20_000, faults=len(KINDS))
    assert report["predictions"] + report["dead_letters"] == 20_000
    assert report["models_compared"] >= 3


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
